//! `sangam pairs`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use jiff::Timestamp;
use sangam_mining::{DEFAULT_MIN_SCORE, Direction, LOTS, Split};
use sangam_sdk::Lang;
use sangam_store::{PairFilter, Reader};

use super::{StoreArg, StoredEncoder, moment};
use crate::export::{self, Benchmarks, Format, Row, Shape, derive};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("rows").multiple(false))]
pub struct Pairs {
    #[command(flatten)]
    store: StoreArg,
    /// Only pairs between these languages, with the first as source; or, given one, all that have it.
    /// Two that were not mined against each other are joined through a third
    #[arg(long, value_delimiter = ',')]
    langs: Vec<Lang>,
    /// From 0 to 1; about the chance that a pair is right
    #[arg(long, default_value_t = DEFAULT_MIN_SCORE)]
    min_score: f64,
    /// List the pairs nearest in meaning to this text, which may be in any language
    #[arg(long, value_name = "TEXT", group = "rows")]
    search: Option<String>,
    /// List pairs of whole pages, with their sentence alignment
    #[arg(long, group = "rows", conflicts_with = "split")]
    documents: bool,
    /// List pairs of sentences that share a translation in this language
    #[arg(long, value_name = "LANG", group = "rows")]
    pivot: Option<Lang>,
    /// List each sentence of the first of --langs with its translations into the others
    #[arg(long, group = "rows")]
    multi_way: bool,
    /// What stands for a missing translation in --multi-way
    #[arg(long, value_name = "TEXT", default_value = sangam_text::made::GAP, requires = "multi_way")]
    placeholder: String,
    /// List sentences of one language that share a translation
    #[arg(long, group = "rows")]
    paraphrases: bool,
    /// List the pairs that people accepted or corrected in `sangam serve`
    #[arg(long, group = "rows", conflicts_with_all = ["min_score", "since"])]
    gold: bool,
    /// Only what was found after this time: 2026-06-01, 2026-06-01T08:00:00Z, or 12h for so long ago
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Option<Timestamp>,
    /// Only this part. The parts never share a sentence, and no sentence changes its part
    #[arg(long, value_enum, ignore_case = true)]
    split: Option<Part>,
    /// The share that dev and test each get
    #[arg(long, value_name = "PERCENT", default_value_t = 1.0, requires = "split")]
    held_out: f64,
    /// Leave out whatever overlaps this benchmark, a file or a folder. May be given many times
    #[arg(long, value_name = "PATH")]
    exclude: Vec<PathBuf>,
    /// At most this many [default: all, or 10 with --search]
    #[arg(long)]
    limit: Option<usize>,
    /// [default: by the extension of --out, else table]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// Write to this file. For moses, to one file for each language, named FILE.LANG
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    encoder: StoredEncoder,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Train,
    Dev,
    Test,
}

impl Pairs {
    pub fn run(mut self) -> Result<()> {
        ensure!(
            (0.0..=1.0).contains(&self.min_score),
            "--min-score is from 0 to 1, not {}",
            self.min_score
        );
        ensure!(
            (0.01..=50.0).contains(&self.held_out),
            "--held-out is from 0.01 to 50, not {}",
            self.held_out
        );
        let store = Reader::open(&self.store.location)?;
        let manifest = store.manifest()?;
        ensure!(
            manifest.is_current()
                || !(self.documents
                    || self.paraphrases
                    || self.since.is_some()
                    || self.split.is_some()),
            "the store is from an earlier Sangam, and lacks what this needs; `sangam upgrade` adds it"
        );
        let known = [manifest.rules.directions, manifest.rules.imports].concat();
        let shape = self.settle(&known)?;
        let benchmarks = Benchmarks::read(&self.exclude)?;
        let settled = store.settled()?;
        let format = self.format()?;

        let mut writer = export::open(format, &shape, self.out.as_deref())?;
        let (mut written, mut excluded) = (0, 0);
        let limit = self.limit.unwrap_or(usize::MAX);
        self.rows(&store, &mut |row| {
            if written < limit && self.wants(&row) {
                if row.texts().iter().any(|text| benchmarks.overlap(text)) {
                    excluded += 1;
                } else {
                    writer.write(&row)?;
                    written += 1;
                }
            }
            Ok(written < limit)
        })?;
        writer.finish()?;

        if !self.exclude.is_empty() {
            log::info!("{excluded} left out, as they overlap a benchmark");
        }
        if written == 0 && self.since.is_none() {
            let known = Vec::from_iter(known.iter().map(Direction::to_string)).join(", ");
            log::info!(
                "no pair matches; the store has {}",
                if known.is_empty() { "nothing" } else { &known }
            );
        } else if format != Format::Table
            && self.search.is_none()
            && !self.gold
            && written < limit
            && settled > Timestamp::UNIX_EPOCH
        {
            log::info!("{written} written; --since {settled} gives what is found from now on");
        }
        Ok(())
    }

