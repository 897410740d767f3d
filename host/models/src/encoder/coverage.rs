//! How well an encoder is known to serve each language.

use super::Encoder;

/// The start of LaBSE's fingerprint.
const LABSE: &str = "693122fa6153751c";
const LABSE_COSINES: &str = include_str!("../../assets/labse-cosines.tsv");
/// For a language that is not in that table: about the median of those that LaBSE was not trained on.
const UNLISTED_COSINE: f32 = 0.45;
/// Below this, many translations are not each other's nearest.
const GOOD_COSINE: f32 = 0.62;

impl Encoder {
    pub(super) fn is_labse(&self) -> bool {
        self.prepared.fingerprint.starts_with(LABSE)
    }

    /// The usual cosine between a sentence and its translation. `lang` is a tag like `hin_Deva`.
    /// `None` for an encoder that was never measured, as one that is adapted to `lang`.
    pub fn usual_cosine(&self, lang: &str) -> Option<f32> {
        let listed = || {
            let mut rows = LABSE_COSINES.lines().filter_map(|row| row.split_once('\t'));
            rows.find(|(tag, _)| *tag == lang)?.1.parse().ok()
        };
        (self.is_labse() && !self.is_adapted_to(lang)).then(|| listed().unwrap_or(UNLISTED_COSINE))
    }

    /// `None` if that is not known.
    pub fn is_good_at(&self, lang: &str) -> Option<bool> {
        let measured = self.usual_cosine(lang).map(|cosine| cosine >= GOOD_COSINE);
        measured.or(self.is_adapted_to(lang).then_some(true))
    }

    fn is_adapted_to(&self, lang: &str) -> bool {
        self.adapter.as_ref().is_some_and(|adapter| adapter.knows(lang))
    }
}
