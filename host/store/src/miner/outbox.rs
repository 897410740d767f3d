//! Carries a batch's revision to the collections that users read, and to the feed.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use sangam_mining::{Found, Id, Pool, Revision, Space, Stored, midway};
use sangam_sdk::Lang;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{EPOCH, Miner, RECORDS, pool};
use crate::backend::{Mode, Point};
use crate::pairs::{DOCUMENTS, PAIRS, SETTLED, WITHDRAWN};
use crate::{open_point, unwrap, wrap};

#[derive(Serialize, Deserialize)]
pub struct Outbox {
    pub revision: Revision,
    /// The records that were emptied.
    deleted: Vec<Id>,
    /// Later than any revision's before it, whatever the hosts' clocks say.
    pub at: Timestamp,
    /// That of the revision before.
    pub after: Timestamp,
}

impl Outbox {
    /// Stamps `revision`. `None` if it changes nothing.
    pub fn new(miner: &Miner, mut revision: Revision, records: &[Stored]) -> Result<Option<Self>> {
        let deleted =
            Vec::from_iter(records.iter().filter(|one| one.json.is_none()).map(|one| one.id));
        if revision.is_empty() && deleted.is_empty() {
            return Ok(None);
        }
        let after = miner.store.settled()?;
        // Qdrant compares times to the microsecond.
        let now = Timestamp::from_microsecond(Timestamp::now().as_microsecond())?;
        let at = now.max(after + SignedDuration::from_micros(1));

        // A pair whose score rose may have passed a reader's cut, so it is new again.
        let stamper = |collection, ids: Vec<Id>| -> Result<_> {
            let stored = miner.store.backend.get(collection, &ids, false)?;
            let stored: HashMap<Id, _> =
                stored.into_iter().map(|point| (point.id, point.payload)).collect();
            Ok(move |id: Id, score: Option<f64>, trusted: bool| {
                let old = stored.get(&id).filter(|old| {
                    old["score"].as_f64() >= score && old.contains_key("trusted") == trusted
                });
                let old = old.and_then(|old| old.get("found_at")?.as_str());
                Some(old.map_or_else(|| format!("{at:.6}"), str::to_owned))
            })
        };
        let stamp = stamper(PAIRS, revision.pairs.iter().map(|found| found.id).collect())?;
        let model = &miner.encoder.name;
        for Found { id, pair, .. } in &mut revision.pairs {
            pair.found_at = stamp(*id, pair.score, pair.trusted);
            if !pair.models.contains(model) {
                pair.models.push(model.clone());
            }
        }
        let stamp = stamper(DOCUMENTS, revision.documents.iter().map(|pair| pair.id).collect())?;
        for pair in &mut revision.documents {
            (pair.found_at, pair.models) =
                (stamp(pair.id, Some(pair.score), false), vec![model.clone()]);
        }
        Ok(Some(Self { revision, deleted, at, after }))
    }

    /// The pairs that it stamped, as [`super::Added`] has them.
    pub fn news(&self) -> Vec<(Id, Lang, Vec<Id>)> {
        let stamp = Some(format!("{:.6}", self.at));
        let new = self.revision.pairs.iter().filter(|found| found.pair.found_at == stamp);
        new.map(|found| (found.id, found.pair.tgt_lang, found.pages.clone())).collect()
    }

    pub fn point(&self) -> Result<Point> {
        wrap(id(), "outbox", self)
    }
}

impl Miner {
    /// Delivers what a crashed run left behind.
    pub(super) fn deliver_unsent(&self) -> Result<()> {
        let unsent = self.store.backend.get(RECORDS, &[id()], false)?.pop();
        unsent.map_or(Ok(()), |point| self.deliver(&unwrap(point)?))
    }

    pub(super) fn deliver(&self, outbox: &Outbox) -> Result<()> {
        let (backend, revision) = (&*self.store.backend, &outbox.revision);
        backend.delete(PAIRS, &revision.withdrawn)?;
        let logged = |id: &Id| open_point(*id, Vec::new(), &json!({"at": outbox.at}));
        let log = revision.withdrawn.iter().map(logged).collect::<Result<_>>()?;
        backend.upsert(WITHDRAWN, log, &Mode::Always)?;
        for pairs in revision.pairs.chunks(1000) {
            self.put(pairs)?;
        }
        backend.delete(DOCUMENTS, &revision.withdrawn_documents)?;
        for pairs in revision.documents.chunks(50) {
            let points = pairs.iter().map(|pair| open_point(pair.id, Vec::new(), pair));
            backend.upsert(DOCUMENTS, points.collect::<Result<_>>()?, &Mode::Always)?;
        }
        let mut marks = vec![(SETTLED.to_owned(), json!(outbox.at))];
        marks.extend(self.announce(outbox)?.map(|(name, at)| (name, json!(at))));
        for (space, ids) in by_space(&revision.vectors_gone) {
            backend.delete(&pool::collection(space), &ids)?;
        }
        marks.extend(
            (!revision.vectors_gone.is_empty()).then(|| (EPOCH.to_owned(), json!(Id::unique()))),
        );
        backend.delete(RECORDS, &outbox.deleted)?;
        self.store.save_notes(&marks)?;
        backend.delete(RECORDS, &[id()])
    }

    /// Writes each pair with a vector to search it by.
    fn put(&self, pairs: &[Found]) -> Result<()> {
        let mut known = HashMap::new();
        for (space, ids) in by_space(pairs.iter().flat_map(|found| &found.sentences)) {
            known.extend(self.vectors(space, &ids)?);
        }
        self.store.put_pairs(pairs.iter().map(|found| {
            let own = found.sentences.iter().filter_map(|(_, id)| known.get(id).map(Vec::as_slice));
            (found.id, midway(own), &found.pair)
        }))
    }
}

fn id() -> Id {
    Id::of(["outbox"])
}

fn by_space<'a>(nodes: impl IntoIterator<Item = &'a (Space, Id)>) -> BTreeMap<Space, Vec<Id>> {
    let mut spaces = BTreeMap::<Space, Vec<Id>>::new();
    for (space, id) in BTreeSet::from_iter(nodes) {
        spaces.entry(*space).or_default().push(*id);
    }
    spaces
}
