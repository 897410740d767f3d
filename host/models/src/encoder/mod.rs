//! The sentence encoder: text in, unit vectors out.
//!
//! `checkpoint` reads the model, `graph` and `onnx` write it as ONNX, `prepare` checks and caches
//! that, and `runtime` runs it, with `kernels` between the int8 matrix products.

mod batch;
mod checkpoint;
mod classifier;
mod coverage;
mod graph;
mod kernels;
mod onnx;
mod prepare;
mod runtime;

use std::fmt;
use std::sync::Mutex;
use std::thread;

use anyhow::{Result, anyhow, bail, ensure};
use batch::Batch;
use checkpoint::{Checkpoint, Task};
pub use classifier::TextClassifier;
use prepare::Prepared;
use runtime::Session;
use serde::{Deserialize, Serialize};
use tokenizers::TruncationParams;

pub const DEFAULT_MODEL: &str = "sentence-transformers/LaBSE";

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Device {
    /// CUDA where it can run, else the CPU.
    #[default]
    Auto,
    Cpu,
    Cuda,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Precision {
    Int8,
    Half,
    Float,
}

pub struct Encoder {
    name: String,
    checkpoint: Checkpoint,
    tokenizer: Tokenizer,
    session: Session,
    prepared: Prepared,
    workers: usize,
    batch_tokens: usize,
}

impl Encoder {
    /// Loads a hub model or a folder, and logs the device in use.
    pub fn load(name: &str, device: Device) -> Result<Self> {
        Self::load_for(name, Task::Embed, device)
    }

    fn load_for(name: &str, task: Task, device: Device) -> Result<Self> {
        let cuda = match device {
            Device::Cpu => false,
            _ => match runtime::cuda_obstacle()? {
                Some(obstacle) if device == Device::Cuda => {
                    bail!(
                        "CUDA was asked for, but can't run: {obstacle}. It needs a GPU and the GPU build of ONNX Runtime (scripts/setup --cuda)"
                    )
                }
                obstacle => obstacle.is_none(),
            },
        };
        if cuda {
            // The libraries may be there without a GPU, which only loading a graph shows.
            match Self::start(name, task, Precision::Half, true) {
                Err(error) if device == Device::Auto => log::warn!("not using CUDA: {error:#}"),
                loaded => return loaded,
            }
        }
        Self::start(name, task, Precision::Int8, false)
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
        // On a GPU, a second worker lays out the next batch while one runs.
        let (workers, batch_tokens) =
            if cuda { (2, 16_384) } else { (thread::available_parallelism()?.get(), 384) };
        let device = if cuda { "cuda".to_owned() } else { format!("cpu, {workers} threads") };
        log::info!("encoder {name} on {device}, {}", prepared.precision);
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
        self.workers * self.batch_tokens * 96
    }

    /// A unit vector for each text. Text past the model's longest input is not read.
    pub fn embed(&self, texts: &[impl AsRef<str>]) -> Result<Vec<Vec<f32>>> {
        let tokens = texts
            .iter()
            .map(|text| self.tokenizer.tokens(text.as_ref()))
            .collect::<Result<Vec<_>>>()?;
        let total: usize = tokens.iter().map(Vec::len).sum();
        let groups = batch::plan(&tokens, self.batch_tokens.min(total.div_ceil(self.workers)));
        let workers = self.workers.min(groups.len());
        let (groups, vectors) =
            (Mutex::new(groups.into_iter()), Mutex::new(vec![Vec::new(); texts.len()]));
        let next = || groups.lock().expect("no panic").next();
        let work = || -> Result<()> {
            while let Some(group) = next() {
                let sentences: Vec<&[u32]> = group.iter().map(|index| &*tokens[*index]).collect();
                let output = self.session.run(&Batch::new(&self.checkpoint, &sentences)?)?;
                ensure!(
                    output.iter().all(|value| value.is_finite()),
                    "encoder {} gave a vector that is not finite",
                    self.name
                );
                let mut vectors = vectors.lock().expect("no panic");
                for (index, vector) in group.into_iter().zip(output.chunks(self.dimensions())) {
                    vectors[index] = vector.to_vec();
                }
            }
            Ok(())
        };
        thread::scope(|scope| {
            let workers: Vec<_> = (0..workers).map(|_| scope.spawn(work)).collect();
            workers.into_iter().try_for_each(|worker| worker.join().expect("no panic"))
        })?;
        Ok(vectors.into_inner().expect("no panic"))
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

impl std::str::FromStr for Device {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(serde::de::value::StrDeserializer::new(&name.to_lowercase()))
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Int8 => "int8",
            Self::Half => "float16",
            Self::Float => "float32",
        })
    }
}
