//! The graph in standard operators, for CUDA or for full precision, and its state between steps.
//!
//! Keys and values are `[row, head, token, size]`, and stay where the graph runs. In half precision
//! the running sum, the norms and T5's narrowing layers keep float32, as T5 overflows otherwise.

use anyhow::Result;

use super::Network;
use super::checkpoint::{Block, Checkpoint, Role};
use super::config::{Config, Family, Side};
use super::graph::{Layers, numbered};
use super::search::{Decoder, Source, Step};
use crate::Precision;
use crate::onnx::Attribute::{Float, Int, Ints, Text};
use crate::onnx::{Builder, Input, Output, Room, Type};
use crate::weights::Linear;

/// What padding scores less.
const MASKED: f32 = -3e4;

pub struct Graph<'a> {
    onnx: &'a mut Builder,
    checkpoint: &'a Checkpoint,
    side: Side,
    kind: Type,
    /// What is added to the scores of self-attention, and of source attention.
    self_biases: Vec<String>,
    source_mask: String,
}

pub struct State<'a> {
    network: &'a Network,
    /// Keys and values in turn, for each layer.
    memory: Vec<Output>,
    past: Vec<Output>,
    /// For each source, a row of `longest`.
    mask: Vec<f32>,
    longest: usize,
    // Last, so that it is dropped after its tensors.
    room: Room,
}

impl<'a> Graph<'a> {
    pub fn new(
        onnx: &'a mut Builder,
        checkpoint: &'a Checkpoint,
        side: Side,
        precision: Precision,
    ) -> Result<Self> {
        let kind = precision.kind();
        onnx.input("mask", Type::F32, &["sources", "one", "one", "longest"]);
        let mut source_mask = onnx.cast("mask", kind);
        let mut self_biases = Vec::new();
        if side == Side::Encoder {
            onnx.input("rectangle", Type::I64, &["two"]);
            self_biases.push(source_mask.clone());
        } else {
            onnx.input("sources", Type::I64, &["rows"]);
            onnx.input("parents", Type::I64, &["rows"]);
            source_mask = onnx.op("Gather", &[&source_mask, "sources"], &[]);
        }
        onnx.input("distances", Type::I64, &["queries", "keys"]);
        if let Some(bias) = checkpoint.distance_bias(side)? {
            let bias = onnx.floats(&bias.shape, &bias.values, kind)?;
            self_biases.push(onnx.op("Gather", &[&bias, "distances"], &[("axis", Int(1))]));
        }
        Ok(Self { onnx, checkpoint, side, kind, self_biases, source_mask })
    }

    fn linear(&mut self, name: &String, rows: &str, kind: Type) -> Result<String> {
        let rows = self.onnx.cast(rows, kind);
        self.onnx.float_product(&self.checkpoint.linear(std::slice::from_ref(name))?, &rows, kind)
    }

    /// `side` is the one whose heads it is split into.
    fn by_head(&mut self, side: Side, layer: &Linear, rows: &str) -> Result<String> {
        let rows = self.onnx.cast(rows, self.kind);
        let rows = self.onnx.float_product(layer, &rows, self.kind)?;
        let heads = self.checkpoint.config.heads[side as usize];
        let last = [heads as i64, (layer.biases.len() / heads) as i64];
        let shape = if self.side == Side::Encoder {
            let last = self.onnx.integers(&last)?;
            self.onnx.op("Concat", &["rectangle", &last], &[("axis", Int(0))])
        } else {
            self.onnx.integers(&[-1, 1, last[0], last[1]])?
        };
        let split = self.onnx.op("Reshape", &[&rows, &shape], &[]);
        Ok(self.transpose(&split, &[0, 2, 1, 3]))
    }

    /// The keys (`part` 0) or the values (1) that `block` attends to.
    fn attended(&mut self, block: &Block, part: usize, rows: &str) -> Result<String> {
        let number = 2 * block.layer + part;
        if block.role == Role::SourceAttention {
            let memory = format!("memory{number}");
            self.onnx.input(&memory, self.kind, &["sources", "heads", "longest", "size"]);
            return Ok(self.onnx.op("Gather", &[&memory, "sources"], &[]));
        }
        let new = self.by_head(
            self.side,
            &self.checkpoint.linear(&block.inputs[1 + part..][..1])?,
            rows,
        )?;
        if self.side == Side::Encoder {
            return Ok(new);
        }
        let past = format!("past{number}");
        self.onnx.input(&past, self.kind, &["parents", "heads", "position", "size"]);
        let past = self.onnx.op("Gather", &[&past, "parents"], &[]);
        let present = self.onnx.op("Concat", &[&past, &new], &[("axis", Int(2))]);
        self.onnx.output(&format!("present{number}"), self.kind, &present);
        Ok(present)
    }

