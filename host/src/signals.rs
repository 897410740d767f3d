//! Ctrl-C and SIGTERM ask a run to stop; a second one, or the deadline, ends it at
//! once, which loses nothing. SIGHUP asks it to reload.

use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

static STOPPED_BY: AtomicU8 = AtomicU8::new(0);
static RELOAD: AtomicBool = AtomicBool::new(false);
static CUT_SHORT: AtomicBool = AtomicBool::new(false);
static DRAIN_SECONDS: AtomicU64 = AtomicU64::new(0);

pub fn set_drain_seconds(seconds: u64) {
    DRAIN_SECONDS.store(seconds, Ordering::SeqCst);
}

pub fn listen(reloadable: bool) -> Result<()> {
    let mut signals =
        Signals::new([SIGINT, SIGTERM].into_iter().chain(reloadable.then_some(SIGHUP)))?;
    std::thread::spawn(move || {
        for signal in signals.forever() {
            if signal == SIGHUP {
                RELOAD.store(true, Ordering::SeqCst);
            } else if STOPPED_BY.swap(signal as u8, Ordering::SeqCst) == 0 {
                let seconds = DRAIN_SECONDS.load(Ordering::SeqCst);
                log::info!(
                    "stopping once the work in hand is saved, within {seconds} s; a second signal stops at once"
                );
                std::thread::spawn(move || {
                    std::thread::sleep(Duration::from_secs(seconds));
                    log::warn!(
                        "stopped after {seconds} s with work in hand, which the next run does again"
                    );
                    std::process::exit(128 + signal);
                });
            } else {
                std::process::exit(128 + signal);
            }
        }
    });
    Ok(())
}

pub fn stop_requested() -> bool {
    STOPPED_BY.load(Ordering::SeqCst) != 0
}

/// True once for each request.
pub fn take_reload_request() -> bool {
    RELOAD.swap(false, Ordering::SeqCst)
}

/// Marks the run as having had an end that it did not reach. Stopping an endless one is success.
pub fn note_cut_short() {
    CUT_SHORT.store(true, Ordering::SeqCst);
}

pub fn exit_code() -> ExitCode {
    match CUT_SHORT.load(Ordering::SeqCst) {
        true => ExitCode::from(128 + STOPPED_BY.load(Ordering::SeqCst)),
        false => ExitCode::SUCCESS,
    }
}
