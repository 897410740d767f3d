//! The score: how likely a candidate is to be right, as a fixed function of local evidence.

use serde::Serialize;

use crate::state::Context;
use crate::text;

/// Pairs are listed from this score on, unless the user says otherwise.
pub const DEFAULT_MIN_SCORE: f64 = 0.5;
/// Doubtful pairs are stored too, down to this score, for users who want recall.
pub const STORED_MIN_SCORE: f64 = 0.2;

/// How a candidate's cosine stands among its sentences' neighbours.
pub(crate) struct Standing {
    pub cosine: f32,
    /// The ratio margin, as published.
    pub margin: f32,
    /// The same, with neighbours no farther than unrelated text is in any large pool. In a small
    /// pool the plain margin makes anything look good.
    pub floored_margin: f32,
    /// The cosine less that of each side's nearest rival, averaged.
    pub lead: f32,
}

/// The terms of the score's logistic model, in the order of [`WEIGHTS`].
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Evidence([f32; WEIGHTS.len()]);

/// Fitted to LaBSE by `tests/bench/fit_score.py`.
const WEIGHTS: [f32; 11] = [
    -4.14,  // constant
    9.24,   // floored margin, less one
    5.81,   // lead
    -14.93, // squared log ratio of sizes
    -2.24,  // share of numbers that disagree, where both sides have some
    -1.79,  // numbers on one side only
    -2.57,  // shortness
    1.46,   // adjacent beads
    7.56,   // coverage of the pages
    -1.83,  // merged
    11.31,  // cosine beyond 0.7, which few but translations reach, however close the rivals
];

impl Evidence {
    pub(crate) fn new(
        texts: [&str; 2],
        standing: &Standing,
        context: Context,
        merged: bool,
    ) -> Self {
        let sizes = texts.map(|text| text::size(text) as f32);
        let [left, right] = texts.map(text::numbers);
        let (shared, fewer) = (left.intersection(&right).count(), left.len().min(right.len()));
        let shortness = (1.0 - sizes[0].min(sizes[1]) / 60.0).max(0.0);
        // In pages that translate each other, position settles what a margin can't: templated
        // sentences depress each other's margins.
        let doubt = 1.0 - context.coverage;
        Self([
            1.0,
            doubt * (standing.floored_margin.min(2.0) - 1.0),
            doubt * standing.lead,
            (1.0 - shortness)
                * (text::log_size(sizes[0]) - text::log_size(sizes[1])).powi(2).min(2.0),
            (fewer - shared) as f32 / fewer.max(1) as f32,
            f32::from(left.is_empty() != right.is_empty()),
            shortness,
            context.adjacent,
            context.coverage,
            f32::from(merged),
            doubt * (standing.cosine - 0.7).max(0.0),
        ])
    }

    pub(crate) fn log_odds(&self) -> f32 {
        self.0.iter().zip(WEIGHTS).map(|(term, weight)| term * weight).sum()
    }

    pub(crate) fn score(&self) -> f64 {
        1.0 / (1.0 + f64::from(-self.log_odds()).exp())
    }
}
