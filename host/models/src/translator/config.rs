//! What a translator's `config.json` says, in the same terms for every family.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::hub::{Repository, read_json};

#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    /// With NLLB.
    M2m,
    Marian,
    /// With mT5 and MADLAD-400.
    T5,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Encoder,
    Decoder,
}

#[derive(Clone)]
pub struct Config {
    pub family: Family,
    pub width: usize,
    /// Both by [`Side`].
    pub layers: [usize; 2],
    pub heads: [usize; 2],
    /// Of all heads together.
    pub attention_width: usize,
    /// `relu`, `gelu`, `gelu_new` or `swish`.
    pub activation: &'static str,
    pub gated: bool,
    pub epsilon: f32,
    pub word_scale: f32,
    pub logit_scale: f32,
    /// The most tokens on either side.
    pub positions: usize,
    /// In T5, all keys beyond this distance score alike.
    pub max_distance: usize,
    pub start: u32,
    pub end: u32,
    pub padding: u32,
}

impl Config {
    pub fn read(repository: &Repository) -> Result<Self> {
        let name = &repository.name;
        let json: Value = read_json(&repository.require("config.json")?)?;
        let family = match json["model_type"].as_str().unwrap_or("unnamed") {
            "m2m_100" => Family::M2m,
            "marian" => Family::Marian,
            "t5" | "mt5" => Family::T5,
            other => bail!(
                "model {name} is of the {other} family; the translator runs NLLB, M2M-100, Marian and T5 models"
            ),
        };
        let generation = repository.settings("generation_config.json")?;
        Self::parse(family, &json, &generation)
            .with_context(|| format!("the config.json of {name}"))
    }

    fn parse(family: Family, json: &Value, generation: &Value) -> Result<Self> {
        let size = |key: &str| {
            let size = json[key].as_u64().filter(|size| (1..1 << 20).contains(size));
            size.map(|size| size as usize).with_context(|| format!("it gives no {key}"))
        };
        let token = |key: &str| {
            let places = [&generation[key], &generation[key][0], &json[key]];
            let id = places.into_iter().find_map(Value::as_u64);
            id.map(|id| id as u32).with_context(|| format!("it gives no {key}"))
        };
        let (width, padding) = (size("d_model")?, token("pad_token_id")?);
        let is_t5 = family == Family::T5;
        let activation = match family {
            Family::M2m => json["activation_function"].as_str().unwrap_or("relu"),
            Family::Marian => json["activation_function"].as_str().unwrap_or("gelu"),
            Family::T5 => json["feed_forward_proj"].as_str().unwrap_or("relu"),
        };
        let (layers, heads) = match is_t5 {
            true => {
                let layers = size("num_layers")?;
                ([layers, size("num_decoder_layers").unwrap_or(layers)], [size("num_heads")?; 2])
            }
            false => (
                [size("encoder_layers")?, size("decoder_layers")?],
                [size("encoder_attention_heads")?, size("decoder_attention_heads")?],
            ),
        };
        let attention_width = if is_t5 { heads[0] * size("d_kv")? } else { width };
        ensure!(
            heads.iter().all(|heads| attention_width.is_multiple_of(*heads)),
            "its heads don't divide d_model"
        );
        let scales_words = json["scale_embedding"].as_bool().unwrap_or(family == Family::M2m);
        // The first T5 shares its word table with its output layer, and makes up for that.
        let scales_logits = json["model_type"] == "t5"
            && json["scale_decoder_outputs"]
                .as_bool()
                .unwrap_or(json["tie_word_embeddings"] != false);
        Ok(Self {
            family,
            width,
            layers,
            heads,
            attention_width,
            activation: match activation {
                "relu" | "gated-relu" => "relu",
                "gelu" => "gelu",
                "gated-gelu" | "gelu_new" | "gelu_pytorch_tanh" => "gelu_new",
                "swish" | "silu" | "gated-silu" => "swish",
                other => bail!("it uses {other}; the translator has ReLU, GELU and swish"),
            },
            gated: activation.starts_with("gated-"),
            epsilon: json["layer_norm_epsilon"].as_f64().unwrap_or(if is_t5 { 1e-6 } else { 1e-5 })
                as f32,
            word_scale: if scales_words { (width as f32).sqrt() } else { 1.0 },
            logit_scale: if scales_logits { (width as f32).sqrt().recip() } else { 1.0 },
            positions: size("max_position_embeddings").unwrap_or(1024),
            max_distance: size("relative_attention_max_distance").unwrap_or(128),
            start: token("decoder_start_token_id").unwrap_or(padding),
            end: token("eos_token_id")?,
            padding,
        })
    }
}

impl Side {
    pub fn name(self) -> &'static str {
        match self {
            Self::Encoder => "encoder",
            Self::Decoder => "decoder",
        }
    }
}
