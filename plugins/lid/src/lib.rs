//! The `lid` plugin.

use sangam_language::Identifier;
use sangam_sdk::prelude::*;

/// Sets a document's `lang` to the language of most of its text.
#[derive(Deserialize, JsonSchema)]
pub struct Lid {
    /// Reject documents with no part in one of these languages. Empty keeps all.
    #[serde(default)]
    langs: Vec<Lang>,
    #[serde(skip)]
    identifier: Identifier,
}

/// A document counts for a language that has this share of its text, or this many words.
const PART_SHARE: f32 = 0.2;
const PART_WORDS: f32 = 50.0;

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
        let parts = self.identifier.identify(&lines, document.origin.lang).words_by_lang();
        let Some(&(main, _)) = parts.first() else {
            return Ok(Outcome::reject("no_language"));
        };
        let total: f32 = parts.iter().map(|(_, words)| words).sum();
        let counts =
            |lang: Lang, words: f32| lang == main || words >= PART_WORDS.min(PART_SHARE * total);
        let wanted =
            |&(lang, words): &(Lang, f32)| self.langs.contains(&lang) && counts(lang, words);
        if !self.langs.is_empty() && !parts.iter().any(wanted) {
            return Ok(Outcome::reject(format!("other_language: {main}")));
        }
        // A partly translated page stays what its crawler called it.
        let given = document.origin.lang.filter(|given| {
            parts.iter().any(|&(lang, words)| lang == *given && counts(lang, words))
        });
        document.origin.lang = given.or(Some(main));
        Ok(Outcome::emit(document))
    }
}

export!(Lid);
