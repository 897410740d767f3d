//! The records of one kind that a batch has read or changed.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Id, Pool, Stored};

/// Indexing takes a record that was loaded and exists.
pub struct Table<'a, T> {
    pool: &'a dyn Pool,
    kind: &'static str,
    tags: fn(&T) -> Vec<Id>,
    rows: HashMap<Id, T>,
    asked: HashSet<Id>,
    changed: BTreeSet<Id>,
}

impl<'a, T: Serialize + DeserializeOwned> Table<'a, T> {
    pub fn new(pool: &'a dyn Pool, kind: &'static str) -> Self {
        Self::with_tags(pool, kind, |_| Vec::new())
    }

    pub fn with_tags(pool: &'a dyn Pool, kind: &'static str, tags: fn(&T) -> Vec<Id>) -> Self {
        let (rows, asked, changed) = Default::default();
        Self { pool, kind, tags, rows, asked, changed }
    }

    pub fn load(&mut self, ids: impl IntoIterator<Item = Id>) -> Result<()> {
        let missing: Vec<Id> = ids.into_iter().filter(|id| self.asked.insert(*id)).collect();
        if missing.is_empty() {
            return Ok(());
        }
        self.pool.records(&missing)?.into_iter().try_for_each(|(id, json)| self.read(id, &json))
    }

    /// Loads records that have `tag`: up to `limit` stored ones, and those of this batch.
    pub fn tagged(&mut self, tag: Id, limit: usize) -> Result<BTreeSet<Id>> {
        let own = self.changed().filter(|(_, row)| (self.tags)(row).contains(&tag));
        let mut ids: BTreeSet<Id> = own.map(|(id, _)| id).collect();
        for (id, json) in self.pool.tagged(self.kind, tag, limit)? {
            if self.asked.insert(id) {
                self.read(id, &json)?;
            }
            ids.insert(id);
        }
        Ok(ids)
    }

    fn read(&mut self, id: Id, json: &str) -> Result<()> {
        let row = serde_json::from_str(json)
            .with_context(|| format!("the store is damaged: {} {id} can't be read", self.kind))?;
        self.rows.insert(id, row);
        Ok(())
    }

    pub fn get(&self, id: Id) -> Option<&T> {
        self.rows.get(&id)
    }

    pub fn changed(&self) -> impl Iterator<Item = (Id, &T)> {
        self.changed.iter().filter_map(|id| Some((*id, self.get(*id)?)))
    }

    pub fn edit(&mut self, id: Id) -> &mut T {
        self.edit_or(id, || unreachable!("it was loaded"))
    }

    /// `id` must have been asked for.
    pub fn edit_or(&mut self, id: Id, new: impl FnOnce() -> T) -> &mut T {
        self.changed.insert(id);
        self.rows.entry(id).or_insert_with(new)
    }

    /// `id` must have been asked for.
    pub fn set(&mut self, id: Id, row: T) {
        self.changed.insert(id);
        self.rows.insert(id, row);
    }

    pub fn delete(&mut self, id: Id) {
        self.changed.insert(id);
        self.rows.remove(&id);
    }

    pub fn save(self, records: &mut Vec<Stored>) -> Result<()> {
        for &id in &self.changed {
            let row = self.get(id);
            let (json, tags) = (row.map(serde_json::to_string).transpose()?, row.map(self.tags));
            records.push(Stored { id, kind: self.kind, json, tags: tags.unwrap_or_default() });
        }
        Ok(())
    }
}

impl<T> std::ops::Index<Id> for Table<'_, T> {
    type Output = T;

    fn index(&self, id: Id) -> &T {
        &self.rows[&id]
    }
}
