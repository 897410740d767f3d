//! The `classify` plugin.

use std::collections::BTreeMap;

use sangam_sdk::prelude::*;

const MODEL: &str = "model";
/// The host gives no more.
const MAX_LABELS: u32 = 256;

/// Adds a classifier's labels to a document's `scores`, and sets it aside if one is out of bounds.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Classify {
    /// For each of these labels, the least that a document may have.
    min: BTreeMap<String, f64>,
    /// And the most.
    max: BTreeMap<String, f64>,
}

impl Plugin for Classify {
    type Input = Document;
    type Output = Document;
    const NEEDS: &'static [Need] = &[Need::classifier(MODEL)];

    fn start(&mut self) -> Result<()> {
        let labels = host::labels(MODEL);
        for label in self.min.keys().chain(self.max.keys()) {
            ensure!(
                labels.contains(label),
                "the model has no label `{label}`; it has {}",
                labels.join(", ")
            );
        }
        Ok(())
    }

    fn process(&self, document: Document) -> Result<Outcome<Document>> {
        self.process_batch(vec![document]).remove(0)
    }

    fn process_batch(&self, documents: Vec<Document>) -> Vec<Result<Outcome<Document>>> {
        let texts = Vec::from_iter(documents.iter().map(|document| document.text.clone()));
        let answers = host::classify(MODEL, &texts, MAX_LABELS);
        documents
            .into_iter()
            .zip(answers)
            .map(|(document, labels)| self.judge(document, labels))
            .collect()
    }
}

impl Classify {
    fn judge(&self, mut document: Document, labels: Vec<host::Label>) -> Result<Outcome<Document>> {
        let rounded =
            |label: host::Label| (label.name, (f64::from(label.probability) * 1e4).round() / 1e4);
        let values = BTreeMap::from_iter(labels.into_iter().map(rounded));
        let value = |label: &String| values.get(label).copied().unwrap_or(0.0);
        if let Some((label, _)) = self.min.iter().find(|(label, least)| value(label) < **least) {
            return Ok(Outcome::reject(format!("low_score: {label} is {}", value(label))));
        }
        if let Some((label, _)) = self.max.iter().find(|(label, most)| value(label) > **most) {
            return Ok(Outcome::reject(format!("high_score: {label} is {}", value(label))));
        }
        let scores = document.origin.other.entry("scores").or_insert(json!({}));
        let scores = scores.as_object_mut().context("its `scores` is no object")?;
        scores.extend(values.into_iter().map(|(label, value)| (label, value.into())));
        Ok(Outcome::emit(document))
    }
}

export!(Classify);
