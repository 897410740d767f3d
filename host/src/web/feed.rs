//! Pairs as they are found.

use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;
use serde_json::json;

use super::Explorer;
use super::http::Reply;
use super::pairs::choosing;

const POLL: Duration = Duration::from_millis(300);
/// Only a write shows that the client has left.
const HEARTBEAT: Duration = Duration::from_secs(5);

choosing!(Follow {
    /// The last `settled` that was received. Default: now.
    #[schemars(with = "Option<String>")]
    since: Option<Timestamp>,
});

pub fn follow(explorer: &Explorer, asked: Follow) -> Result<Reply<'_>> {
    let (mut filter, store) = (asked.filter()?, &explorer.store);
    let mut since = asked.since.map_or_else(|| store.settled(), Ok)?;
    Ok(Reply::Events(Box::new(move |out| {
        let mut told = None::<Instant>;
        loop {
            let settled = store.settled()?;
            if settled > since {
                store.withdrawn(since, |id| send(out, "withdrawn", &id))?;
                filter.since = Some(since);
                store.pairs(&filter, |pair| {
                    send(out, "pair", &filter.orient(pair)).map(|()| true)
                })?;
                (since, told) = (settled, None);
            }
            if told.is_none_or(|told| told.elapsed() >= HEARTBEAT) {
                send(out, "settled", &since)?;
                out.flush()?;
                told = Some(Instant::now());
            }
            std::thread::sleep(POLL);
        }
    })))
}

fn send(out: &mut dyn Write, event: &str, data: &impl serde::Serialize) -> Result<()> {
    Ok(write!(out, "event: {event}\ndata: {}\n\n", json!(data))?)
}
