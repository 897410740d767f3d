//! The command line: a module for each command.

mod adapt;
mod apply;
mod clean;
mod doctor;
mod embed;
mod eval;
mod forget;
mod import;
mod kafka_args;
mod messages;
mod mine;
mod pairs;
mod plugin;
mod publish;
mod rejects;
mod run;
mod serve;
mod sets;
mod train;
mod upgrade;
mod words;

use std::io::Write;

use anyhow::Result;
use clap::{Args, CommandFactory, Parser, Subcommand};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use kafka_args::KafkaArgs;
use sangam_models::Device;
use sangam_models::encoder::DEFAULT_MODEL;
use sangam_store::Location;
use serde_json::{Value, json};

use crate::console::LogFormat;
use crate::pipeline::config::DEFAULT_STORE;
use crate::pipeline::{self, Options, Resources, Spec};
use crate::search::Searcher;
use crate::source::{Address, TextUnit};
use crate::telemetry::{Listen, Telemetry};
use crate::web::Site;

/// Builds training data for low-resource languages from a stream of crawled pages.
#[derive(Parser)]
#[command(name = "sangam", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Log details, those of libraries and plugins too
    #[arg(short, long, global = true)]
    pub verbose: bool,
    #[arg(
        long,
        global = true,
        value_enum,
        default_value = "text",
        env = "SANGAM_LOG_FORMAT",
        help_heading = "Operation"
    )]
    pub log_format: LogFormat,
    /// Serve /metrics, /healthz and /readyz. A port alone is on loopback
    #[arg(long, global = true, value_name = "[HOST:]PORT", help_heading = "Operation")]
    metrics: Option<Listen>,
    /// While a pipeline runs, serve what `sangam serve` does, with its live rates
    #[arg(long, global = true, value_name = "[HOST:]PORT", help_heading = "Operation")]
    serve: Option<Listen>,
    /// How long a run may take to save its work after Ctrl-C or SIGTERM
    #[arg(
        long,
        global = true,
        value_name = "SECONDS",
        default_value_t = 25,
        help_heading = "Operation"
    )]
    drain_seconds: u64,
}

