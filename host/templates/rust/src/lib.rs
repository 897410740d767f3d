use sangam_sdk::prelude::*;

/// Sets short documents aside.
#[derive(Deserialize, JsonSchema)]
struct Filter {
    /// The fewest words that a document may have.
    min_words: usize,
}

impl Plugin for Filter {
    type Input = Document;
    type Output = Document;

    fn process(&self, document: Document) -> Result<Outcome<Document>> {
        let words = document.text.split_whitespace().count();
        Ok(if words < self.min_words { Outcome::reject("too_short") } else { Outcome::Keep })
    }
}

export!(Filter);

#[test]
fn short_documents_are_rejected() -> Result<()> {
    let filter: Filter = Harness::new().start(json!({"min_words": 3}))?;
    assert_eq!(filter.process(Document::new("Too short"))?, Outcome::reject("too_short"));
    Ok(())
}
