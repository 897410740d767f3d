//! Reads existing bitext as pairs, and resumes where an earlier run stopped.

mod moses;
mod table;
mod tmx;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use sangam_sdk::{Kind, Lang, Pair, Record};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use table::Rows;

use super::{Address, Batch, Place, Raw, Source, Unreadable, extension, files, jsonl, open_text};
use crate::pipeline::{Feed, Ledger};

/// How to read files of pairs.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub struct BitextSettings {
    /// The columns' languages. With more than two, the first is paired with each of the others.
    langs: Vec<Lang>,
    /// Which columns hold those languages, from 1. Default: by the header, else the only ones.
    columns: Vec<usize>,
    /// Default: by each file's name.
    format: Option<BitextFormat>,
    /// Keep and list the pairs whatever their score.
    trusted: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum BitextFormat {
    /// Separated by tabs, or else by commas, semicolons or `|||`.
    Tsv,
    /// A file for each language, line by line.
    Moses,
    Tmx,
    Jsonl,
}

pub struct Bitext {
    corpora: Vec<Corpus>,
    settings: BitextSettings,
    resume: Option<(Arc<Ledger>, String)>,
}

enum Corpus {
    /// `None` is stdin.
    File(Option<PathBuf>, BitextFormat),
    Moses(Vec<(Lang, PathBuf)>),
}

/// A row or a unit: its number, and its pairs.
type Entry = (u64, Result<Vec<Pair>, Unreadable>);
type Entries = Box<dyn Iterator<Item = Result<Entry>>>;

/// How far a corpus has been read. The hash tells one that grew from one that was replaced.
#[derive(Default, Serialize, Deserialize)]
struct Position {
    count: usize,
    hash: String,
}

impl Bitext {
    /// Sorts out the files now, so that a mistake fails before any work.
    pub fn new(inputs: &[Address], settings: &BitextSettings) -> Result<Self> {
        let BitextSettings { langs, columns, format, .. } = settings;
        ensure!(
            langs.len() != 1 && (1..langs.len()).all(|at| !langs[..at].contains(&langs[at])),
            "bitext has two different languages or more, such as en,hi"
        );
        ensure!(
            columns.is_empty() || (columns.len() == langs.len() && !columns.contains(&0)),
            "give one column for each language, counted from 1"
        );
        let (mut corpora, mut sides) = (Vec::new(), Vec::new());
        for input in inputs {
            let path = match input {
                Address::Path(path) => path,
                Address::Standard if *format != Some(BitextFormat::Moses) => {
                    corpora.push(Corpus::File(None, format.unwrap_or(BitextFormat::Tsv)));
                    continue;
                }
                _ => bail!(
                    "bitext is read from files; a source with `kinds = \"pair\"` reads pairs from a topic"
                ),
            };
            for file in moses::by_prefix(path, langs).map_or_else(|| files::walk(path), Ok)? {
                match format.or_else(|| named(&file)) {
                    Some(BitextFormat::Moses) => sides.push(file),
                    Some(format) => corpora.push(Corpus::File(Some(file), format)),
                    None if !path.is_dir() => {
                        corpora.push(Corpus::File(Some(file), BitextFormat::Tsv))
                    }
                    None => log::info!("{} is left out: its name tells no format", file.display()),
                }
            }
        }
        corpora.extend(moses::gather(sides, langs)?.into_iter().map(Corpus::Moses));
        ensure!(
            !corpora.is_empty(),
            "there is no TSV, CSV, TMX, JSON Lines or Moses file among the inputs"
        );
        Ok(Self { corpora, settings: settings.clone(), resume: None })
    }

    pub fn has(&self, file: &Path) -> bool {
        self.corpora.iter().flat_map(Corpus::paths).any(|path| files::is_same(path, file))
    }

    pub fn resuming(self, ledger: Arc<Ledger>, source: &str) -> Self {
        Self { resume: Some((ledger, source.to_owned())), ..self }
    }

    /// Each entry as it goes to the engine, with a hash of all so far.
    fn open(&self, corpus: &Corpus) -> Result<impl Iterator<Item = Result<(Entry, blake3::Hash)>>> {
        let entries = match corpus {
            Corpus::Moses(sides) => moses::read(sides)?,
            Corpus::File(path, BitextFormat::Tmx) => {
                tmx::read(path.as_deref(), &self.settings.langs)?
            }
            Corpus::File(path, BitextFormat::Jsonl) => json_lines(path.as_deref())?,
            Corpus::File(path, _) => table::read(path.as_deref(), &self.settings)?,
        };
        let mut hasher = blake3::Hasher::new();
        Ok(entries.map(move |entry| {
            let (number, mut pairs) = entry?;
            for pair in pairs.iter_mut().flatten() {
                pair.trusted |= self.settings.trusted;
                serde_json::to_writer(&mut hasher, pair)?;
            }
            Ok(((number, pairs), hasher.finalize()))
        }))
    }

