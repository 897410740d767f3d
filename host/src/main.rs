//! The `sangam` binary. `commands` reads the command line; most commands build a `pipeline`, which
//! moves records from a `source` through plugins to a `sink`. docs/architecture.md has the map.

mod commands;
mod console;
mod kafka;
mod pipeline;
mod report;
mod signals;
mod sink;
mod source;
mod wasm;

use std::io;
use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    let command = commands::Cli::parse();
    console::install(command.verbose);
    match command.run() {
        Ok(()) => signals::exit_code(),
        Err(error) if error.chain().any(is_closed_pipe) => ExitCode::SUCCESS,
        Err(error) => {
            log::error!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

/// As in `sangam pairs | head`: the reader has all it wants.
fn is_closed_pipe(cause: &(dyn std::error::Error + 'static)) -> bool {
    cause.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
