//! The `sangam` binary. `commands` reads the command line; most commands build a `pipeline`, which
//! moves records from a `source` through plugins to a `sink`. docs/architecture.md has the map.

mod bleu;
mod commands;
mod console;
mod endpoint;
mod export;
mod kafka;
mod pipeline;
mod reference;
mod report;
mod search;
mod signals;
mod sink;
mod source;
mod telemetry;
mod wasm;
mod web;

use std::io;
use std::process::ExitCode;

use clap::Parser;

/// Records are many small strings, made on one thread and freed on another.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let command = commands::Cli::parse();
    console::install(command.verbose, command.log_format);
    match command.run() {
        Ok(()) => signals::exit_code(),
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            log::error!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

/// As in `sangam pairs | head`: the reader has all it wants. Only writes to stdout fail without
/// context, so a broken connection is never taken for this.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.chain().count() == 1
        && error
            .downcast_ref::<io::Error>()
            .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
