//! How well an encoder is known to serve each language.

use super::Encoder;

/// The start of LaBSE's fingerprint.
const LABSE: &str = "693122fa6153751c";
const LABSE_COSINES: &str = include_str!("../../assets/labse-cosines.tsv");
/// A language that is adapted, or not in that table, may be read well or badly. The score loses
/// little either way by taking this.
const UNMEASURED_COSINE: f32 = 0.72;
/// Below this, many translations are not each other's nearest.
const GOOD_COSINE: f32 = 0.62;

impl Encoder {
    pub(super) fn is_labse(&self) -> bool {
        self.prepared.fingerprint.starts_with(LABSE)
    }

    /// The usual cosine between a sentence and its translation. `lang` is a tag like `hin_Deva`.
    /// `None` for an encoder that was never measured.
    pub fn usual_cosine(&self, lang: &str) -> Option<f32> {
        let measured = labse_cosine(lang).filter(|_| !self.is_adapted_to(lang));
        self.is_labse().then_some(measured.unwrap_or(UNMEASURED_COSINE))
    }

    /// `None` for an encoder that was never measured.
    pub fn is_good_at(&self, lang: &str) -> Option<bool> {
        let is_listed = labse_cosine(lang).is_some_and(|cosine| cosine >= GOOD_COSINE);
        let is_adapted = self.is_adapted_to(lang);
        (is_adapted || self.is_labse()).then_some(is_listed || is_adapted)
    }

    fn is_adapted_to(&self, lang: &str) -> bool {
        self.adapter.as_ref().is_some_and(|adapter| adapter.knows(lang))
    }
}

fn labse_cosine(lang: &str) -> Option<f32> {
    let mut rows = LABSE_COSINES.lines().filter_map(|row| row.split_once('\t'));
    rows.find(|(tag, _)| *tag == lang)?.1.parse().ok()
}
