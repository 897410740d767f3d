//! Answers a stage's host calls with what the pipeline granted it.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result, bail, ensure};
use sangam_models::Device;
use sangam_models::classifier::{Classifier, Labels};
use sangam_models::encoder::{DEFAULT_MODEL, DEFAULT_TAGGER, Encoder, Task};
use sangam_models::translator::Translate;
use sangam_models::translit::Spellers;
use sangam_sandbox::{Host, Need};
use sangam_sdk::host::{Answer, Decoding, Prompt, Refusal, Request};
use sangam_sdk::{Capability, Lang};

use super::neighbours::Neighbours;
use super::{Resources, Spec, config, schema};
use crate::endpoint::Endpoint;
use crate::source::{read_text, walk};

/// The grant that names the language model in the binary.
pub const BUILT_IN_CLASSIFIER: &str = "builtin";

/// The grant that names the store's sentences, as a classifier.
const STORE: &str = "store";

pub struct Grants {
    stage: String,
    resources: Arc<Resources>,
    granted: HashMap<String, Grant>,
    /// By need, as the pipeline names them.
    models: HashMap<String, String>,
    /// Stands in for the store in commands that have none.
    local_keys: Mutex<HashMap<(Option<String>, String), String>>,
}

enum Grant {
    Classifier(Arc<dyn Classifier>),
    Encoder(String, Device),
    Chat(Arc<Endpoint>),
    Tagger(String, Device),
    Translator(Arc<dyn Translate>),
    Asset(Asset),
    /// `None` is the stage's own set, which is new whenever the pipeline starts over.
    Keys(Option<String>),
}

/// Read once, so that all instances get the same.
#[derive(Default)]
struct Asset {
    path: Option<PathBuf>,
    /// `None` for a folder.
    bytes: Option<Vec<u8>>,
    texts: OnceLock<Vec<(String, String)>>,
}

impl Grants {
    pub fn new(stage: &str, resources: Arc<Resources>) -> Self {
        Self {
            stage: stage.to_owned(),
            resources,
            granted: HashMap::new(),
            models: HashMap::new(),
            local_keys: Mutex::default(),
        }
    }

    /// Fails if what `value` names is not there.
    pub fn grant(
        &mut self,
        need: &Need,
        value: &str,
        stage: &config::Stage,
        (spec, endpoints): (&Spec, &HashMap<String, Arc<Endpoint>>),
    ) -> Result<()> {
        let (path, mut model) = (spec.resolve(value), value);
        let grant = match need.capability {
            Capability::Classifier if value == STORE => self.neighbours(stage.device),
            Capability::Classifier => {
                let name = if path.exists() { path.to_string_lossy() } else { value.into() };
                let name = (value != BUILT_IN_CLASSIFIER).then_some(&*name);
                let classifier = self.resources.classifier(name).with_context(|| {
                    format!(
                        "name a model's file or folder, a hub model, or \"{BUILT_IN_CLASSIFIER}\""
                    )
                });
                Grant::Classifier(classifier?)
            }
            Capability::Encoder => Grant::Encoder(encoder_name(value, spec)?, stage.device),
            Capability::Chat => {
                let endpoint = endpoints.get(value).with_context(|| match spec.file {
                    Some(_) => format!(
                        "there is no endpoint `{value}`; add [endpoints.{value:?}] with its `url`"
                    ),
                    None => "there is no default endpoint; give its URL with --endpoint".to_owned(),
                })?;
                model = &endpoint.model;
                Grant::Chat(endpoint.clone())
            }
            Capability::Tagger => Grant::Tagger(encoder_name(value, spec)?, stage.device),
            Capability::Translator => match endpoints.get(value) {
                Some(endpoint) => {
                    model = &endpoint.model;
                    Grant::Translator(endpoint.clone())
                }
                None => {
                    let name = model_name(value, spec);
                    let translator =
                        self.resources.translator(&name, stage.device, stage.precision);
                    Grant::Translator(translator?)
                }
            },
            Capability::Asset => {
                let bytes = (!path.is_dir()).then(|| fs::read(&path)).transpose();
                let bytes = bytes.with_context(|| format!("can't read {}", path.display()))?;
                Grant::Asset(Asset { path: Some(path), bytes, ..Asset::default() })
            }
            Capability::Keys => Grant::Keys(Some(value.to_owned())),
        };
        self.granted.insert(need.name.clone(), grant);
        self.models.insert(need.name.clone(), model.to_owned());
        Ok(())
    }

    /// What a built-in plugin gets unasked: the usual models, no files, no translator, and keys of its
    /// own. `None` if there is no such default.
    pub fn grant_usual(&mut self, need: &Need, device: Device) -> Option<()> {
        let (grant, model) = match (need.capability, need.name.as_str()) {
            (Capability::Classifier, "lid") => {
                (Grant::Classifier(self.resources.classifier(None).ok()?), "")
            }
            (Capability::Classifier, "spellings") => {
                (Grant::Classifier(Arc::new(Spellers::built_in())), "sangam-translit")
            }
            (Capability::Classifier, "neighbours") => (self.neighbours(device), STORE),
            (Capability::Encoder, _) => {
                (Grant::Encoder(DEFAULT_MODEL.into(), device), DEFAULT_MODEL)
            }
            (Capability::Tagger, _) => {
                (Grant::Tagger(DEFAULT_TAGGER.into(), device), DEFAULT_TAGGER)
            }
            (Capability::Asset, _) => (Grant::Asset(Asset::default()), ""),
            (Capability::Translator | Capability::Chat, _) => return Some(()),
            (Capability::Keys, _) => (Grant::Keys(None), ""),
            _ => return None,
        };
        self.granted.insert(need.name.clone(), grant);
        self.models.insert(need.name.clone(), model.to_owned());
        Some(())
    }

