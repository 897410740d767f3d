//! Takes pages in: each becomes a list of sentences, and a place of each of those.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use sangam_sdk::{Document, Lang};

use crate::draft::Draft;
use crate::state::{Entry, Node, Page, Place, keep_smallest};
use crate::{Id, Scope, Source, Space, Unit, addresses, text, vector, versions};

/// How many of its pages a sentence remembers.
pub(crate) const PLACES: usize = 3;
/// A page is in one language if that has this share of its text.
const PURE_SHARE: f32 = 0.9;
/// With fewer sentences, a page's pooled vector says nothing that theirs don't.
const POOLED_FROM: usize = 3;

/// A document, cut down to what can be mined.
#[derive(Clone)]
pub struct NewPage {
    pub id: Id,
    page: Page,
    texts: Vec<String>,
    /// The language of each sentence that was left out for its length.
    pub too_long: Vec<Lang>,
}

#[derive(Default)]
pub(crate) struct Arrivals {
    /// Every node of the pages that has a vector.
    pub seen: BTreeSet<Id>,
    /// Those whose places changed.
    pub moved: BTreeSet<Id>,
    pub addresses: BTreeSet<Id>,
    /// The sentences of pages that were turned away.
    pub strays: BTreeSet<(Space, Id)>,
}

impl NewPage {
    /// Keeps the sentences of `document` that are in one of `langs`. The error is `reason: detail`.
    pub fn new(document: &Document, langs: &[Lang], scope: &Scope) -> Result<Self, String> {
        let Some(sentences) = &document.sentences else {
            return Err("not_split: mining needs the `split` plugin before it".to_owned());
        };
        let origin = &document.origin;
        let mut page = Page {
            url: origin.url.clone(),
            fetched_at: origin.fetched_at.clone(),
            meta: origin.meta.clone(),
            cell: scope.cell(origin)?,
            entries: Vec::new(),
            unmined: Vec::new(),
            addresses: Vec::new(),
            unlisted: BTreeSet::new(),
        };
        let (mut texts, mut too_long) = (Vec::new(), Vec::new());
        let mut rest = document.text.as_str();
        let mut follows = false;
        for sentence in sentences {
            let next = rest.trim_start();
            let new_line = rest[..rest.len() - next.len()].contains('\n');
            let after = next.strip_prefix(&sentence.text);
            rest = after.unwrap_or_default();
            let continues = std::mem::take(&mut follows) && !new_line && after.is_some();

            let Some(lang) = sentence.lang else { continue };
            let text = text::single_spaced(&sentence.text);
            let size = text::size(&text);
            if !langs.contains(&lang) || text::is_too_long(&text) {
                too_long.extend(langs.contains(&lang).then_some(lang));
                page.unmined.push(size);
                continue;
            }
            let id = Id::of(["sentence", lang.as_str(), &text]);
            page.entries.push(Entry { id, lang, size, continues });
            texts.push(text);
            follows = true;
        }
        match page.entries.len() {
            0 => return Err("no_sentences: none is in a mined language and short enough".into()),
            1 => {}
            _ => page.addresses = addresses::of(origin, &page, langs),
        }
        let time = page.source().time().map(|time| time.to_string());
        let name = [Some("page".to_owned()), origin.url.clone(), time];
        let name = name.map(|part| part.unwrap_or_default().into_bytes());
        let content = page.entries.iter().map(|entry| entry.id.0.to_be_bytes().to_vec());
        Ok(Self { id: Id::of(name.into_iter().chain(content)), page, texts, too_long })
    }

    pub fn source(&self) -> Source<'_> {
        self.page.source()
    }

    pub(crate) fn is_snippet(&self) -> bool {
        self.page.entries.len() < POOLED_FROM
    }

    pub fn sentences(&self) -> impl Iterator<Item = (Space, Id, &str)> {
        let entries = self.page.entries.iter().zip(&self.texts);
        entries.map(|(entry, text)| (Space::sentences(entry.lang), entry.id, text.as_str()))
    }
}

impl Page {
    /// The page as a place of text in a language that has this `share` of it.
    pub fn place(&self, id: Id, share: f32) -> Place {
        Place {
            mixed: share < PURE_SHARE,
            url: self.url.clone(),
            page: id,
            snippet: self.entries.len() < POOLED_FROM,
            cell: self.cell.clone(),
        }
    }

    /// The language of most of its text, if that has enough sentences to pool.
    fn pooled_lang(&self) -> Option<Lang> {
        let (lang, _) = self.shares().into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        let count = self.entries.iter().filter(|entry| entry.lang == lang).count();
        (count >= POOLED_FROM).then_some(lang)
    }
}

