//! The command line: a module for each command.

mod apply;
mod embed;
mod mine;
mod pairs;
mod plugin;
mod publish;
mod rejects;
mod run;
mod train;

use anyhow::Result;
use clap::{Args, Parser, Subcommand};
use sangam_models::encoder::Device;
use sangam_store::Location;

use crate::pipeline::config::DEFAULT_STORE;

/// Builds training data for low-resource languages from a stream of crawled pages.
#[derive(Parser)]
#[command(name = "sangam", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Log details, those of libraries and plugins too
    #[arg(short, long, global = true)]
    pub verbose: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Find parallel sentences in crawled pages
    Mine(mine::Mine),
    /// List or search the mined pairs
    Pairs(pairs::Pairs),
    /// Send crawled pages to a Kafka topic
    Publish(publish::Publish),
    /// Run a pipeline file
    Run(run::Run),
    /// List all that is wrong with a pipeline file
    Check(run::Check),
    /// Pass JSON Lines from stdin through one plugin to stdout
    Apply(apply::Apply),
    /// Count, list or retry the records that were set aside
    Rejects(rejects::Rejects),
    /// Write a unit vector for each line of a text file
    Embed(embed::Embed),
    /// Create, build, test and describe plugins
    #[command(subcommand)]
    Plugin(plugin::Plugin),
    /// Train a model
    #[command(subcommand)]
    Train(train::Train),
}

#[derive(Args)]
struct StoreArg {
    /// A folder, or a Qdrant server as http://HOST:6334[/NAME]
    #[arg(long = "store", value_name = "DIR|URL", default_value = DEFAULT_STORE)]
    location: Location,
}

#[derive(Args)]
struct DeviceArg {
    /// Where the encoder runs: auto, cpu or cuda
    #[arg(long, default_value = "auto")]
    device: Device,
}

#[derive(Args)]
struct Reading {
    /// Stop reading a topic once the group has caught up
    #[arg(long)]
    until_idle: bool,
    /// Read the input from its start, not from where the last run stopped
    #[arg(long)]
    from_start: bool,
}

impl Cli {
    pub fn run(self) -> Result<()> {
        match self.command {
            Command::Mine(command) => command.run(),
            Command::Pairs(command) => command.run(),
            Command::Publish(command) => command.run(),
            Command::Run(command) => command.run(),
            Command::Check(command) => command.run(),
            Command::Apply(command) => command.run(),
            Command::Rejects(command) => command.run(),
            Command::Embed(command) => command.run(),
            Command::Plugin(command) => command.run(),
            Command::Train(command) => command.run(),
        }
    }
}

/// Reads `KEY=VALUE`.
fn assignment(text: &str) -> Result<(String, String)> {
    let (key, value) = text.split_once('=').ok_or_else(|| anyhow::anyhow!("expected KEY=VALUE"))?;
    Ok((key.to_owned(), value.to_owned()))
}
