//! Chooses pairs among the candidates.
//!
//! A sentence's candidates are its mutual nearest neighbour and its beads. It prefers the one with
//! the best score, and a candidate that all its sentences prefer is a pair. So pairs are one to one,
//! and a change reaches two steps at most.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use sangam_sdk::{Alternative, Pair};

use crate::draft::Draft;
use crate::score::{Evidence, Standing};
use crate::sketches::HEADROOM;
use crate::state::{Bead, Context, Held, Members, Neighbour, Side};
use crate::{Direction, Found, Id, dot, rounded, shown, text};

/// A second translation has a cosine this near the first's, and at least the score below.
const ALTERNATIVE_GAP: f32 = 0.08;
const ALTERNATIVE_SCORE: f64 = 0.9;

#[derive(Clone)]
struct Candidate {
    bead: Bead,
    margin: f32,
    evidence: Evidence,
}

/// A candidate that is a pair.
struct Agreed<'a> {
    candidate: &'a Candidate,
    /// For each side, the sentences that could have stood there: each with its page and score.
    alternatives: [Vec<(Id, Id, f64)>; 2],
}

/// Revises every pair that a change to the lists, beads or places of `touched` can reach.
pub fn update(
    draft: &mut Draft,
    direction: Direction,
    floor: f64,
    touched: BTreeSet<Id>,
) -> Result<()> {
    // Their preferences may have changed; then their partners' pairs; and whether those hold
    // depends on preferences one step farther, which are scored from lists one step beyond that.
    let mut reached = touched;
    draft.load_present(&mut reached)?;
    let mut rim = reached.clone();
    let mut widen = |steps| -> Result<_> {
        for _ in 0..steps {
            rim = partners(draft, direction, &rim)?.difference(&reached).copied().collect();
            reached.extend(&rim);
        }
        Ok(reached.clone())
    };
    let (revised, consulted) = (widen(2)?, widen(1)?);
    partners(draft, direction, &rim)?;

    let mutual = consulted.iter().filter_map(|id| Some((*id, draft.mutual(*id, direction)?, None)));
    load_hopeful(draft, direction, Vec::from_iter(mutual), floor)?;

    // Each of a candidate's sentences asks about it.
    let mut verdicts = BTreeMap::new();
    let mut judge = |bead: Bead| {
        let verdict = verdicts.entry((
            bead.members.clone(),
            bead.pages,
            [bead.cosine, bead.context.adjacent, bead.context.coverage].map(f32::to_bits),
        ));
        verdict.or_insert_with(|| judge(draft, direction, bead, floor, None)).clone()
    };
    let preferred: BTreeMap<Id, Candidate> = consulted
        .iter()
        .filter_map(|id| Some((*id, prefers(draft, direction, *id, floor, &mut judge)?)))
        .collect();
    let agreed = |id: Id| {
        let members = &preferred.get(&id)?.bead.members;
        let same = |member| preferred.get(&member).is_some_and(|own| own.bead.members == *members);
        // All members must write the same pair, so the first speaks for them.
        members.ids().all(same).then(|| &preferred[&members.0[0][0]])
    };
    // All members of a pair are revised together, as a change of alternatives reaches only one.
    let mut pairs = BTreeMap::<Id, Option<&Candidate>>::new();
    for id in revised {
        let members = agreed(id).into_iter().flat_map(|found| found.bead.members.ids());
        pairs.extend(members.chain([id]).map(|member| (member, agreed(id))));
    }
    let sides = pairs.iter().filter(|(_, new)| new.is_some());
    let mut rivals = Vec::new();
    for (&id, found) in sides {
        let winner = found.and_then(|found| found.bead.members.ids().find(|other| *other != id));
        rivals.extend(runners_up(draft.side(id, direction)).map(|rival| (id, *rival, winner)));
    }
    draft.nodes.load(rivals.iter().map(|(_, rival, _)| rival.id))?;
    rivals.retain(|(id, rival, winner)| {
        Some(rival.id) != *winner && draft.side(rival.id, direction).nearest() == Some(*id)
    });
    load_hopeful(draft, direction, rivals, ALTERNATIVE_SCORE)?;

    let mut found = BTreeMap::new();
    for (id, new) in pairs {
        let new = new.map(|candidate| Agreed {
            alternatives: [0, 1].map(|side| alternatives(draft, direction, &candidate.bead, side)),
            candidate,
        });
        let held = new.as_ref().map(|agreed| agreed.held(draft, direction));
        let old = draft.side(id, direction).pair.as_ref();
        if held.as_ref() != old {
            let old =
                old.map(|old| old.id).filter(|old| held.as_ref().is_none_or(|new| new.id != *old));
            draft.changes.revision.withdrawn.extend(old);
            found.extend(held.as_ref().map(|held| held.id).zip(new));
            draft.side_mut(id, direction).pair = held;
        }
    }

    draft.pages.load(found.values().flat_map(Agreed::pages))?;
    for (id, agreed) in found {
        let Candidate { bead, evidence, .. } = agreed.candidate;
        let sentences = bead.members.ids().map(|id| (draft.nodes[id].space, id)).collect();
        let pair = agreed.pair(draft, direction, id);
        let (evidence, pages) = (*evidence, bead.pages.to_vec());
        draft.changes.revision.pairs.push(Found { id, pair, evidence, pages, sentences });
    }
    Ok(())
}

