//! Lets hosts that share a server take turns at revising the miner's state.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use sangam_mining::Id;
use serde_json::json;

use crate::backend::{Condition, Filter, Mode, Write};
use crate::{META, open_point};

/// A dead host's turn ends after this long. Hosts' clocks must agree to within half of it.
const TERM: Duration = Duration::from_secs(20);

pub struct Lease<'a> {
    backend: &'a dyn Write,
    owner: String,
}

/// Runs `work` while no other host does.
pub fn exclusively<T>(backend: &dyn Write, work: impl FnOnce(&Lease) -> Result<T>) -> Result<T> {
    let owner = Id::of([format!(
        "{:?} {} {:?}",
        SystemTime::now(),
        std::process::id(),
        thread::current().id()
    )]);
    let lease = Lease { backend, owner: owner.to_string() };
    if !backend.is_shared() {
        return work(&lease);
    }
    while !lease.set(TERM, true)? {
        thread::sleep(Duration::from_millis(40));
    }
    let (done, wait) = mpsc::channel::<()>();
    let outcome = thread::scope(|scope| {
        let lease = &lease;
        scope.spawn(move || {
            while wait.recv_timeout(TERM / 4) == Err(RecvTimeoutError::Timeout) {
                _ = lease.set(TERM, false);
            }
        });
        let _done = done;
        work(lease)
    });
    lease.set(Duration::ZERO, false)?;
    outcome
}

impl Lease<'_> {
    /// Call before writing: a stalled host may have lost its turn, and what it read is then stale.
    pub fn confirm(&self) -> Result<()> {
        ensure!(
            !self.backend.is_shared() || self.set(TERM, false)?,
            "this host stalled and another took over its turn at the store; start it again to go on"
        );
        Ok(())
    }

    /// Whether the lease is ours afterwards.
    fn set(&self, term: Duration, take_over: bool) -> Result<bool> {
        let id = Id::of(["lease"]);
        let now = SystemTime::UNIX_EPOCH.elapsed()?;
        let expires = if term.is_zero() { 0.0 } else { (now + term).as_secs_f64() };
        let mut allowed = vec![Condition::OneOf("owner".into(), vec![self.owner.clone()])];
        allowed.extend(take_over.then(|| Condition::Below("expires".into(), now.as_secs_f64())));
        let point = open_point(id, Vec::new(), &json!({"owner": self.owner, "expires": expires}))?;
        self.backend.upsert(META, vec![point], &Mode::NewOr(Filter(vec![allowed])))?;
        Ok(self
            .backend
            .get(META, &[id], false)?
            .iter()
            .any(|point| point.payload["owner"] == *self.owner))
    }
}
