//! Pairs of whole pages. Each page prefers its best alignment, and where both agree there is a pair.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use sangam_sdk::{Lang, Meta};
use serde::{Deserialize, Serialize};

use crate::align::{Alignment, Match};
use crate::draft::Draft;
use crate::links::Link;
use crate::score::{Evidence, Standing};
use crate::state::{Entry, Held, Members, Node, Twin};
use crate::{Clue, DEFAULT_MIN_SCORE, Direction, Id, STORED_MIN_SCORE, Space, Unit, shown, text};

/// How many alignments a page keeps, in case it loses the best.
const TWINS: usize = 4;
/// Text that stands unchanged on both pages is often code, which no translator would touch. So it
/// counts against them by this share only.
const UNCHANGED_WEIGHT: f32 = 0.25;

/// Two pages that translate each other.
#[derive(Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct DocumentPair {
    pub id: Id,
    pub src_lang: Lang,
    pub src_url: Option<String>,
    pub tgt_lang: Lang,
    pub tgt_url: Option<String>,
    /// About the share of the two pages' text that is translated.
    pub score: f64,
    /// Twice the aligned chunks, over all chunks of both pages.
    pub coefficient: f64,
    pub found_by: Vec<Clue>,
    pub method: String,
    pub models: Vec<String>,
    pub found_at: Option<String>,
    pub src_fetched_at: Option<String>,
    pub tgt_fetched_at: Option<String>,
    pub src_meta: Meta,
    pub tgt_meta: Meta,
    pub src_sentences: Vec<String>,
    pub tgt_sentences: Vec<String>,
    pub alignment: Vec<Chunk>,
}

/// Sentences that translate each other, by their positions on each page.
#[derive(Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Chunk {
    pub src: Vec<usize>,
    pub tgt: Vec<usize>,
    pub cosine: f64,
}

/// What an alignment says of its pages as wholes. It depends on nothing but the two.
struct Verdict<'a> {
    translated: Vec<&'a Match>,
    coefficient: f32,
    score: f32,
}

/// Offers each alignment to its two pages.
pub(crate) fn propose(
    draft: &mut Draft,
    direction: Direction,
    alignments: &[Alignment],
    touched: &mut BTreeSet<Id>,
) -> Result<()> {
    let twin = |found: &Alignment| Twin { pages: found.pages, score: judge(draft, found).score };
    let twins: Vec<Twin> = alignments
        .iter()
        .filter(|found| found.pages[0] != found.pages[1])
        .map(twin)
        .filter(|twin| f64::from(twin.score) >= STORED_MIN_SCORE)
        .collect();
    draft.nodes.load(twins.iter().flat_map(|twin| nodes(direction, twin.pages)))?;
    for twin in twins {
        for (id, lang) in
            nodes(direction, twin.pages).into_iter().zip([direction.src, direction.tgt])
        {
            draft.nodes.edit_or(id, || Node::new(Space { unit: Unit::Page, lang }, String::new()));
            let kept = &mut draft.side_mut(id, direction).twins;
            kept.push(twin);
            kept.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.pages.cmp(&b.pages)));
            kept.truncate(TWINS);
            touched.insert(id);
        }
    }
    Ok(())
}

/// Takes back the alignments that are `lost`, and looks again at those with other clues than before.
pub(crate) fn retract(
    draft: &mut Draft,
    direction: Direction,
    lost: &[[Id; 2]],
    recounted: &[[Id; 2]],
    touched: &mut BTreeSet<Id>,
) -> Result<()> {
    let all = || lost.iter().chain(recounted).flat_map(|pages| nodes(direction, *pages));
    draft.nodes.load(all())?;
    for id in all() {
        if draft.nodes.get(id).is_some() {
            let twins = &mut draft.side_mut(id, direction).twins;
            twins.retain(|twin| lost.binary_search(&twin.pages).is_err());
            touched.insert(id);
        }
    }
    Ok(())
}

/// Revises the document pairs that a change to the twins of `touched` can reach.
pub(crate) fn update(draft: &mut Draft, direction: Direction, touched: BTreeSet<Id>) -> Result<()> {
    let revised = widen(draft, direction, touched)?;
    widen(draft, direction, revised.clone())?;
    let best = |id| draft.side(id, direction).twins.first().map(|twin| twin.pages);
    let agreed =
        |id: &Id| best(*id).filter(|pages| nodes(direction, *pages).map(best) == [Some(*pages); 2]);
    let agreed: Vec<(Id, Option<[Id; 2]>)> = revised.iter().map(|id| (*id, agreed(id))).collect();
    let link = |pages| Link::id(direction, pages);
    draft.links.load(agreed.iter().filter_map(|(_, pages)| pages.map(link)))?;

    let (mut found, mut withdrawn) = (BTreeMap::new(), BTreeSet::new());
    for (id, pages) in agreed {
        let held = pages.map(|pages| Held {
            id: link(pages),
            members: Members::one_each(nodes(direction, pages)),
            digest: draft.links[link(pages)].clues.keys().map(|clue| 1 << *clue as u32).sum(),
        });
        let old = draft.side(id, direction).pair.as_ref();
        if held.as_ref() != old {
            withdrawn.extend(old.map(|old| old.id));
            found.extend(pages.map(|pages| (link(pages), pages)));
            draft.side_mut(id, direction).pair = held;
        }
    }
    withdrawn.retain(|id| !found.contains_key(id));
    draft.changes.revision.withdrawn_documents.extend(withdrawn);

    for links in Vec::from_iter(found.into_values()).chunks(32) {
        draft.pages.load(links.iter().flatten().copied())?;
        for alignment in Alignment::of(draft, direction, links)? {
            draft.nodes.load(alignment.entries.iter().flatten().map(|entry| entry.id))?;
            let pair = pair(draft, direction, &alignment);
            draft.changes.revision.documents.push(pair);
        }
    }
    Ok(())
}

