//! Reading pairs of sentences and of documents.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;
use sangam_mining::{DocumentPair, Id, Source, given_id};
use sangam_sdk::{Lang, Pair};

use crate::backend::{Condition, Filter, Index, Mode, Schema, Write};
use crate::{Reader, Store, open_point};

pub const PAIRS: &str = "pairs";
pub const DOCUMENTS: &str = "documents";
pub const WITHDRAWN: &str = "withdrawn";
/// The note with the time of the last revision that is wholly written.
pub const SETTLED: &str = "settled";

pub const INDEXES: &[(&str, Index)] = &[
    ("src_lang", Index::Keyword),
    ("tgt_lang", Index::Keyword),
    ("score", Index::Number),
    ("found_at", Index::Time),
    ("trusted", Index::Flag),
];

#[derive(Clone, Default)]
pub struct PairFilter {
    /// One language: pairs that have it. Several: pairs between them. None: all.
    pub langs: Vec<Lang>,
    /// A trusted pair passes whatever its score, unless a range is asked for with `below`.
    pub min_score: f64,
    pub below: Option<f64>,
    pub method: Option<String>,
    /// From [`Source::site`]. It is not indexed, so it thins a page of pairs and no count.
    pub site: Option<Id>,
    /// Only those found after this time.
    pub since: Option<Timestamp>,
}

pub fn create(backend: &dyn Write, dimensions: usize) -> Result<()> {
    backend.create(
        PAIRS,
        &Schema { dimensions: Some(dimensions), indexes: INDEXES, is_revised: true },
    )?;
    backend.create(DOCUMENTS, &Schema::without_vectors(INDEXES))?;
    backend.create(WITHDRAWN, &Schema::without_vectors(&[("at", Index::Time)]))
}

impl Store {
    pub fn put_pairs<'a>(
        &self,
        pairs: impl Iterator<Item = (Id, Vec<f32>, &'a Pair)>,
    ) -> Result<()> {
        let points = pairs.map(|(id, vector, pair)| open_point(id, vector, pair));
        self.backend.upsert(PAIRS, points.collect::<Result<_>>()?, &Mode::Always)
    }
}

impl Reader {
    /// Calls `each` with the pairs in order of id, until it returns false.
    pub fn pairs(
        &self,
        filter: &PairFilter,
        mut each: impl FnMut(Pair) -> Result<bool>,
    ) -> Result<()> {
        self.scan_pages(PAIRS, &filter.into(), 2000, |page| {
            for pair in self.once_each(page, filter)? {
                if !each(pair)? {
                    return Ok(false);
                }
            }
            Ok(true)
        })
    }

    /// The same for pairs of documents.
    pub fn documents(
        &self,
        filter: &PairFilter,
        each: impl FnMut(DocumentPair) -> Result<bool>,
    ) -> Result<()> {
        self.scan(DOCUMENTS, &filter.into(), 50, each)
    }

    /// Up to `limit` pairs from the id `from` on, and the id to go on from.
    pub fn pairs_from(
        &self,
        filter: &PairFilter,
        from: Option<Id>,
        limit: usize,
    ) -> Result<(Vec<Pair>, Option<Id>)> {
        let (pairs, next) = self.page(PAIRS, &filter.into(), from, limit)?;
        Ok((self.once_each(pairs, filter)?, next))
    }

    pub fn documents_from(
        &self,
        filter: &PairFilter,
        from: Option<Id>,
        limit: usize,
    ) -> Result<(Vec<DocumentPair>, Option<Id>)> {
        let (pairs, next) = self.page(DOCUMENTS, &filter.into(), from, limit)?;
        Ok((pairs.into_iter().map(|(_, pair)| pair).collect(), next))
    }

    pub fn pair(&self, id: Id) -> Result<Option<Pair>> {
        Ok(self.pairs_by_id(&[id])?.remove(&id))
    }

