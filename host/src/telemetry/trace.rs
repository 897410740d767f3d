//! Follows a record: a span for its time in this host, and under that one for each step and pair.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::time::SystemTime;

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanBuilder, SpanKind, TraceContextExt, Tracer};
use opentelemetry::{Context, KeyValue, global};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use sangam_mining::Id;

use super::metrics::METRICS;
use super::{TRACING, live};

/// When a record was published, and the trace that it is in. Its span ends with the last clone.
#[derive(Clone)]
pub struct Event {
    pub published: SystemTime,
    trace: Option<Context>,
}

/// Records' stay at a source, stage or sink.
pub struct Step {
    name: String,
    start: SystemTime,
    count: usize,
    traces: Vec<Context>,
}

impl Event {
    pub fn now() -> Self {
        Self { published: SystemTime::now(), trace: None }
    }

    /// `headers` may hold W3C trace context.
    pub fn of_message(published: SystemTime, headers: &HashMap<String, String>) -> Self {
        let trace = TraceContextPropagator::new().extract(headers);
        Self { published, trace: trace.has_active_span().then_some(trace) }
    }

    pub fn headers(&self) -> HashMap<String, String> {
        let mut headers = HashMap::new();
        self.trace
            .iter()
            .for_each(|trace| TraceContextPropagator::new().inject_context(trace, &mut headers));
        headers.retain(|_, value| !value.is_empty());
        headers
    }

    pub fn enter(&mut self, pipeline: &str, place: impl FnOnce() -> String) {
        if TRACING.load(Ordering::Relaxed) {
            let kind = if self.trace.is_some() { SpanKind::Consumer } else { SpanKind::Internal };
            let span = SpanBuilder::from_name(pipeline.to_owned()).with_kind(kind);
            let span = span.with_attributes([KeyValue::new(
                "sangam.source",
                crate::console::redact(&place()),
            )]);
            let parent = self.trace.take().unwrap_or_default();
            self.trace =
                Some(parent.with_span(global::tracer("sangam").build_with_context(span, &parent)));
        }
    }

    /// This event has completed a pair, which can now be read.
    pub fn note_pair(&self, id: Id) {
        METRICS
            .event_to_pair
            .record(self.published.elapsed().unwrap_or_default().as_secs_f64(), &[]);
        if let Some(trace) = self.recorded() {
            let span = SpanBuilder::from_name("pair");
            let span = span.with_attributes([KeyValue::new("sangam.pair.id", id.to_string())]);
            global::tracer("sangam").build_with_context(span, trace);
        }
    }

    fn recorded(&self) -> Option<&Context> {
        self.trace.as_ref().filter(|trace| trace.span().is_recording())
    }
}

impl Step {
    pub fn begin<'a>(name: &str, events: impl ExactSizeIterator<Item = &'a Event>) -> Self {
        let count = events.len();
        let traces = events.filter_map(Event::recorded).cloned().collect();
        let step = Self { name: name.to_owned(), start: SystemTime::now(), count, traces };
        METRICS.depth.add(count as i64, &step.labels());
        live::add(name, 0, count as i64);
        step
    }

    /// A step that is dropped without this was given up.
    pub fn finish(self) {
        if self.count > 0 {
            live::add(&self.name, self.count, 0);
            METRICS.records.add(self.count as u64, &self.labels());
            METRICS
                .duration
                .record(self.start.elapsed().unwrap_or_default().as_secs_f64(), &self.labels());
        }
        for trace in &self.traces {
            let span = SpanBuilder::from_name(self.name.clone()).with_start_time(self.start);
            global::tracer("sangam").build_with_context(span, trace);
        }
    }

    fn labels(&self) -> [KeyValue; 1] {
        [KeyValue::new("stage", self.name.clone())]
    }
}

impl Drop for Step {
    fn drop(&mut self) {
        live::add(&self.name, 0, -(self.count as i64));
        METRICS.depth.add(-(self.count as i64), &self.labels());
    }
}
