//! The score: how likely a candidate is to be right, as a fixed function of local evidence.

use serde::Serialize;

use crate::draft::Draft;
use crate::neighbours::NEIGHBOURS;
use crate::state::{Context, Members, Neighbour};
use crate::{Direction, Id, cognates, text};

/// Pairs are listed from this score on, unless the user says otherwise.
pub const DEFAULT_MIN_SCORE: f64 = 0.5;
/// Doubtful pairs are stored too, down to this score, for users who want recall.
pub const STORED_MIN_SCORE: f64 = 0.2;

/// About what unrelated sentences reach as nearest neighbours in a pool of thousands.
const BACKGROUND_COSINE: f32 = 0.35;
const BACKGROUND_OVERLAP: f32 = 0.1;

/// How a candidate stands among its sentences' neighbours.
pub(crate) struct Standing {
    cosine: f32,
    /// The ratio margin, as published.
    pub margin: f32,
    /// The same, with neighbours no farther than unrelated text is in any large pool. In a small
    /// pool the plain margin makes anything look good.
    pub floored_margin: f32,
    /// The cosine less that of each side's nearest rival, averaged.
    lead: f32,
    /// How much spelling the rivals share. Related languages share much by chance.
    rival_overlap: f32,
    /// All its sentences are on snippets.
    loose: bool,
}

/// The terms of the score's logistic model, in the order of [`WEIGHTS`].
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Evidence([f32; WEIGHTS.len()]);

/// Fitted to LaBSE by `tests/bench/fit_score.py`.
const WEIGHTS: [f32; 25] = [
    -3.73,  // constant
    7.65,   // floored margin, less one
    16.65,  // lead
    -10.77, // lead of a short text, which one shared word gives it
    7.94,   // cosine beyond 0.7, which few but translations reach, however close the rivals
    -5.27,  // shared spelling, beyond the rivals': a copied name raises the cosine too
    3.33,   // the same, where the rivals show that the languages are related
    -1.06,  // how related they are
    5.8,    // cognates in order
    -1.12,  // the same in a short text
    -1.36,  // both pages are snippets: no text around the pair fails to match
    -20.0,  // text left untranslated
    -20.0,  // words in another script than the language's
    -4.18,  // log ratio of sizes, beyond what any translation has
    -1.53,  // share of numbers that disagree, where both sides have some
    -1.29,  // numbers on one side only
    -0.11,  // numbers that agree
    -0.76,  // shortness
    0.8,    // adjacent beads
    0.99,   // coverage of the pages
    6.88,   // its square, since pages on one subject have some by chance
    -1.35,  // merged
    6.35,   // given as a pair
    -4.55,  // cosine of a given pair
    3.04,   // shortness of a given pair
];

impl Standing {
    /// `aside` does not count as a neighbour.
    pub fn of(
        draft: &Draft,
        direction: Direction,
        members: &Members,
        cosine: f32,
        aside: Option<Id>,
    ) -> Self {
        let (mut plain, mut floored, mut rival, mut rival_overlap) = (0.0, 0.0, 0.0, 0.0);
        for side in &members.0 {
            let share = 0.5 / side.len() as f32;
            for id in side {
                let all = draft.side(*id, direction).neighbours.iter();
                let neighbours = all.filter(|other| Some(other.id) != aside);
                // The list has only the sketches' cosine for the candidate's own sentences.
                let is_own = |id| draft.is_sketched(direction) && members.has(id);
                let cosines = neighbours
                    .clone()
                    .map(|other| if is_own(other.id) { cosine } else { other.cosine });
                plain += share * mean(cosines.clone()).unwrap_or(cosine);
                let padded = cosines.chain([0.0; NEIGHBOURS]).take(NEIGHBOURS);
                floored += share * padded.map(|cosine| cosine.max(BACKGROUND_COSINE)).sum::<f32>()
                    / NEIGHBOURS as f32;
                let rivals = neighbours.filter(|other: &&Neighbour| !members.has(other.id));
                let nearest = rivals.clone().next().map_or(0.0, |other| other.cosine);
                rival += share * nearest.max(BACKGROUND_COSINE);
                let overlap = mean(rivals.map(|other| other.overlap)).unwrap_or(BACKGROUND_OVERLAP);
                rival_overlap += share * overlap;
            }
        }
        let is_snippet = |id| draft.nodes[id].places.first().is_some_and(|place| place.snippet);
        Self {
            cosine,
            loose: members.ids().all(is_snippet),
            margin: cosine / f32::max(plain, 0.01),
            floored_margin: cosine / floored,
            lead: cosine - rival,
            rival_overlap,
        }
    }

