//! A pool in memory with exact search, for tests and for fitting the score.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use crate::{
    Batch, DocumentPair, Floors, Found, Id, Indexed, Pool, Rules, Space, Stored, Unit, dot,
};

#[derive(Default)]
pub struct MemoryPool {
    records: HashMap<Id, Stored>,
    vectors: RefCell<HashMap<Space, HashMap<Id, Indexed>>>,
    floors: Option<Floors>,
    /// The least score of a pair.
    pub floor: f64,
    pub pairs: BTreeMap<Id, Found>,
    pub documents: BTreeMap<Id, DocumentPair>,
}

impl MemoryPool {
    /// Embeds what `batch` needs with `embed`, and mines it.
    pub fn add(
        &mut self,
        rules: &Rules,
        batch: Batch,
        embed: impl Fn(Unit, &str) -> Vec<f32>,
    ) -> Result<()> {
        let mut floors = self.floors.take().unwrap_or_default();
        let store = |texts: &[(Space, Id, &str)]| {
            for &(space, id, text) in texts {
                let new = || Indexed { id, vector: embed(space.unit, text), cells: Vec::new() };
                self.vectors.borrow_mut().entry(space).or_default().entry(id).or_insert_with(new);
            }
            Ok(())
        };
        store(&batch.vectors(rules))?;
        let changes = crate::add(self, rules, self.floor, &mut floors, batch, &store)?;
        self.floors = Some(floors);
        self.records.extend(changes.records.into_iter().map(|record| (record.id, record)));
        let revision = changes.revision;
        for (space, id) in &revision.vectors_gone {
            self.vectors.get_mut().entry(*space).or_default().remove(id);
        }
        self.pairs.extend(revision.pairs.into_iter().map(|found| (found.id, found)));
        self.documents.extend(revision.documents.into_iter().map(|pair| (pair.id, pair)));
        revision.withdrawn.iter().for_each(|id| _ = self.pairs.remove(id));
        revision.withdrawn_documents.iter().for_each(|id| _ = self.documents.remove(id));
        Ok(())
    }

    pub fn count_vectors(&self, unit: Unit) -> usize {
        let all = self.vectors.borrow();
        all.iter().filter(|(space, _)| space.unit == unit).map(|(_, own)| own.len()).sum()
    }
}

impl Pool for MemoryPool {
    fn records(&self, ids: &[Id]) -> Result<HashMap<Id, String>> {
        Ok(ids.iter().filter_map(|id| Some((*id, self.records.get(id)?.json.clone()?))).collect())
    }

    fn tagged(&self, kind: &str, tag: Id, limit: usize) -> Result<HashMap<Id, String>> {
        let found = self.records.values().filter(|one| one.kind == kind && one.tags.contains(&tag));
        self.records(&Vec::from_iter(found.take(limit).map(|one| one.id)))
    }

    fn vectors(&self, space: Space, ids: &[Id]) -> Result<HashMap<Id, Vec<f32>>> {
        let known = self.vectors.borrow();
        Ok(ids
            .iter()
            .filter_map(|id| Some((*id, known.get(&space)?.get(id)?.vector.clone())))
            .collect())
    }

    fn search(
        &self,
        space: Space,
        queries: &[&[f32]],
        cells: &[String],
        limit: usize,
    ) -> Result<Vec<Vec<(Id, f32)>>> {
        let vectors = self.vectors.borrow();
        let all = vectors.get(&space).into_iter().flat_map(HashMap::values);
        let near = |point: &&Indexed| {
            cells.is_empty() || point.cells.iter().any(|cell| cells.contains(cell))
        };
        let all: Vec<&Indexed> = all.filter(near).collect();
        let mut answers = Vec::new();
        // Many queries for each pass over the vectors, which don't fit in the cache.
        for queries in queries.chunks(32) {
            let mut hits = vec![Vec::new(); queries.len()];
            for point in &all {
                let scored = hits.iter_mut().zip(queries);
                scored.for_each(|(hits, query)| hits.push((point.id, dot(query, &point.vector))));
            }
            for mut hits in hits {
                hits.sort_unstable_by(|a, b| b.1.total_cmp(&a.1));
                answers.push(hits[..limit.min(hits.len())].to_vec());
            }
        }
        Ok(answers)
    }

    fn index(&self, space: Space, vectors: Vec<Indexed>) -> Result<()> {
        let points = vectors.into_iter().map(|point| (point.id, point));
        self.vectors.borrow_mut().entry(space).or_default().extend(points);
        Ok(())
    }
}
