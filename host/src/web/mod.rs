//! The explorer and its API. `guard` decides who may ask, and `routes` lists what they may, which
//! is also the OpenAPI document. The page itself is in `host/web`.

mod examples;
mod feed;
mod guard;
mod http;
mod overview;
mod pairs;
mod reviews;
mod routes;

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use anyhow::{Result, anyhow};
use guard::Guard;
use http::{Refusal, Reply};
pub use overview::{Node, Pipeline};
use sangam_models::Device;
use sangam_store::{Location, Reader};
use tiny_http::{Request, Server};

use crate::search::Searcher;
use crate::telemetry::Listen;

/// Each has a thread, and a feed keeps its own.
const MAX_REQUESTS: usize = 64;

const FILES: [(&str, &str, &str); 10] = [
    ("/", "text/html", include_str!("../../web/index.html")),
    ("/style.css", "text/css", include_str!("../../web/style.css")),
    ("/app.js", "text/javascript", include_str!("../../web/app.js")),
    ("/parts.js", "text/javascript", include_str!("../../web/parts.js")),
    ("/overview.js", "text/javascript", include_str!("../../web/overview.js")),
    ("/scores.js", "text/javascript", include_str!("../../web/scores.js")),
    ("/search.js", "text/javascript", include_str!("../../web/search.js")),
    ("/documents.js", "text/javascript", include_str!("../../web/documents.js")),
    ("/rejects.js", "text/javascript", include_str!("../../web/rejects.js")),
    ("/review.js", "text/javascript", include_str!("../../web/review.js")),
];

/// A port that is ours, and answers nothing yet.
pub struct Site {
    server: Server,
    guard: Guard,
}

/// What is shown.
pub struct Explorer {
    store: Reader,
    searcher: Searcher,
    /// JSON Lines files of examples to rate.
    examples: Vec<PathBuf>,
    /// Of the run that this is a part of.
    pipeline: Option<Pipeline>,
}

static SITE: Mutex<Option<Site>> = Mutex::new(None);

impl Site {
    pub fn bind(Listen(address): &Listen) -> Result<Self> {
        let guard = Guard::new(address.ip(), std::env::var(guard::TOKEN).ok())?;
        let server =
            Server::http(address).map_err(|error| anyhow!("can't listen on {address}: {error}"))?;
        Ok(Self { server, guard })
    }

    /// Leaves it for the pipeline that this process runs.
    pub fn reserve(self) {
        *SITE.lock().expect("no panic") = Some(self);
    }

    pub fn reserved() -> Option<Self> {
        SITE.lock().expect("no panic").take()
    }

    pub fn serve(self, explorer: Explorer) -> JoinHandle<()> {
        log::info!("the explorer is at http://{}/", self.server.server_addr());
        let shared = Arc::new((self.guard, explorer, AtomicUsize::new(0)));
        std::thread::spawn(move || {
            for mut request in self.server.incoming_requests() {
                let shared = shared.clone();
                std::thread::spawn(move || {
                    let (guard, explorer, busy) = &*shared;
                    // Those who are turned away take no one's place, however slowly they leave.
                    if let Err(refusal) = guard.check(request.url().starts_with("/api"), |name| {
                        http::header(&request, name)
                    }) {
                        return Reply::of_error(refusal).send(request);
                    }
                    let reply = match busy.fetch_add(1, Ordering::SeqCst) {
                        MAX_REQUESTS.. => Err(Refusal::new(503, "too many requests at once")),
                        _ => explorer.answer(&mut request),
                    };
                    reply.unwrap_or_else(Reply::of_error).send(request);
                    busy.fetch_sub(1, Ordering::SeqCst);
                });
            }
        })
    }
}

impl Explorer {
    pub fn new(location: &Location, searcher: Searcher, examples: Vec<PathBuf>) -> Result<Self> {
        Ok(Self { store: Reader::open(location)?, searcher, examples, pipeline: None })
    }

    pub fn of_run(location: &Location, pipeline: Pipeline, examples: Vec<PathBuf>) -> Result<Self> {
        let explorer = Self::new(location, Searcher::new(None, Device::Auto), examples)?;
        Ok(Self { pipeline: Some(pipeline), ..explorer })
    }

    fn answer(&self, request: &mut Request) -> Result<Reply<'_>> {
        let path = request.url().split('?').next().unwrap_or_default().to_owned();
        match FILES.iter().find(|(own, ..)| *own == path) {
            Some((_, kind, text)) => Ok(Reply::Text(200, kind, (*text).to_owned())),
            None => routes::answer(self, &path, request),
        }
    }
}
