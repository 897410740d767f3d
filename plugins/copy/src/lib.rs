//! The `copy` plugin.

use std::collections::BTreeSet;

use sangam_sdk::prelude::*;
use sangam_text::{COPIED, SYNTHETIC};

/// Pairs each sentence of a document with itself. `translate` can then replace either side.
#[derive(Deserialize, JsonSchema)]
pub struct Copy {
    /// Take the sentences in this language only. It also stands for a language that is not given.
    lang: Option<Lang>,
}

impl Plugin for Copy {
    type Input = Document;
    type Output = Pair;

    fn process(&self, document: Document) -> Result<Outcome<Pair>> {
        let (origin, given) = (&document.origin, document.origin.lang.or(self.lang));
        let sentences: Vec<_> = match &document.sentences {
            Some(all) => all.iter().map(|one| (one.text.as_str(), one.lang)).collect(),
            None if given.is_none() => {
                return Ok(Outcome::reject("no_language: set `lang`, or put `lid` before this"));
            }
            None => sangam_text::sentences(&document.text, given)
                .into_iter()
                .map(|text| (text, given))
                .collect(),
        };
        let models = origin.other.get("models").and_then(|models| Vec::deserialize(models).ok());
        let pair = |(text, lang): (&str, Lang)| Pair {
            id: Some(sangam_text::id_of(&[COPIED, lang.as_str(), text])),
            method: COPIED.into(),
            models: models.clone().unwrap_or_default(),
            src_url: origin.url.clone(),
            tgt_url: origin.url.clone(),
            src_fetched_at: origin.fetched_at.clone(),
            tgt_fetched_at: origin.fetched_at.clone(),
            src_meta: origin.meta.clone(),
            tgt_meta: origin.meta.clone(),
            other: origin
                .other
                .get(SYNTHETIC)
                .map(|own| (SYNTHETIC.into(), own.clone()))
                .into_iter()
                .collect(),
            ..Pair::new((lang, text.into()), (lang, text.into()))
        };
        let mut seen = BTreeSet::new();
        let wanted = sentences.into_iter().filter_map(|(text, lang)| {
            let lang = lang.filter(|lang| self.lang.is_none_or(|wanted| wanted == *lang))?;
            (text.contains(char::is_alphabetic) && seen.insert(text)).then_some((text, lang))
        });
        Ok(match Vec::from_iter(wanted.map(pair)) {
            pairs if pairs.is_empty() => Outcome::reject("no_sentences"),
            pairs => Outcome::Emit(pairs),
        })
    }
}

export!(Copy);
