//! What prose in a language is like, in some twenty kilobytes.
//!
//! Its heart tells prose from word salad: a logistic regression on the endings, beginnings and
//! punctuation of each two neighbouring words, fitted to sentences against their shuffles.

use foldhash::{HashMap, HashSet};
use sangam_sdk::Lang;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::{Kind, Token, ends_with_stop, is_unspaced, words};

// The features and their hashes are the format of a profile.
const WEIGHTS: usize = 20_000;
/// So many words are known whole, and the first of them are the stop words.
const COMMON: usize = 300;
const STOP_WORDS: usize = 40;
/// Which of a [`View`]'s parts are paired, of the first word and of the second.
const PAIRS: [(usize, usize); 11] =
    [(0, 0), (0, 2), (2, 0), (1, 1), (2, 2), (3, 1), (1, 3), (0, 4), (2, 4), (3, 0), (0, 3)];
/// A weight is one character: `ZERO` plus so many for each nat.
const STEPS: f32 = 20.0;
const ZERO: f32 = b'O' as f32;

/// How many shuffles a line is compared with, in judging and in learning.
const TRIALS: usize = 3;
const SHUFFLES: usize = 8;
const ROUNDS: usize = 40;
const DECAY: f32 = 4.0;

#[derive(Serialize, Deserialize)]
pub struct Profile {
    pub lang: Lang,
    /// The mean, in characters.
    pub word_length: f32,
    /// Whether sentences end with a mark, as Thai ones don't.
    pub has_stops: bool,
    /// [`Self::order`] for each word, on sentences that were held out.
    pub usual_order: f32,
    /// In lower case, the commonest first, between spaces.
    common: String,
    weights: String,
    #[serde(skip)]
    common_hashes: HashSet<u64>,
}

/// Hashes of a word if it is common, of its last one, two and three letters, and of its first two.
type View = [u64; 5];
/// What stands between two spaces, as its left neighbour sees it and as its right one does.
type Unit = [View; 2];

impl Profile {
    /// From a thousand sentences or so.
    pub fn learn(lang: Lang, sentences: &[String]) -> Self {
        let lines = Vec::from_iter(sentences.iter().map(|line| words(line)));
        let (mut counts, mut words, mut chars) = (HashMap::<String, usize>::default(), 0, 0);
        for word in lines.iter().flatten().filter(|token| token.kind == Kind::Word) {
            *counts.entry(word.text.to_lowercase()).or_default() += 1;
            (words, chars) = (words + 1, chars + word.text.chars().count());
        }
        let mut counts = Vec::from_iter(counts);
        counts.sort_unstable_by(|a, b| (b.1, &a.0).cmp(&(a.1, &b.0)));
        let mut profile = Self {
            lang,
            word_length: chars as f32 / words.max(1) as f32,
            has_stops: 2 * sentences.iter().filter(|line| ends_with_stop(line)).count()
                > sentences.len(),
            common: Vec::from_iter(counts.into_iter().take(COMMON).map(|(word, _)| word)).join(" "),
            usual_order: 0.0,
            weights: String::new(),
            common_hashes: HashSet::default(),
        }
        .indexed();
        let (learnt, held) = lines.split_at(lines.len() * 4 / 5);
        profile.fit(learnt);
        let words = held.iter().flatten().filter(|token| token.kind == Kind::Word).count();
        profile.usual_order =
            held.iter().map(|line| profile.order(line)).sum::<f32>() / words.max(1) as f32;
        profile.fit(&lines);
        profile
    }

    /// Finds a language in JSON Lines of profiles, and parses that one alone.
    pub fn find(profiles: &str, lang: Lang) -> serde_json::Result<Option<Self>> {
        let start = format!("{{\"lang\":\"{lang}\"");
        let line = profiles.lines().find(|line| line.starts_with(&start));
        line.map(|line| serde_json::from_str(line).map(Self::indexed)).transpose()
    }

    pub fn stop_words(&self) -> impl Iterator<Item = &str> {
        self.common.split(' ').take(STOP_WORDS)
    }

    /// How much likelier the words' order is than a shuffle's, in nats. Comparing a line with itself
    /// takes out how familiar its words are. The last word stays, as it does in the best salad.
    pub fn order(&self, line: &[Token]) -> f32 {
        let weigh = |units: &[Unit]| {
            let weights = neighbours(units)
                .flatten()
                .filter_map(|at| self.weights.as_bytes().get(usize::from(at)));
            weights.map(|own| u64::from(*own)).sum::<u64>() as f32 / STEPS
        };
        let (mut units, mut rng) = (self.units(line), fastrand::Rng::with_seed(1));
        let (own, last) = (weigh(&units), units.len().saturating_sub(1));
        let shuffled = (0..TRIALS).map(|_| {
            rng.shuffle(&mut units[..last]);
            weigh(&units)
        });
        own - shuffled.sum::<f32>() / TRIALS as f32
    }