#[derive(Subcommand)]
enum Command {
    /// Find parallel sentences in crawled pages
    Mine(mine::Mine),
    /// Turn crawled pages into a clean corpus for each language
    Clean(clean::Clean),
    /// Score and store existing bitext: TSV, Moses or TMX
    Import(import::Import),
    /// List, search or export the pairs
    Pairs(pairs::Pairs),
    /// Explore, search and review a store in a browser, or through an API
    Serve(serve::Serve),
    /// Write training sets in stages: synthetic, supplementary and gold
    Sets(sets::Sets),
    /// Write conversations as JSON Lines or Parquet for fine-tuning
    Messages(messages::Messages),
    /// Remove a URL, a site or all before a date from the store, and withdraw its pairs
    Forget(forget::Forget),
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
    /// Bring a store from an earlier Sangam up to date, as `mine` also does
    Upgrade(upgrade::Upgrade),
    /// Write a unit vector for each line of a text file
    Embed(embed::Embed),
    /// Score translations against references, by chrF++ and BLEU
    Eval(eval::Eval),
    /// Create, build, test and describe plugins
    #[command(subcommand)]
    Plugin(plugin::Plugin),
    /// Make dictionaries, and mine transliterations
    #[command(subcommand)]
    Words(words::Words),
    /// Train a model
    #[command(subcommand)]
    Train(train::Train),
    /// Check the runtime, the device, the model, a store and a broker
    Doctor(doctor::Doctor),
    /// Print completions for a shell
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
struct StoreArg {
    /// A folder, or a Qdrant server as http://HOST:6334[/NAME]
    #[arg(long = "store", value_name = "DIR|URL", default_value = DEFAULT_STORE)]
    location: Location,
}

#[derive(Args)]
struct StoredEncoder {
    /// Where the store's encoder is now, if it has moved
    #[arg(long, value_name = "NAME|DIR")]
    model: Option<String>,
    #[command(flatten)]
    device: DeviceArg,
}

impl StoredEncoder {
    fn searcher(&self) -> Searcher {
        Searcher::new(self.model.clone(), self.device.device)
    }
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
    /// Read the input from its start, and replace the files and the corpus that earlier runs wrote
    #[arg(long)]
    from_start: bool,
}

/// Where a crawl's records are, and how they lie in its files.
#[derive(Args)]
struct Crawl {
    /// WARC, JSON Lines, Parquet, CSV, TSV, HTML or text files, folders of them, - or kafka://HOST:PORT/TOPIC
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<Address>,
    /// The column or key that holds one of a record's, as in text=content. May be given many times
    #[arg(long = "field", value_name = "KEY=COLUMN", value_parser = assignment)]
    fields: Vec<(String, String)>,
    /// What makes a document in a text file
    #[arg(long, value_enum, default_value = "file", ignore_case = true)]
    text_unit: TextUnit,
}

impl Crawl {
    /// A pipeline's source, less the inputs.
    fn source(&self) -> Value {
        json!({"fields": Value::from_iter(self.fields.clone()), "text_unit": self.text_unit})
    }
}

/// Of the commands whose pipeline ends in the store.
#[derive(Args)]
struct Storing {
    #[command(flatten)]
    store: StoreArg,
    /// The encoder: a name on the Hugging Face hub, or a folder
    #[arg(long, value_name = "NAME|DIR", default_value = DEFAULT_MODEL)]
    model: String,
    #[command(flatten)]
    device: DeviceArg,
    /// Also keep this topic equal to the store's pairs
    #[arg(long, value_name = "kafka://HOST:PORT/TOPIC")]
    feed: Option<String>,
    #[command(flatten)]
    kafka: KafkaArgs,
}

impl Storing {
    /// Runs `spec`, whose sink `pairs` mines.
    fn launch(self, mut spec: Value, inputs: Vec<Address>, reading: Reading) -> Result<()> {
        let mine = &mut spec["sinks"]["pairs"]["mine"];
        mine["model"] = json!(self.model);
        mine["device"] = json!(self.device.device);
        mine["feed"] = json!(self.feed);
        launch(spec, self.kafka, self.store, inputs, reading)
    }
}

/// Runs a pipeline that a command has put together.
fn launch(
    mut spec: Value,
    kafka: KafkaArgs,
    store: StoreArg,
    inputs: Vec<Address>,
    reading: Reading,
) -> Result<()> {
    kafka.apply(&mut spec)?;
    let resources = Resources::new()?;
    let mut plan = pipeline::check(Spec::new(spec), &resources)?;
    plan.store = store.location;
    let Reading { until_idle, from_start } = reading;
    pipeline::launch(
        plan,
        &resources,
        Options { inputs, until_idle, from_start, ..Options::default() },
    )
}

impl Cli {
    pub fn run(self) -> Result<()> {
        crate::signals::set_drain_seconds(self.drain_seconds);
        let _telemetry = Telemetry::start(self.metrics.as_ref())?;
        if let Some(listen) = &self.serve {
            let runs = matches!(
                self.command,
                Command::Mine(_) | Command::Clean(_) | Command::Import(_) | Command::Run(_)
            );
            anyhow::ensure!(
                runs,
                "--serve goes with mine, clean, import and run; `sangam serve --listen` serves a store"
            );
            Site::bind(listen)?.reserve();
            crate::telemetry::start_measuring();
        }
        match self.command {
            Command::Serve(command) => command.run(),
            Command::Doctor(command) => command.run(),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "sangam", &mut script);
                Ok(std::io::stdout().write_all(&script)?)
            }
            Command::Forget(command) => command.run(),
            Command::Mine(command) => command.run(),
            Command::Clean(command) => command.run(),
            Command::Import(command) => command.run(),
            Command::Upgrade(command) => command.run(),
            Command::Pairs(command) => command.run(),
            Command::Sets(command) => command.run(),
            Command::Messages(command) => command.run(),
            Command::Publish(command) => command.run(),
            Command::Run(command) => command.run(),
            Command::Check(command) => command.run(),
            Command::Apply(command) => command.run(),
            Command::Rejects(command) => command.run(),
            Command::Embed(command) => command.run(),
            Command::Eval(command) => command.run(),
            Command::Plugin(command) => command.run(),
            Command::Words(command) => command.run(),
            Command::Train(command) => command.run(),
        }
    }
}

/// Reads `KEY=VALUE`.
fn assignment(text: &str) -> Result<(String, String)> {
    let (key, value) = text.split_once('=').ok_or_else(|| anyhow::anyhow!("expected KEY=VALUE"))?;
    Ok((key.to_owned(), value.to_owned()))
}

/// Reads a time, which is in UTC unless it says otherwise, or how long ago one was.
fn moment(text: &str) -> Result<Timestamp> {
    let civil = |_| {
        text.parse::<jiff::civil::DateTime>()?.to_zoned_datetime(TimeZone::UTC).map(Timestamp::from)
    };
    let ago = |_| {
        let now = Timestamp::now().to_zoned_datetime(TimeZone::UTC);
        now.checked_sub(text.parse::<jiff::Span>()?.abs()).map(Timestamp::from)
    };
    let time = text.parse().or_else(civil).or_else(ago);
    time.map_err(|_| {
        anyhow::anyhow!("expected a time like 2026-06-01, 2026-06-01T08:00:00Z or 12h")
    })
}
