//! Runs the miner against the store, one whole batch at a time.
//!
//! A batch's changes go to `state` in one upsert, together with an outbox of what they mean for
//! `pairs`. The outbox is then delivered and cleared. After a crash, the batch either never happened
//! or its outbox is delivered again.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::{Result, ensure};
use sangam_mining::{Direction, Found, Id, Link, NewPage, Page, Pool, Sentence, midway};
use sangam_sdk::{Lang, Meta};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::backend::{Filter, Mode, Point, Schema};
use crate::lease::exclusively;
use crate::pairs::{self, PAIRS};
use crate::{Store, open_point, unwrap, wrap};

const STATE: &str = "state";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct EncoderId {
    /// The hub name or folder to load it by.
    pub name: String,
    pub fingerprint: String,
    pub dimensions: usize,
}

pub struct Miner {
    store: Arc<Store>,
    encoder: EncoderId,
}

/// What one batch did to the pairs.
#[derive(Default, Serialize, Deserialize)]
pub struct Revision {
    /// New or changed.
    pub pairs: Vec<Found>,
    pub withdrawn: Vec<Id>,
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
    /// Adds `directions` to those that the store mines. One that it has either way round stays so.
    pub fn new(store: Arc<Store>, encoder: EncoderId, directions: &[Direction]) -> Result<Self> {
        exclusively(&*store.backend, |_| {
            let mut manifest = store.manifest()?;
            manifest.encoder.as_ref().map_or(Ok(()), |stored| stored.ensure_same(&encoder))?;
            manifest.encoder = Some(encoder.clone());
            store.backend.create(STATE, &Schema::default())?;
            store.backend.create(PAIRS, &pairs::schema(encoder.dimensions))?;
            for new in directions {
                for lang in [new.src, new.tgt] {
                    store.backend.create(
                        &vectors(lang),
                        &Schema { dimensions: Some(encoder.dimensions), ..Schema::default() },
                    )?;
                }
                if !manifest.directions.iter().any(|old| old.has(new.src) && old.has(new.tgt)) {
                    manifest.directions.push(*new);
                }
            }
            store.save_notes(&[("manifest".to_owned(), manifest)])
        })?;
        Ok(Self { store, encoder })
    }

    /// Stores a vector for each sentence of `pages` that has none. Call it before [`Self::add`].
    pub fn embed(
        &self,
        pages: &[NewPage],
        embed: impl Fn(&[&str]) -> Result<Vec<Vec<f32>>>,
    ) -> Result<()> {
        let mut missing = BTreeMap::<Lang, BTreeMap<Id, &str>>::new();
        for (id, lang, text) in pages.iter().flat_map(NewPage::sentences) {
            missing.entry(lang).or_default().insert(id, text);
        }
        for (lang, texts) in &mut missing {
            for point in self.store.backend.get(
                &vectors(*lang),
                &Vec::from_iter(texts.keys().copied()),
                false,
            )? {
                texts.remove(&point.id);
            }
        }
        let missing: Vec<_> = missing
            .iter()
            .flat_map(|(lang, texts)| texts.iter().map(move |(id, text)| (*lang, *id, *text)))
            .collect();
        // In pieces, since one page may be a book.
        for piece in missing.chunks(20_000) {
            let mut embedded =
                embed(&piece.iter().map(|(.., text)| *text).collect::<Vec<_>>())?.into_iter();
            for run in piece.chunk_by(|a, b| a.0 == b.0).flat_map(|run| run.chunks(1000)) {
                let points = run.iter().zip(&mut embedded).map(|((_, id, _), vector)| Point {
                    id: *id,
                    vector,
                    payload: Meta::new(),
                });
                self.store.backend.upsert(&vectors(run[0].0), points.collect(), Mode::New)?;
            }
        }
        Ok(())
    }

