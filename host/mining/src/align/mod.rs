//! Aligns two pages in order.

mod path;

use anyhow::Result;
pub use path::Match;

use crate::draft::Draft;
use crate::state::{Bead, Entry, Members};
use crate::{Direction, Id, Space};

pub struct Alignment {
    direction: Direction,
    pub pages: [Id; 2],
    pub entries: [Vec<Entry>; 2],
    pub matches: Vec<Match>,
}

impl Alignment {
    /// Aligns each of `links`, whose pages must be loaded, and loads the sentences of the beads.
    pub fn of(draft: &mut Draft, direction: Direction, links: &[[Id; 2]]) -> Result<Vec<Self>> {
        let entries: Vec<_> =
            links.iter().map(|pages| Self::entries(draft, direction, *pages)).collect();
        let all = entries.iter().flatten().flatten();
        draft.trim_vectors();
        draft.load_vectors(all.map(|entry| (Space::sentences(entry.lang), entry.id)))?;
        let align = |(&pages, entries): (&[Id; 2], [Vec<Entry>; 2])| {
            let unit = |entry: &Entry| path::Unit {
                vector: draft.vector(entry.id),
                size: entry.size as f32,
                continues: entry.continues,
            };
            let [src, tgt] = entries.each_ref().map(|side| Vec::from_iter(side.iter().map(unit)));
            Self { direction, pages, matches: path::align(&src, &tgt), entries }
        };
        let alignments: Vec<Self> = links.iter().zip(entries).map(align).collect();
        let beads: Vec<Bead> = alignments.iter().flat_map(Self::beads).collect();
        draft.nodes.load(beads.iter().flat_map(|bead| bead.members.ids()))?;
        Ok(alignments)
    }

    /// What is aligned of each page. Passages left untranslated take part, as they mark the position.
    /// A page that holds both languages is aligned with itself, one language against the other.
    pub fn entries(draft: &Draft, direction: Direction, pages: [Id; 2]) -> [Vec<Entry>; 2] {
        [(pages[0], direction.src), (pages[1], direction.tgt)].map(|(page, own)| {
            let takes_part = |entry: &Entry| {
                if pages[0] == pages[1] { entry.lang == own } else { direction.has(entry.lang) }
            };
            let all = &draft.pages[page].entries;
            let kept = all.iter().enumerate().filter(|(_, entry)| takes_part(entry));
            kept.map(|(i, entry)| Entry {
                continues: entry.continues && all[i - 1].lang == entry.lang,
                ..*entry
            })
            .collect()
        })
    }

    pub fn beads(&self) -> impl Iterator<Item = Bead> {
        self.matches.iter().filter_map(|found| self.bead(found))
    }

    /// `None` unless it sets the source language against the target language, and is worth keeping.
    pub fn bead(&self, found: &Match) -> Option<Bead> {
        let [src, tgt] = self.sides(found);
        (src[0].lang == self.direction.src && tgt[0].lang == self.direction.tgt)
            .then(|| Bead {
                members: Members(
                    [src, tgt].map(|side| side.iter().map(|entry| entry.id).collect()),
                ),
                pages: self.pages,
                cosine: found.cosine,
                context: found.context,
            })
            .filter(is_telling)
    }

    pub fn sides(&self, found: &Match) -> [&[Entry]; 2] {
        [0, 1].map(|side| &self.entries[side][found.spans[side].clone()])
    }
}

/// Any two pages have some alignment. A bead that says no more than the global search does is left
/// out, or chance would tie all sentences together and each change would reach far.
fn is_telling(bead: &Bead) -> bool {
    let is_merge = bead.members.ids().count() > 2;
    bead.context.coverage >= 0.2
        || bead.context.adjacent >= 0.7
        || (is_merge && bead.cosine >= 0.65)
}
