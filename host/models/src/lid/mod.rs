//! The fastText classifier behind `lid`.

mod train;

use std::path::Path;

use anyhow::{Context, Result};
use fasttext::FastText;
pub use train::train;
use unicode_script::{Script, UnicodeScript};

/// Trained by `sangam train lid`. `assets/README.md` has the command and the credits.
const BUILT_IN: &[u8] = include_bytes!("../../assets/lid.ftz");
const LABEL_PREFIX: &str = "__label__";

pub struct Classifier {
    model: FastText,
    /// Whether the model learnt from [`fold`]ed text, as ours do.
    folds: bool,
}

impl Classifier {
    pub fn built_in() -> Result<Self> {
        Ok(Self::new(
            FastText::load(&mut &*BUILT_IN).context("loading the built-in language model")?,
        ))
    }

    pub fn load(path: &Path) -> Result<Self> {
        Ok(Self::new(
            FastText::load_model(path)
                .map_err(|error| anyhow::anyhow!("loading {}: {error}", path.display()))?,
        ))
    }

    fn new(model: FastText) -> Self {
        let words = model.get_vocab().0;
        let folds = words.iter().all(|word| {
            word == "</s>" || !word.contains(|char: char| char.is_ascii_uppercase() || char == '.')
        });
        Self { model, folds }
    }

    pub fn labels(&self) -> Vec<String> {
        self.model.get_labels().0.iter().map(|label| plain(label)).collect()
    }

    /// The `top` likeliest labels with their probabilities, likeliest first.
    pub fn classify(&self, text: &str, top: usize) -> Vec<(String, f32)> {
        let text = if self.folds { fold(text) } else { text.replace('\n', " ") };
        let predictions = self.model.predict(&text, top, 0.0);
        predictions
            .into_iter()
            .map(|prediction| (plain(&prediction.label), prediction.prob.min(1.0)))
            .collect()
    }
}

fn plain(label: &str) -> String {
    label.trim_start_matches(LABEL_PREFIX).to_owned()
}

/// Lower-cased letters alone: capitals, digits and punctuation tell the source, not the language.
fn fold(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    for char in text.chars() {
        match char {
            '\'' | '’' | 'ʼ' => folded.push('\''),
            _ if char.is_alphabetic() => folded.extend(char.to_lowercase()),
            // Viramas, tone marks and joiners are parts of words, though not alphabetic.
            _ if !char.is_ascii() && !char.is_numeric() && char.script() != Script::Common => {
                folded.push(char)
            }
            _ => folded.push(' '),
        }
    }
    folded
}
