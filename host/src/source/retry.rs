//! Feeds records that were set aside back in, where they left off.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use sangam_sdk::Record;

use super::{Batch, Place, Raw, Source};
use crate::pipeline::{Entry, Feed, Ledger, UNROUTED};

/// Which rejects to try again.
#[derive(Clone)]
pub struct Retry {
    pub stage: Option<String>,
    pub reason: Option<String>,
}

struct Rejects {
    retry: Retry,
    ledger: Arc<Ledger>,
    nodes: Vec<String>,
}

impl Retry {
    /// `nodes` are the names in the pipeline as it is now.
    pub fn source(&self, ledger: Arc<Ledger>, nodes: Vec<String>) -> Box<dyn Source> {
        Box::new(Rejects { retry: self.clone(), ledger, nodes })
    }
}

impl Source for Rejects {
    fn run(self: Box<Self>, feed: &Feed) -> Result<()> {
        let started = jiff::Timestamp::now().as_microsecond();
        let send = |entry: Entry, (mut batch, ids): (Batch, Vec<_>)| {
            let store = self.ledger.store.clone();
            // One that was set aside again has a later time, and stays.
            batch.receipt.then = Some(Box::new(move || store.remove_rejects(&ids, started)));
            feed.send_to(entry, batch)
        };
        let mut pending = HashMap::<Entry, (Batch, Vec<_>)>::new();
        let mut left = 0;
        self.ledger.store.rejects(
            self.retry.stage.as_deref(),
            self.retry.reason.as_deref(),
            |reject| {
                if reject.pipeline != self.ledger.pipeline || reject.at >= started {
                    return Ok(true);
                }
                let Some(kind) = reject.kind.filter(|_| self.nodes.contains(&reject.stage)) else {
                    left += 1;
                    return Ok(true);
                };
                let node = reject.stage.as_str().into();
                let entry =
                    if reject.reason == UNROUTED { Entry::After(node) } else { Entry::Into(node) };
                let group = pending.entry(entry.clone()).or_default();
                group.1.push(reject.id());
                let record = Raw::Record(Box::new(Record::from_json(kind, &reject.record)?));
                group.0.push(Place::new(reject.source.into(), None), record, reject.record.len());
                Ok(!group.0.is_full(feed) || send(entry, std::mem::take(group)))
            },
        )?;
        pending.into_iter().for_each(|(entry, group)| _ = send(entry, group));
        if left > 0 {
            log::warn!(
                "{left} stay set aside: they were never readable, or their stage is no longer in the pipeline"
            );
        }
        Ok(())
    }
}
