//! Tells transliterations from other word pairs, with no example of either: the mixture of Sajjad,
//! Fraser and Schmid (2012), fitted by EM.
//!
//! A transliteration is written a pair of letters at a time. Any other pair is two words that were
//! written apart.

use foldhash::HashMap;

use super::lattice::{Lattice, Steps};
use super::{MAX_LETTERS, plain};

const STEPS: Steps = &[[1, 1], [1, 0], [0, 1]];
const ROUNDS: usize = 30;
/// A letter is one that may be silent if it has no counterpart so often.
const SILENT_SHARE: f64 = 0.1;

/// For each pair, the chance that it is a transliteration.
pub fn chances(pairs: &[[String; 2]]) -> Vec<f64> {
    let letters = |word: &String| Vec::from_iter(plain(word).chars());
    let pairs = Vec::from_iter(pairs.iter().map(|pair| pair.each_ref().map(letters)));
    let fits =
        |pair: &&[Vec<char>; 2]| pair.iter().all(|word| (1..=MAX_LETTERS).contains(&word.len()));
    let shares = [0, 1].map(|side| {
        let mut counts = HashMap::<char, f64>::default();
        pairs
            .iter()
            .filter(fits)
            .flat_map(|pair| &pair[side])
            .for_each(|char| *counts.entry(*char).or_default() += 1.0);
        let total: f64 = counts.values().sum();
        counts.values_mut().for_each(|count| *count /= total);
        counts
    });
    let apart = |pair: &[Vec<char>; 2]| {
        (0..2)
            .flat_map(|side| pair[side].iter().map(move |char| (side, char)))
            .map(|(side, char)| shares[side].get(char).unwrap_or(&1.0))
            .product()
    };
    let apart: Vec<f64> = pairs.iter().map(apart).collect();

    let mut lattice =
        Lattice::new(STEPS, 1.0 / ((shares[0].len() + 1) * (shares[1].len() + 1)) as f64);
    let (mut prior, mut chances) = (0.5, vec![0.0; pairs.len()]);
    for _ in 0..ROUNDS {
        for ((pair, apart), chance) in
            pairs.iter().zip(&apart).zip(&mut chances).filter(|((pair, _), _)| fits(pair))
        {
            let together = prior * lattice.enter([&pair[0], &pair[1]]);
            *chance = together / (together + (1.0 - prior) * apart).max(f64::MIN_POSITIVE);
            lattice.count(*chance);
        }
        lattice.update();
        prior = (chances.iter().sum::<f64>() / chances.len() as f64).clamp(1e-6, 0.99);
    }
    drop_inflections(&mut lattice, &pairs, &mut chances);
    chances
}

/// "Points" is not पॉइंट. A word has an ending of its own if its last letters have no counterpart,
/// though such letters nearly always have one elsewhere in a word.
fn drop_inflections(lattice: &mut Lattice, pairs: &[[Vec<char>; 2]], chances: &mut [f64]) {
    // For each side's letters before a word's end, how many have no counterpart, and how many there are.
    let (mut silent, mut endings) = (HashMap::<(usize, char), [f64; 2]>::default(), Vec::new());
    for (pair, chance) in pairs.iter().zip(chances).filter(|(_, chance)| **chance > 0.01) {
        lattice.enter([&pair[0], &pair[1]]);
        let (cuts, mut ending, mut is_end) = (lattice.best().unwrap_or_default(), Vec::new(), true);
        for step in cuts.windows(2).rev() {
            let is_alone = (0..2).any(|side| step[0][side] == step[1][side]);
            is_end &= is_alone;
            for side in (0..2).filter(|side| step[0][*side] < step[1][*side]) {
                let (word, at) = (&pair[side], step[0][side]);
                let is_doubled =
                    word.get(at + 1) == Some(&word[at]) || word[..at].last() == Some(&word[at]);
                if is_end && !is_doubled {
                    ending.push((side, word[at]));
                } else if !is_doubled {
                    let [alone, all] = silent.entry((side, word[at])).or_default();
                    (*alone, *all) = (*alone + *chance * f64::from(is_alone), *all + *chance);
                }
            }
        }
        endings.push((ending, chance));
    }
    let is_sounded =
        |letter| silent.get(&letter).is_some_and(|[alone, all]| *alone < SILENT_SHARE * all);
    for (ending, chance) in endings {
        if ending.into_iter().any(is_sounded) {
            *chance = 0.0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cipher_is_found_among_unrelated_words() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut word = || String::from_iter((0..rng.usize(5..10)).map(|_| rng.char('a'..='z')));
        let cipher =
            |word: &str| {
                String::from_iter(word.bytes().filter_map(|own| {
                    char::from_u32(0x3d0 + u32::from(own - b'a') * 7 % 26 + 0x60)
                }))
            };
        let pairs = Vec::from_iter((0..1500).map(|at| {
            let first = word();
            [cipher(&if at % 5 == 0 { first.clone() } else { word() }), first]
        }));
        let wrong = chances(&pairs)
            .iter()
            .enumerate()
            .filter(|(at, chance)| (**chance > 0.5) != (at % 5 == 0))
            .count();
        assert!(wrong <= 5, "{wrong}");
    }
}
