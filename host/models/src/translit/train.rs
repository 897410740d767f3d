//! Fits a model to word pairs.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use sangam_sdk::Lang;

use super::file::{self, FIRST_GRAPHONE, Gram, Model};
use super::lattice::{Lattice, Steps};
use super::{MAX_LETTERS, plain};
use crate::ngram::{END, START, estimate};

/// A native letter is written with up to four Latin ones.
const STEPS: Steps = &[[1, 0], [1, 1], [1, 2], [1, 3], [1, 4]];
const ROUNDS: usize = 8;
/// How often an n-gram of each length must be seen.
const LEAST: [f64; 6] = [1.0, 1.0, 1.0, 1.0, 2.0, 2.0];
/// In so many pairs, a graphone that only one has is a mistake in the data.
const MANY_PAIRS: usize = 5000;
/// Private characters stand for the graphones while the n-grams are counted.
const FIRST_CHAR: u32 = 0xf0000;

pub struct WordPair {
    pub native: String,
    pub latin: String,
    /// How many people spelt it so.
    pub count: u32,
}

/// A model's file. The words of `text` are preferred to others, and their pairs are remembered.
pub fn train(lang: Lang, pairs: &[WordPair], text: &[String]) -> Result<Vec<u8>> {
    let mut counts = BTreeMap::<[String; 2], u32>::new();
    for WordPair { native, latin, count } in pairs {
        let own = counts.entry([plain(native), plain(latin)]).or_default();
        *own = own.saturating_add(*count);
    }
    counts.retain(|pair, _| {
        pair.iter().all(|word| (1..=MAX_LETTERS).contains(&word.chars().count()))
    });

    let mut cut = cut(counts.keys());
    let mut uses = BTreeMap::<[String; 2], usize>::new();
    cut.iter().flatten().for_each(|graphone| *uses.entry(graphone.clone()).or_default() += 1);
    let least = if counts.len() >= MANY_PAIRS { 2 } else { 1 };
    let graphones =
        Vec::from_iter(uses.into_iter().filter(|(_, uses)| *uses >= least).map(|(own, _)| own));
    cut.retain(|word| word.iter().all(|own| graphones.binary_search(own).is_ok()));
    ensure!(!cut.is_empty(), "there is no pair of a word and its Latin spelling to learn from");
    ensure!(graphones.len() < 60_000, "the script has too many letters to be learnt this way");

    let char =
        |graphone| char::from_u32(FIRST_CHAR + graphones.binary_search(graphone).ok()? as u32);
    let marked = |word| ([START].into_iter().chain(word).chain([END]).collect(), 1.0);
    let texts: Vec<(Vec<char>, f64)> =
        cut.iter().map(|word| word.iter().filter_map(char)).map(marked).collect();
    let grams = estimate(&texts, &LEAST).grams.into_iter().map(|(gram, weights)| Gram {
        length: gram.len() as u8,
        token: match gram[gram.len() - 1] {
            START => file::START,
            END => file::END,
            own => FIRST_GRAPHONE + (own as u32 - FIRST_CHAR) as u16,
        },
        weights,
    });

    let mut words = BTreeMap::<String, u32>::new();
    let tokens = text.iter().flat_map(|line| sangam_text::words(line));
    tokens
        .filter(|own| own.kind == sangam_text::Kind::Word)
        .for_each(|own| *words.entry(plain(own.text)).or_default() += 1);
    words.retain(|word, _| !word.is_ascii());
    let known =
        counts.into_iter().filter(|([native, _], count)| *count > 1 || words.contains_key(native));
    let (known, grams) = (known.collect(), grams.collect());
    file::write(&Model { lang, graphones, words, known, grams })
}

/// Each pair's graphones. A silent letter, such as a virama, joins its neighbour.
fn cut<'a>(pairs: impl Iterator<Item = &'a [String; 2]>) -> Vec<Vec<[String; 2]>> {
    let pairs =
        Vec::from_iter(pairs.map(|pair| pair.each_ref().map(|word| Vec::from_iter(word.chars()))));
    let mut lattice = Lattice::new(STEPS, 0.1);
    for _ in 0..ROUNDS {
        for [native, latin] in &pairs {
            lattice.enter([native, latin]);
            lattice.count(1.0);
        }
        lattice.update();
    }
    let graphones = |[native, latin]: &[Vec<char>; 2]| {
        lattice.enter([native, latin]);
        let mut graphones: Vec<[String; 2]> = Vec::new();
        for step in lattice.best()?.windows(2) {
            let own = [(native, 0), (latin, 1)]
                .map(|(word, side)| String::from_iter(&word[step[0][side]..step[1][side]]));
            match graphones.last_mut().filter(|last| last[1].is_empty() || own[1].is_empty()) {
                Some(last) => (0..2).for_each(|side| last[side] += &own[side]),
                None => graphones.push(own),
            }
        }
        Some(graphones)
    };
    pairs.iter().filter_map(graphones).collect()
}
