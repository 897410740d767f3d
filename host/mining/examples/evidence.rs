//! Mines split documents in memory, and prints each pair with the evidence for its score.
//! `tests/bench/fit_score.py` fits the score's weights to that.
//!
//! `evidence DOCUMENTS.jsonl LINES.txt VECTORS.npy LANG,LANG...`, with vectors from `sangam embed`.

use std::collections::HashMap;
use std::{env, fs};

use anyhow::{Result, bail};
use sangam_mining::{Direction, MemoryPool, NewPage};
use sangam_sdk::Lang;

const NPY_HEADER_BYTES: usize = 128;

fn main() -> Result<()> {
    let [_, documents, lines, vectors, langs] = &env::args().collect::<Vec<_>>()[..] else {
        bail!("see the top of evidence.rs")
    };
    let langs = langs.split(',').map(str::parse).collect::<Result<Vec<Lang>, _>>()?;
    let lines = fs::read_to_string(lines)?;
    let values: Vec<f32> = fs::read(vectors)?[NPY_HEADER_BYTES..]
        .as_chunks()
        .0
        .iter()
        .map(|bytes| f32::from_le_bytes(*bytes))
        .collect();
    let vectors: HashMap<&str, &[f32]> =
        lines.lines().zip(values.chunks(values.len() / lines.lines().count())).collect();

    let page = |line| Ok(NewPage::new(&serde_json::from_str(line)?, &langs));
    let pages = fs::read_to_string(documents)?.lines().map(page).collect::<Result<_>>()?;
    let directions: Vec<_> =
        langs[1..].iter().map(|tgt| Direction { src: langs[0], tgt: *tgt }).collect();
    let mut pool = MemoryPool::default();
    pool.add(&directions, pages, |text| vectors[text].to_vec())?;
    for mut found in pool.pairs.into_values() {
        found.pair.other.insert("evidence".into(), serde_json::to_value(found.evidence)?);
        println!("{}", serde_json::to_string(&found.pair)?);
    }
    Ok(())
}
