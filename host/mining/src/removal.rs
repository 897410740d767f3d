//! Takes pages out, with the sentences that no other page holds.
//!
//! What goes is first only marked, and cut off from its neighbours. The usual steps then find that
//! it supports no vote, bead or pair any more, and withdraw those. Its record goes last.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::draft::Draft;
use crate::intake::{Arrivals, PLACES};
use crate::state::{Node, keep_smallest};
use crate::{Id, Space, Unit, addresses};

/// Of a sentence's other pages, so many are looked at for its next places.
const CANDIDATES: usize = 64;

pub(crate) fn remove_pages(
    draft: &mut Draft,
    doomed: &BTreeSet<Id>,
    arrivals: &mut Arrivals,
) -> Result<()> {
    let (mut sentences, mut parts, mut keys) = (BTreeSet::new(), Vec::new(), BTreeSet::new());
    for &id in doomed {
        let page = &draft.pages[id];
        sentences.extend(page.entries.iter().map(|entry| entry.id));
        parts.extend(page.shares().into_keys().map(|lang| Node::of_page(id, lang)));
        keys.extend(&page.addresses);
    }
    draft.nodes.load(sentences.iter().chain(&parts).copied())?;
    draft.addresses.load(keys.iter().copied())?;
    addresses::unregister(draft, &keys, doomed);
    arrivals.addresses.extend(keys);

    let mut relocated = BTreeMap::<Space, BTreeSet<Id>>::new();
    for id in sentences {
        let node = &draft.nodes[id];
        let (mut places, space, cells) = (node.places.clone(), node.space, node.cells());
        places.retain(|place| !doomed.contains(&place.page));
        if places.len() == node.places.len() {
            continue;
        }
        if node.crowded {
            let others = draft.pages.tagged(id, CANDIDATES + doomed.len())?;
            for other in others.into_iter().filter(|other| !doomed.contains(other)) {
                let page = &draft.pages[other];
                keep_smallest(&mut places, page.place(other, page.shares()[&space.lang]), PLACES);
            }
        }
        arrivals.moved.insert(id);
        let node = draft.nodes.edit(id);
        node.gone = places.is_empty();
        // One that is gone keeps its places, which say where its neighbours are.
        if !node.gone {
            node.places = places;
        }
        if node.cells() != cells {
            node.sides.values_mut().for_each(|side| side.searched = false);
            arrivals.seen.insert(id);
            relocated.entry(space).or_default().insert(id);
        }
    }
    for (space, ids) in relocated {
        draft.index(space, ids.into_iter().map(|id| (id, None)).collect())?;
    }
    for id in parts {
        if draft.nodes.get(id).is_some() {
            draft.nodes.edit(id).gone = true;
            arrivals.moved.insert(id);
        }
    }
    arrivals.seen.retain(|id| !draft.nodes[*id].gone);
    Ok(())
}

/// Deletes the pages, and all that is marked as gone.
pub(crate) fn sweep(draft: &mut Draft, doomed: BTreeSet<Id>, arrivals: Arrivals) {
    let strays = arrivals.strays.into_iter().filter(|(_, id)| draft.nodes.get(*id).is_none());
    draft.changes.revision.vectors_gone.extend(strays);
    for id in Vec::from_iter(draft.nodes.changed().filter(|(_, node)| node.gone).map(|(id, _)| id))
    {
        draft.changes.revision.vectors_gone.push((draft.nodes[id].space, id));
        draft.nodes.delete(id);
    }
    if !draft.rules.sketched.is_empty() {
        let gone = &mut draft.changes.revision.vectors_gone;
        let sentences = gone.iter().filter(|(space, _)| space.unit == Unit::Sentence);
        gone.extend(Vec::from_iter(sentences.map(|(space, id)| (space.sketches(), *id))));
    }
    draft.changes.removed_pages = doomed.len();
    doomed.into_iter().for_each(|id| draft.pages.delete(id));
}
