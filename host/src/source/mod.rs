//! Where records come from. A source hands batches of [`Raw`] input to the engine, each with a
//! [`Receipt`] that is redeemed once all that derives from the batch is durable.

mod bitext;
mod decode;
mod entries;
mod fields;
mod files;
mod folder;
#[cfg(test)]
mod fuzz;
mod http;
mod jsonl;
mod matrix;
mod parquet;
mod plain;
mod retry;
mod rows;
mod table;
mod tracked;
mod warc;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
pub use bitext::{Bitext, BitextFormat, BitextSettings};
pub use decode::{extension, open_text, read_text, record};
pub use fields::Fields;
pub use files::{Files, Layout};
pub use folder::walk;
pub use matrix::Matrix;
pub use plain::TextUnit;
pub use retry::Retry;
pub use rows::Rows;
use serde::{Deserialize, Serialize};

use crate::kafka::Topic;
use crate::pipeline::Feed;
use crate::telemetry::Event;

/// A record may have this many bytes, after decompression.
pub const MAX_RECORD_BYTES: usize = 32 << 20;
/// Small enough that the work in hand is soon saved, and large enough to pay for its hand-over.
pub const BATCH_BYTES: usize = 64 << 10;

pub trait Source: Send {
    /// Reads until the input ends or `feed` closes.
    fn run(self: Box<Self>, feed: &Feed) -> Result<()>;

    /// Whether the run should give it a moment to end, once the feed has closed.
    fn takes_leave(&self) -> bool {
        false
    }
}

/// A file, a folder, `-` or a topic.
#[derive(Debug, Clone, PartialEq)]
pub enum Address {
    Standard,
    Path(PathBuf),
    Topic(Topic),
}

#[derive(Default)]
pub struct Batch {
    pub items: Vec<(Place, Raw)>,
    bytes: usize,
    pub receipt: Receipt,
}

pub enum Raw {
    /// Parsed later, on all cores.
    Json(Vec<u8>),
    Record(Box<sangam_sdk::Record>),
    Unreadable(Unreadable),
}

#[derive(Debug)]
pub struct Unreadable {
    pub reason: &'static str,
    pub detail: String,
    pub excerpt: String,
}

/// A file and line, or a partition and offset.
#[derive(Clone)]
pub struct Place {
    pub name: Arc<str>,
    /// The full path, if it is a file's name.
    pub file: Option<Arc<str>>,
    /// How often a record at this place has gone through the pipeline before, as when a file changes.
    pub rereads: usize,
    pub number: Option<u64>,
    pub event: Event,
}

/// How many records each earlier reading of an input got through, before it had to start over.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Readings(Vec<u64>);

#[derive(Default)]
pub struct Receipt {
    /// Saved in the store.
    pub note: Option<(String, serde_json::Value)>,
    /// Called after that.
    pub then: Option<Box<dyn FnOnce() -> Result<()> + Send>>,
}

impl Batch {
    pub fn push(&mut self, place: Place, raw: Raw, bytes: usize) {
        // The floor caps the number of tiny records.
        self.bytes += bytes.max(128);
        self.items.push((place, raw));
    }

    pub fn is_full(&self, feed: &Feed) -> bool {
        self.bytes >= feed.batch_bytes
    }
}

impl Place {
    pub fn new(name: Arc<str>, number: Option<u64>) -> Self {
        Self { name, file: None, rereads: 0, number, event: Event::now() }
    }

    /// Of a whole file, or of stdin.
    fn of_file(path: Option<&Path>) -> Self {
        let text = |path: &Path| Arc::from(path.to_string_lossy());
        let file = path.and_then(|path| path.canonicalize().ok()).as_deref().map(text);
        Self { file, ..Self::new(path.map_or("stdin".into(), text), None) }
    }

    fn at(&self, number: u64, rereads: usize) -> Self {
        Self { file: self.file.clone(), rereads, ..Self::new(self.name.clone(), Some(number)) }
    }

    /// The same however the file was named, and until a record from here has gone all the way through.
    pub fn identity(&self) -> String {
        let name = self.file.as_ref().unwrap_or(&self.name);
        match (self.number, self.rereads) {
            (None, _) => name.to_string(),
            (Some(number), 0) => format!("{name}:{number}"),
            (Some(number), rereads) => format!("{name}:{number} (reading {})", rereads + 1),
        }
    }
}

impl Readings {
    fn and(mut self, count: u64) -> Self {
        self.0.insert(self.0.partition_point(|other| *other > count), count);
        self
    }

    /// How many got as far as the `count`th record.
    fn reaching(&self, count: u64) -> usize {
        self.0.partition_point(|other| *other >= count)
    }
}

impl Unreadable {
    pub fn new(reason: &'static str, detail: impl ToString, input: &[u8]) -> Self {
        let excerpt =
            String::from_utf8_lossy(&input[..input.len().min(64 << 10)]).trim_end().to_owned();
        Self { reason, detail: detail.to_string(), excerpt }
    }

    pub fn too_large(input: &[u8]) -> Self {
        Self::new(
            "too_large",
            format!("a record may have {} MB", MAX_RECORD_BYTES >> 20),
            &input[..input.len().min(1000)],
        )
    }
}

impl std::str::FromStr for Address {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match text.split_once("://") {
            None if text == "-" => Self::Standard,
            None => Self::Path(text.into()),
            Some(("kafka", _)) => Self::Topic(text.parse()?),
            Some((scheme, _)) => anyhow::bail!(
                "{scheme}:// is not supported; name a file, a folder, - or kafka://HOST:PORT/TOPIC"
            ),
        })
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.number {
            Some(number) => write!(f, "{}:{number}", self.name),
            None => f.write_str(&self.name),
        }
    }
}
