//! Finds a word's likeliest spellings in the other script, by beam search.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use sangam_sdk::Lang;
use unicode_normalization::UnicodeNormalization;

use super::file::{END, FIRST_GRAPHONE, Model, START};
use super::{MAX_LETTERS, plain};
use crate::classifier::Labels;

const NATIVE: usize = 0;
const LATIN: usize = 1;
const BEAM: usize = 20;
/// A hypothesis that is this much less likely than the best at its place is dropped, in nats.
const HOPELESS: f32 = 10.0;
/// What a native word gains by being in running text, and for each e-fold of its count there.
const WORD_BONUS: [f32; 2] = [3.0, 0.7];
/// The same for a spelling that people gave.
const KNOWN_BONUS: [f32; 2] = [2.0, 2.0];

pub struct Speller {
    pub lang: Lang,
    graphones: Vec<[String; 2]>,
    /// For each side, the tokens that have such a piece, and the spellings that people gave a word.
    tokens: [HashMap<String, Vec<u16>>; 2],
    known: [HashMap<String, Vec<(String, u32)>>; 2],
    longest_piece: [usize; 2],
    words: HashMap<String, u32>,
    /// The n-grams as a trie, whose root is 0. An edge has its log probability and its node.
    edges: HashMap<(u32, u16), (f32, u32)>,
    /// For each node, the cost of forgetting its first token, and the node that this leaves.
    shorter: Vec<(f32, u32)>,
}

#[derive(Clone, Copy)]
struct Hypothesis {
    score: f32,
    node: u32,
    token: u16,
    /// Its place among those that were extended.
    parent: usize,
}

impl Speller {
    pub(super) fn new(Model { lang, graphones, words, known, grams }: Model) -> Result<Self> {
        let mut speller = Self {
            lang,
            tokens: Default::default(),
            known: Default::default(),
            longest_piece: [NATIVE, LATIN]
                .map(|side| graphones.iter().map(|own| own[side].len()).max().unwrap_or(0)),
            graphones,
            words: words.into_iter().collect(),
            edges: HashMap::with_capacity_and_hasher(grams.len(), Default::default()),
            shorter: vec![(0.0, 0); grams.len() + 1],
        };
        for side in [NATIVE, LATIN] {
            for (graphone, token) in speller.graphones.iter().zip(FIRST_GRAPHONE..=u16::MAX) {
                speller.tokens[side].entry(graphone[side].clone()).or_default().push(token);
            }
            for (pair, count) in &known {
                speller.known[side]
                    .entry(pair[side].clone())
                    .or_default()
                    .push((pair[1 - side].clone(), *count));
            }
        }
        let (mut path, mut by_length) = (vec![0], BTreeMap::<u8, Vec<_>>::new());
        for (gram, node) in grams.iter().zip(1..) {
            ensure!((1..=path.len()).contains(&gram.length.into()), "its n-grams are out of order");
            path.truncate(gram.length.into());
            by_length.entry(gram.length).or_default().push((gram, path[path.len() - 1], node));
            path.push(node);
        }
        for (gram, parent, node) in by_length.into_values().flatten() {
            let suffix = speller.edges.get(&(speller.shorter[parent as usize].1, gram.token));
            let suffix =
                if parent == 0 { 0 } else { suffix.context("an n-gram lacks its ending")?.1 };
            speller.shorter[node as usize] = (gram.weights.backoff, suffix);
            // Nothing extends it, so the search goes on from the longest ending that something does.
            let is_leaf = grams.get(node as usize).is_none_or(|next| next.length <= gram.length);
            speller.edges.insert(
                (parent, gram.token),
                (gram.weights.probability, if is_leaf { suffix } else { node }),
            );
        }
        Ok(speller)
    }

    /// Likeliest first, with their shares of the probability. None if the model lacks a letter.
    pub fn to_latin(&self, word: &str, top: usize) -> Labels {
        // Marks that the training words left out, as Urdu's vowels are.
        let is_read = |char: &char| {
            !sangam_text::compare::is_mark(*char)
                || self.graphones.iter().any(|own| own[NATIVE].contains(*char))
        };
        let word = plain(word);
        match self.spell(NATIVE, &word, top) {
            none if none.is_empty() => {
                self.spell(NATIVE, &String::from_iter(word.chars().filter(is_read)), top)
            }
            spellings => spellings,
        }
    }

