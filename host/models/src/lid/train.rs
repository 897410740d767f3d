//! Fits a character model to each language's words.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use sangam_sdk::Lang;

use super::table::{Builder, ORDER};
use super::{ADDED, ALONE, MAGIC, fold, words};
use crate::ngram::{END, Estimate, START, estimate};

/// How many n-grams a language keeps, and how many where its script alone tells it.
const GRAMS: usize = 20_000;
const LONE_GRAMS: usize = 5_000;
/// A script with so many languages also gets two models of none, labelled `und_Latn` or the like. One
/// knows only pairs of letters, and wins on other languages. One has all of a keyboard's letters alike.
const CROWD: usize = 5;
const KEYBOARD: usize = 30;

/// The file of a model that knows these languages, either `alone` or besides the built-in ones.
pub fn train(sentences: &BTreeMap<Lang, Vec<String>>, alone: bool) -> Result<Vec<u8>> {
    ensure!(
        sentences.len() > usize::from(alone),
        "training needs text in two languages at least, or in one to add"
    );
    let mut file = [MAGIC, if alone { ALONE } else { ADDED }].concat();
    let mut builder = Builder::default();
    let mut add = |label: &str, model: &Estimate| {
        if builder.is_full() {
            std::mem::take(&mut builder).write(&mut file)?;
        }
        builder.add(label, model);
        anyhow::Ok(())
    };
    let mut crowds = BTreeMap::<&str, Vec<(Vec<char>, f64)>>::new();
    for (lang, own) in sentences {
        let mut counts = BTreeMap::<Vec<char>, f64>::new();
        for sentence in own {
            words(&fold(sentence)).for_each(|word| *counts.entry(word).or_default() += 1.0);
        }
        ensure!(!counts.is_empty(), "there is no text for {lang}");
        let counts = Vec::from_iter(counts);
        let neighbours = sentences.keys().filter(|other| other.script() == lang.script()).count();
        let is_lone =
            alone && neighbours == 1 && !["Hans", "Hant", "Jpan"].contains(&lang.script());
        add(lang.as_str(), &within(&counts, if is_lone { LONE_GRAMS } else { GRAMS }))?;
        if alone && neighbours >= CROWD {
            crowds
                .entry(lang.script())
                .or_default()
                .extend(counts.into_iter().map(|(word, _)| (word, 1.0)));
        }
    }
    for (script, words) in crowds {
        let (label, model) = (format!("und_{script}"), estimate(&words, &[1.0, 3.0]));
        add(&label, &model)?;
        let mut counts = BTreeMap::<char, usize>::new();
        let letters = words.iter().flat_map(|(word, _)| &word[1..word.len() - 1]);
        letters.for_each(|letter| *counts.entry(*letter).or_default() += 1);
        let mut letters = Vec::from_iter(counts.keys().copied());
        letters.sort_by_key(|letter| usize::MAX - counts[letter]);
        let typed = letters
            .chunks(5)
            .take(KEYBOARD / 5)
            .map(|word| ([&[START], word, &[END]].concat(), 100.0));
        add(&label, &estimate(&Vec::from_iter(typed), &[1.0]))?;
    }
    builder.write(&mut file)?;
    Ok(file)
}

/// Leaves out ever commoner n-grams, the long ones first, until no more than `most` are left.
fn within(words: &[(Vec<char>, f64)], most: usize) -> Estimate<'_> {
    let mut least: [f64; ORDER] = [0.01, 0.15, 0.5, 0.75, 1.0];
    loop {
        let model = estimate(words, &least);
        if model.grams.len() <= most {
            return model;
        }
        least =
            least.map(|count| count * (model.grams.len() as f64 / most as f64).sqrt().max(1.25));
    }
}
