//! Metrics, traces and health, through OpenTelemetry. Nothing is sent or served unless asked for.

mod listener;
pub mod live;
pub mod metrics;
mod trace;

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};
pub use listener::{Listen, note_started};
use opentelemetry::{KeyValue, global};
use opentelemetry_otlp::{MetricExporter, SpanExporter};
use opentelemetry_prometheus_text_exporter::PrometheusExporter;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use opentelemetry_sdk::trace::SdkTracerProvider;
pub use trace::{Event, Step};

static MEASURING: AtomicBool = AtomicBool::new(false);
static TRACING: AtomicBool = AtomicBool::new(false);

/// Sends what is left when it is dropped.
pub struct Telemetry {
    meters: Option<SdkMeterProvider>,
    tracers: Option<SdkTracerProvider>,
}

impl Telemetry {
    /// OTLP is set up by OpenTelemetry's own environment variables.
    pub fn start(listen: Option<&Listen>) -> Result<Self> {
        let mut resource = Resource::builder();
        if variable("OTEL_SERVICE_NAME").is_none() {
            resource = resource.with_service_name("sangam");
        }
        if !variable("OTEL_RESOURCE_ATTRIBUTES")
            .is_some_and(|own| own.contains("service.instance.id"))
        {
            // Without it, a collector takes all hosts' counters for one.
            let id = sangam_mining::Id::unique().to_string();
            resource = resource.with_attribute(KeyValue::new("service.instance.id", id));
        }
        let resource = resource
            .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
            .build();

        let mut telemetry = Self { meters: None, tracers: None };
        let pushes = exports("METRICS")?;
        if pushes || listen.is_some() {
            let mut meters = SdkMeterProvider::builder().with_resource(resource.clone());
            if pushes {
                let exporter = MetricExporter::builder().with_http().build();
                meters = meters.with_periodic_exporter(exporter.context("setting up OTLP")?);
            }
            if let Some(listen) = listen {
                let exporter = PrometheusExporter::builder().without_scope_info().build();
                meters = meters.with_reader(exporter.clone());
                listener::serve(listen, exporter)?;
            }
            global::set_meter_provider(telemetry.meters.insert(meters.build()).clone());
            metrics::start();
            start_measuring();
        }
        if exports("TRACES")? {
            let exporter =
                SpanExporter::builder().with_http().build().context("setting up OTLP")?;
            let tracers =
                SdkTracerProvider::builder().with_resource(resource).with_batch_exporter(exporter);
            global::set_tracer_provider(telemetry.tracers.insert(tracers.build()).clone());
            TRACING.store(true, Ordering::SeqCst);
        }
        Ok(telemetry)
    }
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        let traces = self.tracers.iter().map(SdkTracerProvider::shutdown);
        let outcomes =
            Vec::from_iter(traces.chain(self.meters.iter().map(SdkMeterProvider::shutdown)));
        if let Some(error) = outcomes.into_iter().find_map(Result::err) {
            log::warn!("the last telemetry was not delivered: {error}");
        }
    }
}

pub fn start_measuring() {
    MEASURING.store(true, Ordering::SeqCst);
}

/// Whether anyone looks at the metrics, so that those which cost a request are worth it.
pub fn is_measuring() -> bool {
    MEASURING.load(Ordering::Relaxed)
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn exports(signal: &str) -> Result<bool> {
    let setting = |what| {
        variable(&format!("OTEL_EXPORTER_OTLP_{signal}_{what}"))
            .or(variable(&format!("OTEL_EXPORTER_OTLP_{what}")))
    };
    let is_off = variable(&format!("OTEL_{signal}_EXPORTER")).is_some_and(|name| name == "none")
        || variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"));
    let is_on = setting("ENDPOINT").is_some() && !is_off;
    ensure!(
        !is_on || setting("PROTOCOL").is_none_or(|protocol| protocol == "http/protobuf"),
        "OTLP goes out as http/protobuf only; unset OTEL_EXPORTER_OTLP_PROTOCOL, and name the collector's port 4318"
    );
    Ok(is_on)
}
