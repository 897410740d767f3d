//! Attention for the int8 graphs. Queries come scaled.
//!
//! A decoder keeps each token's key and value side by side in one row of bfloat16, as reading them
//! back is bound by memory. Beams that share a past share its rows.

use multiversion::multiversion;

use super::kernels::{Bytes, LANES, Product, bounds, exp, room, sum};

/// Rows of a tile of the small matrix products.
const TILE: usize = 4;

#[derive(Clone, Copy)]
pub struct Heads<'a> {
    pub count: usize,
    /// Empty, or for each head what a key scores more by its distance from the query. The middle is
    /// for no distance, and the ends hold for all beyond.
    pub bias: &'a [f32],
}

/// Self-attention within each sentence. A row of `product` is a token's query, key and value.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl+fma", "x86_64+avx2+fma"))]
pub fn attend(product: &Product, starts: &[i64], heads: Heads, out: &mut Bytes) {
    let width = product.width() / 3;
    let size = width / heads.count;
    let widest =
        if multiversion::target::target_cfg_f!(target_feature = "avx512f") { 4 } else { 1 };
    let (mut tokens, mut queries, mut scores, mut context) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (sentence, &start) in starts.iter().enumerate() {
        let start = start as usize;
        let length = starts.get(sentence + 1).map_or(product.rows(), |next| *next as usize) - start;
        // Tiles overhang their matrices. What they write there is overwritten or never read.
        let (rows, padded) = (length.next_multiple_of(TILE), length.next_multiple_of(LANES));
        let (stride, context_stride) = (3 * width + LANES, width + LANES);
        let tokens = room(&mut tokens, padded * stride);
        let queries = room(&mut queries, size.next_multiple_of(LANES) * padded);
        // A row for each key and a lane for each query, so that softmax never sums across lanes.
        let scores = room(&mut scores, rows * padded);
        let context = room(&mut context, rows * context_stride);
        for token in 0..length {
            product.read(start + token, &mut tokens[token * stride..][..3 * width]);
        }
        for head in (0..width).step_by(size) {
            transpose((&tokens[head..], stride), queries, [padded, size]);
            for key in (0..rows).step_by(TILE) {
                let own: [_; TILE] = std::array::from_fn(
                    #[inline(always)]
                    |row| &tokens[(key + row) * stride + width + head..][..size],
                );
                let out = (&mut scores[key * padded..], padded);
                multiply(
                    #[inline(always)]
                    |k| [own[0][k], own[1][k], own[2][k], own[3][k]],
                    (queries, padded),
                    out,
                    [size, padded, widest],
                );
            }
            for (key, row) in scores.chunks_exact_mut(padded).take(length).enumerate() {
                add_bias(&mut row[..length], |query| (query, key), heads, head / size);
            }
            softmax_columns(&mut scores[..length * padded], padded);
            for query in (0..rows).step_by(TILE) {
                let (values, out) =
                    (&tokens[2 * width + head..], &mut context[query * context_stride + head..]);
                multiply(
                    #[inline(always)]
                    |key| *scores[key * padded + query..].first_chunk().expect("padded"),
                    (values, stride),
                    (out, context_stride),
                    [length, size, widest],
                );
            }
        }
        for token in 0..length {
            out.write(start + token, &context[token * context_stride..][..width]);
        }
    }
}

/// Keys and values, as a decoder keeps them.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl+fma", "x86_64+avx2+fma"))]
pub fn keep(product: &Product, out: &mut [u16]) {
    let mut row = vec![0.0; product.width()];
    for (index, out) in out.chunks_exact_mut(row.len()).enumerate() {
        product.read(index, &mut row);
        narrow(&row, out);
    }
}

/// Each row of `product` is a new token's query, key and value. It attends to itself and to the
/// rows of `past` that its row of `history` lists. Its key and value go into `present`.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl+fma", "x86_64+avx2+fma"))]
pub fn attend_past(
    product: &Product,
    (past, history): (&[u16], &[i64]),
    heads: Heads,
    present: &mut [u16],
    out: &mut Bytes,
) {
    let (width, length) = (product.width() / 3, history.len() / product.rows());
    let (mut row, mut scores, mut kept) = (vec![0.0; 3 * width], Vec::new(), Vec::new());
    for (index, own) in present.chunks_exact_mut(2 * width).enumerate() {
        product.read(index, &mut row);
        narrow(&row[width..], own);
        let earlier = history[index * length..][..length].iter();
        kept.clear();
        kept.extend(earlier.map(|at| &past[*at as usize * 2 * width..][..2 * width]));
        kept.push(own);
        recall(&mut row[..width], &kept, heads, &mut scores);
        out.write(index, &row[..width]);
    }
}

