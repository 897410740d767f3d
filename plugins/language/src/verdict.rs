//! Yes-or-no questions about the language of what a model wrote.

use sangam_sdk::Lang;

use crate::{Identifier, Label};

/// How sure the classifier must be of a language to be taken at its word.
const SURE: f32 = 0.95;

impl Identifier {
    /// The main language of `texts`, if that is sure.
    pub fn sure(&self, texts: &[&str]) -> Option<Lang> {
        let labelled = self.identify(texts, None);
        let (main, _) = *labelled.words_by_lang().first()?;
        labelled
            .0
            .iter()
            .flatten()
            .any(|own| own.lang == main && own.confidence >= SURE)
            .then_some(main)
    }

    /// The language that most of `texts` is plainly in, if that is not `wanted`. `source` is one
    /// that they were made from.
    pub fn other_than(&self, wanted: Lang, texts: &[&str], source: Option<Lang>) -> Option<Lang> {
        let labels = self.identify(texts, None).0;
        // The classifier takes a language that it doesn't know for any other of its script, and a
        // common one for its seldom written variants.
        let is_variant = |lang| self.frequencies.get(&lang).is_some_and(|odds| *odds < 1.0);
        let tells = |lang| {
            (self.knows(wanted) && !is_variant(lang))
                || Some(lang) == source
                || lang == Lang::ENGLISH
        };
        let is_han = |lang| crate::writes(lang, "Hani");
        let is_wrong = |label: &&Label| {
            label.lang != wanted
                && match label.lang.script() == wanted.script() {
                    true => tells(label.lang) && label.confidence >= SURE && label.words >= 4.0,
                    false => label.words >= 3.0 && !(is_han(label.lang) && is_han(wanted)),
                }
        };
        let (words, wrong) =
            (|label: &Label| label.words, || labels.iter().flatten().filter(is_wrong));
        let is_most =
            2.0 * wrong().map(words).sum::<f32>() > labels.iter().flatten().map(words).sum();
        wrong().next().filter(|_| is_most).map(|label| label.lang)
    }
}
