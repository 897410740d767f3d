//! Parses HTML, unless it nests so deep that parsing would take minutes.

use html5ever::ns;
use html5ever::tendril::TendrilSink;
use memchr::{memchr_iter, memmem};
use scraper::node::Element;
use scraper::{Html, HtmlTreeSink};

/// The parser looks through all open elements for each tag. Browsers flatten what lies below 512,
/// so a page that never closes its tags can reach thousands without anyone noticing.
pub const MAX_DEPTH: usize = 5000;
const CHUNK_BYTES: usize = 16 << 10;

/// `None` if it is deeper than that at the end of any chunk.
pub fn html(mut rest: &str) -> Option<Html> {
    let sink = HtmlTreeSink::new(Html::new_document());
    let mut parser = html5ever::parse_document(sink, Default::default());
    while !rest.is_empty() {
        let (chunk, code) = next_chunk(rest);
        rest = &rest[chunk.len()..];
        let before = parser.tokenizer.sink.sink.0.borrow().tree.nodes().len();
        parser.process(chunk.into());
        let page = parser.tokenizer.sink.sink.0.borrow();
        let last = page.tree.nodes().next_back()?;
        if last.ancestors().nth(MAX_DEPTH).is_some() {
            return None;
        }
        // Scripts and styles are much of a page and none of its text. Only the parser knows whether
        // the tag really opened one.
        let is_code = |element: &Element| {
            element.name.ns == ns!(html)
                && ["script", "style"].contains(&element.name())
                && element.attr("type") != Some("application/ld+json")
        };
        if code
            && page.tree.nodes().len() > before
            && last.value().as_element().is_some_and(is_code)
        {
            let may_end = |at: &usize| {
                matches!(rest.as_bytes()[at + 1..], [b'!', ..] | [b'/', b's' | b'S', ..])
            };
            rest = &rest[memchr_iter(b'<', rest.as_bytes()).find(may_end).unwrap_or(rest.len())..];
        }
    }
    Some(parser.finish())
}

/// What looks like the opening tag of a script or style is a chunk of its own, and says so.
fn next_chunk(rest: &str) -> (&str, bool) {
    let chunk = &rest[..rest.floor_char_boundary(CHUNK_BYTES)];
    let opens = |at: &usize| ["<script", "<style"].iter().any(|tag| chunk[*at..].starts_with(tag));
    match memmem::find_iter(chunk.as_bytes(), "<s").find(opens) {
        Some(0) => chunk.find('>').map_or((chunk, false), |end| (&chunk[..=end], true)),
        start => (&chunk[..start.unwrap_or(chunk.len())], false),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skipping_code_never_changes_the_text() {
        let pieces = "<script>|</script>|<style>|</STYLE>|<script a='>'>|<!--|-->|<p>|<svg>|</svg>|<textarea>|\
            </textarea>|<a title='|'>|नदी|one|</s>|<|<table>";
        let (pieces, mut rng) = (Vec::from_iter(pieces.split('|')), fastrand::Rng::with_seed(1));
        for _ in 0..20_000 {
            let page =
                String::from_iter((0..rng.usize(..12)).map(|_| pieces[rng.usize(..pieces.len())]));
            let texts = [html(&page).unwrap(), Html::parse_document(&page)]
                .map(|own| crate::segments::of(&own).text);
            assert_eq!(texts[0], texts[1], "{page}");
        }
    }

    #[test]
    fn the_limit_holds_from_both_sides() {
        let nested = |depth| html(&("<div>".repeat(depth) + "नदी"));
        assert_eq!(crate::segments::of(&nested(MAX_DEPTH - 10).unwrap()).text, "नदी");
        assert!(nested(MAX_DEPTH).is_none() && nested(1_000_000).is_none());
    }
}
