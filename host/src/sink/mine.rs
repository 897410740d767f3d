//! Embeds documents' sentences and mines them in the store.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::Result;
use sangam_mining::{DEFAULT_MIN_SCORE, Direction, NewPage};
use sangam_models::encoder::Encoder;
use sangam_sdk::{Lang, Record};
use sangam_store::{EncoderId, Miner, PairFilter, Revision, Store};

use super::{Commit, Committed, Note, Sink};
use crate::kafka::{Message, TopicWriter};
use crate::pipeline::Item;
use crate::report::Report;

pub struct MineSink {
    encoder: Arc<Encoder>,
    store: Arc<Store>,
    miner: Miner,
    langs: Vec<Lang>,
    directions: Vec<Direction>,
    feed: Option<TopicWriter>,
    report: Arc<Report>,
    next_count: Mutex<Instant>,
}

impl MineSink {
    pub fn new(
        directions: Vec<Direction>,
        encoder: Arc<Encoder>,
        store: Arc<Store>,
        feed: Option<TopicWriter>,
        report: Arc<Report>,
    ) -> Result<Self> {
        let miner = Miner::new(store.clone(), encoder_id(&encoder), &directions)?;
        let langs: Vec<Lang> =
            directions.iter().flat_map(|direction| [direction.src, direction.tgt]).collect();
        langs.iter().for_each(|lang| _ = report.tally().languages.entry(*lang).or_default());
        let sink = Self {
            encoder,
            store,
            miner,
            langs,
            directions,
            feed,
            report,
            next_count: Mutex::new(Instant::now()),
        };
        // Delivers what a crashed run left undelivered, even if no input is left to read.
        sink.add(Vec::new())?;
        Ok(sink)
    }

    fn add(&self, pages: Vec<NewPage>) -> Result<()> {
        for lang in self.miner.add(pages, &mut |revision| self.announce(revision))? {
            self.report.tally().languages.entry(lang).or_default().sentences += 1;
        }
        Ok(())
    }

    fn announce(&self, revision: &Revision) -> Result<()> {
        let Some(feed) = &self.feed else { return Ok(()) };
        let tombstones =
            revision.withdrawn.iter().map(|id| Message { key: Some(id.to_string()), value: None });
        let pairs = revision.pairs.iter().map(|found| Message {
            key: Some(found.id.to_string()),
            value: Some(Record::Pair(found.pair.clone()).to_json()),
        });
        let messages: Vec<_> = tombstones.chain(pairs).collect();
        for (index, why) in feed.write(&messages)? {
            log::warn!(
                "pair {} is in the store only: {why}",
                messages[index].key.as_deref().unwrap_or_default()
            );
        }
        Ok(())
    }

    fn count_pairs(&self) -> Result<()> {
        let start = Instant::now();
        let mut counts = std::collections::BTreeMap::<Lang, usize>::new();
        for direction in &self.directions {
            let filter = PairFilter {
                langs: vec![direction.src, direction.tgt],
                min_score: DEFAULT_MIN_SCORE,
            };
            *counts.entry(direction.tgt).or_default() += self.store.count_pairs(&filter)?;
        }
        for (lang, count) in counts {
            self.report.tally().languages.entry(lang).or_default().pairs = Some(count);
        }
        // Counting slows as the store grows, and may take a fiftieth of the time.
        *self.next_count.lock().expect("no panic") = Instant::now() + 50 * start.elapsed();
        Ok(())
    }
}

impl Sink for MineSink {
    fn prepare(&self, items: Vec<Item>) -> Result<Commit<'_>> {
        let (mut pages, mut refused) = (Vec::new(), Vec::new());
        for item in items {
            let Record::Document(document) = &*item.record else {
                unreachable!("`check` lets only documents in")
            };
            let page = NewPage::new(document, &self.langs);
            let mut tally = self.report.tally();
            page.too_long
                .iter()
                .for_each(|lang| tally.languages.entry(*lang).or_default().too_long += 1);
            let mut langs: Vec<Lang> = page.sentences().map(|(_, lang, _)| lang).collect();
            langs.sort_unstable();
            langs.dedup();
            langs.iter().for_each(|lang| tally.languages.entry(*lang).or_default().pages += 1);
            match (&document.sentences, langs.is_empty()) {
                (None, _) => refused.push((
                    item,
                    "not_split: mining needs the `split` plugin before it".to_owned(),
                )),
                (_, true) => refused.push((
                    item,
                    "no_sentences: none is in a mined language and short enough".to_owned(),
                )),
                _ => pages.push(page),
            }
        }
        self.miner.embed(&pages, |texts| self.encoder.embed(texts))?;
        Ok(Box::new(move || {
            self.add(pages)?;
            if *self.next_count.lock().expect("no panic") <= Instant::now() {
                self.count_pairs()?;
            }
            Ok(Committed { refused, note: None })
        }))
    }

    fn load(&self, items: &[Item]) -> f32 {
        let bytes = |item: &Item| {
            if let Record::Document(document) = &*item.record { document.text.len() } else { 0 }
        };
        items.iter().map(bytes).sum::<usize>() as f32 / self.encoder.appetite() as f32
    }

    fn finish(&self) -> Result<Vec<Note>> {
        self.count_pairs().map(|()| Vec::new())
    }
}

pub fn encoder_id(encoder: &Encoder) -> EncoderId {
    EncoderId {
        name: encoder.name().to_owned(),
        fingerprint: encoder.fingerprint().to_owned(),
        dimensions: encoder.dimensions(),
    }
}
