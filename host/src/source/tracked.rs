//! Reads a stream, and knows how far.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Readings, open_text};

/// How far a file has been read. The hash tells a file that grew from one that was replaced.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Position {
    /// In the decompressed bytes.
    pub offset: u64,
    pub hash: String,
    /// Lines or WARC pages so far.
    pub count: u64,
    /// The file's size and time, once it was read to its end.
    pub finished: Option<String>,
    #[serde(default)]
    pub(super) earlier: Readings,
}

/// Counts and hashes what is consumed.
pub struct Tracked {
    pub reader: BufReader<Box<dyn Read + Send>>,
    pub consumed: Consumed,
}

#[derive(Clone)]
pub struct Consumed {
    pub offset: u64,
    hasher: Option<blake3::Hasher>,
}

impl Position {
    pub fn restarted(self) -> Self {
        Self { earlier: self.earlier.and(self.count), ..Self::default() }
    }
}

impl Tracked {
    pub fn open(path: Option<&Path>, hashing: bool) -> Result<Self> {
        Ok(Self {
            reader: open_text(path)?,
            consumed: Consumed { offset: 0, hasher: hashing.then(blake3::Hasher::new) },
        })
    }
}

impl Consumed {
    pub fn position(&self, count: u64) -> Position {
        let hash =
            self.hasher.as_ref().map(|hasher| hasher.finalize().to_string()).unwrap_or_default();
        Position { offset: self.offset, hash, count, ..Position::default() }
    }
}

impl Read for Tracked {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(out)?;
        self.consume(count);
        Ok(count)
    }
}

impl BufRead for Tracked {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.reader.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        if let Some(hasher) = &mut self.consumed.hasher {
            hasher.update(&self.reader.buffer()[..count]);
        }
        self.consumed.offset += count as u64;
        self.reader.consume(count);
    }
}
