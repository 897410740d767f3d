//! A batch's view of the pool: what it has read, with its own changes on top.
//!
//! Reading is explicit, many ids at a time, since the pool may be across a network.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::LazyLock;

use anyhow::{Context, Result};

use crate::addresses::Address;
use crate::bitext::Given;
use crate::links::Link;
use crate::state::{Members, Neighbour, Node, Page, Side};
use crate::table::Table;
use crate::versions::History;
use crate::{
    Changes, Direction, Finish, Floors, GIVEN, Id, Indexed, PAGE, Pool, Rules, Space, text,
};

pub struct Draft<'a> {
    pub pool: &'a dyn Pool,
    pub rules: &'a Rules,
    pub finish: Finish<'a>,
    pub floors: &'a mut Floors,
    pub nodes: Table<'a, Node>,
    pub pages: Table<'a, Page>,
    pub links: Table<'a, Link>,
    pub addresses: Table<'a, Address>,
    pub given: Table<'a, Given>,
    pub lots: Table<'a, u16>,
    pub histories: Table<'a, History>,
    pub replaced: Table<'a, ()>,
    vectors: HashMap<Id, Vec<f32>>,
    pub changes: Changes,
}

impl<'a> Draft<'a> {
    pub fn new(
        pool: &'a dyn Pool,
        rules: &'a Rules,
        floors: &'a mut Floors,
        finish: Finish<'a>,
    ) -> Self {
        Self {
            pool,
            rules,
            finish,
            floors,
            nodes: Table::new(pool, "node"),
            pages: Table::with_tags(pool, PAGE, Page::tags),
            links: Table::new(pool, "link"),
            addresses: Table::new(pool, "address"),
            given: Table::with_tags(pool, GIVEN, Given::tags),
            lots: Table::new(pool, "lot"),
            histories: Table::new(pool, "history"),
            replaced: Table::new(pool, "replaced"),
            vectors: HashMap::new(),
            changes: Changes::default(),
        }
    }

    pub fn load_vectors(&mut self, nodes: impl IntoIterator<Item = (Space, Id)>) -> Result<()> {
        let mut missing = BTreeMap::<Space, BTreeSet<Id>>::new();
        for (space, id) in nodes.into_iter().filter(|(_, id)| !self.vectors.contains_key(id)) {
            missing.entry(space).or_default().insert(id);
        }
        let mut unfinished = Vec::new();
        for (space, ids) in &mut missing {
            self.vectors.extend(self.pool.vectors(*space, &Vec::from_iter(ids.iter().copied()))?);
            ids.retain(|id| !self.vectors.contains_key(id));
            unfinished.extend(ids.iter().map(|id| (*space, *id)));
        }
        if !unfinished.is_empty() && !self.rules.sketched.is_empty() {
            self.finish(unfinished)?;
        }
        for (space, ids) in missing.into_iter().filter(|(_, ids)| !ids.is_empty()) {
            let ids = Vec::from_iter(ids);
            let found = self.stored_vectors(space, &ids)?;
            self.vectors.extend(ids.into_iter().zip(found));
        }
        Ok(())
    }

    pub fn stored_vectors(&self, space: Space, ids: &[Id]) -> Result<Vec<Vec<f32>>> {
        let mut found = self.pool.vectors(space, ids)?;
        let all = ids.iter().map(|id| found.remove(id)).collect::<Option<_>>();
        all.with_context(|| {
            format!("the store is damaged: a sentence in {} has no vector", space.lang)
        })
    }

    /// Makes nodes searchable in their cells, each with the vector given or else the stored one.
    pub fn index(&mut self, space: Space, nodes: BTreeMap<Id, Option<Vec<f32>>>) -> Result<()> {
        let stored = nodes.iter().filter(|(_, vector)| vector.is_none());
        self.load_vectors(stored.map(|(id, _)| (space, *id)))?;
        let indexed = |(id, vector): (Id, Option<Vec<f32>>)| Indexed {
            id,
            vector: vector.unwrap_or_else(|| self.vector(id).to_vec()),
            cells: self.nodes[id].cells(),
        };
        self.pool.index(space, nodes.into_iter().map(indexed).collect())
    }

    /// Loads `ids`, and leaves out those that have no node: a far list may still name one that left.
    pub fn load_present(&mut self, ids: &mut BTreeSet<Id>) -> Result<()> {
        self.nodes.load(ids.iter().copied())?;
        ids.retain(|id| self.nodes.get(*id).is_some());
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
        let side = |node: &'_ Node| direction.other(node.space.lang);
        self.nodes.get(id).and_then(|node| node.sides.get(&side(node))).map_or(&EMPTY, Box::as_ref)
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
            let near =
                theirs.iter().filter(|theirs| self.rules.scope.allows(&ours.cell, &theirs.cell));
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
        self.histories.save(records)?;
        self.replaced.save(records)?;
        // A pair can pass from some sentences to others that join to the same text.
        let revision = &mut self.changes.revision;
        let kept: BTreeSet<Id> = revision.pairs.iter().map(|found| found.id).collect();
        let withdrawn: BTreeSet<Id> = revision.withdrawn.iter().copied().collect();
        revision.withdrawn = withdrawn.difference(&kept).copied().collect();
        Ok(self.changes)
    }
}