/// Every sentence that is in a candidate or a pair with one of `ids`, all loaded.
fn partners(draft: &mut Draft, direction: Direction, ids: &BTreeSet<Id>) -> Result<BTreeSet<Id>> {
    draft.load_nearest(ids, direction)?;
    let mut partners = Vec::new();
    for &id in ids {
        let (side, mutual) = (draft.side(id, direction), draft.mutual(id, direction));
        let beads = side.beads.iter().map(|bead| &bead.members);
        let members = beads.chain(side.pair.iter().map(|held| &held.members));
        partners.extend(members.flat_map(Members::ids).chain(mutual.map(|other| other.id)));
    }
    let mut partners = BTreeSet::from_iter(partners);
    draft.load_present(&mut partners)?;
    Ok(partners)
}

fn prefers(
    draft: &Draft,
    direction: Direction,
    id: Id,
    floor: f64,
    judge: impl FnMut(Bead) -> Option<Candidate>,
) -> Option<Candidate> {
    let beads = &draft.side(id, direction).beads;
    // An alignment that holds both sentences knows better where the pair begins and ends.
    let unaligned = |other: &Neighbour| beads.iter().all(|bead| !bead.members.has(other.id));
    let mutual = draft.mutual(id, direction).filter(unaligned);
    let mutual = mutual.and_then(|other| verified(draft, direction, (id, other, None), floor));
    let name = |found: &Candidate| (found.bead.members.clone(), found.bead.pages);
    let order = |a: &Candidate, b: &Candidate| {
        a.evidence.log_odds().total_cmp(&b.evidence.log_odds()).then_with(|| name(a).cmp(&name(b)))
    };
    let candidates = beads.iter().cloned().chain(mutual);
    candidates.filter_map(judge).max_by(order)
}

/// Two neighbours as a bead without context, if the scope lets them meet.
fn loose(draft: &Draft, direction: Direction, id: Id, other: &Neighbour) -> Option<Bead> {
    let ids = draft.oriented(direction, id, other.id);
    Some(Bead {
        members: Members::one_each(ids),
        pages: draft.meetings(ids).next()?,
        cosine: other.cosine,
        context: Context::default(),
    })
}

/// A sentence, its neighbour, and one that does not count as a rival.
type Meeting = (Id, Neighbour, Option<Id>);

/// [`loose`], with the true cosine. Sketched sentences must have been through [`load_hopeful`].
fn verified(draft: &Draft, direction: Direction, meeting: Meeting, floor: f64) -> Option<Bead> {
    let (id, other, _) = meeting;
    let bead = loose(draft, direction, id, &other)?;
    if !draft.is_sketched(direction) {
        return Some(bead);
    }
    let cosine = || rounded(dot(draft.vector(id), draft.vector(other.id)));
    is_hopeful(draft, direction, meeting, floor).then(|| Bead { cosine: cosine(), ..bead })
}

fn load_hopeful(
    draft: &mut Draft,
    direction: Direction,
    mut all: Vec<Meeting>,
    floor: f64,
) -> Result<()> {
    all.retain(|own| draft.is_sketched(direction) && is_hopeful(draft, direction, *own, floor));
    let ids = all.into_iter().flat_map(|(id, other, _)| [id, other.id]);
    draft.load_vectors(Vec::from_iter(ids.map(|id| (draft.nodes[id].space, id))))
}

/// Whether two sketched neighbours could reach `floor`, were their true cosine as high as may be.
fn is_hopeful(
    draft: &Draft,
    direction: Direction,
    (id, other, aside): Meeting,
    floor: f64,
) -> bool {
    let hoped = Neighbour { cosine: (other.cosine + HEADROOM).min(1.0), ..other };
    let bead = loose(draft, direction, id, &hoped);
    bead.and_then(|bead| judge(draft, direction, bead, floor, aside)).is_some()
}

