//! What the user may set.

use std::cell::RefCell;
use std::collections::BTreeSet;

use sangam_language::Identifier;
use sangam_sdk::host::{Decoding, Sampling};
use sangam_sdk::prelude::*;

use crate::checks;

/// Translates documents, one side of pairs, chat and task data, and the gaps of multi-way rows.
#[derive(Deserialize, JsonSchema)]
pub struct Translate {
    /// A name on the Hugging Face hub, a folder, or one of the pipeline's endpoints.
    pub(crate) model: String,
    /// The language to translate into.
    pub(crate) to: Lang,
    /// Default: each record's own language, or else the one that its text is found to be in.
    pub(crate) from: Option<Lang>,
    /// One is greedy. Default: 4, or 1 with sampling.
    #[schemars(range(min = 1, max = 32))]
    beams: Option<u32>,
    /// Sample each token from so many of the likeliest. Default with `top_p`: 1000.
    #[schemars(range(min = 1, max = 1000))]
    top_k: Option<u32>,
    /// Sample each token from the likeliest that together have this probability.
    #[schemars(range(min = 0, max = 1))]
    top_p: Option<f32>,
    /// Of sampling. Default: 1.
    #[schemars(range(min = 0.01, max = 10))]
    temperature: Option<f32>,
    /// Of sampling. The same seed and sentence give the same sample.
    #[serde(default)]
    seed: u64,
    /// The keys to translate, with dots between levels. Default: a document's `text` and `title`,
    /// and the usual keys of chat, instruction and preference data.
    #[serde(default)]
    pub(crate) fields: Vec<String>,
    /// Which side of a pair to replace. Default: the one in `from`, else `src`.
    pub(crate) side: Option<Side>,
    /// Goes before a pair's translated side, as `<BT>` does in tagged back-translation.
    pub(crate) tag: Option<String>,
    /// The output's `method`, where the usual one says too little.
    pub(crate) method: Option<String>,
    /// Translate each sentence back, and reject it under this chrF++ against its source.
    #[schemars(range(min = 0, max = 100))]
    pub(crate) round_trip: Option<f64>,
    /// For the way back. Default: `model`.
    pub(crate) back_model: Option<String>,
    /// The share of a document's sentences that may be left out for their faults.
    #[serde(default)]
    #[schemars(range(min = 0, max = 1))]
    pub(crate) max_dropped: f64,
    /// Reasons not to reject for, such as `copy` between close languages.
    #[serde(default)]
    pub(crate) allow: Vec<String>,
    /// More words that mark a task as bound to its language.
    #[serde(default)]
    pub(crate) bound_words: Vec<String>,
    #[serde(skip)]
    pub(crate) identifier: Identifier,
    /// Without a leaning towards `to`.
    #[serde(skip)]
    pub(crate) unbiased: Identifier,
    /// The `fields` that a record has been said to lack.
    #[serde(skip)]
    pub(crate) missed: RefCell<BTreeSet<String>>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Src,
    Tgt,
}

impl Translate {
    pub(crate) fn check(&self) -> Result<()> {
        ensure!(
            self.decoding().sampling.is_none() || self.beams.is_none_or(|beams| beams == 1),
            "sampling takes one beam; leave out `beams`, or `top_k`, `top_p` and `temperature`"
        );
        ensure!(self.from != Some(self.to), "`from` and `to` are the same language");
        ensure!(
            self.back_model.is_none() || self.round_trip.is_some(),
            "`back_model` is for `round_trip`, which is not set"
        );
        if let Some(odd) = self.allow.iter().find(|own| !checks::ALLOWABLE.contains(&own.as_str()))
        {
            bail!("`allow` has `{odd}`; the choices are {}", checks::ALLOWABLE.join(", "));
        }
        Ok(())
    }

    pub(crate) fn decoding(&self) -> Decoding {
        let samples = self.top_k.is_some() || self.top_p.is_some() || self.temperature.is_some();
        let sampling = samples.then(|| Sampling {
            top_k: self.top_k.unwrap_or(1000),
            top_p: self.top_p.unwrap_or(1.0),
            temperature: self.temperature.unwrap_or(1.0),
            seed: self.seed,
        });
        Decoding { beams: self.beams.unwrap_or(if samples { 1 } else { 4 }), sampling }
    }
}
