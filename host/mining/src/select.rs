//! Chooses pairs among the candidates.
//!
//! A sentence's candidates are its mutual nearest neighbour and its beads. It prefers the one with
//! the best score, and a candidate that all its sentences prefer is a pair. So pairs are one to one,
//! and a change reaches two steps at most.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use sangam_sdk::{Meta, Pair};

use crate::draft::Draft;
use crate::neighbours::NEIGHBOURS;
use crate::score::{Evidence, Standing};
use crate::state::{Context, Held, Members};
use crate::{Direction, Found, Id, text};

/// About the cosine that unrelated sentences reach as nearest neighbours in a pool of thousands.
const BACKGROUND_COSINE: f32 = 0.35;

#[derive(Clone)]
struct Candidate {
    members: Members,
    pages: [Id; 2],
    cosine: f32,
    margin: f32,
    evidence: Evidence,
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
    let rescored = widen(draft, direction, touched)?;
    let revised = widen(draft, direction, rescored)?;
    let consulted = widen(draft, direction, revised.clone())?;
    widen(draft, direction, consulted.clone())?;

    let preferred: BTreeMap<Id, Candidate> = consulted
        .iter()
        .filter_map(|id| Some((*id, prefers(draft, direction, floor, *id)?)))
        .collect();
    let agreed = |id: &Id| {
        let candidate = preferred.get(id)?;
        let same = |member| {
            preferred.get(&member).is_some_and(|theirs| theirs.members == candidate.members)
        };
        // All members must write the same pair, so the first speaks for them.
        candidate.members.ids().all(same).then(|| &preferred[&candidate.members.0[0][0]])
    };
    let mut found = BTreeMap::new();
    for id in revised {
        let (new, old) = (agreed(&id), draft.side(id, direction).pair.as_ref());
        let held = new.map(|candidate| held(draft, direction, candidate));
        if held.as_ref() != old {
            let old = old.map(|old| old.id);
            draft
                .changes
                .withdrawn
                .extend(old.filter(|old| held.as_ref().is_none_or(|held| held.id != *old)));
            found.extend(held.as_ref().map(|held| held.id).zip(new));
            draft.side_mut(id, direction).pair = held;
        }
    }

    draft.load_pages(found.values().flat_map(|candidate| candidate.pages))?;
    for (id, candidate) in found {
        let sentences = candidate.members.ids().map(|id| (draft.sentence(id).lang, id)).collect();
        let pair = pair(draft, direction, id, candidate);
        draft.changes.pairs.push(Found { id, pair, evidence: candidate.evidence, sentences });
    }
    Ok(())
}

/// `ids` with every sentence that is in a candidate or a pair with one of them, all loaded.
fn widen(draft: &mut Draft, direction: Direction, mut ids: BTreeSet<Id>) -> Result<BTreeSet<Id>> {
    let mut partners = Vec::new();
    for side in ids.iter().map(|id| draft.side(*id, direction)) {
        let members = side
            .beads
            .iter()
            .map(|bead| &bead.members)
            .chain(side.pair.iter().map(|held| &held.members));
        partners.extend(members.flat_map(Members::ids).chain(side.nearest()));
    }
    ids.extend(partners);
    draft.load_sentences(ids.iter().copied())?;
    Ok(ids)
}

