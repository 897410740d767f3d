//! One running copy of a plugin, held to its limits.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use sangam_sdk::{Capability, Record};
use wasmtime::{ResourceLimiter, Store, Trap, UpdateDeadline, format_err};

use crate::manifest::{Manifest, lift, lower};
use crate::wit::exports::sangam::plugin::stage;
use crate::wit::sangam::plugin::host;
use crate::{Plugin, wit};

/// What the pipeline granted. An error here is the host's own, and stops the run.
pub trait Host: Send + Sync {
    fn classify(&self, need: &str, texts: &[String], top: usize)
    -> Result<Vec<Vec<(String, f32)>>>;
    fn labels(&self, need: &str) -> Result<Vec<String>>;
    fn embed(&self, need: &str, texts: &[String]) -> Result<Vec<Vec<f32>>>;
    fn asset(&self, need: &str) -> Result<Vec<u8>>;
    fn claim(&self, need: &str, entries: &[(String, String)]) -> Result<Vec<String>>;
    fn log(&self, level: log::Level, message: &str);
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
    live: Option<(Store<State>, wit::Plugin)>,
}

// These bound a plugin that loops on the host, whose time is not the plugin's.
const CALLS_PER_CALL: usize = 100_000;
const LOG_LINES_PER_CALL: usize = 100;
const MESSAGE_BYTES: usize = 2000;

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

    /// One outcome for each record. An error is never the records' fault. `watch` sees the outcomes
    /// as they come, and may end a batch in which every record takes its whole time to fail.
    pub fn process(
        &mut self,
        records: &[&Record],
        watch: &mut dyn FnMut(&[Outcome]) -> Result<()>,
    ) -> Result<Vec<Outcome>> {
        let outcomes = match self.call(records)? {
            Ok(outcomes) => outcomes,
            Err(message) if records.len() == 1 => vec![Outcome::Fail(message)],
            // Halving would pay for a time-out at every step; this pays for one more.
            Err(_) => {
                return records
                    .iter()
                    .map(|record| Ok(self.process(&[record], watch)?.remove(0)))
                    .collect();
            }
        };
        watch(&outcomes)?;
        Ok(outcomes)
    }

    fn start(&self) -> Result<(Store<State>, wit::Plugin)> {
        let grants = Some((self.plugin.manifest.clone(), self.host.clone()));
        let mut store = State::store(&self.plugin.prepared, grants, self.limits);
        let started = self.plugin.prepared.instantiate(&mut store).and_then(|exports| {
            let accepted =
                exports.sangam_plugin_stage().call_configure(&mut store, &self.settings)?;
            Ok(accepted.map(|()| exports))
        });
        match started {
            Ok(Ok(exports)) => Ok((store, exports)),
            Ok(Err(refusal)) => bail!("{}", clip(&refusal)),
            Err(trap) => bail!("it failed to start: {}", store.data_mut().explain(&trap)?),
        }
    }

    /// The inner error is the plugin's doing.
    fn call(&mut self, records: &[&Record]) -> Result<Result<Vec<Outcome>, String>> {
        let (mut store, exports) = match self.live.take() {
            Some(live) => live,
            None => self.start()?,
        };
        let items: Vec<_> = records
            .iter()
            .map(|record| stage::Item { kind: lower(record.kind()), json: record.to_json() })
            .collect();
        store.data_mut().begin();
        let outcomes = match exports.sangam_plugin_stage().call_process(&mut store, &items) {
            Ok(outcomes) if outcomes.len() == records.len() => outcomes,
            Ok(outcomes) => {
                return Ok(Err(format!(
                    "it gave {} outcomes for {} records",
                    outcomes.len(),
                    records.len()
                )));
            }
            Err(trap) => return Ok(Err(store.data_mut().explain(&trap)?)),
        };
        // WASM memory never shrinks. What one record needed must not be missing for the next.
        if store.data().memory_used <= self.limits.memory_bytes / 2
            || store.data().memory_used <= 2 * store.data().memory_at_start
        {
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

pub(crate) fn describe(prepared: &wit::PluginPre<State>) -> Result<stage::Manifest> {
    let mut store = State::store(prepared, None, Limits::default());
    let manifest = prepared
        .instantiate(&mut store)
        .and_then(|exports| exports.sangam_plugin_stage().call_describe(&mut store));
    manifest
        .or_else(|trap| bail!("it failed to describe itself: {}", store.data_mut().explain(&trap)?))
}

pub(crate) struct State {
    grants: Option<(Arc<Manifest>, Arc<dyn Host>)>,
    limits: Limits,
    deadline: Instant,
    calls: usize,
    log_lines: usize,
    memory_used: usize,
    /// When the first batch began; zero before.
    memory_at_start: usize,
    panic: Option<String>,
    host_error: Option<anyhow::Error>,
}

impl State {
    fn store(
        prepared: &wit::PluginPre<Self>,
        grants: Option<(Arc<Manifest>, Arc<dyn Host>)>,
        limits: Limits,
    ) -> Store<Self> {
        let deadline = Instant::now() + limits.time;
        let state = Self {
            grants,
            limits,
            deadline,
            calls: 0,
            log_lines: 0,
            memory_used: 0,
            memory_at_start: 0,
            panic: None,
            host_error: None,
        };
        let mut store = Store::new(prepared.engine(), state);
        store.limiter(|state| state);
        store.set_hostcall_fuel(limits.output_bytes);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|store| match store.data() {
            state if Instant::now() < state.deadline => Ok(UpdateDeadline::Continue(1)),
            state => Err(format_err!("it ran past its time limit of {:?}", state.limits.time)),
        });
        store
    }

    fn begin(&mut self) {
        (self.deadline, self.calls, self.log_lines) = (Instant::now() + self.limits.time, 0, 0);
        if self.memory_at_start == 0 {
            self.memory_at_start = self.memory_used;
        }
    }

    /// What the plugin did to trap, or the host's error if that was the cause.
    fn explain(&mut self, trap: &wasmtime::Error) -> Result<String> {
        if let Some(error) = self.host_error.take() {
            return Err(error);
        }
        let cause = trap.root_cause().to_string();
        Ok(match (self.panic.take(), trap.downcast_ref::<Trap>()) {
            (Some(panic), _) => format!("it {}", panic.replace('\n', " ")),
            (_, Some(Trap::StackOverflow)) => "it overflowed its stack".to_owned(),
            (_, Some(Trap::MemoryOutOfBounds)) => {
                "it overflowed its stack or read outside its memory".to_owned()
            }
            _ if cause.contains("fuel") => {
                format!("its output is over the limit of {} MB", self.limits.output_bytes >> 20)
            }
            _ => clip(&cause),
        })
    }

    fn granted<T>(
        &mut self,
        need: &str,
        capability: Capability,
        call: impl FnOnce(&dyn Host) -> Result<T>,
    ) -> wasmtime::Result<T> {
        let declared = |(manifest, _): &&(Arc<Manifest>, _)| {
            manifest.needs.iter().any(|own| own.name == need && own.capability == capability)
        };
        let Some((_, host)) = self.grants.as_ref().filter(declared) else {
            return Err(format_err!(
                "it asked for the {capability} `{}`, which is not among its needs",
                clip(need)
            ));
        };
        self.calls += 1;
        wasmtime::ensure!(
            self.calls <= CALLS_PER_CALL,
            "it called the host over {CALLS_PER_CALL} times"
        );
        let start = Instant::now();
        let answer = call(&**host);
        self.deadline += start.elapsed();
        answer.map_err(|error| {
            self.host_error = Some(anyhow!("{error:#}"));
            format_err!("the host failed")
        })
    }

    /// An answer that the plugin has no room for must not be built either.
    fn afford(&self, items: usize, bytes_each: usize) -> wasmtime::Result<()> {
        wasmtime::ensure!(
            items.saturating_mul(bytes_each) <= self.limits.memory_bytes,
            "it asked the host for more than its memory holds"
        );
        Ok(())
    }

    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.memory_used = self.memory_used.saturating_add(bytes);
        wasmtime::ensure!(
            self.memory_used <= self.limits.memory_bytes,
            "it needed more than its memory limit of {} MB",
            self.limits.memory_bytes >> 20
        );
        Ok(true)
    }
}

