//! Lets hosts that share a server take turns at revising the miner's state.

use std::cell::RefCell;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use sangam_mining::Id;
use serde_json::json;

use crate::backend::{Condition, Filter, Mode, Write};
use crate::{META, open_point};

/// A dead host's turn ends after this long.
const TERM: Duration = Duration::from_secs(10);
/// A host stops writing this much earlier, which allows for clocks that differ and for slow requests.
const MARGIN: Duration = Duration::from_secs(4);
const POLL: Duration = Duration::from_millis(25);

thread_local! {
    /// While this thread has the turn, until when it is sure of it.
    static SURE_UNTIL: RefCell<Option<Arc<Mutex<SystemTime>>>> = const { RefCell::new(None) };
}

/// Another host may have taken over, so what this one has read may be stale.
#[derive(Debug)]
struct Lapsed;

struct Lease<'a> {
    backend: &'a dyn Write,
    owner: String,
    sure_until: Arc<Mutex<SystemTime>>,
}

/// Runs `work` while no other host does. If a stall or an outage costs the turn, runs it again.
pub fn exclusively<T>(backend: &dyn Write, mut work: impl FnMut() -> Result<T>) -> Result<T> {
    if !backend.is_shared() {
        return work();
    }
    loop {
        let owner = Id::unique().to_string();
        let lease = &Lease { backend, owner, sure_until: Arc::new(SystemTime::UNIX_EPOCH.into()) };
        while !lease.set(TERM, true)? {
            thread::sleep(POLL);
        }
        let (done, wait) = mpsc::channel::<()>();
        let outcome = thread::scope(|scope| {
            scope.spawn(move || {
                while wait.recv_timeout(TERM / 8) == Err(RecvTimeoutError::Timeout) {
                    _ = lease.set(TERM, false);
                }
            });
            let _done = done;
            SURE_UNTIL.set(Some(lease.sure_until.clone()));
            let outcome = work();
            // Stale reads fail in many ways, so any failure after a lapse is put down to that.
            let outcome = outcome.or_else(|error| ensure_turn().and(Err(error)));
            SURE_UNTIL.set(None);
            outcome
        });
        lease.set(Duration::ZERO, false)?;
        match outcome {
            Err(error) if error.is::<Lapsed>() => log::warn!("{Lapsed}, and does that work again"),
            outcome => return outcome,
        }
    }
}

/// The server's backend asks this around each request, so that neither a write that was held up nor
/// an answer that came late outlives the turn that it was for.
pub fn ensure_turn() -> Result<()> {
    let until = SURE_UNTIL.with_borrow(|until| Some(*until.as_ref()?.lock().expect("no panic")));
    ensure!(until.is_none_or(|until| SystemTime::now() < until), Lapsed);
    Ok(())
}

impl Lease<'_> {
    /// Whether the lease is ours afterwards.
    fn set(&self, term: Duration, take_over: bool) -> Result<bool> {
        let (id, now) = (Id::of(["lease"]), SystemTime::now());
        let seconds = now.duration_since(SystemTime::UNIX_EPOCH)?.as_secs_f64();
        let expires = if term.is_zero() { 0.0 } else { seconds + term.as_secs_f64() };
        let stored = || Ok::<_, anyhow::Error>(self.backend.get(META, &[id], false)?.pop());
        // A look costs the server far less than a write that it turns down.
        if take_over
            && let Some(held) = stored()?.map(|point| point.payload)
            && held["owner"] != *self.owner
            && held["expires"].as_f64() >= Some(seconds)
        {
            return Ok(false);
        }
        let mut allowed = vec![Condition::OneOf("owner".into(), vec![self.owner.clone()])];
        allowed.extend(take_over.then(|| Condition::Below("expires".into(), seconds)));
        let point = open_point(id, Vec::new(), &json!({"owner": self.owner, "expires": expires}))?;
        self.backend.upsert(META, vec![point], &Mode::NewOr(Filter(vec![allowed])))?;
        let is_ours = stored()?.is_some_and(|point| point.payload["owner"] == *self.owner);
        if is_ours {
            *self.sure_until.lock().expect("no panic") = now + term.saturating_sub(MARGIN);
        }
        Ok(is_ours)
    }
}

impl std::fmt::Display for Lapsed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("this host lost its turn at the store")
    }
}
