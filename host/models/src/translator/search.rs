//! Chooses tokens: greedily, by beam search or by sampling. A sentence leaves the batch when it ends.
//!
//! Beam search is that of `transformers` with `early_stopping`: it goes on until as many hypotheses
//! have ended as there are beams, and takes the one with the best mean log probability.

use anyhow::{Result, ensure};
use sangam_sdk::host::{Decoding, Sampling};

use super::config::Config;
use crate::onnx::Output;

/// On either side.
pub const MAX_TOKENS: usize = 1024;

#[derive(Clone)]
pub struct Source {
    pub tokens: Vec<u32>,
    /// The token that the translation starts with.
    pub forced: Option<u32>,
    /// The stretches of its text that the vocabulary lacks.
    pub unknown: Vec<String>,
    /// A translation may have this only as often as that. So where the vocabulary lacks a letter,
    /// the model finds other words.
    pub unknown_token: Option<u32>,
    pub seed: u64,
}

/// A row for each hypothesis.
#[derive(Default)]
pub struct Step {
    pub position: usize,
    /// Its last token, the row that it goes on from, and its place in the batch.
    pub tokens: Vec<u32>,
    pub parents: Vec<i64>,
    pub sources: Vec<i64>,
    /// How many next tokens are wanted for each.
    pub count: usize,
}

pub trait Decoder {
    /// For each row, the log probabilities of its likeliest next tokens, and those tokens.
    fn step(&mut self, step: &Step) -> Result<[Output; 2]>;
}

struct Hypothesis {
    tokens: Vec<u32>,
    score: f32,
    /// In the last step.
    row: usize,
}

struct Search<'a> {
    source: &'a Source,
    /// Best first.
    live: Vec<Hypothesis>,
    ended: Vec<(f32, Vec<u32>)>,
    rng: fastrand::Rng,
}

/// The tokens of each translation, or `None` for one that did not end.
pub fn run(
    mut decoder: impl Decoder,
    sources: &[&Source],
    config: &Config,
    decoding: &Decoding,
) -> Result<Vec<Option<Vec<u32>>>> {
    let mut searches = Vec::from_iter(sources.iter().enumerate().map(|(row, source)| Search {
        source,
        live: vec![Hypothesis { tokens: Vec::new(), score: 0.0, row }],
        ended: Vec::new(),
        rng: fastrand::Rng::with_seed(source.seed),
    }));
    // Twice the beams, so that enough go on however many end.
    let count = decoding.sampling.map_or(2 * decoding.beams, |sampling| sampling.top_k) as usize;
    for position in 0..config.positions.min(MAX_TOKENS) {
        let mut step = Step { position, count, ..Step::default() };
        for (search, source) in searches.iter_mut().zip(0..) {
            for hypothesis in &mut search.live {
                step.parents.push(hypothesis.row as i64);
                hypothesis.row = step.tokens.len();
                step.tokens.push(hypothesis.tokens.last().copied().unwrap_or(config.start));
                step.sources.push(source);
            }
        }
        if step.tokens.is_empty() {
            break;
        }
        let [scores, tokens] = decoder.step(&step)?;
        let (scores, tokens) = (scores.read::<f32>()?, tokens.read::<i64>()?);
        ensure!(
            !scores.iter().any(|score| score.is_nan()),
            "the translator's scores are not numbers; if its weights are sound, set precision = \"float32\""
        );
        let count = tokens.len() / step.tokens.len();
        let choices = |row: usize, banned: Option<u32>| {
            let tokens = tokens[row * count..][..count].iter().map(|token| *token as u32);
            let all = scores[row * count..].iter().copied().zip(tokens);
            Vec::from_iter(all.filter(|(_, token)| count == 1 || Some(*token) != banned))
        };
        for search in searches.iter_mut().filter(|search| !search.live.is_empty()) {
            let mut candidates = Vec::new();
            for (parent, hypothesis) in search.live.iter().enumerate() {
                let banned = search.source.unknown_token.filter(|unknown| {
                    hypothesis.tokens.iter().filter(|own| *own == unknown).count()
                        >= search.source.unknown.len()
                });
                let choices = match (search.source.forced, &decoding.sampling) {
                    (Some(forced), _) if position == 0 => vec![(0.0, forced)],
                    (_, Some(sampling)) => {
                        vec![draw(&choices(hypothesis.row, banned), sampling, &mut search.rng)]
                    }
                    _ => choices(hypothesis.row, banned),
                };
                let candidate = |(score, token)| (hypothesis.score + score, parent, token);
                candidates.extend(choices.into_iter().map(candidate));
            }
            search.advance(candidates, decoding.beams as usize, config.end);
        }
    }
    let best = |search: Search| search.ended.into_iter().max_by(|a, b| a.0.total_cmp(&b.0));
    Ok(searches.into_iter().map(|search| Some(best(search)?.1)).collect())
}

