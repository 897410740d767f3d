//! The product with AVX-512 VNNI, which sums four products into 32 bits in one instruction.

use std::arch::x86_64::*;

use super::ROWS;

/// The columns of a panel, and how many rows of weights one instruction sums.
const PANEL: usize = 64;
const GROUP: usize = 4;
const LINE: usize = 64;

/// `None` if the rows make no whole groups.
pub fn pack(weights: &[i8], width: usize) -> Option<Vec<i8>> {
    let depth = Some(weights.len() / width).filter(|depth| depth % GROUP == 0)?;
    let mut packed = vec![0; depth * width.next_multiple_of(PANEL)];
    for (row, weights) in weights.chunks(width).enumerate() {
        for (column, weight) in weights.iter().enumerate() {
            let group = (column / PANEL * depth + row / GROUP * GROUP) * PANEL;
            packed[group + column % PANEL * GROUP + row % GROUP] = *weight;
        }
    }
    Some(packed)
}

#[target_feature(enable = "avx512f,avx512vnni")]
pub fn multiply(bytes: &[u8], packed: &[i8], depth: usize, sums: &mut [i32]) {
    let (rows, size) = (bytes.len() / depth, depth * PANEL);
    let width = sums.len() / rows.max(1);
    // Each step of each tile fetches its share of the next panel.
    let stride = (PANEL * GROUP / rows.div_ceil(ROWS).max(1)).min(LINE);
    for (panel, column) in packed.chunks_exact(size).zip((0..width).step_by(PANEL)) {
        let mut ahead = panel.as_ptr().wrapping_add(size);
        for (bytes, sums) in bytes.chunks(ROWS * depth).zip(sums.chunks_mut(ROWS * width)) {
            let tile = match bytes.len() / depth {
                1 => tile::<1>,
                2 => tile::<2>,
                3 => tile::<3>,
                4 => tile::<4>,
                5 => tile::<5>,
                _ => tile::<ROWS>,
            };
            tile(bytes, panel, (ahead, stride), sums, column);
            ahead = ahead.wrapping_add(depth / GROUP * stride);
        }
    }
}

#[target_feature(enable = "avx512f,avx512vnni")]
#[allow(unsafe_code)]
fn tile<const R: usize>(
    bytes: &[u8],
    panel: &[i8],
    (ahead, stride): (*const i8, usize),
    out: &mut [i32],
    column: usize,
) {
    let panel = panel.as_chunks::<{ PANEL * GROUP }>().0;
    let groups = bytes.as_chunks::<GROUP>().0;
    let mut rows = [groups; R];
    for (row, own) in rows.iter_mut().enumerate() {
        *own = &groups[row * panel.len()..][..panel.len()];
    }
    let mut sums = [[_mm512_setzero_si512(); 4]; R];
    for step in 0..panel.len() {
        _mm_prefetch::<_MM_HINT_T1>(ahead.wrapping_add(step * stride));
        // SAFETY: the sizes agree, and any bits are a vector.
        let weights: [__m512i; 4] = unsafe { std::mem::transmute(panel[step]) };
        for row in 0..R {
            let group = _mm512_set1_epi32(i32::from_ne_bytes(rows[row][step]));
            for part in 0..4 {
                sums[row][part] = _mm512_dpbusd_epi32(sums[row][part], group, weights[part]);
            }
        }
    }
    let width = out.len() / R;
    for row in 0..R {
        let out = &mut out[row * width..][..width][column..];
        for (part, sums) in sums[row].into_iter().enumerate() {
            let count = out.len().saturating_sub(16 * part).min(16);
            // SAFETY: the mask passes only the lanes that lie within `out`.
            unsafe {
                let mask = ((1u32 << count) - 1) as u16;
                _mm512_mask_storeu_epi32(out.as_mut_ptr().wrapping_add(16 * part), mask, sums)
            };
        }
    }
}
