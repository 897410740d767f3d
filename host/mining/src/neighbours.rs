//! Keeps each sentence's list of nearest neighbours current.
//!
//! A new sentence belongs in the lists of sentences that came before it. Those are nearly always
//! among its own 64 nearest, so one wide search updates both ways. Its very nearest, the one it may
//! pair with, searches again, which mends whatever that list had missed.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::draft::Draft;
use crate::{Direction, Id, rounded};

/// The k of the ratio margin.
pub const NEIGHBOURS: usize = 4;
const WIDE: usize = 64;
/// Leaves room for hits whose batch is embedded but not yet added.
const NARROW: usize = 12;

/// Searches for the sentences among `seen` that never have, and adds to `touched` each sentence
/// whose list changed, with its nearest neighbours before and after.
pub fn update(
    draft: &mut Draft,
    direction: Direction,
    seen: &BTreeSet<Id>,
    touched: &mut BTreeSet<Id>,
) -> Result<()> {
    let new: BTreeSet<Id> =
        seen.iter().copied().filter(|id| !draft.side(*id, direction).searched).collect();
    search(draft, direction, &new, WIDE, touched)?;
    let nearest = new.iter().filter_map(|id| draft.side(*id, direction).nearest());
    let nearest = nearest.filter(|id| !new.contains(id)).collect();
    search(draft, direction, &nearest, NARROW, touched)?;
    for id in new {
        draft.side_mut(id, direction).searched = true;
    }

    draft.load_sentences(touched.iter().copied())?;
    let nearest: Vec<Id> =
        touched.iter().filter_map(|id| draft.side(*id, direction).nearest()).collect();
    touched.extend(nearest);
    draft.load_sentences(touched.iter().copied())
}

fn search(
    draft: &mut Draft,
    direction: Direction,
    ids: &BTreeSet<Id>,
    limit: usize,
    touched: &mut BTreeSet<Id>,
) -> Result<()> {
    for lang in [direction.src, direction.tgt] {
        let ids: Vec<Id> =
            ids.iter().copied().filter(|id| draft.sentence(*id).lang == lang).collect();
        draft.load_vectors(ids.iter().map(|id| (lang, *id)))?;
        let queries: Vec<&[f32]> = ids.iter().map(|id| draft.vector(*id)).collect();
        let hits = draft.pool.search(direction.other(lang), &queries, limit)?;
        draft.load_sentences(hits.iter().flatten().map(|(hit, _)| *hit))?;
        for (id, hits) in ids.into_iter().zip(hits) {
            for (hit, cosine) in hits {
                // A vector without a sentence is of a later batch, which will search for itself.
                if draft.has_sentence(hit) {
                    offer(draft, direction, id, (hit, rounded(cosine)), touched);
                    offer(draft, direction, hit, (id, rounded(cosine)), touched);
                }
            }
        }
    }
    Ok(())
}

fn offer(
    draft: &mut Draft,
    direction: Direction,
    id: Id,
    (other, cosine): (Id, f32),
    touched: &mut BTreeSet<Id>,
) {
    let side = draft.side(id, direction);
    let rank = side
        .neighbours
        .partition_point(|&(known, known_cosine)| (known_cosine, known) > (cosine, other));
    if rank < NEIGHBOURS && side.neighbours.iter().all(|(known, _)| *known != other) {
        touched.extend(side.nearest());
        touched.insert(id);
        let neighbours = &mut draft.side_mut(id, direction).neighbours;
        neighbours.insert(rank, (other, cosine));
        neighbours.truncate(NEIGHBOURS);
    }
}
