//! Counts: of the store's pairs and rejects, and of the run.

use std::collections::BTreeMap;

use anyhow::Result;
use sangam_mining::{DEFAULT_MIN_SCORE, Direction};
use sangam_sdk::Lang;
use sangam_store::PairFilter;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Explorer;
use super::routes::Nothing;
use crate::telemetry::live;

const BINS: u32 = 20;
const EXAMPLES: usize = 5;
const EXCERPT_BYTES: usize = 600;
/// What one request reads of the rejects.
const MAX_BYTES: usize = 16 << 20;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Langs {
    /// As for pairs.
    #[serde(default)]
    langs: String,
}

impl Langs {
    pub fn filter(&self) -> Result<PairFilter> {
        super::pairs::filter(&self.langs, [None; 2], None, None)
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Stats {
    encoder: Option<String>,
    directions: Vec<Yield>,
}

#[derive(Serialize, JsonSchema)]
pub struct Scores {
    /// The pairs in each twentieth of the scores.
    histogram: Vec<usize>,
    /// Those that a cut below each twentieth keeps. Trusted pairs pass any cut.
    kept: Vec<usize>,
}

#[derive(Serialize, JsonSchema)]
pub struct Yield {
    src_lang: Lang,
    tgt_lang: Lang,
    /// From the default cut on, and below it.
    pairs: usize,
    doubtful: usize,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Pipeline {
    pub name: String,
    pub nodes: Vec<Node>,
    /// Uncommitted messages in this host's partitions, by topic.
    pub lag: BTreeMap<String, i64>,
}

/// A source, stage or sink.
#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct Node {
    pub name: String,
    pub inputs: Vec<String>,
    /// Records that it has dealt with, and that are there now.
    pub done: u64,
    pub waiting: i64,
}

#[derive(Serialize, JsonSchema)]
pub struct Rejects {
    reasons: Vec<Reason>,
    /// False if there are rarer reasons, which the sample of rejects that was read lacks.
    whole: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Reason {
    stage: String,
    reason: String,
    count: usize,
    examples: Vec<Excerpt>,
}

#[derive(Serialize, JsonSchema)]
pub struct Excerpt {
    source: String,
    detail: String,
    lang: Option<Lang>,
    /// The start of the record's text, or else of the record.
    text: String,
}

pub fn stats(explorer: &Explorer, _: Nothing) -> Result<Stats> {
    let store = &explorer.store;
    let manifest = store.manifest()?;
    let mut all = manifest.rules.directions.clone();
    all.extend(
        manifest
            .rules
            .imports
            .iter()
            .filter(|own| !manifest.rules.directions.iter().any(|old| old.is_like(**own))),
    );
    let count = |Direction { src, tgt }| {
        let count = |min_score| {
            store.count_pairs(&PairFilter {
                langs: vec![src, tgt],
                min_score,
                ..PairFilter::default()
            })
        };
        let pairs = count(DEFAULT_MIN_SCORE)?;
        Ok(Yield {
            src_lang: src,
            tgt_lang: tgt,
            pairs,
            doubtful: count(0.0)?.saturating_sub(pairs),
        })
    };
    let directions = all.into_iter().map(count).collect::<Result<_>>()?;
    Ok(Stats { encoder: manifest.encoder.map(|own| own.name), directions })
}

pub fn scores(explorer: &Explorer, asked: Langs) -> Result<Scores> {
    let (store, filter) = (&explorer.store, asked.filter()?);
    let edge = |bin: u32| if bin == BINS { 2.0 } else { f64::from(bin) / f64::from(BINS) };
    let count = |bin, below| {
        store.count_pairs(&PairFilter { min_score: edge(bin), below, ..filter.clone() })
    };
    let histogram =
        (0..BINS).map(|bin| count(bin, Some(edge(bin + 1)))).collect::<Result<Vec<_>>>()?;
    let may_trust = !store.manifest()?.rules.imports.is_empty();
    let kept =
        |bin| if may_trust { count(bin, None) } else { Ok(histogram[bin as usize..].iter().sum()) };
    Ok(Scores { kept: (0..BINS).map(kept).collect::<Result<_>>()?, histogram })
}

pub fn pipeline(explorer: &Explorer, _: Nothing) -> Result<Option<Pipeline>> {
    Ok(explorer.pipeline.clone().map(|mut pipeline| {
        let live = live::counts();
        for node in &mut pipeline.nodes {
            (node.done, node.waiting) = live.steps.get(&node.name).copied().unwrap_or_default();
        }
        Pipeline { lag: live.lag, ..pipeline }
    }))
}

pub fn rejects(explorer: &Explorer, _: Nothing) -> Result<Rejects> {
    let (store, mut found, mut bytes) = (&explorer.store, BTreeMap::<_, Vec<_>>::new(), 0);
    store.rejects(None, None, |reject| {
        let own = found.entry((reject.stage, reject.reason)).or_default();
        if own.len() < EXAMPLES {
            let record: serde_json::Value =
                serde_json::from_str(&reject.record).unwrap_or_default();
            let text = ["text", "html", "src_text"].iter().find_map(|key| record[key].as_str());
            let text = text.unwrap_or(&reject.record);
            let text = text[..text.floor_char_boundary(EXCERPT_BYTES)].to_owned();
            own.push(Excerpt {
                source: reject.source,
                detail: reject.detail,
                lang: reject.lang,
                text,
            });
        }
        bytes += reject.record.len() + EXCERPT_BYTES;
        Ok(bytes < MAX_BYTES)
    })?;
    let mut reasons = Vec::new();
    for ((stage, reason), examples) in found {
        let count = store.count_rejects(Some(&stage), Some(&reason))?;
        reasons.push(Reason { stage, reason, count, examples });
    }
    reasons.sort_by_key(|own| std::cmp::Reverse(own.count));
    let counted: usize = reasons.iter().map(|own| own.count).sum();
    Ok(Rejects { reasons, whole: bytes < MAX_BYTES || counted >= store.count_rejects(None, None)? })
}
