//! The host's side of one instance: it answers the plugin's calls and enforces its limits.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use sangam_sdk::Capability;
use sangam_sdk::host::{Answer, Decoding, Prompt, Refusal, Request, Sampling};
use wasmtime::component::InstancePre;
use wasmtime::{ResourceLimiter, Store, Trap, UpdateDeadline, format_err};

use crate::wit::sangam::plugin::host;
use crate::{Host, Limits, Manifest};

// These bound a plugin that loops on the host, whose time is not the plugin's.
const CALLS_PER_CALL: usize = 100_000;
const LOG_LINES_PER_CALL: usize = 100;
const MESSAGE_BYTES: usize = 2000;

pub struct State {
    grants: Option<(Arc<Manifest>, Arc<dyn Host>)>,
    limits: Limits,
    deadline: Instant,
    places: Vec<String>,
    calls: usize,
    log_lines: usize,
    memory_used: usize,
    /// When the first batch began; zero before.
    memory_at_start: usize,
    panic: Option<String>,
    host_error: Option<anyhow::Error>,
}

impl State {
    pub fn store(
        prepared: &InstancePre<Self>,
        grants: Option<(Arc<Manifest>, Arc<dyn Host>)>,
        limits: Limits,
    ) -> Store<Self> {
        let deadline = Instant::now() + limits.time;
        let state = Self {
            grants,
            limits,
            deadline,
            places: Vec::new(),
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

    pub fn begin(&mut self, places: &[String]) {
        places.clone_into(&mut self.places);
        (self.deadline, self.calls, self.log_lines) = (Instant::now() + self.limits.time, 0, 0);
        if self.memory_at_start == 0 {
            self.memory_at_start = self.memory_used;
        }
    }

    pub fn is_bloated(&self) -> bool {
        self.memory_used > (self.limits.memory_bytes / 2).max(2 * self.memory_at_start)
    }

    /// What the plugin did to trap, or the host's error if that was the cause.
    pub fn explain(&mut self, trap: &wasmtime::Error) -> Result<String> {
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
            self.host_error = Some(error);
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
        Ok(lower(answers))
    }

    fn labels(&mut self, need: String) -> wasmtime::Result<Vec<String>> {
        self.granted(&need, Capability::Classifier, |host| host.labels(&need))
    }

    fn embed(&mut self, need: String, texts: Vec<String>) -> wasmtime::Result<Vec<Vec<f32>>> {
        self.afford(texts.len(), 4096)?;
        self.granted(&need, Capability::Encoder, |host| host.embed(&need, &texts))
    }

    fn translate(
        &mut self,
        need: String,
        requests: Vec<host::Request>,
        decoding: host::Decoding,
    ) -> wasmtime::Result<Vec<Result<String, host::Refusal>>> {
        let request = |host::Request { text, source, target }| {
            Ok(Request { text, source: source.parse()?, target: target.parse()? })
        };
        let requests = requests.into_iter().map(request).collect::<wasmtime::Result<Vec<_>>>()?;
        let sampling =
            decoding.sampling.map(|host::Sampling { top_k, top_p, temperature, seed }| Sampling {
                top_k,
                top_p,
                temperature,
                seed,
            });
        let is_sound = |own: Sampling| {
            decoding.beams == 1
                && (1..=1000).contains(&own.top_k)
                && (0.0..=1.0).contains(&own.top_p)
                && own.temperature > 0.0
        };
        wasmtime::ensure!(
            (1..=32).contains(&decoding.beams) && sampling.is_none_or(is_sound),
            "it asked for a decoding outside the limits: {decoding:?}"
        );
        let decoding = Decoding { beams: decoding.beams, sampling };
        let answers = self.granted(&need, Capability::Translator, |host| {
            host.translate(&need, &requests, &decoding)
        })?;
        let refusal = |refusal| match refusal {
            Refusal::TooLong => host::Refusal::TooLong,
            Refusal::Unfinished => host::Refusal::Unfinished,
            Refusal::Unsupported(why) => host::Refusal::Unsupported(why),
            Refusal::Declined(why) => host::Refusal::Declined(why),
        };
        Ok(answers.into_iter().map(|answer| answer.map_err(refusal)).collect())
    }

    fn check_target(
        &mut self,
        need: String,
        target: String,
    ) -> wasmtime::Result<Result<(), String>> {
        let target = target.parse()?;
        self.granted(&need, Capability::Translator, |host| host.check_target(&need, target))
    }

    fn align(
        &mut self,
        need: String,
        pairs: Vec<(Vec<String>, Vec<String>)>,
    ) -> wasmtime::Result<Vec<Vec<f32>>> {
        self.afford(pairs.iter().map(|(rows, columns)| rows.len() * columns.len()).sum(), 4)?;
        self.granted(&need, Capability::Encoder, |host| host.align(&need, &pairs))
    }

    fn tag(
        &mut self,
        need: String,
        sentences: Vec<Vec<String>>,
    ) -> wasmtime::Result<Vec<Vec<host::Label>>> {
        self.afford(sentences.iter().map(Vec::len).sum(), 64)?;
        self.granted(&need, Capability::Tagger, |host| host.tag(&need, &sentences)).map(lower)
    }

    fn chat(
        &mut self,
        need: String,
        prompts: Vec<host::Prompt>,
    ) -> wasmtime::Result<Vec<host::Answer>> {
        let prompt = |host::Prompt { messages, schema, max_tokens, temperature, seed }| Prompt {
            messages,
            schema,
            max_tokens,
            temperature,
            seed,
        };
        let prompts = Vec::from_iter(prompts.into_iter().map(prompt));
        let answer = |answer| match answer {
            Answer::Text(text) => host::Answer::Text(text),
            Answer::Truncated => host::Answer::Truncated,
            Answer::Refused(why) => host::Answer::Refused(why),
        };
        let answers = self.granted(&need, Capability::Chat, |host| host.chat(&need, &prompts))?;
        Ok(answers.into_iter().map(answer).collect())
    }

    fn validate(&mut self, schema: String, json: String) -> wasmtime::Result<Result<(), String>> {
        Ok(self
            .grants
            .as_ref()
            .map_or(Ok(()), |(_, host)| host.validate(&schema, &json).map_err(|why| clip(&why))))
    }

    fn tally(&mut self, row: String, counts: Vec<(String, u32)>) -> wasmtime::Result<()> {
        let counts = Vec::from_iter(counts.iter().map(|(name, count)| (clip(name), *count)));
        self.grants.iter().for_each(|(_, host)| host.tally(&clip(&row), &counts));
        Ok(())
    }

    fn model(&mut self, need: String) -> wasmtime::Result<String> {
        Ok(self.grants.as_ref().map(|(_, host)| host.model(&need)).unwrap_or_default())
    }

    fn asset(&mut self, need: String) -> wasmtime::Result<Vec<u8>> {
        self.granted(&need, Capability::Asset, |host| host.asset(&need))
    }

    fn texts(&mut self, need: String) -> wasmtime::Result<Vec<(String, String)>> {
        self.granted(&need, Capability::Asset, |host| host.texts(&need))
    }

    fn places(&mut self) -> wasmtime::Result<Vec<String>> {
        Ok(self.places.clone())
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

fn lower(answers: Vec<Vec<(String, f32)>>) -> Vec<Vec<host::Label>> {
    let label = |(name, probability)| host::Label { name, probability };
    answers.into_iter().map(|labels| labels.into_iter().map(label).collect()).collect()
}

pub fn clip(message: &str) -> String {
    message[..message.floor_char_boundary(MESSAGE_BYTES)].to_owned()
}
