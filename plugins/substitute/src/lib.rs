//! The `substitute` plugin: Fadaee, Bisazza and Monz's augmentation with rare words.

use std::collections::HashMap;

use sangam_sdk::prelude::*;
use sangam_text::dictionary::{Dictionary, cased_like};
use sangam_text::links::Aligned;
use sangam_text::{SYNTHETIC, made, place};

const DICTIONARY: &str = "dictionary";
const MODELS: [&str; 2] = ["src_model", "tgt_model"];
/// How many rare words are tried in a pair.
const TRIALS: usize = 24;
/// The words on each side of one that the models read.
const CONTEXT: usize = 2;
/// The commonest words are those of grammar, and stay.
const GRAMMAR_WORDS: usize = 50;
/// The share of each word's links that a rare word's translation must have.
const SURE: f32 = 0.6;

/// Makes new pairs from an aligned one, by putting a rare word of the `dictionary` and its translation
/// in the place of two linked words. A language model of each side judges the fit.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Substitute {
    /// The most new pairs for each.
    #[schemars(range(min = 1, max = 24))]
    count: usize,
    /// A word is rare up to this count in the dictionary.
    rare: f32,
    /// The most by which the perplexity around the word may be multiplied, on either side.
    max_ratio: f32,
    /// Of the choice among rare words.
    seed: u64,
    #[serde(skip)]
    langs: Option<[Lang; 2]>,
    /// The rare words, by their [`ending`].
    #[serde(skip)]
    words: HashMap<String, Vec<[String; 2]>>,
    #[serde(skip)]
    grammar: Vec<String>,
}

impl Default for Substitute {
    fn default() -> Self {
        Self {
            count: 2,
            rare: 10.0,
            max_ratio: 1.2,
            seed: 0,
            langs: None,
            words: HashMap::new(),
            grammar: Vec::new(),
        }
    }
}

impl Plugin for Substitute {
    type Input = Pair;
    type Output = Pair;
    const NEEDS: &'static [Need] =
        &[Need::asset(DICTIONARY), Need::classifier(MODELS[0]), Need::classifier(MODELS[1])];

    fn start(&mut self) -> Result<()> {
        for model in MODELS {
            ensure!(
                host::labels(model) == ["perplexity"],
                "`{model}` is no ARPA file; `sangam train lm` makes one"
            );
        }
        let dictionary = Dictionary::granted(DICTIONARY)?.context("grant it a `dictionary`")?;
        self.langs = dictionary.langs;
        let totals = [0, 1].map(|column| {
            let all = dictionary.by_word(column).into_iter();
            HashMap::<_, f32>::from_iter(
                all.map(|(word, own)| (word, own.iter().map(|entry| entry.count).sum())),
            )
        });
        // Where there are counts, one link may be the aligner's mistake.
        let least =
            if dictionary.entries.iter().any(|entry| entry.count > 1.0) { 2.0 } else { 1.0 };
        for entry in &dictionary.entries {
            let totals = [0, 1].map(|side| totals[side][entry.words[side].as_str()]);
            if entry.count >= least
                && totals[0] <= self.rare
                && totals.iter().all(|total| entry.count >= SURE * total)
            {
                self.words
                    .entry(ending(&entry.words[0], &entry.words[1]))
                    .or_default()
                    .push(entry.words.clone());
            }
        }
        ensure!(
            !self.words.is_empty(),
            "{} has no rare word with a sure translation",
            dictionary.name
        );
        let mut common = Vec::from_iter(totals[0].iter().filter(|(_, total)| **total > self.rare));
        common.sort_by(|a, b| b.1.total_cmp(a.1).then(a.0.cmp(b.0)));
        self.grammar =
            common.into_iter().take(GRAMMAR_WORDS).map(|(word, _)| word.to_string()).collect();
        Ok(())
    }

