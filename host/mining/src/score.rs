//! The score: how likely a candidate is to be right, as a fixed function of local evidence.

use sangam_sdk::Lang;
use serde::Serialize;

use crate::draft::Draft;
use crate::neighbours::NEIGHBOURS;
use crate::state::{Context, Members, Neighbour};
use crate::{Direction, Id, Rules, cognates, text};

/// Pairs are listed from this score on, unless the user says otherwise.
pub const DEFAULT_MIN_SCORE: f64 = 0.5;
/// Doubtful pairs are stored too, down to this score, for users who want recall.
pub const STORED_MIN_SCORE: f64 = 0.2;

/// About what unrelated sentences reach as nearest neighbours in a pool of thousands.
const BACKGROUND_COSINE: f32 = 0.35;
const BACKGROUND_OVERLAP: f32 = 0.1;
/// The usual cosine of a translation where the encoder is strong, and where it is weak.
const STRONG_COSINE: f32 = 0.86;
const WEAK_COSINE: f32 = 0.51;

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

/// What the score's logistic model is given.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Evidence {
    /// In the order of [`WEIGHTS`].
    terms: [f32; WEIGHTS.len()],
    /// From 0 to 1: how badly the encoder reads the two languages.
    weakness: f32,
}

/// Each term's weight where the encoder is strong, and where it is weak. There a low cosine says
/// little against a pair, so spelling, size, numbers and position count for more. Fitted to LaBSE by
/// `tests/bench/fit_score.py`.
#[allow(clippy::approx_constant, reason = "a fitted weight may come near one")]
const WEIGHTS: [[f32; 2]; 26] = [
    [-4.59, -5.13], // constant
    [8.53, 2.52],   // floored margin, less one
    [17.47, 18.22], // lead
    [-8.29, -7.74], // lead of a short text, which one shared word gives it
    [7.72, 4.33],   // cosine beyond 0.7, which few but translations reach, however close the rivals
    [-3.86, 9.53],  // cosine short of 0.7, in a long text
    [-6.3, 2.65],   // shared spelling, beyond the rivals': a copied name raises the cosine too
    [4.4, 6.28],    // the same, where the rivals show that the languages are related
    [-0.26, -0.2],  // how related they are
    [6.23, 12.04],  // cognates in order
    [-1.37, -1.26], // the same in a short text
    [-1.23, 0.5],   // both pages are snippets: no text around the pair fails to match
    [-20.0, -20.0], // text left untranslated
    [-20.0, -20.0], // words in another script than the language's
    [-3.34, -7.15], // log ratio of sizes, beyond what any translation has
    [-1.41, -3.53], // share of numbers that disagree, where both sides have some
    [-1.35, -2.13], // numbers on one side only
    [-0.47, 0.18],  // numbers that agree
    [-0.73, -1.19], // shortness
    [0.57, 2.57],   // adjacent beads
    [1.58, 12.04],  // coverage of the pages
    [7.64, -5.82],  // its square, since pages on one subject have some by chance
    [-1.19, -2.66], // merged
    [5.25, 3.85],   // given as a pair
    [-3.59, 6.68],  // cosine of a given pair
    [4.88, 3.01],   // shortness of a given pair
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
        let langs = members.0.each_ref().map(|side| draft.nodes[side[0]].space.lang);
        let foreign = [0, 1].map(|side| text::foreign_share(texts[side], langs[side]));
        let overlap = text::overlap(texts);
        let cognates = if overlap > BACKGROUND_OVERLAP { cognates::likeness(texts) } else { 0.0 };
        let cognates = (4.0 * (cognates - 0.05)).clamp(0.0, 1.0);
        let overlap = (overlap - standing.rival_overlap).clamp(-0.1, 0.4);
        let kinship = (standing.rival_overlap / BACKGROUND_OVERLAP - 0.5).clamp(0.0, 1.0);
        // In pages that translate each other, position settles what a margin can't: templated
        // sentences depress each other's margins.
        let doubt = 1.0 - context.coverage;
        let terms = [
            1.0,
            doubt * (standing.floored_margin.min(2.0) - 1.0),
            doubt * standing.lead,
            doubt * standing.lead * shortness,
            doubt * (standing.cosine - 0.7).max(0.0),
            (1.0 - shortness) * (0.7 - standing.cosine).max(0.0),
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
        ];
        Self { terms, weakness: weakness(draft.rules, langs) }
    }

    /// Someone has said that these translate each other, so less evidence is needed.
    pub(crate) fn given(
        draft: &Draft,
        members: &Members,
        texts: &[String; 2],
        standing: &Standing,
    ) -> Self {
        let mut evidence = Self::mined(draft, members, texts, standing, Context::default());
        let [.., shortness, _, _, _, _, given, cosine, given_shortness] = &mut evidence.terms;
        (*given, *cosine, *given_shortness) = (1.0, standing.cosine, *shortness);
        evidence
    }

    pub(crate) fn log_odds(&self) -> f32 {
        let weights = WEIGHTS.map(|[strong, weak]| strong + self.weakness * (weak - strong));
        self.terms.iter().zip(weights).map(|(term, weight)| term * weight).sum()
    }

    pub(crate) fn score(&self) -> f64 {
        1.0 / (1.0 + f64::from(-self.log_odds()).exp())
    }
}

/// The first steps down from a strong language matter most.
fn weakness(rules: &Rules, langs: [Lang; 2]) -> f32 {
    let measured = langs.iter().filter_map(|lang| rules.usual_cosines.get(lang));
    let shortfall: f32 = measured.map(|usual| (STRONG_COSINE - usual).max(0.0)).sum();
    (shortfall / (STRONG_COSINE - WEAK_COSINE)).min(1.0).sqrt()
}

fn mean(values: impl Iterator<Item = f32>) -> Option<f32> {
    let (sum, count) = values.fold((0.0, 0), |(sum, count), value| (sum + value, count + 1));
    (count > 0).then(|| sum / count as f32)
}
