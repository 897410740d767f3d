//! Runs one batch through all the stages.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail};
use sangam_sandbox::{Host, Instance, Limits, Outcome, Plugin};
use sangam_sdk::{Kind, Record};
use sangam_store::Reject;
use serde_json::Value;

use super::config::Tap;
use crate::source::{self, Fields, Place, Raw};
use crate::telemetry::Step;

/// The reason code of a record that a plugin failed on.
pub const PLUGIN_FAILED: &str = "plugin_failed";
/// The reason code of a record that left a node and that no other took.
pub const UNROUTED: &str = "unrouted";
const FAILURE_WINDOW: usize = 50;

pub struct Graph {
    pub sources: Vec<(String, Vec<Kind>, Fields)>,
    /// Each after its inputs.
    pub stages: Vec<Stage>,
    pub sinks: Vec<(String, Tap)>,
}

pub struct Stage {
    pub name: String,
    pub tap: Tap,
    pub plugin: Plugin,
    pub settings: Value,
    pub host: Arc<dyn Host>,
    pub limits: Limits,
    pub tolerated_failures: f64,
    pub annotates: bool,
    /// Whether the plugin failed, for each of the last records of all workers.
    pub recent: Mutex<VecDeque<bool>>,
}

#[derive(Clone)]
pub struct Item {
    pub record: Arc<Record>,
    /// Where the record that it derives from was read.
    pub place: Place,
}

/// Where records join the graph.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Entry {
    /// As the output of this source or stage.
    After(Arc<str>),
    /// As the input of this stage or sink.
    Into(Arc<str>),
}

pub struct Routed {
    pub read: usize,
    /// For each sink.
    pub outputs: Vec<Vec<Item>>,
    /// Their way through each sink.
    pub steps: Vec<Step>,
    pub rejects: Vec<Reject>,
}

/// One thread's instances of a graph's plugins.
pub struct Worker {
    pub graph: Arc<Graph>,
    instances: Vec<Option<Instance>>,
}

/// Each node's output, and whether anything took each record.
type Outputs<'a> = HashMap<&'a str, Vec<(Item, bool)>>;

impl Graph {
    pub fn names(&self) -> Vec<String> {
        let sources = self.sources.iter().map(|(name, ..)| name);
        sources
            .chain(self.stages.iter().map(|stage| &stage.name))
            .chain(self.sinks.iter().map(|(name, _)| name))
            .cloned()
            .collect()
    }
}

impl Worker {
    pub fn new(graph: Arc<Graph>) -> Self {
        Self { instances: graph.stages.iter().map(|_| None).collect(), graph }
    }

    /// Feeds `input` in at `entry`.
    pub fn run(&mut self, entry: &Entry, input: Vec<(Place, Raw)>) -> Result<Routed> {
        let graph = &*self.graph;
        let (Entry::After(node) | Entry::Into(node)) = entry;
        let node = &**node;
        let (read, mut rejects) = (input.len(), Vec::new());
        let source = graph.sources.iter().find(|(name, ..)| name == node);
        let mut items = Vec::new();
        for (place, raw) in input {
            let record = match raw {
                Raw::Json(json) => match source {
                    Some((_, kinds, fields)) => source::record(&fields.rename(json), kinds),
                    None => source::record(&json, &Kind::ALL),
                },
                Raw::Record(record) => Ok(*record),
                Raw::Unreadable(unreadable) => Err(unreadable),
            };
            match record {
                Ok(record) => items.push(Item { record: Arc::new(record), place }),
                Err(unreadable) => rejects.push(Reject {
                    pipeline: String::new(),
                    at: 0,
                    stage: node.to_owned(),
                    reason: unreadable.reason.to_owned(),
                    detail: unreadable.detail,
                    source: place.to_string(),
                    lang: None,
                    kind: None,
                    record: unreadable.excerpt,
                }),
            }
        }
        let mut outputs = Outputs::new();
        if let Entry::After(_) = entry {
            outputs.insert(node, items.drain(..).map(|item| (item, false)).collect());
        }
        let mut gather = |name: &str, tap: &Tap, outputs: &mut Outputs| {
            if name == node { std::mem::take(&mut items) } else { take(tap, outputs) }
        };

        for (stage, instance) in graph.stages.iter().zip(&mut self.instances) {
            let input = gather(&stage.name, &stage.tap, &mut outputs);
            let step = Step::begin(&stage.name, input.iter().map(|item| &item.place.event));
            let output = stage
                .run(instance, input, &mut rejects)
                .with_context(|| format!("stage {}", stage.name))?;
            step.finish();
            outputs
                .entry(&stage.name)
                .or_default()
                .extend(output.into_iter().map(|item| (item, false)));
        }
        let delivered: Vec<Vec<Item>> =
            graph.sinks.iter().map(|(name, tap)| gather(name, tap, &mut outputs)).collect();
        let steps = graph.sinks.iter().zip(&delivered);
        let steps = steps
            .map(|((name, _), items)| Step::begin(name, items.iter().map(|item| &item.place.event)))
            .collect();
        for (name, items) in outputs {
            let left = items.iter().filter(|(_, taken)| !taken);
            rejects.extend(left.map(|(item, _)| {
                item.reject(name, &format!("{UNROUTED}: no `when` or `unless` lets it through"))
            }));
        }
        Ok(Routed { read, outputs: delivered, steps, rejects })
    }
}

