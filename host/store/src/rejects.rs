//! Records that were set aside.

use anyhow::Result;
use sangam_mining::Id;
use sangam_sdk::{Kind, Lang};
use serde::{Deserialize, Serialize};

use crate::backend::{Condition, Filter, Index, Mode, Schema};
use crate::{Reader, Store, open_point};

const REJECTS: &str = "rejects";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Reject {
    pub pipeline: String,
    /// When it was set aside, in microseconds since 1970.
    pub at: i64,
    /// The source, stage or sink that set it aside.
    pub stage: String,
    /// A code to count by.
    pub reason: String,
    pub detail: String,
    /// Where it was read: a file and line, or a topic, partition and offset.
    pub source: String,
    pub lang: Option<Lang>,
    /// `None` for input that is no record.
    pub kind: Option<Kind>,
    /// The record's JSON as the stage got it, or the start of the input that is none.
    pub record: String,
}

impl Reject {
    /// A replay, or another try that fails too, replaces the entry.
    pub fn id(&self) -> Id {
        let place = if self.kind.is_none() { &self.source } else { "" };
        Id::of(["reject", &self.pipeline, &self.stage, place, &self.record])
    }
}

impl Reader {
    /// Calls `each` with the rejects of this stage and reason, if given, until it returns false.
    pub fn rejects(
        &self,
        stage: Option<&str>,
        reason: Option<&str>,
        each: impl FnMut(Reject) -> Result<bool>,
    ) -> Result<()> {
        let only = |(key, value): (&str, Option<&str>)| {
            Some(vec![Condition::OneOf(key.into(), vec![value?.into()])])
        };
        let filter =
            Filter([("stage", stage), ("reason", reason)].into_iter().filter_map(only).collect());
        self.scan(REJECTS, &filter, 200, each)
    }
}

impl Store {
    pub fn add_rejects(&self, rejects: &[Reject]) -> Result<()> {
        if rejects.is_empty() {
            return Ok(());
        }
        let indexes = &[("stage", Index::Keyword), ("reason", Index::Keyword)];
        self.backend.create(REJECTS, &Schema { dimensions: None, indexes })?;
        let points = rejects.iter().map(|reject| open_point(reject.id(), Vec::new(), reject));
        self.backend.upsert(REJECTS, points.collect::<Result<_>>()?, &Mode::Always)
    }

    /// Removes those of `ids` that were set aside before the time `before`.
    pub fn remove_rejects(&self, ids: &[Id], before: i64) -> Result<()> {
        let stored = self.backend.get(REJECTS, ids, false)?;
        let old = stored
            .iter()
            .filter(|point| point.payload["at"].as_i64().is_some_and(|at| at < before));
        self.backend.delete(REJECTS, &old.map(|point| point.id).collect::<Vec<_>>())?;
        self.backend.flush()
    }
}
