//! chrF++: the F2 score of runs of up to six characters, and of up to two words.

use std::hash::Hash;

use super::{is_space, matches, words};

const CHARS: usize = 6;
const WORDS: usize = 2;
const BETA: f64 = 2.0;

/// For each length, the n-grams of the translations, of the references, and of both.
#[derive(Clone, Copy, Default)]
pub struct Chrf([[usize; 3]; CHARS + WORDS]);

impl Chrf {
    /// Of several references, the first that scores best counts.
    pub fn add(&mut self, translation: &str, references: &[&str]) {
        let each = references.iter().rev().map(|reference| Self::of([translation, reference]));
        let best = each.max_by(|a, b| a.score().total_cmp(&b.score())).unwrap_or_default();
        self.0
            .as_flattened_mut()
            .iter_mut()
            .zip(best.0.as_flattened())
            .for_each(|(all, own)| *all += own);
    }

    /// The score of one translation.
    pub fn between(translation: &str, reference: &str) -> f64 {
        Self::of([translation, reference]).score()
    }

    /// From 0 to 100.
    pub fn score(&self) -> f64 {
        let measured = || self.0.iter().filter(|[own, theirs, _]| *own > 0 && *theirs > 0);
        let [precision, recall] = [0, 1].map(|side| {
            measured().map(|counts| counts[2] as f64 / counts[side] as f64).sum::<f64>()
                / measured().count().max(1) as f64
        });
        if recall == 0.0 {
            return 0.0;
        }
        100.0 * ((1.0 + BETA * BETA) * precision * recall / (BETA * BETA * precision + recall))
    }

    fn of(texts: [&str; 2]) -> Self {
        let mut all = Self::default();
        let (chars, words) = all.0.split_at_mut(CHARS);
        count(texts.map(|text| text.chars().filter(|char| !is_space(*char)).collect()), chars);
        count(texts.map(tokens), words);
        all
    }
}

fn count<T: Hash + Eq>([own, reference]: [Vec<T>; 2], counts: &mut [[usize; 3]]) {
    for (counts, n) in counts.iter_mut().zip(1..).take(reference.len()) {
        let shared = matches(&own, std::slice::from_ref(&reference), n);
        *counts = [own.windows(n).len(), reference.windows(n).len(), shared];
    }
}

/// One mark of ASCII is cut off each word: from its end, or else from its start.
fn tokens(text: &str) -> Vec<&str> {
    let parts = words(text).flat_map(|word| {
        let (first, second) = word.split_at(match word.as_bytes() {
            [.., last] if last.is_ascii_punctuation() => word.len() - 1,
            [first, ..] if first.is_ascii_punctuation() => 1,
            _ => 0,
        });
        [first, second]
    });
    parts.filter(|part| !part.is_empty()).collect()
}
