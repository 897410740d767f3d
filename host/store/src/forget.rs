//! Forgets a URL, a site or all before a time, and keeps a replay from bringing it back.

use std::collections::HashMap;

use anyhow::{Context, Result};
use jiff::Timestamp;
use sangam_mining::{Id, Source};

use crate::backend::Filter;
use crate::{META, Reader, Store, note_id, unwrap};

#[derive(Clone, Copy)]
pub struct Forget {
    /// `None` is all pages that have a time.
    tag: Option<Id>,
    before: Timestamp,
}

impl Forget {
    pub fn url(url: &str) -> Result<Self> {
        let tag =
            Source { url: Some(url), fetched_at: None }.url_tag().context("the URL is empty")?;
        Ok(Self { tag: Some(tag), before: Timestamp::now() })
    }

    /// A host with its subdomains.
    pub fn site(site: &str) -> Result<Self> {
        Ok(Self { tag: Some(Source::site(site)?), before: Timestamp::now() })
    }

    pub fn before(before: Timestamp) -> Result<Self> {
        anyhow::ensure!(
            before <= Timestamp::now(),
            "{before} is yet to come, and all pages until then would be turned away"
        );
        Ok(Self { tag: None, before })
    }

    pub fn covers(self, source: Source) -> bool {
        match self.tag {
            Some(tag) => source.tags().contains(&tag),
            None => source.time().is_some_and(|time| time < self.before),
        }
    }

    /// Passes all records of this kind that it may cover.
    pub(crate) fn filter(self, kind: &str) -> Filter {
        crate::filter_records(kind, self.tag)
    }
}

/// The note with the time up to which a tag is forgotten. It holds no URL.
fn mark(tag: Option<Id>) -> String {
    format!("forgotten {}", tag.map(|tag| tag.to_string()).unwrap_or_default())
}

impl Store {
    /// From now on, what `forget` covers is turned away, unless it is fetched later.
    pub fn bar(&self, forget: Forget) -> Result<()> {
        let earlier: Option<Timestamp> = self.note(&mark(forget.tag))?;
        self.save_notes(&[(mark(forget.tag), earlier.max(Some(forget.before)))])
    }
}

impl Reader {
    /// Drops each of `items` that has a source which was forgotten. Returns how many.
    pub(crate) fn drop_forgotten<T>(
        &self,
        items: &mut Vec<T>,
        sources: impl Fn(&T) -> Vec<Source>,
    ) -> Result<usize> {
        let marks = |source: Source| {
            let tags = source.tags().into_iter().map(Some).chain(source.time().map(|_| None));
            Vec::from_iter(tags.map(|tag| note_id(&mark(tag))))
        };
        let mut ids: Vec<Id> = items.iter().flat_map(&sources).flat_map(marks).collect();
        ids.sort_unstable();
        ids.dedup();
        let points = self.backend.get(META, &ids, false)?.into_iter();
        let until: HashMap<Id, Timestamp> =
            points.map(|point| Ok((point.id, unwrap(point)?))).collect::<Result<_>>()?;
        let is_barred = |source: Source| {
            marks(source).iter().any(|mark| source.time() < until.get(mark).copied())
        };
        let count = items.len();
        items.retain(|item| until.is_empty() || !sources(item).into_iter().any(is_barred));
        Ok(count - items.len())
    }
}
