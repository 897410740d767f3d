//! The trait that a plugin implements.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::RecordType;

/// A pipeline stage. The type is its own settings: it is deserialised from the stage's `settings`,
/// and its doc comments become the plugin's description.
pub trait Plugin: DeserializeOwned + JsonSchema + 'static {
    type Input: RecordType;
    type Output: RecordType;

    /// What the pipeline must grant. See [`crate::host`].
    const NEEDS: &'static [Need] = &[];

    /// Runs once on each instance, before any record: load assets here, into `#[serde(skip)]` fields.
    fn start(&mut self) -> Result<()> {
        Ok(())
    }

    /// Decides on one record. An error fails that record alone.
    fn process(&self, record: Self::Input) -> Result<Outcome<Self::Output>>;

    /// One outcome for each record, in order. Override it to make one host call for many records.
    fn process_batch(&self, records: Vec<Self::Input>) -> Vec<Result<Outcome<Self::Output>>> {
        records.into_iter().map(|record| self.process(record)).collect()
    }
}

/// Where a record ends.
#[derive(Debug, Clone, PartialEq)]
pub enum Outcome<T> {
    /// It goes on as it came.
    Keep,
    /// These records, one at least, take its place.
    Emit(Vec<T>),
    /// It is set aside with this reason code.
    Reject(String),
}

impl<T> Outcome<T> {
    pub fn emit(record: T) -> Self {
        Self::Emit(vec![record])
    }

    /// `reason` is a code to count by, such as `too_short`. Detail may follow a colon.
    pub fn reject(reason: impl Into<String>) -> Self {
        Self::Reject(reason.into())
    }
}

/// Something that a plugin reaches through the host, under a name that the pipeline grants.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Need {
    pub name: &'static str,
    pub capability: Capability,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Capability {
    Classifier,
    Encoder,
    Asset,
    Keys,
    Translator,
    Tagger,
    Chat,
}

impl Need {
    /// For [`classify`](crate::host::classify) and [`labels`](crate::host::labels).
    pub const fn classifier(name: &'static str) -> Self {
        Self { name, capability: Capability::Classifier }
    }

    /// For [`chat`](crate::host::chat).
    pub const fn chat(name: &'static str) -> Self {
        Self { name, capability: Capability::Chat }
    }

    /// For [`tag`](crate::host::tag).
    pub const fn tagger(name: &'static str) -> Self {
        Self { name, capability: Capability::Tagger }
    }

    /// For [`embed`](crate::host::embed) and [`align`](crate::host::align).
    pub const fn encoder(name: &'static str) -> Self {
        Self { name, capability: Capability::Encoder }
    }

    /// For [`translate`](crate::host::translate) and [`check_target`](crate::host::check_target).
    pub const fn translator(name: &'static str) -> Self {
        Self { name, capability: Capability::Translator }
    }

    /// For [`asset`](crate::host::asset) and [`texts`](crate::host::texts).
    pub const fn asset(name: &'static str) -> Self {
        Self { name, capability: Capability::Asset }
    }

    /// For [`claim`](crate::host::claim).
    pub const fn keys(name: &'static str) -> Self {
        Self { name, capability: Capability::Keys }
    }
}

impl std::fmt::Display for Capability {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Classifier => "classifier",
            Self::Encoder => "encoder",
            Self::Asset => "asset",
            Self::Keys => "key set",
            Self::Translator => "translator",
            Self::Tagger => "tagger",
            Self::Chat => "chat model",
        })
    }
}
