//! One running copy of a plugin: calling it, and recovering when it traps.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use sangam_sdk::host::{Answer, Decoding, Prompt, Refusal, Request};
use sangam_sdk::{Lang, Record};
use wasmtime::Store;

use crate::Plugin;
use crate::exports::Exports;
use crate::manifest::{lift, lower};
use crate::state::{State, clip};
use crate::wit::exports::sangam::plugin::stage;

/// What the pipeline granted. An error here is the host's own, and stops the run.
pub trait Host: Send + Sync {
    fn classify(
        &self,
        need: &str,
        _texts: &[String],
        _top: usize,
    ) -> Result<Vec<Vec<(String, f32)>>> {
        refuse(need)
    }
    fn labels(&self, need: &str) -> Result<Vec<String>> {
        refuse(need)
    }
    fn embed(&self, need: &str, _texts: &[String]) -> Result<Vec<Vec<f32>>> {
        refuse(need)
    }
    fn translate(
        &self,
        need: &str,
        _requests: &[Request],
        _decoding: &Decoding,
    ) -> Result<Vec<Result<String, Refusal>>> {
        refuse(need)
    }
    fn check_target(&self, need: &str, _target: Lang) -> Result<Result<(), String>> {
        refuse(need)
    }
    fn align(&self, need: &str, _pairs: &[(Vec<String>, Vec<String>)]) -> Result<Vec<Vec<f32>>> {
        refuse(need)
    }
    fn tag(&self, need: &str, _sentences: &[Vec<String>]) -> Result<Vec<Vec<(String, f32)>>> {
        refuse(need)
    }
    fn chat(&self, need: &str, _prompts: &[Prompt]) -> Result<Vec<Answer>> {
        refuse(need)
    }
    fn validate(&self, _schema: &str, _json: &str) -> Result<(), String> {
        Err("this host has no validator".into())
    }
    fn tally(&self, _row: &str, _counts: &[(String, u32)]) {}
    /// Empty if the need has none.
    fn model(&self, _need: &str) -> String {
        String::new()
    }
    fn asset(&self, need: &str) -> Result<Vec<u8>> {
        refuse(need)
    }
    fn texts(&self, need: &str) -> Result<Vec<(String, String)>> {
        refuse(need)
    }
    fn claim(&self, need: &str, _entries: &[(String, String)]) -> Result<Vec<String>> {
        refuse(need)
    }
    fn log(&self, level: log::Level, message: &str);
}