    /// Those before the first error.
    #[cfg(test)]
    pub(super) fn pairs(&self) -> Vec<Pair> {
        let entries = self.corpora.iter().flat_map(|corpus| self.open(corpus)).flatten();
        entries
            .map_while(Result::ok)
            .flat_map(|((_, pairs), _)| pairs.unwrap_or_default())
            .collect()
    }

    /// False once the feed has closed.
    fn read(&self, corpus: &Corpus, name: &Arc<str>, feed: &Feed) -> Result<bool> {
        let (mut key, mut saved) = (None, Position::default());
        let paths: Vec<_> = corpus
            .paths()
            .filter(|path| path.is_file())
            .map(|path| path.canonicalize())
            .collect::<Result<_, _>>()?;
        if let Some((ledger, source)) = self.resume.as_ref().filter(|_| !paths.is_empty()) {
            let own = ledger.progress_key(&format!("{source} {paths:?}"));
            (saved, key) = (ledger.note(&own)?.unwrap_or_default(), Some(own));
        }
        let mut entries = self.open(corpus)?;
        if let Some(last) = saved.count.checked_sub(1) {
            if entries
                .nth(last)
                .transpose()?
                .is_some_and(|(_, hash)| hash.to_string() == saved.hash)
            {
                log::info!(
                    "resuming {name} after {} entries; --from-start reads them again",
                    saved.count
                );
            } else {
                (entries, saved) = (self.open(corpus)?, Position::default());
            }
        }
        let mut batch = Batch::default();
        for (entry, count) in entries.zip(saved.count + 1..) {
            let ((number, pairs), hash) = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    batch.push(Place::new(name.clone(), None), files::damage(name, error)?, 0);
                    break;
                }
            };
            let place = Place::new(name.clone(), Some(number));
            match pairs {
                Ok(pairs) => pairs.into_iter().for_each(|pair| {
                    let bytes = pair.src_text.len() + pair.tgt_text.len();
                    batch.push(place.clone(), Raw::Record(Box::new(pair.into())), bytes);
                }),
                Err(unreadable) => batch.push(place, Raw::Unreadable(unreadable), 0),
            }
            let position = Position { count, hash: hash.to_string() };
            batch.receipt.note = key.clone().map(|key| (key, serde_json::json!(position)));
            if batch.is_full() && !feed.send(std::mem::take(&mut batch)) {
                return Ok(false);
            }
        }
        Ok(feed.send(batch))
    }
}

impl Source for Bitext {
    fn run(self: Box<Self>, feed: &Feed) -> Result<()> {
        for corpus in &self.corpora {
            let name: Arc<str> =
                corpus.paths().next().map_or("stdin".into(), |path| path.to_string_lossy().into());
            if !self.read(corpus, &name, feed).with_context(|| format!("reading {name}"))? {
                break;
            }
        }
        Ok(())
    }
}

impl Corpus {
    fn paths(&self) -> impl Iterator<Item = &Path> {
        let paths: Vec<&PathBuf> = match self {
            Self::File(path, _) => path.iter().collect(),
            Self::Moses(sides) => sides.iter().map(|(_, path)| path).collect(),
        };
        paths.into_iter().map(PathBuf::as_path)
    }
}

fn named(file: &Path) -> Option<BitextFormat> {
    match extension(file).as_str() {
        "tsv" | "csv" | "tab" => Some(BitextFormat::Tsv),
        "tmx" => Some(BitextFormat::Tmx),
        "jsonl" | "ndjson" | "json" => Some(BitextFormat::Jsonl),
        _ => moses::lang_of(file).map(|_| BitextFormat::Moses),
    }
}

/// The first text with each of the others. In a row of more than two, an empty one is a gap.
fn pairs(texts: Vec<(Lang, String)>) -> Vec<Pair> {
    let is_multi_way = texts.len() > 2;
    let mut texts = texts.into_iter().map(|(lang, text)| (lang, text.trim().to_owned()));
    let first = texts.next().expect("two languages at least");
    let others = texts.filter(|(_, text)| !(is_multi_way && text.is_empty()));
    others.map(|other| Pair::new(first.clone(), other)).collect()
}

fn json_lines(path: Option<&Path>) -> Result<Entries> {
    let mut input = open_text(path)?;
    let lines = std::iter::from_fn(move || jsonl::next(&mut input).transpose());
    Ok(Box::new(lines.zip(1..).map(|(line, number)| {
        let record = match line?.raw {
            Some(Raw::Json(json)) => super::record(&json, &[Kind::Pair]).map(Some),
            Some(Raw::Unreadable(unreadable)) => Err(unreadable),
            _ => Ok(None),
        };
        let pairs =
            |record| if let Some(Record::Pair(pair)) = record { vec![pair] } else { Vec::new() };
        Ok((number, record.map(pairs)))
    })))
}
