//! Keeps each node's list of nearest neighbours current.
//!
//! A new node belongs in the lists of nodes that came before it. Those are nearly always among its
//! own 64 nearest, so one wide search updates both ways. Its very nearest, the one it may pair with,
//! searches again, which mends whatever that list had missed.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::draft::Draft;
use crate::state::Neighbour;
use crate::{Direction, Id, Space, Unit, rounded, text};

/// The k of the ratio margin.
pub const NEIGHBOURS: usize = 4;
const WIDE: usize = 64;
/// Leaves room for hits whose batch is embedded but not yet added.
const NARROW: usize = 12;
/// To find the lists that a node must leave.
const WIDEST: usize = 256;
/// 32 MB.
const FLOOR_SLOTS: usize = 1 << 22;

/// Remembers the cosine that it takes to enter a node's list, so that most hits need not be read.
/// Floors only rise as nodes are added, so they stay on the safe side until another host removes one.
pub struct Floors(Vec<u64>);

type Hits = Vec<(Id, f32)>;

/// Searches for the nodes among `seen` that never have, and adds to `touched` each node whose list
/// changed, and each other node whose pair may change with it.
pub(crate) fn update(
    draft: &mut Draft,
    direction: Direction,
    seen: &BTreeSet<Id>,
    touched: &mut BTreeSet<Id>,
) -> Result<()> {
    let mut new = cut_off(draft, direction, touched)?;
    new.extend(seen.iter().filter(|id| !draft.side(**id, direction).searched));
    search(draft, direction, &new, WIDE, touched)?;
    let partners: BTreeSet<Id> =
        new.iter().filter_map(|id| draft.side(*id, direction).nearest()).collect();
    draft.nodes.load(partners.iter().copied())?;
    let is_courted = |id: &Id| {
        !new.contains(id)
            && draft.side(*id, direction).nearest().is_some_and(|own| new.contains(&own))
    };
    let courted = partners.into_iter().filter(is_courted).collect();
    search(draft, direction, &courted, NARROW, touched)?;
    for id in new {
        draft.side_mut(id, direction).searched = true;
    }

    draft.nodes.load(touched.iter().copied())?;
    draft.load_nearest(touched, direction)?;
    // A node is a partner or an alternative only for its nearest, and only from that one's list.
    let listing = |id: &Id| {
        let other = draft.side(*id, direction).nearest()?;
        draft.side(other, direction).neighbours.iter().any(|own| own.id == *id).then_some(other)
    };
    touched.append(&mut touched.iter().filter_map(listing).collect());
    draft.load_present(touched)
}

impl Draft<'_> {
    /// Loads the nearest of each of `ids`, unless its list is known not to hold that one.
    pub fn load_nearest(&mut self, ids: &BTreeSet<Id>, direction: Direction) -> Result<()> {
        let nearest = ids.iter().filter_map(|id| self.side(*id, direction).best());
        let nearest =
            nearest.filter(|other| self.floors.may_list(other.id, direction, other.cosine));
        self.nodes.load(Vec::from_iter(nearest.map(|other| other.id)))
    }
}

/// Takes the nodes among `touched` that are gone out of all lists. Returns the nodes that lost one.
fn cut_off(
    draft: &mut Draft,
    direction: Direction,
    touched: &mut BTreeSet<Id>,
) -> Result<BTreeSet<Id>> {
    let has_left = |id: &Id| draft.nodes[*id].gone && draft.side(*id, direction).searched;
    let gone: BTreeSet<Id> = touched.iter().copied().filter(has_left).collect();
    let mut near = BTreeSet::new();
    for (_, hits) in hits(draft, direction, &gone, WIDEST)? {
        let listing = hits
            .into_iter()
            .filter(|(hit, cosine)| draft.floors.may_list(*hit, direction, *cosine));
        near.extend(listing.map(|(hit, _)| hit));
    }
    for &id in &gone {
        touched.extend(draft.side(id, direction).nearest());
        near.extend(draft.side_mut(id, direction).neighbours.drain(..).map(|other| other.id));
        draft.floors.unset(id, direction);
    }
    draft.load_present(&mut near)?;
    near.retain(|id| {
        draft.side(*id, direction).neighbours.iter().any(|other| gone.contains(&other.id))
    });
    for &id in &near {
        touched.extend(draft.side(id, direction).nearest().into_iter().chain([id]));
        draft.side_mut(id, direction).neighbours.retain(|other| !gone.contains(&other.id));
        draft.floors.unset(id, direction);
    }
    Ok(near)
}

