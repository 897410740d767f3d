//! A pipeline's own entries in the store: how far it has come, and what it set aside.

use std::sync::Arc;

use anyhow::Result;
use sangam_mining::Id;
use sangam_store::Store;
use serde::de::DeserializeOwned;

use crate::sink::Note;

pub struct Ledger {
    pub store: Arc<Store>,
    pub pipeline: String,
    /// Progress under another job or round is not this run's.
    round: String,
}

impl Ledger {
    /// `job` is whatever, when it changes, means that old input needs reading again.
    pub fn open(store: Arc<Store>, pipeline: &str, job: &str, from_start: bool) -> Result<Self> {
        let mut ledger = Self { store, pipeline: pipeline.to_owned(), round: String::new() };
        let key = ledger.key("round");
        let round = ledger.note::<u64>(&key)?.unwrap_or(0) + u64::from(from_start);
        if from_start {
            ledger.save(&[(key, round.into())])?;
        }
        ledger.round = format!("{round} {job}");
        Ok(ledger)
    }

    pub fn key(&self, what: &str) -> String {
        format!("{:?} {what}", self.pipeline)
    }

    pub fn progress_key(&self, what: &str) -> String {
        self.key(&format!("{} {what}", self.round))
    }

    /// Hosts that run one pipeline on one store share a consumer group. A new store starts a new one.
    pub fn group(&self, source: &str) -> Result<String> {
        let id = Id::of([self.store.manifest()?.id.to_string(), self.progress_key(source)]);
        Ok(format!("sangam-{}", &id.to_string()[..13]))
    }

    pub fn note<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        self.store.note(key)
    }

    pub fn save(&self, notes: &[Note]) -> Result<()> {
        self.store.save_notes(notes)
    }
}
