//! A pipeline's own entries in the store: how far it has come, and what it set aside.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use sangam_mining::Id;
use sangam_store::Store;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::sink::Note;

pub struct Ledger {
    pub store: Arc<Store>,
    pub pipeline: String,
    /// This run began a new round.
    pub is_afresh: bool,
    /// Progress under another round or job is not this run's.
    round: u64,
    job: String,
}

impl Ledger {
    /// `job` is whatever, when it changes, means that old input needs reading again.
    pub fn open(store: Arc<Store>, pipeline: &str, job: &str) -> Result<Self> {
        let (pipeline, job) = (pipeline.to_owned(), job.to_owned());
        let ledger = Self { store, pipeline, is_afresh: false, round: 0, job };
        Ok(Self { round: ledger.note(&ledger.key("round"))?.unwrap_or(0), ..ledger })
    }

    pub fn start_over(&mut self) -> Result<()> {
        (self.round, self.is_afresh) = (self.round + 1, true);
        self.save(&[(self.key("round"), self.round.into())])
    }

    /// Whether a sink has kept a note on this file or corpus, which need not be there now.
    pub fn has_written(&self, path: &Path) -> Result<bool> {
        let path = std::path::absolute(path)?;
        let real = |own: &Path| Some(own.canonicalize().ok()?.join(path.strip_prefix(own).ok()?));
        let path = PathBuf::from_iter(&path.ancestors().find_map(real).unwrap_or_default());
        let note = |kind| self.note::<IgnoredAny>(&self.key(&format!("{kind} {}", path.display())));
        Ok(note("output")?.or(note("corpus")?).is_some())
    }

    pub fn key(&self, what: &str) -> String {
        format!("{:?} {what}", self.pipeline)
    }

    pub fn progress_key(&self, what: &str) -> String {
        self.key(&format!("{} {} {what}", self.round, self.job))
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
