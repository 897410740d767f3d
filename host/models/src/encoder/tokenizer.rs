//! An encoder's tokeniser.

use anyhow::{Result, anyhow};
use tokenizers::TruncationParams;
use tokenizers::models::wordpiece::WordPiece;
use tokenizers::normalizers::BertNormalizer;
use tokenizers::pre_tokenizers::bert::BertPreTokenizer;
use tokenizers::processors::bert::BertProcessing;

use super::checkpoint::{Checkpoint, Vocabulary};

pub struct Tokenizer {
    pub inner: tokenizers::Tokenizer,
    max_bytes: usize,
    lower_case: bool,
}

impl Tokenizer {
    pub fn load(checkpoint: &Checkpoint) -> Result<Self> {
        let (Vocabulary::Whole(path) | Vocabulary::WordPieces(path, _)) = &checkpoint.vocabulary;
        let unreadable = |error| anyhow!("reading {}: {error}", path.display());
        let mut inner = match checkpoint.vocabulary {
            Vocabulary::Whole(_) => tokenizers::Tokenizer::from_file(path),
            Vocabulary::WordPieces(_, lower_case) => bert(&path.to_string_lossy(), lower_case),
        }
        .map_err(unreadable)?;
        let truncation =
            TruncationParams { max_length: checkpoint.max_tokens, ..TruncationParams::default() };
        inner.with_padding(None).with_truncation(Some(truncation)).map_err(unreadable)?;
        // "[SEP]" on a page is text.
        inner.set_encode_special_tokens(true);
        Ok(Self { inner, max_bytes: 64 * checkpoint.max_tokens, lower_case: checkpoint.lower_case })
    }

    pub fn tokens(&self, text: &str) -> Result<Vec<u32>> {
        let text = text.trim();
        let text = &text[..text.floor_char_boundary(self.max_bytes)];
        let text = if self.lower_case { text.to_lowercase() } else { text.to_owned() };
        let encoding =
            self.inner.encode_fast(text, true).map_err(|error| anyhow!("tokenising: {error}"))?;
        Ok(encoding.get_ids().to_vec())
    }
}

fn bert(path: &str, lower_case: bool) -> tokenizers::Result<tokenizers::Tokenizer> {
    let mut tokenizer = tokenizers::Tokenizer::new(WordPiece::from_file(path).build()?);
    let [end, start] = ["[SEP]", "[CLS]"].map(|name| {
        tokenizer.token_to_id(name).map(|id| (name.to_owned(), id)).ok_or("it lacks [CLS] or [SEP]")
    });
    tokenizer
        .with_normalizer(Some(BertNormalizer::new(true, true, None, lower_case)))?
        .with_pre_tokenizer(Some(BertPreTokenizer))
        .with_post_processor(Some(BertProcessing::new(end?, start?)));
    Ok(tokenizer)
}
