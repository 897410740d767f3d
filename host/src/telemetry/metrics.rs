//! The instruments. docs/monitoring.md describes them.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use opentelemetry::metrics::{Counter, Gauge, Histogram, UpDownCounter};
use opentelemetry::{KeyValue, global};
use sangam_sdk::Lang;
use sangam_store::{Added, Reject};

const SECONDS: [f64; 16] =
    [0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 5.0, 15.0, 60.0, 600.0, 3600.0];

static BROKERS_AWAY: AtomicUsize = AtomicUsize::new(0);
pub(super) static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

pub(super) struct Metrics {
    pub records: Counter<u64>,
    pub duration: Histogram<f64>,
    pub depth: UpDownCounter<i64>,
    pub event_to_pair: Histogram<f64>,
    rejects: Counter<u64>,
    lag: Gauge<i64>,
    sentences: Counter<u64>,
    pairs: Counter<u64>,
    withdrawn: Counter<u64>,
    removed: Counter<u64>,
}

/// Counts as an outage for as long as it is held.
pub struct BrokerAway(());

impl Metrics {
    fn new() -> Self {
        let meter = global::meter("sangam");
        let counter = |name, what| meter.u64_counter(name).with_description(what).build();
        let seconds = |name, what| {
            let histogram = meter.f64_histogram(name).with_description(what).with_unit("s");
            histogram.with_boundaries(SECONDS.into()).build()
        };
        meter
            .u64_observable_gauge("sangam.outage")
            .with_description("1 while Kafka, Qdrant or the disk is waited for")
            .with_callback(|gauge| gauge.observe(has_outage().into(), &[]))
            .build();
        Self {
            records: counter(
                "sangam.stage.records",
                "Records that a source, stage or sink has dealt with",
            ),
            duration: seconds("sangam.stage.duration", "A batch's time there"),
            depth: meter
                .i64_up_down_counter("sangam.stage.queue_depth")
                .with_description("Records there now")
                .build(),
            event_to_pair: seconds(
                "sangam.event_to_pair",
                "From a pair's later page until it can be read",
            ),
            rejects: counter("sangam.rejects", "Records set aside"),
            lag: meter
                .i64_gauge("sangam.consumer.lag")
                .with_description("Uncommitted messages in this host's partitions")
                .build(),
            sentences: counter("sangam.sentences", "Sentences new to the store"),
            pairs: counter("sangam.pairs.found", "Pairs that are new or have a higher score"),
            withdrawn: counter("sangam.pairs.withdrawn", "Pairs withdrawn"),
            removed: counter("sangam.pages.replaced", "Pages replaced by a later version"),
        }
    }
}

pub(super) fn start() {
    LazyLock::force(&METRICS);
}

pub(super) fn has_outage() -> bool {
    BROKERS_AWAY.load(Ordering::SeqCst) > 0 || sangam_store::outage::is_waiting()
}

pub fn count_reject(Reject { stage, reason, lang: own, .. }: &Reject) {
    let labels = [
        KeyValue::new("stage", stage.clone()),
        KeyValue::new("reason", reason.clone()),
        lang(*own),
    ];
    METRICS.rejects.add(1, &labels);
}

pub fn count_mined(added: &Added) {
    added.sentences.iter().for_each(|own| METRICS.sentences.add(1, &[lang(Some(*own))]));
    added.pairs.iter().for_each(|(_, own, _)| METRICS.pairs.add(1, &[lang(Some(*own))]));
    METRICS.withdrawn.add(added.withdrawn as u64, &[]);
    METRICS.removed.add(added.removed as u64, &[]);
}

pub fn set_lag(topic: &str, lag: i64) {
    super::live::set_lag(topic, lag);
    METRICS.lag.record(lag, &[KeyValue::new("topic", topic.to_owned())]);
}

fn lang(lang: Option<Lang>) -> KeyValue {
    KeyValue::new("lang", lang.map_or("und".to_owned(), |lang| lang.to_string()))
}

impl BrokerAway {
    pub fn new() -> Self {
        BROKERS_AWAY.fetch_add(1, Ordering::SeqCst);
        Self(())
    }
}

impl Drop for BrokerAway {
    fn drop(&mut self) {
        BROKERS_AWAY.fetch_sub(1, Ordering::SeqCst);
    }
}