fn nodes(direction: Direction, [src, tgt]: [Id; 2]) -> [Id; 2] {
    [Node::of_page(src, direction.src), Node::of_page(tgt, direction.tgt)]
}

/// `ids` with the pages that they prefer or are paired with, all loaded.
fn widen(draft: &mut Draft, direction: Direction, mut ids: BTreeSet<Id>) -> Result<BTreeSet<Id>> {
    let mut partners = Vec::new();
    for side in ids.iter().map(|id| draft.side(*id, direction)) {
        partners.extend(side.twins.iter().take(1).flat_map(|twin| nodes(direction, twin.pages)));
        partners.extend(side.pair.iter().flat_map(|held| held.members.ids()));
    }
    ids.extend(partners);
    draft.load_present(&mut ids)?;
    Ok(ids)
}

fn judge<'a>(draft: &Draft, alignment: &'a Alignment) -> Verdict<'a> {
    let is_translated = |found: &&Match| {
        alignment.bead(found).is_some_and(|bead| {
            let texts = draft.texts(&bead.members);
            let standing = Standing::alone(bead.cosine);
            let evidence = Evidence::mined(draft, &bead.members, &texts, &standing, bead.context);
            evidence.score() >= DEFAULT_MIN_SCORE && !text::is_copy([&texts[0], &texts[1]])
        })
    };
    let translated: Vec<&Match> = alignment.matches.iter().filter(is_translated).collect();
    let is_unchanged = |found: &&Match| {
        let [src, tgt] = alignment.sides(found);
        src[0].lang == tgt[0].lang && found.cosine > 0.95
    };
    let size_of = |entries: &[Entry]| entries.iter().map(|entry| entry.size as f32).sum::<f32>();
    let size = |found: &Match| alignment.sides(found).map(size_of).iter().sum::<f32>();
    let unchanged: f32 = alignment.matches.iter().filter(is_unchanged).map(size).sum();

    let pages = alignment.pages.map(|page| &draft.pages[page]);
    let total = pages.map(|page| size_of(&page.entries) + page.unmined.iter().sum::<u32>() as f32);
    let sentences: usize = pages.iter().map(|page| page.entries.len() + page.unmined.len()).sum();
    let joined: usize =
        translated.iter().map(|found| found.spans[0].len() + found.spans[1].len() - 2).sum();
    Verdict {
        coefficient: 2.0 * translated.len() as f32 / (sentences - joined) as f32,
        score: crate::rounded(
            translated.iter().copied().map(size).sum::<f32>()
                / (total[0] + total[1] - (1.0 - UNCHANGED_WEIGHT) * unchanged),
        ),
        translated,
    }
}

fn pair(draft: &Draft, direction: Direction, alignment: &Alignment) -> DocumentPair {
    let (id, verdict) = (Link::id(direction, alignment.pages), judge(draft, alignment));
    let [src, tgt] = alignment.pages.map(|page| &draft.pages[page]);
    let text = |entry: &Entry| draft.nodes[entry.id].text.clone();
    let [src_sentences, tgt_sentences] =
        alignment.entries.each_ref().map(|entries| entries.iter().map(text).collect());
    let chunk = |found: &&Match| {
        let [src, tgt] = found.spans.clone().map(Vec::from_iter);
        Chunk { src, tgt, cosine: shown(found.cosine) }
    };
    DocumentPair {
        id,
        src_lang: direction.src,
        src_url: src.url.clone(),
        tgt_lang: direction.tgt,
        tgt_url: tgt.url.clone(),
        score: shown(verdict.score),
        coefficient: shown(verdict.coefficient),
        found_by: draft.links[id].clues.keys().copied().collect(),
        method: "mined".to_owned(),
        models: Vec::new(),
        found_at: None,
        src_fetched_at: src.fetched_at.clone(),
        tgt_fetched_at: tgt.fetched_at.clone(),
        src_meta: src.meta.clone(),
        tgt_meta: tgt.meta.clone(),
        src_sentences,
        tgt_sentences,
        alignment: verdict.translated.iter().map(chunk).collect(),
    }
}

impl DocumentPair {
    pub fn reverse(&mut self) {
        use std::mem::swap;
        swap(&mut self.src_lang, &mut self.tgt_lang);
        swap(&mut self.src_url, &mut self.tgt_url);
        swap(&mut self.src_fetched_at, &mut self.tgt_fetched_at);
        swap(&mut self.src_meta, &mut self.tgt_meta);
        swap(&mut self.src_sentences, &mut self.tgt_sentences);
        self.alignment.iter_mut().for_each(|chunk| swap(&mut chunk.src, &mut chunk.tgt));
    }
}
