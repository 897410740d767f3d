//! Keeps a feed equal to the store's pairs, also across runs that did not write to it.

use anyhow::Result;
use jiff::Timestamp;
use sangam_mining::Id;
use sangam_sdk::Pair;

use super::Miner;
use super::outbox::Outbox;
use crate::backend::{Condition, Filter};
use crate::pairs::{PAIRS, WITHDRAWN};

/// A log of changes to the pairs, in which the last entry for an id stands.
pub trait Feed: Send + Sync {
    fn name(&self) -> String;
    /// Whether it was made just now, so that it lacks whatever one of its name was sent.
    fn is_new(&self) -> bool;
    /// Returns once they are durable. `None` withdraws a pair.
    fn send(&self, changes: &[(Id, Option<&Pair>)]) -> Result<()>;
}

impl Miner {
    /// Returns the feed's new mark, if it now has every revision.
    pub(super) fn announce(&self, outbox: &Outbox) -> Result<Option<(String, Timestamp)>> {
        let Some(feed) = self.feed.as_deref() else { return Ok(None) };
        let withdrawn = outbox.revision.withdrawn.iter().map(|id| (*id, None));
        let pairs = outbox.revision.pairs.iter().map(|found| (found.id, Some(&found.pair)));
        feed.send(&Vec::from_iter(withdrawn.chain(pairs)))?;
        let is_whole = self.store.note(&mark(feed))? == Some(Some(outbox.after));
        Ok(is_whole.then(|| (mark(feed), outbox.at)))
    }

    /// If the feed has missed revisions, sends what was withdrawn since, and then every pair.
    pub(super) fn catch_up(&self) -> Result<()> {
        let Some(feed) = self.feed.as_deref() else { return Ok(()) };
        let (settled, sent) = (self.store.settled()?, self.store.note(&mark(feed))?.flatten());
        if sent == Some(settled) && !feed.is_new() {
            return Ok(());
        }
        // Forgotten first, so that a crash on the way can't leave a new feed marked as whole.
        let since = if feed.is_new() { settled } else { sent.unwrap_or_default() };
        self.store.save_notes(&[(mark(feed), None::<Timestamp>)])?;
        let missed = Filter(vec![vec![Condition::After("at".into(), since)]]);
        self.store.scan_pages::<serde::de::IgnoredAny>(WITHDRAWN, &missed, 2000, |page| {
            feed.send(&Vec::from_iter(page.iter().map(|(id, _)| (*id, None)))).map(|()| true)
        })?;
        self.store.scan_pages(PAIRS, &Filter::default(), 2000, |page| {
            feed.send(&Vec::from_iter(page.iter().map(|(id, pair)| (*id, Some(pair)))))
                .map(|()| true)
        })?;
        self.store.save_notes(&[(mark(feed), settled)])
    }
}

/// The note with the time of the last revision up to which the feed is whole.
fn mark(feed: &dyn Feed) -> String {
    format!("feed {}", feed.name())
}
