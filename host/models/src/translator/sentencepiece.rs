//! Reads a SentencePiece model as a tokeniser.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use prost::Message;
use tokenizers::Tokenizer;
use tokenizers::models::bpe::{BPE, Vocab};
use tokenizers::models::unigram::Unigram;
use tokenizers::normalizers::Precompiled;
use tokenizers::pre_tokenizers::metaspace::{Metaspace, PrependScheme};
use tokenizers::pre_tokenizers::sequence::Sequence;
use tokenizers::pre_tokenizers::whitespace::WhitespaceSplit;

use super::vocabulary::{SPACE, UNKNOWN};

/// The fields of `sentencepiece_model.proto` that tokenising needs.
#[derive(Message)]
struct Model {
    #[prost(message, repeated, tag = "1")]
    pieces: Vec<Piece>,
    #[prost(message, optional, tag = "2")]
    trainer: Option<Trainer>,
    #[prost(message, optional, tag = "3")]
    normalizer: Option<Normalizer>,
}

#[derive(Message)]
struct Piece {
    #[prost(string, tag = "1")]
    text: String,
    #[prost(float, tag = "2")]
    score: f32,
}

#[derive(Message)]
struct Trainer {
    #[prost(int32, optional, tag = "3")]
    model_type: Option<i32>,
    #[prost(bool, tag = "35")]
    byte_fallback: bool,
}

#[derive(Message)]
struct Normalizer {
    #[prost(bytes = "vec", tag = "2")]
    charsmap: Vec<u8>,
    #[prost(bool, optional, tag = "3")]
    add_dummy_prefix: Option<bool>,
}

pub fn read(path: &Path) -> Result<Tokenizer> {
    let read = || build(Model::decode(&*std::fs::read(path)?)?);
    read().with_context(|| format!("{} is no SentencePiece model", path.display()))
}

fn build(Model { pieces, trainer, normalizer }: Model) -> Result<Tokenizer> {
    let (trainer, normalizer) = (trainer.unwrap_or_default(), normalizer.unwrap_or_default());
    let unknown =
        pieces.iter().position(|piece| piece.text == UNKNOWN).context("it has no <unk>")?;
    let tokenizer = match trainer.model_type.unwrap_or(1) {
        1 => {
            let pieces = pieces.into_iter().map(|piece| (piece.text, piece.score.into()));
            Unigram::from(pieces.collect(), Some(unknown), trainer.byte_fallback)
                .map(Tokenizer::new)
        }
        2 => BPE::builder()
            .vocab_and_merges(
                Vocab::from_iter(pieces.iter().map(|own| own.text.clone()).zip(0..)),
                merges(&pieces),
            )
            .unk_token(UNKNOWN.into())
            .fuse_unk(true)
            .byte_fallback(trainer.byte_fallback)
            .build()
            .map(Tokenizer::new),
        _ => bail!("it is of words or characters, not a unigram or BPE model"),
    };
    let mut tokenizer = tokenizer.map_err(|error| anyhow!(error))?;
    if !normalizer.charsmap.is_empty() {
        tokenizer
            .with_normalizer(Some(Precompiled::from(&normalizer.charsmap)?))
            .map_err(|error| anyhow!(error))?;
    }
    if normalizer.add_dummy_prefix == Some(false) {
        tokenizer.with_pre_tokenizer(Some(Metaspace::new(SPACE, PrependScheme::Never, true)));
    } else {
        let marks = Metaspace::new(SPACE, PrependScheme::Always, true);
        tokenizer
            .with_pre_tokenizer(Some(Sequence::new(vec![WhitespaceSplit.into(), marks.into()])));
    }
    Ok(tokenizer)
}

/// SentencePiece joins the two neighbours that make the best-scoring piece, wherever they meet.
fn merges(pieces: &[Piece]) -> Vec<(String, String)> {
    let known = HashSet::<&str>::from_iter(pieces.iter().map(|piece| &*piece.text));
    let mut pieces = Vec::from_iter(pieces);
    pieces.sort_by(|a, b| b.score.total_cmp(&a.score));
    let halves = pieces.into_iter().flat_map(|Piece { text, .. }| {
        text.char_indices().skip(1).map(|(at, _)| text.split_at(at))
    });
    let merges = halves.filter(|(left, right)| known.contains(left) && known.contains(right));
    merges.map(|(left, right)| (left.to_owned(), right.to_owned())).collect()
}
