//! `sangam words`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use sangam_language::{Writing, writes};
use sangam_models::lexicon;
use sangam_models::translit::{Spellers, matching, mining};
use sangam_sdk::Lang;
use sangam_text::links::{Aligned, MAX_WORDS};
use sangam_text::{Kind, dictionary};

use crate::export::{self, tsv_field};
use crate::source::{Address, Bitext, BitextSettings, open_text, read_text, walk};

#[derive(clap::Subcommand)]
pub enum Words {
    /// Count which words translate each other in sentence pairs
    Dictionary {
        #[command(flatten)]
        pairs: Pairs,
        /// Leave out what is linked fewer times
        #[arg(long, default_value_t = 1)]
        min_count: usize,
    },
    /// Find the transliterations among pairs of words or of sentences, with no examples
    Translits {
        #[command(flatten)]
        pairs: Pairs,
        /// From 0 to 1
        #[arg(long, default_value_t = 0.9)]
        min_score: f64,
    },
    /// Find transliterations between two unrelated texts or word lists, with a model
    Match {
        /// Text in the language's own script: a file or a folder
        native: PathBuf,
        /// Text in Latin letters
        latin: PathBuf,
        #[arg(long)]
        lang: Lang,
        /// From `sangam train translit` [default: the built-in one]
        #[arg(long, value_name = "FILE")]
        model: Option<PathBuf>,
        /// From 0 to 1
        #[arg(long, default_value_t = 0.9)]
        min_score: f64,
        #[arg(long, value_name = "FILE.tsv")]
        out: Option<PathBuf>,
    },
}

#[derive(clap::Args)]
pub struct Pairs {
    /// As for `sangam import`. Pairs that `align` has not aligned are aligned by their own statistics
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<Address>,
    /// The two languages, as in en,hi
    #[arg(long, required = true, value_delimiter = ',')]
    langs: Vec<Lang>,
    #[arg(long, value_name = "FILE.tsv")]
    out: Option<PathBuf>,
}

/// The mixture can learn fewer by heart, whatever they are.
const LEAST_TRANSLITS: usize = 50;

/// A header, and the rows under it.
type Table = Vec<Vec<String>>;

impl Words {
    pub fn run(self) -> Result<()> {
        let (table, out) = match self {
            Self::Dictionary { pairs, min_count } => (pairs.dictionary(min_count)?, pairs.out),
            Self::Translits { pairs, min_score } => (pairs.translits(min_score)?, pairs.out),
            Self::Match { native, latin, lang, model, min_score, out } => {
                let spellers = match &model {
                    Some(path) => Spellers::read(open_text(Some(path))?)
                        .with_context(|| format!("loading {}", path.display()))?,
                    None => Spellers::built_in(),
                };
                let speller = spellers.get(lang).with_context(|| {
                    format!("no model is for {lang}; `sangam train translit` makes one")
                })?;
                let (native, latin) = (vocabulary(native, false)?, vocabulary(latin, true)?);
                let rows = matching::matches(speller, &native, &latin, min_score).into_iter();
                let rows = rows.map(|own| {
                    vec![
                        latin[own.latin].clone(),
                        native[own.native].clone(),
                        format!("{:.3}", own.score),
                    ]
                });
                let header =
                    vec![format!("{}_Latn", lang.code()), speller.lang.to_string(), "score".into()];
                ([header].into_iter().chain(rows).collect(), out)
            }
        };
        let mut out = export::create(out.as_deref())?;
        for row in &table {
            let cells = row
                .iter()
                .enumerate()
                .map(|(at, cell)| if at < 2 { tsv_field(cell) } else { cell.clone() });
            writeln!(out, "{}", Vec::from_iter(cells).join("\t"))?;
        }
        out.flush()?;
        log::info!("{} pairs of words", table.len() - 1);
        Ok(())
    }
}

impl Pairs {
    fn dictionary(&self, min_count: usize) -> Result<Table> {
        let mut counts = BTreeMap::<[String; 2], usize>::new();
        // For each side's words, their links, and how much further on those stand in all.
        let mut totals = [(); 2].map(|()| BTreeMap::<String, (f32, f32)>::new());
        for aligned in self.aligned()? {
            for link in &aligned.links {
                let words = linked(&aligned, *link);
                let places =
                    [0, 1].map(|side| (link[side] as f32 + 0.5) / aligned.words[side].len() as f32);
                for (side, word) in words.iter().enumerate() {
                    let (count, shift) = totals[side].entry(word.clone()).or_default();
                    (*count, *shift) = (*count + 1.0, *shift + places[1 - side] - places[side]);
                }
                *counts.entry(words).or_default() += 1;
            }
        }
        let mut entries =
            Vec::from_iter(counts.into_iter().filter(|(_, count)| *count >= min_count));
        entries.sort_by(|a, b| (&a.0[0], b.1).cmp(&(&b.0[0], a.1)));
        let rows = entries.into_iter().map(|(words, count)| {
            let totals = [0, 1].map(|side| totals[side][&words[side]]);
            // A few links say little of where a word goes.
            let figures = [
                totals.map(|(all, _)| count as f32 / all),
                totals.map(|(all, shift)| shift / (all + 2.0)),
            ];
            let figures = figures.concat().into_iter().map(|own| format!("{own:.3}"));
            words.into_iter().chain([count.to_string()]).chain(figures).collect()
        });
        Ok([self.header(&dictionary::COLUMNS)].into_iter().chain(rows).collect())
    }

