//! Finds parallel sentences and documents as pages arrive, and revises them. No I/O: it goes through
//! [`Pool`], and returns [`Changes`] to be written as one.
//!
//! All derived state is a function of the pages alone, whatever their order. A batch recomputes only
//! what it touches, in these steps for each direction:
//!
//! 1. `neighbours`: the nearest four in the other language, of each sentence and each page.
//! 2. `links`: mutual nearest neighbours and like `addresses` link pages, and those are `align`ed.
//! 3. `select`: each sentence takes its best candidate by `score`. Where all agree there is a pair.
//! 4. `documents`: each page does the same with its alignments.
//!
//! Imported `bitext` has neighbours and a score too, but its pairs are given. A page that is
//! forgotten, or replaced by one of its later `versions`, leaves by `removal`. Loose
//! sentences may be searched by `sketches`.

mod addresses;
mod align;
mod bitext;
mod cognates;
mod documents;
mod draft;
mod id;
mod intake;
mod links;
mod lots;
mod memory;
mod neighbours;
mod removal;
mod scope;
mod score;
mod select;
mod sketches;
mod source;
mod state;
mod table;
mod vector;
mod versions;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
pub use bitext::{NewPair, given_id};
pub use documents::{Chunk, DocumentPair};
use draft::Draft;
pub use id::Id;
pub use intake::NewPage;
pub use links::Clue;
pub use lots::{LOTS, Split};
pub use memory::MemoryPool;
pub use neighbours::Floors;
use sangam_sdk::{Lang, Pair};
pub use sangam_text::compare as text;
pub use scope::Scope;
pub use score::{DEFAULT_MIN_SCORE, Evidence, STORED_MIN_SCORE};
use serde::{Deserialize, Serialize};
pub use sketches::Finish;
pub use source::Source;
pub use state::{Space, Unit, sentence_of};
pub use vector::{dot, midway, pooled};

/// A language pair that is mined.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Direction {
    pub src: Lang,
    pub tgt: Lang,
}

/// What a pool is mined for.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Rules {
    /// Every language pair that was ever asked for.
    pub directions: Vec<Direction>,
    /// Those of imported bitext.
    pub imports: Vec<Direction>,
    pub scope: Scope,
    /// Those of `directions` whose neighbours are sought among sketches.
    pub sketched: Vec<Direction>,
    /// What the encoder usually gives a translation, for the languages where that was measured.
    pub usual_cosines: BTreeMap<Lang, f32>,
}

/// What was stored before. Look-ups leave out the ids that they don't find.
pub trait Pool {
    /// The JSON of records that earlier [`Changes`] held.
    fn records(&self, ids: &[Id]) -> Result<HashMap<Id, String>>;
    /// The same for up to `limit` records of this kind that have `tag`.
    fn tagged(&self, kind: &str, tag: Id, limit: usize) -> Result<HashMap<Id, String>>;
    fn vectors(&self, space: Space, ids: &[Id]) -> Result<HashMap<Id, Vec<f32>>>;
    /// For each query, the nearest vectors with their cosines, nearest first. If there are `cells`,
    /// only vectors in one of them count.
    fn search(
        &self,
        space: Space,
        queries: &[&[f32]],
        cells: &[String],
        limit: usize,
    ) -> Result<Vec<Vec<(Id, f32)>>>;
    /// Makes vectors searchable at once. It does no harm if their batch is never written.
    fn index(&self, space: Space, vectors: Vec<Indexed>) -> Result<()>;
}

pub struct Indexed {
    pub id: Id,
    pub vector: Vec<f32>,
    /// Where it is, under a [`Scope`].
    pub cells: Vec<String>,
}

/// What arrives together.
#[derive(Clone, Default)]
pub struct Batch {
    pub pages: Vec<NewPage>,
    pub bitext: Vec<NewPair>,
    pub forget_pages: Vec<Id>,
    pub forget_bitext: Vec<Id>,
    /// Pages stand beside their other versions, whatever their times.
    pub keeps_versions: bool,
}

#[derive(Default)]
pub struct Changes {
    pub records: Vec<Stored>,
    pub revision: Revision,
    /// The language of each sentence that the pool had not seen.
    pub new_sentences: Vec<Lang>,
    /// Replaced or forgotten.
    pub removed_pages: usize,
}

