//! Groups tokenised sentences into batches, and lays a batch out as the graph's inputs.

use anyhow::Result;

use super::checkpoint::Checkpoint;

pub struct Batch {
    /// Each token's row of the word table.
    pub words: Vec<f32>,
    pub positions: Vec<i64>,
    /// Each sentence's first token.
    pub starts: Vec<i64>,
    /// For the operators that need a rectangle of sentences by the longest one's length: the token
    /// in each cell (padding repeats the first), whether it is real, and each token's cell.
    pub padded: Vec<i64>,
    pub mask: Vec<i32>,
    pub packed: Vec<i64>,
}

/// Indexes of `sentences` in groups of about `budget` tokens. Like lengths go together, and the
/// longest first, so that workers finish at about the same time.
pub fn plan(sentences: &[Vec<u32>], budget: usize) -> Vec<Vec<usize>> {
    let mut order: Vec<usize> = (0..sentences.len()).collect();
    order.sort_by_key(|index| std::cmp::Reverse(sentences[*index].len()));
    let mut groups: Vec<Vec<usize>> = Vec::new();
    let mut room = 0;
    for index in order {
        let tokens = sentences[index].len();
        if groups.is_empty() || tokens > room {
            groups.push(Vec::new());
            room = budget;
        }
        room = room.saturating_sub(tokens);
        groups.last_mut().expect("not empty").push(index);
    }
    groups
}

impl Batch {
    pub fn new(checkpoint: &Checkpoint, sentences: &[&[u32]]) -> Result<Self> {
        let width = checkpoint.config.hidden_size;
        let longest = sentences.iter().map(|tokens| tokens.len()).max().unwrap_or(0);
        let tokens = sentences.concat();
        let mut words = vec![0.0; tokens.len() * width];
        for (token, row) in tokens.iter().zip(words.chunks_exact_mut(width)) {
            checkpoint.weights.read(
                "embeddings.word_embeddings.weight",
                *token as usize * width,
                row,
            )?;
        }
        let mut batch = Self {
            words,
            positions: vec![],
            starts: vec![],
            padded: vec![],
            mask: vec![],
            packed: vec![],
        };
        for sentence in sentences {
            let (start, length) = (batch.positions.len() as i64, sentence.len() as i64);
            batch.starts.push(start);
            batch
                .positions
                .extend((0..length).map(|i| i + checkpoint.config.first_position() as i64));
            batch.packed.extend((0..length).map(|i| i + batch.padded.len() as i64));
            batch
                .padded
                .extend((0..longest as i64).map(|i| if i < length { start + i } else { start }));
            batch.mask.extend((0..longest as i64).map(|i| i32::from(i < length)));
        }
        Ok(batch)
    }
}
