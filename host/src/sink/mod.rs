//! Where records end: a file, stdout, a topic, a corpus or the miner.

mod corpus;
mod feed;
mod file;
mod lines;
mod mine;
mod topic;
mod weakness;

use anyhow::Result;
pub use corpus::{CorpusFormat, CorpusSettings, CorpusSink};
pub use feed::TopicFeed;
pub use file::{FileSink, StdoutSink};
pub use lines::LineFormat;
pub use mine::{MineSink, encoder_id, vectors};
pub use topic::TopicSink;

use crate::pipeline::Item;

/// Delivery has two steps on two threads, so that one group is prepared while the last is written.
pub trait Sink: Send + Sync {
    /// Does the work that needs no order, and returns the step that makes the records durable.
    fn prepare(&self, items: Vec<Item>) -> Result<Commit<'_>>;

    /// How full a group these items make: at 1, the engine gathers no more.
    fn load(&self, _items: &[Item]) -> f32 {
        0.0
    }

    /// Called once all went well. Returns notes to save.
    fn finish(&self) -> Result<Vec<Note>> {
        Ok(Vec::new())
    }
}

/// Stands for any sink in a dry run.
pub struct NoSink;

impl Sink for NoSink {
    fn prepare(&self, _: Vec<Item>) -> Result<Commit<'_>> {
        Ok(Box::new(|| Ok(Committed::default())))
    }
}

/// The [`Sink::load`] of a sink whose commits cost the same, and far more than a record, whatever their size.
fn load_on_disk(items: &[Item]) -> f32 {
    items.len() as f32 / 4096.0
}

pub type Commit<'a> = Box<dyn FnOnce() -> Result<Committed> + Send + 'a>;
pub type Note = (String, serde_json::Value);

#[derive(Default)]
pub struct Committed {
    /// Records that the sink will never take, each with `reason: detail`.
    pub refused: Vec<(Item, String)>,
    /// Saved together with the sources' positions.
    pub note: Option<Note>,
}