    fn attend(&mut self, block: &Block, rows: &str) -> Result<String> {
        let queries = self.checkpoint.queries(self.side, &block.inputs[..1])?;
        let queries = self.by_head(self.side, &queries, rows)?;
        let (keys, values) = (self.attended(block, 0, rows)?, self.attended(block, 1, rows)?);
        let keys = self.transpose(&keys, &[0, 1, 3, 2]);
        let mut scores = self.onnx.op("MatMul", &[&queries, &keys], &[]);
        let biases = match block.role {
            Role::SourceAttention => std::slice::from_ref(&self.source_mask),
            _ => &self.self_biases,
        };
        for bias in biases {
            scores = self.onnx.op("Add", &[&scores, bias], &[]);
        }
        let shares = self.onnx.op("Softmax", &[&scores], &[]);
        let drawn = self.onnx.op("MatMul", &[&shares, &values], &[]);
        let drawn = self.transpose(&drawn, &[0, 2, 1, 3]);
        let shape = self.onnx.integers(&[-1, self.checkpoint.config.attention_width as i64])?;
        let drawn = self.onnx.op("Reshape", &[&drawn, &shape], &[]);
        self.linear(&block.output, &drawn, self.kind)
    }

    fn feed_forward(&mut self, block: &Block, rows: &str) -> Result<String> {
        let config = &self.checkpoint.config;
        let kind = if config.family == Family::T5 { Type::F32 } else { self.kind };
        let wide = self.linear(&block.inputs[0], rows, self.kind)?;
        let wide = self.onnx.cast(&wide, kind);
        let mut wide = match config.activation {
            "relu" => self.onnx.op("Relu", &[&wide], &[]),
            "gelu" => self.onnx.op("Gelu", &[&wide], &[]),
            "gelu_new" => self.onnx.op("Gelu", &[&wide], &[("approximate", Text("tanh"))]),
            _ => {
                let sigmoid = self.onnx.op("Sigmoid", &[&wide], &[]);
                self.onnx.op("Mul", &[&wide, &sigmoid], &[])
            }
        };
        if let Some(gate) = block.inputs.get(1) {
            let gate = self.linear(gate, rows, self.kind)?;
            let gate = self.onnx.cast(&gate, kind);
            wide = self.onnx.op("Mul", &[&wide, &gate], &[]);
        }
        self.linear(&block.output, &wide, kind)
    }

    fn transpose(&mut self, value: &str, order: &[i64]) -> String {
        self.onnx.op("Transpose", &[value], &[("perm", Ints(order))])
    }
}

impl Layers for Graph<'_> {
    fn norm(&mut self, name: &str, rows: &str) -> Result<String> {
        let [scale, shift] = self.checkpoint.norm(name)?;
        let scale = self.onnx.floats(&[scale.len()], &scale, Type::F32)?;
        let epsilon = [("epsilon", Float(self.checkpoint.config.epsilon))];
        if shift.is_empty() {
            return Ok(self.onnx.op("SimplifiedLayerNormalization", &[rows, &scale], &epsilon));
        }
        let shift = self.onnx.floats(&[shift.len()], &shift, Type::F32)?;
        Ok(self.onnx.op("LayerNormalization", &[rows, &scale, &shift], &epsilon))
    }

    fn block(&mut self, block: &Block, rows: &str, residual: &str) -> Result<String> {
        let change = match block.role {
            Role::FeedForward => self.feed_forward(block, rows)?,
            _ => self.attend(block, rows)?,
        };
        let change = self.onnx.cast(&change, Type::F32);
        Ok(self.onnx.op("Add", &[residual, &change], &[]))
    }

    fn keep(&mut self, block: &Block, rows: &str) -> Result<()> {
        for (part, name) in block.inputs[1..].chunks(1).enumerate() {
            let kept = self.by_head(Side::Decoder, &self.checkpoint.linear(name)?, rows)?;
            self.onnx.output(&format!("memory{}", 2 * block.layer + part), self.kind, &kept);
        }
        Ok(())
    }

    fn choose(&mut self, rows: &str) -> Result<[String; 2]> {
        let rows = self.onnx.cast(rows, self.kind);
        let logits = self.onnx.float_product(&self.checkpoint.head()?, &rows, self.kind)?;
        let logits = self.onnx.cast(&logits, Type::F32);
        let scores = self.onnx.op("LogSoftmax", &[&logits], &[]);
        Ok(self.onnx.node("TopK", &[&scores, "count"], &[]))
    }
}