/// For each of `ids`, the nearest vectors in the other language that its scope reaches.
fn hits(
    draft: &mut Draft,
    direction: Direction,
    ids: &BTreeSet<Id>,
    limit: usize,
) -> Result<Vec<(Id, Hits)>> {
    let mut groups = BTreeMap::<(Space, Vec<String>), Vec<Id>>::new();
    for &id in ids {
        let node = &draft.nodes[id];
        groups.entry((node.space, draft.rules.scope.reach(node))).or_default().push(id);
    }
    let mut all = Vec::new();
    for ((space, cells), ids) in groups {
        let (space, queries) = if space.unit == Unit::Sentence && draft.is_sketched(direction) {
            (space.sketches(), draft.stored_vectors(space.sketches(), &ids)?)
        } else {
            draft.load_vectors(ids.iter().map(|id| (space, *id)))?;
            (space, ids.iter().map(|id| draft.vector(*id).to_vec()).collect())
        };
        let queries = Vec::from_iter(queries.iter().map(Vec::as_slice));
        let theirs = Space { lang: direction.other(space.lang), ..space };
        all.extend(ids.into_iter().zip(draft.pool.search(theirs, &queries, &cells, limit)?));
    }
    Ok(all)
}

fn search(
    draft: &mut Draft,
    direction: Direction,
    ids: &BTreeSet<Id>,
    limit: usize,
    touched: &mut BTreeSet<Id>,
) -> Result<()> {
    let mut all = hits(draft, direction, ids, limit)?;
    for (_, hits) in &mut all {
        let mut known = 0;
        hits.retain_mut(|(hit, cosine)| {
            *cosine = rounded(*cosine);
            let floor = draft.floors.get(*hit, direction);
            known += usize::from(floor.is_some());
            known <= NEIGHBOURS || floor.is_none_or(|floor| *cosine >= floor)
        });
    }
    draft.nodes.load(all.iter().flat_map(|(_, hits)| hits).map(|(hit, _)| *hit))?;
    for (id, hits) in all {
        // A vector without a node is of a later batch, which will search for itself.
        for (hit, cosine) in hits {
            if draft.nodes.get(hit).is_some_and(|node| !node.gone) {
                offer(draft, direction, [id, hit], cosine, touched);
            }
        }
    }
    Ok(())
}

/// Enters each of two nodes in the other's list, if it is near enough.
fn offer(
    draft: &mut Draft,
    direction: Direction,
    ids: [Id; 2],
    cosine: f32,
    touched: &mut BTreeSet<Id>,
) {
    let mut overlap = None;
    for [id, other] in [ids, [ids[1], ids[0]]] {
        let side = draft.side(id, direction);
        let rank =
            side.neighbours.partition_point(|known| (known.cosine, known.id) > (cosine, other));
        if rank < NEIGHBOURS && side.neighbours.iter().all(|known| known.id != other) {
            let nearest = side.nearest();
            let texts = ids.map(|id| draft.nodes[id].text.as_str());
            let overlap = *overlap.get_or_insert_with(|| text::overlap(texts));
            let side = draft.side_mut(id, direction);
            side.neighbours.insert(rank, Neighbour { id: other, cosine, overlap });
            side.neighbours.truncate(NEIGHBOURS);
            touched.extend(nearest.filter(|_| nearest != side.nearest()).into_iter().chain([id]));
        }
        let last = draft.side(id, direction).neighbours.get(NEIGHBOURS - 1);
        draft.floors.set(id, direction, last.map_or(-1.0, |last| last.cosine));
    }
}

impl Default for Floors {
    fn default() -> Self {
        Self(vec![0; FLOOR_SLOTS])
    }
}

impl Floors {
    /// The slot, and the upper 48 bits of what it holds if it is this node's.
    fn slot(id: Id, direction: Direction) -> (usize, u64) {
        let number = |lang: sangam_sdk::Lang| {
            lang.as_str().bytes().fold(0u64, |sum, byte| sum.wrapping_mul(257) ^ u64::from(byte))
        };
        let salt = number(direction.src).rotate_left(29) ^ number(direction.tgt);
        ((id.0 as u64 ^ salt) as usize % FLOOR_SLOTS, ((id.0 >> 64) as u64 ^ salt << 16) & !0xffff)
    }

    fn get(&self, id: Id, direction: Direction) -> Option<f32> {
        let (slot, tag) = Self::slot(id, direction);
        (self.0[slot] & !0xffff == tag).then(|| f32::from(self.0[slot] as i16) / 1e4)
    }

    /// Whether the list of `id` may hold a node at about this cosine.
    fn may_list(&self, id: Id, direction: Direction, cosine: f32) -> bool {
        self.get(id, direction).is_none_or(|floor| cosine + 0.001 >= floor)
    }

    fn unset(&mut self, id: Id, direction: Direction) {
        self.0[Self::slot(id, direction).0] = 0;
    }

    fn set(&mut self, id: Id, direction: Direction, floor: f32) {
        let (slot, tag) = Self::slot(id, direction);
        self.0[slot] = tag | u64::from((floor * 1e4).floor() as i16 as u16);
    }
}
