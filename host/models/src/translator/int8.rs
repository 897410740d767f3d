//! The graph for the CPU, and its state between steps.
//!
//! Source tokens lie end to end, so nothing is padded. Keys and values are written once, and each
//! hypothesis lists the rows that are its own, so nothing is copied when beams branch or end.

use anyhow::Result;

use super::Network;
use super::checkpoint::{Block, Checkpoint, Role};
use super::config::Side;
use super::graph::{Layers, numbered};
use super::search::{Decoder, Source, Step};
use crate::onnx::Attribute::{Float, Int, Text};
use crate::onnx::{Builder, Input, Output, Type};
use crate::weights::Linear;

pub struct Graph<'a> {
    onnx: &'a mut Builder,
    checkpoint: &'a Checkpoint,
    side: Side,
    /// Both are empty where attention knows no distance.
    bias: String,
    no_bias: String,
}

pub struct State<'a> {
    network: &'a Network,
    /// For each layer, the keys and values of the sources, and of all tokens so far.
    memory: Vec<Output>,
    past: Vec<Vec<u16>>,
    /// Each source's first row in `memory`, and then their count.
    starts: Vec<i64>,
    /// For each row of the last step, its tokens' rows in `past`.
    history: Vec<i64>,
}

impl<'a> Graph<'a> {
    pub fn new(onnx: &'a mut Builder, checkpoint: &'a Checkpoint, side: Side) -> Result<Self> {
        if side == Side::Encoder {
            onnx.input("starts", Type::I64, &["sources"]);
        } else {
            onnx.input("spans", Type::I64, &["rows", "two"]);
            onnx.input("history", Type::I64, &["rows", "position"]);
        }
        let no_bias = onnx.floats(&[0], &[], Type::F32)?;
        let bias = match checkpoint.distance_bias(side)? {
            Some(bias) => onnx.floats(&bias.shape, &bias.values, Type::F32)?,
            None => no_bias.clone(),
        };
        Ok(Self { onnx, checkpoint, side, bias, no_bias })
    }

    fn product(&mut self, layer: &Linear, rows: &str) -> Result<[String; 3]> {
        let bytes = self.onnx.node("sangam:Quantize", &[rows], &[]);
        self.onnx.int8_product(layer, bytes)
    }

    fn attend(&mut self, block: &Block, rows: &str) -> Result<[String; 2]> {
        let to_source = block.role == Role::SourceAttention;
        let layers = if to_source { &block.inputs[..1] } else { &block.inputs };
        let [sums, ranges, columns] =
            self.product(&self.checkpoint.queries(self.side, layers)?, rows)?;
        let heads = [("heads", Int(self.checkpoint.config.heads[self.side as usize] as i64))];
        if self.side == Side::Encoder {
            let inputs = [&*sums, &ranges, &columns, &self.bias, "starts"];
            return Ok(self.onnx.node("sangam:Attend", &inputs, &heads));
        }
        let name = if to_source { "memory" } else { "past" };
        let kept = format!("{name}{}", block.layer);
        self.onnx.input(&kept, Type::U16, &[name, "kept"]);
        if to_source {
            let inputs = [&*sums, &ranges, &columns, &self.no_bias, &kept, "spans"];
            return Ok(self.onnx.node("sangam:AttendSource", &inputs, &heads));
        }
        let inputs = [&*sums, &ranges, &columns, &self.bias, &kept, "history"];
        let [bytes, ranges, present] = self.onnx.node("sangam:AttendPast", &inputs, &heads);
        self.onnx.output(&format!("present{}", block.layer), Type::U16, &present);
        Ok([bytes, ranges])
    }

    fn widen(&mut self, block: &Block, rows: &str) -> Result<[String; 2]> {
        let [sums, ranges, columns] =
            self.product(&self.checkpoint.linear(&block.inputs)?, rows)?;
        let config = &self.checkpoint.config;
        let attributes =
            [("function", Text(config.activation)), ("gated", Int(config.gated.into()))];
        Ok(self.onnx.node("sangam:Activate", &[&sums, &ranges, &columns], &attributes))
    }
}

