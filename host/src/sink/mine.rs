//! Embeds documents' sentences and mines them in the store, and scores pairs that are given.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Result, ensure};
use sangam_mining::{Batch, DEFAULT_MIN_SCORE, Direction, Id, NewPage, NewPair, Unit};
use sangam_models::encoder::Encoder;
use sangam_sdk::{Document, Lang, Record};
use sangam_store::{Added, EncoderId, Job, Miner, PairFilter, Store};
use serde_json::Value;

use super::weakness::Weakness;
use super::{Commit, Committed, Note, Sink};
use crate::pipeline::Item;
use crate::report::Report;
use crate::telemetry::{Event, metrics};

/// A Qdrant server decodes 100 levels of protobuf, and takes three for each level of JSON.
const MAX_DEPTH: usize = 24;

const EARLY_EXIT: &str = "this store exits early: only likely partners get all of the encoder's layers, \
    which is quicker on loose sentences and misses a few pairs in a hundred";

pub struct MineSink {
    encoder: Arc<Encoder>,
    store: Arc<Store>,
    miner: Miner,
    langs: Vec<Lang>,
    /// Those that are mined, and those that this run has imported.
    directions: Mutex<BTreeSet<Direction>>,
    /// Until the first pages have shown whether that pays.
    may_sketch: AtomicBool,
    weakness: Weakness,
    report: Arc<Report>,
    next_count: Mutex<Instant>,
}

impl MineSink {
    pub fn new(
        mut job: Job,
        early_exit: bool,
        encoder: Arc<Encoder>,
        store: Arc<Store>,
        report: Arc<Report>,
    ) -> Result<Self> {
        let directions = BTreeSet::from_iter(job.directions.iter().copied());
        let langs: Vec<Lang> =
            directions.iter().flat_map(|direction| [direction.src, direction.tgt]).collect();
        let measured = encoder.clone();
        job.usual_cosine = Some(Box::new(move |lang| measured.usual_cosine(lang.as_str())));
        let miner = Miner::new(store.clone(), encoder_id(&encoder), job)?;
        let rules = store.manifest()?.rules;
        if !rules.sketched.is_empty() {
            ensure!(
                early_exit,
                "the store was begun with an early exit, and keeps it; use another store"
            );
            log::info!("{EARLY_EXIT}");
        }
        let is_sketched = |own: &Direction| encoder.sketches(own.src) && encoder.sketches(own.tgt);
        let may_sketch =
            early_exit && !encoder.is_on_gpu() && rules.directions.iter().all(is_sketched);
        let weakness = Weakness::new(encoder.clone(), report.clone());
        for lang in &langs {
            report.tally().languages.entry(*lang).or_default();
            weakness.meet(*lang);
        }
        let (directions, next_count) = (Mutex::new(directions), Mutex::new(Instant::now()));
        Ok(Self {
            encoder,
            store,
            miner,
            langs,
            directions,
            may_sketch: may_sketch.into(),
            weakness,
            report,
            next_count,
        })
    }

    fn page(&self, document: &Document) -> Result<NewPage, String> {
        let page = NewPage::new(document, &self.langs, self.miner.scope())?;
        let languages = &mut self.report.tally().languages;
        page.too_long.iter().for_each(|lang| languages.entry(*lang).or_default().too_long += 1);
        let langs: BTreeSet<Lang> = page.sentences().map(|(space, ..)| space.lang).collect();
        langs.iter().for_each(|lang| languages.entry(*lang).or_default().pages += 1);
        Ok(page)
    }

    /// `events` are those of the batch's pages.
    fn count(&self, added: &Added, events: &HashMap<Id, Event>) {
        metrics::count_mined(added);
        for (id, _, pages) in &added.pairs {
            let own = pages.iter().filter_map(|page| events.get(page));
            own.max_by_key(|event| event.published).inspect(|later| later.note_pair(*id));
        }
        let mut tally = self.report.tally();
        added
            .sentences
            .iter()
            .for_each(|lang| tally.languages.entry(*lang).or_default().sentences += 1);
        tally.replaced += added.removed;
        tally.forgotten += added.forgotten;
    }

