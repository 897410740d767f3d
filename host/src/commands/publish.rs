//! `sangam publish`.

use anyhow::Result;
use serde_json::json;

use super::{Crawl, KafkaArgs};
use crate::kafka::Topic;
use crate::pipeline::{self, Options, Resources, Spec};

#[derive(clap::Args)]
pub struct Publish {
    #[command(flatten)]
    crawl: Crawl,
    /// The topic is created if it is missing
    #[arg(long, value_name = "kafka://HOST:PORT/TOPIC")]
    to: Topic,
    /// Stop reading a topic once the group has caught up
    #[arg(long)]
    until_idle: bool,
    #[command(flatten)]
    kafka: KafkaArgs,
}

impl Publish {
    pub fn run(self) -> Result<()> {
        let to = self.to.to_string();
        let name = format!("publish-{}", self.to.name());
        let mut spec = json!({"name": name, "sources": {"input": self.crawl.source()}, "sinks": {&to: {"inputs": "input", "to": to}}});
        self.kafka.apply(&mut spec)?;
        let resources = Resources::new()?;
        let options = Options {
            inputs: self.crawl.inputs,
            storeless: true,
            until_idle: self.until_idle,
            ..Options::default()
        };
        pipeline::launch(pipeline::check(Spec::new(spec), &resources)?, &resources, options)
    }
}
