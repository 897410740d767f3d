//! People's verdicts on pairs and ratings of examples. Each holds what was judged, so it outlives it.

use anyhow::Result;
use sangam_mining::{Id, Source};
use sangam_sdk::{Meta, Pair};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::backend::{Filter, Mode, Point, Schema, Write};
use crate::{Forget, PairFilter, Reader, Store, Wrapped, unwrap, wrap};

const REVIEWS: &str = "reviews";

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Review {
    /// The pair's, or one that derives from the example.
    pub id: Id,
    pub reviewed_at: String,
    #[serde(flatten)]
    pub subject: Subject,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Subject {
    Pair {
        /// As it stood then, but without alternatives, which may be from pages that are forgotten.
        pair: Box<Pair>,
        #[serde(flatten)]
        verdict: Verdict,
        /// It was drawn by lot, so it counts towards the estimate of precision.
        sampled: bool,
    },
    Example {
        example: Meta,
        naturalness: u8,
        logic: u8,
    },
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "verdict", rename_all = "lowercase")]
pub enum Verdict {
    Accept,
    Reject,
    Correct { src_text: String, tgt_text: String },
}

impl Verdict {
    /// For the pair with its sides swapped.
    pub fn reverse(&mut self) {
        if let Self::Correct { src_text, tgt_text } = self {
            std::mem::swap(src_text, tgt_text);
        }
    }
}

impl Review {
    /// The pair as a person has passed it, with the `method` `accepted` or `corrected`.
    fn gold(self) -> Option<Pair> {
        let Subject::Pair { pair, verdict, .. } = self.subject else { return None };
        let pair = Pair { trusted: true, ..*pair };
        match verdict {
            Verdict::Accept => Some(Pair { method: "accepted".into(), ..pair }),
            Verdict::Reject => None,
            Verdict::Correct { src_text, tgt_text } => {
                let (method, mut other) = ("corrected".into(), pair.other);
                other.retain(|key, _| !sangam_text::links::KEYS.contains(&key.as_str()));
                Some(Pair {
                    src_text,
                    tgt_text,
                    method,
                    other,
                    score: None,
                    margin: None,
                    cosine: None,
                    ..pair
                })
            }
        }
    }

    fn sources(&self) -> Vec<Source<'_>> {
        match &self.subject {
            Subject::Pair { pair, .. } => Source::of_pair(pair).into(),
            Subject::Example { example, .. } => {
                let [url, fetched_at] = ["url", "fetched_at"].map(|key| example.get(key)?.as_str());
                vec![Source { url, fetched_at }]
            }
        }
    }
}

impl Reader {
    /// Stores `review` durably in the place of any earlier one, or without one, takes that back.
    pub fn review(&self, id: Id, review: Option<&Review>) -> Result<()> {
        self.backend.review(id, review.map(|review| wrap(id, "review", review)).transpose()?)
    }

    pub fn reviews_by_id(&self, ids: &[Id]) -> Result<Vec<Review>> {
        self.backend.get(REVIEWS, ids, false)?.into_iter().map(unwrap).collect()
    }

    /// Calls `each` with the reviews in order of id, until it returns false.
    pub fn reviews(&self, mut each: impl FnMut(Review) -> Result<bool>) -> Result<()> {
        let read = |Wrapped { json }| each(serde_json::from_str(&json)?);
        self.scan(REVIEWS, &Filter::default(), 500, read)
    }

    /// Calls `each` with the accepted and corrected pairs that `filter` has, whatever their score.
    pub fn gold(
        &self,
        filter: &PairFilter,
        mut each: impl FnMut(Pair) -> Result<bool>,
    ) -> Result<()> {
        self.reviews(|review| {
            review.gold().filter(|pair| filter.has(pair)).map_or(Ok(true), &mut each)
        })
    }
}

impl Store {
    pub fn forget_reviews(&self, forgets: &[Forget]) -> Result<()> {
        self.reviews(|review| {
            let is_covered = |source| forgets.iter().any(|forget| forget.covers(source));
            if review.sources().into_iter().any(is_covered) {
                self.review(review.id, None)?;
            }
            Ok(true)
        })
    }
}

/// How a backend does [`crate::backend::Read::review`].
pub(crate) fn write(backend: &dyn Write, id: Id, point: Option<Point>) -> Result<()> {
    backend.create(REVIEWS, &Schema::default())?;
    match point {
        Some(point) => backend.upsert(REVIEWS, vec![point], &Mode::Always)?,
        None => backend.delete(REVIEWS, &[id])?,
    }
    backend.flush()
}
