//! Finds versions of one page by their URLs: alike but for the language, or named by hreflang.

use std::collections::{BTreeMap, BTreeSet};

use sangam_sdk::{Lang, Origin};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::draft::Draft;
use crate::scope::parse_url;
use crate::state::{Page, Place, keep_smallest};
use crate::{Direction, Id, text};

/// A page stands for each language that has this share of it.
const LEAST_SHARE: f32 = 0.2;
/// Some sites name their home page as every page's other version.
const PAGES_PER_LANG: usize = 3;
/// Words of a URL that come and go between versions.
const FILLERS: [&str; 6] = ["www", "lang", "language", "locale", "hl", "index"];

/// The pages that have one address, or name it.
#[derive(Default, Serialize, Deserialize)]
pub struct Address {
    pages: BTreeMap<Lang, Vec<Place>>,
    /// The page pairs that it vouches for.
    votes: Vec<(Direction, [Id; 2])>,
}

/// The page's own address, then those of its versions in `langs`.
pub fn of(origin: &Origin, page: &Page, langs: &[Lang]) -> Vec<Id> {
    let Some(url) = origin.url.as_deref().and_then(parse_url) else { return Vec::new() };
    // A page under /hi/ may be mostly English, so any language on it may be what its URL names.
    let own = key(&url, &Vec::from_iter(page.shares().into_keys()));
    let named = origin.other.get("hreflang").and_then(|links| links.as_object()).into_iter();
    let named = named.flatten().filter_map(|(tag, link)| {
        let lang = tag.parse().ok().filter(|lang| langs.contains(lang))?;
        Some((lang, key(&url.join(link.as_str()?).ok()?, &[lang])))
    });
    let named: BTreeSet<Id> = BTreeMap::from_iter(named).into_values().collect();
    [own].into_iter().chain(named.into_iter().filter(|other| *other != own)).collect()
}

/// The same for URLs that differ only in how they name one of `langs`.
pub fn key(url: &Url, langs: &[Lang]) -> Id {
    let names = |word: &str| langs.iter().any(|lang| text::names(word, *lang));
    let url = url[url::Position::BeforeHost..url::Position::AfterQuery].to_lowercase();
    let url = url.replace("/index.html", "/");
    let mut words = vec!["address"];
    for part in url.split(['/', '.', '?', '&', '=', ':']) {
        let mut after_lang = false;
        for word in part.split(['-', '_']).filter(|word| !word.is_empty()) {
            let is_subtag =
                after_lang && (word.len() == 2 || ["hans", "hant", "latn", "cyrl"].contains(&word));
            after_lang = is_subtag || names(word);
            if !after_lang && !FILLERS.contains(&word) {
                words.push(word);
            }
        }
    }
    Id::of(words)
}

pub fn register(draft: &mut Draft, id: Id, page: &Page) {
    for (lang, share) in page.shares().into_iter().filter(|(_, share)| *share >= LEAST_SHARE) {
        for &key in &page.addresses {
            let pages = draft.addresses.edit_or(key, Address::default).pages.entry(lang);
            keep_smallest(pages.or_default(), page.place(id, share), PAGES_PER_LANG);
        }
    }
}

pub fn unregister(draft: &mut Draft, keys: &BTreeSet<Id>, pages: &BTreeSet<Id>) {
    for &key in keys {
        for places in draft.addresses.edit_or(key, Address::default).pages.values_mut() {
            places.retain(|place| !pages.contains(&place.page));
        }
    }
}

/// Brings an address's votes up to date. Returns the old ones and the new.
pub fn recount(draft: &mut Draft, direction: Direction, key: Id) -> [Vec<[Id; 2]>; 2] {
    let Some(address) = draft.addresses.get(key) else { return Default::default() };
    let of = |lang| address.pages.get(&lang).into_iter().flatten();
    let both = of(direction.src).flat_map(|src| of(direction.tgt).map(move |tgt| (src, tgt)));
    let new: Vec<[Id; 2]> = both
        .filter(|(src, tgt)| src.page != tgt.page && draft.rules.scope.allows(&src.cell, &tgt.cell))
        .map(|(src, tgt)| [src.page, tgt.page])
        .collect();
    let votes = &mut draft.addresses.edit(key).votes;
    let old = votes.extract_if(.., |(own, _)| *own == direction).map(|(_, pages)| pages).collect();
    votes.extend(new.iter().map(|pages| (direction, *pages)));
    [old, new]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn same(english: &str, lang: &str, other: &str) -> bool {
        let key = |url, lang: &str| key(&parse_url(url).unwrap(), &[lang.parse().unwrap()]);
        key(english, "en") == key(other, lang)
    }

    #[test]
    fn versions_of_a_page_share_an_address() {
        for (english, lang, other) in [
            ("https://a.example/en-US/bus/", "hi", "http://a.example/hi/bus/index.html#top"),
            ("https://www.a.example/bus", "hi", "https://hindi.a.example/bus"),
            ("https://a.example/bus?id=7", "sw", "https://a.example/bus?id=7&lang=sw"),
            ("https://a.example/english/bus", "sw", "https://a.example/Swahili/bus"),
            ("https://a.example/bus.html.en", "zh-TW", "https://a.example/bus.html.zh-Hant-TW"),
            ("https://a.example/bus_eng.pdf", "ta", "https://a.example/bus_tam.pdf"),
        ] {
            assert!(same(english, lang, other), "{other}");
        }
    }

    #[test]
    fn other_pages_do_not() {
        assert!(!same("https://a.example/en/bus?id=7", "hi", "https://a.example/hi/bus?id=8"));
        assert!(!same("https://a.example/en/bus", "hi", "https://b.example/hi/bus"));
        assert!(!same("https://a.example/en/bus", "hi", "https://a.example/hi/it/bus"));
    }
}
