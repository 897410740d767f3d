//! What an encoder tells of single words: their tags, and which translate each other.

use anyhow::{Result, anyhow};

use super::Encoder;
use super::batch::Batch;
use crate::classifier::Labels;

/// A word's start says enough of it.
const WORD_BYTES: usize = 100;

/// A sentence's tokens, and the word that each belongs to.
struct Pieces {
    tokens: Vec<u32>,
    words: Vec<Option<u32>>,
    count: usize,
}

impl Encoder {
    /// For each word, the label of its first token. It needs [`super::Task::Tag`].
    pub fn tag(&self, sentences: &[Vec<String>]) -> Result<Vec<Labels>> {
        let sentences =
            sentences.iter().map(|words| self.pieces(words)).collect::<Result<Vec<_>>>()?;
        let tag = |(pieces, logits): (&&Pieces, Vec<f32>)| {
            // A word with no token, such as an invisible mark, is outside all entities.
            let read =
                if pieces.tokens.len() < self.checkpoint.max_tokens { pieces.count } else { 0 };
            let mut labels = Vec::from_iter(
                (0..pieces.count).map(|at| (if at < read { "O" } else { "" }.to_owned(), 1.0)),
            );
            for (word, logits) in pieces.words.iter().zip(logits.chunks(self.dimensions())).rev() {
                let best =
                    (0..logits.len()).max_by(|a, b| logits[*a].total_cmp(&logits[*b])).unwrap_or(0);
                let share =
                    logits.iter().map(|own| (own - logits[best]).exp()).sum::<f32>().recip();
                word.inspect(|word| {
                    labels[*word as usize] = (self.checkpoint.config.label(best), share)
                });
            }
            labels
        };
        self.workers.run(
            &sentences,
            |own| own.tokens.len(),
            self.batch_tokens,
            |batch| Ok(batch.iter().zip(self.rows(batch)?).map(tag).collect()),
        )
    }

    /// For each two words, the most that any two of their tokens choose each other, as in Dou and
    /// Neubig's awesome-align. It needs [`super::Task::Align`].
    pub fn align(&self, pairs: &[(Vec<String>, Vec<String>)]) -> Result<Vec<Vec<f32>>> {
        let pieces =
            |(src, tgt): &(Vec<String>, Vec<String>)| Ok([self.pieces(src)?, self.pieces(tgt)?]);
        let pairs = pairs.iter().map(pieces).collect::<Result<Vec<_>>>()?;
        let size = |pair: &[Pieces; 2]| pair[0].tokens.len() + pair[1].tokens.len();
        self.workers.run(&pairs, size, self.batch_tokens, |batch| {
            let rows = self.rows(&Vec::from_iter(batch.iter().copied().flatten()))?;
            Ok(batch
                .iter()
                .zip(rows.as_chunks().0)
                .map(|(pair, rows)| chances(pair, rows, self.dimensions()))
                .collect())
        })
    }

    fn pieces(&self, words: &[String]) -> Result<Pieces> {
        let starts =
            Vec::from_iter(words.iter().map(|word| &word[..word.floor_char_boundary(WORD_BYTES)]));
        let encoding = self
            .tokenizer
            .inner
            .encode(starts, true)
            .map_err(|error| anyhow!("tokenising: {error}"))?;
        Ok(Pieces {
            tokens: encoding.get_ids().to_vec(),
            words: encoding.get_word_ids().to_vec(),
            count: words.len(),
        })
    }

    /// For each sentence, a row for each token.
    fn rows(&self, sentences: &[&Pieces]) -> Result<Vec<Vec<f32>>> {
        let tokens = Vec::from_iter(sentences.iter().map(|own| &own.tokens[..]));
        let mut rows = Batch::new(&self.checkpoint, &tokens)?.run(&self.session)?.into_iter();
        Ok(tokens
            .iter()
            .map(|own| rows.by_ref().take(own.len() * self.dimensions()).collect())
            .collect())
    }
}

fn chances(pair: &[Pieces; 2], rows: &[Vec<f32>; 2], width: usize) -> Vec<f32> {
    let [src, tgt] = [0, 1].map(|side| {
        let tokens = pair[side].words.iter().zip(rows[side].chunks(width));
        Vec::from_iter(tokens.filter_map(|(word, row)| Some(((*word)? as usize, row))))
    });
    let scores = Vec::from_iter(
        src.iter().flat_map(|(_, a)| tgt.iter().map(|(_, b)| crate::onnx::dot(a, b))),
    );
    let total = |scores: &mut dyn Iterator<Item = &f32>| {
        scores.fold(f32::MIN, |total, own| total.max(*own) + (-(total - own).abs()).exp().ln_1p())
    };
    let by_row = Vec::from_iter(scores.chunks(tgt.len().max(1)).map(|row| total(&mut row.iter())));
    let by_column = Vec::from_iter(
        (0..tgt.len()).map(|at| total(&mut scores.iter().skip(at).step_by(tgt.len()))),
    );
    let mut table = vec![0f32; pair[0].count * pair[1].count];
    for (at, score) in scores.iter().enumerate() {
        let (row, column) = (at / tgt.len(), at % tgt.len());
        let cell = &mut table[src[row].0 * pair[1].count + tgt[column].0];
        *cell = cell.max((score - by_row[row].max(by_column[column])).exp());
    }
    table
}
