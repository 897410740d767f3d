//! Reads a BERT or XLM-R checkpoint: an encoder as sentence-transformers lays it out, or a classifier.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::hub::{Repository, read_json};
use crate::weights::Weights;

pub struct Checkpoint {
    pub task: Task,
    pub config: Config,
    pub weights: Weights,
    pub pooling: Pooling,
    pub dense: Vec<Dense>,
    pub vocabulary: Vocabulary,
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
    id2label: HashMap<usize, String>,
    pub problem_type: Option<String>,
}

pub enum Vocabulary {
    /// A `tokenizer.json`.
    Whole(PathBuf),
    /// BERT's `vocab.txt`, and whether text is put in lower case for it.
    WordPieces(PathBuf, bool),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Task {
    /// Gives unit vectors.
    Embed,
    /// Gives the logits of a head for sequence classification.
    Classify,
    /// Gives the logits of a head for token classification.
    Tag,
    /// Gives each token's vector from the middle layer, where translations lie nearest.
    Align,
    /// Gives the mean of an early layer, at unit length.
    Sketch,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pooling {
    First,
    Mean,
    Max,
    /// Each token keeps its row.
    None,
}

/// What follows pooling.
pub enum Dense {
    Linear { weights: Weights, name: &'static str, tanh: bool },
    Normalize,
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
        let require = |file: &str, files: &mut Vec<PathBuf>| {
            repository.require(file).inspect(|path| files.push(path.clone()))
        };

        let config = require("config.json", &mut files)?;
        let family: Value = read_json(&config)?;
        let family = family["model_type"].as_str().unwrap_or("unnamed");
        ensure!(
            ["bert", "xlm-roberta", "roberta"].contains(&family),
            "model {name} is of the {family} family; the encoder runs BERT and XLM-R models"
        );
        let kinds = read_json::<Value>(&config)?["architectures"].to_string();
        ensure!(
            task != Task::Classify || !kinds.contains("ForTokenClassification"),
            "model {name} labels tokens, not whole texts"
        );
        ensure!(
            task != Task::Tag || kinds.contains("ForTokenClassification"),
            "model {name} has no head for token classification"
        );
        let mut config: Config = read_json(&config)?;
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
                    pooling = Pooling::declared(&read_json(&require(
                        &format!("{path}/config.json"),
                        &mut files,
                    )?)?)?
                }
                "Normalize" => dense.push(Dense::Normalize),
                "Dense" => {
                    let layer: Value =
                        read_json(&require(&format!("{path}/config.json"), &mut files)?)?;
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
                    let weights = Weights::open(&repository, &format!("{path}/"))?;
                    files.extend(weights.paths());
                    dense.push(Dense::Linear { weights, name: "linear", tanh });
                }
                other => bail!("model {name} has a {other} module, which the encoder can't run"),
            }
        }
        let vocabulary = if repository.find("tokenizer.json")?.is_none()
            && repository.find("vocab.txt")?.is_some()
        {
            let lower_case =
                repository.settings("tokenizer_config.json")?["do_lower_case"] != false;
            Vocabulary::WordPieces(require("vocab.txt", &mut files)?, lower_case)
        } else {
            Vocabulary::Whole(require("tokenizer.json", &mut files)?)
        };
        let weights = Weights::open(&repository, "")?;
        files.extend(weights.paths());
        if task == Task::Embed {
            dense.push(Dense::Normalize);
        } else if task == Task::Sketch {
            dense.push(Dense::Normalize);
            config.num_hidden_layers = super::sketch::LAYERS;
        } else if task == Task::Align {
            (pooling, config.num_hidden_layers) =
                (Pooling::None, config.num_hidden_layers.div_ceil(2));
        } else if task == Task::Tag {
            let weights = Weights::open(&repository, "")?;
            (pooling, dense) =
                (Pooling::None, vec![Dense::Linear { weights, name: "classifier", tanh: false }]);
        } else {
            let heads =
                [["pooler.dense", "classifier"], ["classifier.dense", "classifier.out_proj"]];
            let head = heads
                .into_iter()
                .find(|head| head.iter().all(|layer| weights.has(&format!("{layer}.weight"))));
            let head = head
                .with_context(|| format!("model {name} has no head for sequence classification"))?;
            for (name, tanh) in head.into_iter().zip([true, false]) {
                dense.push(Dense::Linear { weights: Weights::open(&repository, "")?, name, tanh });
            }
            pooling = Pooling::First;
        }

        let mut settings = Value::Null;
        if let Some(path) = repository.find("sentence_bert_config.json")? {
            settings = read_json(&path)?;
            files.push(path);
        }
        let positions = config.max_position_embeddings - config.first_position();
        let stated = match settings["max_seq_length"].as_u64() {
            _ if pooling == Pooling::None => None,
            // Newer releases of sentence-transformers keep it with the tokenizer.
            None => repository.settings("tokenizer_config.json")?["model_max_length"].as_u64(),
            stated => stated,
        };
        let max_tokens = stated.map_or(positions, |max| positions.min(max as usize));
        let lower_case = settings["do_lower_case"] == true;
        Ok(Self {
            task,
            config,
            weights,
            pooling,
            dense,
            vocabulary,
            max_tokens,
            lower_case,
            files,
        })
    }
}

impl Config {
    pub fn label(&self, index: usize) -> String {
        self.id2label.get(&index).cloned().unwrap_or(format!("LABEL_{index}"))
    }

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
