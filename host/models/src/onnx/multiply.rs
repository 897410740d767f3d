//! The integer matrix product for CPUs with AVX-512 VNNI.
//!
//! It gives the sums of ONNX Runtime's `MatMulInteger`, sooner: weights are read as they lie in the
//! file, and the next panel of them is fetched from memory while one is multiplied.

/// The columns of a panel, and how many rows of weights one instruction sums.
const PANEL: usize = 64;
const GROUP: usize = 4;

/// Whether this is the best product on this CPU. Where there is AMX, ONNX Runtime's is.
pub fn is_best() -> bool {
    // A virtual machine is slow to answer `cpuid`.
    #[cfg(target_arch = "x86_64")]
    {
        static BEST: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
            is_x86_feature_detected!("avx512vnni")
                && std::arch::x86_64::__cpuid_count(7, 0).edx & 1 << 25 == 0
        });
        *BEST
    }
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// `weights`, `width` to a row, in the order of reading. `None` if the rows make no whole groups.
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

/// `sums = bytes * packed`, with `depth` bytes to a row.
#[allow(unsafe_code, unused_variables)]
pub fn multiply(bytes: &[u8], packed: &[i8], depth: usize, sums: &mut [i32]) {
    assert!(is_best(), "the graph was prepared on another CPU");
    // SAFETY: the CPU has the instructions.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        vnni::multiply(bytes, packed, depth, sums)
    }
}

#[cfg(target_arch = "x86_64")]
mod vnni {
    use std::arch::x86_64::*;

    use super::{GROUP, PANEL};

    /// With four vectors to a row, this fills the registers.
    const ROWS: usize = 6;
    const LINE: usize = 64;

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
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_shape_gives_the_textbooks_sums() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in (0..200).filter(|_| is_best()) {
            let (rows, depth, width) = (rng.usize(1..20), 4 * rng.usize(1..9), rng.usize(1..200));
            let bytes = Vec::from_iter((0..rows * depth).map(|_| rng.u8(..)));
            let weights = Vec::from_iter((0..depth * width).map(|_| rng.i8(..)));
            let mut sums = vec![7; rows * width];
            multiply(&bytes, &pack(&weights, width).unwrap(), depth, &mut sums);
            for (at, sum) in sums.into_iter().enumerate() {
                let (row, column) = (&bytes[at / width * depth..][..depth], at % width);
                let terms = row.iter().zip(weights[column..].iter().step_by(width));
                assert_eq!(sum, terms.map(|(a, b)| i32::from(*a) * i32::from(*b)).sum::<i32>());
            }
        }
        assert_eq!(pack(&[1; 6], 2), None);
    }
}
