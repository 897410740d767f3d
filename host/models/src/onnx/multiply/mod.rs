//! Integer matrix products for the x86 CPUs on which ONNX Runtime's can be beaten.
//!
//! They give the sums of its `MatMulInteger`. Weights are read as they lie in the file, and the next
//! panel of them is fetched from memory while one is multiplied.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod vnni;

use std::sync::LazyLock;

use rayon::prelude::*;

/// Of a tile: their sums fill the registers.
const ROWS: usize = 6;
/// Fewer rows take no longer than reading the weights does.
const LEAST_SHARE: usize = 12;

pub struct Kernel {
    pub name: &'static str,
    /// Whether it beats ONNX Runtime's in a translator too.
    pub translates: bool,
    /// Puts weights, so many to a row, in the order of reading. `None` if it can't take their shape.
    pub pack: fn(&[i8], usize) -> Option<Vec<i8>>,
    multiply: unsafe fn(&[u8], &[i8], usize, &mut [i32]),
}

impl Kernel {
    /// `None` where ONNX Runtime's is the best.
    pub fn best() -> Option<&'static Self> {
        // A virtual machine is slow to answer `cpuid`.
        static BEST: LazyLock<Option<Kernel>> = LazyLock::new(|| {
            Kernel::runnable().into_iter().find_map(|(own, wins)| wins.then_some(own))
        });
        BEST.as_ref()
    }

    /// `sums = bytes * packed`, with `depth` bytes to a row.
    #[allow(unsafe_code)]
    pub fn multiply(&self, bytes: &[u8], packed: &[i8], depth: usize, sums: &mut [i32]) {
        // SAFETY: only `runnable` makes one, and so the CPU has the instructions.
        let multiply = |(bytes, sums)| unsafe { (self.multiply)(bytes, packed, depth, sums) };
        let rows = bytes.len() / depth;
        let share = rows.div_ceil(super::workers::hands()).next_multiple_of(ROWS).max(LEAST_SHARE);
        if share < rows {
            let sums = sums.par_chunks_mut(share * (sums.len() / rows));
            bytes.par_chunks(share * depth).zip(sums).for_each(multiply);
        } else {
            multiply((bytes, sums));
        }
    }

    /// Each with whether it beats ONNX Runtime on this CPU.
    #[cfg(target_arch = "x86_64")]
    fn runnable() -> Vec<(Self, bool)> {
        let mut all = Vec::new();
        if is_x86_feature_detected!("avx512vnni") {
            let has_amx = std::arch::x86_64::__cpuid_count(7, 0).edx & 1 << 25 != 0;
            all.push((
                Self {
                    name: "AVX-512 VNNI",
                    translates: true,
                    pack: vnni::pack,
                    multiply: vnni::multiply,
                },
                !has_amx,
            ));
        }
        if is_x86_feature_detected!("avx2") {
            let has_more =
                is_x86_feature_detected!("avx512bw") || is_x86_feature_detected!("avxvnni");
            all.push((
                Self {
                    name: "AVX2",
                    translates: false,
                    pack: avx2::pack,
                    multiply: avx2::multiply,
                },
                !has_more,
            ));
        }
        all
    }

    #[cfg(not(target_arch = "x86_64"))]
    fn runnable() -> Vec<(Self, bool)> {
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::onnx::Workers;

    fn check(kernel: &Kernel, bytes: &[u8], weights: &[i8], depth: usize) {
        let (rows, width) = (bytes.len() / depth, weights.len() / depth);
        let packed = (kernel.pack)(weights, width).unwrap();
        let work = |_: &[&()]| {
            let mut sums = vec![7; rows * width];
            kernel.multiply(bytes, &packed, depth, &mut sums);
            Ok(vec![sums])
        };
        // A lone batch, so that idle workers take some of its rows.
        let sums = Workers::new(false).unwrap().run(&[()], |()| 1, 1, work).unwrap().concat();
        for (at, sum) in sums.into_iter().enumerate() {
            let (row, column) = (&bytes[at / width * depth..][..depth], at % width);
            let terms = row.iter().zip(weights[column..].iter().step_by(width));
            assert_eq!(sum, terms.map(|(a, b)| i32::from(*a) * i32::from(*b)).sum::<i32>());
        }
    }

    #[test]
    fn each_kernel_gives_the_textbooks_sums() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (kernel, _) in Kernel::runnable() {
            for _ in 0..200 {
                let (rows, depth, width) =
                    (rng.usize(1..40), 64 * rng.usize(1..4), rng.usize(1..200));
                // From values that never overflow 16 bits to those that do in every row.
                let (loudest, largest) = (rng.u8(..), rng.i8(1..=64));
                let extreme = rng.bool();
                let mut byte = || if extreme { loudest * rng.u8(..2) } else { rng.u8(..=loudest) };
                let bytes = Vec::from_iter((0..rows * depth).map(|_| byte()));
                let mut weight =
                    || if extreme { largest * rng.i8(-1..=1) } else { rng.i8(-largest..=largest) };
                let weights = Vec::from_iter((0..depth * width).map(|_| weight()));
                check(&kernel, &bytes, &weights, depth);
            }
            assert_eq!((kernel.pack)(&[1; 6], 2), None);
        }
    }

    #[test]
    fn vnni_takes_any_shape_and_any_weights() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (kernel, _) in Kernel::runnable().iter().filter(|(own, _)| own.name.ends_with("VNNI")) {
            for _ in 0..200 {
                let (rows, depth, width) =
                    (rng.usize(1..20), 4 * rng.usize(1..9), rng.usize(1..200));
                let bytes = Vec::from_iter((0..rows * depth).map(|_| rng.u8(..)));
                let weights = Vec::from_iter((0..depth * width).map(|_| rng.i8(..)));
                check(kernel, &bytes, &weights, depth);
            }
        }
    }
}
