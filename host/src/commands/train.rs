//! `sangam train`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sangam_language::{Writing, writes};
use sangam_models::translit::{self, WordPair};
use sangam_sdk::{Kind, Lang, Record};
use sangam_text::profile::Profile;

use crate::source::{self, extension, read_text, walk};

/// A profile from fewer sentences would take prose for word salad.
const PROFILE_SENTENCES: usize = 500;

#[derive(clap::Subcommand)]
pub enum Train {
    /// Add languages to the classifier of the `lid` and `split` plugins
    Lid {
        #[command(flatten)]
        texts: Texts,
        /// Know these languages only, without the built-in ones
        #[arg(long)]
        alone: bool,
    },
    /// Learn what prose in a language is like, for the `quality` plugin
    Quality(Texts),
    /// Fit a language model for the `perplexity` plugin, in ARPA format
    Lm {
        /// Clean text with a sentence or paragraph on each line, JSON Lines of documents, or folders of them
        #[arg(required = true)]
        texts: Vec<PathBuf>,
        #[arg(long, value_name = "MODEL.arpa")]
        out: PathBuf,
    },
    /// Adapt the encoder to languages that it is weak in, from seed pairs or a dictionary
    Encoder(super::adapt::Adapt),
    /// Learn to spell a language in Latin letters and back, for the `translit` plugin
    Translit {
        /// Tables with a word, its Latin spelling and any count in each row, in any order
        #[arg(required = true)]
        pairs: Vec<PathBuf>,
        #[arg(long)]
        lang: Lang,
        /// Running text in the language's own script, which tells the common words
        #[arg(long, value_name = "FILE", num_args = 1..)]
        text: Vec<PathBuf>,
        #[arg(long, value_name = "MODEL.translit")]
        out: PathBuf,
    },
}

#[derive(clap::Args)]
pub struct Texts {
    /// Files with a sentence on each line, named for their language (hi.txt, hin_Deva.txt.gz), or folders of them
    #[arg(required = true)]
    texts: Vec<PathBuf>,
    #[arg(long, value_name = "MODEL")]
    out: PathBuf,
}

impl Train {
    pub fn run(self) -> Result<()> {
        let mut model = Vec::new();
        let out = match self {
            Self::Lid { texts, alone } => {
                model = sangam_models::lid::train(&texts.by_lang()?, alone)?;
                texts.out
            }
            Self::Encoder(adapt) => return adapt.run(),
            Self::Quality(texts) => {
                for (lang, sentences) in texts.by_lang()? {
                    let count = sentences.len();
                    ensure!(
                        count >= PROFILE_SENTENCES,
                        "{lang} has {count} lines, and needs {PROFILE_SENTENCES}"
                    );
                    serde_json::to_writer(&mut model, &Profile::learn(lang, &sentences))?;
                    model.push(b'\n');
                }
                texts.out
            }
            Self::Lm { texts, out } => {
                sangam_models::ngram::train(&all_lines(&texts)?, &mut model)?;
                out
            }
            Self::Translit { pairs, lang, text, out } => {
                let pairs = word_pairs(&pairs)?;
                let natives =
                    Vec::from_iter(pairs.iter().take(200).map(|pair| pair.native.clone()));
                log::info!("training on {} pairs of words", pairs.len());
                model = translit::train(as_written(lang, &natives), &pairs, &all_lines(&text)?)?;
                out
            }
        };
        fs::write(&out, &model).with_context(|| format!("writing {}", out.display()))?;
        log::info!("wrote {}, {:.1} MB", out.display(), model.len() as f64 / 1e6);
        Ok(())
    }
}

impl Texts {
    fn by_lang(&self) -> Result<BTreeMap<Lang, Vec<String>>> {
        let mut sentences = BTreeMap::<Lang, Vec<String>>::new();
        for path in files(&self.texts)? {
            match path.file_prefix().unwrap_or_default().to_string_lossy().parse() {
                Ok(lang) => {
                    let lines = lines(&path)?;
                    sentences.entry(as_written(lang, &lines)).or_default().extend(lines);
                }
                Err(error) => log::warn!("{} is left out: {error}", path.display()),
            }
        }
        ensure!(!sentences.is_empty(), "no file is named for its language, as hi.txt is");
        let count: usize = sentences.values().map(Vec::len).sum();
        log::info!("training on {count} sentences in {} languages", sentences.len());
        Ok(sentences)
    }
}

/// A file's name seldom says that its script is not the language's usual one.
fn as_written(lang: Lang, lines: &[String]) -> Lang {
    let script =
        Writing::of(&lines[..lines.len().min(200)].join(" ")).map(|writing| writing.script);
    let other = script
        .filter(|script| !writes(lang, script))
        .and_then(|script| format!("{}_{script}", lang.code()).parse().ok());
    other.inspect(|other| log::info!("the text for {lang} is learnt as {other}")).unwrap_or(lang)
}

/// A row with no word in Latin letters, or none in others, is a header.
fn word_pairs(paths: &[PathBuf]) -> Result<Vec<WordPair>> {
    let mut pairs = Vec::new();
    for file in files(paths)? {
        for row in source::Rows::open(Some(&file))? {
            let (number, cells) = row?;
            let cells = cells
                .map_err(|why| anyhow::anyhow!("{}:{number}: {}", file.display(), why.detail))?;
            let word = |is_latin| {
                let fits = |cell: &&String| {
                    Writing::of(cell).is_some_and(|own| (own.script == "Latn") == is_latin)
                };
                cells.iter().find(fits).cloned()
            };
            let count = cells.iter().find_map(|cell| cell.trim().parse().ok()).unwrap_or(1).max(1);
            pairs.extend(word(false).zip(word(true)).map(|(native, latin)| WordPair {
                native,
                latin,
                count,
            }));
        }
    }
    Ok(pairs)
}

fn all_lines(paths: &[PathBuf]) -> Result<Vec<String>> {
    Ok(files(paths)?.iter().map(|file| lines(file)).collect::<Result<Vec<_>>>()?.concat())
}

fn files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    Ok(paths.iter().map(|path| walk(path)).collect::<Result<Vec<_>>>()?.concat())
}

/// Those that are not blank.
fn lines(path: &Path) -> Result<Vec<String>> {
    let split = |text: &str| {
        let lines = text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty());
        Vec::from_iter(lines.map(str::to_owned))
    };
    let text = read_text(Some(path))?;
    if !["jsonl", "ndjson"].contains(&extension(path).as_str()) {
        return Ok(split(&text));
    }
    let documents = split(&text).into_iter().map(|line| {
        match source::record(line.as_bytes(), &[Kind::Document]) {
            Ok(Record::Document(document)) => Ok(split(&document.text)),
            other => anyhow::bail!(
                "{}: {}",
                path.display(),
                other.err().map(|why| why.detail).unwrap_or_default()
            ),
        }
    });
    Ok(documents.collect::<Result<Vec<_>>>()?.concat())
}
