//! Ridge regression from sparse rows, by conjugate gradients.

use std::array::from_fn;

use rayon::prelude::*;

const PENALTY: f32 = 2.0;
const ROUNDS: usize = 20;
/// The outputs that are fitted together.
const BLOCK: usize = 16;

type Lanes = [f32; BLOCK];

/// A row of weights for each of `features`. An input lists its features, each with its value.
pub fn fit(inputs: &[Vec<(u32, f32)>], features: usize, targets: &[&[f32]]) -> Vec<f32> {
    let width = targets[0].len();
    let block = |index: usize| {
        let part = |target: &&[f32]| {
            from_fn(|lane| target.get(index * BLOCK + lane).copied().unwrap_or(0.0))
        };
        solve(inputs, features, &Vec::from_iter(targets.iter().map(part)))
    };
    let blocks: Vec<_> = (0..width.div_ceil(BLOCK)).into_par_iter().map(block).collect();
    (0..features * width)
        .map(|at| blocks[at % width / BLOCK][at / width][at % width % BLOCK])
        .collect()
}

fn solve(inputs: &[Vec<(u32, f32)>], features: usize, targets: &[Lanes]) -> Vec<Lanes> {
    let scatter = |input: &[(u32, f32)], values: &Lanes, into: &mut [Lanes]| {
        input.iter().for_each(|(row, own)| add(&mut into[*row as usize], &[*own; BLOCK], values));
    };
    let (mut weights, mut residual) = (vec![[0.0; BLOCK]; features], vec![[0.0; BLOCK]; features]);
    inputs.iter().zip(targets).for_each(|(input, target)| scatter(input, target, &mut residual));
    let (mut direction, mut size) = (residual.clone(), dots(&residual, &residual));
    for _ in 0..ROUNDS {
        let mut image = Vec::from_iter(direction.iter().map(|row| row.map(|own| PENALTY * own)));
        for input in inputs {
            let mut output = [0.0; BLOCK];
            input
                .iter()
                .for_each(|(row, own)| add(&mut output, &[*own; BLOCK], &direction[*row as usize]));
            scatter(input, &output, &mut image);
        }
        let step = ratios(size, dots(&direction, &image));
        weights.iter_mut().zip(&direction).for_each(|(row, own)| add(row, &step, own));
        residual.iter_mut().zip(&image).for_each(|(row, own)| add(row, &step.map(|own| -own), own));
        let before = std::mem::replace(&mut size, dots(&residual, &residual));
        let carried = ratios(size, before);
        for (row, own) in direction.iter_mut().zip(&residual) {
            *row = from_fn(|lane| own[lane] + carried[lane] * row[lane]);
        }
    }
    weights
}

#[inline(always)]
fn add(sums: &mut Lanes, left: &Lanes, right: &Lanes) {
    *sums = from_fn(|lane| sums[lane] + left[lane] * right[lane]);
}

fn dots(left: &[Lanes], right: &[Lanes]) -> Lanes {
    let mut sums = [0.0; BLOCK];
    left.iter().zip(right).for_each(|(left, right)| add(&mut sums, left, right));
    sums
}

fn ratios(above: Lanes, below: Lanes) -> Lanes {
    from_fn(|lane| above[lane] / below[lane].max(1e-20))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fit_has_no_gradient_left() {
        let mut rng = fastrand::Rng::with_seed(1);
        let inputs = Vec::from_iter(
            (0..60).map(|_| Vec::from_iter((0..4).map(|_| (rng.u32(..30), rng.f32())))),
        );
        let targets = Vec::from_iter((0..60).map(|_| Vec::from_iter((0..19).map(|_| rng.f32()))));
        let weights = fit(&inputs, 30, &Vec::from_iter(targets.iter().map(Vec::as_slice)));
        let mut gradient = Vec::from_iter(weights.iter().map(|own| PENALTY * own));
        for (input, target) in inputs.iter().zip(&targets) {
            for (column, target) in target.iter().enumerate() {
                let output: f32 =
                    input.iter().map(|(row, own)| own * weights[*row as usize * 19 + column]).sum();
                input.iter().for_each(|(row, own)| {
                    gradient[*row as usize * 19 + column] += own * (output - target)
                });
            }
        }
        assert!(gradient.iter().all(|own| own.abs() < 1e-3));
    }
}
