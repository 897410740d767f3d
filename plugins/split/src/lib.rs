//! The `split` plugin.

use sangam_language::Identifier;
use sangam_sdk::prelude::*;

/// Adds a document's `sentences`, each with its own language.
#[derive(Deserialize, JsonSchema)]
pub struct Split {
    /// Languages to favour where a sentence could be in several.
    #[serde(default)]
    langs: Vec<Lang>,
    /// If false, every sentence gets the document's language, which is far quicker.
    #[serde(default = "yes")]
    identify: bool,
    #[serde(skip)]
    identifier: Option<Identifier>,
}

fn yes() -> bool {
    true
}

impl Plugin for Split {
    type Input = Document;
    type Output = Document;
    const NEEDS: &'static [Need] = &[sangam_language::NEED];

    fn start(&mut self) -> Result<()> {
        self.identifier = self.identify.then(|| Identifier::new(&self.langs));
        Ok(())
    }

    fn process(&self, mut document: Document) -> Result<Outcome<Document>> {
        let given = document.origin.lang;
        let texts = sangam_text::sentences(&document.text, given);
        let langs = match &self.identifier {
            Some(identifier) => identifier
                .identify(&texts, given)
                .0
                .iter()
                .map(|label| label.map(|label| label.lang))
                .collect(),
            None => vec![given; texts.len()],
        };
        let sentence = |(text, lang): (&str, _)| Sentence { text: text.to_owned(), lang };
        document.sentences = Some(texts.into_iter().zip(langs).map(sentence).collect());
        Ok(Outcome::emit(document))
    }
}

export!(Split);
