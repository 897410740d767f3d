//! A translator's weights by their role, whatever its family calls them.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::config::{Config, Family, Side};
use crate::hub::Repository;
use crate::weights::{Linear, Tensor, Weights};

/// A logit that is never chosen, and that half precision holds.
const NEVER: f32 = -1e4;

pub struct Checkpoint {
    pub config: Config,
    weights: Weights,
    /// The word tables' names, by [`Side`].
    words: [&'static str; 2],
    /// The output layer's table.
    head: &'static str,
    pub vocabulary_size: usize,
    /// For each position, what is added to a word's row. Empty in T5.
    positions: Vec<f32>,
    /// Every file that has a say in the graph.
    pub files: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    SelfAttention,
    SourceAttention,
    FeedForward,
}

/// A part of a layer, whose output is added to its input.
pub struct Block {
    pub layer: usize,
    pub role: Role,
    pub norm: String,
    /// Query, key and value; or the wide layer, and its gate if it has one.
    pub inputs: Vec<String>,
    pub output: String,
}

impl Checkpoint {
    pub fn open(repository: &Repository, config: &Config) -> Result<Self> {
        let weights = Weights::open(repository, "")?;
        // Tables that are tied are saved once, under any of their names.
        let [encoder, decoder, shared, head] = [
            "encoder.embed_tokens.weight",
            "decoder.embed_tokens.weight",
            "shared.weight",
            "lm_head.weight",
        ];
        let first = |names: [&'static str; 4]| {
            let name = names.into_iter().find(|name| weights.has(name));
            name.with_context(|| format!("model {} has no word table", repository.name))
        };
        let words =
            [first([encoder, shared, decoder, head])?, first([decoder, shared, encoder, head])?];
        let head = first([head, decoder, shared, encoder])?;
        for table in [words[0], words[1], head] {
            ensure!(
                matches!(weights.shape(table)?, [(1..), width] if *width == config.width),
                "the weights of {} don't fit its config.json",
                repository.name
            );
        }
        Ok(Self {
            files: weights.paths().chain([repository.require("config.json")?]).collect(),
            vocabulary_size: weights.shape(head)?[0],
            positions: sinusoids(config),
            config: config.clone(),
            weights,
            words,
            head,
        })
    }

    /// What goes into the first layer for `tokens`, which stand at `positions`.
    pub fn embed(
        &self,
        side: Side,
        tokens: &[u32],
        positions: impl IntoIterator<Item = usize>,
    ) -> Result<Vec<f32>> {
        let Config { width, word_scale, .. } = self.config;
        let rows = self.weights.rows(self.words[side as usize], tokens);
        let mut rows = rows.context("the tokenizer has tokens that the model lacks")?;
        for (row, position) in rows.chunks_exact_mut(width).zip(positions) {
            let wave = self.positions.get(position * width..).unwrap_or_default();
            row.iter_mut().zip(wave).for_each(|(x, wave)| *x = *x * word_scale + wave);
        }
        Ok(rows)
    }

    pub fn blocks(&self, side: Side) -> Vec<Block> {
        let roles: &[Role] = match side {
            Side::Encoder => &[Role::SelfAttention, Role::FeedForward],
            Side::Decoder => &[Role::SelfAttention, Role::SourceAttention, Role::FeedForward],
        };
        let block = |layer, (index, role): (usize, &Role)| {
            let side = side.name();
            let (prefix, (norm, module, names)) = match self.config.family {
                Family::T5 => (
                    format!("{side}.block.{layer}.layer.{index}"),
                    match role {
                        Role::SelfAttention => ("layer_norm", "SelfAttention.", "q k v o"),
                        Role::SourceAttention => ("layer_norm", "EncDecAttention.", "q k v o"),
                        _ if self.config.gated => ("layer_norm", "DenseReluDense.", "wi_0 wi_1 wo"),
                        _ => ("layer_norm", "DenseReluDense.", "wi wo"),
                    },
                ),
                _ => (format!("{side}.layers.{layer}"), {
                    let attention = "q_proj k_proj v_proj out_proj";
                    match role {
                        Role::SelfAttention => ("self_attn_layer_norm", "self_attn.", attention),
                        Role::SourceAttention => {
                            ("encoder_attn_layer_norm", "encoder_attn.", attention)
                        }
                        Role::FeedForward => ("final_layer_norm", "", "fc1 fc2"),
                    }
                }),
            };
            let mut inputs =
                Vec::from_iter(names.split(' ').map(|own| format!("{prefix}.{module}{own}")));
            let output = inputs.pop().expect("not empty");
            Block { layer, role: *role, norm: format!("{prefix}.{norm}"), inputs, output }
        };
        let layers = 0..self.config.layers[side as usize];
        layers
            .flat_map(|layer| roles.iter().enumerate().map(move |role| block(layer, role)))
            .collect()
    }

