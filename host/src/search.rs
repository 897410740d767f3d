//! Searches a store's pairs by meaning, with the encoder that mined them.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use sangam_models::Device;
use sangam_models::encoder::Encoder;
use sangam_sdk::Pair;
use sangam_store::{EncoderId, PairFilter, Reader};

use crate::sink::encoder_id;

pub struct Searcher {
    /// Where the store's encoder is now, if it has moved.
    model: Option<String>,
    device: Device,
    encoder: Mutex<Option<Arc<Encoder>>>,
}

impl Searcher {
    pub fn new(model: Option<String>, device: Device) -> Self {
        Self { model, device, encoder: Mutex::default() }
    }

    /// Loads it the first time.
    pub fn encoder(&self, stored: &EncoderId) -> Result<Arc<Encoder>> {
        let mut loaded = self.encoder.lock().expect("no panic");
        let encoder = match &mut *loaded {
            Some(encoder) => encoder,
            none => none.insert(
                Encoder::load(self.model.as_ref().unwrap_or(&stored.name), self.device)?.into(),
            ),
        };
        stored.ensure_same(&encoder_id(encoder)).map(|()| encoder.clone())
    }

    /// Nearest first.
    pub fn search(
        &self,
        store: &Reader,
        text: &str,
        filter: &PairFilter,
        limit: usize,
    ) -> Result<Vec<Pair>> {
        let Some(stored) = store.manifest()?.encoder else { return Ok(Vec::new()) };
        store.search_pairs(&self.encoder(&stored)?.embed(&[text])?[0], filter, limit)
    }
}
