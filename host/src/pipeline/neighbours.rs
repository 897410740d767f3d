//! The store's sentences as a classifier. A text is a language, a space and a query, and its labels
//! are the sentences of that language that are nearest in meaning, with their cosines.

use std::sync::Arc;

use anyhow::{Context, Result};
use sangam_models::Device;
use sangam_models::classifier::{Classifier, Labels};
use sangam_models::encoder::Task;

use super::Resources;
use crate::sink::encoder_id;

pub struct Neighbours {
    pub resources: Arc<Resources>,
    pub device: Device,
}

impl Classifier for Neighbours {
    fn labels(&self) -> Vec<String> {
        Vec::new()
    }

    fn classify(&self, texts: &[String], top: usize) -> Result<Vec<Labels>> {
        let store = &self
            .resources
            .run
            .ledger
            .get()
            .context("only `sangam run` has a store to search")?
            .store;
        let stored = store
            .manifest()?
            .encoder
            .context("nothing has been mined into this store, so it has no sentences to search")?;
        let encoder = self.resources.encoder(&stored.name, Task::Embed, self.device)?;
        stored.ensure_same(&encoder_id(&encoder))?;
        let nearest = |text: &String| {
            let asked =
                text.split_once(' ').and_then(|(lang, query)| Some((lang.parse().ok()?, query)));
            let Some((lang, query)) = asked else { return Ok(Vec::new()) };
            store.nearest_sentences(
                lang,
                &encoder.embed_in([(Some(lang), query)].into_iter())?[0],
                top,
            )
        };
        texts.iter().map(nearest).collect()
    }
}
