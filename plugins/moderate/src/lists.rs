//! Lists of words and of domains: an entry on each line, and comments after `#`.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use aho_corasick::AhoCorasick;
use foldhash::quality::FixedState;
use icu_normalizer::ComposingNormalizerBorrowed;
use sangam_sdk::prelude::*;
use sangam_text::{fold, is_unspaced, lang_of_file};

use crate::host_of;

/// A file that is named for a language holds for that one, and any other for all.
#[derive(Default)]
pub struct Words(BTreeMap<Option<Lang>, AhoCorasick>);

/// Sorted hashes, since such lists have millions of entries.
#[derive(Default)]
pub struct Domains(Vec<u64>);

impl Words {
    pub fn new(files: &[(String, String)]) -> Result<Self> {
        let mut lists = BTreeMap::<_, Vec<String>>::new();
        for (name, text) in files {
            // Most words of three letters, such as `bad` and `all`, are the code of some language.
            let stem =
                name.rsplit('/').next().unwrap_or_default().split('.').next().unwrap_or_default();
            let lang = lang_of_file(name).filter(|lang| stem == lang.as_str() || stem.len() == 2);
            lists
                .entry(lang)
                .or_default()
                .extend(entries(text).map(spaced).filter(|entry| entry.len() > 1));
        }
        let lists = lists.into_iter().map(|(lang, mut list)| {
            list.sort_unstable();
            list.dedup();
            Ok((lang, AhoCorasick::new(list)?))
        });
        Ok(Self(lists.collect::<Result<_>>()?))
    }

    /// Each time that an entry stands in `texts`.
    pub fn find(&self, texts: [&str; 2], lang: Option<Lang>) -> Vec<String> {
        let mut found = Vec::new();
        for (_, list) in self.0.iter().filter(|(own, _)| own.is_none() || **own == lang) {
            for text in texts.map(spaced) {
                found.extend(list.find_overlapping_iter(&text).map(|hit| {
                    text[hit.range()].trim().replace(
                        ' ',
                        if text[hit.range()].contains(is_unspaced) { "" } else { " " },
                    )
                }));
            }
        }
        found
    }
}

impl Domains {
    /// An entry is a host, a URL of one, or a line of a `hosts` file.
    pub fn new(files: &[(String, String)]) -> Result<Self> {
        let mut hashes = Vec::new();
        for (name, text) in files {
            for entry in entries(text) {
                let own = entry.split_whitespace().next_back().unwrap_or_default();
                let own = own.trim_matches(['*', '.', '|', '^', '"', ',', ';']);
                let is_plain = own
                    .bytes()
                    .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-' | b'_'));
                let host = if is_plain { Some(own.to_owned()) } else { host_of(own) };
                let host = host.with_context(|| format!("{name}: {entry:?} is no domain"))?;
                hashes.extend(
                    (!host.is_empty())
                        .then(|| FixedState::default().hash_one(host.trim_start_matches("www."))),
                );
            }
        }
        hashes.sort_unstable();
        Ok(Self(hashes))
    }

    /// `host`, or the domain above it that is listed.
    pub fn find<'a>(&self, host: &'a str) -> Option<&'a str> {
        let mut domains = std::iter::successors(Some(host), |host| Some(host.split_once('.')?.1));
        domains.find(|domain| self.0.binary_search(&FixedState::default().hash_one(domain)).is_ok())
    }
}

fn entries(text: &str) -> impl Iterator<Item = &str> {
    let lines =
        text.split(['\n', '\r']).map(|line| line.split('#').next().unwrap_or_default().trim());
    lines.filter(|line| !line.is_empty())
}

/// With a space on both sides of each word.
fn spaced(text: &str) -> String {
    format!(" {}", fold(&ComposingNormalizerBorrowed::new_nfc().normalize(text)))
}