    fn fit(&mut self, lines: &[Vec<Token>]) {
        let weights = regress(lines.iter().map(|line| self.units(line)).collect());
        let char = |nats: f32| char::from((ZERO + STEPS * nats.clamp(-2.0, 2.0)).round() as u8);
        self.weights = weights.into_iter().map(char).collect();
    }

    fn indexed(self) -> Self {
        Self {
            common_hashes: self.common.split(' ').map(|word| hash(&sounds(word))).collect(),
            ..self
        }
    }

    fn units(&self, line: &[Token]) -> Vec<Unit> {
        let is_joined = |one: &Token, next: &Token| {
            let is_apart = |token: &Token| {
                token.text.starts_with(|char| is_unspaced(char) || "，、。".contains(char))
            };
            one.text.as_bytes().as_ptr_range().end == next.text.as_ptr()
                && !is_apart(next)
                && !is_apart(one)
        };
        let unit = |tokens: &[Token]| {
            let is_word = |token: &Token| token.kind != Kind::Mark;
            let first = tokens.iter().position(is_word).unwrap_or(0);
            let last = tokens.iter().rposition(is_word).unwrap_or(0);
            let own = self.view(tokens[first], tokens[last]);
            // After punctuation, the word before it says little.
            [own, tokens.get(last + 1).map_or(own, |mark| [role(mark.text); 5])]
        };
        line.chunk_by(is_joined).map(unit).collect()
    }

    fn view(&self, first: Token, last: Token) -> View {
        let lower =
            |token: Token| if token.kind == Kind::Number { "0".into() } else { sounds(token.text) };
        let word = lower(last);
        let ending = |count: usize| {
            hash(&word[word.char_indices().nth_back(count - 1).map_or(0, |(at, _)| at)..])
        };
        let start = if first == last { &word } else { &lower(first) };
        let start = hash(&start[..start.char_indices().nth(2).map_or(start.len(), |(at, _)| at)]);
        let capital = 1 + u64::from(first.text.starts_with(char::is_uppercase));
        let whole = Some(hash(&word)).filter(|whole| self.common_hashes.contains(whole));
        [whole.unwrap_or(capital), ending(1) ^ capital, ending(2), ending(3), start]
    }
}

/// For each two neighbours, a line's edges included, the indexes of their weights.
fn neighbours(units: &[Unit]) -> impl Iterator<Item = [u16; PAIRS.len()]> {
    const EDGE: &Unit = &[[0; 5]; 2];
    let pairs = [EDGE].into_iter().chain(units).zip(units.iter().chain([EDGE]));
    pairs.map(|([_, left], [right, _])| {
        std::array::from_fn(|at| {
            let mixed = left[PAIRS[at].0].rotate_left(21).wrapping_add(right[PAIRS[at].1])
                ^ (at as u64) << 40;
            (((mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) * WEIGHTS as u64) >> 32) as u16
        })
    })
}

/// By steps that are small enough never to overshoot.
fn regress(mut lines: Vec<Vec<Unit>>) -> Vec<f32> {
    let (mut rng, mut cases) = (fastrand::Rng::with_seed(1), Vec::new());
    for line in &mut lines {
        cases.extend(neighbours(line).map(|features| (features, 1.0)));
        for _ in 0..SHUFFLES {
            rng.shuffle(line);
            cases.extend(neighbours(line).map(|features| (features, -1.0 / SHUFFLES as f32)));
        }
    }
    let mut weights = vec![0f32; WEIGHTS];
    for _ in 0..ROUNDS {
        let mut steps = Vec::from_iter(weights.iter().map(|weight| (-DECAY * weight, DECAY)));
        for (features, share) in &cases {
            let nats: f32 = features.iter().map(|at| weights[usize::from(*at)]).sum();
            let error = share / (1.0 + (share.signum() * nats).exp());
            for at in features {
                let (slope, curve) = &mut steps[usize::from(*at)];
                (*slope, *curve) =
                    (*slope + error, *curve + share.abs() * PAIRS.len() as f32 / 5.0);
            }
        }
        weights.iter_mut().zip(steps).for_each(|(weight, (slope, curve))| *weight += slope / curve);
    }
    weights
}

/// In lower case, and with an Ethiopic syllable as its consonant and its vowel, which endings change.
fn sounds(word: &str) -> String {
    if !word.starts_with(|char| ('ሀ'..='ፗ').contains(&char)) {
        return word.to_lowercase();
    }
    word.chars()
        .flat_map(|char| [char as u32 & !7, char as u32 & 7])
        .filter_map(char::from_u32)
        .collect()
}

/// Sources differ in which marks they use for these.
fn role(mark: &str) -> u64 {
    !u64::from(if ends_with_stop(mark) {
        1u8
    } else if ",，、،፣;；؛፤:：".contains(mark) {
        2
    } else {
        3
    })
}

fn hash(text: &str) -> u64 {
    xxh3_64(text.as_bytes())
}
