//! What the miner keeps of sentences and pages. These types are part of the store's format.

use std::collections::{BTreeMap, BTreeSet};

use sangam_sdk::{Lang, Meta};
use serde::{Deserialize, Serialize};

use crate::scope::Cell;
use crate::{Id, Source};

/// Things that are searched together. Neighbours are of one unit and two languages.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Space {
    #[serde(default, skip_serializing_if = "is_default")]
    pub unit: Unit,
    pub lang: Lang,
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    /// A distinct text on crawled pages.
    #[default]
    Sentence,
    /// One language's part of a page.
    Page,
    /// One side of an imported pair. It is no rival to crawled sentences, and is not mined.
    Segment,
    /// A sentence's rough vector. It has no node of its own.
    Sketch,
}

/// The text in a sentence's record.
pub fn sentence_of(record: &str) -> Option<String> {
    serde_json::from_str::<Node>(record).ok().map(|node| node.text)
}

/// A member of a [`Space`].
#[derive(Serialize, Deserialize)]
pub(crate) struct Node {
    pub space: Space,
    /// Empty for a page.
    pub text: String,
    /// The first few pages that hold it, in [`Place`]'s order.
    pub places: Vec<Place>,
    /// It has had more places, or been in more imported pairs, than it lists.
    #[serde(default, skip_serializing_if = "is_default")]
    pub crowded: bool,
    /// It leaves the pool with this batch.
    #[serde(skip)]
    pub gone: bool,
    /// How it stands to each language that it is set against. Boxed, as a map has room for eleven.
    pub sides: BTreeMap<Lang, Box<Side>>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Place {
    /// The page has much of another language: this is, say, a passage left untranslated.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mixed: bool,
    pub url: Option<String>,
    pub page: Id,
    /// The page is a sentence or two, so it can speak neither for nor against a pair.
    #[serde(default, skip_serializing_if = "is_default")]
    pub snippet: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cell: Cell,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Side {
    pub searched: bool,
    /// By falling cosine.
    pub neighbours: Vec<Neighbour>,
    /// The page pairs that this node vouches for. Only the source side votes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub votes: Vec<[Id; 2]>,
    /// What aligned pages propose for a sentence.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub beads: Vec<Bead>,
    /// The best alignments of a page.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub twins: Vec<Twin>,
    /// The first few imported pairs that a segment is in.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub given: Vec<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pair: Option<Held>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(from = "(Id, f32, f32)", into = "(Id, f32, f32)")]
pub(crate) struct Neighbour {
    pub id: Id,
    pub cosine: f32,
    /// By [`crate::text::overlap`].
    pub overlap: f32,
}

/// The nodes of a pair: source side, then target side.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Members(pub [Vec<Id>; 2]);

/// Sentences that the alignment of two pages sets against each other.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Bead {
    pub members: Members,
    pub pages: [Id; 2],
    pub cosine: f32,
    pub context: Context,
}

/// What the rest of an alignment says for one bead.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Context {
    /// How well the beads just before and after it match, from 0 to 2.
    pub adjacent: f32,
    /// The share of the shorter page's text that the other beads cover.
    pub coverage: f32,
}

/// Two aligned pages that may be a pair of documents.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Twin {
    pub pages: [Id; 2],
    pub score: f32,
}

/// The stored pair that a node is in.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Held {
    pub id: Id,
    pub members: Members,
    /// Of all that can change in the pair while its id stays.
    pub digest: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Page {
    pub url: Option<String>,
    pub fetched_at: Option<String>,
    pub meta: Meta,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cell: Cell,
    pub entries: Vec<Entry>,
    /// The sizes of the sentences that are no entries, being too long or in other languages.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unmined: Vec<u32>,
    /// By [`crate::addresses::key`]: its own, then those of the versions that it names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub addresses: Vec<Id>,
    /// Its sentences that list other pages and not this. They find it by tag once those are gone.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unlisted: BTreeSet<Id>,
}

/// A sentence on a page.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub id: Id,
    pub lang: Lang,
    /// By [`crate::text::size`].
    pub size: u32,
    /// It follows the entry before it in the same paragraph.
    #[serde(default, skip_serializing_if = "is_default")]
    pub continues: bool,
}

/// How much a shared spelling counts beside the cosine, in choosing among neighbours.
const OVERLAP_WEIGHT: f32 = 0.3;

impl Space {
    pub fn sentences(lang: Lang) -> Self {
        Self { unit: Unit::Sentence, lang }
    }
}

impl Node {
    pub fn new(space: Space, text: String) -> Self {
        Self {
            space,
            text,
            places: Vec::new(),
            crowded: false,
            gone: false,
            sides: BTreeMap::new(),
        }
    }

    /// The id of the node for the part of `page` that is in `lang`.
    pub fn of_page(page: Id, lang: Lang) -> Id {
        Id::of([b"part", &page.0.to_be_bytes(), lang.as_str().as_bytes()] as [&[u8]; 3])
    }
}

impl Side {
    /// The likeliest partner among the neighbours.
    pub fn best(&self) -> Option<&Neighbour> {
        let likeness = |other: &Neighbour| other.cosine + OVERLAP_WEIGHT * other.overlap;
        self.neighbours.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
    }

    pub fn nearest(&self) -> Option<Id> {
        self.best().map(|neighbour| neighbour.id)
    }
}

impl Members {
    pub fn one_each(ids: [Id; 2]) -> Self {
        Self(ids.map(|id| vec![id]))
    }

    pub fn ids(&self) -> impl Iterator<Item = Id> {
        self.0.iter().flatten().copied()
    }

    pub fn has(&self, id: Id) -> bool {
        self.ids().any(|member| member == id)
    }
}

impl Page {
    pub fn source(&self) -> Source<'_> {
        Source { url: self.url.as_deref(), fetched_at: self.fetched_at.as_deref() }
    }

    pub fn tags(&self) -> Vec<Id> {
        self.source().tags().into_iter().chain(self.unlisted.iter().copied()).collect()
    }

    /// The share of the entries' text that each language has.
    pub fn shares(&self) -> BTreeMap<Lang, f32> {
        let total: f32 = self.entries.iter().map(|entry| entry.size as f32).sum();
        let mut shares = BTreeMap::new();
        for entry in &self.entries {
            *shares.entry(entry.lang).or_default() += entry.size as f32 / total;
        }
        shares
    }
}

impl From<(Id, f32, f32)> for Neighbour {
    fn from((id, cosine, overlap): (Id, f32, f32)) -> Self {
        Self { id, cosine, overlap }
    }
}

impl From<Neighbour> for (Id, f32, f32) {
    fn from(Neighbour { id, cosine, overlap }: Neighbour) -> Self {
        (id, cosine, overlap)
    }
}

/// Keeps the `limit` smallest of `kept` and `item`. Returns the one that is left over.
pub(crate) fn keep_smallest<T: Ord>(kept: &mut Vec<T>, item: T, limit: usize) -> Option<T> {
    kept.insert(kept.binary_search(&item).err()?, item);
    (kept.len() > limit).then(|| kept.remove(limit))
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