    fn translits(&self, min_score: f64) -> Result<Table> {
        let mut counts = BTreeMap::<[String; 2], usize>::new();
        for aligned in self.aligned()? {
            aligned
                .one_to_one()
                .for_each(|link| *counts.entry(linked(&aligned, link)).or_default() += 1);
        }
        let is_written = |(word, lang): (&String, &Lang)| {
            Writing::of(word).is_some_and(|own| writes(*lang, own.script))
        };
        let pairs = Vec::from_iter(
            counts
                .keys()
                .filter(|pair| pair.iter().zip(&self.langs).all(is_written) && pair[0] != pair[1])
                .cloned(),
        );
        let found =
            pairs.iter().zip(mining::chances(&pairs)).filter(|(_, chance)| *chance >= min_score);
        let rows = found.map(|(pair, chance)| {
            [&pair[..], &[counts[pair].to_string(), format!("{chance:.3}")]].concat()
        });
        let rows = Vec::from_iter(rows);
        ensure!(
            rows.len() >= LEAST_TRANSLITS,
            "the input has too few transliterations to learn what they look like; it needs some hundreds"
        );
        Ok([self.header(&["count", "score"])].into_iter().chain(rows).collect())
    }

    fn header(&self, columns: &[&str]) -> Vec<String> {
        self.langs
            .iter()
            .map(Lang::as_str)
            .chain(columns.iter().copied())
            .map(String::from)
            .collect()
    }

    fn aligned(&self) -> Result<Vec<Aligned>> {
        ensure!(self.langs.len() == 2, "--langs takes two languages, as in en,hi");
        let input = Bitext::new(&self.inputs, &BitextSettings::of(self.langs.clone()))?;
        ensure!(self.out.as_ref().is_none_or(|out| !input.has(out)), "--out is among the inputs");
        let (mut given, mut bare, mut long) = (Vec::new(), Vec::new(), 0);
        input.each_pair(&mut |pair| {
            let read = Aligned::read(&pair);
            let all = if read.is_some() { &mut given } else { &mut bare };
            let mut aligned = read.unwrap_or_else(|| Aligned::unlinked(&pair, false));
            let langs = [pair.src_lang, pair.tgt_lang];
            if langs[0] != self.langs[0] {
                aligned.reverse();
            }
            long += usize::from(aligned.is_too_long());
            if self.langs.iter().all(|lang| langs.contains(lang)) && !aligned.is_too_long() {
                all.push(aligned);
            }
            Ok(())
        })?;
        if long > 0 {
            log::warn!("{long} pairs are left out, as a side has over {MAX_WORDS} words");
        }
        ensure!(
            given.len() + bare.len() > 0,
            "the input has no pair of {} and {}",
            self.langs[0],
            self.langs[1]
        );
        lexicon::align(&mut bare);
        given.append(&mut bare);
        for own in given.iter_mut().filter(|own| own.words.iter().all(|words| words.len() == 1)) {
            own.links = vec![[0, 0]];
        }
        Ok(given)
    }
}

fn linked(aligned: &Aligned, link: [usize; 2]) -> [String; 2] {
    [0, 1].map(|side| aligned.words[side][link[side]].to_lowercase())
}

fn vocabulary(path: PathBuf, is_latin: bool) -> Result<Vec<String>> {
    let mut words = BTreeSet::new();
    for file in walk(&path)? {
        let text = read_text(Some(&file))?;
        let own = text
            .lines()
            .flat_map(sangam_text::words)
            .filter(|own| own.kind == Kind::Word && own.text.is_ascii() == is_latin);
        words.extend(own.map(|own| own.text.to_lowercase()));
    }
    ensure!(
        !words.is_empty(),
        "{} has no word in {}",
        path.display(),
        if is_latin { "Latin letters" } else { "another script than Latin" }
    );
    Ok(Vec::from_iter(words))
}