    fn process(&self, pair: Pair) -> Result<Outcome<Pair>> {
        let Some(aligned) = Aligned::read(&pair) else {
            return Ok(Outcome::reject("not_aligned: put `align` before this"));
        };
        if self.langs.is_some_and(|langs| langs != [pair.src_lang, pair.tgt_lang]) {
            return Ok(Outcome::reject("other_language: the dictionary's columns are for others"));
        }
        let trials = self.trials(&pair, &aligned);
        let [src, tgt] = [0, 1].map(|side| {
            let words = &aligned.words[side];
            let around = |at: usize, word: &str| {
                let after = words[at + 1..].iter().take(CONTEXT).map(String::as_str);
                let before = words[at.saturating_sub(CONTEXT)..at].iter().map(String::as_str);
                Vec::from_iter(before.chain([word]).chain(after)).join(" ")
            };
            let texts = trials.iter().flat_map(|(link, new)| {
                [around(link[side], &words[link[side]]), around(link[side], &new[side])]
            });
            let values = host::classify(MODELS[side], &Vec::from_iter(texts), 1);
            Vec::from_iter(
                values.chunks(2).map(|own| own[1][0].probability / own[0][0].probability),
            )
        });
        let ratios = src.into_iter().zip(tgt).map(|(src, tgt)| src.max(tgt));
        let mut fitting =
            Vec::from_iter(ratios.zip(trials).filter(|(ratio, _)| *ratio <= self.max_ratio));
        fitting.sort_by(|a, b| a.0.total_cmp(&b.0));
        let made =
            fitting.iter().filter_map(|(_, (link, new))| substituted(&pair, &aligned, *link, new));
        Ok(match Vec::from_iter(made.take(self.count)) {
            pairs if pairs.is_empty() => Outcome::reject("no_fit"),
            pairs => Outcome::Emit(pairs),
        })
    }
}

impl Substitute {
    /// Links, each with the words to put there. They depend on the pair and the seed alone.
    fn trials(&self, pair: &Pair, aligned: &Aligned) -> Vec<([usize; 2], [String; 2])> {
        let places = Vec::from_iter(aligned.one_to_one().filter_map(|link| {
            let old = [0, 1].map(|side| aligned.words[side][link[side]].as_str());
            let is_name = link[0] > 0 && old[0].starts_with(char::is_uppercase);
            let may_go = !is_name && !self.grammar.contains(&old[0].to_lowercase());
            Some((link, old, self.words.get(&ending(old[0], old[1])).filter(|_| may_go)?))
        }));
        let seed = sangam_text::id_of(&[&pair.src_text, &self.seed.to_string()]);
        let mut rng =
            fastrand::Rng::with_seed(u64::from_str_radix(&seed[..16], 16).expect("hexadecimal"));
        let mut trials = Vec::from_iter((0..TRIALS).filter_map(|_| {
            let (link, old, words) = rng.choice(&places)?;
            let new = rng.choice(*words).filter(|new| new[0] != old[0].to_lowercase())?;
            Some((*link, [0, 1].map(|side| cased_like(&new[side], old[side]))))
        }));
        trials.sort();
        trials.dedup();
        trials
    }
}

/// Words that end alike on both sides tend to inflect alike.
fn ending(src: &str, tgt: &str) -> String {
    src.chars().rev().take(2).chain(tgt.chars().last()).collect()
}

/// `None` if the pair's words are not those of its texts.
fn substituted(
    pair: &Pair,
    aligned: &Aligned,
    link: [usize; 2],
    new: &[String; 2],
) -> Option<Pair> {
    let [src, tgt] = [(&pair.src_text, 0), (&pair.tgt_text, 1)].map(|(text, side)| {
        let mut found = &text[..0];
        for word in &aligned.words[side][..=link[side]] {
            let rest = &text[place(text, found).end..];
            found = &rest[rest.find(word)?..][..word.len()];
        }
        let mut text = text.clone();
        text.replace_range(
            place(if side == 0 { &pair.src_text } else { &pair.tgt_text }, found),
            &new[side],
        );
        Some(text)
    });
    let variant = format!("{link:?} {}", new[0]);
    let mut made =
        made::with_source(pair.clone(), (pair.src_lang, src?), "rare-word-substituted", &variant);
    (made.tgt_text, made.tgt_alternatives) = (tgt?, Vec::new());
    made.other.insert(SYNTHETIC.into(), json!([pair.src_lang, pair.tgt_lang]));
    made.other.insert("substituted".into(), json!(new));
    [DICTIONARY, MODELS[0], MODELS[1]]
        .into_iter()
        .for_each(|need| made::credit(&mut made.models, &host::model(need)));
    Some(made)
}

export!(Substitute);