/// `aside` does not count as a rival.
fn judge(
    draft: &Draft,
    direction: Direction,
    bead: Bead,
    floor: f64,
    aside: Option<Id>,
) -> Option<Candidate> {
    let texts = draft.texts(&bead.members);
    let standing = Standing::of(draft, direction, &bead.members, bead.cosine, aside);
    let evidence = Evidence::mined(draft, &bead.members, &texts, &standing, bead.context);
    let worthy = evidence.score() >= floor && !text::is_copy([&texts[0], &texts[1]]);
    worthy.then_some(Candidate { bead, margin: standing.margin, evidence })
}

fn runners_up(side: &Side) -> impl Iterator<Item = &Neighbour> {
    let least = side.neighbours.first().map_or(0.0, |first| first.cosine - ALTERNATIVE_GAP);
    side.neighbours.iter().filter(move |other| other.cosine >= least)
}

/// Other translations of the sentence opposite `side`: each has it as its nearest, and would be
/// its sure partner if the chosen one were not there.
fn alternatives(
    draft: &Draft,
    direction: Direction,
    chosen: &Bead,
    side: usize,
) -> Vec<(Id, Id, f64)> {
    let (&[winner], &[id]) = (&chosen.members.0[side][..], &chosen.members.0[1 - side][..]) else {
        return Vec::new();
    };
    let numbers = |id| text::numbers(&draft.nodes[id].text);
    let alternative = |other: &Neighbour| {
        let theirs = draft.side(other.id, direction);
        if other.id == winner
            || theirs.nearest() != Some(id)
            || numbers(other.id) != numbers(winner)
        {
            return None;
        }
        // Where a page is aligned, its best bead tells which of like sentences this translates.
        let bead = match theirs.beads.first() {
            Some(bead)
                if bead.members == Members::one_each(draft.oriented(direction, id, other.id)) =>
            {
                bead.clone()
            }
            Some(_) => return None,
            None => verified(draft, direction, (id, *other, Some(winner)), ALTERNATIVE_SCORE)?,
        };
        let found = judge(draft, direction, bead, ALTERNATIVE_SCORE, Some(winner))?;
        Some((other.id, found.bead.pages[side], shown(found.evidence.score())))
    };
    runners_up(draft.side(id, direction)).filter_map(alternative).collect()
}

impl Agreed<'_> {
    /// Score, margin and cosine.
    fn figures(&self) -> [f64; 3] {
        let Candidate { bead, margin, evidence } = self.candidate;
        [shown(evidence.score()), shown(*margin), shown(bead.cosine)]
    }

    fn pages(&self) -> impl Iterator<Item = Id> {
        let others = self.alternatives.iter().flatten().map(|(_, page, _)| *page);
        self.candidate.bead.pages.into_iter().chain(others)
    }

    fn held(&self, draft: &Draft, direction: Direction) -> Held {
        let Bead { members, pages, .. } = &self.candidate.bead;
        let [src, tgt] = draft.texts(members);
        Held {
            id: Id::of(["pair", direction.src.as_str(), &src, direction.tgt.as_str(), &tgt]),
            members: members.clone(),
            digest: Id::of([format!("{:?}", (pages, self.figures(), &self.alternatives))]).0 as u32,
        }
    }

    fn pair(&self, draft: &Draft, direction: Direction, id: Id) -> Pair {
        let [src_text, tgt_text] = draft.texts(&self.candidate.bead.members);
        let [src, tgt] = self.candidate.bead.pages.map(|page| &draft.pages[page]);
        let [score, margin, cosine] = self.figures().map(Some);
        let alternative = |&(id, page, score): &(Id, Id, f64)| Alternative {
            text: draft.nodes[id].text.clone(),
            url: draft.pages[page].url.clone(),
            score,
        };
        let [src_alternatives, tgt_alternatives] =
            self.alternatives.each_ref().map(|side| side.iter().map(alternative).collect());
        Pair {
            id: Some(id.to_string()),
            src_url: src.url.clone(),
            tgt_url: tgt.url.clone(),
            score,
            margin,
            cosine,
            method: "mined".to_owned(),
            src_fetched_at: src.fetched_at.clone(),
            tgt_fetched_at: tgt.fetched_at.clone(),
            src_meta: src.meta.clone(),
            tgt_meta: tgt.meta.clone(),
            src_alternatives,
            tgt_alternatives,
            ..Pair::new((direction.src, src_text), (direction.tgt, tgt_text))
        }
    }
}
