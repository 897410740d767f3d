//! An encoder with a head for sequence classification.

use anyhow::Result;

use super::{Encoder, Task};
use crate::Device;
use crate::classifier::{Classifier, Labels, best};

pub struct TextClassifier {
    /// Its vectors are logits.
    encoder: Encoder,
    labels: Vec<String>,
}

impl TextClassifier {
    pub fn load(name: &str, device: Device) -> Result<Self> {
        let encoder = Encoder::load_for(name, Task::Classify, device)?;
        let label = |index| encoder.checkpoint.config.label(index);
        Ok(Self { labels: (0..encoder.dimensions()).map(label).collect(), encoder })
    }

    /// As the `transformers` pipeline does.
    fn values(&self, logits: Vec<f32>) -> Vec<f32> {
        match self.encoder.checkpoint.config.problem_type.as_deref() {
            Some("regression") => logits,
            problem if problem == Some("multi_label_classification") || logits.len() == 1 => {
                logits.iter().map(|logit| 1.0 / (1.0 + (-logit).exp())).collect()
            }
            _ => {
                let share =
                    |own: &f32| 1.0 / logits.iter().map(|other| (other - own).exp()).sum::<f32>();
                logits.iter().map(share).collect()
            }
        }
    }
}

impl Classifier for TextClassifier {
    fn labels(&self) -> Vec<String> {
        self.labels.clone()
    }

    fn classify(&self, texts: &[String], top: usize) -> Result<Vec<Labels>> {
        let label = |logits| best(self.labels.iter().zip(self.values(logits)), top);
        Ok(self.encoder.embed(texts)?.into_iter().map(label).collect())
    }
}
