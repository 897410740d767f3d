//! A batch's view of the pool: what it has read, with its own changes on top.
//!
//! Reading is explicit, many ids at a time, since the pool may be across a network.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::addresses::Address;
use crate::bitext::Given;
use crate::links::Link;
use crate::state::{Members, Neighbour, Node, Page, Side};
use crate::{Changes, Direction, Floors, Id, Pool, Scope, Space, Stored, text};

pub struct Draft<'a> {
    pub pool: &'a dyn Pool,
    pub scope: &'a Scope,
    pub floors: &'a mut Floors,
    pub nodes: Table<'a, Node>,
    pub pages: Table<'a, Page>,
    pub links: Table<'a, Link>,
    pub addresses: Table<'a, Address>,
    pub given: Table<'a, Given>,
    pub lots: Table<'a, u16>,
    vectors: HashMap<Id, Vec<f32>>,
    pub changes: Changes,
}

/// Records of one kind. Indexing takes one that was loaded and exists.
pub struct Table<'a, T> {
    pool: &'a dyn Pool,
    kind: &'static str,
    rows: HashMap<Id, T>,
    asked: HashSet<Id>,
    changed: BTreeSet<Id>,
}

impl<'a> Draft<'a> {
    pub fn new(pool: &'a dyn Pool, scope: &'a Scope, floors: &'a mut Floors) -> Self {
        Self {
            pool,
            scope,
            floors,
            nodes: Table::new(pool, "node"),
            pages: Table::new(pool, "page"),
            links: Table::new(pool, "link"),
            addresses: Table::new(pool, "address"),
            given: Table::new(pool, "given"),
            lots: Table::new(pool, "lot"),
            vectors: HashMap::new(),
            changes: Changes::default(),
        }
    }

    pub fn load_vectors(&mut self, nodes: impl IntoIterator<Item = (Space, Id)>) -> Result<()> {
        let mut missing = BTreeMap::<Space, BTreeSet<Id>>::new();
        for (space, id) in nodes.into_iter().filter(|(_, id)| !self.vectors.contains_key(id)) {
            missing.entry(space).or_default().insert(id);
        }
        for (space, ids) in missing {
            let found = self.pool.vectors(space, &Vec::from_iter(ids.iter().copied()))?;
            ensure!(
                found.len() == ids.len(),
                "the store is damaged: a sentence in {} has no vector",
                space.lang
            );
            self.vectors.extend(found);
        }
        Ok(())
    }

    /// Keeps memory in proportion to the batch, not to the pages that it links to.
    pub fn trim_vectors(&mut self) {
        if self.vectors.len() > 20_000 {
            self.vectors.clear();
        }
    }

    pub fn vector(&self, id: Id) -> &[f32] {
        &self.vectors[&id]
    }

    pub fn within(&self, direction: Direction, ids: &BTreeSet<Id>) -> BTreeSet<Id> {
        ids.iter().copied().filter(|id| direction.has(self.nodes[*id].space.lang)).collect()
    }

    pub fn side(&self, id: Id, direction: Direction) -> &Side {
        static EMPTY: LazyLock<Side> = LazyLock::new(Side::default);
        let node = &self.nodes[id];
        node.sides.get(&direction.other(node.space.lang)).unwrap_or(&EMPTY)
    }

    /// Also marks the node for writing.
    pub fn side_mut(&mut self, id: Id, direction: Direction) -> &mut Side {
        let node = self.nodes.edit(id);
        node.sides.entry(direction.other(node.space.lang)).or_default()
    }

    /// The node that is `id`'s nearest and has `id` as its own.
    pub fn mutual(&self, id: Id, direction: Direction) -> Option<Neighbour> {
        let other = *self.side(id, direction).best()?;
        (self.side(other.id, direction).nearest() == Some(id)).then_some(other)
    }

    /// `id` and `other`, the source first.
    pub fn oriented(&self, direction: Direction, id: Id, other: Id) -> [Id; 2] {
        if self.nodes[id].space.lang == direction.src { [id, other] } else { [other, id] }
    }

    /// The pairs of pages, one of each node's, that the scope allows, the smallest first.
    pub fn meetings(&self, ids: [Id; 2]) -> impl Iterator<Item = [Id; 2]> {
        let [ours, theirs] = ids.map(|id| &self.nodes[id].places);
        ours.iter().flat_map(|ours| {
            let near = theirs.iter().filter(|theirs| self.scope.allows(&ours.cell, &theirs.cell));
            near.map(|theirs| [ours.page, theirs.page])
        })
    }

    pub fn texts(&self, members: &Members) -> [String; 2] {
        let text = |id: &Id| self.nodes[*id].text.as_str();
        members.0.each_ref().map(|ids| text::join(ids.iter().map(text)))
    }

    pub fn into_changes(mut self) -> Result<Changes> {
        let records = &mut self.changes.records;
        self.nodes.save(records)?;
        self.pages.save(records)?;
        self.links.save(records)?;
        self.addresses.save(records)?;
        self.given.save(records)?;
        self.lots.save(records)?;
        // A pair can pass from some sentences to others that join to the same text.
        let revision = &mut self.changes.revision;
        let kept: BTreeSet<Id> = revision.pairs.iter().map(|found| found.id).collect();
        let withdrawn: BTreeSet<Id> = revision.withdrawn.iter().copied().collect();
        revision.withdrawn = withdrawn.difference(&kept).copied().collect();
        Ok(self.changes)
    }
}

impl<'a, T: Serialize + DeserializeOwned> Table<'a, T> {
    fn new(pool: &'a dyn Pool, kind: &'static str) -> Self {
        let (rows, asked, changed) = Default::default();
        Self { pool, kind, rows, asked, changed }
    }

    pub fn load(&mut self, ids: impl IntoIterator<Item = Id>) -> Result<()> {
        let missing: Vec<Id> = ids.into_iter().filter(|id| self.asked.insert(*id)).collect();
        if !missing.is_empty() {
            for (id, json) in self.pool.records(&missing)? {
                let row = serde_json::from_str(&json).with_context(|| {
                    format!("the store is damaged: {} {id} can't be read", self.kind)
                })?;
                self.rows.insert(id, row);
            }
        }
        Ok(())
    }

    pub fn get(&self, id: Id) -> Option<&T> {
        self.rows.get(&id)
    }

    pub fn edit(&mut self, id: Id) -> &mut T {
        self.edit_or(id, || unreachable!("it was loaded"))
    }

    /// `id` must have been asked for.
    pub fn edit_or(&mut self, id: Id, new: impl FnOnce() -> T) -> &mut T {
        self.changed.insert(id);
        self.rows.entry(id).or_insert_with(new)
    }

    fn save(self, records: &mut Vec<Stored>) -> Result<()> {
        for &id in &self.changed {
            records.push(Stored { id, kind: self.kind, json: serde_json::to_string(&self[id])? });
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
