//! Character models of many languages in one table, so that a word is looked up once for all.
//!
//! A back-off model's log-probability of a word is a sum over the word's n-grams that it lists. So
//! the table maps an n-gram to a small integer for each language that lists it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::ngram::{END, Estimate, START};

/// A label's index is a byte.
const MAX_LABELS: usize = 256;
pub const ORDER: usize = 5;
/// Scores are in this many parts of a nat.
pub const STEPS: f32 = 8.0;
/// From so many languages on, an n-gram has a weight for every label, which adds up faster.
const DENSE: usize = 48;

/// After the header's line come the buckets' offsets, then their rows. A row is a fingerprint of two
/// bytes, a count, and that many pairs of label and weight. A count of 0 means a weight for each label.
pub struct Table {
    pub header: Header,
    body: Cow<'static, [u8]>,
}

#[derive(Serialize, Deserialize)]
pub struct Header {
    pub labels: Vec<String>,
    /// What each label gives for the start of a word, and for a character before any n-gram counts.
    starts: Vec<i16>,
    unknowns: Vec<i16>,
    buckets: usize,
    bytes: usize,
}

#[derive(Default)]
pub struct Builder {
    labels: Vec<(String, i16, i16)>,
    /// The n-gram's hash, the label and the weight.
    weights: Vec<(u64, u8, i8)>,
}

impl Builder {
    pub fn is_full(&self) -> bool {
        self.labels.len() == MAX_LABELS
    }

    pub fn add(&mut self, label: &str, model: &Estimate) {
        let backoff = |gram: &[char]| model.grams.get(gram).map_or(0.0, |found| found.backoff);
        let steps = |nats: f32| (nats * STEPS).round();
        for (gram, own) in model.grams.iter().filter(|(gram, _)| **gram != [START]) {
            let shorter = model.grams.get(&gram[1..]).map_or(model.unknown, |own| own.probability);
            let gain = own.probability - shorter - backoff(&gram[..gram.len() - 1]);
            let hash = gram.iter().rev().fold(0, |hash, char| extend(hash, *char));
            let weight = steps(gain + own.backoff) as i8;
            self.weights.extend((weight != 0).then_some((hash, self.labels.len() as u8, weight)));
        }
        self.labels.push((
            label.into(),
            steps(backoff(&[START])) as i16,
            steps(model.unknown) as i16,
        ));
    }

    pub fn write(self, out: &mut Vec<u8>) -> Result<()> {
        let buckets = self.weights.len() / 12 + 1;
        let mut rows = BTreeMap::<_, BTreeMap<u8, i8>>::new();
        for (hash, label, weight) in self.weights {
            rows.entry(place(hash, buckets)).or_default().insert(label, weight);
        }
        // Rows that many languages have are asked for most, so they lead their buckets.
        let mut rows = Vec::from_iter(rows);
        rows.sort_by_key(|((bucket, _), weights)| (*bucket, usize::MAX - weights.len()));
        let (mut offsets, mut body) = (Vec::new(), Vec::new());
        for ((bucket, fingerprint), weights) in rows {
            offsets.resize(bucket + 1, body.len() as u32);
            body.extend(fingerprint);
            if weights.len() >= DENSE {
                let weight = |label| weights.get(&(label as u8)).map_or(0, |weight| *weight as u8);
                body.extend([0].into_iter().chain((0..self.labels.len()).map(weight)));
            } else {
                body.push(weights.len() as u8);
                body.extend(weights.into_iter().flat_map(|(label, weight)| [label, weight as u8]));
            }
        }
        offsets.resize(buckets + 1, body.len() as u32);
        let (labels, starts, unknowns) = self.labels.into_iter().collect();
        let bytes = 4 * offsets.len() + body.len();
        serde_json::to_writer(&mut *out, &Header { labels, starts, unknowns, buckets, bytes })?;
        out.push(b'\n');
        out.extend(offsets.into_iter().flat_map(u32::to_le_bytes).chain(body));
        Ok(())
    }
}

impl Table {
    /// Takes one table off the front of `bytes`.
    pub fn read<'a>(
        bytes: &mut &'a [u8],
        keep: fn(&'a [u8]) -> Cow<'static, [u8]>,
    ) -> Result<Self> {
        let line = bytes.iter().position(|byte| *byte == b'\n').context("it is cut short")?;
        let header: Header = serde_json::from_slice(&bytes[..line])?;
        let body;
        (body, *bytes) =
            bytes[line + 1..].split_at_checked(header.bytes).context("it is cut short")?;
        ensure!(header.buckets < body.len() / 4, "it is damaged");
        Ok(Self { header, body: keep(body) })
    }

    /// Sets each label's log-probability of `word`, which lies between `START` and `END`. `wanted`
    /// is room to work in.
    #[inline(always)]
    pub fn score(
        &self,
        word: &[char],
        scores: &mut [i16],
        wanted: &mut Vec<(Range<usize>, [u8; 2])>,
    ) {
        debug_assert_eq!(word.last(), Some(&END));
        let Header { starts, unknowns, labels, .. } = &self.header;
        for (score, (start, unknown)) in scores.iter_mut().zip(starts.iter().zip(unknowns)) {
            *score = start + unknown * (word.len() as i16 - 1);
        }
        // The buckets are all asked for before any is searched, so that memory fetches them together.
        let (offsets, rows) = self.body.split_at(4 * (self.header.buckets + 1));
        let offset = |at: usize| u32::from_le_bytes(offsets.as_chunks().0[at]) as usize;
        wanted.clear();
        for end in 2..=word.len() {
            let mut hash = 0;
            for char in word[end.saturating_sub(ORDER)..end].iter().rev() {
                hash = extend(hash, *char);
                let (bucket, fingerprint) = place(hash, self.header.buckets);
                wanted.push((offset(bucket)..offset(bucket + 1), fingerprint));
            }
        }
        let first_bytes = wanted.iter().filter_map(|(bucket, _)| rows.get(bucket.start));
        std::hint::black_box(first_bytes.fold(0, |all, byte| all ^ byte));
        for (bucket, fingerprint) in wanted {
            match rows.get(bucket.clone()).and_then(|bucket| self.row(bucket, *fingerprint)) {
                Some((0, weights)) => {
                    let dense = scores[..labels.len()].iter_mut().zip(weights);
                    dense.for_each(|(score, weight)| *score += i16::from(*weight as i8));
                }
                Some((_, pairs)) => {
                    for &[label, weight] in pairs.as_chunks().0 {
                        if let Some(score) = scores.get_mut(usize::from(label)) {
                            *score += i16::from(weight as i8);
                        }
                    }
                }
                None => {}
            }
        }
    }

    #[inline(always)]
    fn row<'a>(&self, mut bucket: &'a [u8], fingerprint: [u8; 2]) -> Option<(u8, &'a [u8])> {
        loop {
            let (&[low, high, count], after) = bucket.split_first_chunk()?;
            let length = if count == 0 { self.header.labels.len() } else { 2 * usize::from(count) };
            let weights;
            (weights, bucket) = after.split_at_checked(length)?;
            if [low, high] == fingerprint {
                return Some((count, weights));
            }
        }
    }
}

/// Part of the file's format. N-grams are hashed from their ends, so each extends the last.
fn extend(hash: u64, char: char) -> u64 {
    (hash.rotate_left(23) ^ u64::from(char)).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

fn place(hash: u64, buckets: usize) -> (usize, [u8; 2]) {
    let fingerprint = ((hash >> 16) as u16).to_le_bytes();
    ((((hash >> 32) * buckets as u64) >> 32) as usize, fingerprint)
}
