//! The product with AVX2 alone.
//!
//! The usual way widens every two products to 32 bits, which takes as long as making them. Here a
//! run of them is summed in 16 bits first, less what the row's mean byte gives, so that the sum lies
//! near zero. A checksum finds the few rows in which one overflowed all the same, and those are
//! done again in the usual way.

use std::arch::x86_64::*;
use std::array::from_fn;
use std::hint::black_box;

use super::ROWS;

/// The columns of a panel, and how many rows of weights one step takes.
const PANEL: usize = 16;
const GROUP: usize = 4;
/// Steps between widenings.
const RUN: usize = 16;
/// So many runs stay in the second-level cache while all rows pass, and the next are fetched.
const BLOCK: usize = 96;
/// For each run.
const FETCHES: usize = 8;

/// For each column of a panel, a group of weights.
type Line = [i8; PANEL * GROUP];
/// The weights of a run, then their sums, negated: two of 16 bits for each column.
type Run = [Line; RUN + 1];

/// The panels, then for each row of weights its checksum by [`factors`].
pub fn pack(weights: &[i8], width: usize) -> Option<Vec<i8>> {
    let depth = Some(weights.len() / width).filter(|depth| depth % (RUN * GROUP) == 0)?;
    let weight = |row, column| if column < width { weights[row * width + column] } else { 0 };
    let mut packed = Vec::new();
    for left in (0..width).step_by(PANEL) {
        for top in (0..depth).step_by(RUN * GROUP) {
            let mut sums = [0i16; 2 * PANEL];
            for top in (top..).step_by(GROUP).take(RUN) {
                let line: Line = from_fn(|at| weight(top + at % GROUP, left + at / GROUP));
                line.iter().enumerate().for_each(|(at, own)| sums[at / 2] -= i16::from(*own));
                packed.extend(line);
            }
            packed.extend(bytemuck::cast_slice::<_, i8>(&sums));
        }
    }
    let factors = factors(width);
    for row in weights.chunks(width) {
        packed.extend(dot(row, factors.iter().copied()).to_ne_bytes().map(u8::cast_signed));
    }
    Some(packed)
}

#[target_feature(enable = "avx2")]
pub fn multiply(bytes: &[u8], packed: &[i8], depth: usize, sums: &mut [i32]) {
    let (panels, checks) = packed.split_at(packed.len() - 4 * depth);
    let (runs, checks) = (panels.as_chunks().0.as_chunks().0, checks.as_chunks::<4>().0);
    let Some(width) = sums.len().checked_div(bytes.len() / depth) else { return };
    product::<true>(bytes, runs, depth, sums);

    let (factors, mut again, mut wrong) = (factors(width), Vec::new(), Vec::new());
    for (bytes, sums) in bytes.chunks(depth).zip(sums.chunks_mut(width)) {
        let checks = checks.iter().map(|own| bytemuck::cast(*own));
        if dot(bytes, checks) != dot(sums, factors.iter().copied()) {
            again.extend(bytes);
            wrong.push(sums);
        }
    }
    if !wrong.is_empty() {
        let mut right = vec![0; wrong.len() * width];
        product::<false>(&again, runs, depth, &mut right);
        wrong.into_iter().zip(right.chunks(width)).for_each(|(old, new)| old.copy_from_slice(new));
    }
}

/// A row's checksum is its dot product with these, so a product's follows from the weights'. An
/// overflow is an error of 65,536, and each factor is odd: up to three in a row always show.
/// Four or more hide once in 32,768 times, which moves a vector about as far as int8 itself does.
#[inline(always)]
fn factors(width: usize) -> Vec<i32> {
    Vec::from_iter((0..width as i32).map(|column| (2 * column + 1).wrapping_pow(3)))
}

#[inline(always)]
fn dot<T: Copy + Into<i32>>(row: &[T], factors: impl Iterator<Item = i32>) -> i32 {
    let terms = row.iter().zip(factors).map(|(value, factor)| factor.wrapping_mul((*value).into()));
    terms.fold(0, i32::wrapping_add)
}

