//! `sangam upgrade`.

use std::sync::Arc;

use anyhow::Result;
use sangam_store::{Job, Miner, Reader, Store};

use super::StoreArg;

#[derive(clap::Args)]
pub struct Upgrade {
    #[command(flatten)]
    store: StoreArg,
}

impl Upgrade {
    pub fn run(self) -> Result<()> {
        let manifest = Reader::open(&self.store.location)?.manifest()?;
        match manifest.encoder {
            Some(encoder) => {
                Miner::new(Arc::new(Store::open(&self.store.location)?), encoder, Job::default())?;
                log::info!("the store is up to date");
            }
            None => log::info!("nothing was mined into the store, so it needs no upgrade"),
        }
        Ok(())
    }
}
