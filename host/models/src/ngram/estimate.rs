//! Fits a model of characters by interpolated Kneser-Ney smoothing.

use std::collections::BTreeMap;

use foldhash::HashMap;

/// The marks around a text. They are noncharacters, which no text needs.
pub const START: char = '\u{fffe}';
pub const END: char = '\u{ffff}';
/// A character that was never seen is taken for one of so many.
const ALPHABET: f64 = 2000.0;

/// In back-off form, with natural logarithms.
pub struct Estimate<'a> {
    pub grams: BTreeMap<&'a [char], Weights>,
    pub unknown: f32,
}

#[derive(Clone, Copy, Default)]
pub struct Weights {
    /// Of the last character after the others.
    pub probability: f32,
    /// Added where the character that follows is not listed after this n-gram.
    pub backoff: f32,
}

#[derive(Clone, Copy, Default)]
struct Count {
    seen: f64,
    /// For all but the longest n-grams, how many different characters came before.
    adjusted: f64,
}

/// Each text lies between [`START`] and [`END`], and comes with how much it counts. An n-gram is
/// kept if it counts `least[n - 1]`, which must not fall with n. The longest is as long as that list.
pub fn estimate<'a>(texts: &'a [(Vec<char>, f64)], least: &[f64]) -> Estimate<'a> {
    let counts = count(texts, least.len());
    let mut grams = BTreeMap::from([(&[START][..], Weights { probability: -99.0, backoff: 0.0 })]);
    let mut unknown = 0.0;
    for (counts, least) in counts.iter().zip(least) {
        let discounts = discounts(counts);
        let kept = |count: &Count| match count.seen >= *least {
            true => count.adjusted - discounts[count.adjusted.clamp(1.0, 3.0) as usize - 1],
            false => 0.0,
        };
        // For each context, the count of all that follows it, and the part that is not handed down.
        let mut contexts = HashMap::<&[char], (f64, f64)>::default();
        for (gram, count) in counts {
            let (total, own) = contexts.entry(&gram[..gram.len() - 1]).or_default();
            (*total, *own) = (*total + count.adjusted, *own + kept(count));
        }
        for (&gram, count) in counts.iter().filter(|(_, count)| count.seen >= *least) {
            let context = &gram[..gram.len() - 1];
            let (total, own) = contexts[context];
            let shorter = grams.get(&gram[1..]).map(|shorter| f64::from(shorter.probability));
            let backoff = 1.0 - own / total;
            let probability =
                kept(count) / total + backoff * shorter.map_or(1.0 / ALPHABET, f64::exp);
            grams.entry(gram).or_default().probability = probability.ln() as f32;
            match context {
                [] => unknown = (backoff / ALPHABET).ln() as f32,
                _ => grams.entry(context).or_default().backoff = backoff.ln() as f32,
            }
        }
    }
    Estimate { grams, unknown }
}

/// By length.
fn count(texts: &[(Vec<char>, f64)], order: usize) -> Vec<HashMap<&[char], Count>> {
    let mut counts = vec![HashMap::<&[char], Count>::default(); order];
    for (text, weight) in texts {
        for end in 2..=text.len() {
            let gram = &text[end.saturating_sub(order)..end];
            let count = counts[gram.len() - 1].entry(gram).or_default();
            (count.seen, count.adjusted) = (count.seen + weight, count.adjusted + weight);
        }
    }
    for length in (1..order).rev() {
        let (shorter, longer) = counts.split_at_mut(length);
        for (gram, longer) in &longer[0] {
            let count = shorter[length - 1].entry(&gram[1..]).or_default();
            (count.seen, count.adjusted) = (count.seen + longer.seen, count.adjusted + 1.0);
        }
    }
    counts
}

/// Chen and Goodman's, for counts of one, two, and more.
fn discounts(counts: &HashMap<&[char], Count>) -> [f64; 3] {
    let having = [1, 2, 3, 4].map(|times| {
        1.0 + counts.values().filter(|count| count.adjusted as usize == times).count() as f64
    });
    let ratio = having[0] / (having[0] + 2.0 * having[1]);
    [1, 2, 3].map(|times| {
        let most = times as f64;
        (most - (most + 1.0) * ratio * having[times] / having[times - 1])
            .clamp(0.3 * most, 0.9 * most)
    })
}
