//! Weights as parts of a graph.

use anyhow::Result;
use half::f16;

use super::Attribute::Int;
use super::{Builder, Type};
use crate::weights::Linear;

impl Builder {
    /// A constant, in half precision if `kind` says so.
    pub fn floats(&mut self, shape: &[usize], values: &[f32], kind: Type) -> Result<String> {
        if kind == Type::F16 {
            let halves: Vec<f16> = values.iter().copied().map(f16::from_f32).collect();
            return self.constant(kind, shape, bytemuck::cast_slice(&halves));
        }
        self.constant(kind, shape, bytemuck::cast_slice(values))
    }

    pub fn cast(&mut self, value: &str, kind: Type) -> String {
        self.op("Cast", &[value], &[("to", Int(kind as i64))])
    }

    /// The matrix, with a row for each output, and the biases.
    pub fn float_layer(&mut self, layer: &Linear, kind: Type) -> Result<[String; 2]> {
        let matrix = self.floats(&[layer.biases.len(), layer.depth()], &layer.matrix, kind)?;
        Ok([matrix, self.floats(&[layer.biases.len()], &layer.biases, kind)?])
    }

    pub fn float_product(&mut self, layer: &Linear, rows: &str, kind: Type) -> Result<String> {
        let [matrix, biases] = self.float_layer(layer, kind)?;
        Ok(self.op("Gemm", &[rows, &matrix, &biases], &[("transB", Int(1))]))
    }

    /// Takes the parts of [`super::kernels::Bytes`], and gives a [`super::kernels::Product`]'s.
    pub fn int8_product(
        &mut self,
        layer: &Linear,
        [bytes, ranges]: [String; 2],
    ) -> Result<[String; 3]> {
        let (width, depth) = (layer.biases.len(), layer.depth());
        let mut quantized = vec![0i8; layer.matrix.len()];
        let mut columns = [&vec![0.0; 2 * width], &layer.biases[..]].concat();
        for (column, weights) in layer.matrix.chunks(depth).enumerate() {
            let step = weight_step(weights);
            let mut sum = 0.0;
            for (row, weight) in weights.iter().enumerate() {
                quantized[row * width + column] = (weight / step).round() as i8;
                sum += f32::from(quantized[row * width + column]);
            }
            (columns[column], columns[width + column]) = (step, step * sum);
        }
        let packed = self.kernel.and_then(|kernel| (kernel.pack)(&quantized, width));
        let weights = packed.as_ref().unwrap_or(&quantized);
        let weights = self.constant(
            Type::I8,
            &[depth, weights.len() / depth],
            bytemuck::cast_slice(weights),
        )?;
        let columns = self.floats(&[3, width], &columns, Type::F32)?;
        let sums = match packed {
            Some(_) => self.op("sangam:Multiply", &[&bytes, &weights, &columns], &[]),
            None => self.op("MatMulInteger", &[&bytes, &weights], &[]),
        };
        Ok([sums, ranges, columns])
    }
}

/// The size of one integer step for a column of weights.
///
/// Without VNNI, x86 adds each two neighbouring products in 16 bits and saturates. Holding every
/// such pair of weights to 128 steps rules that out for any input, at a cost of under half a bit.
fn weight_step(weights: &[f32]) -> f32 {
    let largest =
        weights.iter().fold(f32::MIN_POSITIVE * 128.0, |largest, weight| largest.max(weight.abs()));
    let largest_pair =
        weights.chunks(2).fold(0f32, |largest, pair| largest.max(pair.iter().sum::<f32>().abs()));
    largest.max(largest_pair) / 127.0
}