impl<'a> State<'a> {
    pub fn new(network: &'a Network, sources: &[&Source]) -> Result<Self> {
        let (checkpoint, config) = (&network.checkpoint, &network.checkpoint.config);
        let longest = sources.iter().map(|source| source.tokens.len()).max().unwrap_or(0);
        let (mut tokens, mut mask) = (Vec::new(), Vec::new());
        for source in sources {
            let padded = (0..longest).map(|at| source.tokens.get(at));
            tokens.extend(padded.clone().map(|token| token.unwrap_or(&config.end)));
            mask.extend(padded.map(|token| token.map_or(MASKED, |_| 0.0)));
        }
        let words = checkpoint.embed(Side::Encoder, &tokens, (0..longest).cycle())?;
        let (rectangle, distances) =
            ([sources.len() as i64, longest as i64], distances(config, 0..longest, longest));
        let room = network.encoder.room()?;
        let names = numbered("memory", 2 * config.layers[Side::Decoder as usize]);
        let memory = network.encoder.run(
            &[
                ("words", Input::new(&[tokens.len(), config.width], &words)?),
                ("mask", Input::new(&[sources.len(), 1, 1, longest], &mask)?),
                ("rectangle", Input::new(&[2], &rectangle)?),
                ("distances", Input::new(&[longest, longest], &distances)?),
            ],
            kept(network, &room, &names, [sources.len(), longest])?,
        )?;
        let past = kept(network, &room, &names, [sources.len(), 0])?;
        let past = past.into_iter().filter_map(|(_, empty)| empty).collect();
        Ok(Self { network, memory, past, mask, longest, room })
    }
}

impl Decoder for State<'_> {
    fn step(&mut self, step: &Step) -> Result<[Output; 2]> {
        let (checkpoint, config) = (&self.network.checkpoint, &self.network.checkpoint.config);
        let (rows, position) = (step.tokens.len(), step.position);
        let words = checkpoint.embed(Side::Decoder, &step.tokens, std::iter::repeat(position))?;
        let distances = distances(config, position..position + 1, position + 1);
        let count = [step.count.min(checkpoint.vocabulary_size) as i64];
        let [memory, past, present] =
            ["memory", "past", "present"].map(|name| numbered(name, self.past.len()));
        let mut inputs = vec![
            ("words", Input::new(&[rows, config.width], &words)?),
            (
                "mask",
                Input::new(&[self.mask.len() / self.longest, 1, 1, self.longest], &self.mask)?,
            ),
            ("sources", Input::new(&[rows], &step.sources)?),
            ("parents", Input::new(&[rows], &step.parents)?),
            ("distances", Input::new(&[1, position + 1], &distances)?),
            ("count", Input::new(&[1], &count)?),
        ];
        let held = self.memory.iter().chain(&self.past).map(Output::as_input);
        inputs.extend(memory.iter().chain(&past).map(String::as_str).zip(held));
        let mut outputs = kept(self.network, &self.room, &present, [rows, position + 1])?;
        outputs.extend([("scores", None), ("tokens", None)]);
        let mut outputs = self.network.decoder.run(&inputs, outputs)?;
        drop(inputs);
        let chosen = Output::last_two(&mut outputs);
        self.past = outputs;
        Ok(chosen)
    }
}

/// Room for the outputs of those names, which are keys or values.
fn kept<'a>(
    network: &Network,
    room: &Room,
    names: &'a [String],
    [rows, tokens]: [usize; 2],
) -> Result<Vec<(&'a str, Option<Output>)>> {
    let Config { heads: [_, heads], attention_width, .. } = network.checkpoint.config;
    let shape = [rows, heads, tokens, attention_width / heads];
    let tensor = || room.tensor(network.precision.kind(), &shape);
    names.iter().map(|name| Ok((&**name, Some(tensor()?)))).collect()
}

/// For each query and key, their column of [`Checkpoint::distance_bias`].
fn distances(config: &Config, queries: std::ops::Range<usize>, keys: usize) -> Vec<i64> {
    let most = config.max_distance;
    let column = |query: usize, key: usize| (key + most).saturating_sub(query).min(2 * most) as i64;
    queries.flat_map(|query| (0..keys).map(move |key| column(query, key))).collect()
}
