//! The arithmetic between the int8 graph's matrix products, fused so that each row is read once.
//!
//! Each token's activations get their own range: one range for a whole batch ruins the vectors.
//! The loops run over fixed-width arrays so that the compiler vectorises them for each target.

use std::f32::consts::FRAC_1_SQRT_2;

use multiversion::multiversion;

pub const LANES: usize = 16;

/// An integer matrix product, with what turns it back into real numbers.
pub struct Product<'a> {
    pub sums: &'a [i32],
    /// For each row, the step and the origin of the bytes that went in.
    pub ranges: &'a [f32],
    /// Three rows: each column's step, the sum of its weights, and its bias.
    pub columns: &'a [f32],
}

/// Rows of bytes. A byte `b` stands for `origin + step * b`, by its row's range.
pub struct Bytes<'a> {
    pub values: &'a mut [u8],
    pub ranges: &'a mut [f32],
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl+fma", "x86_64+avx2+fma"))]
pub fn quantize(rows: &[f32], width: usize, out: &mut Bytes) {
    for (index, row) in rows.chunks_exact(width).enumerate() {
        out.write(index, row);
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl+fma", "x86_64+avx2+fma"))]
pub fn dot(left: &[f32], right: &[f32]) -> f32 {
    let ((lefts, left), (rights, right)) = (left.as_chunks::<LANES>(), right.as_chunks::<LANES>());
    let mut sums = [0f32; LANES];
    for (left, right) in lefts.iter().zip(rights) {
        sums = std::array::from_fn(|lane| left[lane].mul_add(right[lane], sums[lane]));
    }
    sums.iter().sum::<f32>() + left.iter().zip(right).map(|(a, b)| a * b).sum::<f32>()
}

/// Turns a row so that what stood out in a few of its values is spread over all, and a byte's step
/// can be finer. Rows that are both turned keep their dot product. It is Hadamard's transform.
pub fn rotate(row: &mut [f32]) {
    for half in (0..row.len().trailing_zeros()).map(|level| 1 << level) {
        for pair in row.chunks_exact_mut(2 * half) {
            let (left, right) = pair.split_at_mut(half);
            for (a, b) in left.iter_mut().zip(right) {
                (*a, *b) = ((*a + *b) * FRAC_1_SQRT_2, (*a - *b) * FRAC_1_SQRT_2);
            }
        }
    }
}

#[derive(Clone, Copy)]
pub enum Activation {
    Relu,
    /// In its sigmoid form: that differs from the exact one by far less than a byte's step.
    Gelu,
    Swish,
}

pub struct Norm<'a> {
    pub scale: &'a [f32],
    /// Empty in T5, which does not centre its rows either.
    pub shift: &'a [f32],
    pub epsilon: f32,
}

/// If `product` is twice as wide as `out`, its second half is a gate for the first.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl+fma", "x86_64+avx2+fma"))]
pub fn activate(product: &Product, function: Activation, out: &mut Bytes) {
    let mut both = Vec::new();
    let (row, gate) =
        room(&mut both, product.width()).split_at_mut(out.values.len() / product.rows().max(1));
    for index in 0..product.rows() {
        match function {
            Activation::Relu => product.read_part(
                index,
                0,
                row,
                #[inline(always)]
                |x| x.max(0.0),
            ),
            Activation::Gelu => product.read_part(
                index,
                0,
                row,
                #[inline(always)]
                |x| x / (1.0 + exp(x * (x * x).mul_add(-0.071_354_82, -1.595_769))),
            ),
            Activation::Swish => product.read_part(
                index,
                0,
                row,
                #[inline(always)]
                |x| x / (1.0 + exp(-x)),
            ),
        }
        product.read_part(index, row.len(), gate, |x| x);
        row.iter_mut().zip(&*gate).for_each(|(x, gate)| *x *= *gate);
        out.write(index, row);
    }
}

/// Adds the residual, and normalises each row if there is a `norm`.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl+fma", "x86_64+avx2+fma"))]
pub fn add(product: &Product, residual: &[f32], norm: Option<&Norm>, out: &mut [f32]) {
    let width = product.width();
    for (index, (row, residual)) in
        out.chunks_exact_mut(width).zip(residual.chunks_exact(width)).enumerate()
    {
        product.read(index, row);
        row.iter_mut().zip(residual).for_each(|(x, residual)| *x += residual);
        if let Some(norm) = norm {
            norm.apply(row);
        }
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl+fma", "x86_64+avx2+fma"))]
pub fn normalize(rows: &[f32], norm: &Norm, out: &mut [f32]) {
    let width = norm.scale.len();
    for (row, out) in rows.chunks_exact(width).zip(out.chunks_exact_mut(width)) {
        out.copy_from_slice(row);
        norm.apply(out);
    }
}

/// For each row of logits, its likeliest tokens with their log probabilities, likeliest first.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl+fma", "x86_64+avx2+fma"))]
pub fn best(logits: &Product, tokens: &mut [i64], scores: &mut [f32]) {
    const RUN: usize = 4 * LANES;
    let count = tokens.len() / logits.rows();
    let (mut row, mut kept) = (vec![0.0; logits.width()], Vec::new());
    let prune = |kept: &mut Vec<(f32, usize)>| {
        kept.sort_by(|a, b| b.0.total_cmp(&a.0));
        kept.truncate(count);
    };
    for index in 0..logits.rows() {
        logits.read(index, &mut row);
        let mut floor = f32::NEG_INFINITY;
        kept.clear();
        for (at, run) in row.chunks(RUN).enumerate() {
            if run.iter().fold(false, |any, logit| any | (*logit > floor)) {
                kept.extend(run.iter().copied().zip(at * RUN..).filter(|own| own.0 > floor));
                if kept.len() >= 2 * count {
                    prune(&mut kept);
                    floor = kept[count - 1].0;
                }
            }
        }
        prune(&mut kept);
        // Logits that are not numbers leave nothing, and scores that say so.
        kept.resize(count, (f32::NAN, 0));
        let highest = kept[0].0;
        let total = highest
            + sum(
                &row,
                #[inline(always)]
                |logit| exp(logit - highest),
            )
            .ln();
        for (at, (logit, token)) in (index * count..).zip(&kept) {
            (tokens[at], scores[at]) = (*token as i64, logit - total);
        }
    }
}

impl Norm<'_> {
    #[inline(always)]
    fn apply(&self, row: &mut [f32]) {
        let width = row.len() as f32;
        let mean = if self.shift.is_empty() { 0.0 } else { sum(row, |x| x) / width };
        let factor = (sum(row, |x| (x - mean) * (x - mean)) / width + self.epsilon).sqrt().recip();
        row.iter_mut().zip(self.scale).for_each(|(x, scale)| *x = (*x - mean) * factor * scale);
        row.iter_mut().zip(self.shift).for_each(|(x, shift)| *x += shift);
    }
}

impl Product<'_> {
    pub fn rows(&self) -> usize {
        self.ranges.len() / 2
    }

    pub fn width(&self) -> usize {
        self.columns.len() / 3
    }

    #[inline(always)]
    pub fn read(&self, row: usize, out: &mut [f32]) {
        self.read_part(row, 0, out, |x| x);
    }

    /// From column `start` on. Work that is done `then` hides the wait for memory.
    #[inline(always)]
    fn read_part(&self, row: usize, start: usize, out: &mut [f32], then: impl Fn(f32) -> f32) {
        let (width, count) = (self.width(), out.len());
        let (step, origin) = (self.ranges[2 * row], self.ranges[2 * row + 1]);
        let sums = &self.sums[row * width + start..][..count];
        let [steps, weights, biases] =
            [0, 1, 2].map(|part| &self.columns[part * width + start..][..count]);
        for (((out, sum), column_step), (weight, bias)) in
            out.iter_mut().zip(sums).zip(steps).zip(weights.iter().zip(biases))
        {
            *out = then((*sum as f32 * step).mul_add(*column_step, origin.mul_add(*weight, *bias)));
        }
    }
}

/// So many values of `buffer`, from the start of a cache line on.
#[inline(always)]
pub fn room(buffer: &mut Vec<f32>, count: usize) -> &mut [f32] {
    buffer.resize(buffer.len().max(count + LANES), 0.0);
    let start = buffer.as_ptr().align_offset(4 * LANES).min(LANES);
    &mut buffer[start..][..count]
}

/// Adding this leaves a small float's nearest integer in the low bits.
const ROUNDER: f32 = 12_582_912.0;

impl Bytes<'_> {
    #[inline(always)]
    pub fn write(&mut self, index: usize, row: &[f32]) {
        let (low, high) = bounds(row);
        let step = ((high - low) / 255.0).max(1e-20);
        self.ranges[2 * index..][..2].copy_from_slice(&[step, low]);
        let inverse = step.recip();
        for (byte, x) in self.values[index * row.len()..].iter_mut().zip(row) {
            *byte = (x - low).mul_add(inverse, ROUNDER).to_bits() as u8;
        }
    }
}

