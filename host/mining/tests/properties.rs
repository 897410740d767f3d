//! Seeded properties of the miner, on made-up crawls whose sentences have made-up vectors.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use sangam_mining::{DEFAULT_MIN_SCORE, Direction, Id, MemoryPool, NewPage, midway};
use sangam_sdk::{Document, Lang, Sentence};

/// A text is a language's letter and then the meanings that it holds, as words. Its vector is
/// theirs, with some noise of its own.
fn embed(text: &str) -> Vec<f32> {
    let random = |seed: &str| {
        let mut rng = Rng::with_seed(Id::of([seed]).0 as u64);
        midway([(0..128).map(|_| rng.f32() - 0.5).collect::<Vec<_>>().as_slice()])
    };
    let meaning = midway(
        text.split(' ')
            .map(|word| random(&word[1..]))
            .collect::<Vec<_>>()
            .iter()
            .map(Vec::as_slice),
    );
    midway([&*meaning, &meaning, &random(text), &random("all text")])
}

fn sentence(lang: &str, meanings: &[usize]) -> Sentence {
    let spell = |meaning: usize| {
        format!("{meaning:06}")
            .bytes()
            .map(|digit| char::from(digit + 49))
            .collect::<String>()
            .repeat(8)
    };
    let words: Vec<String> =
        meanings.iter().map(|meaning| format!("{}{}", &lang[..1], spell(*meaning))).collect();
    Sentence { text: words.join(" "), lang: lang.parse().ok() }
}

fn page(url: &str, sentences: Vec<Sentence>) -> Document {
    let mut document = Document::new(
        sentences.iter().map(|sentence| &*sentence.text).collect::<Vec<_>>().join(" "),
    );
    (document.sentences, document.origin.url) = (Some(sentences), Some(url.to_owned()));
    document
}

/// Twin pages with gaps, merged sentences and sentences that recur.
fn crawl(rng: &mut Rng, twins: usize) -> Vec<Document> {
    let mut pages = Vec::new();
    for twin in 0..twins {
        let meanings: Vec<usize> = (0..rng.usize(1..7))
            .map(|i| if rng.u8(..8) == 0 { rng.usize(..3) } else { 10 * (twin + 1) + i })
            .collect();
        for lang in ["en", "hi"] {
            let kept: Vec<usize> = meanings.iter().copied().filter(|_| rng.u8(..6) > 0).collect();
            let sentences =
                kept.chunks(rng.usize(2..9) / 8 + 1).map(|meanings| sentence(lang, meanings));
            pages.push(page(&format!("{lang}/{twin}"), sentences.collect()));
        }
    }
    pages
}

/// The pairs by their texts, each with its whole JSON.
fn mine(batches: &[&[Document]]) -> BTreeMap<(String, String), String> {
    let langs: [Lang; 2] = ["en", "hi"].map(|lang| lang.parse().unwrap());
    let mut pool = MemoryPool::default();
    for batch in batches {
        let pages = batch.iter().map(|page| NewPage::new(page, &langs)).collect();
        pool.add(&[Direction { src: langs[0], tgt: langs[1] }], pages, embed).unwrap();
        let members: Vec<_> = pool.pairs.values().flat_map(|found| &found.sentences).collect();
        let distinct: usize = pool
            .pairs
            .values()
            .map(|found| found.sentences.iter().collect::<BTreeSet<_>>().len())
            .sum();
        assert_eq!(
            members.iter().collect::<BTreeSet<_>>().len(),
            distinct,
            "a sentence is in two pairs"
        );
    }
    let pairs = pool
        .pairs
        .into_values()
        .map(|found| found.pair)
        .filter(|pair| pair.score >= Some(DEFAULT_MIN_SCORE));
    pairs
        .map(|pair| {
            ((pair.src_text.clone(), pair.tgt_text.clone()), serde_json::to_string(&pair).unwrap())
        })
        .collect()
}

/// With at most 64 sentences a side, every neighbour list is exact, and so must the result be.
#[test]
fn order_batching_and_replays_change_nothing() {
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let mut pages = crawl(&mut rng, 8);
        let batch = mine(&[&pages]);
        pages.extend_from_within(..4);
        rng.shuffle(&mut pages);
        assert_eq!(mine(&pages.chunks(rng.usize(1..5)).collect::<Vec<_>>()), batch, "seed {seed}");
    }
}

#[test]
fn a_larger_crawl_converges_to_the_batch_result() {
    let mut pages = crawl(&mut Rng::with_seed(1), 200);
    let batch = mine(&[&pages]);
    pages.sort_by_key(|page| page.origin.url.clone());
    let streamed = mine(&pages.chunks(5).collect::<Vec<_>>());
    let shared = batch.keys().filter(|texts| streamed.contains_key(texts)).count();
    assert!(
        batch.len() > 300 && shared * 100 >= 99 * (batch.len() + streamed.len() - shared),
        "{shared} of {}",
        batch.len()
    );
}

#[test]
fn a_better_partner_replaces_an_early_guess() {
    let english = page("en", vec![sentence("en", &[1, 2, 3, 4, 5, 6])]);
    let [near, exact] = [&[1, 2, 3, 4, 5][..], &[1, 2, 3, 4, 5, 6]]
        .map(|meanings| page("hi", vec![sentence("hi", meanings)]));
    let partners = |pairs: BTreeMap<(String, String), String>| {
        pairs.into_keys().map(|(_, hindi)| hindi).collect::<Vec<_>>()
    };
    let early = [english, near.clone()];
    assert_eq!(partners(mine(&[&early])), [near.text]);
    assert_eq!(partners(mine(&[&early, std::slice::from_ref(&exact)])), [exact.text]);
}

#[test]
fn sentences_are_merged_where_the_boundaries_differ() {
    let side = |lang, meanings: &[&[usize]]| {
        page(lang, meanings.iter().map(|meanings| sentence(lang, meanings)).collect())
    };
    let pairs =
        mine(&[&[side("en", &[&[1], &[2], &[3], &[4]]), side("hi", &[&[1], &[2, 3], &[4]])]]);
    assert!(pairs.contains_key(&(sentence("en", &[2, 3]).text, sentence("hi", &[2, 3]).text)));
    assert_eq!(pairs.len(), 3);
}

#[test]
fn a_shared_template_does_not_pair_different_articles() {
    // The articles have one meaning of five in common, as two on one topic might.
    let side = |lang, own: usize| {
        let menu = |meanings: std::ops::Range<usize>| {
            meanings.map(move |meaning| sentence(lang, &[meaning]))
        };
        let mut page = page(
            lang,
            menu(10..25)
                .chain([sentence(lang, &[1, own, own + 1, own + 2, own + 3])])
                .chain(menu(25..40))
                .collect(),
        );
        page.text = page
            .sentences
            .iter()
            .flatten()
            .map(|sentence| format!("{}\n", sentence.text))
            .collect();
        page
    };
    assert_eq!(mine(&[&[side("en", 100), side("hi", 200)]]).len(), 30);
}
