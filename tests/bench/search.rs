//! Fills a store for `api.py` with pairs whose vectors are mixtures of real lines':
//! `search STORE LINES.txt PAIRS`.

use std::sync::Arc;

use anyhow::{Result, bail};
use sangam_mining::{Id, pooled};
use sangam_models::Device;
use sangam_models::encoder::{DEFAULT_MODEL, Encoder};
use sangam_sdk::{Lang, Pair};
use sangam_store::{EncoderId, Job, Location, Miner, Store};

fn main() -> Result<()> {
    let [_, dir, lines, count] = &Vec::from_iter(std::env::args())[..] else {
        bail!("see the top of search.rs")
    };
    let (text, count) = (std::fs::read_to_string(lines)?, count.parse::<usize>()?);
    let (lines, encoder) =
        (&Vec::from_iter(text.lines()), Encoder::load(DEFAULT_MODEL, Device::Auto)?);
    let targets: [Lang; 4] = ["hi".parse()?, "ta".parse()?, "sw".parse()?, "am".parse()?];
    let store = Store::open(&Location::Folder(dir.into()))?;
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
            let (id, score) = (Id::of([number.to_string()]), Some(1.0 - rng.f64().powi(8)));
            let pair = Pair { id: Some(id.to_string()), score, ..Pair::new(sides.0, sides.1) };
            (id, pooled(parts.map(|(weight, row)| (weight, &*real[row]))), pair)
        }));
        store.put_pairs(pairs.iter().map(|(id, vector, pair)| (*id, vector.clone(), pair)))?;
    }
    // The index is built from here on, and the store closes once it is.
    store.save_notes::<()>(&[])
}
