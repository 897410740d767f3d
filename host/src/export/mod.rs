//! From the store's pairs to files: which rows (`derive`, `exclude`), and in what format.

pub mod chat;
pub mod derive;
mod exclude;
mod groups;
pub mod parquet;
mod plain;
pub mod sets;
mod tmx;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufWriter, IsTerminal, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
pub use exclude::Benchmarks;
pub use plain::tsv_field;
use sangam_mining::{DocumentPair, Id};
use sangam_sdk::{Lang, Pair};
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Table,
    Jsonl,
    Tsv,
    Moses,
    Tmx,
    Parquet,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Row {
    Pair(Pair),
    MultiWay(MultiWay),
    Documents(DocumentPair),
}

/// One sentence in several languages.
#[derive(Serialize)]
pub struct MultiWay {
    pub id: Id,
    /// By language, in the order asked for. A missing one has the placeholder.
    pub texts: serde_json::Map<String, serde_json::Value>,
    /// Of the languages that are there.
    pub urls: BTreeMap<Lang, Option<String>>,
    /// The least of its pairs' scores.
    pub score: f64,
    pub method: &'static str,
    pub models: Vec<String>,
    pub found_at: Option<String>,
    pub lots: Vec<u16>,
    #[serde(flatten)]
    pub other: sangam_sdk::Meta,
}

/// What all rows of an export are.
pub enum Shape {
    /// With their two languages, if all have the same.
    Pairs(Option<[Lang; 2]>),
    Paraphrases,
    MultiWay(Vec<Lang>),
    Documents,
}

pub trait Writer {
    fn write(&mut self, row: &Row) -> Result<()>;
    fn finish(self: Box<Self>) -> Result<()>;
}

pub type Out = BufWriter<Box<dyn Write + Send>>;

/// Writes to `path`, or else to stdout.
pub fn open(format: Format, shape: &Shape, path: Option<&Path>) -> Result<Box<dyn Writer>> {
    let columns = || match shape {
        Shape::Pairs(Some(langs)) => Ok(&langs[..]),
        Shape::MultiWay(langs) => Ok(&langs[..]),
        _ => bail!("this format has a column for each language, so name the two with --langs A,B"),
    };
    Ok(match format {
        Format::Tsv | Format::Moses | Format::Tmx if matches!(shape, Shape::Documents) => {
            bail!("documents with their alignment are written as jsonl or parquet")
        }
        Format::Moses if matches!(shape, Shape::Paraphrases) => {
            bail!("moses names its files by language, and paraphrases have one; use tsv")
        }
        Format::Tsv if matches!(shape, Shape::Paraphrases) => Box::new(plain::Tsv(create(path)?)),
        Format::Table => Box::new(plain::Table(create(path)?)),
        Format::Jsonl => Box::new(plain::JsonLines(create(path)?)),
        Format::Tsv => Box::new(plain::Tsv(columns().and_then(|_| create(path))?)),
        Format::Moses => {
            let prefix = path
                .context("moses is a file for each language, so give their name: --out PREFIX")?;
            let file = |lang: &Lang| create(Some(&prefix.with_added_extension(lang.bcp47())));
            Box::new(plain::Moses(columns()?.iter().map(file).collect::<Result<_>>()?))
        }
        Format::Tmx => {
            Box::new(tmx::Tmx::new(create(path)?, columns().ok().map(|langs| langs[0]))?)
        }
        Format::Parquet => {
            ensure!(
                path.is_some() || !std::io::stdout().is_terminal(),
                "parquet is binary, so give a file: --out pairs.parquet"
            );
            Box::new(parquet::Parquet::new(create(path)?, shape)?)
        }
    })
}

pub fn create(path: Option<&Path>) -> Result<Out> {
    Ok(BufWriter::new(match path {
        Some(path) => {
            Box::new(File::create(path).with_context(|| format!("writing {}", path.display()))?)
        }
        None => Box::new(std::io::stdout()),
    }))
}

impl Row {
    /// Each column's language and text, and whether that is text and no placeholder.
    fn cells(&self) -> Vec<(Lang, &str, bool)> {
        match self {
            Self::Pair(pair) => {
                vec![(pair.src_lang, &pair.src_text, true), (pair.tgt_lang, &pair.tgt_text, true)]
            }
            Self::MultiWay(row) => {
                let cells = row
                    .texts
                    .iter()
                    .filter_map(|(lang, text)| Some((lang.parse().ok()?, text.as_str()?)));
                cells.map(|(lang, text)| (lang, text, row.urls.contains_key(&lang))).collect()
            }
            Self::Documents(pair) => {
                [(pair.src_lang, &pair.src_url), (pair.tgt_lang, &pair.tgt_url)]
                    .map(|(lang, url)| (lang, url.as_deref().unwrap_or("(no URL)"), false))
                    .into()
            }
        }
    }

    /// All of its found text.
    pub fn texts(&self) -> Vec<&str> {
        let cells =
            self.cells().into_iter().filter_map(|(_, text, is_text)| is_text.then_some(text));
        match self {
            Self::Documents(pair) => {
                pair.src_sentences.iter().chain(&pair.tgt_sentences).map(String::as_str).collect()
            }
            Self::Pair(pair) => {
                let others = pair.src_alternatives.iter().chain(&pair.tgt_alternatives);
                let pivot = pair.other.get(derive::PIVOT_TEXT).and_then(|text| text.as_str());
                cells.chain(others.map(|other| other.text.as_str())).chain(pivot).collect()
            }
            Self::MultiWay(_) => cells.collect(),
        }
    }

    fn score(&self) -> f64 {
        match self {
            Self::Pair(pair) => pair.score.unwrap_or_default(),
            Self::MultiWay(row) => row.score,
            Self::Documents(pair) => pair.score,
        }
    }

    pub fn lots(&self) -> &[u16] {
        match self {
            Self::Pair(Pair { lots, .. }) | Self::MultiWay(MultiWay { lots, .. }) => lots,
            Self::Documents(_) => &[],
        }
    }

    pub fn found_at(&self) -> Option<jiff::Timestamp> {
        let (Self::Pair(Pair { found_at, .. })
        | Self::MultiWay(MultiWay { found_at, .. })
        | Self::Documents(DocumentPair { found_at, .. })) = self;
        found_at.as_ref()?.parse().ok()
    }
}
