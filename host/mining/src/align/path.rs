//! The best path through two lists of vectors, by dynamic programming.

use std::ops::Range;

use crate::state::Context;
use crate::{dot, rounded};

/// How many sentences of each page a match may take.
const SHAPES: [(usize, usize); 5] = [(1, 1), (1, 2), (2, 1), (1, 3), (3, 1)];
/// A match gains what its cosine has above this.
const LEAST_COSINE: f32 = 0.3;
/// Summed vectors drift towards the average of all text, which flatters any merge.
const MERGE_COST: f32 = 0.02;
/// For each unit of squared log ratio between the two sides' sizes.
const SIZE_COST: f32 = 0.1;
/// A match that gains this much is full support for its neighbours.
const SURE_GAIN: f32 = 0.35;
/// What translations are taken to have until the pages show otherwise.
const USUAL_COSINE: f32 = 0.8;
/// Shares of the pages' usual cosine over which context goes from counting for nothing to in full.
const ALIKE: Range<f32> = 0.45..0.75;

pub struct Unit<'a> {
    pub vector: &'a [f32],
    pub size: f32,
    /// It may merge with the unit before it.
    pub continues: bool,
}

pub struct Match {
    pub spans: [Range<usize>; 2],
    pub cosine: f32,
    pub context: Context,
    gain: f32,
}

pub fn align(src: &[Unit], tgt: &[Unit]) -> Vec<Match> {
    let table = Table::new(src, tgt);
    let width = tgt.len() + 1;
    let mut best = vec![0f32; (src.len() + 1) * width];
    let mut steps = vec![(0u8, 0u8); best.len()];
    for i in 1..=src.len() {
        for j in 1..=tgt.len() {
            let (up, left) = (best[(i - 1) * width + j], best[i * width + j - 1]);
            let mut choice = if up >= left { (up, (1, 0)) } else { (left, (0, 1)) };
            for shape in SHAPES {
                if let Some((_, gain)) = table.judge(i, j, shape) {
                    let total = best[(i - shape.0) * width + j - shape.1] + gain;
                    if total > choice.0 {
                        choice = (total, (shape.0 as u8, shape.1 as u8));
                    }
                }
            }
            (best[i * width + j], steps[i * width + j]) = choice;
        }
    }

    let mut matches = Vec::new();
    let (mut i, mut j) = (src.len(), tgt.len());
    while i > 0 && j > 0 {
        let shape = (usize::from(steps[i * width + j].0), usize::from(steps[i * width + j].1));
        if shape.0 > 0 && shape.1 > 0 {
            let (cosine, gain) = table.judge(i, j, shape).expect("it was chosen");
            matches.push(Match {
                spans: [i - shape.0..i, j - shape.1..j],
                cosine: rounded(cosine),
                context: Context::default(),
                gain,
            });
        }
        (i, j) = (i - shape.0, j - shape.1);
    }
    matches.reverse();
    add_context(&mut matches, [src, tgt]);
    matches
}

/// Two different articles of one site share their menus and teasers, and those align. So coverage
/// goes by size, and context speaks only for a match whose cosine is like the others'.
fn add_context(matches: &mut [Match], pages: [&[Unit]; 2]) {
    let size = |units: &[Unit]| units.iter().map(|unit| unit.size).sum::<f32>();
    let shorter = usize::from(size(pages[1]) < size(pages[0]));
    let support = |found: &Match| (found.gain / SURE_GAIN).min(1.0);
    let covered =
        |found: &Match| support(found) * size(&pages[shorter][found.spans[shorter].clone()]);
    let (total_covered, page_size) =
        (matches.iter().map(covered).sum::<f32>(), size(pages[shorter]));
    // Text that stands unchanged on both pages says nothing about how alike translations are.
    let weight = |found: &Match| if found.cosine < 0.999 { support(found).powi(2) } else { 0.0 };
    let weighted: f32 = matches.iter().map(|found| weight(found) * found.cosine).sum();
    let usual = (USUAL_COSINE + weighted) / (1.0 + matches.iter().map(weight).sum::<f32>());
    let closeness = |before: &Match, after: &Match| {
        let skipped: usize =
            [0, 1].map(|side| after.spans[side].start - before.spans[side].end).iter().sum();
        1.0 / (1 + skipped) as f32
    };
    for k in 0..matches.len() {
        let found = &matches[k];
        let before =
            matches[..k].last().map_or(0.0, |before| support(before) * closeness(before, found));
        let after =
            matches.get(k + 1).map_or(0.0, |after| support(after) * closeness(found, after));
        let likeness =
            ((found.cosine / usual - ALIKE.start) / (ALIKE.end - ALIKE.start)).clamp(0.0, 1.0);
        matches[k].context = Context {
            adjacent: rounded(likeness * (before + after)),
            coverage: rounded(likeness * (total_covered - covered(found)) / page_size),
        };
    }
}

/// Cosines between runs of sentences. A run's vector is the sum of its sentences', weighted by size,
/// so a merge needs no call to the encoder.
struct Table<'a> {
    src: &'a [Unit<'a>],
    tgt: &'a [Unit<'a>],
    cosines: Vec<f32>,
    /// For each page, by a run's last sentence and its length less one.
    runs: [Vec<[Option<Run>; 3]>; 2],
}

#[derive(Clone, Copy)]
struct Run {
    norm: f32,
    log_size: f32,
}

impl<'a> Table<'a> {
    fn new(src: &'a [Unit], tgt: &'a [Unit]) -> Self {
        let cosines =
            src.iter().flat_map(|a| tgt.iter().map(|b| dot(a.vector, b.vector))).collect();
        let run = |units: &[Unit]| {
            let products = units.iter().flat_map(|a| {
                units.iter().map(|b| a.weight() * b.weight() * dot(a.vector, b.vector))
            });
            let size: f32 = units.iter().map(|unit| unit.size).sum();
            Run { norm: products.sum::<f32>().sqrt(), log_size: crate::text::log_size(size) }
        };
        let runs = [src, tgt].map(|units| {
            let ending_at = |last: usize| {
                [0, 1, 2].map(|more| {
                    let units = &units[last.checked_sub(more)?..=last];
                    units[1..].iter().all(|unit| unit.continues).then(|| run(units))
                })
            };
            (0..units.len()).map(ending_at).collect()
        });
        Self { src, tgt, cosines, runs }
    }

    /// The cosine and the gain of the match of this shape that ends before `i` and `j`.
    fn judge(&self, i: usize, j: usize, shape: (usize, usize)) -> Option<(f32, f32)> {
        let (ours, theirs) = (self.runs[0][i - 1][shape.0 - 1]?, self.runs[1][j - 1][shape.1 - 1]?);
        let cells = (i - shape.0..i).flat_map(|a| (j - shape.1..j).map(move |b| (a, b)));
        let product: f32 = cells
            .map(|(a, b)| {
                self.src[a].weight() * self.tgt[b].weight() * self.cosines[a * self.tgt.len() + b]
            })
            .sum();
        let cosine = (product / (ours.norm * theirs.norm)).min(1.0);
        let costs = MERGE_COST * (shape.0 + shape.1 - 2) as f32
            + SIZE_COST * (ours.log_size - theirs.log_size).powi(2);
        Some((cosine, cosine - LEAST_COSINE - costs))
    }
}

impl Unit<'_> {
    fn weight(&self) -> f32 {
        self.size.sqrt()
    }
}
