//! Reading pairs.

use anyhow::Result;
use sangam_sdk::{Lang, Pair};

use crate::Reader;
use crate::backend::{Condition, Filter, Schema};

pub const PAIRS: &str = "pairs";

pub struct PairFilter {
    /// One language: pairs that have it. Several: pairs between them. None: all.
    pub langs: Vec<Lang>,
    pub min_score: f64,
}

pub fn schema(dimensions: usize) -> Schema {
    Schema {
        dimensions: Some(dimensions),
        keywords: &["src_lang", "tgt_lang"],
        numbers: &["score"],
    }
}

impl Reader {
    /// Calls `each` with the pairs in order of id, until it returns false.
    pub fn pairs(
        &self,
        filter: &PairFilter,
        mut each: impl FnMut(Pair) -> Result<bool>,
    ) -> Result<()> {
        self.scan(PAIRS, &filter.into(), 2000, |_, pair| each(pair))
    }

    /// The pairs nearest in meaning to `vector`, nearest first.
    pub fn search_pairs(
        &self,
        vector: &[f32],
        filter: &PairFilter,
        limit: usize,
    ) -> Result<Vec<Pair>> {
        let hits = self.backend.search(PAIRS, &[vector], &filter.into(), limit)?.concat();
        let ids: Vec<_> = hits.iter().map(|(id, _)| *id).collect();
        let mut points: std::collections::HashMap<_, _> = self
            .backend
            .get(PAIRS, &ids, false)?
            .into_iter()
            .map(|point| (point.id, point.payload))
            .collect();
        ids.iter()
            .filter_map(|id| points.remove(id))
            .map(|payload| Ok(serde_json::from_value(payload.into())?))
            .collect()
    }

    pub fn count_pairs(&self, filter: &PairFilter) -> Result<usize> {
        self.backend.count(PAIRS, &filter.into())
    }
}

impl From<&PairFilter> for Filter {
    fn from(filter: &PairFilter) -> Self {
        let langs: Vec<String> = filter.langs.iter().map(Lang::to_string).collect();
        let [src, tgt] =
            ["src_lang", "tgt_lang"].map(|key| Condition::OneOf(key.into(), langs.clone()));
        let mut all = match langs.len() {
            0 => vec![],
            1 => vec![vec![src, tgt]],
            _ => vec![vec![src], vec![tgt]],
        };
        all.push(vec![Condition::AtLeast("score".into(), filter.min_score)]);
        Self(all)
    }
}
