//! Sequence-to-sequence translators: NLLB, M2M-100, Marian and T5.
//!
//! `vocabulary` and `tags` turn text into tokens, and `checkpoint` reads the network. `graph` lays
//! it out, in the operators of `int8` or of `float`, which also run it a step at a time for `search`.

mod checkpoint;
mod config;
mod float;
mod graph;
mod int8;
mod search;
mod sentencepiece;
mod tags;
#[cfg(test)]
mod tests;
mod vocabulary;

use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use checkpoint::Checkpoint;
use config::Config;
use sangam_sdk::Lang;
use sangam_sdk::host::{Decoding, Refusal, Request};
use search::Source;
use tags::Tags;
use vocabulary::Vocabulary;

use crate::hub::Repository;
use crate::onnx::{self, Session, Workers};
use crate::{Device, Precision};

/// These models learnt from sentences, and lose their way in longer text.
const MAX_SOURCE_TOKENS: usize = 200;
/// Spares the tokeniser what can't be within that.
const MAX_SOURCE_BYTES: usize = 32 * MAX_SOURCE_TOKENS;

pub trait Translate: Send + Sync {
    /// Why it can't translate into `target`, if it can't.
    fn check_target(&self, target: Lang) -> Result<(), String>;

    /// An error is never a request's fault.
    fn translate(
        &self,
        requests: &[Request],
        decoding: &Decoding,
    ) -> Result<Vec<Result<String, Refusal>>>;
}

pub struct Translator {
    repository: Repository,
    config: Config,
    vocabulary: Vocabulary,
    tags: Tags,
    device: Device,
    /// `None` is the device's quick one.
    precision: Option<Precision>,
    network: Mutex<Option<Arc<Network>>>,
}

struct Network {
    checkpoint: Checkpoint,
    encoder: Session,
    decoder: Session,
    precision: Precision,
    workers: Workers,
    /// Source tokens in a batch, times beams.
    budget: usize,
}

impl Translator {
    /// Opens a hub model or a folder. Its weights are fetched and loaded when they are first needed.
    pub fn open(name: &str, device: Device, precision: Option<Precision>) -> Result<Self> {
        let repository = Repository::open(name)?;
        let config = Config::read(&repository)?;
        let vocabulary = Vocabulary::read(&repository, config.family)?;
        let tags = Tags::read(&repository, config.family, &vocabulary)?;
        Ok(Self {
            repository,
            config,
            vocabulary,
            tags,
            device,
            precision,
            network: Mutex::default(),
        })
    }

    fn network(&self) -> Result<Arc<Network>> {
        let mut network = self.network.lock().expect("no panic");
        if network.is_none() {
            let load = |quick, cuda: bool| {
                let precision = self.precision.unwrap_or(quick);
                ensure!(!cuda || precision != Precision::Int8, "int8 is for the CPU only");
                self.load(precision, cuda)
            };
            *network = Some(Arc::new(self.device.start(load)?));
        }
        Ok(network.clone().expect("just loaded"))
    }

    fn load(&self, precision: Precision, cuda: bool) -> Result<Network> {
        let checkpoint = Checkpoint::open(&self.repository, &self.config)?;
        let dir = onnx::cached("translator", &precision.to_string(), &checkpoint.files, |dir| {
            graph::write(&checkpoint, precision, dir)
        })?;
        let load = |side: config::Side| Session::load(&dir.join(side.name()), cuda);
        let (encoder, decoder) = (load(config::Side::Encoder)?, load(config::Side::Decoder)?);
        let (workers, budget) = (Workers::new(cuda)?, if cuda { 16_384 } else { 4096 });
        log::info!("translator {} on {workers}, {precision}", self.repository.name);
        Ok(Network { checkpoint, encoder, decoder, precision, workers, budget })
    }

    fn source(&self, request: &Request, decoding: &Decoding) -> Result<Source, Refusal> {
        let frame = self.tags.frame(request.source, request.target, &self.vocabulary);
        let frame = frame.map_err(Refusal::Unsupported)?;
        if request.text.len() > MAX_SOURCE_BYTES {
            return Err(Refusal::TooLong);
        }
        let text = self.vocabulary.encode(&request.text).map_err(Refusal::Declined)?;
        let tokens = [frame.before, text.tokens, vec![self.config.end], frame.after].concat();
        if tokens.len() > MAX_SOURCE_TOKENS.min(self.config.positions) {
            return Err(Refusal::TooLong);
        }
        // By the text, so that a sample depends on neither its batch nor the order of arrival.
        let seed = decoding.sampling.map_or(0, |sampling| {
            let hash = blake3::hash(format!("{} {}", sampling.seed, request.text).as_bytes());
            u64::from_le_bytes(*hash.as_bytes().first_chunk().expect("long enough"))
        });
        Ok(Source {
            tokens,
            forced: frame.forced,
            unknown_token: self.vocabulary.unknown_output(),
            unknown: text.unknown,
            seed,
        })
    }
}

impl Translate for Translator {
    fn check_target(&self, target: Lang) -> Result<(), String> {
        self.tags.check_target(target)
    }

    fn translate(
        &self,
        requests: &[Request],
        decoding: &Decoding,
    ) -> Result<Vec<Result<String, Refusal>>> {
        let sources = Vec::from_iter(requests.iter().map(|request| self.source(request, decoding)));
        let ready = Vec::from_iter(sources.iter().flatten().cloned());
        let outputs = if ready.is_empty() {
            Vec::new()
        } else {
            self.network()?.generate(&ready, decoding)?
        };
        let mut outputs = outputs.into_iter();
        let text = |source: Result<Source, Refusal>| {
            let unknown = source?.unknown;
            let tokens = outputs.next().expect("one each").ok_or(Refusal::Unfinished)?;
            Ok(self.vocabulary.decode(&tokens, &unknown))
        };
        Ok(sources.into_iter().map(text).collect())
    }
}

impl Network {
    fn generate(&self, sources: &[Source], decoding: &Decoding) -> Result<Vec<Option<Vec<u32>>>> {
        // The float graph holds a score of every token for each row, however short its source is.
        let least = if self.precision == Precision::Int8 { 0 } else { 32 };
        let size = |source: &Source| source.tokens.len().max(least) * decoding.beams as usize;
        self.workers.run(sources, size, self.budget, |batch| {
            let config = &self.checkpoint.config;
            match self.precision {
                Precision::Int8 => {
                    search::run(int8::State::new(self, batch)?, batch, config, decoding)
                }
                _ => search::run(float::State::new(self, batch)?, batch, config, decoding),
            }
        })
    }
}
