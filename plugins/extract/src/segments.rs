//! Reads the segments of an HTML page. It favours recall: only whole blocks are ever left out.

use std::ops::Range;

use ego_tree::iter::Edge;
use sangam_text::mojibake;
use scraper::node::Element;
use scraper::{Html, Node};

/// A page's text, and where in the page it stood.
pub struct Segments<'a> {
    /// One segment a line.
    pub text: String,
    /// In the order that they open, each with the bytes of `text` that are inside it.
    pub elements: Vec<(&'a Element, Range<usize>)>,
}

pub fn of(page: &Html) -> Segments<'_> {
    let mut writer = Writer::default();
    let (mut elements, mut open) = (Vec::new(), Vec::new());
    let mut skipping = None;
    // The walk is flat, so no nesting is deep enough to overflow the stack.
    for edge in page.tree.root().traverse() {
        match (edge, skipping) {
            (Edge::Close(node), Some(id)) if node.id() == id => skipping = None,
            (_, Some(_)) => {}
            (Edge::Open(node), None) => match node.value() {
                // Now, since mojibake has characters that pass for spaces and controls.
                Node::Text(text) => writer.text(&mojibake::repair(text)),
                Node::Element(element) if writer.leaves_out(element) => {
                    writer.separate(element);
                    skipping = Some(node.id());
                }
                Node::Element(element) => {
                    writer.cross(element, 1);
                    open.push(elements.len());
                    elements.push((element, writer.out.len()..0));
                }
                _ => {}
            },
            (Edge::Close(node), None) => {
                if let Node::Element(element) = node.value() {
                    writer.cross(element, -1);
                    elements[open.pop().expect("it was opened")].1.end = writer.out.len();
                }
            }
        }
    }
    elements.retain(|(_, range)| !range.is_empty());
    for (_, range) in &mut elements {
        range.start += usize::from(writer.out[range.start..].starts_with([' ', '\n']));
    }
    Segments { text: writer.out, elements }
}

impl Segments<'_> {
    /// Whether a sample of code has what may be a tag or an entity.
    pub fn shows_markup(&self) -> bool {
        let mut samples = self
            .elements
            .iter()
            .filter(|(element, _)| matches!(element.name(), "code" | "pre" | "samp" | "tt"));
        samples.any(|(_, range)| self.text[range.clone()].contains(['<', '&']))
    }
}

#[derive(Default)]
struct Writer {
    out: String,
    /// What stands between the text so far and the next character.
    gap: Gap,
    /// How many `<pre>` and content elements are open.
    preformatted: i32,
    content: i32,
    /// In a `<sup>` that follows a digit.
    is_raised: bool,
}

#[derive(Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Gap {
    #[default]
    None,
    Space,
    Line,
}

impl Writer {
    fn leaves_out(&self, element: &Element) -> bool {
        match element.name() {
            "head" | "script" | "style" | "noscript" | "template" | "iframe" | "noembed"
            | "noframes" | "title" | "textarea" | "nav" | "annotation" | "annotation-xml" => true,
            // Ruby readings repeat the word that they stand over.
            "rt" | "rp" => true,
            "footer" => self.content == 0,
            name => {
                is_block(name) && matches!(element.attr("role"), Some("navigation" | "contentinfo"))
            }
        }
    }

    /// Enters (1) or leaves (-1) an element.
    fn cross(&mut self, element: &Element, step: i32) {
        match element.name() {
            "pre" => self.preformatted += step,
            "sup" => {
                self.is_raised =
                    step > 0 && self.gap == Gap::None && self.out.ends_with(char::is_numeric)
            }
            "article" | "main" | "section" | "blockquote" | "figure" => self.content += step,
            _ => {}
        }
        self.separate(element);
    }

    fn separate(&mut self, element: &Element) {
        if is_block(element.name()) {
            self.gap = Gap::Line;
        } else if element.name() == "button" || element.attr("hidden").is_some() {
            // Hidden spans are alternatives ("Command", "Ctrl") that a script chooses between.
            self.gap = self.gap.max(Gap::Space);
        }
    }

    fn text(&mut self, text: &str) {
        for char in text.chars() {
            match char {
                '\n' if self.preformatted > 0 => self.gap = Gap::Line,
                // Soft hyphens and byte-order marks are layout. Joiners are spelling, and stay.
                '\u{ad}' | '\u{feff}' => {}
                _ if char.is_whitespace() || char.is_control() => {
                    self.gap = self.gap.max(Gap::Space)
                }
                _ => {
                    match std::mem::take(&mut self.gap) {
                        _ if self.out.is_empty() => {}
                        Gap::None => {}
                        Gap::Space => self.out.push(' '),
                        Gap::Line => self.out.push('\n'),
                    }
                    // An exponent or a footnote's mark must not become part of the number.
                    let raised = char.to_digit(10).filter(|_| self.is_raised);
                    self.out.push(
                        raised
                            .and_then(|digit| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(digit as usize))
                            .unwrap_or(char),
                    );
                }
            }
        }
    }
}

#[rustfmt::skip]
fn is_block(name: &str) -> bool {
    matches!(
        name,
        "address" | "article" | "aside" | "blockquote" | "body" | "br" | "caption" | "center" | "dd"
            | "details" | "dialog" | "div" | "dl" | "dt" | "fieldset" | "figcaption" | "figure"
            | "footer" | "form" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "header" | "hgroup" | "hr"
            | "legend" | "li" | "main" | "menu" | "nav" | "ol" | "option" | "p" | "pre" | "section"
            | "summary" | "table" | "td" | "th" | "tr" | "ul"
    )
}

#[cfg(test)]
mod tests {
    fn check(html: &str, expected: &[&str]) {
        assert_eq!(
            super::of(&scraper::Html::parse_document(html)).text.lines().collect::<Vec<_>>(),
            expected
        );
    }

    #[test]
    fn headings_cells_and_items_are_segments_without_markers() {
        check(
            "<h1>Title</h1><table><tr><th>Key<td>Value</table><ol><li>One<ul><li>Two</ul></ol>a<br>b",
            &["Title", "Key", "Value", "One", "Two", "a", "b"],
        );
    }

    #[test]
    fn inline_text_is_never_deleted() {
        check(
            "<p>Choose <span class=menu>File - <b>Op</b>en</span>, then\n press <button>OK</button> \
             <a role=navigation>here</a>.</p>",
            &["Choose File - Open, then press OK here."],
        );
        check(
            "<p><span hidden>Command</span><span hidden>Ctrl</span>+F3</p>",
            &["Command Ctrl +F3"],
        );
    }

    #[test]
    fn code_and_site_furniture_are_left_out() {
        check(
            "<title>Site</title><style>p{}</style>a<nav>Home</nav>b<article><p>Text</p>\
             <footer>By Asha</footer></article><script>go()</script><footer>Legal</footer>",
            &["a", "b", "Text", "By Asha"],
        );
    }

    #[test]
    fn entities_are_decoded_and_joiners_stay() {
        check("<p>a&nbsp;&amp; hy&shy;phen ශ්\u{200d}රී</p>", &["a & hyphen ශ්\u{200d}රී"]);
    }

    #[test]
    fn deep_nesting_is_read() {
        check(&format!("{}deep", "<span>".repeat(100_000)), &["deep"]);
    }
}
