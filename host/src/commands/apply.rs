//! `sangam apply`.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use sangam_models::{Device, Precision};
use sangam_sdk::Meta;
use serde_json::{Value, json};

use super::assignment;
use crate::pipeline::{self, Options, Plan, Resources, Spec};
use crate::sink::LineFormat;

#[derive(clap::Args)]
pub struct Apply {
    /// A built-in plugin's name, or a .wasm file
    plugin: String,
    /// A setting. A list may be written as a,b,c
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = assignment)]
    settings: Vec<(String, String)>,
    /// Meets one of the plugin's needs
    #[arg(long = "grant", value_name = "NEED=VALUE", value_parser = assignment)]
    grants: Vec<(String, String)>,
    /// Keep what the plugin would set aside, with the reason in the record's `flags`
    #[arg(long)]
    annotate: bool,
    /// Print the prompts and estimate their tokens. Nothing is sent, written or saved
    #[arg(long)]
    dry_run: bool,
    /// Of the output
    #[arg(long, value_enum, default_value = "jsonl", ignore_case = true)]
    format: LineFormat,
    /// Where its encoders and translators run: auto, cpu or cuda
    #[arg(long, default_value = "auto")]
    device: Device,
    /// Of its translators: int8, float16 or float32 [default: the device's quickest]
    #[arg(long)]
    precision: Option<Precision>,
    /// Run the setting `model` at this OpenAI-compatible server. SANGAM_API_KEY holds any key
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
}

impl Apply {
    pub fn run(self) -> Result<()> {
        let resources = Resources::new()?;
        let manifest = resources.plugin(&self.plugin, Path::new(&self.plugin))?.manifest;
        let schema = &manifest.settings;
        let settings = self
            .settings
            .into_iter()
            .map(|(key, text)| (key.clone(), typed(&text, &schema["properties"][&key], schema)));
        let stage = json!({
            "settings": Value::from_iter(settings),
            "grant": Value::from_iter(self.grants),
            "annotate": self.annotate,
            "device": self.device,
            "precision": self.precision,
        });
        let mut endpoints = Meta::new();
        if let Some(url) = self.endpoint {
            let model = stage["settings"]["model"].as_str();
            let model =
                model.context("--endpoint needs the name of a model there: --set model=NAME")?;
            let key = std::env::var("SANGAM_API_KEY").ok();
            endpoints.insert(model.to_owned(), json!({"url": url, "key": key}));
        }
        let mut plan = one_stage(&self.plugin, stage, endpoints, &resources)?;
        plan.sinks[0].format = self.format;
        pipeline::launch(
            plan,
            &resources,
            Options { storeless: true, dry_run: self.dry_run, ..Options::default() },
        )
    }
}

/// From stdin through `plugin` to stdout. `stage` has the stage's other keys.
pub fn one_stage(
    plugin: &str,
    mut stage: Value,
    endpoints: Meta,
    resources: &Arc<Resources>,
) -> Result<Plan> {
    (stage["plugin"], stage["inputs"]) = (plugin.into(), "stdin".into());
    let kinds = resources.plugin(plugin, Path::new(plugin))?.manifest.takes.clone();
    let spec = json!({
        "sources": {"stdin": {"from": "-", "kinds": kinds}},
        "stages": {plugin: stage},
        "endpoints": endpoints,
        "sinks": {"stdout": {"inputs": plugin, "to": "-"}},
    });
    pipeline::check(Spec::new(spec), resources)
}

/// Reads `text` as the type that its `schema` asks for.
fn typed(text: &str, schema: &Value, root: &Value) -> Value {
    let schema = schema["$ref"]
        .as_str()
        .and_then(|to| root.pointer(to.trim_start_matches('#')))
        .unwrap_or(schema);
    let is = |name: &str| {
        schema["type"] == name
            || schema["type"].as_array().is_some_and(|types| types.iter().any(|own| own == name))
    };
    match serde_json::from_str::<Value>(text) {
        _ if is("string") => text.into(),
        Ok(value) if value.is_array() || !is("array") => value,
        _ if is("array") => text
            .split(',')
            .filter(|item| !item.is_empty())
            .map(|item| typed(item.trim(), &schema["items"], root))
            .collect(),
        _ => text.into(),
    }
}
