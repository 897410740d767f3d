//! The arithmetic between the int8 graph's matrix products, fused so that each row is read once.
//!
//! Each token's activations get their own range: one range for a whole batch ruins the vectors.
//! The loops run over fixed-width arrays so that the compiler vectorises them for each target.

use multiversion::multiversion;

const LANES: usize = 16;
/// Rows of a tile of the small matrix products.
const TILE: usize = 4;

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

/// GELU, in its sigmoid form: that differs from the exact one by far less than a byte's step.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl+fma", "x86_64+avx2+fma"))]
pub fn activate(product: &Product, out: &mut Bytes) {
    let mut row = vec![0.0; product.width()];
    for index in 0..product.rows() {
        product.read(index, &mut row);
        for x in &mut row {
            *x /= 1.0 + exp(*x * (*x * *x).mul_add(-0.071_354_82, -1.595_769));
        }
        out.write(index, &row);
    }
}

/// Adds the residual and normalises each row.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl+fma", "x86_64+avx2+fma"))]
pub fn add_norm(
    product: &Product,
    residual: &[f32],
    [scale, shift]: [&[f32]; 2],
    epsilon: f32,
    out: &mut [f32],
) {
    let width = product.width();
    for (index, (row, residual)) in
        out.chunks_exact_mut(width).zip(residual.chunks_exact(width)).enumerate()
    {
        product.read(index, row);
        row.iter_mut().zip(residual).for_each(|(x, residual)| *x += residual);
        let mean = sum(row, |x| x) / width as f32;
        let factor =
            (sum(row, |x| (x - mean) * (x - mean)) / width as f32 + epsilon).sqrt().recip();
        for ((x, scale), shift) in row.iter_mut().zip(scale).zip(shift) {
            *x = ((*x - mean) * factor).mul_add(*scale, *shift);
        }
    }
}

/// Self-attention within each sentence. A row of `product` is a token's query, key and value.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl+fma", "x86_64+avx2+fma"))]
pub fn attend(product: &Product, starts: &[i64], heads: usize, out: &mut Bytes) {
    let width = product.width() / 3;
    let size = width / heads;
    let scale = (size as f32).sqrt().recip();
    let (mut tokens, mut keys, mut scores, mut context) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (sentence, &start) in starts.iter().enumerate() {
        let start = start as usize;
        let length = starts.get(sentence + 1).map_or(product.rows(), |next| *next as usize) - start;
        // Tiles overhang their matrices. What they write there is overwritten or never read.
        let (rows, padded) = (length.next_multiple_of(TILE), length.next_multiple_of(LANES));
        let (stride, context_stride) = (3 * width + LANES, width + LANES);
        tokens.resize(rows * stride, 0.0);
        keys.resize(size * padded, 0.0);
        scores.resize(rows * padded, 0.0);
        context.resize(rows * context_stride, 0.0);
        for token in 0..length {
            product.read(start + token, &mut tokens[token * stride..][..3 * width]);
        }
        for head in (0..width).step_by(size) {
            for token in 0..length {
                let key = &tokens[token * stride + width + head..][..size];
                keys.chunks_exact_mut(padded)
                    .zip(key)
                    .for_each(|(row, key)| row[token] = key * scale);
            }
            multiply(
                (&tokens[head..], stride),
                (&keys, padded),
                (&mut scores, padded),
                [rows, size, padded],
            );
            for row in scores.chunks_exact_mut(padded).take(length) {
                row[length..].fill(f32::MIN);
                let highest = bounds(row).1;
                row.iter_mut().for_each(|score| *score = exp(*score - highest));
                let share = sum(row, |x| x).recip();
                row.iter_mut().for_each(|score| *score *= share);
            }
            let values = (&tokens[2 * width + head..], stride);
            multiply(
                (&scores, padded),
                values,
                (&mut context[head..], context_stride),
                [rows, length, size],
            );
        }
        for token in 0..length {
            out.write(start + token, &context[token * context_stride..][..width]);
        }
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
    fn read(&self, row: usize, out: &mut [f32]) {
        let width = out.len();
        let (step, origin) = (self.ranges[2 * row], self.ranges[2 * row + 1]);
        let sums = &self.sums[row * width..][..width];
        let [steps, weights, biases] = [0, 1, 2].map(|part| &self.columns[part * width..][..width]);
        for (((out, sum), column_step), (weight, bias)) in
            out.iter_mut().zip(sums).zip(steps).zip(weights.iter().zip(biases))
        {
            *out = (*sum as f32 * step).mul_add(*column_step, origin.mul_add(*weight, *bias));
        }
    }
}

/// Adding this leaves a small float's nearest integer in the low bits.
const ROUNDER: f32 = 12_582_912.0;

impl Bytes<'_> {
    #[inline(always)]
    fn write(&mut self, index: usize, row: &[f32]) {
        let (low, high) = bounds(row);
        let step = ((high - low) / 255.0).max(1e-20);
        self.ranges[2 * index..][..2].copy_from_slice(&[step, low]);
        let inverse = step.recip();
        for (byte, x) in self.values[index * row.len()..].iter_mut().zip(row) {
            *byte = (x - low).mul_add(inverse, ROUNDER).to_bits() as u8;
        }
    }
}

