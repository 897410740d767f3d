//! The store as the miner's [`Pool`].

use std::collections::HashMap;

use anyhow::Result;
use sangam_mining::{Id, Indexed, Pool, Scope, Space, Unit};
use sangam_sdk::{Lang, Meta};

use super::{Miner, RECORDS};
use crate::backend::{Condition, Filter, Index, Mode, Point, Schema};
use crate::{Store, Wrapped};

const CELL: &str = "cell";

pub fn collection(space: Space) -> String {
    let kind = match space.unit {
        Unit::Sentence => "vectors",
        Unit::Page => "pages",
        Unit::Segment => "bitext",
        Unit::Sketch => "sketches",
    };
    format!("{kind}_{}", space.lang)
}

impl Store {
    /// The mined sentences in `lang` that are nearest to `vector`, with their cosines.
    pub fn nearest_sentences(
        &self,
        lang: Lang,
        vector: &[f32],
        limit: usize,
    ) -> Result<Vec<(String, f32)>> {
        let name = collection(Space { unit: Unit::Sentence, lang });
        let hits = self.backend.search(&name, &[vector], &Filter(Vec::new()), limit)?.concat();
        let points =
            self.backend.get(RECORDS, &Vec::from_iter(hits.iter().map(|(id, _)| *id)), false)?;
        let mut texts = HashMap::<Id, String>::from_iter(points.into_iter().filter_map(|point| {
            Some((point.id, sangam_mining::sentence_of(&crate::json_of(point))?))
        }));
        Ok(hits.into_iter().filter_map(|(id, cosine)| Some((texts.remove(&id)?, cosine))).collect())
    }
}

impl Miner {
    pub(super) fn write_vectors(
        &self,
        space: Space,
        vectors: Vec<Indexed>,
        mode: &Mode,
    ) -> Result<()> {
        let (backend, name) = (&self.store.backend, collection(space));
        if !self.spaces.lock().expect("no panic").contains(&space) {
            let indexes: &[_] =
                if self.scope == Scope::default() { &[] } else { &[(CELL, Index::Keyword)] };
            let dimensions = Some(self.encoder.dimensions);
            backend.create(&name, &Schema { dimensions, indexes, is_revised: false })?;
            self.spaces.lock().expect("no panic").insert(space);
        }
        let mut points = vectors.into_iter().map(|Indexed { id, vector, cells }| {
            let cells = (!cells.is_empty()).then(|| (CELL.to_owned(), cells.into()));
            Point { id, vector, payload: Meta::from_iter(cells) }
        });
        while points.len() > 0 {
            backend.upsert(&name, points.by_ref().take(1000).collect(), mode)?;
        }
        Ok(())
    }
}

impl Pool for Miner {
    fn records(&self, ids: &[Id]) -> Result<HashMap<Id, String>> {
        let points = self.store.backend.get(RECORDS, ids, false)?;
        Ok(points.into_iter().map(|point| (point.id, crate::json_of(point))).collect())
    }

    fn tagged(&self, kind: &str, tag: Id, limit: usize) -> Result<HashMap<Id, String>> {
        let (filter, mut found) = (crate::filter_records(kind, Some(tag)), HashMap::new());
        self.store.scan_pages(RECORDS, &filter, limit.min(200), |page: Vec<(Id, Wrapped)>| {
            found.extend(page.into_iter().map(|(id, wrapped)| (id, wrapped.json)));
            Ok(found.len() < limit)
        })?;
        Ok(found)
    }

    fn vectors(&self, space: Space, ids: &[Id]) -> Result<HashMap<Id, Vec<f32>>> {
        let points = self.store.backend.get(&collection(space), ids, true)?;
        Ok(points.into_iter().map(|point| (point.id, point.vector)).collect())
    }

    fn search(
        &self,
        space: Space,
        queries: &[&[f32]],
        cells: &[String],
        limit: usize,
    ) -> Result<Vec<Vec<(Id, f32)>>> {
        let within =
            (!cells.is_empty()).then(|| vec![Condition::OneOf(CELL.into(), cells.to_vec())]);
        self.store.backend.search(
            &collection(space),
            queries,
            &Filter(Vec::from_iter(within)),
            limit,
        )
    }

    fn index(&self, space: Space, vectors: Vec<Indexed>) -> Result<()> {
        self.write_vectors(space, vectors, &Mode::Always)
    }
}
