//! `sangam run` and `sangam check`.

use std::path::PathBuf;

use anyhow::Result;
use sangam_store::Location;

use super::Reading;
use crate::pipeline::{self, Options, Resources, Spec};
use crate::source::Address;

#[derive(clap::Args)]
pub struct Run {
    #[arg(value_name = "PIPELINE.toml")]
    pipeline: PathBuf,
    /// For the pipeline's one source, or for those that have no `from`
    #[arg(value_name = "INPUT")]
    inputs: Vec<Address>,
    /// Instead of the pipeline's `store`
    #[arg(long, value_name = "DIR|URL")]
    store: Option<Location>,
    /// Print the prompts and estimate their tokens. Nothing is sent, written or saved
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    reading: Reading,
}

#[derive(clap::Args)]
pub struct Check {
    #[arg(value_name = "PIPELINE.toml")]
    pipeline: PathBuf,
}

impl Run {
    pub fn run(self) -> Result<()> {
        let resources = Resources::new()?;
        let mut plan = pipeline::check(Spec::read(&self.pipeline)?, &resources)?;
        plan.store = self.store.unwrap_or(plan.store);
        let Reading { until_idle, from_start } = self.reading;
        let options = Options {
            inputs: self.inputs,
            until_idle: until_idle || self.dry_run,
            dry_run: self.dry_run,
            from_start,
            reload: Some(self.pipeline),
            ..Options::default()
        };
        pipeline::launch(plan, &resources, options)
    }
}

impl Check {
    pub fn run(self) -> Result<()> {
        pipeline::check(Spec::read(&self.pipeline)?, &Resources::new()?)?;
        log::info!("{} has no problems", self.pipeline.display());
        Ok(())
    }
}
