//! Lays a batch of tokenised sentences out as the graph's inputs.

use anyhow::Result;

use super::checkpoint::Checkpoint;
use crate::onnx::{Input, Session};

pub struct Batch {
    /// Each token's row of the word table.
    pub words: Vec<f32>,
    pub positions: Vec<i64>,
    /// Each sentence's first token.
    pub starts: Vec<i64>,
    /// For the operators that need a rectangle of sentences by the longest one's length: the token
    /// in each cell (padding repeats the first), and whether it is real.
    pub padded: Vec<i64>,
    pub mask: Vec<i32>,
    /// Each token's cell, and then the cells of the padding.
    pub cells: Vec<i32>,
}

impl Batch {
    pub fn new(checkpoint: &Checkpoint, sentences: &[&[u32]]) -> Result<Self> {
        let longest = sentences.iter().map(|tokens| tokens.len()).max().unwrap_or(0);
        let words =
            checkpoint.weights.rows("embeddings.word_embeddings.weight", &sentences.concat())?;
        let mut batch = Self {
            words,
            positions: vec![],
            starts: vec![],
            padded: vec![],
            mask: vec![],
            cells: vec![],
        };
        for sentence in sentences {
            let (start, length) = (batch.positions.len() as i64, sentence.len() as i64);
            batch.starts.push(start);
            batch
                .positions
                .extend((0..length).map(|i| i + checkpoint.config.first_position() as i64));
            batch
                .padded
                .extend((0..longest as i64).map(|i| if i < length { start + i } else { start }));
            batch.mask.extend((0..longest as i64).map(|i| i32::from(i < length)));
        }
        for wanted in [1, 0] {
            let cells = (0..).zip(&batch.mask).filter(|(_, real)| **real == wanted);
            batch.cells.extend(cells.map(|(cell, _)| cell));
        }
        Ok(batch)
    }

    /// The sentences' vectors, end to end.
    pub fn run(&self, session: &Session) -> Result<Vec<f32>> {
        let (tokens, sentences) = (self.positions.len(), self.starts.len());
        let rectangle = [sentences, self.mask.len() / sentences];
        let starts = self.starts.iter().map(|start| *start as i32);
        let bounds = Vec::from_iter(starts.chain([tokens as i32]));
        let inputs = [
            ("words", Input::new(&[tokens, self.words.len() / tokens], &self.words)?),
            ("positions", Input::new(&[tokens], &self.positions)?),
            ("starts", Input::new(&[sentences], &self.starts)?),
            ("padded", Input::new(&rectangle, &self.padded)?),
            ("mask", Input::new(&rectangle, &self.mask)?),
            ("packed", Input::new(&[tokens], &self.cells[..tokens])?),
            ("cells", Input::new(&rectangle, &self.cells)?),
            ("bounds", Input::new(&[sentences + 1], &bounds)?),
        ];
        let outputs = session.run(&inputs, vec![(super::graph::OUTPUT, None)])?;
        Ok(outputs[0].read()?.to_vec())
    }
}
