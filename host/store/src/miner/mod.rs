//! Runs the miner against the store, one whole batch at a time.
//!
//! A batch's changes go to `records` in one upsert, together with an outbox of what they mean for
//! `pairs` and `documents`. The outbox is then delivered and cleared. After a crash, the batch either
//! never happened or its outbox is delivered again.

mod feed;
mod forget;
mod outbox;
mod pool;
mod upgrade;

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
pub use feed::Feed;
use outbox::Outbox;
use sangam_mining::{
    Batch, Direction, Finish, Floors, Id, Indexed, Rules, STORED_MIN_SCORE, Scope, Space, Stored,
    Unit,
};
use sangam_sdk::Lang;
use serde::{Deserialize, Serialize};

use crate::backend::{Filter, Index, Mode, Schema};
use crate::lease::exclusively;
use crate::{Store, TAG, pairs, record};

const RECORDS: &str = "records";
/// The note that changes whenever vectors have been deleted.
const EPOCH: &str = "epoch";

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
    /// The store keeps the answers, for runs that load no encoder.
    pub usual_cosine: Option<UsualCosine>,
}

/// What the encoder usually gives a translation in a language, if that was measured.
type UsualCosine = Box<dyn Fn(Lang) -> Option<f32> + Send + Sync>;

pub struct Miner {
    store: Arc<Store>,
    encoder: EncoderId,
    usual_cosine: Option<UsualCosine>,
    scope: Scope,
    feed: Option<Box<dyn Feed>>,
    /// With the epoch that they hold for.
    floors: Mutex<(Floors, Option<Id>)>,
    /// Those that are known to have their collection.
    spaces: Mutex<HashSet<Space>>,
}

/// A batch whose sentences had their vectors in this epoch.
pub struct Embedded {
    batch: Batch,
    epoch: Option<Id>,
    forgotten: usize,
}

/// What a batch did.
#[derive(Default)]
pub struct Added {
    /// The language of each sentence that was new to the store.
    pub sentences: Vec<Lang>,
    /// Each pair that is new or has a higher score: its id, target language and pages.
    pub pairs: Vec<(Id, Lang, Vec<Id>)>,
    pub withdrawn: usize,
    /// Pages that were replaced or forgotten.
    pub removed: usize,
    /// Records that were turned away, since they had been forgotten.
    pub forgotten: usize,
}