/// One budget covers all the memories and tables of a component.
impl ResourceLimiter for State {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(desired - current)
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow((desired - current).saturating_mul(size_of::<usize>()))
    }

    /// Each reserves gigabytes of address space, however little it uses.
    fn memories(&self) -> usize {
        4
    }
}

impl host::Host for State {
    fn classify(
        &mut self,
        need: String,
        texts: Vec<String>,
        top: u32,
    ) -> wasmtime::Result<Vec<Vec<host::Label>>> {
        self.afford(texts.len(), 64 * top.min(256) as usize)?;
        let answers = self.granted(&need, Capability::Classifier, |host| {
            host.classify(&need, &texts, top.min(256) as usize)
        })?;
        let label = |(name, probability)| host::Label { name, probability };
        Ok(answers.into_iter().map(|labels| labels.into_iter().map(label).collect()).collect())
    }

    fn labels(&mut self, need: String) -> wasmtime::Result<Vec<String>> {
        self.granted(&need, Capability::Classifier, |host| host.labels(&need))
    }

    fn embed(&mut self, need: String, texts: Vec<String>) -> wasmtime::Result<Vec<Vec<f32>>> {
        self.afford(texts.len(), 4096)?;
        self.granted(&need, Capability::Encoder, |host| host.embed(&need, &texts))
    }

    fn asset(&mut self, need: String) -> wasmtime::Result<Vec<u8>> {
        self.granted(&need, Capability::Asset, |host| host.asset(&need))
    }

    fn claim(
        &mut self,
        need: String,
        entries: Vec<(String, String)>,
    ) -> wasmtime::Result<Vec<String>> {
        wasmtime::ensure!(
            entries.iter().all(|(_, value)| value.len() <= 4096),
            "a shared key's value is over 4096 bytes"
        );
        self.afford(entries.len(), 4096)?;
        self.granted(&need, Capability::Keys, |host| host.claim(&need, &entries))
    }

    fn log(&mut self, level: host::Level, message: String) -> wasmtime::Result<()> {
        let level = match level {
            host::Level::Debug => log::Level::Debug,
            host::Level::Info => log::Level::Info,
            host::Level::Warn => log::Level::Warn,
        };
        if let Some((_, host)) = self.grants.as_ref().filter(|_| level <= log::max_level()) {
            self.log_lines += 1;
            match self.log_lines {
                ..LOG_LINES_PER_CALL => host.log(level, &clip(&message)),
                LOG_LINES_PER_CALL => host.log(level, "(more lines from this batch are left out)"),
                _ => {}
            }
        }
        Ok(())
    }

    fn panicked(&mut self, message: String) -> wasmtime::Result<()> {
        self.panic = Some(clip(&message));
        Ok(())
    }
}

fn clip(message: &str) -> String {
    message[..message.floor_char_boundary(MESSAGE_BYTES)].to_owned()
}