/// Each row of `product` is a query. It attends to the rows of `memory` from the first number of
/// its span to the second.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl+fma", "x86_64+avx2+fma"))]
pub fn attend_source(
    product: &Product,
    (memory, spans): (&[u16], &[i64]),
    heads: Heads,
    out: &mut Bytes,
) {
    let width = product.width();
    let (mut row, mut scores, mut kept) = (vec![0.0; width], Vec::new(), Vec::new());
    for (index, span) in spans.as_chunks::<2>().0.iter().enumerate() {
        product.read(index, &mut row);
        let [start, end] = span.map(|at| at as usize * 2 * width);
        kept.clear();
        kept.extend(memory[start..end].chunks_exact(2 * width));
        recall(&mut row, &kept, heads, &mut scores);
        out.write(index, &row);
    }
}

/// Replaces the query in `row` by what it draws from `kept`.
#[inline(always)]
fn recall(row: &mut [f32], kept: &[&[u16]], heads: Heads, scores: &mut Vec<f32>) {
    let (width, padded) = (row.len(), kept.len().next_multiple_of(LANES));
    let size = width / heads.count;
    // A load for each cache line, with nothing between them, fetches many lines at once.
    let lines = kept.iter().flat_map(|kept| kept.iter().step_by(32));
    std::hint::black_box(lines.fold(0, |all, bits| all ^ bits));

    scores.resize(heads.count * padded, 0.0);
    for (head, scores) in scores.chunks_exact_mut(padded).enumerate() {
        let query = &row[head * size..][..size];
        for (kept, scores) in kept.chunks(LANES).zip(scores.as_chunks_mut::<LANES>().0) {
            let mut sums = [[0.0; LANES]; LANES];
            for (kept, sums) in kept.iter().zip(&mut sums) {
                *sums = products(query, &kept[head * size..][..size]);
            }
            *scores = totals(&sums);
        }
    }
    for (head, scores) in scores.chunks_exact_mut(padded).enumerate() {
        add_bias(&mut scores[..kept.len()], |key| (kept.len() - 1, key), heads, head);
        softmax(scores, kept.len());
    }
    row.fill(0.0);
    for (token, kept) in kept.iter().enumerate() {
        for head in 0..heads.count {
            let (weight, values) = (scores[head * padded + token], &kept[width + head * size..]);
            for (sum, value) in row[head * size..][..size].iter_mut().zip(&values[..size]) {
                *sum = weight.mul_add(widen(*value), *sum);
            }
        }
    }
}

/// `places` gives the query and the key that a score is for.
#[inline(always)]
fn add_bias(
    scores: &mut [f32],
    places: impl Fn(usize) -> (usize, usize),
    heads: Heads,
    head: usize,
) {
    let length = heads.bias.len() / heads.count;
    if length > 0 {
        let own = &heads.bias[head * length..][..length];
        for (at, score) in scores.iter_mut().enumerate() {
            let (query, key) = places(at);
            *score += own[(key + length / 2).saturating_sub(query).min(length - 1)];
        }
    }
}

#[inline(always)]
fn softmax_columns(scores: &mut [f32], width: usize) {
    let (scores, step) = (scores.as_chunks_mut::<LANES>().0, width / LANES);
    for column in 0..step {
        let (mut highest, mut total) = ([f32::MIN; LANES], [0.0; LANES]);
        for row in scores[column..].iter().step_by(step) {
            highest = std::array::from_fn(|lane| {
                if row[lane] > highest[lane] { row[lane] } else { highest[lane] }
            });
        }
        for row in scores[column..].iter_mut().step_by(step) {
            for lane in 0..LANES {
                row[lane] = exp(row[lane] - highest[lane]);
                total[lane] += row[lane];
            }
        }
        let shares = total.map(f32::recip);
        for row in scores[column..].iter_mut().step_by(step) {
            *row = std::array::from_fn(|lane| row[lane] * shares[lane]);
        }
    }
}

/// Of the first `length`; the rest is padding.
#[inline(always)]
fn softmax(row: &mut [f32], length: usize) {
    row[length..].fill(f32::MIN);
    let highest = bounds(row).1;
    for score in &mut *row {
        *score = exp(*score - highest);
    }
    let share = sum(row, |x| x).recip();
    row.iter_mut().for_each(|score| *score *= share);
}