    fn neighbours(&self, device: Device) -> Grant {
        Grant::Classifier(Arc::new(Neighbours { resources: self.resources.clone(), device }))
    }

    fn encoder(&self, need: &str, task: Task) -> Result<Arc<Encoder>> {
        let Some(Grant::Encoder(name, device) | Grant::Tagger(name, device)) =
            self.granted.get(need)
        else {
            bail!("`{need}` is not granted")
        };
        self.resources.encoder(name, task, *device)
    }

    fn classifier(&self, need: &str) -> Result<&dyn Classifier> {
        let Some(Grant::Classifier(classifier)) = self.granted.get(need) else {
            bail!("`{need}` is not granted")
        };
        Ok(&**classifier)
    }

    fn files(&self, need: &str) -> Result<&Asset> {
        let Some(Grant::Asset(asset)) = self.granted.get(need) else {
            bail!("`{need}` is not granted")
        };
        Ok(asset)
    }
}

/// Like [`model_name`], once the encoder is known to exist.
pub fn encoder_name(model: &str, spec: &Spec) -> Result<String> {
    let name = model_name(model, spec);
    Encoder::exists(&name)?;
    Ok(name)
}

/// The hub name, or the folder's full path.
fn model_name(model: &str, spec: &Spec) -> String {
    let folder = spec.resolve(model).canonicalize().ok().filter(|path| path.is_dir());
    folder.map_or(model.to_owned(), |folder| folder.display().to_string())
}

fn read_texts(path: &Path) -> Result<Vec<(String, String)>> {
    let read = |file: PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok((name, read_text(Some(&file))?))
    };
    let files = walk(path)?;
    ensure!(!files.is_empty(), "{} holds no files", path.display());
    files.into_iter().map(read).collect()
}

impl Host for Grants {
    fn classify(&self, need: &str, texts: &[String], top: usize) -> Result<Vec<Labels>> {
        self.classifier(need)?.classify(texts, top)
    }

    fn labels(&self, need: &str) -> Result<Vec<String>> {
        Ok(self.classifier(need)?.labels())
    }

    fn embed(&self, need: &str, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        self.encoder(need, Task::Embed)?.embed(texts)
    }

    fn align(&self, need: &str, pairs: &[(Vec<String>, Vec<String>)]) -> Result<Vec<Vec<f32>>> {
        self.encoder(need, Task::Align)?.align(pairs)
    }

    fn tag(&self, need: &str, sentences: &[Vec<String>]) -> Result<Vec<Labels>> {
        self.encoder(need, Task::Tag)?.tag(sentences)
    }

    fn chat(&self, need: &str, prompts: &[Prompt]) -> Result<Vec<Answer>> {
        let Some(Grant::Chat(endpoint)) = self.granted.get(need) else {
            bail!("`{need}` is not granted")
        };
        endpoint.chat(prompts)
    }

    fn validate(&self, schema: &str, json: &str) -> Result<(), String> {
        let check =
            || schema::violations(&serde_json::from_str(schema)?, &serde_json::from_str(json)?);
        let first = check().map_err(|error| error.to_string())?.into_iter().next();
        first.map_or(Ok(()), |(keys, why)| {
            Err(format!("{} {why}", keys.join(".")).trim().to_owned())
        })
    }

    fn tally(&self, row: &str, counts: &[(String, u32)]) {
        self.resources.tallies.add(format!("{} {row}", self.stage), counts);
    }

    fn model(&self, need: &str) -> String {
        self.models.get(need).cloned().unwrap_or_default()
    }

    fn translate(
        &self,
        need: &str,
        requests: &[Request],
        decoding: &Decoding,
    ) -> Result<Vec<Result<String, Refusal>>> {
        let Some(Grant::Translator(translator)) = self.granted.get(need) else {
            bail!("`{need}` is not granted")
        };
        translator.translate(requests, decoding)
    }

    fn check_target(&self, need: &str, target: Lang) -> Result<Result<(), String>> {
        Ok(match self.granted.get(need) {
            Some(Grant::Translator(own)) => own.check_target(target),
            _ => Err(format!("`{need}` names no model")),
        })
    }

    fn asset(&self, need: &str) -> Result<Vec<u8>> {
        self.files(need)?
            .bytes
            .clone()
            .with_context(|| format!("`{need}` must be a file, not a folder"))
    }

    fn texts(&self, need: &str) -> Result<Vec<(String, String)>> {
        let Asset { path, texts, .. } = self.files(need)?;
        if let (Some(path), None) = (path, texts.get()) {
            _ = texts.set(read_texts(path)?);
        }
        Ok(texts.get().cloned().unwrap_or_default())
    }

    fn claim(&self, need: &str, entries: &[(String, String)]) -> Result<Vec<String>> {
        let Some(Grant::Keys(set)) = self.granted.get(need) else {
            bail!("`{need}` is not granted")
        };
        if let Some(ledger) = self.resources.run.ledger.get() {
            let own = || ledger.progress_key(&format!("keys {} {need}", self.stage));
            return ledger.store.claim(&set.clone().unwrap_or_else(own), entries);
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
