//! librdkafka's settings on the command line, in the forms that kcat takes.

use std::io::BufRead;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::assignment;
use crate::source::open_text;
use crate::{console, kafka};

#[derive(clap::Args)]
pub struct KafkaArgs {
    /// A file of librdkafka settings, as for TLS and SASL, with KEY=VALUE on each line
    #[arg(long, value_name = "FILE", env = "SANGAM_KAFKA_CONFIG")]
    kafka_config: Option<PathBuf>,
    /// One such setting. May be given many times
    #[arg(short = 'X', long = "kafka", value_name = "KEY=VALUE", value_parser = assignment)]
    settings: Vec<(String, String)>,
}

impl KafkaArgs {
    pub fn read(self) -> Result<kafka::Settings> {
        let mut all = Vec::new();
        if let Some(file) = &self.kafka_config {
            for (line, number) in open_text(Some(file))?.lines().zip(1..) {
                let place = || format!("{}:{number}", file.display());
                let line = line.with_context(place)?;
                if !(line.trim().is_empty() || line.trim_start().starts_with('#')) {
                    let (key, value) = assignment(&line).with_context(place)?;
                    all.push((key.trim().to_owned(), value.trim().to_owned()));
                }
            }
        }
        all.extend(self.settings);
        for (key, value) in &all {
            if ["password", "secret", "key.pem", "jaas"].iter().any(|word| key.contains(word)) {
                console::add_secret(key, value);
            }
            if let Some(refusal) = kafka::refusal(key, value) {
                bail!("Kafka setting {key}: {refusal}; see librdkafka's CONFIGURATION.md");
            }
        }
        Ok(all.into_iter().collect())
    }

    /// Gives them to every source and sink of `spec`.
    pub fn apply(self, spec: &mut Value) -> Result<()> {
        let settings = json!(self.read()?);
        for section in ["sources", "sinks"] {
            let nodes = spec[section].as_object_mut().into_iter().flatten();
            nodes.for_each(|(_, node)| node["kafka"] = settings.clone());
        }
        Ok(())
    }
}
