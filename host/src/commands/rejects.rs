//! `sangam rejects`.

use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::Result;
use sangam_store::{Location, Reader, Reject};
use serde_json::Value;

use crate::console::printable;
use crate::pipeline::config::DEFAULT_STORE;
use crate::pipeline::{self, Options, Resources, Spec};
use crate::report::Tally;
use crate::source::Retry;

#[derive(clap::Args)]
pub struct Rejects {
    /// A folder or a Qdrant server [default: sangam-store, or with --retry the pipeline's]
    #[arg(long, value_name = "DIR|URL")]
    store: Option<Location>,
    /// Only those of this source, stage or sink
    #[arg(long)]
    stage: Option<String>,
    /// Only those with this reason code
    #[arg(long)]
    reason: Option<String>,
    /// A line for each, instead of counts
    #[arg(long, group = "action")]
    list: bool,
    /// jsonl: each with its record. records: the records alone, as input for another command
    #[arg(long, value_enum, group = "action")]
    format: Option<Format>,
    /// Feed them back into this pipeline, each at the stage that set it aside
    #[arg(long, value_name = "PIPELINE.toml", group = "action")]
    retry: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Jsonl,
    Records,
}

impl Rejects {
    pub fn run(self) -> Result<()> {
        if let Some(file) = &self.retry {
            let resources = Resources::new()?;
            let mut plan = pipeline::check(Spec::read(file)?, &resources)?;
            plan.store = self.store.unwrap_or(plan.store);
            let retry = Some(Retry { stage: self.stage, reason: self.reason });
            return pipeline::launch(plan, &resources, Options { retry, ..Options::default() });
        }
        let store =
            Reader::open(self.store.as_ref().unwrap_or(&Location::Folder(DEFAULT_STORE.into())))?;
        let mut out = BufWriter::new(std::io::stdout().lock());
        let mut tally = Tally::default();
        store.rejects(self.stage.as_deref(), self.reason.as_deref(), |reject| {
            tally.count_reject(&reject.stage, &reject.reason, reject.lang);
            self.line(reject)?.iter().try_for_each(|line| writeln!(out, "{line}"))?;
            Ok(true)
        })?;
        if tally.rejected() == 0 {
            log::info!("nothing was set aside");
        } else if !self.list && self.format.is_none() {
            tally
                .rejects_table()
                .lines()
                .try_for_each(|row| writeln!(out, "{}", printable(row)))?;
        }
        Ok(out.flush()?)
    }

    fn line(&self, reject: Reject) -> Result<Option<String>> {
        Ok(match self.format {
            None => self.list.then(|| {
                printable(&format!(
                    "{}  {}  {}  {}",
                    reject.source, reject.stage, reject.reason, reject.detail
                ))
            }),
            Some(Format::Records) => reject.kind.map(|_| reject.record),
            Some(Format::Jsonl) => {
                let mut object = serde_json::to_value(&reject)?;
                if reject.kind.is_some() {
                    object["record"] = serde_json::from_str::<Value>(&reject.record)?;
                }
                Some(object.to_string())
            }
        })
    }
}