    /// The norm after the last layer. Only a family that normalises before each block has one.
    pub fn last_norm(&self, side: Side) -> Option<String> {
        match self.config.family {
            Family::M2m => Some(format!("{}.layer_norm", side.name())),
            Family::T5 => Some(format!("{}.final_layer_norm", side.name())),
            Family::Marian => None,
        }
    }

    /// A scale and a shift, which in T5 is empty.
    pub fn norm(&self, name: &str) -> Result<[Vec<f32>; 2]> {
        let read =
            |part| Ok::<_, anyhow::Error>(self.weights.tensor(&format!("{name}.{part}"))?.values);
        Ok([
            read("weight")?,
            if self.config.family == Family::T5 { Vec::new() } else { read("bias")? },
        ])
    }

    pub fn linear(&self, layers: &[String]) -> Result<Linear> {
        self.weights.linear(layers)
    }

    /// Like [`Self::linear`], where the first gives queries, which are to come scaled.
    pub fn queries(&self, side: Side, layers: &[String]) -> Result<Linear> {
        let Config { family, attention_width, heads, .. } = self.config;
        let mut linear = self.linear(layers)?;
        ensure!(
            linear.biases.len() == layers.len() * attention_width,
            "{} doesn't fit the model's config.json",
            layers[0]
        );
        if family != Family::T5 {
            let size = attention_width / heads[side as usize];
            linear.scale_first(attention_width, (size as f32).sqrt().recip());
        }
        Ok(linear)
    }

    pub fn head(&self) -> Result<Linear> {
        let mut head = Linear {
            matrix: self.weights.tensor(self.head)?.values,
            biases: vec![0.0; self.vocabulary_size],
        };
        head.scale_first(self.vocabulary_size, self.config.logit_scale);
        if self.config.family == Family::Marian {
            if self.weights.has("final_logits_bias") {
                let biases = self.weights.tensor("final_logits_bias")?.values;
                head.biases.iter_mut().zip(biases).for_each(|(own, bias)| *own = bias);
            }
            // Marian has no padding token of its own: the conversion adds an untrained one.
            if let Some(bias) = head.biases.get_mut(self.config.padding as usize) {
                *bias = NEVER;
            }
        }
        Ok(head)
    }

    /// T5's bias of attention: for each head, by a key's distance from `-max_distance` on.
    pub fn distance_bias(&self, side: Side) -> Result<Option<Tensor>> {
        let Config { family: Family::T5, heads: [heads, _], max_distance, .. } = self.config else {
            return Ok(None);
        };
        let name =
            format!("{}.block.0.layer.0.SelfAttention.relative_attention_bias.weight", side.name());
        let table = self.weights.tensor(&name)?.values;
        let buckets = table.len() / heads / if side == Side::Encoder { 2 } else { 1 };
        ensure!(buckets >= 2, "{name} doesn't fit the model's config.json");
        // Near distances have a bucket each, and far ones share theirs on a log scale.
        let bucket = |index: usize| {
            let (distance, near) = (index.abs_diff(max_distance), buckets / 2);
            let far = (distance as f32 / near as f32).ln()
                / (max_distance as f64 / near as f64).ln() as f32;
            let far = near + (far * (buckets - near) as f32) as usize;
            let bucket = if distance < near { distance } else { far.min(buckets - 1) };
            if index > max_distance && side == Side::Encoder { buckets + bucket } else { bucket }
        };
        let length = 2 * max_distance + 1;
        let values = (0..heads * length).map(|at| table[bucket(at % length) * heads + at / length]);
        Ok(Some(Tensor { shape: vec![heads, length], values: values.collect() }))
    }
}

/// All sines, then all cosines.
fn sinusoids(config: &Config) -> Vec<f32> {
    let half = config.width / 2;
    let (first, steps) = match config.family {
        Family::T5 => return Vec::new(),
        Family::M2m => (config.padding as usize + 1, half as f64 - 1.0),
        Family::Marian => (0, half as f64),
    };
    let rates = Vec::from_iter((0..half).map(|at| 1e4f64.powf(-(at as f64) / steps)));
    let mut table = vec![0.0; config.positions.min(super::search::MAX_TOKENS) * config.width];
    for (row, position) in table.chunks_exact_mut(config.width).zip(first..) {
        for (at, rate) in rates.iter().enumerate() {
            let (sine, cosine) = (position as f64 * rate).sin_cos();
            (row[at], row[half + at]) = (sine as f32, cosine as f32);
        }
    }
    table
}
