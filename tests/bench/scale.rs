//! Times the store and the miner without the encoder, as the store grows past exact search.
//!
//! `cargo run --release --example scale VECTORS.npy SENTENCES`, with vectors from `sangam embed`.
//! Each sentence is a page whose vector mixes real ones. One in ten has a translation, which comes
//! half the run later or earlier.

use std::sync::Arc;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Result, bail};
use sangam_mining::{DEFAULT_MIN_SCORE, Direction, NewPage, midway};
use sangam_sdk::{Document, Lang, Sentence};
use sangam_store::{EncoderId, Location, Miner, PairFilter, Store};

const DIMENSIONS: usize = 768;
const BATCH: usize = 500;

fn main() -> Result<()> {
    let [_, vectors, total] = &env::args().collect::<Vec<_>>()[..] else {
        bail!("see the top of scale.rs")
    };
    let total: usize = total.parse()?;
    let values: Vec<f32> = fs::read(vectors)?[128..]
        .as_chunks()
        .0
        .iter()
        .map(|bytes| f32::from_le_bytes(*bytes))
        .collect();
    let real: Vec<&[f32]> = values.chunks(DIMENSIONS).collect();
    let mixture = |seed: u64| {
        let mut rng = fastrand::Rng::with_seed(seed);
        let [a, b, c, d, e] = [(); 5].map(|()| real[rng.usize(..real.len())]);
        midway([&*(0..DIMENSIONS).map(|i| a[i] + b[i] + c[i] - d[i] - e[i]).collect::<Vec<_>>()])
    };
    // A text is its language and then its meaning's number.
    let embed = |text: &&str| {
        let meaning: u64 =
            text.rsplit(' ').next().and_then(|number| number.parse().ok()).expect("written below");
        let (shared, own) =
            (mixture(meaning), mixture(!meaning ^ u64::from(text.as_bytes()[0]) << 40));
        midway([&*shared, &shared, &shared, &own])
    };

    let langs: [Lang; 2] = ["en".parse()?, "hi".parse()?];
    let dir = tempfile::tempdir()?;
    let store = Arc::new(Store::open(&Location::Folder(dir.path().into()))?);
    let encoder =
        EncoderId { name: "mixtures".into(), fingerprint: "0".repeat(32), dimensions: DIMENSIONS };
    let miner = Miner::new(store.clone(), encoder, &[Direction { src: langs[0], tgt: langs[1] }])?;
    let page = |number: usize| {
        let (lang, index) = (langs[number % 2], number / 2);
        let meaning = match number % 2 {
            0 => index,
            _ if index % 10 == 0 => (index + total / 4) % (total / 2),
            _ => index + total,
        };
        let mut document =
            Document::new(format!("{}{meaning}", format!("{} ", lang.code()).repeat(20)));
        document.sentences = Some(vec![Sentence { text: document.text.clone(), lang: Some(lang) }]);
        NewPage::new(&document, &langs)
    };
    let step = total / 5;
    for from in (0..total).step_by(step) {
        let start = Instant::now();
        for first in (from..from + step).step_by(BATCH) {
            let pages: Vec<_> = (first..first + BATCH).map(page).collect();
            miner.embed(&pages, |texts| Ok(texts.iter().map(embed).collect()))?;
            miner.add(pages, &mut |_| Ok(()))?;
        }
        println!("up to {} sentences: {:.2?} each", from + step, start.elapsed() / step as u32);
    }

    let (mut right, mut wrong) = (0, 0);
    store.pairs(&PairFilter { langs: Vec::new(), min_score: DEFAULT_MIN_SCORE }, |pair| {
        *if pair.src_text.rsplit(' ').next() == pair.tgt_text.rsplit(' ').next() {
            &mut right
        } else {
            &mut wrong
        } += 1;
        Ok(true)
    })?;
    println!("{right} of {} planted pairs, and {wrong} others", total / 20);
    Ok(())
}
