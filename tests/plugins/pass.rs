use sangam_sdk::prelude::*;

/// Passes every document on, to time the host.
#[derive(Deserialize, JsonSchema)]
struct Pass {
    /// Hand the document back, as a plugin that changes it must.
    copy: bool,
}

impl Plugin for Pass {
    type Input = Document;
    type Output = Document;

    fn process(&self, document: Document) -> Result<Outcome<Document>> {
        Ok(if self.copy { Outcome::emit(document) } else { Outcome::Keep })
    }
}

export!(Pass);
