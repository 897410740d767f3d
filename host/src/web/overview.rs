//! Counts: of the store's pairs and rejects, and of the run.

use std::collections::BTreeMap;

use anyhow::Result;
use sangam_mining::{DEFAULT_MIN_SCORE, Direction};
use sangam_sdk::Lang;
use sangam_store::PairFilter;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Explorer;
use super::pairs::Choice;
use super::routes::Nothing;
use crate::telemetry::live;

const BINS: u32 = 20;
const EXAMPLES: usize = 5;
const EXCERPT_BYTES: usize = 600;
const MAX_REJECTS: usize = 50_000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Langs {
    /// As for pairs.
    #[serde(default)]
    pub langs: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Stats {
    encoder: Option<String>,
    directions: Vec<Yield>,
    /// The pairs of `langs` in each twentieth of the scores.
    histogram: Vec<usize>,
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

#[derive(Default, Serialize, JsonSchema)]
pub struct Rejects {
    reasons: Vec<Reason>,
    /// False if there are over 50,000, of which so many were drawn by lot and counted.
    whole: bool,
}

#[derive(Default, Serialize, JsonSchema)]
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

pub fn stats(explorer: &Explorer, asked: Langs) -> Result<Stats> {
    let (store, filter) =
        (&explorer.store, Choice::new(&asked.langs, [None; 2], None, None)?.filter);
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
    let edge = |bin: u32| if bin == BINS { 2.0 } else { f64::from(bin) / f64::from(BINS) };
    let bin = |bin| {
        store.count_pairs(&PairFilter {
            min_score: edge(bin),
            below: Some(edge(bin + 1)),
            ..filter.clone()
        })
    };
    Ok(Stats {
        encoder: manifest.encoder.map(|own| own.name),
        directions: all.into_iter().map(count).collect::<Result<_>>()?,
        histogram: (0..BINS).map(bin).collect::<Result<_>>()?,
    })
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
    let (mut reasons, mut count) = (BTreeMap::<_, Reason>::new(), 0);
    explorer.store.rejects(None, None, |reject| {
        let own = reasons.entry((reject.stage, reject.reason)).or_default();
        if own.examples.len() < EXAMPLES {
            let record: serde_json::Value =
                serde_json::from_str(&reject.record).unwrap_or_default();
            let text = ["text", "html", "src_text"].iter().find_map(|key| record[key].as_str());
            let text = text.unwrap_or(&reject.record);
            let text = text[..text.floor_char_boundary(EXCERPT_BYTES)].to_owned();
            own.examples.push(Excerpt {
                source: reject.source,
                detail: reject.detail,
                lang: reject.lang,
                text,
            });
        }
        (own.count, count) = (own.count + 1, count + 1);
        Ok(count < MAX_REJECTS)
    })?;
    let mut reasons = Vec::from_iter(reasons.into_iter().map(|((stage, reason), own)| Reason {
        stage,
        reason,
        ..own
    }));
    reasons.sort_by_key(|own| std::cmp::Reverse(own.count));
    Ok(Rejects { reasons, whole: count < MAX_REJECTS })
}
