//! What the user may set.

use std::collections::BTreeMap;

use sangam_prompt::Checks;
use sangam_sdk::Meta;
use sangam_sdk::prelude::*;
use serde_json::Value;

/// Has an LLM write examples for each record, and keeps those that are valid and new. Templates see the
/// record's keys, `count`, and as `examples` some of the `seeds`.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("required" = ["model", "prompt", "schema"]))]
pub struct Generate {
    /// One of the pipeline's endpoints.
    #[allow(dead_code, reason = "the host reads it")]
    model: String,
    /// A template.
    pub(crate) system: Option<String>,
    /// A template, which sees the record's keys.
    pub(crate) prompt: String,
    /// A JSON Schema of one example, which is an object. Its properties are all required, unless it
    /// lists some.
    pub(crate) schema: Value,
    /// Examples for each record.
    #[schemars(range(min = 1, max = 100))]
    pub(crate) count: usize,
    /// Requests for each record, at most.
    #[schemars(range(min = 1, max = 1000))]
    pub(crate) tries: usize,
    /// Seeds in each prompt.
    pub(crate) shots: usize,
    /// What the examples must be written in. Default: the record's language.
    pub(crate) lang: Option<Lang>,
    /// The record's keys that go into its examples. Where the model gives one too, it must agree.
    pub(crate) keep: Vec<String>,
    /// Keys of an example that must be quoted from a key of the record: `{ answer = "text" }`.
    pub(crate) quoted: BTreeMap<String, String>,
    /// More keys for an example, such as `messages`. Their strings are templates, which see it too.
    pub(crate) output: Meta,
    /// The examples' `method`.
    pub(crate) method: String,
    /// Of one answer.
    #[schemars(range(min = 1))]
    pub(crate) max_tokens: u32,
    /// Of sampling.
    #[schemars(range(min = 0, max = 2))]
    pub(crate) temperature: f32,
    /// Another gives other samples.
    pub(crate) seed: u64,
    #[serde(skip)]
    pub(crate) seeds: Vec<Value>,
    #[serde(skip)]
    pub(crate) checks: Checks,
}

impl Default for Generate {
    fn default() -> Self {
        Self {
            model: String::new(),
            system: None,
            prompt: String::new(),
            schema: Value::Null,
            count: 1,
            tries: 3,
            shots: 3,
            lang: None,
            keep: Vec::new(),
            quoted: BTreeMap::new(),
            output: Meta::new(),
            method: "generated".into(),
            max_tokens: 1024,
            temperature: 0.8,
            seed: 0,
            seeds: Vec::new(),
            checks: Checks::default(),
        }
    }
}

impl Generate {
    pub(crate) fn check(&mut self) -> Result<()> {
        for (name, templates) in [
            ("system", json!(self.system)),
            ("prompt", json!(self.prompt)),
            ("output", json!(self.output)),
        ] {
            sangam_prompt::check(name, &templates)?;
        }
        let keys = Vec::from_iter(self.properties().map(|(key, _)| key.clone()));
        ensure!(!keys.is_empty(), "`schema` must list an object's `properties`");
        if let Some(key) = self.quoted.keys().find(|key| !keys.contains(key)) {
            bail!("`quoted` has `{key}`, which is not in the schema");
        }
        if let Some(key) = keys
            .iter()
            .find(|key| ["id", "lang", "meta", "method", "models", "url"].contains(&key.as_str()))
        {
            bail!("`{key}` is one of an example's own keys; give the schema's another name");
        }
        let schema = self.schema.as_object_mut().expect("it has properties");
        for (key, usual) in [
            ("type", json!("object")),
            ("required", json!(keys)),
            ("additionalProperties", json!(false)),
        ] {
            schema.entry(key).or_insert(usual);
        }
        match host::validate(&self.schema.to_string(), "{}") {
            Err(why) if why.starts_with("its schema") => bail!("{why}"),
            _ => Ok(()),
        }
    }

    pub(crate) fn properties(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.schema["properties"].as_object().into_iter().flatten()
    }
}