/// Gives sketches for [`Unit::Sketch`], and else true vectors.
type Embed<'a> = &'a dyn Fn(Unit, &[(Lang, &str)]) -> Result<Vec<Vec<f32>>>;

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
        let Job { directions, scope, feed, usual_cosine } = job;
        let scope = exclusively(&*store.backend, || {
            let mut manifest = store.manifest()?;
            manifest.encoder.as_ref().map_or(Ok(()), |stored| stored.ensure_same(&encoder))?;
            manifest.encoder = Some(encoder.clone());
            let rules = &mut manifest.rules;
            if scope != Scope::default() && scope != rules.scope {
                ensure!(
                    rules.directions.is_empty(),
                    "the store seeks pairs {}, and can't change to {scope}; leave the scope out, or use another store",
                    rules.scope,
                );
                rules.scope = scope.clone();
            }
            add_new(&mut rules.directions, directions.iter().copied());
            store.backend.create(RECORDS, &Schema::without_vectors(&[(TAG, Index::Keyword)]))?;
            pairs::create(&*store.backend, encoder.dimensions)?;
            store.save_manifest(&manifest)?;
            Ok(manifest.rules.scope)
        })?;
        let miner = Self {
            store,
            encoder,
            usual_cosine,
            scope,
            feed,
            floors: Mutex::default(),
            spaces: Mutex::default(),
        };
        exclusively(&*miner.store.backend, || {
            miner.deliver_unsent()?;
            miner.upgrade()?;
            miner.catch_up()
        })?;
        Ok(miner)
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// Makes a folder that has mined nothing yet seek neighbours among sketches from now on, and
    /// returns whether it does. Hosts on a server would have to finish sentences one at a time.
    pub fn start_sketching(&self) -> Result<bool> {
        let backend = &self.store.backend;
        let is_fit = !backend.is_shared()
            && self.scope == Scope::default()
            && backend.scroll(RECORDS, &Filter::default(), None, 1)?.0.is_empty();
        if is_fit {
            let mut manifest = self.store.manifest()?;
            manifest.format = crate::FORMAT_VERSION;
            manifest.rules.sketched = manifest.rules.directions.clone();
            self.store.save_manifest(&manifest)?;
        }
        Ok(is_fit)
    }

    /// Stores a vector for each sentence of `batch` that has none. Many hosts can do so at once.
    pub fn embed(&self, mut batch: Batch, embed: Embed) -> Result<Embedded> {
        let (epoch, forgotten) = (self.store.note(EPOCH)?, self.drop_forgotten(&mut batch)?);
        self.add_vectors(&batch.vectors(&self.store.manifest()?.rules), embed)?;
        Ok(Embedded { batch, epoch, forgotten })
    }

    fn add_vectors(&self, wanted: &[(Space, Id, &str)], embed: Embed) -> Result<()> {
        let mut missing = BTreeMap::<Space, BTreeMap<Id, &str>>::new();
        for &(space, id, text) in wanted {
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
        for piece in
            missing.chunk_by(|a, b| a.0.unit == b.0.unit).flat_map(|own| own.chunks(20_000))
        {
            let mut embedded = embed(
                piece[0].0.unit,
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

    /// Mines a batch, durably.
    pub fn add(&self, mut embedded: Embedded, embed: Embed) -> Result<Added> {
        exclusively(&*self.store.backend, || {
            self.deliver_unsent()?;
            embedded.forgotten += self.drop_forgotten(&mut embedded.batch)?;
            if self.store.note(EPOCH)? != embedded.epoch {
                self.add_vectors(&embedded.batch.vectors(&self.store.manifest()?.rules), embed)?;
            }
            Ok(Added {
                forgotten: embedded.forgotten,
                ..self.revise(embedded.batch.clone(), embed)?
            })
        })
    }

    /// Only in this host's turn, and with no outbox left.
    fn revise(&self, batch: Batch, embed: Embed) -> Result<Added> {
        let rules = self.rules_for(&batch)?;
        let ((floors, known), epoch) =
            (&mut *self.floors.lock().expect("no panic"), self.store.note(EPOCH)?);
        // They get ahead of the store while a batch is worked out, and so are void if that fails.
        if known.replace(Id::unique()) != epoch {
            *floors = Floors::default();
        }
        let finish: Finish = &|sentences| self.add_vectors(sentences, embed);
        let changes = sangam_mining::add(self, &rules, STORED_MIN_SCORE, floors, batch, finish)?;
        let outbox = Outbox::new(self, changes.revision, &changes.records)?;
        self.post(changes.records, outbox.as_ref())?;
        *known = self.store.note(EPOCH)?;
        Ok(Added {
            sentences: changes.new_sentences,
            pairs: outbox.as_ref().map(Outbox::news).unwrap_or_default(),
            withdrawn: outbox.map_or(0, |outbox| outbox.revision.withdrawn.len()),
            removed: changes.removed_pages,
            forgotten: 0,
        })
    }

    /// The store's rules, once they cover all the languages of `batch`.
    fn rules_for(&self, batch: &Batch) -> Result<Rules> {
        let mut manifest = self.store.manifest()?;
        let Rules { directions, imports, usual_cosines, .. } = &mut manifest.rules;
        let mut has_changed = add_new(imports, batch.bitext.iter().map(|pair| pair.direction()));
        for lang in directions.iter().chain(&*imports).flat_map(|own| [own.src, own.tgt]) {
            if let Some(cosine) = self.usual_cosine.as_ref().and_then(|measured| measured(lang)) {
                has_changed |= usual_cosines.insert(lang, cosine) != Some(cosine);
            }
        }
        if has_changed {
            self.store.save_manifest(&manifest)?;
        }
        Ok(manifest.rules)
    }

    fn post(&self, records: Vec<Stored>, outbox: Option<&Outbox>) -> Result<()> {
        // A record that goes is emptied with the rest, and deleted when the outbox is delivered.
        let records = records.into_iter().map(|Stored { id, kind, json, tags }| {
            let mut point = record(id, kind, json.unwrap_or_default());
            point
                .payload
                .extend((!tags.is_empty()).then(|| (TAG.to_owned(), serde_json::json!(tags))));
            point
        });
        let points = records.chain(outbox.map(Outbox::point).transpose()?).collect();

        let backend = &*self.store.backend;
        // The vectors must not be outlived by the records that refer to them.
        backend.flush()?;
        backend.upsert(RECORDS, points, &Mode::Always)?;
        backend.flush()?;
        outbox.map_or(Ok(()), |outbox| self.deliver(outbox))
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