/// Also returns the pages that these replace.
pub(crate) fn add_pages(
    draft: &mut Draft,
    pages: Vec<NewPage>,
    keeps_versions: bool,
) -> Result<(Arrivals, BTreeSet<Id>)> {
    let nodes = |id: Id, page: &Page| -> Vec<Id> {
        let own = page.pooled_lang().map(|lang| Node::of_page(id, lang));
        page.entries.iter().map(|entry| entry.id).chain(own).collect()
    };
    draft.nodes.load(pages.iter().flat_map(|new| nodes(new.id, &new.page)))?;
    draft.pages.load(pages.iter().map(|new| new.id))?;
    draft.addresses.load(pages.iter().flat_map(|new| &new.page.addresses).copied())?;
    versions::load(draft, pages.iter().map(|new| (new.id, &new.page)))?;

    let (mut arrivals, mut doomed, mut unindexed) =
        (Arrivals::default(), BTreeSet::new(), BTreeMap::new());
    for NewPage { id, page, texts, .. } in pages {
        let is_new = draft.pages.get(id).is_none();
        if is_new && keeps_versions {
            versions::record(draft, id, &page);
        } else if is_new && !versions::admit(draft, id, &page, &mut doomed)? {
            // Its sentences were embedded before this was known.
            let strays = page.entries.iter().map(|entry| (Space::sentences(entry.lang), entry.id));
            arrivals.strays.extend(strays);
            continue;
        }
        arrivals.seen.extend(nodes(id, &page));
        arrivals.addresses.extend(&page.addresses);
        addresses::register(draft, id, &page);
        if is_new {
            draft.pages.edit_or(id, || page.clone());
            place(draft, id, &page, texts, &mut arrivals.moved, &mut unindexed)?;
        }
        // A replay may name other versions of the page than the first did.
        for key in page.addresses {
            if !draft.pages[id].addresses.contains(&key) {
                draft.pages.edit(id).addresses.push(key);
            }
        }
    }
    for (space, nodes) in unindexed {
        draft.index(space, nodes)?;
    }
    Ok((arrivals, doomed))
}

/// Makes a new page a place of its sentences, and gives it a node of its own.
fn place(
    draft: &mut Draft,
    page_id: Id,
    page: &Page,
    texts: Vec<String>,
    moved: &mut BTreeSet<Id>,
    unindexed: &mut BTreeMap<Space, BTreeMap<Id, Option<Vec<f32>>>>,
) -> Result<()> {
    let (shares, mut unlisted) = (page.shares(), Vec::new());
    for (entry, text) in page.entries.iter().zip(texts) {
        let (space, place) =
            (Space::sentences(entry.lang), page.place(page_id, shares[&entry.lang]));
        match draft.nodes.get(entry.id) {
            None => draft.changes.new_sentences.push(entry.lang),
            Some(node)
                if node.crowded
                    && node.places.get(PLACES - 1).is_some_and(|last| *last < place) =>
            {
                unlisted.push((page_id, entry.id));
                continue;
            }
            Some(_) => {}
        }
        let node = draft.nodes.edit_or(entry.id, || Node::new(space, text));
        let cells = node.cells();
        if let Some(left_over) = keep_smallest(&mut node.places, place, PLACES) {
            node.crowded = true;
            unlisted.push((left_over.page, entry.id));
        }
        moved.insert(entry.id);
        if node.cells() != cells {
            node.sides.values_mut().for_each(|side| side.searched = false);
            unindexed.entry(space).or_default().insert(entry.id, None);
        }
    }
    draft.pages.load(unlisted.iter().map(|(page, _)| *page))?;
    for (page, sentence) in unlisted {
        draft.pages.edit(page).unlisted.insert(sentence);
    }
    if let Some(lang) = page.pooled_lang() {
        let (space, id) = (Space { unit: Unit::Page, lang }, Node::of_page(page_id, lang));
        let node = draft.nodes.edit_or(id, || Node::new(space, String::new()));
        node.places = vec![page.place(page_id, shares[&lang])];
        unindexed.entry(space).or_default().insert(id, Some(pooled(draft, page, lang)?));
    }
    Ok(())
}

fn pooled(draft: &mut Draft, page: &Page, lang: Lang) -> Result<Vec<f32>> {
    let own = page.entries.iter().filter(|entry| entry.lang == lang);
    let sizes: BTreeMap<Id, u32> = own.map(|entry| (entry.id, entry.size)).collect();
    draft.load_vectors(sizes.keys().map(|id| (Space::sentences(lang), *id)))?;
    Ok(vector::pooled(sizes.iter().map(|(id, size)| (*size as f32, draft.vector(*id)))))
}
