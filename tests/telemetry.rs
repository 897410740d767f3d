//! What a run shows of itself: metrics, health, traces and logs.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};

use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;

use crate::support::*;

/// An OTLP receiver.
#[derive(Default)]
struct Received {
    spans: Vec<Span>,
    metrics: Vec<String>,
}

fn receive() -> (String, Arc<Mutex<Received>>) {
    let (server, all) =
        (tiny_http::Server::http("127.0.0.1:0").unwrap(), Arc::<Mutex<Received>>::default());
    let (url, received) = (format!("http://{}", server.server_addr()), all.clone());
    std::thread::spawn(move || {
        for mut request in server.incoming_requests() {
            let (mut body, mut all) = (Vec::new(), all.lock().unwrap());
            request.as_reader().read_to_end(&mut body).unwrap();
            if request.url() == "/v1/traces" {
                let resources = ExportTraceServiceRequest::decode(&*body).unwrap().resource_spans;
                all.spans.extend(
                    resources.into_iter().flat_map(|one| one.scope_spans).flat_map(|one| one.spans),
                );
            } else {
                let resources =
                    ExportMetricsServiceRequest::decode(&*body).unwrap().resource_metrics;
                let metrics = resources
                    .into_iter()
                    .flat_map(|one| one.scope_metrics)
                    .flat_map(|one| one.metrics);
                all.metrics.extend(metrics.map(|metric| metric.name));
            }
            request.respond(tiny_http::Response::empty(200)).unwrap();
        }
    });
    (url, received)
}

fn get(port: u16, path: &str) -> String {
    let mut answer = String::new();
    if let Ok(mut stream) = TcpStream::connect(("127.0.0.1", port)) {
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut answer).unwrap();
    }
    answer
}

#[test]
fn one_trace_leads_from_publish_to_pair() {
    let (broker, (url, received)) = (Broker::start(), receive());
    let desk = Desk::new().env("OTEL_EXPORTER_OTLP_ENDPOINT", &url);
    let topic = format!("kafka://{}/crawl", broker.address());
    desk.pipe(CRAWL, &format!("publish - --to {topic}"));
    desk.ok(&format!("mine {topic} {LANGS} --until-idle"));

    let Received { spans, metrics } = &*received.lock().unwrap();
    let parent = |child: &&Span| {
        spans.iter().find(|span| {
            (&span.trace_id, &span.span_id) == (&child.trace_id, &child.parent_span_id)
        })
    };
    let pair = spans.iter().find(|span| span.name == "pair");
    let path = Vec::from_iter(std::iter::successors(pair, parent).map(|span| &*span.name));
    assert_eq!(path, ["pair", "mine", "publish-crawl"]);
    for step in ["crawl", "extract", "lid", "split", "pairs"] {
        assert!(
            spans.iter().any(|span| span.name == step && span.trace_id == pair.unwrap().trace_id),
            "{step}"
        );
    }
    assert!(metrics.contains(&"sangam.event_to_pair".to_owned()), "{metrics:?}");
}

#[test]
fn metrics_and_readiness_follow_the_run() {
    let (mut broker, desk, port) = (Broker::start(), Desk::new(), free_port());
    let topic = format!("kafka://{}/crawl", broker.address());
    desk.pipe(CRAWL, &format!("publish - --to {topic}"));
    let run = desk.start(&format!("mine {topic} {LANGS} --metrics {port} --log-format json"));
    let shows =
        |line: &str| eventually(line, || get(port, "/metrics").contains(&format!("\n{line}\n")));
    shows("sangam_stage_records_total{stage=\"pairs\"} 7");
    shows("sangam_stage_queue_depth{stage=\"pairs\"} 0");
    shows("sangam_stage_records_total{stage=\"extract\"} 8");
    shows("sangam_consumer_lag{topic=\"crawl\"} 0");
    let metrics = get(port, "/metrics");
    let rejects = metrics.lines().find(|line| line.starts_with("sangam_rejects_total")).unwrap();
    for label in ["stage=\"lid\"", "reason=\"other_language\"", "lang=\"mar_Deva\"", "} 1"] {
        assert_has(rejects, label);
    }
    let deployed =
        [include_str!("../deploy/alerts.yaml"), include_str!("../deploy/dashboard.json")].concat();
    for name in regex::Regex::new(r"sangam_\w+").unwrap().find_iter(&deployed) {
        assert_has(&metrics, &format!("\n{}", name.as_str()));
    }

    assert_has(&get(port, "/readyz"), " 200 ");
    broker.kill();
    eventually("it is not ready", || get(port, "/readyz").contains("waiting out an outage"));
    assert_has(&get(port, "/healthz"), " 200 ");
    broker.resume();
    shows("sangam_outage 0");

    run.signal("TERM");
    let log = records(&run.finish());
    assert_eq!(log[0]["message"], format!("metrics at http://127.0.0.1:{port}/metrics"));
    assert!(field(&log, "level").contains(&"warn".to_owned()));
}
