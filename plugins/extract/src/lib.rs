//! The `extract` plugin.

mod facts;
mod main_text;
mod parse;
mod segments;
mod structure;

use facts::Facts;
use sangam_sdk::prelude::*;
use sangam_text::{SHOWS_MARKUP, mojibake};

/// Turns a page into a document, with each heading, paragraph, cell and list item on its own line.
/// It adds `title`, `date`, `hreflang`, `opt_out` and `translated_by` where the page has them.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Extract {
    /// Keep all the page's text but its navigation and footer, not only the main text.
    all: bool,
    /// Also add `section` and `infobox`, where the page has them.
    structure: bool,
}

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
                let (facts, segments) = (Facts::of(&html), segments::of(&html));
                let main = main_text::of(&segments, &Vec::from_iter(facts.titles()));
                let structure = self.structure.then(|| structure::of(&html)).into_iter().flatten();
                for (key, value) in facts.keys(main.headline).chain(structure) {
                    if !(key == "date" && page.origin.meta.contains_key(key)) {
                        page.origin.other.entry(key).or_insert(value);
                    }
                }
                if segments.shows_markup() {
                    page.origin.other.insert(SHOWS_MARKUP.into(), true.into());
                }
                if self.all { segments.text } else { main.lines.join("\n") }
            }
            None => mojibake::repair(&page.text.unwrap_or_default()).into_owned(),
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

    const PROSE: &str = "The ferry leaves the east bank every hour, unless the river has risen above the red mark on the bridge.";

    /// `$` stands for a paragraph's worth of prose.
    fn extract(html: &str) -> Document {
        let page = Page { html: Some(html.replace('$', PROSE)), ..Page::default() };
        let Outcome::Emit(mut documents) = Extract::default().process(page).unwrap() else {
            panic!("rejected")
        };
        documents.remove(0)
    }

    fn check(html: &str, expected: &str) {
        assert_eq!(extract(html).text.replace(PROSE, "$").replace('\n', "|"), expected);
    }

    #[test]
    fn an_article_is_parted_from_all_around_it() {
        let teaser = "<li><a href=/a>Another story of the river</a><p>x $</li>";
        check(
            &format!(
                "<div class='page has-sidebar'><a href=/>Home</a><div><div class=byline>By Asha</div><p>1 $<h2>Fares</h2>\
                <div class=shareBar>Share this story.</div><p>2 $ <a href=/b>Read on</a><p>3 $</div><ul>{}</ul>\
                <div id=comments><p>a $<p>b $<p>c $<p>d $</div></div>",
                teaser.repeat(4)
            ),
            "1 $|Fares|2 $ Read on|3 $",
        );
    }

    #[test]
    fn a_manual_keeps_its_headings_tables_notes_and_code() {
        check(
            "<div class=sidebar><a href=/a>Install</a><br><a href=/b>Use</a></div><div role=main><h1><a href=#top>Open</a></h1>\
            <p>Choose <span class=menu>File</span>.<section><p>$<div class=sidebar><b>Note</b><p>n $</div></section>\
            <section><table><tr><td>Key<td>Ctrl</table><pre>go <span class=comment># now</span>\nstop</pre></section></div>",
            "Open|Choose File.|$|Note|n $|Key|Ctrl|go # now|stop",
        );
    }

    #[test]
    fn a_name_does_not_make_main_text_furniture() {
        for class in
            ["elementor-widget-container", "widget", "read-more-content", "share-text", "comment"]
        {
            check(
                &format!("<h1>H</h1>{}", format!("<div class={class}><p>$</div>").repeat(4)),
                "H|$|$|$|$",
            );
        }
        let sections = ["use", "cookies", "comments"]
            .map(|id| format!("<section id={id}><h2>{id}</h2><p>$</section>"));
        check(&sections.concat(), "use|$|cookies|$|comments|$");
        check(
            "<p>$<pre><span class=hljs-comment># why</span>\ngo</pre><p>10<sup>6</sup> km.",
            "$|# why|go|10⁶ km.",
        );
        check("<div class=intro><p>$ $<p>$ $</div><ul><li>Rice<li>Salt</ul>", "$ $|$ $|Rice|Salt");
    }

    #[test]
    fn a_short_page_is_its_own_main_text() {
        check("<h1>नदी</h1>पानी", "नदी|पानी");
        check("<form><div class=nav-wrap><p>Only this.</div></form>", "Only this.");
        check("<p>à¤†à¤\u{a0}", "आठ");
    }

    #[test]
    fn what_a_page_says_of_itself_is_kept() {
        let html = r#"<html lang=hi-x-mtfrom-en><title>The ferry | News</title><meta name=TDM-Reservation content=1>
            <link rel=Alternate hreflang=hi href=/hi/><a rel=alternate hreflang=ta href=t>Tamil</a><a hreflang=fr href=x>Other</a>
            <script type="application/ld+json">{"datePublished": "2026-05-30T09:00"}</script><h1>The ferry</h1><time datetime=2020-01-01></time>$"#;
        let expected = json!({
            "title": "The ferry", "date": "2026-05-30", "hreflang": {"hi": "/hi/", "ta": "t"},
            "opt_out": "tdm-reservation", "translated_by": "google",
        });
        assert_eq!(json!(extract(html).origin.other), expected);
    }

    #[test]
    fn a_page_without_text_is_rejected() {
        let page = Page { html: Some("<script>x()</script>".into()), ..Page::default() };
        assert_eq!(Extract::default().process(page).unwrap(), Outcome::reject("no_text"));
    }
}