/// `out = left * right`, each a slice with its row stride, in whole tiles.
#[inline(always)]
fn multiply(
    left: (&[f32], usize),
    right: (&[f32], usize),
    out: (&mut [f32], usize),
    [rows, depth, columns]: [usize; 3],
) {
    for row in (0..rows).step_by(TILE) {
        let lefts: [&[f32]; TILE] = std::array::from_fn(|i| &left.0[(row + i) * left.1..][..depth]);
        for column in (0..columns).step_by(LANES) {
            let mut tile = [[0f32; LANES]; TILE];
            for k in 0..depth {
                let rights: &[f32; LANES] =
                    right.0[k * right.1 + column..].first_chunk().expect("padded");
                for (sums, left) in tile.iter_mut().zip(lefts) {
                    *sums = std::array::from_fn(|lane| left[k].mul_add(rights[lane], sums[lane]));
                }
            }
            for (i, sums) in tile.iter().enumerate() {
                out.0[(row + i) * out.1 + column..][..LANES].copy_from_slice(sums);
            }
        }
    }
}

#[inline(always)]
fn bounds(row: &[f32]) -> (f32, f32) {
    // Integers that order as the floats do: the compiler vectorises their min and max unaided.
    let key = |bits: i32| bits ^ ((bits >> 31) & i32::MAX);
    let keys = row.iter().map(|x| key(x.to_bits() as i32));
    let (low, high) =
        keys.fold((i32::MAX, i32::MIN), |(low, high), key| (low.min(key), high.max(key)));
    (f32::from_bits(key(low) as u32), f32::from_bits(key(high) as u32))
}

#[inline(always)]
fn sum(row: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    let (chunks, rest) = row.as_chunks::<LANES>();
    let mut sums = [0f32; LANES];
    for chunk in chunks {
        sums = std::array::from_fn(|lane| sums[lane] + term(chunk[lane]));
    }
    sums.iter().sum::<f32>() + rest.iter().map(|x| term(*x)).sum::<f32>()
}

/// Within 0.01% for arguments between -60 and 60, and flat beyond, clear of denormal numbers.
#[inline(always)]
fn exp(x: f32) -> f32 {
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

    /// Sizes that fill no tile exactly, against attention as the textbook writes it.
    #[test]
    fn attention_stays_within_each_sentence() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (heads, size, starts, rows) = (3, 10, [0, 1, 20, 23], 28);
        let width = heads * size;
        let sums: Vec<i32> = (0..rows * 3 * width).map(|_| rng.i32(-100..100)).collect();
        let columns = [vec![1.0; 3 * width], vec![0.0; 6 * width]].concat();
        let product = Product { sums: &sums, ranges: &[0.02, 0.0].repeat(rows), columns: &columns };
        let (mut values, mut ranges) = (vec![0; rows * width], vec![0.0; 2 * rows]);
        attend(
            &product,
            &starts.map(|start| start as i64),
            heads,
            &mut Bytes { values: &mut values, ranges: &mut ranges },
        );

        let at = |row: usize, part: usize, column: usize| {
            0.02 * sums[(3 * row + part) * width + column] as f32
        };
        for (row, column) in (0..rows).flat_map(|row| (0..width).map(move |column| (row, column))) {
            let start = *starts.iter().rfind(|start| **start <= row).unwrap();
            let end = *starts.iter().find(|start| **start > row).unwrap_or(&rows);
            let head = column / size * size;
            let weight = |other| {
                ((head..head + size).map(|c| at(row, 0, c) * at(other, 1, c)).sum::<f32>()
                    / (size as f32).sqrt())
                .exp()
            };
            let expected =
                (start..end).map(|other| weight(other) * at(other, 2, column)).sum::<f32>()
                    / (start..end).map(weight).sum::<f32>();
            let found =
                ranges[2 * row + 1] + ranges[2 * row] * f32::from(values[row * width + column]);
            assert!((found - expected).abs() < 0.01, "row {row}, column {column}");
        }
    }
}
