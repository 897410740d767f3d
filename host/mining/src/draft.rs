//! A batch's view of the pool: what it has read, with its own changes on top.
//!
//! Reading is explicit, many ids at a time, since the pool may be across a network.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use sangam_sdk::Lang;

use crate::state::{Place, Side};
use crate::{Changes, Direction, Id, Link, NewPage, Page, Pool, Sentence};

/// How many of its pages a sentence remembers.
const PLACES: usize = 3;
/// A page is in one language if that has this share of its text.
const PURE_SHARE: f32 = 0.9;

pub struct Draft<'a> {
    pub pool: &'a dyn Pool,
    sentences: HashMap<Id, Sentence>,
    changed: BTreeSet<Id>,
    pages: HashMap<Id, Page>,
    vectors: HashMap<Id, Vec<f32>>,
    pub links: HashMap<Id, Link>,
    pub changes: Changes,
}

pub struct Arrivals {
    /// Every sentence of the pages.
    pub seen: BTreeSet<Id>,
    /// Those whose places changed.
    pub moved: BTreeSet<Id>,
}

impl<'a> Draft<'a> {
    pub fn new(pool: &'a dyn Pool) -> Self {
        let (sentences, changed, pages, vectors, links, changes) = Default::default();
        Self { pool, sentences, changed, pages, vectors, links, changes }
    }

    pub fn add_pages(&mut self, pages: Vec<NewPage>) -> Result<Arrivals> {
        let seen: BTreeSet<Id> =
            pages.iter().flat_map(NewPage::sentences).map(|(id, ..)| id).collect();
        self.load_sentences(seen.iter().copied())?;
        self.load_pages(pages.iter().map(|page| page.id))?;
        let mut moved = BTreeSet::new();
        for NewPage { id: page_id, page, texts, .. } in pages {
            if self.pages.contains_key(&page_id) {
                continue;
            }
            let mut sizes = BTreeMap::<Lang, f32>::new();
            page.entries
                .iter()
                .for_each(|entry| *sizes.entry(entry.lang).or_default() += entry.size as f32);
            let pure = PURE_SHARE * sizes.values().sum::<f32>();
            for (entry, text) in page.entries.iter().zip(texts) {
                let sentence = self.sentences.entry(entry.id).or_insert_with(|| {
                    self.changes.new_sentences.push(entry.lang);
                    Sentence { text, lang: entry.lang, places: Vec::new(), sides: BTreeMap::new() }
                });
                let place = Place {
                    mixed: sizes[&entry.lang] < pure,
                    url: page.url.clone(),
                    page: page_id,
                };
                if let Err(rank @ ..PLACES) = sentence.places.binary_search(&place) {
                    sentence.places.insert(rank, place);
                    sentence.places.truncate(PLACES);
                    moved.insert(entry.id);
                }
            }
            self.changes.pages.push((page_id, page.clone()));
            self.pages.insert(page_id, page);
        }
        self.changed.extend(&moved);
        Ok(Arrivals { seen, moved })
    }

    pub fn load_sentences(&mut self, ids: impl IntoIterator<Item = Id>) -> Result<()> {
        fill(&mut self.sentences, ids, |ids| self.pool.sentences(ids))
    }

    pub fn load_pages(&mut self, ids: impl IntoIterator<Item = Id>) -> Result<()> {
        fill(&mut self.pages, ids, |ids| self.pool.pages(ids))
    }

    pub fn load_links(&mut self, ids: impl IntoIterator<Item = Id>) -> Result<()> {
        fill(&mut self.links, ids, |ids| self.pool.links(ids))
    }

    pub fn load_vectors(&mut self, sentences: impl IntoIterator<Item = (Lang, Id)>) -> Result<()> {
        let mut by_lang = BTreeMap::<Lang, Vec<Id>>::new();
        sentences.into_iter().for_each(|(lang, id)| by_lang.entry(lang).or_default().push(id));
        for (lang, ids) in by_lang {
            fill(&mut self.vectors, ids.iter().copied(), |ids| self.pool.vectors(lang, ids))?;
            ensure!(
                ids.iter().all(|id| self.vectors.contains_key(id)),
                "the store is damaged: a sentence in {lang} has no vector"
            );
        }
        Ok(())
    }

    /// Keeps memory in proportion to the batch, not to the pages that it links to.
    pub fn trim_vectors(&mut self) {
        if self.vectors.len() > 20_000 {
            self.vectors.clear();
        }
    }

    pub fn has_sentence(&self, id: Id) -> bool {
        self.sentences.contains_key(&id)
    }

    pub fn sentence(&self, id: Id) -> &Sentence {
        &self.sentences[&id]
    }

    pub fn page(&self, id: Id) -> &Page {
        &self.pages[&id]
    }

    pub fn vector(&self, id: Id) -> &[f32] {
        &self.vectors[&id]
    }

    pub fn side(&self, id: Id, direction: Direction) -> &Side {
        static EMPTY: LazyLock<Side> = LazyLock::new(Side::default);
        let sentence = self.sentence(id);
        sentence.sides.get(&direction.other(sentence.lang)).unwrap_or(&EMPTY)
    }

    /// Also marks the sentence for writing.
    pub fn side_mut(&mut self, id: Id, direction: Direction) -> &mut Side {
        self.changed.insert(id);
        let sentence = self.sentences.get_mut(&id).expect("loaded");
        sentence.sides.entry(direction.other(sentence.lang)).or_default()
    }

    /// The sentence that is `id`'s nearest and has `id` as its own, with their cosine.
    pub fn mutual(&self, id: Id, direction: Direction) -> Option<(Id, f32)> {
        let &(other, cosine) = self.side(id, direction).neighbours.first()?;
        (self.side(other, direction).nearest() == Some(id)).then_some((other, cosine))
    }

    pub fn into_changes(mut self) -> Changes {
        let changed = self.changed.iter().filter_map(|id| self.sentences.remove_entry(id));
        self.changes.sentences = changed.collect();
        let kept: BTreeSet<Id> = self.changes.pairs.iter().map(|found| found.id).collect();
        let withdrawn: BTreeSet<Id> = self.changes.withdrawn.iter().copied().collect();
        self.changes.withdrawn = withdrawn.difference(&kept).copied().collect();
        self.changes
    }
}

fn fill<T>(
    known: &mut HashMap<Id, T>,
    ids: impl IntoIterator<Item = Id>,
    read: impl FnOnce(&[Id]) -> Result<HashMap<Id, T>>,
) -> Result<()> {
    let mut missing: Vec<Id> = ids.into_iter().filter(|id| !known.contains_key(id)).collect();
    missing.sort_unstable();
    missing.dedup();
    if !missing.is_empty() {
        known.extend(read(&missing)?);
    }
    Ok(())
}
