//! Mines split documents and scores given pairs in memory, and prints each pair with the evidence
//! for its score. `tests/bench/fit_score.py` fits the score's weights to that.
//!
//! `evidence RECORDS.jsonl LINES.txt VECTORS.f32 LANG,LANG...`, with a row of floats for each line.

use std::collections::HashMap;
use std::{env, fs};

use anyhow::{Result, bail};
use sangam_mining::{Batch, Direction, MemoryPool, NewPage, NewPair, Rules};
use sangam_sdk::Lang;

fn main() -> Result<()> {
    let [_, records, lines, vectors, langs] = &env::args().collect::<Vec<_>>()[..] else {
        bail!("see the top of evidence.rs")
    };
    let langs = langs.split(',').map(str::parse).collect::<Result<Vec<Lang>, _>>()?;
    let lines = fs::read_to_string(lines)?;
    let values: Vec<f32> =
        fs::read(vectors)?.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
    let vectors: HashMap<&str, &[f32]> =
        lines.lines().zip(values.chunks(values.len() / lines.lines().count())).collect();

    let directions: Vec<_> =
        langs[1..].iter().map(|tgt| Direction { src: langs[0], tgt: *tgt }).collect();
    let table = include_str!("../../models/assets/labse-cosines.tsv").lines();
    let row = |(tag, cosine): (&str, &str)| Some((tag.parse().ok()?, cosine.parse().ok()?));
    let usual_cosines = table.filter_map(|line| row(line.split_once('\t')?)).collect();
    let rules =
        Rules { imports: directions.clone(), directions, usual_cosines, ..Rules::default() };
    let mut batch = Batch::default();
    for line in fs::read_to_string(records)?.lines() {
        match serde_json::from_str(line) {
            Ok(pair) => batch.bitext.extend(NewPair::new(pair)),
            Err(_) => {
                batch.pages.extend(NewPage::new(&serde_json::from_str(line)?, &langs, &rules.scope))
            }
        }
    }
    let mut pool = MemoryPool::default();
    pool.add(&rules, batch, |_, text| vectors[text].to_vec())?;
    for mut found in pool.pairs.into_values() {
        found.pair.other.insert("evidence".into(), serde_json::to_value(found.evidence)?);
        println!("{}", serde_json::to_string(&found.pair)?);
    }
    Ok(())
}