    /// Calls `each` with the pairs that were withdrawn after `since`, and are not back.
    pub fn withdrawn(
        &self,
        since: Timestamp,
        mut each: impl FnMut(Id) -> Result<()>,
    ) -> Result<()> {
        let filter = Filter(vec![vec![Condition::After("at".into(), since)]]);
        self.scan_pages::<serde::de::IgnoredAny>(WITHDRAWN, &filter, 2000, |page| {
            let ids = Vec::from_iter(page.into_iter().map(|(id, _)| id));
            let back = self.pairs_by_id(&ids)?;
            ids.into_iter()
                .filter(|id| !back.contains_key(id))
                .try_for_each(&mut each)
                .map(|()| true)
        })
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
        let mut pairs = self.pairs_by_id(&ids)?;
        self.once_each(ids.iter().filter_map(|id| pairs.remove_entry(id)).collect(), filter)
    }

    pub fn count_pairs(&self, filter: &PairFilter) -> Result<usize> {
        self.backend.count(PAIRS, &filter.into())
    }

    /// Every pair that is yet to be written will have been found after this time.
    pub fn settled(&self) -> Result<Timestamp> {
        Ok(self.note(SETTLED)?.unwrap_or_default())
    }

    /// Leaves out each mined pair that was also imported, and is listed as that.
    fn once_each(&self, mut pairs: Vec<(Id, Pair)>, filter: &PairFilter) -> Result<Vec<Pair>> {
        pairs.retain(|(_, pair)| filter.has(pair));
        if self.manifest()?.rules.imports.is_empty() {
            return Ok(pairs.into_iter().map(|(_, pair)| pair).collect());
        }
        let twins: Vec<Option<Id>> =
            pairs.iter().map(|(id, pair)| Some(given_id(pair)).filter(|twin| twin != id)).collect();
        let given = self.pairs_by_id(&Vec::from_iter(twins.iter().flatten().copied()))?;
        let is_listed = |twin: &Id| {
            let twin = given.get(twin).filter(|pair| filter.has(pair));
            twin.is_some_and(|pair| pair.trusted || pair.score >= Some(filter.min_score))
        };
        let kept =
            pairs.into_iter().zip(twins).filter(|(_, twin)| !twin.as_ref().is_some_and(is_listed));
        Ok(kept.map(|((_, pair), _)| pair).collect())
    }

    fn pairs_by_id(&self, ids: &[Id]) -> Result<HashMap<Id, Pair>> {
        let points = self.backend.get(PAIRS, ids, false)?.into_iter();
        points.map(|point| Ok((point.id, serde_json::from_value(point.payload.into())?))).collect()
    }
}

impl PairFilter {
    /// With the first of two or more languages as its source.
    pub fn orient(&self, mut pair: Pair) -> Pair {
        if self.reverses(pair.tgt_lang) {
            pair.reverse();
        }
        pair
    }

    /// Whether a pair with this target language is shown the other way round.
    pub fn reverses(&self, tgt: Lang) -> bool {
        self.langs.len() > 1 && tgt == self.langs[0]
    }

    /// By all but its score and time.
    pub fn has(&self, pair: &Pair) -> bool {
        let count =
            [pair.src_lang, pair.tgt_lang].iter().filter(|own| self.langs.contains(own)).count();
        let is_on = |site| Source::of_pair(pair).iter().any(|own| own.site_tags().contains(&site));
        count >= self.langs.len().min(2)
            && self.method.as_ref().is_none_or(|method| *method == pair.method)
            && self.site.is_none_or(is_on)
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
        let good = Condition::AtLeast("score".into(), filter.min_score);
        match filter.below {
            Some(below) => all.extend([vec![good], vec![Condition::Below("score".into(), below)]]),
            None => all.push(vec![good, Condition::Is("trusted".into())]),
        }
        all.extend(
            filter.method.clone().map(|own| vec![Condition::OneOf("method".into(), vec![own])]),
        );
        all.extend(filter.since.map(|since| vec![Condition::After("found_at".into(), since)]));
        Self(all)
    }
}
