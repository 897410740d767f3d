//! The `lid` plugin.

use sangam_language::{Identifier, Label};
use sangam_sdk::prelude::*;

/// Sets a document's `lang` to the language of most of its text, and `lang_score` to the share of
/// the text that is likely to be in it. Where the language is undetermined, `lang` is left out.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Lid {
    /// Reject documents with no part in one of these languages. Empty keeps all.
    langs: Vec<Lang>,
    /// Reject them too if that part is not the document's own language.
    mainly: bool,
    /// A language that is less likely than this is undetermined.
    #[schemars(range(min = 0, max = 1))]
    min_confidence: f64,
    /// Add `paragraphs`: each line's `text`, `lang` and `confidence`.
    paragraphs: bool,
    /// Remove the lines that are surely in another language than the document.
    drop_foreign: bool,
    #[serde(skip)]
    identifier: Identifier,
}

/// A document counts for a language that has this share of its text, or this many words.
const PART_SHARE: f32 = 0.2;
const PART_WORDS: f32 = 50.0;
/// A foreign line has this much confidence and so many words. A name or a term has fewer.
const FOREIGN: (f32, f32) = (0.9, 4.0);

impl Default for Lid {
    fn default() -> Self {
        Self {
            langs: Vec::new(),
            mainly: false,
            min_confidence: 0.3,
            paragraphs: false,
            drop_foreign: false,
            identifier: Identifier::default(),
        }
    }
}

impl Plugin for Lid {
    type Input = Document;
    type Output = Document;
    const NEEDS: &'static [Need] = &[sangam_language::NEED];

    fn start(&mut self) -> Result<()> {
        self.identifier = Identifier::new(&self.langs);
        Ok(())
    }

    fn process(&self, mut document: Document) -> Result<Outcome<Document>> {
        let lines: Vec<&str> = document.text.lines().collect();
        let labelled = self.identifier.identify(&lines, document.origin.lang);
        let parts = labelled.words_by_lang();
        let Some(&(main, _)) = parts.first() else {
            if !self.langs.is_empty() || !document.text.contains(char::is_alphabetic) {
                return Ok(Outcome::reject("no_language"));
            }
            // It is in a script that the classifier doesn't know.
            document.origin.lang = None;
            document.origin.other.insert("lang_score".into(), 0.0.into());
            return Ok(Outcome::emit(document));
        };
        let total: f32 = parts.iter().map(|(_, words)| words).sum();
        let counted = |&&(lang, words): &&(Lang, f32)| {
            lang == main || words >= PART_WORDS.min(PART_SHARE * total)
        };
        let counted = Vec::from_iter(parts.iter().filter(counted));
        if !self.langs.is_empty() && !counted.iter().any(|(lang, _)| self.langs.contains(lang)) {
            return Ok(Outcome::reject(format!("other_language: {main}")));
        }
        // A partly translated page stays what its crawler called it.
        let given = counted.iter().find(|(lang, _)| Some(*lang) == document.origin.lang);
        let &&(lang, words) = given.unwrap_or(&counted[0]);
        if self.mainly && !self.langs.is_empty() && !self.langs.contains(&lang) {
            return Ok(Outcome::reject(format!("other_language: {lang}")));
        }
        let own = labelled.0.iter().flatten().filter(|label| label.lang == lang);
        let likely: f32 = own.map(|label| label.words * label.confidence).sum();
        let is_told = given.is_some() || self.is_sure(likely / words);
        if !is_told && !self.langs.is_empty() {
            return Ok(Outcome::reject("no_language"));
        }
        document.origin.lang = is_told.then_some(lang);
        document.origin.other.insert("lang_score".into(), rounded(likely / total).into());

        let is_foreign = |label: Label| {
            label.lang != lang && label.confidence >= FOREIGN.0 && label.words >= FOREIGN.1
        };
        let kept = lines.iter().zip(labelled.0);
        let kept =
            Vec::from_iter(kept.filter(|(_, label)| {
                !(self.drop_foreign && is_told && label.is_some_and(is_foreign))
            }));
        if self.paragraphs {
            let paragraphs = kept.iter().map(|(text, label)| {
                let lang = label.filter(|label| self.is_sure(label.confidence)).map(|label| label.lang);
                json!({"text": text, "lang": lang, "confidence": rounded(label.map_or(0.0, |label| label.confidence))})
            });
            document.origin.other.insert("paragraphs".into(), paragraphs.collect());
        }
        if kept.len() < lines.len() {
            document.text = Vec::from_iter(kept.iter().map(|(text, _)| **text)).join("\n");
            document.sentences = None;
        }
        Ok(Outcome::emit(document))
    }
}

impl Lid {
    fn is_sure(&self, confidence: f32) -> bool {
        f64::from(confidence) >= self.min_confidence
    }
}

fn rounded(share: f32) -> f64 {
    (f64::from(share) * 1e3).round() / 1e3
}

export!(Lid);
