//! One spelling for each language, so that equal words compare equal.

use std::collections::BTreeMap;

use sangam_sdk::prelude::*;
use sangam_text::{Kind, is_letter, tokens};

use crate::nfc;

/// Languages, and pairs of a character with the one that their standard has in its place.
const BUILT_IN: &[(&str, &str)] = &[
    ("pes prs urd", "يی كک"),
    ("ckb pbt", "كک"),
    ("ron", "şș ţț ŞȘ ŢȚ"),
    ("ayr grn hch quy", "’' ‘' ´' `' ʼ' ꞌ'"),
];

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Spelling {
    /// The alphabet, in either case. A line is removed if most of its words have other letters.
    letters: String,
    /// Replaced anywhere, the longest first. Punctuation is replaced only inside a word.
    spelling: BTreeMap<String, String>,
    /// Replaced as whole words, after that.
    words: BTreeMap<String, String>,
    #[serde(skip)]
    longest: usize,
}

/// Adds the built-in maps under the user's, and puts those in the form that the text will have.
pub fn complete(by_lang: &mut BTreeMap<Lang, Spelling>) -> Result<()> {
    for (codes, pairs) in BUILT_IN {
        for code in codes.split(' ') {
            let own = &mut by_lang.entry(code.parse()?).or_default().spelling;
            for (from, to) in pairs.split(' ').map(|pair| pair.split_at(pair.ceil_char_boundary(1)))
            {
                own.entry(from.to_owned()).or_insert(to.to_owned());
            }
        }
    }
    for (lang, own) in by_lang {
        ensure!(!own.spelling.contains_key(""), "the spelling of {lang} has an empty key");
        for map in [&mut own.spelling, &mut own.words] {
            *map = map
                .iter()
                .map(|(from, to)| (nfc(from).into_owned(), nfc(to).into_owned()))
                .collect();
        }
        own.letters = nfc(&own.letters.to_lowercase()).into_owned();
        own.longest = own.spelling.keys().map(String::len).max().unwrap_or(0);
    }
    Ok(())
}

impl Spelling {
    pub fn apply(&self, text: &str) -> String {
        let text = self.replace_words(self.respell(text));
        if self.letters.is_empty() {
            return text;
        }
        Vec::from_iter(text.lines().filter(|line| self.is_own(line))).join("\n")
    }

    fn respell(&self, mut rest: &str) -> String {
        let mut out = String::with_capacity(rest.len());
        while !rest.is_empty() {
            let starts = (1..=self.longest).rev().filter_map(|length| rest.get(..length));
            let found =
                starts.filter_map(|start| self.spelling.get_key_value(start)).find(|(from, _)| {
                    from.contains(is_letter)
                        || (out.ends_with(is_letter) && rest[from.len()..].starts_with(is_letter))
                });
            let length = found.map_or(rest.ceil_char_boundary(1), |(from, _)| from.len());
            out += found.map_or(&rest[..length], |(_, to)| to);
            rest = &rest[length..];
        }
        out
    }

    fn replace_words(&self, text: String) -> String {
        if self.words.is_empty() {
            return text;
        }
        let (mut out, mut rest) = (String::new(), &*text);
        for token in tokens(&text) {
            let (gap, after) = rest.split_once(token.text).expect("tokens are in order");
            out.extend([gap, self.words.get(token.text).map_or(token.text, String::as_str)]);
            rest = after;
        }
        out + rest
    }

    fn is_own(&self, line: &str) -> bool {
        let is_foreign = |char: char| is_letter(char) && !self.letters.contains(char);
        let words = tokens(line).filter(|token| matches!(token.kind, Kind::Word | Kind::Unspaced));
        let votes =
            words.map(|word| if word.text.to_lowercase().contains(is_foreign) { -1 } else { 1 });
        votes.sum::<isize>() >= 0
    }
}
