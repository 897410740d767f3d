//! Ctrl-C and SIGTERM ask a run to stop; a second one ends it at once. SIGHUP asks it to reload.

use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};

use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

static STOPPED_BY: AtomicU8 = AtomicU8::new(0);
static RELOAD: AtomicBool = AtomicBool::new(false);
static CUT_SHORT: AtomicBool = AtomicBool::new(false);

pub fn listen(reloadable: bool) -> Result<()> {
    let mut signals =
        Signals::new([SIGINT, SIGTERM].into_iter().chain(reloadable.then_some(SIGHUP)))?;
    std::thread::spawn(move || {
        for signal in signals.forever() {
            if signal == SIGHUP {
                RELOAD.store(true, Ordering::SeqCst);
            } else if STOPPED_BY.swap(signal as u8, Ordering::SeqCst) == 0 {
                log::info!(
                    "stopping once the work in hand is saved; a second signal stops at once"
                );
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