    /// Mines `pages`, durably. `announce` gets each revision at least once, in order.
    /// Returns the language of each sentence that was new to the store.
    pub fn add(
        &self,
        pages: Vec<NewPage>,
        announce: &mut dyn FnMut(&Revision) -> Result<()>,
    ) -> Result<Vec<Lang>> {
        let backend = &*self.store.backend;
        exclusively(backend, |lease| {
            if let Some(unsent) = self.state(&[outbox_id()])?.values().next() {
                self.deliver(unsent, announce)?;
            }
            let changes = sangam_mining::add(
                self,
                &self.store.manifest()?.directions,
                sangam_mining::STORED_MIN_SCORE,
                pages,
            )?;
            let mut revision = Revision { pairs: changes.pairs, withdrawn: changes.withdrawn };
            revision
                .pairs
                .iter_mut()
                .for_each(|found| found.pair.models = vec![self.encoder.name.clone()]);
            let revised = !revision.pairs.is_empty() || !revision.withdrawn.is_empty();

            let points =
                changes.sentences.iter().map(|(id, sentence)| wrap(*id, "sentence", sentence));
            let points =
                points.chain(changes.pages.iter().map(|(id, page)| wrap(*id, "page", page)));
            let points =
                points.chain(changes.links.iter().map(|(id, link)| wrap(*id, "link", link)));
            let points = points
                .chain(revised.then(|| wrap(outbox_id(), "outbox", &revision)))
                .collect::<Result<_>>()?;
            // The vectors must not be outlived by the state that refers to them.
            backend.flush()?;
            lease.confirm()?;
            backend.upsert(STATE, points, Mode::Always)?;
            backend.flush()?;
            if revised {
                self.deliver(&revision, announce)?;
            }
            Ok(changes.new_sentences)
        })
    }

    fn deliver(
        &self,
        revision: &Revision,
        announce: &mut dyn FnMut(&Revision) -> Result<()>,
    ) -> Result<()> {
        let backend = &*self.store.backend;
        backend.delete(PAIRS, &revision.withdrawn)?;
        for pairs in revision.pairs.chunks(1000) {
            let sentences = || pairs.iter().flat_map(|found| &found.sentences);
            let mut known = HashMap::new();
            for lang in sentences().map(|(lang, _)| *lang).collect::<BTreeSet<_>>() {
                let ids: BTreeSet<Id> =
                    sentences().filter(|(own, _)| *own == lang).map(|(_, id)| *id).collect();
                known.extend(self.vectors(lang, &Vec::from_iter(ids))?);
            }
            let point = |found: &Found| {
                let vector = midway(
                    found.sentences.iter().filter_map(|(_, id)| known.get(id).map(Vec::as_slice)),
                );
                open_point(found.id, vector, &found.pair)
            };
            backend.upsert(PAIRS, pairs.iter().map(point).collect::<Result<_>>()?, Mode::Always)?;
        }
        backend.flush()?;
        announce(revision)?;
        backend.delete(STATE, &[outbox_id()])
    }

    fn state<T: DeserializeOwned>(&self, ids: &[Id]) -> Result<HashMap<Id, T>> {
        self.store
            .backend
            .get(STATE, ids, false)?
            .iter()
            .map(|point| Ok((point.id, unwrap(point)?)))
            .collect()
    }
}

impl Pool for Miner {
    fn sentences(&self, ids: &[Id]) -> Result<HashMap<Id, Sentence>> {
        self.state(ids)
    }

    fn pages(&self, ids: &[Id]) -> Result<HashMap<Id, Page>> {
        self.state(ids)
    }

    fn links(&self, ids: &[Id]) -> Result<HashMap<Id, Link>> {
        self.state(ids)
    }

    fn vectors(&self, lang: Lang, ids: &[Id]) -> Result<HashMap<Id, Vec<f32>>> {
        Ok(self
            .store
            .backend
            .get(&vectors(lang), ids, true)?
            .into_iter()
            .map(|point| (point.id, point.vector))
            .collect())
    }

    fn search(&self, lang: Lang, queries: &[&[f32]], limit: usize) -> Result<Vec<Vec<(Id, f32)>>> {
        self.store.backend.search(&vectors(lang), queries, &Filter::default(), limit)
    }
}

fn vectors(lang: Lang) -> String {
    format!("vectors_{lang}")
}

fn outbox_id() -> Id {
    Id::of(["outbox"])
}