fn take(tap: &Tap, outputs: &mut Outputs) -> Vec<Item> {
    let mut input = Vec::new();
    for name in tap.inputs.as_slice() {
        for (item, taken) in outputs
            .get_mut(name.as_str())
            .into_iter()
            .flatten()
            .filter(|(item, _)| tap.takes(&item.record))
        {
            input.push(item.clone());
            *taken = true;
        }
    }
    input
}

impl Stage {
    fn run(
        &self,
        instance: &mut Option<Instance>,
        mut input: Vec<Item>,
        rejects: &mut Vec<Reject>,
    ) -> Result<Vec<Item>> {
        // `check` rules this out for what JSON sources give, but a WARC holds what it holds.
        let foreign =
            input.extract_if(.., |item| !self.plugin.manifest.takes.contains(&item.record.kind()));
        rejects.extend(foreign.map(|item| {
            item.reject(
                &self.name,
                &format!("wrong_kind: the plugin takes no {}", item.record.kind()),
            )
        }));
        if input.is_empty() {
            return Ok(input);
        }
        let instance = match instance {
            Some(instance) => instance,
            None => instance.insert(Instance::new(
                &self.plugin,
                &self.settings,
                self.host.clone(),
                self.limits,
            )?),
        };
        let records: Vec<&Record> = input.iter().map(|item| &*item.record).collect();
        let places = Vec::from_iter(input.iter().map(|item| item.place.identity()));
        let outcomes = instance.process(&records, &places, &mut |outcomes| self.watch(outcomes))?;
        let mut output = Vec::with_capacity(input.len());
        for (item, outcome) in input.into_iter().zip(outcomes) {
            match outcome {
                Outcome::Keep => output.push(item),
                Outcome::Emit(records) => output.extend(
                    records
                        .into_iter()
                        .map(|record| Item { record: Arc::new(record), place: item.place.clone() }),
                ),
                Outcome::Reject(why) if self.annotates => {
                    output.push(item.flagged(&self.name, why))
                }
                Outcome::Reject(why) => rejects.push(item.reject(&self.name, &why)),
                Outcome::Fail(message) => {
                    rejects.push(item.reject(&self.name, &format!("{PLUGIN_FAILED}: {message}")))
                }
            }
        }
        Ok(output)
    }

    /// Stops the run before a broken plugin drains the input into the rejects.
    fn watch(&self, outcomes: &[Outcome]) -> Result<()> {
        let mut recent = self.recent.lock().expect("no panic");
        for outcome in outcomes {
            if recent.len() == FAILURE_WINDOW {
                recent.pop_front();
            }
            recent.push_back(matches!(outcome, Outcome::Fail(_)));
            if let Outcome::Fail(message) = outcome {
                let failed = recent.iter().filter(|failed| **failed).count();
                if failed as f64 > self.tolerated_failures * FAILURE_WINDOW as f64 {
                    bail!(
                        "the plugin failed on {failed} of the last {} records, so the run stops; mend it and run again, or raise limits.failures. The last failure: {message}",
                        recent.len()
                    );
                }
            }
        }
        Ok(())
    }
}

impl Item {
    fn flagged(mut self, stage: &str, why: String) -> Self {
        let flags =
            Arc::make_mut(&mut self.record).other_mut().entry("flags").or_insert(Value::Null);
        if !flags.is_object() {
            // The input's own use of that key is kept.
            *flags = Value::Object(
                (!flags.is_null()).then(|| ("input".into(), flags.take())).into_iter().collect(),
            );
        }
        flags[stage] = crate::console::redact(&why).into();
        self
    }

    /// `why` is a reason code, with any detail after a colon.
    pub fn reject(&self, stage: &str, why: &str) -> Reject {
        let (reason, detail) = why.split_once(':').unwrap_or((why, ""));
        // A detail that is a language tag names the language that the plugin found.
        let found = detail.trim().parse().ok().filter(|_| detail.contains('_'));
        Reject {
            pipeline: String::new(),
            at: 0,
            stage: stage.to_owned(),
            reason: crate::console::redact(reason.trim()),
            detail: crate::console::redact(detail.trim()),
            source: self.place.to_string(),
            lang: found.or(self.record.origin().and_then(|origin| origin.lang)),
            kind: Some(self.record.kind()),
            record: self.record.to_json(),
        }
    }
}
