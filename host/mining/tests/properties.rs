//! Seeded properties of the miner, on made-up crawls whose sentences have made-up vectors.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use sangam_mining::{
    Batch, DEFAULT_MIN_SCORE, Direction, Id, LOTS, MemoryPool, NewPage, Rules, STORED_MIN_SCORE,
    Split, Unit, midway, pooled,
};
use sangam_sdk::{Document, Lang, Pair, Sentence};

/// A text is a language's letter and then the meanings that it holds, as words. Its vector is
/// theirs, with some noise of its own, and its sketch has more.
fn embed(unit: Unit, text: &str) -> Vec<f32> {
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
    let vector = midway([&*meaning, &meaning, &random(text), &random("all text")]);
    let blur = random(&format!("sketch of {text}"));
    if unit == Unit::Sketch { midway([&*vector, &vector, &vector, &blur]) } else { vector }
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

fn rules() -> (Rules, [Lang; 2]) {
    let [src, tgt] = ["en", "hi"].map(|lang| lang.parse().unwrap());
    (Rules { directions: vec![Direction { src, tgt }], ..Rules::default() }, [src, tgt])
}

fn pool(batches: &[&[Document]]) -> MemoryPool {
    fill(MemoryPool::default(), &rules().0, batches)
}

fn fill(mut pool: MemoryPool, rules: &Rules, batches: &[&[Document]]) -> MemoryPool {
    let langs = [rules.directions[0].src, rules.directions[0].tgt];
    for batch in batches {
        let pages =
            batch.iter().flat_map(|page| NewPage::new(page, &langs, &rules.scope)).collect();
        pool.add(rules, Batch { pages, ..Batch::default() }, embed).unwrap();
        let own = pool.pairs.values().map(|found| BTreeSet::from_iter(&found.sentences));
        let members: Vec<_> = own.flatten().collect();
        assert_eq!(
            BTreeSet::from_iter(&members).len(),
            members.len(),
            "a sentence is in two pairs"
        );
    }
    pool
}

/// The pairs by their texts, each with its whole JSON but the lots, which go by arrival.
fn pairs(pool: &MemoryPool) -> BTreeMap<(String, String), String> {
    let pairs = pool.pairs.values().map(|found| Pair { lots: Vec::new(), ..found.pair.clone() });
    let listed = pairs.filter(|pair| pair.score >= Some(DEFAULT_MIN_SCORE));
    let json = |pair: &Pair| serde_json::to_string(pair).unwrap();
    listed.map(|pair| ((pair.src_text.clone(), pair.tgt_text.clone()), json(&pair))).collect()
}

fn mine(batches: &[&[Document]]) -> BTreeMap<(String, String), String> {
    pairs(&pool(batches))
}

#[track_caller]
fn assert_same(one: &MemoryPool, other: &MemoryPool, seed: u64) {
    assert_eq!(pairs(one), pairs(other), "seed {seed}");
    let searched = if one.count_vectors(Unit::Sketch) > 0 { Unit::Sketch } else { Unit::Sentence };
    for unit in [searched, Unit::Page] {
        assert_eq!(one.count_vectors(unit), other.count_vectors(unit), "seed {seed}");
    }
    let documents = |pool: &MemoryPool| serde_json::to_value(&pool.documents).unwrap();
    assert_eq!(documents(one), documents(other), "seed {seed}");
}

/// With at most 64 sentences a side, every neighbour list is exact, and so must the result be.
#[test]
fn order_batching_and_replays_change_nothing() {
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let mut pages = crawl(&mut rng, 8);
        let batch = pool(&[&pages]);
        pages.extend_from_within(..4);
        rng.shuffle(&mut pages);
        assert_same(&pool(&Vec::from_iter(pages.chunks(rng.usize(1..5)))), &batch, seed);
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

#[test]
fn splits_share_no_sentence_and_move_none() {
    for seed in 0..20 {
        let mut rng = Rng::with_seed(seed);
        let mut pages = crawl(&mut rng, 8);
        rng.shuffle(&mut pages);
        let mut parts = BTreeMap::new();
        for count in 1..=pages.len() {
            for found in pool(&Vec::from_iter(pages[..count].chunks(1))).pairs.into_values() {
                let Some(split) = Split::of(&found.pair.lots, LOTS / 3) else { continue };
                for (_, id) in found.sentences {
                    assert_eq!(*parts.entry(id).or_insert(split), split, "seed {seed}");
                }
            }
        }
        assert!(!parts.is_empty());
    }
}

#[test]
fn a_page_pairs_with_its_translation_and_not_with_one_that_quotes_it() {
    let side = |url, lang, meanings: &[usize]| {
        page(url, meanings.iter().map(|meaning| sentence(lang, &[*meaning])).collect())
    };
    let pool = pool(&[&[
        side("a", "en", &[1, 2, 3, 4, 5, 6]),
        side("b", "hi", &[1, 2, 3, 5, 6]),
        side("c", "hi", &[11, 2, 3, 14, 15, 16]),
    ]]);
    let [pair] = &Vec::from_iter(pool.documents.into_values())[..] else { panic!("not one") };
    assert_eq!((pair.tgt_url.as_deref(), pair.coefficient), (Some("b"), 0.909));
    let chunks = Vec::from_iter(pair.alignment.iter().map(|chunk| (chunk.src[0], chunk.tgt[0])));
    assert_eq!(chunks, [(0, 0), (1, 1), (2, 2), (4, 3), (5, 4)]);
}

#[test]
fn unrelated_pools_give_next_to_nothing() {
    let side = |lang, first: usize| {
        let sentences = move |at| (at..at + 5).map(|meaning| sentence(lang, &[meaning])).collect();
        (first..first + 300).step_by(5).map(move |at| page(&format!("site/{at}"), sentences(at)))
    };
    assert!(mine(&[&Vec::from_iter(side("en", 0).chain(side("hi", 1000)))]).len() <= 1);
}

#[test]
fn a_language_that_is_known_to_be_read_badly_gives_more_pairs_and_few_wrong_ones() {
    let mut pages = Vec::new();
    for twin in 0..60 {
        // A third of them translates nothing.
        for (lang, first) in [("en", 10 * twin), ("hi", 10 * twin + 5 * usize::from(twin % 3 == 0))]
        {
            let sentences = (first..first + 5).map(|meaning| sentence(lang, &[meaning]));
            pages.push(page(&format!("site/{}", pages.len()), sentences.collect()));
        }
    }
    let blurred = |unit, text: &str| {
        let blur = if text.starts_with('h') { 1.3 } else { 0.0 };
        let noise = embed(unit, &format!(".{}", Id::of([text])));
        pooled([(1.0, &*embed(unit, text)), (blur, &*noise)])
    };
    let [unknown, known] = [None, Some(0.5)].map(|usual| {
        let ((mut rules, langs), mut pool) = (rules(), MemoryPool::default());
        rules.usual_cosines.extend(usual.map(|cosine| (langs[1], cosine)));
        let pages = pages.iter().flat_map(|page| NewPage::new(page, &langs, &rules.scope));
        pool.add(&rules, Batch { pages: pages.collect(), ..Batch::default() }, blurred).unwrap();
        let (right, wrong): (Vec<_>, Vec<_>) =
            pairs(&pool).into_keys().partition(|(src, tgt)| src[1..] == tgt[1..]);
        assert!(wrong.len() <= 4, "{wrong:?}");
        right.len()
    });
    assert!(known >= 190 && unknown < 180, "{known} and {unknown} of 200");
}

#[test]
fn only_the_latest_version_of_a_page_counts_in_any_order() {
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let (mut all, mut latest) = (Vec::new(), BTreeMap::new());
        for day in 1..4 {
            for mut page in crawl(&mut rng, 6) {
                if rng.u8(..3) > 0 && !page.text.is_empty() {
                    page.origin.fetched_at = Some(format!("2026-06-0{day}"));
                    latest.insert(page.origin.url.clone(), page.clone());
                    all.push(page);
                }
            }
        }
        all.extend_from_within(..6);
        rng.shuffle(&mut all);
        let streamed = pool(&Vec::from_iter(all.chunks(rng.usize(1..9))));
        assert_same(&streamed, &pool(&[&Vec::from_iter(latest.into_values())]), seed);
    }
}

#[test]
fn forgetting_pages_leaves_what_the_others_alone_give() {
    let (rules, langs) = rules();
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let mut pages = crawl(&mut rng, 8);
        rng.shuffle(&mut pages);
        let mut mined = pool(&Vec::from_iter(pages.chunks(3)));
        let (forgotten, kept) = pages.split_at(rng.usize(..=pages.len()));
        for pages in forgotten.chunks(rng.usize(1..5)) {
            let pages = pages.iter().flat_map(|page| NewPage::new(page, &langs, &rules.scope));
            let forget_pages = pages.map(|page| page.id).collect();
            mined.add(&rules, Batch { forget_pages, ..Batch::default() }, embed).unwrap();
        }
        assert_same(&mined, &pool(&[kept]), seed);
    }
}