#[inline(always)]
pub fn bounds(row: &[f32]) -> (f32, f32) {
    // Integers that order as the floats do: the compiler vectorises their min and max unaided.
    let key = |bits: i32| bits ^ ((bits >> 31) & i32::MAX);
    let keys = row.iter().map(|x| key(x.to_bits() as i32));
    let (low, high) =
        keys.fold((i32::MAX, i32::MIN), |(low, high), key| (low.min(key), high.max(key)));
    (f32::from_bits(key(low) as u32), f32::from_bits(key(high) as u32))
}

#[inline(always)]
pub fn sum(row: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    let (chunks, rest) = row.as_chunks::<LANES>();
    let mut sums = [0f32; LANES];
    for chunk in chunks {
        sums = std::array::from_fn(|lane| sums[lane] + term(chunk[lane]));
    }
    sums.iter().sum::<f32>() + rest.iter().map(|x| term(*x)).sum::<f32>()
}

/// Within 0.01% for arguments between -60 and 60, and flat beyond, clear of denormal numbers.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    let power = x.clamp(-60.0, 60.0) * std::f32::consts::LOG2_E;
    let whole = power + ROUNDER;
    let part = power - (whole - ROUNDER);
    let series = [0.055_504_11, 0.240_226_5, std::f32::consts::LN_2, 1.0];
    let series = series.into_iter().fold(0.009_618_13f32, |sum, term| sum.mul_add(part, term));
    f32::from_bits(series.to_bits().wrapping_add(whole.to_bits() << 23))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_is_close() {
        for x in (-600..600).map(|x| x as f32 / 10.0) {
            assert!((exp(x) / x.exp() - 1.0).abs() < 1e-4, "{x}");
        }
    }

    #[test]
    fn the_best_are_those_that_sorting_finds() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (width, count) in [(5, 5), (1000, 1), (1001, 8), (3000, 700)] {
            let sums = Vec::from_iter((0..width).map(|_| rng.i32(-900..900)));
            let columns = [vec![1.0; width], vec![0.0; 2 * width]].concat();
            let (mut tokens, mut scores) = (vec![0; count], vec![0.0; count]);
            let product = Product { sums: &sums, ranges: &[0.01, 0.0], columns: &columns };
            best(&product, &mut tokens, &mut scores);

            let mut expected = Vec::from_iter(0..width as i64);
            expected.sort_by_key(|token| -sums[*token as usize]);
            assert_eq!(tokens, expected[..count]);
            let chance = |sum: &i32| (0.01 * *sum as f32).exp();
            let share = chance(&sums[tokens[0] as usize]) / sums.iter().map(chance).sum::<f32>();
            assert!((scores[0] - share.ln()).abs() < 1e-3);
        }
    }
}
