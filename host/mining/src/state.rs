//! What the miner keeps. These types are part of the store's format.

use std::collections::BTreeMap;

use sangam_sdk::{Document, Lang, Meta};
use serde::{Deserialize, Serialize};

use crate::{Id, text};

/// A distinct text in a language.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sentence {
    pub(crate) text: String,
    pub(crate) lang: Lang,
    /// The first few pages that hold it, in [`Place`]'s order.
    pub(crate) places: Vec<Place>,
    /// How it stands to each language that it is mined against.
    pub(crate) sides: BTreeMap<Lang, Side>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Place {
    /// The page has much of another language: this is, say, a passage left untranslated.
    pub mixed: bool,
    pub url: Option<String>,
    pub page: Id,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Side {
    pub searched: bool,
    /// Ids with cosines, nearest first.
    pub neighbours: Vec<(Id, f32)>,
    /// The page pairs that this sentence vouches for. Only source sentences vote.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub votes: Vec<[Id; 2]>,
    /// What aligned pages propose for it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub beads: Vec<Bead>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pair: Option<Held>,
}

/// The sentences of a pair: source side, then target side.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Members(pub [Vec<Id>; 2]);

/// Sentences that the alignment of two pages sets against each other.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Bead {
    pub members: Members,
    pub pages: [Id; 2],
    pub cosine: f32,
    pub context: Context,
}

/// What the rest of an alignment says for one bead.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Context {
    /// How well the beads just before and after it match, from 0 to 2.
    pub adjacent: f32,
    /// The share of the shorter page's text that the other beads cover.
    pub coverage: f32,
}

/// The stored pair that a sentence is in.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Held {
    pub id: Id,
    pub members: Members,
    /// Of all that can change in the pair while its id stays.
    pub digest: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Page {
    pub(crate) url: Option<String>,
    pub(crate) fetched_at: Option<String>,
    pub(crate) meta: Meta,
    pub(crate) entries: Vec<Entry>,
}

/// A sentence on a page.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub id: Id,
    pub lang: Lang,
    /// By [`text::size`].
    pub size: u32,
    /// It follows the entry before it in the same paragraph.
    pub continues: bool,
}

/// Two pages that share parallel sentences.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Link {
    pub(crate) votes: u32,
    pub(crate) aligned: bool,
}

/// A document, cut down to what can be mined.
pub struct NewPage {
    pub(crate) id: Id,
    pub(crate) page: Page,
    pub(crate) texts: Vec<String>,
    /// The language of each sentence that was left out for its length.
    pub too_long: Vec<Lang>,
}

impl NewPage {
    /// Keeps the sentences of `document` that are in one of `langs`.
    pub fn new(document: &Document, langs: &[Lang]) -> Self {
        let (mut entries, mut texts, mut too_long) = (Vec::new(), Vec::new(), Vec::new());
        let mut rest = document.text.as_str();
        let mut follows = false;
        for sentence in document.sentences.iter().flatten() {
            let next = rest.trim_start();
            let new_line = rest[..rest.len() - next.len()].contains('\n');
            let after = next.strip_prefix(&sentence.text);
            rest = after.unwrap_or_default();
            let continues = std::mem::take(&mut follows) && !new_line && after.is_some();

            let Some(lang) = sentence.lang.filter(|lang| langs.contains(lang)) else { continue };
            if sentence.text.chars().count() > text::MAX_SENTENCE_CHARS {
                too_long.push(lang);
                continue;
            }
            let text = sentence.text.split_whitespace().collect::<Vec<_>>().join(" ");
            entries.push(Entry {
                id: Id::of(["sentence", lang.as_str(), &text]),
                lang,
                size: text::size(&text),
                continues,
            });
            texts.push(text);
            follows = true;
        }
        let origin = &document.origin;
        let name = [b"page".to_vec(), origin.url.clone().unwrap_or_default().into_bytes()];
        let id = Id::of(
            name.into_iter().chain(entries.iter().map(|entry| entry.id.0.to_be_bytes().to_vec())),
        );
        let page = Page {
            url: origin.url.clone(),
            fetched_at: origin.fetched_at.clone(),
            meta: origin.meta.clone(),
            entries,
        };
        Self { id, page, texts, too_long }
    }

    pub fn sentences(&self) -> impl Iterator<Item = (Id, Lang, &str)> {
        self.page
            .entries
            .iter()
            .zip(&self.texts)
            .map(|(entry, text)| (entry.id, entry.lang, text.as_str()))
    }
}

impl Members {
    pub fn ids(&self) -> impl Iterator<Item = Id> {
        self.0.iter().flatten().copied()
    }
}

impl Side {
    pub fn nearest(&self) -> Option<Id> {
        self.neighbours.first().map(|(id, _)| *id)
    }
}
