//! `sangam mine`: the pipeline of `examples/mine/pipeline.toml`, filled in from the command line.

use anyhow::Result;
use sangam_models::encoder::DEFAULT_MODEL;
use sangam_sdk::Lang;
use serde_json::json;

use super::{DeviceArg, Reading, StoreArg};
use crate::pipeline::{self, Options, Resources, Spec};
use crate::source::Address;

#[derive(clap::Args)]
pub struct Mine {
    /// JSON Lines or WARC files, folders of them, - or kafka://HOST:PORT/TOPIC
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<Address>,
    /// The first is mined against each of the others, as in en,hi,ta
    #[arg(long, required = true, value_delimiter = ',')]
    langs: Vec<Lang>,
    #[command(flatten)]
    store: StoreArg,
    /// The encoder: a name on the Hugging Face hub, or a folder
    #[arg(long, value_name = "NAME|DIR", default_value = DEFAULT_MODEL)]
    model: String,
    #[command(flatten)]
    device: DeviceArg,
    /// Also send each new, revised or withdrawn pair to this topic
    #[arg(long, value_name = "kafka://HOST:PORT/TOPIC")]
    feed: Option<String>,
    #[command(flatten)]
    reading: Reading,
}

impl Mine {
    pub fn run(self) -> Result<()> {
        let settings = json!({"langs": self.langs});
        let spec = Spec::new(json!({
            "name": "mine",
            "sources": {"crawl": {}},
            "stages": {
                "extract": {"plugin": "extract", "inputs": "crawl"},
                "lid": {"plugin": "lid", "inputs": "extract", "settings": settings},
                "split": {"plugin": "split", "inputs": "lid", "settings": settings},
            },
            "sinks": {"pairs": {
                "inputs": "split",
                "mine": {"langs": self.langs, "model": self.model, "device": self.device.device, "feed": self.feed},
            }},
        }));
        let resources = Resources::new()?;
        let mut plan = pipeline::check(spec, &resources)?;
        plan.store = self.store.location;
        let Reading { until_idle, from_start } = self.reading;
        pipeline::launch(
            plan,
            &resources,
            Options { inputs: self.inputs, until_idle, from_start, ..Options::default() },
        )
    }
}
