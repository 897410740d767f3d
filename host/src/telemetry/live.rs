//! The counts that the explorer shows of a run. OpenTelemetry's instruments can't be read back.

use std::collections::BTreeMap;
use std::sync::Mutex;

#[derive(Clone)]
pub struct Counts {
    /// By source, stage or sink: records dealt with, and records there now.
    pub steps: BTreeMap<String, (u64, i64)>,
    /// By topic.
    pub lag: BTreeMap<String, i64>,
}

static COUNTS: Mutex<Counts> = Mutex::new(Counts { steps: BTreeMap::new(), lag: BTreeMap::new() });

pub fn counts() -> Counts {
    COUNTS.lock().expect("no panic").clone()
}

pub(super) fn add(step: &str, done: usize, waiting: i64) {
    if super::is_measuring() {
        let mut counts = COUNTS.lock().expect("no panic");
        let own = counts.steps.entry(step.to_owned()).or_default();
        *own = (own.0 + done as u64, own.1 + waiting);
    }
}

pub(super) fn set_lag(topic: &str, lag: i64) {
    COUNTS.lock().expect("no panic").lag.insert(topic.to_owned(), lag);
}