/// A piece of the miner's state.
pub struct Stored {
    pub id: Id,
    pub kind: &'static str,
    /// `None` deletes it.
    pub json: Option<String>,
    /// What [`Pool::tagged`] finds it by.
    pub tags: Vec<Id>,
}

/// The kinds of record that can be forgotten.
pub const PAGE: &str = "page";
pub const GIVEN: &str = "given";

/// Whether a record of one of those kinds has a source that `matches`.
pub fn is_from(kind: &str, json: &str, matches: impl Fn(Source) -> bool) -> Result<bool> {
    Ok(match kind {
        PAGE => matches(serde_json::from_str::<state::Page>(json)?.source()),
        _ => Source::of_pair(&serde_json::from_str::<bitext::Given>(json)?.pair)
            .into_iter()
            .any(matches),
    })
}

/// What one batch did to the pairs.
#[derive(Default, Serialize, Deserialize)]
pub struct Revision {
    /// New or changed.
    pub pairs: Vec<Found>,
    pub withdrawn: Vec<Id>,
    pub documents: Vec<DocumentPair>,
    pub withdrawn_documents: Vec<Id>,
    /// Of sentences and pages that are no longer there.
    #[serde(default)]
    pub vectors_gone: Vec<(Space, Id)>,
}

#[derive(Serialize, Deserialize)]
pub struct Found {
    pub id: Id,
    pub pair: Pair,
    #[serde(skip)]
    pub evidence: Evidence,
    /// Those that it was mined from.
    #[serde(skip)]
    pub pages: Vec<Id>,
    /// What it is made of.
    pub sentences: Vec<(Space, Id)>,
}

/// What adding `batch` changes. The pool must already hold the vectors of [`Batch::vectors`].
/// No mined pair scores below `floor`.
pub fn add(
    pool: &dyn Pool,
    rules: &Rules,
    floor: f64,
    floors: &mut Floors,
    batch: Batch,
    finish: Finish,
) -> Result<Changes> {
    let mut draft = Draft::new(pool, rules, floors, finish);
    // Pages come in before any go, so that a sentence on both versions of one stays as it is.
    let (mut arrivals, mut doomed) =
        intake::add_pages(&mut draft, batch.pages, batch.keeps_versions)?;
    draft.pages.load(batch.forget_pages.iter().copied())?;
    doomed.extend(batch.forget_pages.into_iter().filter(|id| draft.pages.get(*id).is_some()));
    removal::remove_pages(&mut draft, &doomed, &mut arrivals)?;
    for &direction in &rules.directions {
        let seen = draft.within(direction, &arrivals.seen);
        let mut touched = draft.within(direction, &arrivals.moved);
        neighbours::update(&mut draft, direction, &seen, &mut touched)?;
        links::update(&mut draft, direction, &arrivals.addresses, &mut touched)?;
        let (pages, sentences): (BTreeSet<Id>, BTreeSet<Id>) =
            touched.into_iter().partition(|id| draft.nodes[*id].space.unit == Unit::Page);
        select::update(&mut draft, direction, floor, sentences)?;
        documents::update(&mut draft, direction, pages)?;
    }
    bitext::add(&mut draft, &rules.imports, batch.bitext, batch.forget_bitext)?;
    lots::draw(&mut draft)?;
    removal::sweep(&mut draft, doomed, arrivals);
    draft.into_changes()
}

impl Revision {
    pub fn is_empty(&self) -> bool {
        self.pairs.is_empty()
            && self.withdrawn.is_empty()
            && self.documents.is_empty()
            && self.withdrawn_documents.is_empty()
            && self.vectors_gone.is_empty()
    }
}

impl Direction {
    pub fn has(self, lang: Lang) -> bool {
        lang == self.src || lang == self.tgt
    }

    /// Whether the two have the same languages, either way round.
    pub fn is_like(self, other: Self) -> bool {
        self.has(other.src) && self.has(other.tgt)
    }

    fn other(self, lang: Lang) -> Lang {
        if lang == self.src { self.tgt } else { self.src }
    }
}

impl std::fmt::Display for Direction {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}-{}", self.src, self.tgt)
    }
}

/// Stored numbers keep four decimals: they are short, and rounding noise rewrites nothing.
fn rounded(value: f32) -> f32 {
    (value * 1e4).round() / 1e4
}

/// A figure as users see it.
pub fn shown(value: impl Into<f64>) -> f64 {
    (value.into() * 1e3).round() / 1e3
}
