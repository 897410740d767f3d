//! The few things that the store asks of Qdrant, embedded or served.

pub mod embedded;
mod optimizer;
pub mod relay;
pub mod server;

use anyhow::Result;
use sangam_mining::Id;
use sangam_sdk::Meta;
use serde::{Deserialize, Serialize};

/// Segments with fewer kilobytes of vectors are searched in full. Indexing one copies a larger one,
/// so Qdrant's default, a third of this, costs more than it saves.
const INDEXING_THRESHOLD_KB: usize = 30_000;
/// HNSW's links for each point. Qdrant's default, half of this, misses too much in a large pool.
const LINKS: usize = 32;
/// How many candidates the graph keeps, in building and in searching. With 64, a search among
/// 200,000 missed one near neighbour in ten.
const BREADTH: usize = 160;
/// A query costs about the same in a large segment as in a small one, so few and large is best.
const MAX_SEGMENT_KB: usize = 2_000_000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub id: Id,
    /// Empty in a collection without vectors, and where it was not asked for.
    pub vector: Vec<f32>,
    pub payload: Meta,
}

/// Every inner list must have a condition that holds.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Filter(pub Vec<Vec<Condition>>);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Condition {
    OneOf(String, Vec<String>),
    AtLeast(String, f64),
    Below(String, f64),
    After(String, jiff::Timestamp),
    Is(String),
}

#[derive(Default)]
pub struct Schema {
    pub dimensions: Option<usize>,
    /// Payload keys to index.
    pub indexes: &'static [(&'static str, Index)],
    /// Its points are often written again, and seldom searched.
    pub is_revised: bool,
}

impl Schema {
    pub fn without_vectors(indexes: &'static [(&'static str, Index)]) -> Self {
        Self { indexes, ..Self::default() }
    }

    /// A point that is written again leaves the graph, so one that may be is indexed late.
    fn indexing_threshold_kb(&self) -> usize {
        INDEXING_THRESHOLD_KB * if self.is_revised { 5 } else { 1 }
    }
}

#[derive(Clone, Copy)]
pub enum Index {
    Keyword,
    Number,
    Time,
    Flag,
}

/// Which points an upsert may write.
pub enum Mode {
    Always,
    New,
    /// New ones, and those whose stored payload matches.
    NewOr(Filter),
}

/// A collection that doesn't exist reads as empty.
pub trait Read: Send + Sync {
    fn get(&self, collection: &str, ids: &[Id], with_vector: bool) -> Result<Vec<Point>>;
    /// For each query, the ids with the largest dot products, largest first.
    fn search(
        &self,
        collection: &str,
        queries: &[&[f32]],
        filter: &Filter,
        limit: usize,
    ) -> Result<Vec<Vec<(Id, f32)>>>;
    /// Points in order of id, starting at `from`, and the id to go on from.
    fn scroll(
        &self,
        collection: &str,
        filter: &Filter,
        from: Option<Id>,
        limit: usize,
    ) -> Result<(Vec<Point>, Option<Id>)>;
    fn count(&self, collection: &str, filter: &Filter) -> Result<usize>;
    /// The one write that a reader may make: it stores a person's review, or deletes it.
    fn review(&self, id: Id, point: Option<Point>) -> Result<()>;
}

/// A write is visible when it returns, and durable after the next [`Write::flush`].
pub trait Write: Read {
    /// Leaves a collection that exists as it is.
    fn create(&self, collection: &str, schema: &Schema) -> Result<()>;
    fn index(&self, collection: &str, indexes: &[(&str, Index)]) -> Result<()>;
    fn remove(&self, collection: &str) -> Result<()>;
    /// One call is one entry of Qdrant's log, so after a crash all of it stands or none.
    fn upsert(&self, collection: &str, points: Vec<Point>, mode: &Mode) -> Result<()>;
    fn delete(&self, collection: &str, ids: &[Id]) -> Result<()>;
    fn flush(&self) -> Result<()>;
    /// Whether other processes may write too.
    fn is_shared(&self) -> bool;
}

#[cfg(test)]
mod contract;
