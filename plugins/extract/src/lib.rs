//! The `extract` plugin.

mod segments;

use sangam_sdk::prelude::*;

/// Turns a page into a document, with each heading, paragraph, cell and list item on its own line.
#[derive(Deserialize, JsonSchema)]
pub struct Extract {}

impl Plugin for Extract {
    type Input = Page;
    type Output = Document;

    fn process(&self, page: Page) -> Result<Outcome<Document>> {
        let text = match page.html.filter(|html| !html.trim().is_empty()) {
            Some(html) => segments::of(&html),
            None => page.text.unwrap_or_default(),
        };
        if text.trim().is_empty() {
            return Ok(Outcome::reject("no_text"));
        }
        Ok(Outcome::emit(Document { text, sentences: None, origin: page.origin }))
    }
}

export!(Extract);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_without_text_is_rejected() {
        let page = Page { html: Some("<script>x()</script>".into()), ..Page::default() };
        assert_eq!(Extract {}.process(page).unwrap(), Outcome::reject("no_text"));
    }
}