    /// Neither better nor worse than its rivals, for a judgement that must not depend on the pool.
    pub fn alone(cosine: f32) -> Self {
        Self {
            cosine,
            margin: 1.0,
            floored_margin: 1.0,
            lead: 0.0,
            rival_overlap: BACKGROUND_OVERLAP,
            loose: false,
        }
    }
}

impl Evidence {
    pub(crate) fn mined(
        draft: &Draft,
        members: &Members,
        texts: &[String; 2],
        standing: &Standing,
        context: Context,
    ) -> Self {
        let texts = texts.each_ref().map(String::as_str);
        let sizes = texts.map(|text| text::size(text) as f32);
        let [left, right] = texts.map(text::numbers);
        let (shared, fewer) = (left.intersection(&right).count(), left.len().min(right.len()));
        let shortness = (1.0 - sizes[0].min(sizes[1]) / 60.0).max(0.0);
        let size_gap = (text::log_size(sizes[0]) - text::log_size(sizes[1])).abs();
        let foreign = [0, 1].map(|side| {
            text::foreign_share(texts[side], draft.nodes[members.0[side][0]].space.lang)
        });
        let overlap = text::overlap(texts);
        let cognates = if overlap > BACKGROUND_OVERLAP { cognates::likeness(texts) } else { 0.0 };
        let cognates = (4.0 * (cognates - 0.05)).clamp(0.0, 1.0);
        let overlap = (overlap - standing.rival_overlap).clamp(-0.1, 0.4);
        let kinship = (standing.rival_overlap / BACKGROUND_OVERLAP - 0.5).clamp(0.0, 1.0);
        // In pages that translate each other, position settles what a margin can't: templated
        // sentences depress each other's margins.
        let doubt = 1.0 - context.coverage;
        Self([
            1.0,
            doubt * (standing.floored_margin.min(2.0) - 1.0),
            doubt * standing.lead,
            doubt * standing.lead * shortness,
            doubt * (standing.cosine - 0.7).max(0.0),
            doubt * overlap,
            doubt * (overlap - 0.1) * kinship,
            doubt * kinship,
            doubt * cognates,
            doubt * cognates * shortness,
            f32::from(standing.loose),
            doubt * (text::untranslated_share(texts) - 0.1).clamp(0.0, 0.15),
            doubt * (foreign[0].max(foreign[1]) - 0.15).clamp(0.0, 0.15),
            (1.0 - shortness) * (size_gap - 0.1).clamp(0.0, 1.5),
            (fewer - shared) as f32 / fewer.max(1) as f32,
            f32::from(left.is_empty() != right.is_empty()),
            doubt * shared.min(2) as f32,
            shortness,
            context.adjacent,
            context.coverage,
            context.coverage.powi(2),
            f32::from(members.ids().count() > 2),
            0.0,
            0.0,
            0.0,
        ])
    }

    /// Someone has said that these translate each other, so less evidence is needed.
    pub(crate) fn given(
        draft: &Draft,
        members: &Members,
        texts: &[String; 2],
        standing: &Standing,
    ) -> Self {
        let Self(mut terms) = Self::mined(draft, members, texts, standing, Context::default());
        let [.., shortness, _, _, _, _, given, cosine, given_shortness] = &mut terms;
        (*given, *cosine, *given_shortness) = (1.0, standing.cosine, *shortness);
        Self(terms)
    }

    pub(crate) fn log_odds(&self) -> f32 {
        self.0.iter().zip(WEIGHTS).map(|(term, weight)| term * weight).sum()
    }

    pub(crate) fn score(&self) -> f64 {
        1.0 / (1.0 + f64::from(-self.log_odds()).exp())
    }
}

fn mean(values: impl Iterator<Item = f32>) -> Option<f32> {
    let (sum, count) = values.fold((0.0, 0), |(sum, count), value| (sum + value, count + 1));
    (count > 0).then(|| sum / count as f32)
}
