//! Verdicts and ratings, and the precision that they show.

use std::io::{BufWriter, Seek, Write};

use anyhow::Result;
use sangam_mining::Id;
use sangam_sdk::{Lang, Meta, Pair};
use sangam_store::{Review, Subject, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Explorer;
use super::http::{Refusal, Reply, require};
use super::overview::Langs;
use super::routes::Nothing;

const BANDS: [f64; 6] = [0.0, 0.3, 0.5, 0.7, 0.9, 1.0];

#[derive(Deserialize, JsonSchema)]
pub struct Judgement {
    id: Id,
    #[serde(flatten)]
    verdict: Verdict,
    /// The language of a correction's `src_text`. Default: the stored pair's source.
    src_lang: Option<Lang>,
    /// The pair was drawn by lot within its score band, as a list without `q` is.
    #[serde(default)]
    sampled: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rating {
    /// As it was listed.
    example: Meta,
    /// From 1 (very poor) to 5 (flawless).
    naturalness: u8,
    logic: u8,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Which {
    id: Id,
}

#[derive(Serialize, JsonSchema)]
pub struct Band {
    min_score: f64,
    /// The last band has its upper end too.
    max_score: f64,
    reviewed: u32,
    /// A pair that needed correcting was not right.
    right: u32,
    /// Wilson's, at 95%.
    interval: [f64; 2],
}

pub fn judge(
    explorer: &Explorer,
    Judgement { id, mut verdict, src_lang, sampled }: Judgement,
) -> Result<Review> {
    let earlier = explorer.store.reviews_by_id(&[id])?.pop().map(|review| review.subject);
    let (pair, sampled) = match (explorer.store.pair(id)?, earlier) {
        (_, Some(Subject::Pair { pair, sampled: was, .. })) => (pair, sampled || was),
        (Some(pair), _) => {
            (Box::new(Pair { src_alternatives: vec![], tgt_alternatives: vec![], ..pair }), sampled)
        }
        _ => return Err(Refusal::new(404, "there is no such pair; it may have been withdrawn")),
    };
    require(
        src_lang.is_none_or(|lang| [pair.src_lang, pair.tgt_lang].contains(&lang)),
        "src_lang is none of the pair's",
    )?;
    if src_lang.is_some_and(|lang| lang != pair.src_lang) {
        verdict.reverse();
    }
    if let Verdict::Correct { src_text, tgt_text } = &verdict {
        require(
            !src_text.trim().is_empty() && !tgt_text.trim().is_empty(),
            "a correction needs text on both sides",
        )?;
        if [src_text, tgt_text] == [&pair.src_text, &pair.tgt_text] {
            verdict = Verdict::Accept;
        }
    }
    save(explorer, id, Subject::Pair { pair, verdict, sampled })
}

pub fn rate(explorer: &Explorer, Rating { example, naturalness, logic }: Rating) -> Result<Review> {
    require(
        [naturalness, logic].iter().all(|own| (1..=5).contains(own)),
        "ratings are from 1 to 5",
    )?;
    save(explorer, super::examples::id(&example), Subject::Example { example, naturalness, logic })
}

pub fn take_back(explorer: &Explorer, which: Which) -> Result<Which> {
    explorer.store.review(which.id, None).map(|()| which)
}

pub fn export(explorer: &Explorer, _: Nothing) -> Result<Reply<'_>> {
    let mut out = BufWriter::new(tempfile::tempfile()?);
    explorer.store.reviews(|review| {
        writeln!(out, "{}", serde_json::to_string(&review)?)?;
        Ok(true)
    })?;
    out.rewind()?;
    Ok(Reply::File("reviews.jsonl".into(), out.into_inner()?))
}

pub fn precision(explorer: &Explorer, asked: Langs) -> Result<Vec<Band>> {
    let filter = asked.filter()?;
    let mut counts = [(0, 0); BANDS.len() - 1];
    explorer.store.reviews(|review| {
        if let Subject::Pair { pair, verdict, sampled: true } = review.subject
            && filter.has(&pair)
        {
            let band = BANDS[1..counts.len()].partition_point(|edge| Some(*edge) <= pair.score);
            counts[band] =
                (counts[band].0 + 1, counts[band].1 + u32::from(verdict == Verdict::Accept));
        }
        Ok(true)
    })?;
    let band = |(edges, (reviewed, right)): (&[f64], _)| Band {
        min_score: edges[0],
        max_score: edges[1],
        reviewed,
        right,
        interval: wilson(right, reviewed),
    };
    Ok(BANDS.windows(2).zip(counts).map(band).collect())
}

fn save(explorer: &Explorer, id: Id, subject: Subject) -> Result<Review> {
    let review = Review { id, reviewed_at: format!("{:.0}", jiff::Timestamp::now()), subject };
    explorer.store.review(id, Some(&review)).map(|()| review)
}

fn wilson(right: u32, count: u32) -> [f64; 2] {
    const Z: f64 = 1.96;
    let (right, count) = (f64::from(right), f64::from(count));
    let spread = Z * (right * (count - right) / count.max(1.0) + Z * Z / 4.0).sqrt();
    [-spread, spread]
        .map(|own| sangam_mining::shown((right + Z * Z / 2.0 + own) / (count + Z * Z)).abs())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_interval_holds_at_the_ends_too() {
        for (right, count, expected) in
            [(81, 263, [0.255, 0.366]), (0, 20, [0.0, 0.161]), (0, 0, [0.0, 1.0])]
        {
            assert_eq!(super::wilson(right, count), expected);
        }
    }
}
