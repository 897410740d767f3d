//! Reads a BERT or XLM-R checkpoint: an encoder as sentence-transformers lays it out, or a classifier.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::hub::Repository;

pub struct Checkpoint {
    pub task: Task,
    pub config: Config,
    pub weights: Weights,
    pub pooling: Pooling,
    pub dense: Vec<Dense>,
    pub tokenizer: PathBuf,
    pub max_tokens: usize,
    pub lower_case: bool,
    /// Every file that has a say in the vectors.
    pub files: Vec<PathBuf>,
}

#[derive(Deserialize)]
pub struct Config {
    model_type: String,
    pub hidden_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub layer_norm_eps: f32,
    pub hidden_act: String,
    max_position_embeddings: usize,
    position_embedding_type: Option<String>,
    pad_token_id: Option<usize>,
    #[serde(default)]
    pub id2label: HashMap<usize, String>,
    pub problem_type: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Task {
    /// Gives unit vectors.
    Embed,
    /// Gives the logits of a head for sequence classification.
    Classify,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pooling {
    First,
    Mean,
    Max,
}

/// What follows pooling.
pub enum Dense {
    Linear { weights: Weights, name: &'static str, tanh: bool },
    Normalize,
}

/// A safetensors file. It is read piece by piece: LaBSE's word table alone is 1.5 GB, and a run
/// needs few of its rows.
pub struct Weights {
    path: PathBuf,
    file: File,
    data_start: u64,
    tensors: HashMap<String, TensorInfo>,
}

pub struct Tensor {
    pub shape: Vec<usize>,
    pub values: Vec<f32>,
}

#[derive(Deserialize)]
struct Module {
    path: String,
    #[serde(rename = "type")]
    class: String,
}

impl Checkpoint {
    pub fn open(name: &str, task: Task) -> Result<Self> {
        let repository = Repository::open(name)?;
        let mut files = Vec::new();
        let mut require =
            |file: &str| repository.require(file).inspect(|path| files.push(path.clone()));

        let config = require("config.json")?;
        let family: Value = read_json(&config)?;
        let family = family["model_type"].as_str().unwrap_or("unnamed");
        ensure!(
            ["bert", "xlm-roberta", "roberta"].contains(&family),
            "model {name} is of the {family} family; the encoder runs BERT and XLM-R models"
        );
        let kinds = read_json::<Value>(&config)?["architectures"].to_string();
        ensure!(
            task == Task::Embed || !kinds.contains("ForTokenClassification"),
            "model {name} labels tokens, not whole texts"
        );
        let config: Config = read_json(&config)?;
        ensure!(
            config.hidden_act.starts_with("gelu"),
            "model {name} uses {}; the encoder has GELU only",
            config.hidden_act
        );
        ensure!(
            config.position_embedding_type.as_deref().is_none_or(|kind| kind == "absolute"),
            "model {name} has relative positions; the encoder has absolute ones only"
        );

        // Without modules, sentence-transformers takes the mean of the tokens.
        let (mut pooling, mut dense) = (Pooling::Mean, Vec::new());
        let modules: Option<Vec<Module>> =
            repository.find("modules.json")?.map(|path| read_json(&path)).transpose()?;
        for Module { path, class } in modules.filter(|_| task == Task::Embed).unwrap_or_default() {
            match class.rsplit('.').next().unwrap_or_default() {
                "Transformer" => {}
                "Pooling" => {
                    pooling =
                        Pooling::declared(&read_json(&require(&format!("{path}/config.json"))?)?)?
                }
                "Normalize" => dense.push(Dense::Normalize),
                "Dense" => {
                    let layer: Value = read_json(&require(&format!("{path}/config.json"))?)?;
                    let tanh = match layer["activation_function"]
                        .as_str()
                        .and_then(|name| name.rsplit('.').next())
                    {
                        Some("Tanh") | None => true,
                        Some("Identity") => false,
                        Some(other) => bail!(
                            "model {name} has a dense layer with {other}; the encoder has Tanh and Identity"
                        ),
                    };
                    let weights = Weights::open(&require(&format!("{path}/model.safetensors"))?)?;
                    dense.push(Dense::Linear { weights, name: "linear", tanh });
                }
                other => bail!("model {name} has a {other} module, which the encoder can't run"),
            }
        }
        let tokenizer = require("tokenizer.json")?;
        let weights = Weights::open(&require("model.safetensors")?)?;
        if task == Task::Embed {
            dense.push(Dense::Normalize);
        } else {
            let heads =
                [["pooler.dense", "classifier"], ["classifier.dense", "classifier.out_proj"]];
            let head = heads
                .into_iter()
                .find(|head| head.iter().all(|layer| weights.has(&format!("{layer}.weight"))));
            let head = head
                .with_context(|| format!("model {name} has no head for sequence classification"))?;
            for (name, tanh) in head.into_iter().zip([true, false]) {
                dense.push(Dense::Linear { weights: Weights::open(&weights.path)?, name, tanh });
            }
            pooling = Pooling::First;
        }

        let mut settings = Value::Null;
        if let Some(path) = repository.find("sentence_bert_config.json")? {
            settings = read_json(&path)?;
            files.push(path);
        }
        let positions = config.max_position_embeddings - config.first_position();
        let max_tokens = settings["max_seq_length"]
            .as_u64()
            .map_or(positions, |max| positions.min(max as usize));
        let lower_case = settings["do_lower_case"] == true;
        Ok(Self { task, config, weights, pooling, dense, tokenizer, max_tokens, lower_case, files })
    }
}

impl Config {
    /// RoBERTa numbers positions from just past its padding token's id.
    pub fn first_position(&self) -> usize {
        if self.model_type == "bert" { 0 } else { self.pad_token_id.unwrap_or(1) + 1 }
    }
}

impl Pooling {
    fn declared(config: &Value) -> Result<Self> {
        let flags = config.as_object().into_iter().flatten().filter(|(_, on)| **on == true);
        let flags = flags.filter_map(|(key, _)| key.strip_prefix("pooling_mode_"));
        let modes: Vec<&str> = flags.chain(config["pooling_mode"].as_str()).collect();
        match modes[..] {
            ["cls" | "cls_token"] => Ok(Self::First),
            ["mean" | "mean_tokens"] => Ok(Self::Mean),
            ["max" | "max_tokens"] => Ok(Self::Max),
            _ => {
                bail!("the model pools by {modes:?}; the encoder pools by one of cls, mean and max")
            }
        }
    }
}

impl Weights {
    fn open(path: &Path) -> Result<Self> {
        let read = || -> Result<_> {
            let mut file = File::open(path)?;
            let mut length = [0; 8];
            file.read_exact(&mut length)?;
            let length = u64::from_le_bytes(length);
            let header: Metadata =
                serde_json::from_reader(std::io::BufReader::new((&file).take(length)))?;
            let data_start = 8 + length;
            ensure!(
                file.metadata()?.len() >= data_start + header.data_len() as u64,
                "the file is cut short"
            );
            // A checkpoint with a task head prefixes the encoder's names, and old ones say gamma and beta.
            let plain = |name: &str| {
                let name = name.trim_start_matches("bert.").trim_start_matches("roberta.");
                name.replace("LayerNorm.gamma", "LayerNorm.weight")
                    .replace("LayerNorm.beta", "LayerNorm.bias")
            };
            let tensors = header
                .tensors()
                .into_iter()
                .map(|(name, info)| (plain(&name), info.clone()))
                .collect();
            Ok(Self { path: path.into(), file, data_start, tensors })
        };
        read().with_context(|| format!("{} is no whole safetensors file", path.display()))
    }

    pub fn has(&self, name: &str) -> bool {
        self.tensors.contains_key(name)
    }

    pub fn tensor(&self, name: &str) -> Result<Tensor> {
        let shape = self.info(name)?.shape.clone();
        let mut values = vec![0.0; shape.iter().product()];
        self.read(name, 0, &mut values)?;
        Ok(Tensor { shape, values })
    }

    /// Fills `out` with the tensor's values from the `start`th on.
    pub fn read(&self, name: &str, start: usize, out: &mut [f32]) -> Result<()> {
        let info = self.info(name)?;
        ensure!(
            start + out.len() <= info.shape.iter().product(),
            "{name} in {} is too small",
            self.path.display()
        );
        let offset =
            self.data_start + (info.data_offsets.0 + start * info.dtype.bitsize() / 8) as u64;
        let widen: fn(u16) -> f32 = match info.dtype {
            Dtype::F32 => {
                return Ok(self.file.read_exact_at(bytemuck::cast_slice_mut(out), offset)?);
            }
            Dtype::F16 => |bits| f16::from_bits(bits).to_f32(),
            Dtype::BF16 => |bits| bf16::from_bits(bits).to_f32(),
            other => bail!("{name} in {} is {other}, not a float", self.path.display()),
        };
        let mut halves = vec![0u16; out.len()];
        self.file.read_exact_at(bytemuck::cast_slice_mut(&mut halves), offset)?;
        out.iter_mut().zip(halves).for_each(|(out, bits)| *out = widen(bits));
        Ok(())
    }

    fn info(&self, name: &str) -> Result<&TensorInfo> {
        self.tensors
            .get(name)
            .with_context(|| format!("{} has no tensor {name}", self.path.display()))
    }
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let parse = || Ok::<T, anyhow::Error>(serde_json::from_slice(&fs::read(path)?)?);
    parse().with_context(|| format!("reading {}", path.display()))
}
