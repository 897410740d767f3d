//! From format 1: its pages are mined again, with the vectors that it has.
//!
//! Every step can be repeated, so a run that was cut short is finished by the next.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow};
use sangam_mining::{Batch, Id, NewPage, Revision};
use sangam_sdk::{Document, Lang, Origin, Pair, Sentence};
use serde::Deserialize;

use super::Miner;
use super::outbox::Outbox;
use crate::backend::Filter;
use crate::pairs::{self, PAIRS};
use crate::{FORMAT_WITHOUT_SKETCHES, Wrapped, unwrap};

/// Where format 1 has its sentences, pages and links.
const STATE: &str = "state";

#[derive(Deserialize)]
struct OldPage {
    entries: Vec<OldEntry>,
    #[serde(flatten)]
    origin: Origin,
}

#[derive(Deserialize)]
struct OldEntry {
    id: Id,
    continues: bool,
}

impl Miner {
    pub(super) fn upgrade(&self) -> Result<()> {
        let (store, backend) = (&self.store, &*self.store.backend);
        let mut manifest = store.manifest()?;
        if manifest.is_current() {
            return Ok(());
        }
        log::info!(
            "upgrading the store to format {FORMAT_WITHOUT_SKETCHES}: its pages are mined again, and none is embedded"
        );
        // From here on, an older Sangam leaves it alone.
        (manifest.format, manifest.upgrading) = (FORMAT_WITHOUT_SKETCHES, true);
        store.save_manifest(&manifest)?;
        backend.index(PAIRS, pairs::INDEXES)?;

        store.scan_pages(
            STATE,
            &crate::filter_records("page", None),
            200,
            |page: Vec<(Id, Wrapped)>| {
                let pages =
                    page.iter().map(|(_, wrapped)| self.page(serde_json::from_str(&wrapped.json)?));
                let batch = Batch {
                    pages: pages.collect::<Result<_>>()?,
                    keeps_versions: true,
                    ..Batch::default()
                };
                self.revise(batch, &|_, _| unreachable!("format 1 has no sketches")).map(|_| true)
            },
        )?;
        // A pair that was found again has its lots.
        store.scan_pages(PAIRS, &Filter::default(), 2000, |page: Vec<(Id, Pair)>| {
            let gone = page.iter().filter(|(_, pair)| pair.lots.is_empty());
            let revision =
                Revision { withdrawn: gone.map(|(id, _)| *id).collect(), ..Revision::default() };
            self.post(Vec::new(), Outbox::new(self, revision, &[])?.as_ref()).map(|()| true)
        })?;
        backend.remove(STATE)?;
        manifest.upgrading = false;
        store.save_manifest(&manifest)
    }

    fn page(&self, OldPage { entries, origin }: OldPage) -> Result<NewPage> {
        let mut ids: Vec<Id> = entries.iter().map(|entry| entry.id).collect();
        ids.sort_unstable();
        ids.dedup();
        let points = self.store.backend.get(STATE, &ids, false)?.into_iter();
        let known: HashMap<Id, Sentence> =
            points.map(|point| Ok((point.id, unwrap(point)?))).collect::<Result<_>>()?;
        let (mut text, mut sentences) = (String::new(), Vec::new());
        for entry in entries {
            let sentence =
                known.get(&entry.id).context("the store is damaged: a page lacks a sentence")?;
            text.extend([if entry.continues { " " } else { "\n" }, &sentence.text]);
            sentences.push(sentence.clone());
        }
        let langs: Vec<Lang> = known.values().filter_map(|sentence| sentence.lang).collect();
        let document = Document { text, sentences: Some(sentences), origin };
        NewPage::new(&document, &langs, &self.scope)
            .map_err(|why| anyhow!("the store is damaged: {why}"))
    }
}
