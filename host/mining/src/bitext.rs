//! Scores pairs that were given. Their sides are each other's neighbours and rivals, as in mining,
//! but no pair is ever chosen over another.

use std::collections::BTreeSet;

use anyhow::Result;
use sangam_sdk::Pair;
use serde::{Deserialize, Serialize};

use crate::draft::Draft;
use crate::score::{Evidence, Standing};
use crate::state::{Members, Node, keep_smallest};
use crate::{Direction, Found, Id, Source, Space, Unit, dot, neighbours, rounded, shown, text};

/// A segment such as "Yes." is in any number of pairs, and a change to its neighbours rescores this many.
const RESCORED: usize = 16;

#[derive(Clone)]
pub struct NewPair {
    pair: Pair,
    texts: [String; 2],
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Given {
    segments: [Id; 2],
    cosine: f32,
    /// As it was last written.
    pub pair: Pair,
}

/// The id that `pair` has when it is imported, either way round.
pub fn given_id(pair: &Pair) -> Id {
    let mut sides = [(pair.src_lang, &pair.src_text), (pair.tgt_lang, &pair.tgt_text)]
        .map(|(lang, text)| format!("{lang} {}", text::single_spaced(text)));
    sides.sort();
    Id::of(["given", &sides[0], &sides[1]])
}

impl NewPair {
    /// The error is `reason: detail`.
    pub fn new(pair: Pair) -> Result<Self, String> {
        let texts = [&pair.src_text, &pair.tgt_text].map(|text| text::single_spaced(text));
        let [src, tgt] = texts.each_ref().map(String::as_str);
        let refusal = match pair.trusted {
            _ if pair.src_lang == pair.tgt_lang => "same_language: a pair has two",
            _ if src.is_empty() || tgt.is_empty() => "empty_side",
            false if text::is_too_long(src) || text::is_too_long(tgt) => {
                "too_long: the encoder would not read a side to its end"
            }
            false if text::is_copy([src, tgt]) => "copy: the two sides are nearly the same",
            _ => return Ok(Self { pair, texts }),
        };
        Err(refusal.to_owned())
    }

    pub fn sources(&self) -> [Source<'_>; 2] {
        Source::of_pair(&self.pair)
    }

    pub fn direction(&self) -> Direction {
        Direction { src: self.pair.src_lang, tgt: self.pair.tgt_lang }
    }

    pub fn sentences(&self) -> [(Space, Id, &str); 2] {
        [(self.pair.src_lang, &self.texts[0]), (self.pair.tgt_lang, &self.texts[1])].map(
            |(lang, text)| {
                let id = Id::of(["segment", lang.as_str(), text]);
                (Space { unit: Unit::Segment, lang }, id, text.as_str())
            },
        )
    }
}

impl Given {
    pub fn tags(&self) -> Vec<Id> {
        Source::of_pair(&self.pair).into_iter().flat_map(Source::tags).collect()
    }

    fn direction(&self) -> Direction {
        Direction { src: self.pair.src_lang, tgt: self.pair.tgt_lang }
    }
}

/// `directions` must cover `pairs`.
pub(crate) fn add(
    draft: &mut Draft,
    directions: &[Direction],
    pairs: Vec<NewPair>,
    forget: Vec<Id>,
) -> Result<()> {
    let segments = || pairs.iter().flat_map(NewPair::sentences).map(|(space, id, _)| (space, id));
    let seen: BTreeSet<Id> = segments().map(|(_, id)| id).collect();
    draft.nodes.load(seen.iter().copied())?;
    draft.load_vectors(segments())?;
    draft.given.load(pairs.iter().map(|new| given_id(&new.pair)))?;

    let mut unwritten = BTreeSet::new();
    for new in &pairs {
        let id = given_id(&new.pair);
        // The first copy stands, unless only a later one is trusted.
        if draft.given.get(id).is_some_and(|known| known.pair.trusted >= new.pair.trusted) {
            continue;
        }
        for (space, segment, text) in new.sentences() {
            if draft.nodes.get(segment).is_none() {
                draft.changes.new_sentences.push(space.lang);
                draft.nodes.edit_or(segment, || Node::new(space, text.to_owned()));
            }
            let given = &mut draft.side_mut(segment, new.direction()).given;
            draft.nodes.edit(segment).crowded |= keep_smallest(given, id, RESCORED).is_some();
        }
        let segments = new.sentences().map(|(_, id, _)| id);
        let cosine = rounded(dot(draft.vector(segments[0]), draft.vector(segments[1])).min(1.0));
        let pair = Pair { id: Some(id.to_string()), ..new.pair.clone() };
        draft.given.set(id, Given { segments, cosine, pair });
        unwritten.insert(id);
    }

    let (mut stale, left) = (unwritten.clone(), remove(draft, forget)?);
    for &direction in directions {
        let mut touched = draft.within(direction, &left);
        neighbours::update(draft, direction, &draft.within(direction, &seen), &mut touched)?;
        stale.extend(touched.iter().flat_map(|id| &draft.side(*id, direction).given));
    }
    draft.given.load(stale.iter().copied())?;
    draft.nodes.load(stale.iter().flat_map(|id| draft.given[*id].segments))?;
    for id in stale {
        rescore(draft, id, unwritten.contains(&id));
    }
    Ok(())
}

/// Returns the segments of the pairs.
fn remove(draft: &mut Draft, mut ids: Vec<Id>) -> Result<BTreeSet<Id>> {
    draft.given.load(ids.iter().copied())?;
    ids.retain(|id| draft.given.get(*id).is_some());
    let segments: BTreeSet<Id> = ids.iter().flat_map(|id| draft.given[*id].segments).collect();
    draft.nodes.load(segments.iter().copied())?;
    for id in ids {
        let direction = draft.given[id].direction();
        for segment in draft.given[id].segments {
            draft.side_mut(segment, direction).given.retain(|other| *other != id);
            let node = draft.nodes.edit(segment);
            node.gone = !node.crowded && node.sides.values().all(|side| side.given.is_empty());
        }
        draft.given.delete(id);
        draft.changes.revision.withdrawn.push(id);
    }
    Ok(segments)
}

fn rescore(draft: &mut Draft, id: Id, is_new: bool) {
    let Given { segments, cosine, ref pair } = draft.given[id];
    let direction = draft.given[id].direction();
    let members = Members::one_each(segments);
    let standing = Standing::of(draft, direction, &members, cosine, None);
    let evidence = Evidence::given(draft, &members, &draft.texts(&members), &standing);
    let figures = [shown(evidence.score()), shown(standing.margin), shown(cosine)].map(Some);
    if is_new || figures != [pair.score, pair.margin, pair.cosine] {
        let pair = &mut draft.given.edit(id).pair;
        [pair.score, pair.margin, pair.cosine] = figures;
        let sentences = segments.map(|id| (draft.nodes[id].space, id)).to_vec();
        draft.changes.revision.pairs.push(Found {
            id,
            pair: pair.clone(),
            evidence,
            pages: Vec::new(),
            sentences,
        });
    }
}
