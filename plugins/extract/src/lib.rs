//! The `extract` plugin.

mod parse;
mod segments;
mod versions;

use sangam_sdk::prelude::*;

/// Turns a page into a document, with each heading, paragraph, cell and list item on its own line.
/// Links to its versions in other languages go in `hreflang`.
#[derive(Deserialize, JsonSchema)]
pub struct Extract {}

impl Plugin for Extract {
    type Input = Page;
    type Output = Document;

    fn process(&self, mut page: Page) -> Result<Outcome<Document>> {
        let text = match page.html.filter(|html| !html.trim().is_empty()) {
            Some(html) => {
                let Some(html) = parse::html(&html) else {
                    return Ok(Outcome::reject(format!(
                        "too_deep: elements may nest {} deep",
                        parse::MAX_DEPTH
                    )));
                };
                let links = versions::of(&html);
                if !links.is_empty() {
                    page.origin.other.entry("hreflang").or_insert(links.into());
                }
                segments::of(&html)
            }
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
    fn links_to_other_versions_are_kept() {
        let html = "<link rel=Alternate hreflang=hi href=/hi/><a rel=alternate hreflang=ta href=t>Tamil</a>\
            <a hreflang=fr href=elsewhere>A French site</a>";
        let page = Page { html: Some(html.into()), ..Page::default() };
        let Outcome::Emit(documents) = Extract {}.process(page).unwrap() else {
            panic!("rejected")
        };
        assert_eq!(documents[0].origin.other["hreflang"], json!({"hi": "/hi/", "ta": "t"}));
    }

    #[test]
    fn a_page_without_text_is_rejected() {
        let page = Page { html: Some("<script>x()</script>".into()), ..Page::default() };
        assert_eq!(Extract {}.process(page).unwrap(), Outcome::reject("no_text"));
    }
}
