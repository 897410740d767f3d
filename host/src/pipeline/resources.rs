//! Loads plugins and models. A model is loaded once, however many stages use it.

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result, bail};
use sangam_models::classifier::{self, Classifier};
use sangam_models::encoder::{Encoder, Task};
use sangam_models::lid::Languages;
use sangam_models::translator::Translator;
use sangam_models::{Device, Precision};
use sangam_sandbox::{Plugin, Sandbox};
use serde_json::Value;

use super::Ledger;
use super::spec::suggest;
use super::tallies::Tallies;
use crate::endpoint::Endpoint;
use crate::source::open_text;

pub static BUILT_IN: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/plugins.rs"));

type TranslatorKey = (String, Device, Option<Precision>);

pub struct Resources {
    sandbox: Sandbox,
    /// Commands ask for one plugin several times. Keeping all would grow with each reload.
    last_plugin: Mutex<Option<(blake3::Hash, Plugin)>>,
    /// `None` is the built-in one.
    classifiers: Mutex<HashMap<Option<String>, Arc<dyn Classifier>>>,
    encoders: Mutex<HashMap<(String, Task, Device), Arc<Encoder>>>,
    translators: Mutex<HashMap<TranslatorKey, Arc<Translator>>>,
    /// By name, with their settings. One whose settings stay outlives a reload, and so does its budget.
    endpoints: Mutex<HashMap<String, (Value, Arc<Endpoint>)>>,
    pub tallies: Tallies,
    pub run: Arc<Run>,
}

/// What is known only once the run starts.
#[derive(Default)]
pub struct Run {
    pub ledger: OnceLock<Arc<Ledger>>,
    /// Prompts are shown, and not sent.
    pub is_dry: AtomicBool,
}

impl Resources {
    pub fn new() -> Result<Arc<Self>> {
        let sandbox = Sandbox::new(&sangam_models::cache_dir()?.join("plugins"))?;
        Ok(Arc::new(Self {
            sandbox,
            last_plugin: Mutex::default(),
            classifiers: Mutex::default(),
            encoders: Mutex::default(),
            translators: Mutex::default(),
            endpoints: Mutex::default(),
            tallies: Tallies::default(),
            run: Arc::default(),
        }))
    }

    /// `name` is a built-in plugin's, or else `path` is where it leads.
    pub fn plugin(&self, name: &str, path: &Path) -> Result<Plugin> {
        if let Some((_, wasm)) = BUILT_IN.iter().find(|(own, _)| *own == name) {
            return self.compile(wasm);
        }
        if !name.ends_with(".wasm") {
            bail!(
                "`{name}` is no .wasm file and no built-in plugin; {}",
                suggest(name, BUILT_IN.iter().map(|(name, _)| *name))
            );
        }
        let wasm = std::fs::read(path).with_context(|| {
            format!("can't read {} (`sangam plugin build` makes it)", path.display())
        })?;
        self.compile(&wasm).with_context(|| format!("can't use {}", path.display()))
    }

    fn compile(&self, wasm: &[u8]) -> Result<Plugin> {
        let mut last = self.last_plugin.lock().expect("no panic");
        let hash = blake3::hash(wasm);
        match &*last {
            Some((own, plugin)) if *own == hash => Ok(plugin.clone()),
            _ => Ok(last.insert((hash, self.sandbox.load(wasm)?)).1.clone()),
        }
    }

    pub fn classifier(&self, name: Option<&str>) -> Result<Arc<dyn Classifier>> {
        cached(&self.classifiers, name.map(str::to_owned), || match name {
            Some(name) => Ok(classifier::load(name, |path| open_text(Some(path)))?.into()),
            None => Ok(Arc::new(Languages::built_in()?)),
        })
    }

    pub fn encoder(&self, name: &str, task: Task, device: Device) -> Result<Arc<Encoder>> {
        cached(&self.encoders, (name.to_owned(), task, device), || {
            Encoder::load_for(name, task, device).map(Arc::new)
        })
    }

    pub fn endpoint(&self, name: &str, settings: &Value) -> Result<Arc<Endpoint>> {
        let mut all = self.endpoints.lock().expect("no panic");
        let old = all.get(name);
        if old.is_none_or(|(own, _)| own != settings) {
            let read = serde_json::from_value(settings.clone())?;
            let endpoint = Endpoint::new(name, read, self.run.clone(), old.map(|(_, own)| &**own))?;
            all.insert(name.to_owned(), (settings.clone(), Arc::new(endpoint)));
        }
        Ok(all[name].1.clone())
    }

    pub fn endpoints(&self) -> Vec<Arc<Endpoint>> {
        self.endpoints.lock().expect("no panic").values().map(|(_, own)| own.clone()).collect()
    }

    pub fn translator(
        &self,
        name: &str,
        device: Device,
        precision: Option<Precision>,
    ) -> Result<Arc<Translator>> {
        cached(&self.translators, (name.to_owned(), device, precision), || {
            Translator::open(name, device, precision).map(Arc::new)
        })
    }
}

fn cached<K: Eq + std::hash::Hash, T: ?Sized>(
    cache: &Mutex<HashMap<K, Arc<T>>>,
    key: K,
    load: impl FnOnce() -> Result<Arc<T>>,
) -> Result<Arc<T>> {
    let mut cache = cache.lock().expect("no panic");
    if let Some(loaded) = cache.get(&key) {
        return Ok(loaded.clone());
    }
    let loaded = load()?;
    cache.insert(key, loaded.clone());
    Ok(loaded)
}