    /// Fills in the languages and the pivot that the store implies.
    fn settle(&mut self, known: &[Direction]) -> Result<Shape> {
        let mut seen = std::collections::BTreeSet::new();
        if self.multi_way && self.langs.is_empty() {
            self.langs =
                known.iter().flat_map(|direction| [direction.src, direction.tgt]).collect();
        }
        self.langs.retain(|lang| seen.insert(*lang));
        ensure!(
            self.pivot.is_none_or(|pivot| !self.langs.contains(&pivot)),
            "the pivot can't be one of --langs; --multi-way lists it beside its translations"
        );
        let has =
            |src, tgt| known.iter().any(|direction| direction.is_like(Direction { src, tgt }));
        let is_direct = self.search.is_none()
            && self.pivot.is_none()
            && !(self.documents || self.paraphrases || self.gold);
        Ok(match self.langs[..] {
            _ if self.documents => Shape::Documents,
            [] | [_] if self.multi_way => anyhow::bail!("--multi-way needs two --langs or more"),
            _ if self.multi_way => Shape::MultiWay(self.langs.clone()),
            _ if self.paraphrases => Shape::Paraphrases,
            [src, tgt] => {
                if is_direct && !has(src, tgt) {
                    let mut all = known.iter().flat_map(|direction| [direction.src, direction.tgt]);
                    self.pivot = all.find(|pivot| has(*pivot, src) && has(*pivot, tgt));
                }
                Shape::Pairs(Some([src, tgt]))
            }
            _ => {
                let only =
                    known.first().filter(|first| known.iter().all(|other| other.is_like(**first)));
                if let Some(only) = only.filter(|only| {
                    self.pivot.is_none() && self.langs.iter().all(|lang| only.has(*lang))
                }) {
                    self.langs = vec![only.src, only.tgt];
                }
                Shape::Pairs(self.langs[..].try_into().ok())
            }
        })
    }

    fn format(&self) -> Result<Format> {
        let (None, Some(out)) = (self.format, &self.out) else {
            return Ok(self.format.unwrap_or(Format::Table));
        };
        let named =
            out.extension().and_then(|extension| Format::from_str(extension.to_str()?, true).ok());
        named.with_context(|| {
            format!("the name {} tells no format, so give --format", out.display())
        })
    }

    fn rows(&self, store: &Reader, each: derive::Each) -> Result<()> {
        let filter = PairFilter {
            langs: self.langs.clone(),
            min_score: self.min_score,
            since: self.since,
            ..PairFilter::default()
        };
        let mut direct = |pair| each(Row::Pair(filter.orient(pair)));
        match (&self.search, self.pivot) {
            (Some(text), _) => {
                let searcher = self.encoder.searcher();
                let found = searcher.search(
                    store,
                    text,
                    &filter,
                    self.limit.unwrap_or(10).clamp(1, 1_000_000),
                )?;
                found.into_iter().try_for_each(|pair| direct(pair).map(drop))
            }
            (_, Some(pivot)) => derive::pivots(store, &filter, pivot, each),
            _ if self.gold => store.gold(&filter, direct),
            _ if self.multi_way => derive::multi_way(store, &filter, &self.placeholder, each),
            _ if self.paraphrases => derive::paraphrases(store, &filter, each),
            _ if self.documents => store.documents(&filter, |mut pair| {
                if filter.reverses(pair.tgt_lang) {
                    pair.reverse();
                }
                each(Row::Documents(pair))
            }),
            _ => store.pairs(&filter, direct),
        }
    }

    fn wants(&self, row: &Row) -> bool {
        let held_out = (self.held_out / 100.0 * f64::from(LOTS)).round() as u16;
        let is_in = |part| {
            let split = match part {
                Part::Train => Split::Train,
                Part::Dev => Split::Dev,
                Part::Test => Split::Test,
            };
            Split::of(row.lots(), held_out) == Some(split)
        };
        self.split.is_none_or(is_in) && self.since.is_none_or(|since| row.found_at() > Some(since))
    }
}
