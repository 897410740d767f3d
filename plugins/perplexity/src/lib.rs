//! The `perplexity` plugin.

use std::cell::RefCell;
use std::collections::BTreeMap;

use sangam_sdk::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

const MODEL: &str = "model";
const RANKS: &str = "ranks";
/// So many perplexities stand for a language's stream.
const SAMPLE: usize = 4096;

/// Adds a document's `perplexity` under a language model, and keeps the least perplexing.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Perplexity {
    /// The share of each language's documents to keep, judged by those that have come so far.
    #[schemars(range(min = 0, max = 1))]
    keep: f64,
    /// The most that a document may have.
    max: Option<f64>,
    /// The perplexities of the documents with the least hashes, which are a fair sample.
    #[serde(skip)]
    samples: RefCell<BTreeMap<Option<Lang>, BTreeMap<u64, f32>>>,
}

impl Default for Perplexity {
    fn default() -> Self {
        Self { keep: 1.0, max: None, samples: RefCell::default() }
    }
}

impl Plugin for Perplexity {
    type Input = Document;
    type Output = Document;
    const NEEDS: &'static [Need] = &[Need::classifier(MODEL), Need::keys(RANKS)];

    fn start(&mut self) -> Result<()> {
        ensure!(
            host::labels(MODEL) == ["perplexity"],
            "`model` is no ARPA file; `sangam train lm` makes one"
        );
        Ok(())
    }

    fn process(&self, document: Document) -> Result<Outcome<Document>> {
        self.process_batch(vec![document]).remove(0)
    }

    fn process_batch(&self, documents: Vec<Document>) -> Vec<Result<Outcome<Document>>> {
        let texts = Vec::from_iter(documents.iter().map(|document| document.text.clone()));
        let values = Vec::from_iter(
            host::classify(MODEL, &texts, 1).iter().map(|labels| labels[0].probability),
        );
        let ranks =
            if self.keep < 1.0 { self.ranks(&documents, &values) } else { vec![0.0; values.len()] };
        let judge = |((mut document, value), rank): ((Document, f32), f64)| {
            let value = (f64::from(value) * 1e3).round() / 1e3;
            if rank > self.keep || self.max.is_some_and(|max| value > max) {
                return Ok(Outcome::reject(format!("high_perplexity: {value}")));
            }
            document.origin.other.insert("perplexity".into(), value.into());
            Ok(Outcome::emit(document))
        };
        documents.into_iter().zip(values).zip(ranks).map(judge).collect()
    }
}

impl Perplexity {
    /// For each, the share of its language that is less perplexing. The first answer is kept in the
    /// shared keys, so that a replay gets it again.
    fn ranks(&self, documents: &[Document], values: &[f32]) -> Vec<f64> {
        let mut samples = self.samples.borrow_mut();
        let hashes =
            Vec::from_iter(documents.iter().map(|document| xxh3_64(document.text.as_bytes())));
        let all =
            || documents.iter().map(|document| document.origin.lang).zip(hashes.iter().zip(values));
        for (lang, (hash, value)) in all() {
            let sample = samples.entry(lang).or_default();
            sample.insert(*hash, *value);
            if sample.len() > SAMPLE {
                sample.pop_last();
            }
        }
        let entries = all().map(|(lang, (hash, value))| {
            let below = samples[&lang].values().filter(|other| *other < value).count();
            (
                format!("{hash:x} {value}"),
                ((below as f64 + 0.5) / samples[&lang].len() as f64).to_string(),
            )
        });
        let standing = host::claim(RANKS, &Vec::from_iter(entries));
        standing.iter().map(|rank| rank.parse().unwrap_or(0.0)).collect()
    }
}

export!(Perplexity);
