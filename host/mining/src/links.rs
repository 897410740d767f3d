//! Decides which pages are aligned, and hands what the alignments say to their sentences and pages.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::align::Alignment;
use crate::draft::Draft;
use crate::score::Standing;
use crate::state::{Bead, Members};
use crate::{Direction, Id, Unit, addresses, documents};

/// Mutual nearest sentences vote from this margin on.
const VOTING_MARGIN: f32 = 1.04;
/// Each sentence's vote pays for this many cells of an alignment, so work per sentence is bounded.
const CELLS_PER_VOTE: usize = 5000;
/// Larger page pairs are left to the global search.
const MAX_CELLS: usize = 9_000_000;
/// A sentence that recurs across a site keeps only its strongest beads.
const BEADS: usize = 4;

/// What speaks for aligning two pages.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Clue {
    /// They hold sentences that are each other's nearest.
    Sentences,
    /// Their pooled vectors are each other's nearest.
    Embedding,
    /// By a pattern in their URLs, or by hreflang.
    Url,
}

/// Two pages with the number of each clue for them.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Link {
    pub clues: BTreeMap<Clue, u32>,
    aligned: bool,
}

type Swings = BTreeMap<[Id; 2], BTreeMap<Clue, i32>>;

/// Recounts the votes of `touched` and of `addresses`, and adds to `touched` the nodes whose beads
/// or twins change.
pub(crate) fn update(
    draft: &mut Draft,
    direction: Direction,
    addresses: &BTreeSet<Id>,
    touched: &mut BTreeSet<Id>,
) -> Result<()> {
    let swings = recount(draft, direction, addresses, touched)?;
    draft.links.load(swings.keys().map(|pages| Link::id(direction, *pages)))?;
    draft.pages.load(swings.keys().flatten().copied())?;
    let (mut gained, mut lost, mut recounted) = (Vec::new(), Vec::new(), Vec::new());
    for (pages, swings) in swings {
        let cells = Alignment::entries(draft, direction, pages).iter().map(Vec::len).product();
        let link = draft.links.edit_or(Link::id(direction, pages), Link::default);
        let before: Vec<Clue> = link.clues.keys().copied().collect();
        for (clue, swing) in swings {
            let count = link.clues.entry(clue).or_default();
            *count = count.saturating_add_signed(swing);
        }
        link.clues.retain(|_, count| *count > 0);
        let aligned = (2..=link.budget()).contains(&cells);
        match (std::mem::replace(&mut link.aligned, aligned), aligned) {
            (false, true) => gained.push(pages),
            (true, false) => lost.push(pages),
            (true, true) if link.clues.keys().ne(&before) => recounted.push(pages),
            _ => {}
        }
        if link.clues.is_empty() {
            draft.links.delete(Link::id(direction, pages));
        }
    }

    let former: Vec<Id> = lost
        .iter()
        .flat_map(|pages| Alignment::entries(draft, direction, *pages))
        .flat_map(|entries| entries.into_iter().map(|entry| entry.id))
        .collect();
    draft.nodes.load(former.iter().copied())?;
    for id in former {
        let is_lost = |bead: &Bead| lost.binary_search(&bead.pages).is_ok();
        if draft.side(id, direction).beads.iter().any(is_lost) {
            draft.side_mut(id, direction).beads.retain(|bead| !is_lost(bead));
            touched.insert(id);
        }
    }
    documents::retract(draft, direction, &lost, &recounted, touched)?;
    for links in gained.chunks(32) {
        let alignments = Alignment::of(draft, direction, links)?;
        for bead in alignments.iter().flat_map(Alignment::beads) {
            for id in bead.members.ids() {
                keep_strongest(&mut draft.side_mut(id, direction).beads, bead.clone());
                touched.insert(id);
            }
        }
        documents::propose(draft, direction, &alignments, touched)?;
    }
    Ok(())
}

impl Link {
    pub fn id(direction: Direction, [src, tgt]: [Id; 2]) -> Id {
        Id::of(["link", &direction.to_string(), &src.to_string(), &tgt.to_string()])
    }

    /// How many cells of an alignment the clues pay for. A page has few but its sentences'.
    fn budget(&self) -> usize {
        let worth = |(clue, count): (&Clue, &u32)| match clue {
            Clue::Sentences => *count as usize * CELLS_PER_VOTE,
            Clue::Embedding | Clue::Url => MAX_CELLS,
        };
        self.clues.iter().map(worth).sum::<usize>().min(MAX_CELLS)
    }
}

fn recount(
    draft: &mut Draft,
    direction: Direction,
    addresses: &BTreeSet<Id>,
    touched: &BTreeSet<Id>,
) -> Result<Swings> {
    let mut swings = Swings::new();
    let mut swing = |clue, [old, new]: [Vec<[Id; 2]>; 2]| {
        for (votes, step) in [(old, -1), (new, 1)] {
            for pages in votes {
                *swings.entry(pages).or_default().entry(clue).or_default() += step;
            }
        }
    };
    let voters: BTreeSet<Id> =
        touched.iter().copied().filter(|id| draft.nodes[*id].space.lang == direction.src).collect();
    draft.load_nearest(&voters, direction)?;
    for id in voters {
        let is_page = draft.nodes[id].space.unit == Unit::Page;
        let stands_out = |other: &crate::state::Neighbour| {
            let members = Members::one_each([id, other.id]);
            let standing = Standing::of(draft, direction, &members, other.cosine, None);
            is_page || standing.floored_margin >= VOTING_MARGIN
        };
        let other = draft.mutual(id, direction).filter(stands_out);
        let votes: Vec<_> = other.iter().flat_map(|other| draft.meetings([id, other.id])).collect();
        if votes != draft.side(id, direction).votes {
            let old = std::mem::replace(&mut draft.side_mut(id, direction).votes, votes.clone());
            swing(if is_page { Clue::Embedding } else { Clue::Sentences }, [old, votes]);
        }
    }
    for key in addresses {
        swing(Clue::Url, addresses::recount(draft, direction, *key));
    }
    swings.retain(|_, clues| clues.values().any(|swing| *swing != 0));
    Ok(swings)
}

fn keep_strongest(kept: &mut Vec<Bead>, bead: Bead) {
    let strength =
        |bead: &Bead| bead.cosine + 0.1 * (bead.context.adjacent + bead.context.coverage);
    kept.push(bead);
    kept.sort_by(|a, b| {
        let by_name = || (a.pages, &a.members).cmp(&(b.pages, &b.members));
        strength(b).total_cmp(&strength(a)).then_with(by_name)
    });
    kept.dedup();
    kept.truncate(BEADS);
}
