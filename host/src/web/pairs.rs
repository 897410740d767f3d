//! Listing, searching and exporting pairs.

use std::collections::HashMap;

use anyhow::Result;
use clap::ValueEnum;
use sangam_mining::{DEFAULT_MIN_SCORE, DocumentPair, Id, Source};
use sangam_sdk::{Lang, Pair};
use sangam_store::{PairFilter, Review, Subject, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Explorer;
use super::http::{Refusal, Reply, require};
use crate::export::{self, Format, Row, Shape};

const MAX_LIMIT: usize = 1000;
/// A site is not indexed, so one request looks at so many pairs for it, and then gives a cursor.
const MAX_SCANNED: usize = 20_000;

/// The operation's own parameters, and those that choose pairs. `serde(flatten)` would lose the
/// types of a query's values.
macro_rules! choosing {
    ($name:ident { $($own:tt)* }) => {
        #[derive(serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            /// As `en,hi`: pairs between these, with the first as source. Or one: all that have it.
            #[serde(default)]
            langs: String,
            /// From 0 to 1. Default: 0.5.
            min_score: Option<f64>,
            /// Only scores below this.
            below: Option<f64>,
            /// A host, with its subdomains, on either side.
            site: Option<String>,
            /// Such as `mined` or `imported`.
            method: Option<String>,
            $($own)*
        }

        impl $name {
            fn filter(&self) -> anyhow::Result<sangam_store::PairFilter> {
                let (site, method) = (self.site.as_deref(), self.method.clone());
                $crate::web::pairs::filter(&self.langs, [self.min_score, self.below], site, method)
            }
        }
    };
}
pub(super) use choosing;

choosing!(List {
    /// Search by the meaning of this text, in any language. It reaches the nearest 1,000.
    q: Option<String>,
    /// Leave out those with a verdict.
    #[serde(default)]
    unreviewed: bool,
    /// The `next` of the page before.
    cursor: Option<String>,
    /// Up to 1,000. Default: 20.
    limit: Option<usize>,
});

choosing!(Export {
    /// `jsonl` (the default), `tsv`, `tmx` or `parquet`.
    format: Option<String>,
    /// The accepted and corrected pairs, whatever their score.
    #[serde(default)]
    gold: bool,
});

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Documents {
    #[serde(default)]
    langs: String,
    min_score: Option<f64>,
    cursor: Option<Id>,
    /// Up to 50. Default: 10.
    limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "PageOf{T}")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The cursor of the next page. A page may be short, or empty, and still have one.
    pub next: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Listed {
    #[serde(flatten)]
    pair: Pair,
    review: Option<Verdict>,
}

pub fn list(explorer: &Explorer, asked: List) -> Result<Page<Listed>> {
    let (filter, limit) = (asked.filter()?, limit(asked.limit, 20, MAX_LIMIT)?);
    let listed = |pairs: Vec<Pair>| -> Result<Vec<Listed>> {
        let ids = Vec::from_iter(pairs.iter().filter_map(|pair| pair.id.as_ref()?.parse().ok()));
        let reviews = explorer.store.reviews_by_id(&ids)?.into_iter();
        let mut reviews =
            HashMap::<_, _>::from_iter(reviews.map(|own| (Some(own.id.to_string()), own)));
        let listed = pairs.into_iter().map(|pair| {
            let review = reviews.remove(&pair.id).and_then(|review| verdict_as(review, &filter));
            Listed { pair: filter.orient(pair), review }
        });
        Ok(listed.filter(|own| !asked.unreviewed || own.review.is_none()).collect())
    };
    if let Some(text) = asked.q.as_deref().filter(|text| !text.trim().is_empty()) {
        let start = cursor::<usize>(&asked.cursor)?.unwrap_or(0).min(MAX_LIMIT);
        let is_sifted = filter.site.is_some() || asked.unreviewed;
        // Half of the hits may be mined pairs that are listed as their imported twins.
        let reach = if is_sifted { MAX_LIMIT } else { MAX_LIMIT.min(2 * (start + limit + 1)) };
        let found = listed(explorer.searcher.search(&explorer.store, text, &filter, reach)?)?;
        let next = (found.len() > start + limit).then(|| (start + limit).to_string());
        return Ok(Page { items: found.into_iter().skip(start).take(limit).collect(), next });
    }
    let (mut items, mut from, mut scanned) = (Vec::new(), cursor::<Id>(&asked.cursor)?, 0);
    loop {
        let size = (limit + scanned).min(2000);
        let (pairs, next) = explorer.store.pairs_from(&filter, from, size)?;
        items.extend(listed(pairs)?);
        (from, scanned) = (next, scanned + size);
        if items.len() >= limit || from.is_none() || scanned >= MAX_SCANNED {
            let next =
                items.get(limit).map_or(from.map(|id| id.to_string()), |own| own.pair.id.clone());
            items.truncate(limit);
            return Ok(Page { items, next });
        }
    }
}