fn prefers(draft: &Draft, direction: Direction, floor: f64, id: Id) -> Option<Candidate> {
    let beads = &draft.side(id, direction).beads;
    let aligned =
        beads.iter().map(|bead| (bead.members.clone(), bead.pages, bead.cosine, bead.context));
    // An alignment that holds both sentences knows better where the pair begins and ends.
    let unaligned = |(other, _): &(Id, f32)| {
        beads.iter().all(|bead| bead.members.ids().all(|member| member != *other))
    };
    let mutual = draft.mutual(id, direction).filter(unaligned).map(|(other, cosine)| {
        let ids = if draft.sentence(id).lang == direction.src { [id, other] } else { [other, id] };
        (
            Members(ids.map(|id| vec![id])),
            ids.map(|id| draft.sentence(id).places[0].page),
            cosine,
            Context::default(),
        )
    });
    let judge = |(members, pages, cosine, context): (Members, _, _, _)| {
        let [src, tgt] = texts(draft, &members);
        let standing = standing(draft, direction, &members, cosine);
        let evidence = Evidence::new([&src, &tgt], &standing, context, members.ids().count() > 2);
        let worthy = evidence.score() >= floor && !text::is_copy([&src, &tgt]);
        worthy.then_some(Candidate { members, pages, cosine, margin: standing.margin, evidence })
    };
    let order = |a: &Candidate, b: &Candidate| {
        a.evidence
            .log_odds()
            .total_cmp(&b.evidence.log_odds())
            .then_with(|| (&a.members, a.pages).cmp(&(&b.members, b.pages)))
    };
    aligned.chain(mutual).filter_map(judge).max_by(order)
}

pub fn standing(draft: &Draft, direction: Direction, members: &Members, cosine: f32) -> Standing {
    let (mut plain, mut floored, mut rival) = (0.0, 0.0, 0.0);
    for side in &members.0 {
        let share = 0.5 / side.len() as f32;
        for id in side {
            let neighbours = &draft.side(*id, direction).neighbours;
            let cosines = || neighbours.iter().map(|(_, cosine)| *cosine);
            plain += share
                * if neighbours.is_empty() {
                    cosine
                } else {
                    cosines().sum::<f32>() / neighbours.len() as f32
                };
            let padded = cosines().chain([0.0; NEIGHBOURS]).take(NEIGHBOURS);
            floored += share * padded.map(|cosine| cosine.max(BACKGROUND_COSINE)).sum::<f32>()
                / NEIGHBOURS as f32;
            let outsider =
                neighbours.iter().find(|(other, _)| members.ids().all(|member| member != *other));
            rival += share * outsider.map_or(0.0, |(_, cosine)| *cosine).max(BACKGROUND_COSINE);
        }
    }
    Standing {
        cosine,
        margin: cosine / f32::max(plain, 0.01),
        floored_margin: cosine / floored,
        lead: cosine - rival,
    }
}

fn texts(draft: &Draft, members: &Members) -> [String; 2] {
    members
        .0
        .each_ref()
        .map(|ids| text::join(ids.iter().map(|id| draft.sentence(*id).text.as_str())))
}

/// Score, margin and cosine as a pair shows them.
fn figures(candidate: &Candidate) -> [f64; 3] {
    [candidate.evidence.score(), candidate.margin.into(), candidate.cosine.into()]
        .map(|value| (value * 1e3).round() / 1e3)
}

fn held(draft: &Draft, direction: Direction, candidate: &Candidate) -> Held {
    let [src, tgt] = texts(draft, &candidate.members);
    let id = Id::of(["pair", direction.src.as_str(), &src, direction.tgt.as_str(), &tgt]);
    let digest = Id::of([format!("{:?} {:?}", candidate.pages, figures(candidate))]).0 as u32;
    Held { id, members: candidate.members.clone(), digest }
}

fn pair(draft: &Draft, direction: Direction, id: Id, candidate: &Candidate) -> Pair {
    let [src_text, tgt_text] = texts(draft, &candidate.members);
    let [src, tgt] = candidate.pages.map(|page| draft.page(page));
    let [score, margin, cosine] = figures(candidate).map(Some);
    Pair {
        id: Some(id.to_string()),
        src_lang: direction.src,
        src_text,
        src_url: src.url.clone(),
        tgt_lang: direction.tgt,
        tgt_text,
        tgt_url: tgt.url.clone(),
        score,
        margin,
        cosine,
        method: "mined".to_owned(),
        models: Vec::new(),
        src_fetched_at: src.fetched_at.clone(),
        tgt_fetched_at: tgt.fetched_at.clone(),
        src_meta: src.meta.clone(),
        tgt_meta: tgt.meta.clone(),
        other: Meta::new(),
    }
}
