//! fastText models, such as GlotLID, OpenLID and IndicLID.

use std::io::Read;

use anyhow::Result;
use fasttext::FastText;

use super::{Classifier, Labels};
use crate::lid::fold;

pub const MAGIC: [u8; 4] = 793_712_314u32.to_le_bytes();

pub struct Model {
    model: FastText,
    /// Whether it learnt from lower-cased letters alone.
    folds: bool,
}

impl Model {
    pub fn read(mut input: impl Read) -> Result<Self> {
        let model = FastText::load(&mut input)?;
        let folds = model.get_vocab().0.iter().all(|word| {
            word == "</s>" || !word.contains(|char: char| char.is_ascii_uppercase() || char == '.')
        });
        Ok(Self { model, folds })
    }
}

impl Classifier for Model {
    fn labels(&self) -> Vec<String> {
        self.model.get_labels().0.iter().map(|label| plain(label)).collect()
    }

    fn classify(&self, texts: &[String], top: usize) -> Result<Vec<Labels>> {
        let classify = |text: &String| {
            let text = if self.folds { fold(text) } else { text.replace('\n', " ") };
            let predictions = self.model.predict(&text, top, 0.0).into_iter();
            predictions.map(|one| (plain(&one.label), one.prob.min(1.0))).collect()
        };
        Ok(texts.iter().map(classify).collect())
    }
}

fn plain(label: &str) -> String {
    label.trim_start_matches("__label__").to_owned()
}
