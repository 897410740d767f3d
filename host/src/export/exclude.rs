//! Tells text that overlaps a benchmark: the same but for case and punctuation, with a whole
//! sentence in common, or with a long run of letters.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use sangam_mining::text;
use serde_json::Value;

use crate::source::{self, open_text};

const MAX_FILE_BYTES: u64 = 256 << 20;
/// All in Latin letters, by [`text::size`]. A benchmark's runs start a stride apart, so any
/// `RUN + STRIDE` letters in common are found.
const RUN: u32 = 45;
const STRIDE: u32 = 10;
const SHORTEST_SENTENCE: u32 = 15;

#[derive(Default)]
pub struct Benchmarks {
    pieces: HashSet<u64>,
    hasher: RandomState,
}

impl Benchmarks {
    /// Each of `paths` is a file, or a folder of them.
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let mut benchmarks = Self::default();
        for path in paths {
            for file in source::walk(path)? {
                let texts = texts(&file).with_context(|| format!("reading {}", file.display()))?;
                for text in texts {
                    let pieces = benchmarks.pieces(&text, STRIDE);
                    benchmarks.pieces.extend(pieces);
                }
            }
        }
        ensure!(
            paths.is_empty() || !benchmarks.pieces.is_empty(),
            "there is no text to exclude in those files"
        );
        Ok(benchmarks)
    }

    pub fn overlap(&self, text: &str) -> bool {
        !self.pieces.is_empty()
            && self.pieces(text, 1).iter().any(|piece| self.pieces.contains(piece))
    }

    fn pieces(&self, text: &str, stride: u32) -> Vec<u64> {
        let letters = |text| text::folded(text).replace(' ', "");
        let sentences = text.split(['.', '!', '?', '।', '॥', '。', '！', '？', '؟', '۔', '።', '។']);
        let sentences = sentences.map(letters).filter(|own| text::size(own) >= SHORTEST_SENTENCE);
        let whole = letters(text);
        let mut pieces: Vec<u64> =
            sentences.map(|own| self.hasher.hash_one(own.as_str())).collect();
        pieces.extend((!whole.is_empty()).then(|| self.hasher.hash_one(whole.as_str())));

        // Where each character ends, in bytes and in letters.
        let mut ends = vec![(0, 0)];
        for (at, char) in whole.char_indices() {
            let end = at + char.len_utf8();
            ends.push((end, ends[ends.len() - 1].1 + text::size(&whole[at..end])));
        }
        let mut next = 0;
        for &(start, before) in &ends {
            let end = ends.get(ends.partition_point(|(_, size)| *size < before + RUN));
            if let Some(&(end, _)) = end.filter(|_| before >= next) {
                pieces.push(self.hasher.hash_one(&whole[start..end]));
                next = before + stride;
            }
        }
        pieces
    }
}

/// The segments of a file: its lines, cells, JSON strings or elements.
fn texts(file: &Path) -> Result<Vec<String>> {
    static TAG: LazyLock<Regex> = LazyLock::new(|| Regex::new("<[^<>]*>").expect("valid"));
    let mut content = String::new();
    let read = open_text(Some(file))?.take(MAX_FILE_BYTES + 1).read_to_string(&mut content);
    ensure!(
        read.context("a benchmark must be text in UTF-8")? as u64 <= MAX_FILE_BYTES,
        "a benchmark may have {} MB",
        MAX_FILE_BYTES >> 20
    );
    let mut texts = Vec::new();
    match source::extension(file).as_str() {
        "csv" | "tsv" => {
            for row in source::Rows::open(Some(file))? {
                texts.extend(row?.1.map_err(|unreadable| anyhow::anyhow!(unreadable.detail))?);
            }
        }
        "json" | "jsonl" | "ndjson" => {
            for value in serde_json::Deserializer::from_str(&content).into_iter() {
                strings(value?, &mut texts);
            }
        }
        "tmx" | "xml" | "sgm" => texts.extend(
            TAG.split(&content)
                .map(|text| quick_xml::escape::unescape(text).unwrap_or(text.into()).into_owned()),
        ),
        _ => texts.extend(content.split(['\n', '\r', '\t']).map(str::to_owned)),
    }
    Ok(texts)
}

fn strings(value: Value, texts: &mut Vec<String>) {
    match value {
        Value::String(text) => texts.push(text),
        Value::Array(items) => items.into_iter().for_each(|item| strings(item, texts)),
        Value::Object(fields) => fields.into_iter().for_each(|(_, field)| strings(field, texts)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlap_is_told_from_a_common_phrase() {
        let long = "The ferry to the northern islands leaves at seven, unless the river has risen overnight.";
        let mut benchmarks = Benchmarks::default();
        for text in [
            "Yes!",
            "The library opens at nine. Bring a card.",
            long,
            "今天河水上涨了很多所以渡轮停止运行请大家改走大桥",
        ] {
            benchmarks.pieces.extend(benchmarks.pieces(text, STRIDE));
        }
        for (text, overlaps) in [
            ("YES", true),
            ("“The library opens at nine”", true),
            ("Come early. The library opens at nine.", true),
            (
                "Our ferry to the northern islands leaves at seven, unless the river has frozen",
                true,
            ),
            ("据说今天河水上涨了很多所以渡轮停止运行", true),
            ("Yes, the library opens at ten.", false),
            ("The ferry to the northern islands is blue.", false),
            ("...", false),
        ] {
            assert_eq!(benchmarks.overlap(text), overlaps, "{text}");
        }
    }
}
