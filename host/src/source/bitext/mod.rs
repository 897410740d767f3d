//! Reads existing bitext as pairs, and resumes where an earlier run stopped.

mod moses;
mod table;
mod tmx;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use sangam_sdk::{Kind, Lang, Pair, Record, RecordType};
use sangam_text::{SYNTHETIC, made};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Address, Place, Raw, Source, Unreadable, entries, extension, folder, jsonl, open_text,
};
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

impl BitextSettings {
    pub fn of(langs: Vec<Lang>) -> Self {
        Self { langs, ..Self::default() }
    }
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
            for file in moses::by_prefix(path, langs).map_or_else(|| folder::walk(path), Ok)? {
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
        folder::any_within(self.corpora.iter().flat_map(Corpus::paths), file)
    }

    pub fn resuming(self, ledger: Arc<Ledger>, source: &str) -> Self {
        Self { resume: Some((ledger, source.to_owned())), ..self }
    }

    /// Outside a pipeline. A row that can't be read is logged, and a damaged or foreign file is an error.
    pub fn each_pair(&self, each: &mut dyn FnMut(Pair) -> Result<()>) -> Result<()> {
        for corpus in &self.corpora {
            let file = Place::of_file(corpus.paths().next());
            let reading = || format!("reading {file}");
            let (mut pairs, mut faults) = (0, 0);
            for entry in self.open(corpus).with_context(reading)? {
                let (number, raws) = entry.with_context(reading)?;
                for raw in raws {
                    if let Raw::Unreadable(Unreadable { reason, detail, .. }) = raw {
                        log::warn!("{file}:{number} is left out: {reason}: {detail}");
                        faults += 1;
                    } else if let Raw::Record(record) = raw
                        && let Record::Pair(pair) = *record
                    {
                        each(pair).with_context(|| format!("{file}:{number}"))?;
                        pairs += 1;
                    }
                }
            }
            ensure!(pairs >= faults, "most of {file} can't be read as pairs");
        }
        Ok(())
    }

    fn open(&self, corpus: &Corpus) -> Result<entries::Entries> {
        let entries = match corpus {
            Corpus::Moses(sides) => moses::read(sides)?,
            Corpus::File(path, BitextFormat::Tmx) => {
                tmx::read(path.as_deref(), &self.settings.langs)?
            }
            Corpus::File(path, BitextFormat::Jsonl) => {
                json_lines(path.as_deref(), &self.settings.langs)?
            }
            Corpus::File(path, _) => table::read(path.as_deref(), &self.settings)?,
        };
        let trusted = self.settings.trusted;
        let raw = move |pair: Pair| {
            Raw::Record(Box::new(Pair { trusted: trusted || pair.trusted, ..pair }.into()))
        };
        Ok(Box::new(entries.map(move |entry| match entry? {
            (number, Ok(pairs)) => Ok((number, pairs.into_iter().map(raw).collect())),
            (number, Err(unreadable)) => Ok((number, vec![Raw::Unreadable(unreadable)])),
        })))
    }

    /// Those before the first error.
    #[cfg(test)]
    pub(super) fn raws(&self) -> Vec<Raw> {
        let entries = self.corpora.iter().flat_map(|corpus| self.open(corpus)).flatten();
        entries.map_while(Result::ok).flat_map(|(_, raws)| raws).collect()
    }

    /// False once the feed has closed.
    fn read(&self, corpus: &Corpus, file: &Place, feed: &Feed) -> Result<bool> {
        let paths = corpus.paths().filter(|path| path.is_file()).map(Path::canonicalize);
        let paths = paths.collect::<Result<Vec<_>, _>>()?;
        let resume = self.resume.as_ref().filter(|_| !paths.is_empty());
        let resume = resume.map(|(ledger, source)| {
            (&**ledger, ledger.progress_key(&format!("{source} {paths:?}")))
        });
        entries::feed(|| self.open(corpus), file, resume, feed)
    }
}

impl Source for Bitext {
    fn run(self: Box<Self>, feed: &Feed) -> Result<()> {
        for corpus in &self.corpora {
            let file = Place::of_file(corpus.paths().next());
            if !self.read(corpus, &file, feed).with_context(|| format!("reading {file}"))? {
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

/// The pairs of a row with a text for each language: a multi-way row, or one of Hugging Face's
/// `translation` data sets.
fn by_language(json: &[u8], langs: &[Lang]) -> Option<Vec<Pair>> {
    let row: serde_json::Value = serde_json::from_slice(json).ok()?;
    let cells = row["texts"].as_object().or(row["translation"].as_object())?;
    let texts = cells
        .iter()
        .filter_map(|(lang, text)| Some((lang.parse().ok()?, text.as_str()?.to_owned())));
    let mut texts =
        Vec::from_iter(texts.filter(|(lang, text)| {
            text != made::GAP && (langs.is_empty() || langs.contains(lang))
        }));
    texts.sort_by_key(|(lang, _)| langs.iter().position(|own| own == lang));
    let mut pairs = if texts.len() > 1 { pairs(texts) } else { Vec::new() };
    for pair in &mut pairs {
        let mut filled = made::langs(row.get(SYNTHETIC));
        filled.retain(|lang| [pair.src_lang, pair.tgt_lang].contains(lang));
        if !filled.is_empty() {
            pair.other.insert(SYNTHETIC.into(), serde_json::json!(filled));
            pair.method = row["method"].as_str().unwrap_or_default().to_owned();
            pair.models = Vec::deserialize(&row["models"]).unwrap_or_default();
        }
    }
    Some(pairs)
}

fn json_lines(path: Option<&Path>, langs: &[Lang]) -> Result<Entries> {
    let (mut input, langs) = (open_text(path)?, langs.to_vec());
    let lines = std::iter::from_fn(move || jsonl::next(&mut input).transpose());
    Ok(Box::new(lines.zip(1..).map(move |(line, number)| {
        let pairs = match line?.raw {
            Some(Raw::Json(json)) => match super::record(&json, &[Kind::Pair]) {
                Ok(record) => Ok(Vec::from_iter(Pair::from_record(record))),
                Err(unreadable) => by_language(&json, &langs).ok_or(unreadable),
            },
            Some(Raw::Unreadable(unreadable)) => Err(unreadable),
            _ => Ok(Vec::new()),
        };
        Ok((number, pairs))
    })))
}