    fn count_pairs(&self) -> Result<()> {
        let start = Instant::now();
        let mut counts = BTreeMap::<Lang, (usize, usize)>::new();
        for direction in self.directions.lock().expect("no panic").clone() {
            let count = |min_score| {
                self.store.count_pairs(&PairFilter {
                    langs: vec![direction.src, direction.tgt],
                    min_score,
                    ..PairFilter::default()
                })
            };
            let (listed, all) = (count(DEFAULT_MIN_SCORE)?, count(0.0)?);
            let sums = counts.entry(direction.tgt).or_default();
            *sums = (sums.0 + listed, sums.1 + all.saturating_sub(listed));
        }
        for (lang, counts) in counts {
            self.report.tally().languages.entry(lang).or_default().pairs = Some(counts);
        }
        // Counting slows as the store grows, and may take a fiftieth of the time.
        *self.next_count.lock().expect("no panic") = Instant::now() + 50 * start.elapsed();
        Ok(())
    }
}

impl Sink for MineSink {
    fn prepare(&self, items: Vec<Item>) -> Result<Commit<'_>> {
        let (mut batch, mut refused, mut events) = (Batch::default(), Vec::new(), HashMap::new());
        for item in items {
            let taken = match &*item.record {
                record if is_too_deep(record) => {
                    Err(format!("too_deep: what goes into a pair may nest {MAX_DEPTH} deep"))
                }
                Record::Document(document)
                    if document.origin.other.contains_key(sangam_text::SYNTHETIC) =>
                {
                    Err("synthetic: a machine's text would be mined as if it had been found".into())
                }
                Record::Document(document) => self.page(document).map(|page| {
                    events.insert(page.id, item.place.event.clone());
                    batch.pages.push(page);
                }),
                Record::Pair(pair) => {
                    NewPair::new(pair.clone()).map(|pair| batch.bitext.push(pair))
                }
                other => Err(format!("wrong_kind: mining takes no {}", other.kind())),
            };
            refused.extend(taken.err().map(|why| (item, why)));
        }
        for new in batch.bitext.iter().map(NewPair::direction).collect::<BTreeSet<_>>() {
            let mut directions = self.directions.lock().expect("no panic");
            if !directions.iter().any(|old| old.is_like(new)) {
                directions.insert(new);
                [new.src, new.tgt].into_iter().for_each(|lang| self.weakness.meet(lang));
            }
        }
        if !batch.pages.is_empty()
            && self.may_sketch.swap(false, Ordering::SeqCst)
            && batch.is_loose()
            && self.miner.start_sketching()?
        {
            log::info!("{EARLY_EXIT}");
        }
        let embed = |unit, texts: &[(Lang, &str)]| {
            let vectors = vectors(&self.encoder, unit, texts)?;
            self.weakness.watch(texts, &vectors);
            Ok(vectors)
        };
        let embedded = self.miner.embed(batch, &embed)?;
        Ok(Box::new(move || {
            self.count(&self.miner.add(embedded, &embed)?, &events);
            if *self.next_count.lock().expect("no panic") <= Instant::now() {
                self.count_pairs()?;
            }
            Ok(Committed { refused, note: None })
        }))
    }

    fn load(&self, items: &[Item]) -> f32 {
        let bytes = |item: &Item| match &*item.record {
            Record::Document(document) => document.text.len(),
            Record::Pair(pair) => pair.src_text.len() + pair.tgt_text.len(),
            _ => 0,
        };
        items.iter().map(bytes).sum::<usize>() as f32 / self.encoder.appetite() as f32
    }

    fn finish(&self) -> Result<Vec<Note>> {
        self.count_pairs().map(|()| Vec::new())
    }
}

/// What the miner asks of the encoder.
pub fn vectors(encoder: &Encoder, unit: Unit, texts: &[(Lang, &str)]) -> Result<Vec<Vec<f32>>> {
    match unit {
        Unit::Sketch => encoder.sketch(texts),
        _ => encoder.embed_in(texts.iter().map(|(lang, text)| (Some(*lang), *text))),
    }
}

fn is_too_deep(record: &Record) -> bool {
    fn depth(value: &Value) -> usize {
        match value {
            Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
            Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
            _ => 0,
        }
    }
    let kept = match record {
        Record::Pair(pair) => vec![&pair.src_meta, &pair.tgt_meta, &pair.other],
        _ => Vec::from_iter(record.origin().map(|origin| &origin.meta)),
    };
    kept.into_iter().flatten().any(|(_, value)| depth(value) >= MAX_DEPTH)
}

pub fn encoder_id(encoder: &Encoder) -> EncoderId {
    EncoderId {
        name: encoder.name().to_owned(),
        fingerprint: encoder.fingerprint().to_owned(),
        dimensions: encoder.dimensions(),
    }
}
