//! Gathers pairs by a key, in bounded memory: beyond a limit, through temporary files.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Seek, Write};

use anyhow::{Context, Result};
use sangam_mining::Id;
use sangam_sdk::Pair;

/// Each file takes the keys that have four bits in common.
const FILES: usize = 16;
const LAST_DEPTH: u32 = 31;

pub struct Groups {
    held: BTreeMap<Id, Vec<String>>,
    bytes: usize,
    limit: usize,
    /// Empty until the limit is passed.
    files: Vec<BufWriter<File>>,
    /// How many times four bits all keys have in common.
    depth: u32,
}

impl Default for Groups {
    fn default() -> Self {
        Self::new(64 << 20, 0)
    }
}

impl Groups {
    fn new(limit: usize, depth: u32) -> Self {
        Self { held: BTreeMap::new(), bytes: 0, limit, files: Vec::new(), depth }
    }

    pub fn add(&mut self, key: Id, pair: &Pair) -> Result<()> {
        self.add_json(key, serde_json::to_string(pair)?)
            .context("writing a temporary file; TMPDIR names their folder")
    }

    fn add_json(&mut self, key: Id, json: String) -> Result<()> {
        self.bytes += json.len();
        self.held.entry(key).or_default().push(json);
        if self.bytes > self.limit && self.depth <= LAST_DEPTH { self.spill() } else { Ok(()) }
    }

    fn spill(&mut self) -> Result<()> {
        while self.files.len() < FILES {
            self.files.push(BufWriter::new(tempfile::tempfile()?));
        }
        for (key, group) in std::mem::take(&mut self.held) {
            let file = &mut self.files[(key.0 << (4 * self.depth) >> 124) as usize];
            group.iter().try_for_each(|json| writeln!(file, "{key} {json}"))?;
        }
        self.bytes = 0;
        Ok(())
    }

    /// Calls `each` with the groups in order of key. Returns false as soon as that does.
    pub fn drain(mut self, each: &mut dyn FnMut(Id, Vec<Pair>) -> Result<bool>) -> Result<bool> {
        if !self.files.is_empty() {
            self.spill()?;
        }
        for (key, group) in self.held {
            let pairs = group.iter().map(|json| serde_json::from_str(json));
            if !each(key, pairs.collect::<Result<_, _>>()?)? {
                return Ok(false);
            }
        }
        for file in self.files {
            let (mut file, mut part) = (file.into_inner()?, Self::new(self.limit, self.depth + 1));
            file.rewind()?;
            for line in BufReader::new(file).lines() {
                let line = line?;
                let (key, json) = line.split_once(' ').expect("written above");
                part.add_json(key.parse()?, json.to_owned())?;
            }
            if !part.drain(each)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use sangam_sdk::Lang;

    use super::*;

    #[test]
    fn the_limit_changes_nothing() {
        let gather = |limit| {
            let (mut groups, mut rng) = (Groups::new(limit, 0), fastrand::Rng::with_seed(1));
            for number in 0..400 {
                let side = (Lang::ENGLISH, format!("line\n{number}"));
                // One group alone is larger than the small limit.
                let key = Id::of([[rng.u8(..100).saturating_sub(20)]]);
                groups.add(key, &Pair::new(side.clone(), side)).unwrap();
            }
            let mut all = Vec::new();
            let mut keep = |key, pairs| {
                all.push((key, pairs));
                Ok(true)
            };
            groups.drain(&mut keep).unwrap();
            all
        };
        let whole = gather(usize::MAX);
        assert_eq!(whole.iter().map(|(_, pairs)| pairs.len()).sum::<usize>(), 400);
        assert_eq!(gather(5000), whole);
    }
}
