//! The pipeline file. These types feed its parser, its JSON Schema and `sangam check` alike.

use std::collections::BTreeMap;

use sangam_models::encoder::DEFAULT_MODEL;
use sangam_models::{Device, Precision};
use sangam_sdk::{Kind, Lang, Meta};
use schemars::JsonSchema;
use serde::Deserialize;

use super::route::Route;
use crate::endpoint::EndpointSettings;
use crate::kafka;
use crate::sink::{CorpusSettings, LineFormat};
use crate::source::{BitextSettings, Fields, TextUnit};

pub const DEFAULT_STORE: &str = "sangam-store";

/// Sources, stages and sinks that form a graph. Paths are relative to the file, and `${NAME}` in any
/// string is replaced from the environment.
#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Pipeline {
    /// Keeps its progress apart from other pipelines' in one store. Default: the file's name.
    pub name: Option<String>,
    /// A folder or a Qdrant server's URL. Default: `sangam-store` in the working folder.
    pub store: Option<String>,
    /// Batches in the stages at once. Default: one for each core, or enough for the endpoints.
    #[schemars(range(min = 1, max = 1024))]
    pub workers: Option<usize>,
    // `check` reads the nodes one at a time, so that one fault doesn't hide another.
    #[schemars(with = "BTreeMap<String, Source>")]
    pub sources: Meta,
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Stage>")]
    pub stages: Meta,
    #[schemars(with = "BTreeMap<String, Sink>")]
    pub sinks: Meta,
    /// OpenAI-compatible servers. A stage names one where it would name a model.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, EndpointSettings>")]
    pub endpoints: Meta,
}

#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Source {
    /// Files, folders, `-` or `kafka://HOST:PORT/TOPIC`. Default: the inputs on the command line.
    pub from: Option<List<String>>,
    /// The kinds of record that it holds. Default: crawl events, which are pages and documents.
    pub kinds: Option<List<Kind>>,
    /// Instead of `kinds`: its files are TSV, CSV, Moses or TMX, and are read as pairs.
    pub bitext: Option<BitextSettings>,
    /// Instead of `from`: an example for each combination of these keys' values. Each has a list, or
    /// the path of a file with a value on each line.
    pub matrix: Option<Meta>,
    /// How many examples the matrix gives, going round as often as that takes. Default: one round.
    pub total: Option<u64>,
    /// For each of a record's keys, the column or key that holds it, as in `{ text = "content" }`.
    #[serde(default)]
    pub fields: Fields,
    /// What makes a document in a text file.
    #[serde(default)]
    pub text_unit: TextUnit,
    /// librdkafka settings.
    #[serde(default)]
    pub kafka: kafka::Settings,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Stage {
    /// A built-in plugin's name, or the path of a `.wasm` file.
    pub plugin: String,
    #[serde(flatten)]
    pub tap: Tap,
    /// As the plugin's own schema describes them.
    #[serde(default)]
    pub settings: Meta,
    /// For each of the plugin's needs: a model, an asset's path, or the name of a set of shared keys.
    #[serde(default)]
    pub grant: BTreeMap<String, String>,
    #[serde(default)]
    pub limits: Limits,
    /// Keep what the plugin would set aside, with the reason in the record's `flags`.
    #[serde(default)]
    pub annotate: bool,
    /// Where its encoders and translators run.
    #[serde(default)]
    pub device: Device,
    /// Of its translators. Default: int8 on the CPU, and float16 on CUDA.
    pub precision: Option<Precision>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Limits {
    /// Of the plugin's own time for one record. Default: 10.
    #[schemars(range(min = 0.1, max = 86_400))]
    pub seconds: Option<f64>,
    /// Default: 512.
    #[schemars(range(min = 1, max = 4096))]
    pub memory_mb: Option<usize>,
    /// For one record. Default: 64.
    #[schemars(range(min = 1, max = 4096))]
    pub output_mb: Option<usize>,
    /// The run stops when the plugin fails on more than this share of 50 records in a row. Default: 0.9.
    #[schemars(range(min = 0, max = 1))]
    pub failures: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Sink {
    #[serde(flatten)]
    pub tap: Tap,
    /// A JSON Lines file, `-` or `kafka://HOST:PORT/TOPIC`.
    pub to: Option<String>,
    /// Of a file or stdout.
    #[serde(default)]
    pub format: LineFormat,
    /// Instead of `to`: a folder of documents by language, with a data card.
    pub corpus: Option<CorpusSettings>,
    /// Instead of `to`: mine documents and score pairs, and keep the results in the store.
    pub mine: Option<Mine>,
    /// librdkafka settings.
    #[serde(default)]
    pub kafka: kafka::Settings,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Mine {
    /// The first is mined against each of the others. Without any, the sink takes pairs only.
    #[serde(default)]
    pub langs: Vec<Lang>,
    /// Mine each language against each other one.
    #[serde(default)]
    pub all_pairs: bool,
    /// Seek a page's pairs on its own site only.
    #[serde(default)]
    pub same_site: bool,
    /// The same, with each of these lists of sites counting as one.
    #[serde(default)]
    pub site_groups: Vec<Vec<String>>,
    /// Seek a page's pairs on pages dated at most so many days from it.
    pub within_days: Option<u32>,
    /// Give loose sentences too all of the encoder's layers.
    #[serde(default)]
    pub no_early_exit: bool,
    /// The encoder: a hub name or a folder.
    #[serde(default = "default_model")]
    pub model: String,
    #[serde(default)]
    pub device: Device,
    /// A topic that gets each new or revised pair under its id, and a tombstone for each withdrawn one.
    pub feed: Option<String>,
}

/// Which records a stage or sink takes.
#[derive(Clone, Deserialize, JsonSchema)]
pub struct Tap {
    /// Names of sources and stages.
    pub inputs: List<String>,
    /// Take only the records that match.
    pub when: Option<Route>,
    /// Take only the records that don't match.
    pub unless: Option<Route>,
}

/// One value, or a list of them.
#[derive(Clone, PartialEq, JsonSchema)]
#[schemars(untagged, inline)]
pub enum List<T> {
    Many(Vec<T>),
    One(T),
}

impl<T> List<T> {
    pub fn as_slice(&self) -> &[T] {
        match self {
            Self::Many(values) => values,
            Self::One(value) => std::slice::from_ref(value),
        }
    }
}

/// By hand, because serde's untagged enums hide why a value is wrong.
impl<'de, T: serde::de::DeserializeOwned> Deserialize<'de> for List<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match serde_json::Value::deserialize(deserializer)? {
            list if list.is_array() => serde_json::from_value(list).map(Self::Many),
            value => serde_json::from_value(value).map(Self::One),
        }
        .map_err(serde::de::Error::custom)
    }
}

fn default_model() -> String {
    DEFAULT_MODEL.to_owned()
}
