//! Finds transliterations between two vocabularies that have nothing to do with each other.

use foldhash::HashMap;
use rayon::prelude::*;
use sangam_text::sound::skeleton;
use strsim::normalized_levenshtein as likeness;

use super::{Speller, plain};

const SPELLINGS: usize = 8;
/// Of the words with one phonetic hash, so many are tried: the nearest in the alphabet.
const RIVALS: usize = 16;

pub struct Match {
    /// Their places in their vocabularies.
    pub native: usize,
    pub latin: usize,
    /// From 0 to 1.
    pub score: f64,
}

/// Each word is in one match at most, so that an inflected form doesn't take its base form's.
pub fn matches(speller: &Speller, native: &[String], latin: &[String], least: f64) -> Vec<Match> {
    let mut by_hash = HashMap::<String, Vec<(String, usize)>>::default();
    for (word, at) in latin.iter().zip(0..) {
        by_hash.entry(skeleton(word)).or_default().push((plain(word), at));
    }
    by_hash.values_mut().for_each(|words| words.sort());
    let names =
        |labels: Vec<(String, f32)>| Vec::from_iter(labels.into_iter().map(|(name, _)| name));
    let backward: Vec<_> = latin.iter().map(|_| std::sync::OnceLock::new()).collect();

    let candidates = |(native, word): (usize, &String)| {
        let (word, forward) = (plain(word), names(speller.to_latin(word, SPELLINGS)));
        let mut rivals = Vec::from_iter(forward.iter().flat_map(|spelling| {
            let words = by_hash.get(&skeleton(spelling)).map_or(&[][..], Vec::as_slice);
            let near = words.partition_point(|(own, _)| own < spelling);
            words.iter().skip(near.saturating_sub(RIVALS / 2)).take(RIVALS)
        }));
        rivals.sort();
        rivals.dedup();
        let scored = rivals.into_iter().filter_map(|(rival, latin)| {
            let there = nearness(rival, &forward).filter(|own| (own + 1.0) / 2.0 >= least)?;
            let back = nearness(
                &word,
                backward[*latin].get_or_init(|| names(speller.to_native(rival, SPELLINGS))),
            )?;
            Some(Match { native, latin: *latin, score: (there + back) / 2.0 })
        });
        Vec::from_iter(scored.filter(|own| own.score >= least))
    };
    let mut all: Vec<Match> = native.par_iter().enumerate().flat_map_iter(candidates).collect();
    all.sort_by(|a, b| b.score.total_cmp(&a.score));
    let mut taken = [native.len(), latin.len()].map(|count| vec![false; count]);
    all.retain(|own| {
        let is_free = !taken[0][own.native] && !taken[1][own.latin];
        taken[0][own.native] |= is_free;
        taken[1][own.latin] |= is_free;
        is_free
    });
    all
}

/// To the nearest of `spellings`, less a little for each that is likelier. `None` if they differ by an
/// ending, as two forms of one word do.
fn nearness(word: &str, spellings: &[String]) -> Option<f64> {
    let scores = spellings
        .iter()
        .zip(0..)
        .map(|(own, rank)| (likeness(word, own) - 0.02 * f64::from(rank), own));
    let (score, nearest) = scores.max_by(|a, b| a.0.total_cmp(&b.0))?;
    let is_inflected =
        nearest != word && (nearest.starts_with(word) || word.starts_with(nearest.as_str()));
    (!is_inflected).then_some(score)
}