pub fn export(explorer: &Explorer, asked: Export) -> Result<Reply<'_>> {
    let (filter, name) =
        (asked.filter()?, asked.format.as_deref().unwrap_or("jsonl").to_lowercase());
    let format = Format::from_str(&name, true)
        .ok()
        .filter(|own| ![Format::Table, Format::Moses].contains(own));
    let format = format.ok_or_else(|| Refusal::new(400, "format is jsonl, tsv, tmx or parquet"))?;
    let shape = Shape::Pairs(filter.langs[..].try_into().ok());
    require(
        format != Format::Tsv || matches!(shape, Shape::Pairs(Some(_))),
        "tsv needs two langs",
    )?;
    // By way of a file, so that a failure is an error and not a download that looks whole.
    let file = tempfile::NamedTempFile::new()?;
    let mut writer = export::open(format, &shape, Some(file.path()))?;
    let write = |pair| writer.write(&Row::Pair(filter.orient(pair))).map(|()| true);
    match asked.gold {
        true => explorer.store.gold(&filter, write)?,
        false => explorer.store.pairs(&filter, write)?,
    }
    writer.finish()?;
    Ok(Reply::File(format!("{}.{name}", if asked.gold { "gold" } else { "pairs" }), file.reopen()?))
}

pub fn documents(explorer: &Explorer, asked: Documents) -> Result<Page<DocumentPair>> {
    let filter = filter(&asked.langs, [asked.min_score, None], None, None)?;
    let (mut items, next) =
        explorer.store.documents_from(&filter, asked.cursor, limit(asked.limit, 10, 50)?)?;
    items.iter_mut().filter(|own| filter.reverses(own.tgt_lang)).for_each(DocumentPair::reverse);
    Ok(Page { items, next: next.map(|id| id.to_string()) })
}

pub fn filter(
    langs: &str,
    [min_score, below]: [Option<f64>; 2],
    site: Option<&str>,
    method: Option<String>,
) -> Result<PairFilter> {
    let langs = langs.split(',').map(str::trim).filter(|lang| !lang.is_empty()).map(str::parse);
    let langs =
        langs.collect::<Result<Vec<Lang>, _>>().map_err(|error| Refusal::new(400, error))?;
    let min_score = min_score.unwrap_or(DEFAULT_MIN_SCORE);
    require((0.0..=1.0).contains(&min_score), "min_score is from 0 to 1")?;
    require(below.is_none_or(f64::is_finite), "below is a number")?;
    let tag = |site| Source::site(site).map_err(|error| Refusal::new(400, error));
    let site = site.filter(|site| !site.trim().is_empty()).map(tag).transpose()?;
    let method = method.filter(|method| !method.is_empty());
    Ok(PairFilter { langs, min_score, below, method, site, since: None })
}

/// With a correction's sides as the listed pair has them.
fn verdict_as(review: Review, filter: &PairFilter) -> Option<Verdict> {
    let Subject::Pair { pair, mut verdict, .. } = review.subject else { return None };
    if filter.reverses(pair.tgt_lang) {
        verdict.reverse();
    }
    Some(verdict)
}

pub fn limit(asked: Option<usize>, usual: usize, most: usize) -> Result<usize> {
    let limit = asked.unwrap_or(usual);
    require((1..=most).contains(&limit), &format!("limit is from 1 to {most}")).map(|()| limit)
}

fn cursor<T: std::str::FromStr>(text: &Option<String>) -> Result<Option<T>> {
    let parsed = text.as_deref().map(str::parse).transpose();
    parsed.map_err(|_| Refusal::new(400, "cursor must be the `next` of the same request"))
}