#[target_feature(enable = "avx2")]
fn product<const NARROW: bool>(bytes: &[u8], runs: &[Run], depth: usize, sums: &mut [i32]) {
    let (rows, length) = (bytes.len() / depth, depth / (RUN * GROUP));
    let width = sums.len() / rows;
    let mut means = vec![[0; ROWS]; rows.div_ceil(ROWS)];
    let mut tiles = vec![[[[0; GROUP]; ROWS]; RUN]; means.len() * length];
    for (row, bytes) in bytes.chunks(depth).enumerate() {
        let steps = tiles[row / ROWS * length..].as_flattened_mut();
        steps.iter_mut().zip(bytes.as_chunks().0).for_each(|(step, own)| step[row % ROWS] = *own);
        if NARROW {
            let sum: u32 = bytes.iter().map(|byte| u32::from(*byte)).sum();
            means[row / ROWS][row % ROWS] = (sum / depth as u32 * 0x1_0001) as i32;
        }
    }
    // Each tile fetches its share of the next block.
    let stride = (size_of::<Run>() / FETCHES).div_ceil(means.len()).min(size_of::<Line>());
    let panels = BLOCK.div_ceil(length);
    for (block, left) in runs.chunks(panels * length).zip((0..).step_by(panels * PANEL)) {
        let mut ahead = block.as_ptr_range().end.cast::<i8>();
        let tiles = tiles.chunks(length).zip(&means);
        for ((bytes, means), sums) in tiles.zip(sums.chunks_mut(ROWS * width)) {
            let tile = match sums.len() / width {
                1 => tile::<1, NARROW>,
                2 => tile::<2, NARROW>,
                3 => tile::<3, NARROW>,
                4 => tile::<4, NARROW>,
                5 => tile::<5, NARROW>,
                _ => tile::<ROWS, NARROW>,
            };
            for (panel, column) in block.chunks(length).zip((left..).step_by(PANEL)) {
                let mut totals = [[_mm256_setzero_si256(); 2]; ROWS];
                tile(bytes, means, panel, (ahead, stride), &mut totals);
                ahead = ahead.wrapping_add(length * FETCHES * stride);
                for (sums, totals) in sums.chunks_mut(width).zip(&totals) {
                    let totals: &[i32; PANEL] = bytemuck::cast_ref(totals);
                    match sums[column..].first_chunk_mut() {
                        Some(whole) => *whole = *totals,
                        None => sums[column..].copy_from_slice(&totals[..width - column]),
                    }
                }
            }
        }
    }
}

/// Adds to `totals`. In plain loops: the compiler won't inline a closure with AVX2 into `map`.
#[target_feature(enable = "avx2")]
fn tile<const R: usize, const NARROW: bool>(
    bytes: &[[[[u8; GROUP]; ROWS]; RUN]],
    means: &[i32; ROWS],
    panel: &[Run],
    (mut ahead, stride): (*const i8, usize),
    totals: &mut [[__m256i; 2]; ROWS],
) {
    let (mut masses, ones) = ([_mm256_setzero_si256(); 2], _mm256_set1_epi16(1));
    for (run, bytes) in panel.iter().zip(bytes) {
        // Or the compiler would keep copies of both, and move them about for each run.
        let (totals, means) = black_box((&mut *totals, means));
        let mass: [__m256i; 2] = bytemuck::cast(run[RUN]);
        let mut sums = [[_mm256_setzero_si256(); 2]; R];
        for part in 0..2 {
            masses[part] = _mm256_sub_epi32(masses[part], _mm256_madd_epi16(mass[part], ones));
            for row in 0..R {
                sums[row][part] = _mm256_mullo_epi16(mass[part], _mm256_set1_epi32(means[row]));
            }
        }
        for fetch in 0..FETCHES {
            _mm_prefetch::<_MM_HINT_T1>(ahead);
            ahead = ahead.wrapping_add(stride);
            for step in 0..RUN / FETCHES {
                let step = fetch * (RUN / FETCHES) + step;
                let weights: [__m256i; 2] = bytemuck::cast(run[step]);
                for row in 0..R {
                    let group = _mm256_set1_epi32(i32::from_ne_bytes(bytes[step][row]));
                    for part in 0..2 {
                        let (sum, pairs) =
                            (sums[row][part], _mm256_maddubs_epi16(group, weights[part]));
                        sums[row][part] = match NARROW {
                            true => _mm256_add_epi16(sum, pairs),
                            false => _mm256_add_epi32(sum, _mm256_madd_epi16(pairs, ones)),
                        };
                    }
                }
            }
        }
        for row in 0..R {
            for part in 0..2 {
                let sum = sums[row][part];
                let wide = if NARROW { _mm256_madd_epi16(sum, ones) } else { sum };
                totals[row][part] = _mm256_add_epi32(totals[row][part], wide);
            }
        }
    }
    for row in 0..R {
        for part in 0..2 {
            let left_out = _mm256_mullo_epi32(masses[part], _mm256_set1_epi32(means[row] & 0xffff));
            totals[row][part] = _mm256_add_epi32(totals[row][part], left_out);
        }
    }
}
