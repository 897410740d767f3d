//! The order of a translator's blocks, as two graphs: the encoder, and one step of the decoder.
//!
//! Both take `words`, a row for each token. The encoder gives what each decoder layer attends to.
//! The decoder gives the `count` likeliest `tokens` for each row, with their `scores`.

use std::path::Path;

use anyhow::Result;

use super::checkpoint::{Block, Checkpoint, Role};
use super::config::Side;
use super::{float, int8};
use crate::Precision;
use crate::onnx::{Builder, Type};

/// The operators that a graph is made of. Values go by their names, and rows are in float32.
pub trait Layers {
    fn norm(&mut self, name: &str, rows: &str) -> Result<String>;

    /// `residual` plus what the block makes of `rows`.
    fn block(&mut self, block: &Block, rows: &str, residual: &str) -> Result<String>;

    /// Adds the outputs that a decoder's `block` of source attention reads.
    fn keep(&mut self, block: &Block, rows: &str) -> Result<()>;

    /// The likeliest tokens' log probabilities, and those tokens.
    fn choose(&mut self, rows: &str) -> Result<[String; 2]>;
}

pub fn write(checkpoint: &Checkpoint, precision: Precision, dir: &Path) -> Result<()> {
    for side in [Side::Encoder, Side::Decoder] {
        let mut onnx = Builder::new(&dir.join(side.name()))?.for_translator();
        onnx.input("words", Type::F32, &["rows", "width"]);
        let mut layers: Box<dyn Layers> = match precision {
            Precision::Int8 => Box::new(int8::Graph::new(&mut onnx, checkpoint, side)?),
            _ => Box::new(float::Graph::new(&mut onnx, checkpoint, side, precision)?),
        };
        let rows = stack(&mut *layers, checkpoint, side)?;
        if side == Side::Encoder {
            let blocks = checkpoint.blocks(Side::Decoder);
            for block in blocks.iter().filter(|block| block.role == Role::SourceAttention) {
                layers.keep(block, &rows)?;
            }
            drop(layers);
        } else {
            let [scores, tokens] = layers.choose(&rows)?;
            drop(layers);
            onnx.input("count", Type::I64, &["one"]);
            onnx.output("scores", Type::F32, &scores);
            onnx.output("tokens", Type::I64, &tokens);
        }
        onnx.finish()?;
    }
    Ok(())
}

fn stack(layers: &mut dyn Layers, checkpoint: &Checkpoint, side: Side) -> Result<String> {
    let (mut rows, last_norm) = ("words".to_owned(), checkpoint.last_norm(side));
    for block in checkpoint.blocks(side) {
        rows = if last_norm.is_some() {
            let normal = layers.norm(&block.norm, &rows)?;
            layers.block(&block, &normal, &rows)?
        } else {
            let sum = layers.block(&block, &rows, &rows)?;
            layers.norm(&block.norm, &sum)?
        };
    }
    last_norm.map_or(Ok(rows.clone()), |name| layers.norm(&name, &rows))
}

/// `count` names: `memory0`, `memory1` and so on.
pub fn numbered(name: &str, count: usize) -> Vec<String> {
    (0..count).map(|index| format!("{name}{index}")).collect()
}
