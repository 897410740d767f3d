//! Waits out what passes: a server that is away, a disk that is full.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;

/// Qdrant maps sparse files, and a write to one on a full disk kills the process. So writing stops
/// while there is still this much room.
const RESERVE_BYTES: u64 = 64 << 20;
const LONGEST_PAUSE: Duration = Duration::from_secs(4);
const TELL_EVERY: Duration = Duration::from_secs(30);

static WAITING: AtomicUsize = AtomicUsize::new(0);

/// Whether any thread is waiting for the end of an outage.
pub fn is_waiting() -> bool {
    WAITING.load(Ordering::SeqCst) > 0
}

/// Runs `write` once the disk of `path` has room, and again if it fails for want of that.
pub fn with_room<T>(path: &Path, mut write: impl FnMut() -> Result<T>) -> Result<T> {
    let is_full = || fs4::available_space(path).is_ok_and(|bytes| bytes < RESERVE_BYTES);
    let says_full = |error: &anyhow::Error| {
        // Qdrant passes the system's errors on as text.
        let text = format!("{error:#}");
        text.contains("No space left on device") || text.contains("quota exceeded")
    };
    let mut outage = Outage::default();
    loop {
        match (!is_full()).then(&mut write) {
            Some(Err(error)) if is_full() || says_full(&error) => {}
            Some(outcome) => return outcome,
            None => {}
        }
        let least = RESERVE_BYTES >> 20;
        outage.pause(&format!(
            "the disk of {} is full (writing needs {least} MB free)",
            path.display()
        ));
    }
}

/// The pauses between one caller's tries.
#[derive(Default)]
pub struct Outage {
    pause: Duration,
    told: Option<Instant>,
}

impl Outage {
    pub fn pause(&mut self, trouble: &str) {
        WAITING.fetch_add(usize::from(self.told.is_none()), Ordering::SeqCst);
        if self.told.is_none_or(|told| told.elapsed() > TELL_EVERY) {
            self.told = Some(Instant::now());
            log::warn!("{trouble}; trying again");
        }
        self.pause = (self.pause * 2).clamp(Duration::from_millis(250), LONGEST_PAUSE);
        std::thread::sleep(self.pause);
    }
}

impl Drop for Outage {
    fn drop(&mut self) {
        WAITING.fetch_sub(usize::from(self.told.is_some()), Ordering::SeqCst);
    }
}