    pub fn to_native(&self, word: &str, top: usize) -> Labels {
        self.spell(LATIN, &String::from_iter(plain(word).nfd().filter(char::is_ascii)), top)
    }

    fn spell(&self, side: usize, word: &str, top: usize) -> Labels {
        if !(1..=MAX_LETTERS).contains(&word.chars().count()) {
            return Vec::new();
        }
        let mut odds = self.search(side, word, BEAM.max(2 * top));
        let bonus =
            |[first, more]: [f32; 2], count: u32| (first + more * (count as f32).ln()).exp() as f64;
        let best = odds.values().copied().fold(f64::MIN_POSITIVE, f64::max);
        for (spelling, count) in self.known[side].get(word).into_iter().flatten() {
            // A loanword's own spelling is one that the letters would never give.
            let own = odds.entry(spelling.clone()).or_default();
            *own = own.max(0.2 * best) * bonus(KNOWN_BONUS, *count);
        }
        for (spelling, odds) in &mut odds {
            *odds *= self.words.get(spelling).map_or(1.0, |count| bonus(WORD_BONUS, *count));
        }
        let total: f64 = odds.values().sum();
        crate::classifier::best(
            odds.iter().map(|(spelling, odds)| (spelling, (odds / total) as f32)),
            top,
        )
    }

    /// Each spelling's probability, summed over the ways to it that the beam kept.
    fn search(&self, side: usize, word: &str, beam: usize) -> BTreeMap<String, f64> {
        let mut waiting = vec![Vec::<Hypothesis>::new(); word.len() + 1];
        waiting[0].push(Hypothesis {
            score: 0.0,
            node: self.step(0, START).1,
            token: START,
            parent: 0,
        });
        let (mut extended, mut floors) = (Vec::new(), vec![f32::MIN; word.len() + 1]);
        for start in 0..word.len() {
            let mut here = std::mem::take(&mut waiting[start]);
            here.retain(|own| own.score >= floors[start]);
            here.sort_unstable_by(|a, b| b.score.total_cmp(&a.score));
            here.truncate(beam);
            for end in start + 1..=word.len().min(start + self.longest_piece[side]) {
                let tokens = word.get(start..end).and_then(|piece| self.tokens[side].get(piece));
                for (old, parent) in here.iter().zip(extended.len()..) {
                    for &token in tokens.into_iter().flatten() {
                        let (log, node) = self.step(old.node, token);
                        let score = old.score + log;
                        if score >= floors[end] {
                            floors[end] = floors[end].max(score - HOPELESS);
                            waiting[end].push(Hypothesis { score, node, token, parent });
                        }
                    }
                }
            }
            extended.extend(here);
        }
        let mut ended = waiting.pop().expect("not empty");
        ended.iter_mut().for_each(|own| own.score += self.step(own.node, END).0);
        ended.sort_unstable_by(|a, b| b.score.total_cmp(&a.score));
        let mut odds = BTreeMap::new();
        for last in ended.iter().take(2 * beam) {
            let path = std::iter::successors(Some(last), |own| Some(&extended[own.parent]));
            let tokens =
                Vec::from_iter(path.map_while(|own| own.token.checked_sub(FIRST_GRAPHONE)));
            let pieces = tokens
                .into_iter()
                .rev()
                .map(|token| self.graphones[usize::from(token)][1 - side].as_str());
            *odds.entry(String::from_iter(pieces)).or_default() += f64::from(last.score).exp();
        }
        odds
    }

    /// The log probability of `token` after `node`, and the node that follows.
    fn step(&self, mut node: u32, token: u16) -> (f32, u32) {
        let mut cost = 0.0;
        loop {
            match self.edges.get(&(node, token)) {
                Some((log, next)) => return (cost + log, *next),
                None if node == 0 => return (cost - 30.0, 0),
                None => {
                    let (backoff, shorter) = self.shorter[node as usize];
                    (cost, node) = (cost + backoff, shorter);
                }
            }
        }
    }
}