/// A dot product, but for its last additions.
#[inline(always)]
fn products(left: &[f32], right: &[u16]) -> [f32; LANES] {
    let ((lefts, left), (rights, right)) = (left.as_chunks::<LANES>(), right.as_chunks::<LANES>());
    let mut sums = [0f32; LANES];
    sums[0] = left.iter().zip(right).map(|(left, right)| left * widen(*right)).sum();
    for (left, right) in lefts.iter().zip(rights) {
        sums = std::array::from_fn(|lane| left[lane].mul_add(widen(right[lane]), sums[lane]));
    }
    sums
}

/// Each row's sum, by adding neighbours four times over.
#[inline(always)]
fn totals(rows: &[[f32; LANES]; LANES]) -> [f32; LANES] {
    #[inline(always)]
    fn halve<const N: usize>(values: &[f32]) -> [f32; N] {
        let mut sums = [0.0; N];
        for (sum, [a, b]) in sums.iter_mut().zip(values.as_chunks().0) {
            *sum = a + b;
        }
        sums
    }
    halve(&halve::<32>(&halve::<64>(&halve::<128>(rows.as_flattened()))))
}

#[inline(always)]
fn narrow(row: &[f32], out: &mut [u16]) {
    for (out, x) in out.iter_mut().zip(row) {
        *out = (x.to_bits().wrapping_add(0x8000) >> 16) as u16;
    }
}

#[inline(always)]
fn widen(bits: u16) -> f32 {
    f32::from_bits(u32::from(bits) << 16)
}

/// In whole squares, each by interleaving its halves four times over.
#[inline(always)]
fn transpose((matrix, stride): (&[f32], usize), out: &mut [f32], [rows, columns]: [usize; 2]) {
    type Square = [[f32; LANES]; LANES];
    #[inline(always)]
    fn interleave(square: &Square) -> Square {
        let (mut mixed, (left, right)) =
            ([[0.0; LANES]; LANES], square.as_flattened().split_at(LANES * LANES / 2));
        for (pair, (left, right)) in
            mixed.as_flattened_mut().as_chunks_mut().0.iter_mut().zip(left.iter().zip(right))
        {
            *pair = [*left, *right];
        }
        mixed
    }
    for row in (0..rows).step_by(LANES) {
        for column in (0..columns).step_by(LANES) {
            let mut square = [[0.0; LANES]; LANES];
            for (at, own) in square.iter_mut().enumerate() {
                own.copy_from_slice(&matrix[(row + at) * stride + column..][..LANES]);
            }
            let square = interleave(&interleave(&interleave(&interleave(&square))));
            for (at, own) in square.iter().enumerate() {
                out[(column + at) * rows + row..][..LANES].copy_from_slice(own);
            }
        }
    }
}

/// [`TILE`] rows of a product, up to `widest` vectors at a time. `left` gives a column of its rows,
/// and the others are slices with their row strides.
#[inline(always)]
fn multiply(
    left: impl Fn(usize) -> [f32; TILE] + Copy,
    right: (&[f32], usize),
    out: (&mut [f32], usize),
    [depth, columns, widest]: [usize; 3],
) {
    for column in (0..columns).step_by(widest * LANES) {
        let (right, out) = ((&right.0[column..], right.1), (&mut out.0[column..], out.1));
        match (columns - column).div_ceil(LANES).min(widest) {
            1 => tile::<1>(left, right, out, depth),
            2 => tile::<2>(left, right, out, depth),
            3 => tile::<3>(left, right, out, depth),
            _ => tile::<4>(left, right, out, depth),
        }
    }
}

#[inline(always)]
fn tile<const N: usize>(
    left: impl Fn(usize) -> [f32; TILE],
    right: (&[f32], usize),
    out: (&mut [f32], usize),
    depth: usize,
) {
    let mut sums = [[[0f32; LANES]; N]; TILE];
    for k in 0..depth {
        let rights = right.0[k * right.1..][..N * LANES].as_chunks::<LANES>().0;
        for (sums, left) in sums.iter_mut().zip(left(k)) {
            for (sums, rights) in sums.iter_mut().zip(rights) {
                *sums = std::array::from_fn(|lane| left.mul_add(rights[lane], sums[lane]));
            }
        }
    }
    for (row, sums) in sums.iter().enumerate() {
        out.0[row * out.1..][..N * LANES].copy_from_slice(sums.as_flattened());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
            Heads { count: heads, bias: &[] },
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
                (head..head + size).map(|c| at(row, 0, c) * at(other, 1, c)).sum::<f32>().exp()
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
