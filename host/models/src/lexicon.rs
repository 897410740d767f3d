//! Learns which words translate each other from sentence pairs alone, in any language.
//!
//! It is `sangam_text::links::chances` fitted by EM over stems. Both directions count only what they
//! agree on, so a rare word doesn't collect its whole sentence.

use foldhash::HashMap;
use rayon::prelude::*;
use sangam_text::links::{Aligned, LEAST_CHANCE, SAME_STEM, chances, stem};

const ROUNDS: usize = 6;
/// The pairs that are worked on at once.
const PIECE: usize = 4096;
/// A link with less chance is not counted, which keeps the table small.
const NEGLIGIBLE: f32 = 1e-4;

/// Fills in the links of `pairs`.
pub fn align(pairs: &mut [Aligned]) {
    let mut numbers = HashMap::<String, u32>::default();
    let mut number = |word: &String| {
        let next = numbers.len() as u32;
        *numbers.entry(stem(word)).or_insert(next)
    };
    let stems = Vec::from_iter(pairs.iter().map(|pair| {
        pair.words.each_ref().map(|words| Vec::from_iter(words.iter().map(&mut number)))
    }));
    let mut table = HashMap::<[u32; 2], [f32; 2]>::default();
    let weigh = |table: &HashMap<_, [f32; 2]>, [rows, columns]: &[Vec<u32>; 2]| {
        let floor = if table.is_empty() { 0.01 } else { 1e-6 };
        chances([rows.len(), columns.len()], |row, column| {
            let same = if rows[row] == columns[column] { SAME_STEM } else { 0.0 };
            table.get(&[rows[row], columns[column]]).unwrap_or(&[floor; 2]).map(|own| own + same)
        })
    };
    for _ in 0..ROUNDS {
        let mut counts = HashMap::<[u32; 2], f32>::default();
        for piece in stems.chunks(PIECE) {
            let tables: Vec<_> = piece.par_iter().map(|pair| weigh(&table, pair)).collect();
            for ([rows, columns], chances) in piece.iter().zip(tables) {
                let cells =
                    rows.iter().flat_map(|row| columns.iter().map(|column| [*row, *column]));
                for (cell, chance) in cells.zip(chances).filter(|(_, chance)| *chance > NEGLIGIBLE)
                {
                    *counts.entry(cell).or_default() += chance.sqrt();
                }
            }
        }
        let mut totals = [(); 2].map(|()| vec![1.0; numbers.len()]);
        let mut counts = Vec::from_iter(counts);
        // Sums of floats depend on their order.
        counts.par_sort_unstable_by_key(|(cell, _)| *cell);
        for (cell, count) in &counts {
            (0..2).for_each(|side| totals[side][cell[side] as usize] += count);
        }
        let shares = |(cell, count): ([u32; 2], f32)| {
            (cell, [0, 1].map(|side| count / totals[side][cell[side] as usize]))
        };
        table = counts.into_iter().map(shares).collect();
    }
    pairs
        .par_iter_mut()
        .zip(&stems)
        .for_each(|(pair, stems)| pair.link(&weigh(&table, stems), LEAST_CHANCE));
}
