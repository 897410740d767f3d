//! Rows that join pairs through a sentence that they share.
//!
//! A sentence brings only its best translation in each language, so m and n translations give one
//! pivoted pair, and m - 1 paraphrases.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use sangam_mining::{Id, shown, text};
use sangam_sdk::{Lang, Meta, Pair};
use sangam_store::{PairFilter, Reader};
use sangam_text::SYNTHETIC;
use serde_json::Value;

use super::groups::Groups;
use super::{MultiWay, Row};

pub const PIVOT_TEXT: &str = "pivot_text";

/// Takes a row, and says whether it wants more.
pub type Each<'a> = &'a mut dyn FnMut(Row) -> Result<bool>;

/// Pairs between `filter`'s languages, or between all but `pivot` if it has none.
pub fn pivots(store: &Reader, filter: &PairFilter, pivot: Lang, each: Each) -> Result<()> {
    let is_wanted = |langs: [Lang; 2]| match &filter.langs[..] {
        [] => true,
        [one] => langs.contains(one),
        all => langs.iter().all(|lang| all.contains(lang)),
    };
    let rank = |pair: &Pair| {
        filter.langs.iter().position(|lang| *lang == pair.tgt_lang).unwrap_or(usize::MAX)
    };
    let mut joined = Groups::default();
    through(store, filter, pivot)?.drain(&mut |_, pairs| {
        let mut best: Vec<Pair> = best_by_lang(pairs).into_values().collect();
        best.sort_by_key(rank);
        for (at, src) in best.iter().enumerate() {
            for tgt in best[at + 1..].iter().filter(|tgt| is_wanted([src.tgt_lang, tgt.tgt_lang])) {
                join(src, tgt, "pivoted", filter, &mut joined)?;
            }
        }
        Ok(true)
    })?;
    once_each(joined, each)
}

/// A row for each sentence of the first language that has a translation in any of the others.
pub fn multi_way(store: &Reader, filter: &PairFilter, placeholder: &str, each: Each) -> Result<()> {
    let pivot = filter.langs[0];
    let rows = through(store, filter, pivot)?.drain(&mut |id, pairs| {
        let best = best_by_lang(pairs);
        let (pairs, first) = (best.values(), best.values().next().expect("no group is empty"));
        let text = |lang: &Lang| match best.get(lang) {
            _ if *lang == pivot => &first.src_text,
            pair => pair.map_or(placeholder, |pair| &pair.tgt_text),
        };
        let urls = pairs.clone().map(|pair| (pair.tgt_lang, pair.tgt_url.clone()));
        each(Row::MultiWay(MultiWay {
            id,
            texts: filter.langs.iter().map(|lang| (lang.to_string(), text(lang).into())).collect(),
            urls: urls.chain([(pivot, first.src_url.clone())]).collect(),
            score: pairs.clone().filter_map(|pair| pair.score).fold(1.0, f64::min),
            method: "pivoted",
            models: union(pairs.clone().map(|pair| &pair.models)),
            found_at: pairs.clone().filter_map(|pair| pair.found_at.clone()).max(),
            lots: union(pairs.clone().map(|pair| &pair.lots)),
            other: synthetic(pairs).into_iter().collect(),
        }))
    });
    rows.map(drop)
}

/// Sentences of one language, of `filter`'s if it has any, that share a translation.
pub fn paraphrases(store: &Reader, filter: &PairFilter, each: Each) -> Result<()> {
    let mut groups = Groups::default();
    let all = PairFilter { min_score: filter.min_score, ..PairFilter::default() };
    store.pairs(&all, |mut pair| {
        for _ in 0..2 {
            pair.reverse();
            if filter.langs.is_empty() || filter.langs.contains(&pair.tgt_lang) {
                groups.add(key(&pair, pair.tgt_lang.as_str()), &pair)?;
            }
        }
        Ok(true)
    })?;
    let mut joined = Groups::default();
    groups.drain(&mut |_, mut pairs| {
        pairs.sort_by(|a, b| rank(b, a));
        let others = pairs.iter().flat_map(|pair| {
            pair.tgt_alternatives.iter().map(|other| Pair {
                tgt_text: other.text.clone(),
                tgt_url: other.url.clone(),
                tgt_fetched_at: None,
                tgt_meta: Meta::new(),
                score: Some(other.score),
                ..pair.clone()
            })
        });
        let mut seen = BTreeSet::new();
        let all = pairs.iter().cloned().chain(others);
        let mut distinct = all.filter(|pair| seen.insert(text::folded(&pair.tgt_text)));
        let best = distinct.next().expect("no group is empty");
        distinct.try_for_each(|other| join(&best, &other, "paraphrase", filter, &mut joined))?;
        Ok(true)
    })?;
    once_each(joined, each)
}

