//! The sentence encoder: text in, unit vectors out.
//!
//! `checkpoint` reads the model, `graph` writes it as ONNX, `prepare` checks and caches that, and
//! `batch` runs it. `adapter` teaches it more languages, `sketch` exits early, and `words` tags and aligns with it.

pub mod adapter;
mod batch;
mod checkpoint;
mod classifier;
mod coverage;
mod graph;
mod prepare;
mod ridge;
mod sketch;
mod tokenizer;
mod words;

use std::sync::Mutex;
use std::thread;

use adapter::Adapter;
use anyhow::{Result, ensure};
use batch::Batch;
use checkpoint::Checkpoint;
pub use checkpoint::Task;
pub use classifier::TextClassifier;
use prepare::Prepared;
use rayon::prelude::*;
use sangam_sdk::Lang;
use tokenizer::Tokenizer;

use crate::onnx::{Session, Workers};
use crate::{Device, Precision};

pub const DEFAULT_MODEL: &str = "sentence-transformers/LaBSE";
pub const DEFAULT_TAGGER: &str = "dslim/bert-base-NER";

pub struct Encoder {
    name: String,
    checkpoint: Checkpoint,
    tokenizer: Tokenizer,
    session: Session,
    prepared: Prepared,
    adapter: Option<Adapter>,
    sketcher: Mutex<Option<sketch::Sketcher>>,
    workers: Workers,
    batch_tokens: usize,
}

impl Encoder {
    /// Loads a hub model or a folder, and logs the device in use.
    pub fn load(name: &str, device: Device) -> Result<Self> {
        Self::load_for(name, Task::Embed, device)
    }

    pub fn load_for(name: &str, task: Task, device: Device) -> Result<Self> {
        device.start(|quick, cuda| Self::start(name, task, quick, cuda))
    }

    /// Like [`Self::load`], with nothing left to choose.
    pub fn load_as(name: &str, precision: Precision, cuda: bool) -> Result<Self> {
        Self::start(name, Task::Embed, precision, cuda)
    }

    fn start(name: &str, task: Task, precision: Precision, cuda: bool) -> Result<Self> {
        let adapter = Adapter::open(name)?;
        let checkpoint = Checkpoint::open(adapter.as_ref().map_or(name, Adapter::encoder), task)?;
        let (tokenizer, (session, prepared)) = thread::scope(|scope| {
            let tokenizer = scope.spawn(|| Tokenizer::load(&checkpoint));
            let graph = prepare::load(&checkpoint, precision, cuda)?;
            Ok::<_, anyhow::Error>((tokenizer.join().expect("no panic")?, graph))
        })?;
        adapter.iter().try_for_each(|adapter| adapter.check(&prepared.fingerprint))?;
        let (workers, batch_tokens) = (Workers::new(cuda)?, if cuda { 16_384 } else { 384 });
        log::info!("encoder {name} on {workers}, {}", prepared.precision);
        Ok(Self {
            name: name.to_owned(),
            checkpoint,
            tokenizer,
            session,
            prepared,
            adapter,
            sketcher: Mutex::default(),
            workers,
            batch_tokens,
        })
    }

    /// Fails as [`Self::load`] would for a model that is missing, but fetches no weights.
    pub fn exists(name: &str) -> Result<()> {
        let adapter = Adapter::open(name)?;
        crate::hub::Repository::open(adapter.as_ref().map_or(name, Adapter::encoder))?
            .require("config.json")
            .map(drop)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The same for the same weights, wherever they lie and whatever device runs them.
    pub fn fingerprint(&self) -> &str {
        self.adapter.as_ref().map_or(&self.prepared.fingerprint, |own| &own.fingerprint)
    }

    pub fn dimensions(&self) -> usize {
        self.prepared.dimensions
    }

    pub fn precision(&self) -> Precision {
        self.prepared.precision
    }

    pub fn is_on_gpu(&self) -> bool {
        self.workers.cuda
    }

    /// About how many bytes of text one call needs to keep every worker busy.
    pub fn appetite(&self) -> usize {
        self.workers.count() * self.batch_tokens * 96
    }

    /// A unit vector for each text. Text past the model's longest input is not read.
    pub fn embed(&self, texts: &[impl AsRef<str>]) -> Result<Vec<Vec<f32>>> {
        self.embed_in(texts.iter().map(|text| (None, text.as_ref())))
    }

    /// The same, with each text's language, which an adapted encoder has to guess otherwise.
    pub fn embed_in<'a>(
        &self,
        texts: impl Iterator<Item = (Option<Lang>, &'a str)>,
    ) -> Result<Vec<Vec<f32>>> {
        let texts = Vec::from_iter(texts).into_par_iter();
        let texts = texts.map(|(lang, text)| Ok((self.tokenizer.tokens(text)?, lang, text)));
        let texts = texts.collect::<Result<Vec<_>>>()?;
        self.workers.run(
            &texts,
            |(tokens, ..)| tokens.len(),
            self.batch_tokens,
            |texts| {
                let sentences = Vec::from_iter(texts.iter().map(|(tokens, ..)| &tokens[..]));
                let output = Batch::new(&self.checkpoint, &sentences)?.run(&self.session)?;
                ensure!(
                    output.iter().all(|value| value.is_finite()),
                    "encoder {} gave a vector that is not finite",
                    self.name
                );
                let mut vectors =
                    Vec::from_iter(output.chunks(self.dimensions()).map(<[f32]>::to_vec));
                for ((_, lang, text), vector) in texts.iter().zip(&mut vectors) {
                    self.adapter
                        .iter()
                        .try_for_each(|adapter| adapter.adapt(text, *lang, vector))?;
                }
                Ok(vectors)
            },
        )
    }
}
