//! Builds the encoder's ONNX graph from a checkpoint.
//!
//! The tokens of a batch lie end to end, so no dense layer sees padding. [`super::batch::Batch`]
//! describes the inputs.

use std::path::Path;

use anyhow::Result;

use super::checkpoint::{Checkpoint, Dense, Pooling};
use crate::Precision;
use crate::onnx::Attribute::{Float, Int, Text};
use crate::onnx::{Builder, Type};
use crate::weights::Weights;

pub const OUTPUT: &str = "vectors";

pub fn write(checkpoint: &Checkpoint, precision: Precision, cuda: bool, dir: &Path) -> Result<()> {
    let mut graph = Graph { onnx: Builder::new(dir)?, checkpoint, precision, cuda };
    graph.onnx.input("words", Type::F32, &["tokens", "hidden"]);
    graph.onnx.input("positions", Type::I64, &["tokens"]);
    graph.onnx.input("starts", Type::I64, &["sentences"]);
    graph.onnx.input("padded", Type::I64, &["sentences", "longest"]);
    graph.onnx.input("mask", Type::I32, &["sentences", "longest"]);
    graph.onnx.input("packed", Type::I32, &["tokens"]);
    graph.onnx.input("cells", Type::I32, &["sentences", "longest"]);
    graph.onnx.input("bounds", Type::I32, &["bounds"]);

    let mut hidden = graph.embeddings()?;
    let layers = checkpoint.config.num_hidden_layers;
    for layer in 0..layers {
        // Past the last attention, only the first token's row matters to that pooling.
        let first_only = layer + 1 == layers && checkpoint.pooling == Pooling::First;
        let prefix = format!("encoder.layer.{layer}");
        hidden = match precision {
            Precision::Int8 => graph.int8_layer(&prefix, hidden, first_only)?,
            Precision::Float | Precision::Half => graph.float_layer(&prefix, hidden, first_only)?,
        };
    }
    let vectors = graph.head(&hidden)?;
    graph.onnx.output(OUTPUT, Type::F32, &vectors);
    graph.onnx.finish()
}

struct Graph<'a> {
    onnx: Builder,
    checkpoint: &'a Checkpoint,
    precision: Precision,
    cuda: bool,
}

