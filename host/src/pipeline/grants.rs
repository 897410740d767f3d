//! Answers a stage's host calls with what the pipeline granted it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail};
use sangam_models::encoder::{Device, Encoder};
use sangam_models::lid::Classifier;
use sangam_sandbox::Host;
use sangam_sdk::Capability;

use super::{Resources, Spec};

/// The grant that names the language model in the binary.
pub const BUILT_IN_CLASSIFIER: &str = "builtin";

pub struct Grants {
    stage: String,
    resources: Arc<Resources>,
    granted: HashMap<String, Grant>,
    /// Stands in for the store in commands that have none.
    local_keys: Mutex<HashMap<(String, String), String>>,
}

enum Grant {
    /// Loaded when first called: a stage may never call it.
    Classifier(Option<PathBuf>),
    Encoder(String),
    Asset(Vec<u8>),
    Keys(String),
}

impl Grants {
    pub fn new(stage: &str, resources: Arc<Resources>) -> Self {
        Self {
            stage: stage.to_owned(),
            resources,
            granted: HashMap::new(),
            local_keys: Mutex::default(),
        }
    }

    /// Fails if what `value` names is not there.
    pub fn grant(
        &mut self,
        need: &str,
        capability: Capability,
        value: &str,
        spec: &Spec,
    ) -> Result<()> {
        let path = spec.resolve(value);
        let grant = match capability {
            Capability::Classifier if value == BUILT_IN_CLASSIFIER => Grant::Classifier(None),
            Capability::Classifier => {
                self.resources.classifier(Some(&path)).with_context(|| {
                    format!("name a fastText file, or \"{BUILT_IN_CLASSIFIER}\"")
                })?;
                Grant::Classifier(Some(path))
            }
            Capability::Encoder => Grant::Encoder(encoder_name(value, spec)?),
            Capability::Asset => Grant::Asset(
                std::fs::read(&path).with_context(|| format!("can't read {}", path.display()))?,
            ),
            Capability::Keys => Grant::Keys(value.to_owned()),
        };
        self.granted.insert(need.to_owned(), grant);
        Ok(())
    }

    fn classifier(&self, need: &str) -> Result<Arc<Classifier>> {
        let Some(Grant::Classifier(path)) = self.granted.get(need) else {
            bail!("`{need}` is not granted")
        };
        self.resources.classifier(path.as_deref())
    }
}

/// The hub name, or the folder's full path, once the model is known to exist.
pub fn encoder_name(model: &str, spec: &Spec) -> Result<String> {
    let folder = spec.resolve(model).canonicalize().ok().filter(|path| path.is_dir());
    let name = folder.map_or(model.to_owned(), |folder| folder.display().to_string());
    Encoder::exists(&name)?;
    Ok(name)
}

impl Host for Grants {
    fn classify(
        &self,
        need: &str,
        texts: &[String],
        top: usize,
    ) -> Result<Vec<Vec<(String, f32)>>> {
        let classifier = self.classifier(need)?;
        Ok(texts.iter().map(|text| classifier.classify(text, top)).collect())
    }

    fn labels(&self, need: &str) -> Result<Vec<String>> {
        Ok(self.classifier(need)?.labels())
    }

    fn embed(&self, need: &str, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        let Some(Grant::Encoder(name)) = self.granted.get(need) else {
            bail!("`{need}` is not granted")
        };
        self.resources.encoder(name, Device::Auto)?.embed(texts)
    }

    fn asset(&self, need: &str) -> Result<Vec<u8>> {
        let Some(Grant::Asset(bytes)) = self.granted.get(need) else {
            bail!("`{need}` is not granted")
        };
        Ok(bytes.clone())
    }

    fn claim(&self, need: &str, entries: &[(String, String)]) -> Result<Vec<String>> {
        let Some(Grant::Keys(set)) = self.granted.get(need) else {
            bail!("`{need}` is not granted")
        };
        if let Some(store) = self.resources.store.get() {
            return store.claim(set, entries);
        }
        let mut keys = self.local_keys.lock().expect("no panic");
        Ok(entries
            .iter()
            .map(|(key, value)| {
                keys.entry((set.clone(), key.clone())).or_insert_with(|| value.clone()).clone()
            })
            .collect())
    }

    fn log(&self, level: log::Level, message: &str) {
        log::log!(level, "{}: {message}", self.stage);
    }
}
