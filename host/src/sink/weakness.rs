//! Tells the user of languages in which the encoder is weak.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use sangam_mining::{dot, text};
use sangam_models::encoder::Encoder;
use sangam_sdk::Lang;

use crate::report::Report;

/// An encoder that can't read a language gives all its sentences nearly one vector. So many
/// sentences, of at least this size, with this mean cosine show it.
const SAMPLE: usize = 64;
const LEAST_SIZE: u32 = 40;
const ALIKE: f32 = 0.5;

pub struct Weakness {
    encoder: Arc<Encoder>,
    report: Arc<Report>,
    /// For each language that nothing was measured for, how many vectors there are, and their sum.
    samples: Mutex<BTreeMap<Lang, (usize, Vec<f32>)>>,
}

impl Weakness {
    pub fn new(encoder: Arc<Encoder>, report: Arc<Report>) -> Self {
        Self { encoder, report, samples: Mutex::default() }
    }

    pub fn meet(&self, lang: Lang) {
        match self.encoder.is_good_at(lang.as_str()) {
            Some(true) => {}
            Some(false) => {
                self.tell(lang, "is not among the languages that it was measured to serve well")
            }
            None => _ = self.samples.lock().expect("no panic").entry(lang).or_default(),
        }
    }

    pub fn watch(&self, texts: &[(Lang, &str)], vectors: &[Vec<f32>]) {
        let mut samples = self.samples.lock().expect("no panic");
        for (&(lang, text), vector) in texts.iter().zip(vectors) {
            let sample = samples.get_mut(&lang).filter(|(count, _)| *count < SAMPLE);
            let Some((count, sum)) = sample.filter(|_| text::size(text) >= LEAST_SIZE) else {
                continue;
            };
            sum.resize(vector.len(), 0.0);
            sum.iter_mut().zip(vector).for_each(|(sum, value)| *sum += value);
            *count += 1;
            let n = SAMPLE as f32;
            if *count == SAMPLE && (dot(sum, sum) - n) / (n * (n - 1.0)) >= ALIKE {
                self.tell(lang, "has sentences that all look alike to it");
            }
        }
    }

    fn tell(&self, lang: Lang, why: &str) {
        if !std::mem::replace(
            &mut self.report.tally().languages.entry(lang).or_default().weak,
            true,
        ) {
            log::warn!(
                "the encoder is weak in {lang}, which {why}. Expect it to miss many pairs; \
                 `sangam train encoder` adapts it with a few thousand pairs, --model takes another, and `import --trusted` keeps bitext whatever its score"
            );
        }
    }
}