impl Graph<'_> {
    fn embeddings(&mut self) -> Result<String> {
        let weights = &self.checkpoint.weights;
        let mut table = weights.tensor("embeddings.position_embeddings.weight")?;
        let width = self.checkpoint.config.hidden_size;
        let first_type =
            &weights.tensor("embeddings.token_type_embeddings.weight")?.values[..width];
        table
            .values
            .iter_mut()
            .zip(first_type.iter().cycle())
            .for_each(|(value, add)| *value += add);
        let table = self.onnx.floats(&table.shape, &table.values, self.precision.kind())?;
        let positions = self.onnx.op("Gather", &[&table, "positions"], &[]);
        let words = self.onnx.cast("words", self.precision.kind());
        self.add_norm("embeddings", [&words, &positions, ""])
    }

    fn float_layer(
        &mut self,
        prefix: &str,
        mut hidden: String,
        first_only: bool,
    ) -> Result<String> {
        let mut context = self.float_attention(prefix, &hidden)?;
        if first_only {
            [context, hidden] = [context, hidden].map(|rows| self.first_rows(&rows));
        }
        let hidden = self.float_output(&format!("{prefix}.attention.output"), &context, &hidden)?;
        let [wide, biases] =
            self.float_product(&format!("{prefix}.intermediate.dense"), &hidden)?;
        let gelu = match &*self.checkpoint.config.hidden_act {
            "gelu" => "com.microsoft:BiasGelu",
            _ => "com.microsoft:FastGelu",
        };
        let wide = self.onnx.op(gelu, &[&wide, &biases], &[]);
        self.float_output(&format!("{prefix}.output"), &wide, &hidden)
    }

    fn float_attention(&mut self, prefix: &str, hidden: &str) -> Result<String> {
        let (weights, config) = (&self.checkpoint.weights, &self.checkpoint.config);
        let [queries, keys, values] = ["query", "key", "value"].map(|name| {
            let name = format!("{prefix}.attention.self.{name}");
            self.linear(weights, &name, hidden, self.precision.kind())
        });
        let projections = [queries?, keys?, values?];
        let heads = [("num_heads", Int(config.num_attention_heads as i64))];
        // Only CUDA has an operator that needs no padding. Float32 does without, as it is what
        // `prepare` checks this graph against.
        if self.cuda && self.precision == Precision::Half {
            let [queries, keys, values] = &projections;
            let inputs = [queries, keys, values, "", "cells", "bounds"];
            return Ok(self.onnx.op("com.microsoft:PackedMultiHeadAttention", &inputs, &heads));
        }
        let [queries, keys, values] =
            &projections.map(|rows| self.onnx.op("Gather", &[&rows, "padded"], &[]));
        let inputs = [queries, keys, values, "", "mask"];
        let context = self.onnx.op("com.microsoft:MultiHeadAttention", &inputs, &heads);
        let rows = self.onnx.integers(&[-1, config.hidden_size as i64])?;
        let context = self.onnx.op("Reshape", &[&context, &rows], &[]);
        Ok(self.onnx.op("Gather", &[&context, "packed"], &[]))
    }

    fn float_output(&mut self, prefix: &str, rows: &str, residual: &str) -> Result<String> {
        let [product, biases] = self.float_product(&format!("{prefix}.dense"), rows)?;
        self.add_norm(prefix, [&product, residual, &biases])
    }

    /// The product, and the biases that the next operator adds in its own pass over the rows.
    fn float_product(&mut self, name: &str, rows: &str) -> Result<[String; 2]> {
        let (layer, kind) = (self.checkpoint.weights.linear(&[name])?, self.precision.kind());
        let [matrix, biases] = self.onnx.float_layer(&layer, kind)?;
        Ok([self.onnx.op("Gemm", &[rows, &matrix], &[("transB", Int(1))]), biases])
    }

    /// Integer matrix products, with all that lies between two of them in one of our kernels.
    fn int8_layer(&mut self, prefix: &str, mut hidden: String, first_only: bool) -> Result<String> {
        let bytes = self.onnx.node("sangam:Quantize", &[&hidden], &[]);
        let names = ["query", "key", "value"].map(|name| format!("{prefix}.attention.self.{name}"));
        let config = &self.checkpoint.config;
        let mut projections = self.checkpoint.weights.linear(&names)?;
        let size = config.hidden_size / config.num_attention_heads;
        projections.scale_first(config.hidden_size, (size as f32).sqrt().recip());
        let [sums, ranges, columns] = self.onnx.int8_product(&projections, bytes)?;
        let heads = Int(config.num_attention_heads as i64);
        let no_bias = self.onnx.floats(&[0], &[], Type::F32)?;
        let mut context = self.onnx.node(
            "sangam:Attend",
            &[&sums, &ranges, &columns, &no_bias, "starts"],
            &[("heads", heads)],
        );
        if first_only {
            context = context.map(|rows| self.first_rows(&rows));
            hidden = self.first_rows(&hidden);
        }
        let hidden = self.int8_output(&format!("{prefix}.attention.output"), context, &hidden)?;
        let bytes = self.onnx.node("sangam:Quantize", &[&hidden], &[]);
        let [sums, ranges, columns] =
            self.int8_product(&[format!("{prefix}.intermediate.dense")], bytes)?;
        let wide = self.onnx.node(
            "sangam:Activate",
            &[&sums, &ranges, &columns],
            &[("function", Text("gelu"))],
        );
        self.int8_output(&format!("{prefix}.output"), wide, &hidden)
    }

    fn int8_output(&mut self, prefix: &str, bytes: [String; 2], residual: &str) -> Result<String> {
        let [sums, ranges, columns] = self.int8_product(&[format!("{prefix}.dense")], bytes)?;
        let [scale, shift] = self.norm_weights(prefix)?;
        let epsilon = Float(self.checkpoint.config.layer_norm_eps);
        Ok(self.onnx.op(
            "sangam:AddNorm",
            &[&sums, &ranges, &columns, residual, &scale, &shift],
            &[("epsilon", epsilon)],
        ))
    }

    fn int8_product(&mut self, layers: &[String], bytes: [String; 2]) -> Result<[String; 3]> {
        self.onnx.int8_product(&self.checkpoint.weights.linear(layers)?, bytes)
    }

    /// Pooling and what follows it, always in single precision.
    fn head(&mut self, hidden: &str) -> Result<String> {
        let mut vectors = self.onnx.cast(hidden, Type::F32);
        if matches!(self.checkpoint.pooling, Pooling::Mean | Pooling::Max) {
            let tokens = self.onnx.op("Gather", &[&vectors, "padded"], &[]);
            let along = self.onnx.integers(&[1])?;
            vectors = if self.checkpoint.pooling == Pooling::Max {
                self.onnx.op("ReduceMax", &[&tokens, &along], &[("keepdims", Int(0))])
            } else {
                let mask = self.onnx.cast("mask", Type::F32);
                let counts = self.onnx.op("ReduceSum", &[&mask, &along], &[]);
                let shares = self.onnx.op("Div", &[&mask, &counts], &[]);
                let shares = self.onnx.op("Unsqueeze", &[&shares, &along], &[]);
                let means = self.onnx.op("MatMul", &[&shares, &tokens], &[]);
                self.onnx.op("Squeeze", &[&means, &along], &[])
            };
        }
        for dense in &self.checkpoint.dense {
            vectors = match dense {
                Dense::Linear { weights, name, tanh } => {
                    let linear = self.linear(weights, name, &vectors, Type::F32)?;
                    self.onnx.op(if *tanh { "Tanh" } else { "Identity" }, &[&linear], &[])
                }
                Dense::Normalize => {
                    let along = self.onnx.integers(&[1])?;
                    let length = self.onnx.op("ReduceL2", &[&vectors, &along], &[]);
                    self.onnx.op("Div", &[&vectors, &length], &[])
                }
            };
        }
        Ok(vectors)
    }

    fn linear(&mut self, weights: &Weights, name: &str, input: &str, kind: Type) -> Result<String> {
        self.onnx.float_product(&weights.linear(&[name])?, input, kind)
    }

    /// The norm of a sum. `biases` may be the empty name.
    fn add_norm(&mut self, prefix: &str, [left, right, biases]: [&str; 3]) -> Result<String> {
        let [scale, shift] = self.norm_weights(prefix)?;
        let epsilon = [("epsilon", Float(self.checkpoint.config.layer_norm_eps))];
        let inputs = [left, right, &scale, &shift, biases];
        Ok(self.onnx.op("com.microsoft:SkipLayerNormalization", &inputs, &epsilon))
    }

    fn norm_weights(&mut self, prefix: &str) -> Result<[String; 2]> {
        let tensor = |name| self.checkpoint.weights.tensor(&format!("{prefix}.LayerNorm.{name}"));
        let (scale, shift) = (tensor("weight")?, tensor("bias")?);
        let kind = self.precision.kind();
        let [scale, shift] =
            [scale, shift].map(|own| self.onnx.floats(&own.shape, &own.values, kind));
        Ok([scale?, shift?])
    }

    fn first_rows(&mut self, rows: &str) -> String {
        self.onnx.op("Gather", &[rows, "starts"], &[])
    }
}
