//! Train, dev and test splits that never share a sentence.
//!
//! A hash of one side would let the other side into two splits, and hashes of both would seldom
//! agree. So each sentence draws a lot when it is first paired, and keeps it for good: its partner's
//! if that has one, else a hash of the source text.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::draft::Draft;
use crate::{Found, Id, text};

/// Lots are below this.
pub const LOTS: u16 = 10_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Split {
    Train,
    Dev,
    Test,
}

impl Split {
    /// The split that has all of `lots`, if one has. Dev and test have `held_out` lots each, from
    /// opposite ends, so that a larger share only adds to them.
    pub fn of(lots: &[u16], held_out: u16) -> Option<Self> {
        let mut splits = lots.iter().map(|lot| match *lot {
            lot if lot < held_out => Self::Test,
            lot if lot >= LOTS - held_out => Self::Dev,
            _ => Self::Train,
        });
        splits.next().filter(|first| splits.all(|split| split == *first))
    }
}

/// Gives each pair of the revision the lots of its sentences.
pub(crate) fn draw(draft: &mut Draft) -> Result<()> {
    // Texts that differ only in case, accents or punctuation are one sentence here.
    let key = |text: &str| Id::of(["lot", &text::folded(text).replace(' ', "")]);
    let keys = |Found { pair, sentences, .. }: &Found| -> Vec<Id> {
        let parts = sentences.iter().map(|(_, id)| &draft.nodes[*id].text);
        let others = pair.src_alternatives.iter().chain(&pair.tgt_alternatives);
        let wholes = [&pair.src_text, &pair.tgt_text];
        parts.chain(wholes).chain(others.map(|other| &other.text)).map(|text| key(text)).collect()
    };
    let keys: Vec<Vec<Id>> = draft.changes.revision.pairs.iter().map(keys).collect();
    draft.lots.load(keys.iter().flatten().copied())?;
    for (found, keys) in draft.changes.revision.pairs.iter_mut().zip(keys) {
        let drawn = keys.iter().find_map(|key| draft.lots.get(*key).copied());
        let drawn = drawn.unwrap_or((keys[0].0 % u128::from(LOTS)) as u16);
        let lot = |key: Id| {
            draft.lots.get(key).copied().unwrap_or_else(|| *draft.lots.edit_or(key, || drawn))
        };
        found.pair.lots = Vec::from_iter(keys.into_iter().map(lot).collect::<BTreeSet<_>>());
    }
    Ok(())
}
