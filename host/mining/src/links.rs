//! Decides which pages are aligned, and hands their beads to the sentences.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::draft::Draft;
use crate::state::{Bead, Entry, Members};
use crate::{Direction, Id, align, select};

/// Mutual nearest neighbours vote from this margin on.
const VOTING_MARGIN: f32 = 1.04;
/// Each vote pays for this many cells of an alignment, so work per sentence is bounded.
const CELLS_PER_VOTE: usize = 5000;
/// Larger page pairs are left to the global search.
const MAX_CELLS: usize = 9_000_000;
/// A sentence that recurs across a site keeps only its strongest beads.
const BEADS: usize = 4;

/// Recounts the votes of `touched`, and adds to it the sentences whose beads change.
pub fn update(draft: &mut Draft, direction: Direction, touched: &mut BTreeSet<Id>) -> Result<()> {
    let voters: Vec<Id> =
        touched.iter().copied().filter(|id| draft.sentence(*id).lang == direction.src).collect();
    draft.load_sentences(
        voters.iter().filter_map(|id| draft.side(*id, direction).nearest()).collect::<Vec<_>>(),
    )?;
    let mut swings = BTreeMap::<[Id; 2], i32>::new();
    for id in voters {
        let votes = votes(draft, direction, id);
        if votes != draft.side(id, direction).votes {
            votes.iter().for_each(|pages| *swings.entry(*pages).or_default() += 1);
            let old = std::mem::replace(&mut draft.side_mut(id, direction).votes, votes);
            old.iter().for_each(|pages| *swings.entry(*pages).or_default() -= 1);
        }
    }
    swings.retain(|_, swing| *swing != 0);

    let link_id = |[src, tgt]: [Id; 2]| {
        Id::of([
            b"link",
            direction.src.as_str().as_bytes(),
            direction.tgt.as_str().as_bytes(),
            &src.0.to_be_bytes(),
            &tgt.0.to_be_bytes(),
        ] as [&[u8]; 5])
    };
    draft.load_links(swings.keys().copied().map(link_id))?;
    draft.load_pages(swings.keys().flatten().copied())?;
    let (mut gained, mut lost) = (Vec::new(), Vec::new());
    for (pages, swing) in swings {
        let cells = entries(draft, direction, pages).iter().map(Vec::len).product::<usize>();
        let link = draft.links.entry(link_id(pages)).or_default();
        link.votes = link.votes.saturating_add_signed(swing);
        let aligned = (2..=MAX_CELLS.min(link.votes as usize * CELLS_PER_VOTE)).contains(&cells);
        match (std::mem::replace(&mut link.aligned, aligned), aligned) {
            (false, true) => gained.push(pages),
            (true, false) => lost.push(pages),
            _ => {}
        }
        draft.changes.links.push((link_id(pages), link.clone()));
    }

    let everyone = |draft: &Draft, links: &[[Id; 2]]| -> Vec<Entry> {
        links.iter().flat_map(|pages| entries(draft, direction, *pages)).flatten().collect()
    };
    let former: BTreeSet<Id> = everyone(draft, &lost).iter().map(|entry| entry.id).collect();
    draft.load_sentences(former.iter().copied())?;
    for id in former {
        let is_lost = |bead: &Bead| lost.binary_search(&bead.pages).is_ok();
        if draft.side(id, direction).beads.iter().any(is_lost) {
            draft.side_mut(id, direction).beads.retain(|bead| !is_lost(bead));
            touched.insert(id);
        }
    }
    for links in gained.chunks(32) {
        draft.trim_vectors();
        draft.load_vectors(everyone(draft, links).iter().map(|entry| (entry.lang, entry.id)))?;
        let beads: Vec<Bead> =
            links.iter().flat_map(|pages| beads(draft, direction, *pages)).collect();
        draft.load_sentences(beads.iter().flat_map(|bead| bead.members.ids()))?;
        for bead in &beads {
            for id in bead.members.ids() {
                let strength = |bead: &Bead| {
                    bead.cosine + 0.1 * (bead.context.adjacent + bead.context.coverage)
                };
                let kept = &mut draft.side_mut(id, direction).beads;
                kept.push(bead.clone());
                kept.sort_by(|a, b| {
                    strength(b)
                        .total_cmp(&strength(a))
                        .then_with(|| (a.pages, &a.members).cmp(&(b.pages, &b.members)))
                });
                kept.dedup();
                kept.truncate(BEADS);
                touched.insert(id);
            }
        }
    }
    Ok(())
}

fn votes(draft: &Draft, direction: Direction, id: Id) -> Vec<[Id; 2]> {
    let Some((other, cosine)) = draft.mutual(id, direction) else { return Vec::new() };
    if select::standing(draft, direction, &Members([vec![id], vec![other]]), cosine).floored_margin
        < VOTING_MARGIN
    {
        return Vec::new();
    }
    let [ours, theirs] = [id, other].map(|id| &draft.sentence(id).places);
    ours.iter().flat_map(|ours| theirs.iter().map(|theirs| [ours.page, theirs.page])).collect()
}

/// What is aligned of each page. Passages left untranslated take part, as they mark the position.
/// A page that holds both languages is aligned with itself, one language against the other.
fn entries(draft: &Draft, direction: Direction, pages: [Id; 2]) -> [Vec<Entry>; 2] {
    [(pages[0], direction.src), (pages[1], direction.tgt)].map(|(page, own)| {
        let takes_part = |entry: &Entry| {
            if pages[0] == pages[1] { entry.lang == own } else { direction.has(entry.lang) }
        };
        let all = &draft.page(page).entries;
        let kept = all.iter().enumerate().filter(|(_, entry)| takes_part(entry));
        kept.map(|(i, entry)| Entry {
            continues: entry.continues && all[i - 1].lang == entry.lang,
            ..*entry
        })
        .collect()
    })
}

fn beads(draft: &Draft, direction: Direction, pages: [Id; 2]) -> Vec<Bead> {
    let entries = entries(draft, direction, pages);
    let [src, tgt] = entries.each_ref().map(|entries| {
        let unit = |entry: &Entry| align::Unit {
            vector: draft.vector(entry.id),
            size: entry.size as f32,
            continues: entry.continues,
        };
        entries.iter().map(unit).collect::<Vec<_>>()
    });
    let bead = |found: align::Match| {
        let [src, tgt] = [0, 1].map(|side| &entries[side][found.spans[side].clone()]);
        let members =
            Members([src, tgt].map(|entries| entries.iter().map(|entry| entry.id).collect()));
        (src[0].lang == direction.src && tgt[0].lang == direction.tgt).then_some(Bead {
            members,
            pages,
            cosine: found.cosine,
            context: found.context,
        })
    };
    align::align(&src, &tgt).into_iter().filter_map(bead).collect()
}
