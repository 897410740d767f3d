//! How long a search by meaning takes among many pairs, with the encoder loaded.
//!
//! `search STORE LINES.txt PAIRS`. A store that is not there is filled first, with vectors that are
//! mixtures of the lines'. The lines are also the queries.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, bail};
use sangam_mining::{DEFAULT_MIN_SCORE, Id, pooled};
use sangam_models::Device;
use sangam_models::encoder::{DEFAULT_MODEL, Encoder};
use sangam_sdk::{Lang, Pair};
use sangam_store::{EncoderId, Job, Location, Miner, PairFilter, Reader, Store};

const QUERIES: usize = 300;

fn main() -> Result<()> {
    let [_, dir, lines, count] = &Vec::from_iter(std::env::args())[..] else {
        bail!("see the top of search.rs")
    };
    let (text, location) = (std::fs::read_to_string(lines)?, Location::Folder(dir.into()));
    let (lines, encoder) =
        (Vec::from_iter(text.lines()), Encoder::load(DEFAULT_MODEL, Device::Auto)?);
    let targets: [Lang; 4] = ["hi".parse()?, "ta".parse()?, "sw".parse()?, "am".parse()?];
    if !Path::new(dir).exists() {
        fill(Store::open(&location)?, &encoder, &lines, targets, count.parse()?)?;
    }
    let store = Reader::open(&location)?;
    for langs in [vec![], vec![Lang::ENGLISH, targets[0]]] {
        let filter = PairFilter { langs, min_score: DEFAULT_MIN_SCORE, ..PairFilter::default() };
        let mut times = Vec::new();
        for line in lines.iter().step_by(lines.len() / QUERIES) {
            let start = Instant::now();
            let found = store.search_pairs(&encoder.embed(&[line])?[0], &filter, 10)?;
            times.push(start.elapsed());
            assert_eq!(found.len(), 10);
        }
        times.sort();
        let (median, slow) = (times[times.len() / 2], times[times.len() * 95 / 100]);
        let among = store.count_pairs(&filter)?;
        println!("{among} pairs pass the filter: {median:.1?} at the median, {slow:.1?} at p95");
    }
    Ok(())
}

fn fill(
    store: Store,
    encoder: &Encoder,
    lines: &[&str],
    targets: [Lang; 4],
    count: usize,
) -> Result<()> {
    let (store, real, mut rng) =
        (Arc::new(store), encoder.embed(lines)?, fastrand::Rng::with_seed(1));
    let (name, fingerprint) = (encoder.name().into(), encoder.fingerprint().into());
    let id = EncoderId { name, fingerprint, dimensions: encoder.dimensions() };
    Miner::new(store.clone(), id, Job::default())?;
    for batch in Vec::from_iter(0..count).chunks(1000) {
        let pairs = Vec::from_iter(batch.iter().map(|number| {
            let [src, tgt] = [(); 2].map(|()| rng.usize(..lines.len()));
            let parts = [(1.0, src), (0.7, tgt), (0.5, rng.usize(..lines.len()))];
            let sides =
                ((Lang::ENGLISH, lines[src].into()), (targets[number % 4], lines[tgt].into()));
            let pair = Pair { score: Some(1.0 - rng.f64().powi(8)), ..Pair::new(sides.0, sides.1) };
            (
                Id::of([number.to_string()]),
                pooled(parts.map(|(weight, row)| (weight, &*real[row]))),
                pair,
            )
        }));
        store.put_pairs(pairs.iter().map(|(id, vector, pair)| (*id, vector.clone(), pair)))?;
    }
    // The index is built from here on, and the store closes once it is.
    store.save_notes::<()>(&[])
}
