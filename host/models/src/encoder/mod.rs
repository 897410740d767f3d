//! The sentence encoder: text in, unit vectors out.
//!
//! `checkpoint` reads the model, `graph` writes it as ONNX, `prepare` checks and caches that, and
//! `batch` runs it.

mod batch;
mod checkpoint;
mod classifier;
mod coverage;
mod graph;
mod prepare;

use std::thread;

use anyhow::{Result, anyhow, ensure};
use batch::Batch;
use checkpoint::{Checkpoint, Task};
pub use classifier::TextClassifier;
use prepare::Prepared;
use tokenizers::TruncationParams;

use crate::onnx::{Session, Workers};
use crate::{Device, Precision};

pub const DEFAULT_MODEL: &str = "sentence-transformers/LaBSE";

pub struct Encoder {
    name: String,
    checkpoint: Checkpoint,
    tokenizer: Tokenizer,
    session: Session,
    prepared: Prepared,
    workers: Workers,
    batch_tokens: usize,
}

impl Encoder {
    /// Loads a hub model or a folder, and logs the device in use.
    pub fn load(name: &str, device: Device) -> Result<Self> {
        Self::load_for(name, Task::Embed, device)
    }

    fn load_for(name: &str, task: Task, device: Device) -> Result<Self> {
        device.start(|quick, cuda| Self::start(name, task, quick, cuda))
    }

    /// Like [`Self::load`], with nothing left to choose.
    pub fn load_as(name: &str, precision: Precision, cuda: bool) -> Result<Self> {
        Self::start(name, Task::Embed, precision, cuda)
    }

    fn start(name: &str, task: Task, precision: Precision, cuda: bool) -> Result<Self> {
        let checkpoint = Checkpoint::open(name, task)?;
        let (tokenizer, (session, prepared)) = thread::scope(|scope| {
            let tokenizer = scope.spawn(|| Tokenizer::load(&checkpoint));
            let graph = prepare::load(&checkpoint, precision, cuda)?;
            Ok::<_, anyhow::Error>((tokenizer.join().expect("no panic")?, graph))
        })?;
        let (workers, batch_tokens) = (Workers::new(cuda)?, if cuda { 16_384 } else { 384 });
        log::info!("encoder {name} on {workers}, {}", prepared.precision);
        Ok(Self {
            name: name.to_owned(),
            checkpoint,
            tokenizer,
            session,
            prepared,
            workers,
            batch_tokens,
        })
    }

    /// Fails as [`Self::load`] would for a model that is missing, but fetches no weights.
    pub fn exists(name: &str) -> Result<()> {
        crate::hub::Repository::open(name)?.require("config.json").map(drop)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The same for the same weights, wherever they lie and whatever device runs them.
    pub fn fingerprint(&self) -> &str {
        &self.prepared.fingerprint
    }

    pub fn dimensions(&self) -> usize {
        self.prepared.dimensions
    }

    pub fn precision(&self) -> Precision {
        self.prepared.precision
    }

    /// About how many bytes of text one call needs to keep every worker busy.
    pub fn appetite(&self) -> usize {
        self.workers.count() * self.batch_tokens * 96
    }

    /// A unit vector for each text. Text past the model's longest input is not read.
    pub fn embed(&self, texts: &[impl AsRef<str>]) -> Result<Vec<Vec<f32>>> {
        let tokens = texts
            .iter()
            .map(|text| self.tokenizer.tokens(text.as_ref()))
            .collect::<Result<Vec<_>>>()?;
        self.workers.run(&tokens, Vec::len, self.batch_tokens, |sentences| {
            let sentences = Vec::from_iter(sentences.iter().map(|tokens| &tokens[..]));
            let output = Batch::new(&self.checkpoint, &sentences)?.run(&self.session)?;
            ensure!(
                output.iter().all(|value| value.is_finite()),
                "encoder {} gave a vector that is not finite",
                self.name
            );
            Ok(output.chunks(self.dimensions()).map(<[f32]>::to_vec).collect())
        })
    }
}

struct Tokenizer {
    inner: tokenizers::Tokenizer,
    max_bytes: usize,
    lower_case: bool,
}

impl Tokenizer {
    fn load(checkpoint: &Checkpoint) -> Result<Self> {
        let path = &checkpoint.tokenizer;
        let unreadable = |error| anyhow!("reading {}: {error}", path.display());
        let mut inner = tokenizers::Tokenizer::from_file(path).map_err(unreadable)?;
        let truncation =
            TruncationParams { max_length: checkpoint.max_tokens, ..TruncationParams::default() };
        inner.with_padding(None).with_truncation(Some(truncation)).map_err(unreadable)?;
        // "[SEP]" on a page is text.
        inner.set_encode_special_tokens(true);
        Ok(Self { inner, max_bytes: 64 * checkpoint.max_tokens, lower_case: checkpoint.lower_case })
    }

    fn tokens(&self, text: &str) -> Result<Vec<u32>> {
        let text = text.trim();
        let text = &text[..text.floor_char_boundary(self.max_bytes)];
        let text = if self.lower_case { text.to_lowercase() } else { text.to_owned() };
        let encoding =
            self.inner.encode_fast(text, true).map_err(|error| anyhow!("tokenising: {error}"))?;
        Ok(encoding.get_ids().to_vec())
    }
}