#[test]
fn without_times_a_revision_replaces_and_a_further_part_does_not() {
    let side = |lang, meanings: &[usize]| {
        page(lang, meanings.iter().map(|meaning| sentence(lang, &[*meaning])).collect())
    };
    let (old, new, part) = (side("hi", &[1, 2, 3]), side("hi", &[1, 2, 4]), side("hi", &[5]));
    let pages = [side("en", &[1, 2, 3, 4, 5]), old.clone(), new, part, old];
    let found = BTreeSet::from_iter(
        mine(&Vec::from_iter(pages.chunks(1))).into_keys().map(|(_, hindi)| hindi),
    );
    assert_eq!(found, [1, 2, 4, 5].map(|meaning| sentence("hi", &[meaning]).text).into());
}

fn sketched(batches: &[&[Document]]) -> (MemoryPool, Rules) {
    let (mut rules, mut pool) = (rules().0, MemoryPool::default());
    (rules.sketched, pool.floor) = (rules.directions.clone(), STORED_MIN_SCORE);
    (fill(pool, &rules, batches), rules)
}

#[test]
fn with_sketches_too_neither_order_nor_what_was_forgotten_matters() {
    for seed in 0..100 {
        let mut rng = Rng::with_seed(seed);
        let mut pages = crawl(&mut rng, 8);
        rng.shuffle(&mut pages);
        let (mut streamed, rules) = sketched(&Vec::from_iter(pages.chunks(rng.usize(1..5))));
        assert_same(&streamed, &sketched(&[&pages]).0, seed);

        let (forgotten, kept) = pages.split_at(rng.usize(..pages.len()));
        let gone =
            forgotten.iter().flat_map(|page| NewPage::new(page, &self::rules().1, &rules.scope));
        let forget_pages = gone.map(|page| page.id).collect();
        streamed.add(&rules, Batch { forget_pages, ..Batch::default() }, embed).unwrap();
        assert_same(&streamed, &sketched(&[kept]).0, seed);
    }
}

#[test]
fn sketches_find_the_pairs_with_their_true_cosines_and_spare_most_vectors() {
    let line = |lang, meaning| page(&format!("{lang}/{meaning}"), vec![sentence(lang, &[meaning])]);
    let english = (0..300).map(|meaning| line("en", meaning));
    let pages = Vec::from_iter(english.chain((280..580).map(|meaning| line("hi", meaning))));
    let cosines = |pool: &MemoryPool| {
        let listed = pool.pairs.iter().filter(|(_, own)| own.pair.score >= Some(DEFAULT_MIN_SCORE));
        Vec::from_iter(listed.map(|(id, own)| (*id, own.pair.cosine)))
    };
    let quick = sketched(&[&pages]).0;
    assert_eq!((cosines(&quick).len(), cosines(&quick)), (20, cosines(&pool(&[&pages]))));
    assert!(quick.count_vectors(Unit::Sentence) < pages.len() / 2);
}
