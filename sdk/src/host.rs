//! Calls into the host. Each `need` is a name from [`Plugin::NEEDS`](crate::Plugin::NEEDS).
//!
//! None fails as a whole: the host waits out outages itself, and a call that was not granted fails
//! the record. In a native test the calls go to the `Harness`.

use crate::Lang;
#[cfg(target_arch = "wasm32")]
use crate::guest::calls;
#[cfg(not(target_arch = "wasm32"))]
use crate::harness::calls;

#[derive(Debug, Clone, PartialEq)]
pub struct Label {
    pub name: String,
    pub probability: f32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Debug,
    Info,
    Warn,
}

/// A sentence to translate.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Request {
    pub text: String,
    pub source: Lang,
    pub target: Lang,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Decoding {
    /// From 1, which is greedy, to 32. Sampling takes 1.
    pub beams: u32,
    pub sampling: Option<Sampling>,
}

/// Each token is drawn from the `top_k` likeliest (1 to 1000), or from as few of them as hold the
/// share `top_p`. The same seed and text give the same sample.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sampling {
    pub top_k: u32,
    pub top_p: f32,
    pub temperature: f32,
    pub seed: u64,
}

/// Why a text has no translation.
#[derive(Debug, Clone, PartialEq)]
pub enum Refusal {
    /// It is more than the model reads at once.
    TooLong,
    /// The translation went on and on.
    Unfinished,
    /// The model lacks one of the languages.
    Unsupported(String),
    /// The model, or its endpoint, would not take it.
    Declined(String),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Prompt {
    /// Each is a role and its content.
    pub messages: Vec<(String, String)>,
    /// A JSON Schema that the answer is to follow.
    pub schema: Option<String>,
    pub max_tokens: u32,
    pub temperature: f32,
    pub seed: u32,
}

#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    Text(String),
    /// It ran into `max_tokens`.
    Truncated,
    /// The model or its server would not answer, and no retry would mend that.
    Refused(String),
}

/// A prompt that has been answered before gets the same answer, and costs nothing.
pub fn chat(need: &str, prompts: &[Prompt]) -> Vec<Answer> {
    calls::chat(need, prompts)
}

/// How `json` breaks a JSON Schema, if it does. Keys that the schema doesn't list break it.
pub fn validate(schema: &str, json: &str) -> Result<(), String> {
    calls::validate(schema, json)
}

/// Adds to a row of the run's summary, which shows the second count as a share of the first.
pub fn tally(row: &str, counts: &[(String, u32)]) {
    calls::tally(row, counts);
}

/// The `top` likeliest labels of each text, likeliest first.
pub fn classify(need: &str, texts: &[String], top: u32) -> Vec<Vec<Label>> {
    calls::classify(need, texts, top)
}

/// Every label that a classifier knows.
pub fn labels(need: &str) -> Vec<String> {
    calls::labels(need)
}

/// A unit vector for each text.
pub fn embed(need: &str, texts: &[String]) -> Vec<Vec<f32>> {
    calls::embed(need, texts)
}

/// The more requests in one call, the quicker each is.
pub fn translate(
    need: &str,
    requests: &[Request],
    decoding: &Decoding,
) -> Vec<Result<String, Refusal>> {
    calls::translate(need, requests, decoding)
}

/// Why a translator can't translate into `target`, if it can't.
pub fn check_target(need: &str, target: Lang) -> Result<(), String> {
    calls::check_target(need, target)
}

/// For each two sentences, given as words, the chance by an encoder that two words translate each
/// other: a row for each word of the first, with a number for each word of the second.
pub fn align(need: &str, pairs: &[(Vec<String>, Vec<String>)]) -> Vec<Vec<f32>> {
    calls::align(need, pairs)
}

/// For each word of each sentence, a tagger's label. The name is empty past what the model reads.
pub fn tag(need: &str, sentences: &[Vec<String>]) -> Vec<Vec<Label>> {
    calls::tag(need, sentences)
}

/// The name of the model that a need was granted, for a record's `models`.
pub fn model(need: &str) -> String {
    calls::model(need)
}

/// The bytes of a file that the pipeline names.
pub fn asset(need: &str) -> Vec<u8> {
    calls::asset(need)
}

/// The name and text of the file that the pipeline names, or of each file in that folder,
/// decompressed and decoded.
pub fn texts(need: &str) -> Vec<(String, String)> {
    calls::texts(need)
}

/// Where each record of the batch in hand was read: a file and line, or a partition and offset.
pub fn places() -> Vec<String> {
    calls::places()
}

/// Sets each `(key, value)` unless the key is set, and returns the values that stand.
///
/// A record can arrive twice, so let the value name the record (by its [`places`] entry, say):
/// finding one's own value then means "first", on a replay too.
pub fn claim(need: &str, entries: &[(String, String)]) -> Vec<String> {
    calls::claim(need, entries)
}

/// Writes a line to the host's log.
pub fn log(level: Level, message: &str) {
    calls::log(level, message);
}
