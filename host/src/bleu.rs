//! BLEU, with the tokenisers and the smoothing of WMT's script.

use std::sync::LazyLock;

use regex::Regex;
use sangam_text::eval::{is_space, matches, words};

const ORDER: usize = 4;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Tokenizer {
    /// WMT's, which sets ASCII punctuation apart
    #[value(name = "13a")]
    Wmt,
    /// The same, with each Chinese character a word
    Zh,
    /// Each character is a word
    Char,
    /// Spaces alone part words
    None,
}

#[derive(Default)]
pub struct Bleu {
    /// For each length, the translations' n-grams that match, and all of them.
    counts: [[usize; 2]; ORDER],
    reference_words: usize,
}

impl Bleu {
    pub fn add(&mut self, translation: &str, references: &[&str], tokenizer: Tokenizer) {
        let own = tokenizer.spaced(translation);
        let references = Vec::from_iter(references.iter().map(|text| tokenizer.spaced(text)));
        let own = Vec::from_iter(words(&own));
        let references = Vec::from_iter(references.iter().map(|text| Vec::from_iter(words(text))));
        let nearest = references
            .iter()
            .map(Vec::len)
            .min_by_key(|length| (length.abs_diff(own.len()), *length));
        self.reference_words += nearest.unwrap_or(0);
        for ([right, all], n) in self.counts.iter_mut().zip(1..) {
            *right += matches(&own, &references, n);
            *all += own.windows(n).len();
        }
    }

    /// From 0 to 100.
    pub fn score(&self) -> f64 {
        let [[right_words, words], .., [_, longest]] = self.counts;
        if right_words == 0 || longest == 0 {
            return 0.0;
        }
        // A length without a match counts as half of one, the next such as a quarter.
        let mut stand_in = 1.0;
        let logs = self.counts.map(|[right, all]| {
            stand_in /= if right == 0 { 2.0 } else { 1.0 };
            ((right as f64).max(stand_in) / all as f64).ln()
        });
        let brevity = (1.0 - self.reference_words as f64 / words as f64).min(0.0);
        100.0 * (brevity + logs.iter().sum::<f64>() / ORDER as f64).exp()
    }
}

impl Tokenizer {
    fn spaced(self, text: &str) -> String {
        match self {
            Self::None => text.to_owned(),
            Self::Char => set_apart(text, |_| true),
            Self::Zh => punctuated(&set_apart(text.trim_matches(is_space), is_chinese)),
            Self::Wmt => {
                let escapes = [
                    ("<skipped>", ""),
                    ("&quot;", "\""),
                    ("&amp;", "&"),
                    ("&lt;", "<"),
                    ("&gt;", ">"),
                ];
                punctuated(
                    &escapes
                        .iter()
                        .fold(format!(" {text} "), |text, (from, to)| text.replace(from, to)),
                )
            }
        }
    }
}

/// A stop or a comma between digits stays, and so does a hyphen that follows none.
fn punctuated(text: &str) -> String {
    static RULES: LazyLock<[(Regex, &str); 3]> = LazyLock::new(|| {
        [("([^0-9])([.,])", "$1 $2 "), ("([.,])([^0-9])", " $1 $2"), ("([0-9])-", "$1 - ")]
            .map(|(pattern, spaced)| (Regex::new(pattern).expect("valid"), spaced))
    });
    let text = set_apart(text, |char| char.is_ascii_punctuation() && !"',-.".contains(char));
    RULES
        .iter()
        .fold(text, |text, (pattern, spaced)| pattern.replace_all(&text, *spaced).into_owned())
}

fn set_apart(text: &str, is_word: impl Fn(char) -> bool) -> String {
    let mut spaced = String::with_capacity(2 * text.len());
    for char in text.chars() {
        if is_word(char) { spaced.extend([' ', char, ' ']) } else { spaced.push(char) }
    }
    spaced
}

/// The first range is a slip of sacreBLEU's for the rarer ideographs, which published scores share.
#[rustfmt::skip]
fn is_chinese(char: char) -> bool {
    matches!(
        char as u32,
        0x2001..=0x2a6d | 0x2e80..=0x2fdf | 0x2ff0..=0x303f | 0x3100..=0x312f | 0x31a0..=0x31ef
            | 0x3200..=0x4db5 | 0x4e00..=0x9fbb | 0xf900..=0xfa2d | 0xfa30..=0xfa6a | 0xfa70..=0xfad9
            | 0xfe10..=0xfe1f | 0xfe30..=0xfe4f | 0xff00..=0xffef
    )
}
