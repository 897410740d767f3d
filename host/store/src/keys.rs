//! Plugins' shared keys, where the first writer wins.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};
use sangam_mining::Id;

use crate::backend::{Mode, Schema};
use crate::{Store, unwrap, wrap};

const KEYS: &str = "keys";

impl Store {
    /// The value that stands for a key, if any does.
    pub fn claimed(&self, namespace: &str, key: &str) -> Result<Option<String>> {
        self.backend
            .get(KEYS, &[Id::of(["key", namespace, key])], false)?
            .pop()
            .map(unwrap)
            .transpose()
    }

    /// Sets each key of `namespace` that is not set, and returns the values that stand.
    pub fn claim(&self, namespace: &str, entries: &[(String, String)]) -> Result<Vec<String>> {
        let ids: Vec<Id> = entries.iter().map(|(key, _)| Id::of(["key", namespace, key])).collect();
        let mut firsts = BTreeMap::new();
        for (id, (_, value)) in ids.iter().zip(entries) {
            firsts.entry(*id).or_insert(value);
        }
        self.backend.create(KEYS, &Schema::default())?;
        self.backend.upsert(
            KEYS,
            firsts.iter().map(|(id, value)| wrap(*id, "key", value)).collect::<Result<_>>()?,
            &Mode::New,
        )?;
        let points = self.backend.get(KEYS, &Vec::from_iter(firsts.into_keys()), false)?;
        let values = points.into_iter().map(|point| Ok((point.id, unwrap(point)?)));
        let values: HashMap<Id, String> = values.collect::<Result<_>>()?;
        ids.iter()
            .map(|id| values.get(id).cloned().context("a key vanished from the store"))
            .collect()
    }
}