fn refuse<T>(need: &str) -> Result<T> {
    bail!("`{need}` is not granted")
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Limits {
    /// For one call, not counting the time that the host takes to answer the plugin.
    pub time: Duration,
    pub memory_bytes: usize,
    /// What one call may hand to the host.
    pub output_bytes: usize,
}

#[derive(Debug)]
pub enum Outcome {
    Keep,
    Emit(Vec<Record>),
    Reject(String),
    /// The plugin's own error, or what it did wrong.
    Fail(String),
}

pub struct Instance {
    plugin: Plugin,
    settings: String,
    host: Arc<dyn Host>,
    limits: Limits,
    /// `None` after a trap, which leaves an instance unusable.
    live: Option<(Store<State>, Exports)>,
}

impl Default for Limits {
    fn default() -> Self {
        Self { time: Duration::from_secs(10), memory_bytes: 512 << 20, output_bytes: 64 << 20 }
    }
}

impl Instance {
    /// Fails if the plugin refuses its settings.
    pub fn new(
        plugin: &Plugin,
        settings: &serde_json::Value,
        host: Arc<dyn Host>,
        limits: Limits,
    ) -> Result<Self> {
        let mut instance = Self {
            plugin: plugin.clone(),
            settings: settings.to_string(),
            host,
            limits,
            live: None,
        };
        instance.live = Some(instance.start()?);
        Ok(instance)
    }

    /// One outcome for each record, which was read at its entry in `places`. An error is never the
    /// records' fault. `watch` sees the outcomes as they come, and may end a batch in which every
    /// record takes its whole time to fail.
    pub fn process(
        &mut self,
        records: &[&Record],
        places: &[String],
        watch: &mut dyn FnMut(&[Outcome]) -> Result<()>,
    ) -> Result<Vec<Outcome>> {
        let outcomes = match self.call(records, places)? {
            Ok(outcomes) => outcomes,
            Err(message) if records.len() == 1 => vec![Outcome::Fail(message)],
            // Halving would pay for a time-out at every step; this pays for one more.
            Err(_) => {
                return records
                    .chunks(1)
                    .zip(places.chunks(1))
                    .map(|(record, place)| Ok(self.process(record, place, watch)?.remove(0)))
                    .collect();
            }
        };
        watch(&outcomes)?;
        Ok(outcomes)
    }

    fn start(&self) -> Result<(Store<State>, Exports)> {
        let grants = Some((self.plugin.manifest.clone(), self.host.clone()));
        let mut store = State::store(&self.plugin.prepared, grants, self.limits);
        let started = Exports::new(&self.plugin.prepared, &mut store).and_then(|exports| {
            let (accepted,) = exports.configure.call(&mut store, (self.settings.clone(),))?;
            Ok(accepted.map(|()| exports))
        });
        match started {
            Ok(Ok(exports)) => Ok((store, exports)),
            Ok(Err(refusal)) => bail!("{}", clip(&refusal)),
            Err(trap) => bail!("it failed to start: {}", store.data_mut().explain(&trap)?),
        }
    }

    /// The inner error is the plugin's doing.
    fn call(
        &mut self,
        records: &[&Record],
        places: &[String],
    ) -> Result<Result<Vec<Outcome>, String>> {
        let (mut store, exports) = match self.live.take() {
            Some(live) => live,
            None => self.start()?,
        };
        let items: Vec<_> = records
            .iter()
            .map(|record| stage::Item { kind: lower(record.kind()), json: record.to_json() })
            .collect();
        store.data_mut().begin(places);
        let outcomes = match exports.process.call(&mut store, (items,)) {
            Ok((outcomes,)) if outcomes.len() == records.len() => outcomes,
            Ok((outcomes,)) => {
                return Ok(Err(format!(
                    "it gave {} outcomes for {} records",
                    outcomes.len(),
                    records.len()
                )));
            }
            Err(trap) => return Ok(Err(store.data_mut().explain(&trap)?)),
        };
        // WASM memory never shrinks. What one record needed must not be missing for the next.
        if !store.data().is_bloated() {
            self.live = Some((store, exports));
        }
        Ok(Ok(outcomes
            .into_iter()
            .zip(records)
            .map(|(outcome, record)| self.check(outcome, record))
            .collect()))
    }

    fn check(&self, outcome: stage::Outcome, input: &Record) -> Outcome {
        let promised = self.plugin.manifest.gives.unwrap_or(input.kind());
        let read = |item: stage::Item| match lift(item.kind) {
            kind if kind != promised => {
                Err(format!("it gave a {kind} where it promised a {promised}"))
            }
            kind => Record::from_json(kind, &item.json)
                .map_err(|error| format!("it gave a malformed {kind}: {error}")),
        };
        match outcome {
            stage::Outcome::Keep if input.kind() == promised => Outcome::Keep,
            stage::Outcome::Keep => {
                Outcome::Fail(format!("it kept a {} where it promised a {promised}", input.kind()))
            }
            stage::Outcome::Emit(items) if items.is_empty() => Outcome::Reject("no_output".into()),
            stage::Outcome::Emit(items) => items
                .into_iter()
                .map(read)
                .collect::<Result<_, _>>()
                .map_or_else(|error| Outcome::Fail(clip(&error)), Outcome::Emit),
            stage::Outcome::Reject(reason) => Outcome::Reject(clip(&reason)),
            stage::Outcome::Fail(message) => Outcome::Fail(clip(&message)),
        }
    }
}
