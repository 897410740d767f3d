//! Which of the pages at one URL stand.
//!
//! The latest `fetched_at` wins. Where times are equal or missing, two pages may as well be parts of
//! one, so the newcomer replaces only the last before it, and only if they have text in common.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Id;
use crate::draft::Draft;
use crate::state::Page;

/// The share of the shorter page's text that makes two pages versions of one.
const LEAST_SHARED: f32 = 0.2;

/// What is known of a URL.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct History {
    latest: Option<Timestamp>,
    last: Option<Id>,
}

/// Loads what [`admit`] needs for these pages.
pub(crate) fn load<'a>(
    draft: &mut Draft,
    pages: impl Iterator<Item = (Id, &'a Page)>,
) -> Result<()> {
    let (marks, urls): (Vec<Id>, Vec<_>) =
        pages.map(|(id, page)| (mark(id), page.source().url_tag())).unzip();
    draft.replaced.load(marks)?;
    draft.histories.load(urls.iter().flatten().copied())?;
    draft
        .pages
        .load(Vec::from_iter(urls.iter().filter_map(|url| draft.histories.get((*url)?)?.last)))
}

/// Whether `page`, which is not in the pool, may come in. Adds those that it replaces to `doomed`.
pub(crate) fn admit(
    draft: &mut Draft,
    id: Id,
    page: &Page,
    doomed: &mut BTreeSet<Id>,
) -> Result<bool> {
    let (Some(url), time) = (page.source().url_tag(), page.source().time()) else {
        return Ok(true);
    };
    let (latest, last) =
        draft.histories.get(url).map_or((None, None), |old| (old.latest, old.last));
    if draft.replaced.get(mark(id)).is_some() || (time.is_some() && time < latest) {
        return Ok(false);
    }
    if latest.is_some() && time > latest {
        let all = draft.pages.tagged(url, usize::MAX)?;
        doomed.extend(all.into_iter().filter(|old| draft.pages[*old].source().time().is_some()));
    }
    let is_version = |last: &Id| draft.pages.get(*last).is_some_and(|old| is_like(old, page));
    if let Some(last) = last.filter(|last| !doomed.contains(last) && is_version(last)) {
        doomed.insert(last);
        draft.replaced.load([mark(last)])?;
        draft.replaced.set(mark(last), ());
    }
    record(draft, id, page);
    Ok(true)
}

pub(crate) fn record(draft: &mut Draft, id: Id, page: &Page) {
    if let Some(url) = page.source().url_tag() {
        let history = draft.histories.edit_or(url, History::default);
        *history = History { latest: history.latest.max(page.source().time()), last: Some(id) };
    }
}

/// Keeps a replay from bringing back a page that no time rules out.
fn mark(page: Id) -> Id {
    Id::of(["replaced", &page.to_string()])
}

fn is_like(one: &Page, other: &Page) -> bool {
    let [one, other] = [one, other].map(|page| {
        BTreeMap::from_iter(page.entries.iter().map(|entry| (entry.id, entry.size as f32)))
    });
    let shared: f32 =
        one.iter().filter(|(id, _)| other.contains_key(id)).map(|(_, size)| size).sum();
    shared > 0.0 && shared >= LEAST_SHARED * f32::min(one.values().sum(), other.values().sum())
}