/// The pairs that may join through `pivot`, with that as their source, by its text.
fn through(store: &Reader, filter: &PairFilter, pivot: Lang) -> Result<Groups> {
    let langs = match filter.langs.len() {
        0 | 1 => vec![pivot],
        _ => [&filter.langs[..], &[pivot]].concat(),
    };
    let mut groups = Groups::default();
    store.pairs(
        &PairFilter { langs, min_score: filter.min_score, ..PairFilter::default() },
        |mut pair| {
            if pair.tgt_lang == pivot {
                pair.reverse();
            }
            if pair.src_lang == pivot {
                groups.add(key(&pair, ""), &pair)?;
            }
            Ok(true)
        },
    )?;
    Ok(groups)
}

fn key(pair: &Pair, salt: &str) -> Id {
    Id::of(["pivot", pair.src_lang.as_str(), &text::single_spaced(&pair.src_text), salt])
}

fn rank(a: &Pair, b: &Pair) -> std::cmp::Ordering {
    let score = |pair: &Pair| pair.score.unwrap_or_default();
    a.trusted.cmp(&b.trusted).then(score(a).total_cmp(&score(b)))
}

fn best_by_lang(mut pairs: Vec<Pair>) -> BTreeMap<Lang, Pair> {
    pairs.sort_by(rank);
    // The last of each language stays.
    pairs.into_iter().map(|pair| (pair.tgt_lang, pair)).collect()
}

/// Adds the pair of the two's targets to `joined`, unless it is a copy or too doubtful.
fn join(
    src: &Pair,
    tgt: &Pair,
    method: &str,
    filter: &PairFilter,
    joined: &mut Groups,
) -> Result<()> {
    let legs = [src, tgt];
    let chance = |pair: &Pair| if pair.trusted { 1.0 } else { pair.score.unwrap_or_default() };
    if chance(src) * chance(tgt) < filter.min_score
        || text::folded(&src.tgt_text) == text::folded(&tgt.tgt_text)
    {
        return Ok(());
    }
    let mut sides = legs.map(|pair| format!("{} {}", pair.tgt_lang, pair.tgt_text));
    sides.sort();
    let id = Id::of([method, &sides[0], &sides[1]]);
    let pivot = [("pivot_lang", src.src_lang.as_str()), (PIVOT_TEXT, &src.src_text)];
    let mut pair = Pair {
        id: Some(id.to_string()),
        src_url: src.tgt_url.clone(),
        tgt_url: tgt.tgt_url.clone(),
        score: Some(shown(legs.iter().filter_map(|pair| pair.score).product::<f64>())),
        method: method.to_owned(),
        models: union(legs.map(|pair| &pair.models)),
        src_fetched_at: src.tgt_fetched_at.clone(),
        tgt_fetched_at: tgt.tgt_fetched_at.clone(),
        src_meta: src.tgt_meta.clone(),
        tgt_meta: tgt.tgt_meta.clone(),
        trusted: src.trusted && tgt.trusted,
        found_at: src.found_at.clone().max(tgt.found_at.clone()),
        lots: union(legs.map(|pair| &pair.lots)),
        other: pivot.into_iter().map(|(key, value)| (key.to_owned(), value.into())).collect(),
        ..Pair::new((src.tgt_lang, src.tgt_text.clone()), (tgt.tgt_lang, tgt.tgt_text.clone()))
    };
    pair.other.extend(synthetic(legs));
    joined.add(id, &pair)
}

/// Two sentences can be joined through several others.
fn once_each(joined: Groups, each: Each) -> Result<()> {
    let best = |pairs: Vec<Pair>| pairs.into_iter().max_by(rank).expect("no group is empty");
    joined.drain(&mut |_, pairs| each(Row::Pair(best(pairs)))).map(drop)
}

/// The entry that lists the languages in which any of `pairs` is a machine's.
fn synthetic<'a>(pairs: impl IntoIterator<Item = &'a Pair>) -> Option<(String, Value)> {
    let lists = pairs.into_iter().filter_map(|pair| pair.other.get(SYNTHETIC)?.as_array());
    let langs = BTreeSet::from_iter(lists.flatten().filter_map(Value::as_str));
    (!langs.is_empty()).then(|| (SYNTHETIC.to_owned(), Value::from_iter(langs)))
}

fn union<'a, T: Ord + Clone + 'a>(lists: impl IntoIterator<Item = &'a Vec<T>>) -> Vec<T> {
    Vec::from_iter(lists.into_iter().flatten().cloned().collect::<BTreeSet<_>>())
}
