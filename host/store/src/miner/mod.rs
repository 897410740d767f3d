//! Runs the miner against the store, one whole batch at a time.
//!
//! A batch's changes go to `records` in one upsert, together with an outbox of what they mean for
//! `pairs` and `documents`. The outbox is then delivered and cleared. After a crash, the batch either
//! never happened or its outbox is delivered again.

mod feed;
mod outbox;
mod pool;
mod upgrade;

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
pub use feed::Feed;
use outbox::Outbox;
use sangam_mining::{
    Batch, Direction, Floors, Id, Indexed, STORED_MIN_SCORE, Scope, Space, Stored,
};
use sangam_sdk::Lang;
use serde::{Deserialize, Serialize};

use crate::backend::{Mode, Schema};
use crate::lease::{Lease, exclusively};
use crate::{Store, pairs, record};

const RECORDS: &str = "records";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct EncoderId {
    /// The hub name or folder to load it by.
    pub name: String,
    pub fingerprint: String,
    pub dimensions: usize,
}

/// What a run asks of the store, beyond what earlier runs did.
#[derive(Default)]
pub struct Job {
    /// One that the store has either way round stays so.
    pub directions: Vec<Direction>,
    /// Only a store that has never mined takes a new one.
    pub scope: Scope,
    pub feed: Option<Box<dyn Feed>>,
}

pub struct Miner {
    store: Arc<Store>,
    encoder: EncoderId,
    scope: Scope,
    feed: Option<Box<dyn Feed>>,
    floors: Mutex<Floors>,
    /// Those that are known to have their collection.
    spaces: Mutex<HashSet<Space>>,
}

impl EncoderId {
    pub fn ensure_same(&self, other: &Self) -> Result<()> {
        ensure!(
            self.fingerprint == other.fingerprint,
            "the store holds vectors of {} ({}), which can't be compared with those of {} ({}); use that model or another store",
            self.name,
            &self.fingerprint[..8],
            other.name,
            &other.fingerprint[..8]
        );
        Ok(())
    }
}

impl Miner {
    /// Also upgrades the store, and finishes what a crashed run left undone.
    pub fn new(store: Arc<Store>, encoder: EncoderId, job: Job) -> Result<Self> {
        exclusively(&*store.backend, |lease| {
            let mut manifest = store.manifest()?;
            manifest.encoder.as_ref().map_or(Ok(()), |stored| stored.ensure_same(&encoder))?;
            manifest.encoder = Some(encoder.clone());
            let rules = &mut manifest.rules;
            if job.scope != Scope::default() && job.scope != rules.scope {
                ensure!(
                    rules.directions.is_empty(),
                    "the store seeks pairs {}, and can't change to {}; leave the scope out, or use another store",
                    rules.scope,
                    job.scope
                );
                rules.scope = job.scope;
            }
            add_new(&mut rules.directions, job.directions);
            store.backend.create(RECORDS, &Schema::default())?;
            pairs::create(&*store.backend, encoder.dimensions)?;
            store.save_manifest(&manifest)?;

            let miner = Self {
                store: store.clone(),
                encoder,
                scope: manifest.rules.scope,
                feed: job.feed,
                floors: Mutex::default(),
                spaces: Mutex::default(),
            };
            miner.deliver_unsent()?;
            miner.upgrade(lease)?;
            miner.catch_up()?;
            Ok(miner)
        })
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// Stores a vector for each sentence of `batch` that has none. Call it before [`Self::add`].
    pub fn embed(
        &self,
        batch: &Batch,
        embed: impl Fn(&[(Lang, &str)]) -> Result<Vec<Vec<f32>>>,
    ) -> Result<()> {
        let mut missing = BTreeMap::<Space, BTreeMap<Id, &str>>::new();
        for (space, id, text) in batch.sentences() {
            missing.entry(space).or_default().insert(id, text);
        }
        for (space, texts) in &mut missing {
            let ids = Vec::from_iter(texts.keys().copied());
            for point in self.store.backend.get(&pool::collection(*space), &ids, false)? {
                texts.remove(&point.id);
            }
        }
        let missing: Vec<_> = missing
            .iter()
            .flat_map(|(space, texts)| texts.iter().map(move |(id, text)| (*space, *id, *text)))
            .collect();
        // In pieces, since one page may be a book.
        for piece in missing.chunks(20_000) {
            let mut embedded = embed(
                &piece.iter().map(|(space, _, text)| (space.lang, *text)).collect::<Vec<_>>(),
            )?
            .into_iter();
            for run in piece.chunk_by(|a, b| a.0 == b.0) {
                let vectors = run.iter().zip(&mut embedded);
                let vectors =
                    vectors.map(|(&(_, id, _), vector)| Indexed { id, vector, cells: Vec::new() });
                self.write_vectors(run[0].0, vectors.collect(), &Mode::New)?;
            }
        }
        Ok(())
    }

    /// Mines `batch`, durably. Returns the language of each sentence that was new to the store.
    pub fn add(&self, batch: Batch) -> Result<Vec<Lang>> {
        exclusively(&*self.store.backend, |lease| self.add_in_turn(lease, batch))
    }

    fn add_in_turn(&self, lease: &Lease, batch: Batch) -> Result<Vec<Lang>> {
        self.deliver_unsent()?;
        let mut manifest = self.store.manifest()?;
        if add_new(&mut manifest.rules.imports, batch.bitext.iter().map(|pair| pair.direction())) {
            self.store.save_manifest(&manifest)?;
        }
        let floors = &mut self.floors.lock().expect("no panic");
        let changes = sangam_mining::add(self, &manifest.rules, STORED_MIN_SCORE, floors, batch)?;
        let outbox = Outbox::new(self, changes.revision)?;
        self.post(lease, changes.records, outbox)?;
        Ok(changes.new_sentences)
    }

    fn post(&self, lease: &Lease, records: Vec<Stored>, outbox: Option<Outbox>) -> Result<()> {
        let records = records.into_iter().map(|Stored { id, kind, json }| record(id, kind, json));
        let points = records.chain(outbox.as_ref().map(Outbox::point).transpose()?).collect();

        let backend = &*self.store.backend;
        // The vectors must not be outlived by the records that refer to them.
        backend.flush()?;
        lease.confirm()?;
        backend.upsert(RECORDS, points, &Mode::Always)?;
        backend.flush()?;
        outbox.map_or(Ok(()), |outbox| self.deliver(&outbox))
    }
}

/// Returns whether any was new.
fn add_new(known: &mut Vec<Direction>, directions: impl IntoIterator<Item = Direction>) -> bool {
    let count = known.len();
    for new in directions {
        if !known.iter().any(|old| old.is_like(new)) {
            known.push(new);
        }
    }
    known.len() > count
}
