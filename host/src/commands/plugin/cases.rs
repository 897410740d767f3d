//! Runs a plugin's case files through its component, in the real sandbox.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use sangam_sdk::Meta;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::commands::apply::one_stage;
use crate::pipeline::{Entry, PLUGIN_FAILED, Resources, Worker};
use crate::source::{Place, Raw};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CaseFile {
    #[serde(default)]
    settings: Meta,
    #[serde(default)]
    grant: Meta,
    case: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    input: Value,
    /// A record or a list of them. Only the keys that it has are compared.
    output: Option<Value>,
    reject: Option<String>,
    /// A part of the plugin's error message.
    fail: Option<String>,
}

pub fn run(dir: &Path, component: &Path) -> Result<()> {
    // Paths in grants are relative to the plugin's folder.
    std::env::set_current_dir(dir)?;
    let mut files: Vec<PathBuf> =
        fs::read_dir("cases").into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "toml"));
    files.sort();
    ensure!(!files.is_empty(), "{} has no cases/*.toml", dir.display());

    let resources = Resources::new()?;
    let (mut passed, mut failed) = (0, 0);
    for file in files {
        let open = || -> Result<_> {
            let cases: CaseFile = toml::from_str(&fs::read_to_string(&file)?)?;
            let plan = one_stage(
                &component.to_string_lossy(),
                json!({"settings": cases.settings, "grant": cases.grant}),
                Meta::new(),
                &resources,
            )?;
            Ok((Worker::new(Arc::new(plan.graph)), cases.case))
        };
        let (mut worker, cases) = open().with_context(|| file.display().to_string())?;
        for (index, case) in cases.iter().enumerate() {
            match case.check(&mut worker) {
                Ok(()) => passed += 1,
                Err(error) => {
                    log::error!("{}, case {}: {error:#}", file.display(), index + 1);
                    failed += 1;
                }
            }
        }
    }
    log::info!("{passed} passed, {failed} failed");
    ensure!(failed == 0, "the plugin does not pass its cases");
    Ok(())
}

impl Case {
    fn check(&self, worker: &mut Worker) -> Result<()> {
        let input =
            (Place::new("case".into(), None), Raw::Json(self.input.to_string().into_bytes()));
        let routed = worker.run(&Entry::After("stdin".into()), vec![input])?;
        let output: Value = routed.outputs[0].iter().map(|item| json!(*item.record)).collect();
        let reject = routed.rejects.first();
        let got = reject
            .map_or(output.to_string(), |reject| format!("{} {}", reject.reason, reject.detail));
        match (&self.output, &self.reject, &self.fail) {
            (Some(expected), None, None) => {
                let expected =
                    if expected.is_array() { expected.clone() } else { json!([expected]) };
                ensure!(includes(&output, &expected), "expected {expected}, got {got}");
            }
            (None, Some(reason), None) => ensure!(
                reject.is_some_and(|reject| reject.reason == *reason),
                "expected the reject {reason}, got {got}"
            ),
            (None, None, Some(part)) => {
                let failed = reject.is_some_and(|reject| {
                    reject.reason == PLUGIN_FAILED && reject.detail.contains(part)
                });
                ensure!(failed, "expected a failure with {part:?}, got {got}");
            }
            _ => anyhow::bail!("a case needs one of `output`, `reject` and `fail`"),
        }
        Ok(())
    }
}

fn includes(found: &Value, expected: &Value) -> bool {
    match (found, expected) {
        (Value::Object(found), Value::Object(expected)) => expected
            .iter()
            .all(|(key, value)| found.get(key).is_some_and(|own| includes(own, value))),
        (Value::Array(found), Value::Array(expected)) => {
            found.len() == expected.len()
                && found.iter().zip(expected).all(|(own, value)| includes(own, value))
        }
        (Value::Number(found), Value::Number(expected)) => found.as_f64() == expected.as_f64(),
        _ => found == expected,
    }
}
