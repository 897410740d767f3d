//! Requests and replies.

use std::fmt;
use std::fs::File;
use std::io::{Read, Write};

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde_json::json;
use tiny_http::{Header, Request, Response};

const MAX_BODY_BYTES: u64 = 1 << 20;
/// No script but our own files runs, whatever the crawled text holds.
const HEADERS: [(&str, &str); 4] = [
    (
        "Content-Security-Policy",
        "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("X-Content-Type-Options", "nosniff"),
    ("Referrer-Policy", "no-referrer"),
    ("Cache-Control", "no-store"),
];

type Stream<'a> = Box<dyn FnOnce(&mut dyn Write) -> Result<()> + 'a>;

pub enum Reply<'a> {
    /// With its status and media type.
    Text(u16, &'static str, String),
    /// With the name to save it under.
    File(String, File),
    /// Server-sent events, until the client leaves.
    Events(Stream<'a>),
}

/// An error that is the request's fault.
#[derive(Debug)]
pub struct Refusal(u16, String);

impl Refusal {
    #[allow(clippy::new_ret_no_self)]
    pub fn new(status: u16, why: impl fmt::Display) -> anyhow::Error {
        Self(status, why.to_string()).into()
    }
}

pub fn require(holds: bool, why: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Refusal::new(400, why)) }
}

pub fn header<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    let found =
        request.headers().iter().find(|own| own.field.as_str().as_str().eq_ignore_ascii_case(name));
    found.map(|own| own.value.as_str())
}

/// The query of a GET, and else the body.
pub fn input<T: DeserializeOwned>(request: &mut Request) -> Result<T> {
    if *request.method() == tiny_http::Method::Get {
        let query = request.url().split_once('?').unwrap_or_default().1;
        let query =
            serde_urlencoded::Deserializer::new(url::form_urlencoded::parse(query.as_bytes()));
        return serde_path_to_error::deserialize(query).map_err(|error| Refusal::new(400, error));
    }
    let mut body = Vec::new();
    request.as_reader().take(MAX_BODY_BYTES + 1).read_to_end(&mut body)?;
    if body.len() as u64 > MAX_BODY_BYTES {
        return Err(Refusal::new(413, format!("a body may have {MAX_BODY_BYTES} bytes")));
    }
    serde_json::from_slice(&body).map_err(|error| Refusal::new(400, error))
}

impl Reply<'_> {
    pub fn json(value: &impl serde::Serialize) -> Result<Self> {
        Ok(Self::Text(200, "application/json", serde_json::to_string(value)?))
    }

    pub fn of_error(error: anyhow::Error) -> Self {
        let status = error.downcast_ref::<Refusal>().map_or(500, |refusal| refusal.0);
        let error = crate::console::redact(&format!("{error:#}"));
        Self::Text(status, "application/json", json!({"error": error}).to_string())
    }

    /// A client that has left is no fault.
    pub fn send(self, request: Request) {
        let (mut response, own) = match self {
            Self::Text(status, kind, text) => (
                Response::from_data(text).with_status_code(status).boxed(),
                ("Content-Type", format!("{kind}; charset=utf-8")),
            ),
            Self::File(name, file) => (
                Response::from_file(file).boxed(),
                ("Content-Disposition", format!("attachment; filename={name}")),
            ),
            Self::Events(stream) => {
                let mut out = request.into_writer();
                let head = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nCache-Control: no-store\r\nTransfer-Encoding: chunked\r\n\r\n";
                if out.write_all(head.as_bytes()).is_ok() {
                    let ended = stream(&mut chunked_transfer::Encoder::new(Flushing(out)));
                    log::debug!("a feed ended: {ended:?}");
                }
                return;
            }
        };
        for (name, value) in HEADERS.into_iter().chain([(own.0, own.1.as_str())]) {
            response.add_header(Header::from_bytes(name, value).expect("ASCII"));
        }
        _ = request.respond(response);
    }
}

/// The encoder of chunks doesn't pass a flush on.
struct Flushing(Box<dyn Write + Send>);

impl Write for Flushing {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.write_all(bytes).and_then(|()| self.0.flush()).map(|()| bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.0.flush()
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.1)
    }
}

impl std::error::Error for Refusal {}
