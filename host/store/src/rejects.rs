//! Records that were set aside.

use anyhow::Result;
use sangam_mining::{Id, Source};
use sangam_sdk::{Kind, Lang};
use serde::{Deserialize, Serialize};

use crate::backend::{Condition, Filter, Index, Mode, Schema};
use crate::{Forget, Reader, Store, open_point};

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

/// The keys of a record of any kind that say where it is from.
#[derive(Default, Deserialize)]
struct Provenance {
    url: Option<String>,
    fetched_at: Option<String>,
    src_url: Option<String>,
    src_fetched_at: Option<String>,
    tgt_url: Option<String>,
    tgt_fetched_at: Option<String>,
}

impl Provenance {
    fn sources(&self) -> Vec<Source<'_>> {
        let urls = [&self.url, &self.src_url, &self.tgt_url].map(Option::as_deref);
        let times =
            [&self.fetched_at, &self.src_fetched_at, &self.tgt_fetched_at].map(Option::as_deref);
        urls.into_iter().zip(times).map(|(url, fetched_at)| Source { url, fetched_at }).collect()
    }
}

impl Reject {
    fn provenance(&self) -> Provenance {
        // Of a WARC record that is no page, the URL is all that is kept.
        let url = || self.record.starts_with("http").then(|| self.record.clone());
        serde_json::from_str(&self.record)
            .unwrap_or_else(|_| Provenance { url: url(), ..Provenance::default() })
    }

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
        self.scan(REJECTS, &only(stage, reason), 200, each)
    }

    pub fn count_rejects(&self, stage: Option<&str>, reason: Option<&str>) -> Result<usize> {
        self.backend.count(REJECTS, &only(stage, reason))
    }
}

impl Store {
    pub fn add_rejects(&self, rejects: &[Reject]) -> Result<()> {
        if rejects.is_empty() {
            return Ok(());
        }
        let indexes = &[("stage", Index::Keyword), ("reason", Index::Keyword)];
        self.backend.create(REJECTS, &Schema::without_vectors(indexes))?;
        let mut rejects =
            Vec::from_iter(rejects.iter().map(|reject| (reject, reject.provenance())));
        self.drop_forgotten(&mut rejects, |(_, provenance)| provenance.sources())?;
        let points = rejects.iter().map(|(reject, _)| open_point(reject.id(), Vec::new(), reject));
        self.backend.upsert(REJECTS, points.collect::<Result<_>>()?, &Mode::Always)
    }

    /// Returns how many it removed.
    pub fn forget_rejects(&self, forgets: &[Forget]) -> Result<usize> {
        let mut count = 0;
        self.scan_pages(REJECTS, &Filter::default(), 200, |mut page: Vec<(Id, Reject)>| {
            let is_covered = |source: Source| forgets.iter().any(|forget| forget.covers(source));
            page.retain(|(_, reject)| reject.provenance().sources().into_iter().any(is_covered));
            count += page.len();
            self.backend
                .delete(REJECTS, &Vec::from_iter(page.iter().map(|(id, _)| *id)))
                .map(|()| true)
        })?;
        self.backend.flush().map(|()| count)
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

fn only(stage: Option<&str>, reason: Option<&str>) -> Filter {
    let is = |(key, value): (&str, Option<&str>)| {
        Some(vec![Condition::OneOf(key.into(), vec![value?.into()])])
    };
    Filter([("stage", stage), ("reason", reason)].into_iter().filter_map(is).collect())
}