impl Search<'_> {
    /// A candidate is a score, a place in `live`, and a token.
    fn advance(&mut self, mut candidates: Vec<(f32, usize, u32)>, beams: usize, end: u32) {
        candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut next = Vec::new();
        for (rank, (score, parent, token)) in candidates.into_iter().enumerate() {
            let Hypothesis { tokens, row, .. } = &self.live[parent];
            if token != end && next.len() < beams {
                next.push(Hypothesis { tokens: [tokens, &[token][..]].concat(), score, row: *row });
            } else if token == end && rank < beams {
                self.ended.push((score / (tokens.len() + 1) as f32, tokens.clone()));
            }
        }
        let is_lost = |best: &Hypothesis| is_lost(&best.tokens, self.source.tokens.len());
        if self.ended.len() >= beams || next.first().is_some_and(is_lost) {
            next.clear();
        }
        self.live = next;
    }
}

/// Whether a translation is far longer than any would be, or rather long and going round.
fn is_lost(tokens: &[u32], source: usize) -> bool {
    let repeats = |period: usize| {
        let tail = &tokens[tokens.len() - (4 * period).max(16)..];
        tail.iter().zip(&tail[period..]).all(|(a, b)| a == b)
    };
    // A language that the vocabulary was not made for is spelt nearly letter by letter.
    tokens.len() > 5 * source + 32
        || (tokens.len() > source * 3 / 2 + 16 && (1..=tokens.len() / 4).any(repeats))
}

/// `choices` are the `top_k` likeliest, likeliest first.
fn draw(choices: &[(f32, u32)], sampling: &Sampling, rng: &mut fastrand::Rng) -> (f32, u32) {
    let mut total = 0.0;
    let running = Vec::from_iter(choices.iter().map(|(score, _)| {
        total += ((score - choices[0].0) / sampling.temperature).exp();
        total
    }));
    let last = running.partition_point(|sum| *sum < sampling.top_p * total).min(choices.len() - 1);
    let point = rng.f32() * running[last];
    choices[running.partition_point(|sum| *sum <= point).min(last)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draws_follow_the_nucleus() {
        let choices = [0.5f32, 0.25, 0.15, 0.1].map(f32::ln);
        let choices = Vec::from_iter(choices.into_iter().zip(0..));
        for (top_p, temperature, expected) in [
            (1.0, 1.0, [0.5, 0.25, 0.15, 0.1]),
            (0.7, 1.0, [0.667, 0.333, 0.0, 0.0]),
            (1.0, 0.5, [0.725, 0.181, 0.065, 0.029]),
        ] {
            let sampling = Sampling { top_k: 4, top_p, temperature, seed: 0 };
            let (mut rng, mut shares) = (fastrand::Rng::with_seed(1), [0f32; 4]);
            for _ in 0..20_000 {
                shares[draw(&choices, &sampling, &mut rng).1 as usize] += 1.0 / 20_000.0;
            }
            assert!(shares.iter().zip(expected).all(|(a, b)| (a - b).abs() < 0.01), "{shares:?}");
        }
    }

    #[test]
    fn a_loop_is_given_up_before_the_limit() {
        let varied = Vec::from_iter(0..60);
        assert!(!is_lost(&varied, 10));
        assert!(is_lost(&[&varied[..20], &[7, 8, 9].repeat(6)].concat(), 10));
        assert!(!is_lost(&[7, 8, 9].repeat(6), 18));
    }
}
