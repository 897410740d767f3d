//! `sangam clean`: the pipeline of `examples/clean/pipeline.toml`, filled in from the command line.

use std::path::PathBuf;

use anyhow::Result;
use sangam_sdk::Lang;
use serde_json::{Value, json};

use super::{Crawl, KafkaArgs, Reading, StoreArg, launch};
use crate::sink::CorpusFormat;

#[derive(clap::Args)]
pub struct Clean {
    #[command(flatten)]
    crawl: Crawl,
    /// The corpus's folder
    #[arg(long, value_name = "DIR", default_value = "corpus")]
    out: PathBuf,
    #[arg(long, value_enum, default_value = "jsonl", ignore_case = true)]
    format: CorpusFormat,
    /// Keep only these languages, as in hi,ta [default: all]
    #[arg(long, value_delimiter = ',')]
    langs: Vec<Lang>,
    /// Instead of the built-in language classifier: one from `train lid`, or a fastText file or hub name
    #[arg(long, value_name = "MODEL")]
    lid: Option<String>,
    /// Keep what the quality filters would set aside, with the reason in `other`
    #[arg(long)]
    annotate: bool,
    #[command(flatten)]
    store: StoreArg,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    kafka: KafkaArgs,
}

impl Clean {
    pub fn run(self) -> Result<()> {
        let mut spec: Value =
            toml::from_str(include_str!("../../../examples/clean/pipeline.toml"))?;
        // Each corpus has its own progress, and its own memory of what it holds.
        let out = PathBuf::from_iter(std::path::absolute(&self.out)?.components());
        spec["name"] = json!(format!("clean {}", out.display()));
        spec["sources"]["crawl"] = self.crawl.source();
        spec["stages"]["lid"]["settings"] = json!({"langs": self.langs, "mainly": true});
        spec["stages"]["lid"]["grant"] = Value::from_iter(self.lid.map(|model| ("lid", model)));
        spec["stages"]["quality"]["annotate"] = json!(self.annotate);
        spec["sinks"]["corpus"]["corpus"] = json!({"to": self.out, "format": self.format});
        launch(spec, self.kafka, self.store, self.crawl.inputs, self.reading)
    }
}