impl Layers for Graph<'_> {
    fn norm(&mut self, name: &str, rows: &str) -> Result<String> {
        let [scale, shift] =
            self.checkpoint.norm(name)?.map(|own| self.onnx.floats(&[own.len()], &own, Type::F32));
        let epsilon = Float(self.checkpoint.config.epsilon);
        Ok(self.onnx.op("sangam:Norm", &[rows, &scale?, &shift?], &[("epsilon", epsilon)]))
    }

    fn block(&mut self, block: &Block, rows: &str, residual: &str) -> Result<String> {
        let bytes = match block.role {
            Role::FeedForward => self.widen(block, rows)?,
            _ => self.attend(block, rows)?,
        };
        let output = self.checkpoint.linear(std::slice::from_ref(&block.output))?;
        let [sums, ranges, columns] = self.onnx.int8_product(&output, bytes)?;
        Ok(self.onnx.op("sangam:Add", &[&sums, &ranges, &columns, residual], &[]))
    }

    fn keep(&mut self, block: &Block, rows: &str) -> Result<()> {
        let [sums, ranges, columns] =
            self.product(&self.checkpoint.linear(&block.inputs[1..])?, rows)?;
        let kept = self.onnx.op("sangam:Keep", &[&sums, &ranges, &columns], &[]);
        self.onnx.output(&format!("memory{}", block.layer), Type::U16, &kept);
        Ok(())
    }

    fn choose(&mut self, rows: &str) -> Result<[String; 2]> {
        // Without this, most of int8's error in T5 is the output layer's.
        let (mut head, rows) =
            (self.checkpoint.head()?, self.onnx.op("sangam:Rotate", &[rows], &[]));
        head.matrix.chunks_exact_mut(self.checkpoint.config.width).for_each(crate::onnx::rotate);
        let [sums, ranges, columns] = self.product(&head, &rows)?;
        Ok(self.onnx.node("sangam:Best", &[&sums, &ranges, &columns, "count"], &[]))
    }
}

impl<'a> State<'a> {
    pub fn new(network: &'a Network, sources: &[&Source]) -> Result<Self> {
        let (checkpoint, config) = (&network.checkpoint, &network.checkpoint.config);
        let (mut tokens, mut starts) = (Vec::new(), vec![0]);
        for source in sources {
            tokens.extend(&source.tokens);
            starts.push(tokens.len() as i64);
        }
        let positions = sources.iter().flat_map(|source| 0..source.tokens.len());
        let words = checkpoint.embed(Side::Encoder, &tokens, positions)?;
        let inputs = [
            ("words", Input::new(&[tokens.len(), config.width], &words)?),
            ("starts", Input::new(&[sources.len()], &starts[..sources.len()])?),
        ];
        let names = numbered("memory", config.layers[Side::Decoder as usize]);
        let memory =
            network.encoder.run(&inputs, names.iter().map(|name| (&**name, None)).collect())?;
        drop(inputs);
        Ok(Self {
            network,
            past: vec![Vec::new(); memory.len()],
            memory,
            starts,
            history: Vec::new(),
        })
    }
}

impl Decoder for State<'_> {
    fn step(&mut self, step: &Step) -> Result<[Output; 2]> {
        let checkpoint = &self.network.checkpoint;
        let (rows, position) = (step.tokens.len(), step.position);
        let (width, kept) = (checkpoint.config.width, 2 * checkpoint.config.attention_width);
        let words = checkpoint.embed(Side::Decoder, &step.tokens, std::iter::repeat(position))?;
        let inherited = |parent: &i64| &self.history[*parent as usize * position..][..position];
        let history = Vec::from_iter(step.parents.iter().flat_map(inherited).copied());
        let span = |source: &i64| &self.starts[*source as usize..][..2];
        let spans = Vec::from_iter(step.sources.iter().flat_map(span).copied());
        let (count, held) =
            ([step.count.min(checkpoint.vocabulary_size) as i64], self.past[0].len() / kept);

        let [memory, past, present] =
            ["memory", "past", "present"].map(|name| numbered(name, self.past.len()));
        let mut inputs = vec![
            ("words", Input::new(&[rows, width], &words)?),
            ("spans", Input::new(&[rows, 2], &spans)?),
            ("history", Input::new(&[rows, position], &history)?),
            ("count", Input::new(&[1], &count)?),
        ];
        for layer in 0..self.past.len() {
            inputs.push((&memory[layer], self.memory[layer].as_input()));
            inputs.push((&past[layer], Input::new(&[held, kept], &self.past[layer])?));
        }
        let names = present.iter().map(String::as_str).chain(["scores", "tokens"]);
        let mut outputs =
            self.network.decoder.run(&inputs, names.map(|name| (name, None)).collect())?;
        drop(inputs);

        for (past, present) in self.past.iter_mut().zip(&outputs) {
            past.extend_from_slice(present.read()?);
        }
        self.history.clear();
        for row in 0..rows {
            self.history.extend(&history[row * position..][..position]);
            self.history.push((held + row) as i64);
        }
        Ok(Output::last_two(&mut outputs))
    }
}
