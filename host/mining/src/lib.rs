//! Finds parallel sentences as pages arrive, and revises them. No I/O: it reads through [`Pool`] and
//! returns [`Changes`] to be written as one.
//!
//! All derived state is a function of the pages alone, whatever their order. A batch recomputes only
//! what it touches, in three steps for each direction:
//!
//! 1. `neighbours`: each sentence's nearest four in the other language.
//! 2. `links`: mutual nearest neighbours vote for their pages, and such pages are `align`ed.
//! 3. `select`: each sentence takes its best candidate by `score`. Where all agree there is a pair.

mod align;
mod draft;
mod id;
mod links;
mod memory;
mod neighbours;
mod score;
mod select;
mod state;
mod text;

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use draft::Draft;
pub use id::Id;
pub use memory::MemoryPool;
use sangam_sdk::{Lang, Pair};
pub use score::{DEFAULT_MIN_SCORE, Evidence, STORED_MIN_SCORE};
use serde::{Deserialize, Serialize};
pub use state::{Link, NewPage, Page, Sentence};
pub use text::MAX_SENTENCE_CHARS;

/// A language pair that is mined.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Direction {
    pub src: Lang,
    pub tgt: Lang,
}

/// What was stored before. Look-ups leave out the ids that they don't find.
pub trait Pool {
    fn sentences(&self, ids: &[Id]) -> Result<HashMap<Id, Sentence>>;
    fn pages(&self, ids: &[Id]) -> Result<HashMap<Id, Page>>;
    fn links(&self, ids: &[Id]) -> Result<HashMap<Id, Link>>;
    fn vectors(&self, lang: Lang, ids: &[Id]) -> Result<HashMap<Id, Vec<f32>>>;
    /// For each query, the nearest sentences of `lang` with their cosines, nearest first.
    fn search(&self, lang: Lang, queries: &[&[f32]], limit: usize) -> Result<Vec<Vec<(Id, f32)>>>;
}

#[derive(Default)]
pub struct Changes {
    pub sentences: Vec<(Id, Sentence)>,
    pub pages: Vec<(Id, Page)>,
    pub links: Vec<(Id, Link)>,
    /// Pairs that are new or have changed.
    pub pairs: Vec<Found>,
    /// Pairs that no longer hold.
    pub withdrawn: Vec<Id>,
    /// The language of each sentence that the pool had not seen.
    pub new_sentences: Vec<Lang>,
}

#[derive(Serialize, Deserialize)]
pub struct Found {
    pub id: Id,
    pub pair: Pair,
    #[serde(skip)]
    pub evidence: Evidence,
    /// What it is made of.
    pub sentences: Vec<(Lang, Id)>,
}

/// What adding `pages` changes. The pool must already hold the vectors of their sentences.
/// No pair scores below `floor`.
pub fn add(
    pool: &dyn Pool,
    directions: &[Direction],
    floor: f64,
    pages: Vec<NewPage>,
) -> Result<Changes> {
    let mut draft = Draft::new(pool);
    let arrivals = draft.add_pages(pages)?;
    for &direction in directions {
        let own = |ids: &BTreeSet<Id>| {
            ids.iter().copied().filter(|id| direction.has(draft.sentence(*id).lang)).collect()
        };
        let (seen, mut touched): (BTreeSet<Id>, BTreeSet<Id>) =
            (own(&arrivals.seen), own(&arrivals.moved));
        neighbours::update(&mut draft, direction, &seen, &mut touched)?;
        links::update(&mut draft, direction, &mut touched)?;
        select::update(&mut draft, direction, floor, touched)?;
    }
    Ok(draft.into_changes())
}

impl Direction {
    pub fn has(self, lang: Lang) -> bool {
        lang == self.src || lang == self.tgt
    }

    fn other(self, lang: Lang) -> Lang {
        if lang == self.src { self.tgt } else { self.src }
    }
}

fn dot(left: &[f32], right: &[f32]) -> f32 {
    let ((left, left_rest), (right, right_rest)) =
        (left.as_chunks::<16>(), right.as_chunks::<16>());
    let mut sums = [0f32; 16];
    for (left, right) in left.iter().zip(right) {
        sums = std::array::from_fn(|lane| sums[lane] + left[lane] * right[lane]);
    }
    sums.iter().sum::<f32>() + left_rest.iter().zip(right_rest).map(|(a, b)| a * b).sum::<f32>()
}

/// The unit vector along the sum of `vectors`.
pub fn midway<'a>(vectors: impl IntoIterator<Item = &'a [f32]>) -> Vec<f32> {
    let mut sum = Vec::new();
    for vector in vectors {
        sum.resize(vector.len(), 0.0);
        sum.iter_mut().zip(vector).for_each(|(sum, value)| *sum += value);
    }
    let length = dot(&sum, &sum).sqrt().max(f32::MIN_POSITIVE);
    sum.iter().map(|value| value / length).collect()
}

/// Stored numbers keep four decimals: they are short, and rounding noise rewrites nothing.
fn rounded(value: f32) -> f32 {
    (value * 1e4).round() / 1e4
}
