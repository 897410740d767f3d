//! Serves `/metrics`, `/healthz` and `/readyz`.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, anyhow};
use opentelemetry_prometheus_text_exporter::PrometheusExporter;
use tiny_http::{Header, Response, Server};

use super::metrics;
use crate::signals;

static STARTED: AtomicBool = AtomicBool::new(false);

/// From `HOST:PORT`, or from a port alone, which is on loopback.
#[derive(Clone)]
pub struct Listen(pub SocketAddr);

/// The models are loaded, and the sources and sinks are open.
pub fn note_started() {
    STARTED.store(true, Ordering::SeqCst);
}

pub fn serve(Listen(address): &Listen, exporter: PrometheusExporter) -> Result<()> {
    let server =
        Server::http(address).map_err(|error| anyhow!("can't listen on {address}: {error}"))?;
    log::info!("metrics at http://{}/metrics", server.server_addr());
    std::thread::spawn(move || {
        for request in server.incoming_requests() {
            let (status, body) = match request.url().split('?').next().unwrap_or_default() {
                "/metrics" => {
                    let mut text = Vec::new();
                    (if exporter.export(&mut text).is_ok() { 200 } else { 503 }, text)
                }
                "/healthz" => (200, "alive\n".into()),
                "/readyz" if signals::stop_requested() => (503, "stopping\n".into()),
                "/readyz" if !STARTED.load(Ordering::SeqCst) => (503, "starting\n".into()),
                "/readyz" if metrics::has_outage() => (503, "waiting out an outage\n".into()),
                "/readyz" => (200, "ready\n".into()),
                _ => (404, "there are /metrics, /healthz and /readyz\n".into()),
            };
            let kind =
                Header::from_bytes("Content-Type", "text/plain; version=0.0.4; charset=utf-8");
            _ = request.respond(
                Response::from_data(body)
                    .with_status_code(status)
                    .with_header(kind.expect("ASCII")),
            );
        }
    });
    Ok(())
}

impl std::str::FromStr for Listen {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let port = text.trim_start_matches(':').parse().ok();
        let address = port.map(|port| (Ipv4Addr::LOCALHOST, port).into());
        let address = address.or_else(|| text.to_socket_addrs().ok()?.next());
        address.map(Self).context("expected PORT or HOST:PORT")
    }
}
