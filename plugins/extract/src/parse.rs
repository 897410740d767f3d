//! Parses HTML, unless it nests so deep that parsing would take minutes.

use html5ever::tendril::TendrilSink;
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
        let chunk;
        (chunk, rest) = rest.split_at(rest.floor_char_boundary(CHUNK_BYTES));
        parser.process(chunk.into());
        let page = parser.tokenizer.sink.sink.0.borrow();
        if page.tree.nodes().next_back()?.ancestors().nth(MAX_DEPTH).is_some() {
            return None;
        }
    }
    Some(parser.finish())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_holds_from_both_sides() {
        let nested = |depth| html(&("<div>".repeat(depth) + "नदी"));
        assert_eq!(crate::segments::of(&nested(MAX_DEPTH - 10).unwrap()).text, "नदी");
        assert!(nested(MAX_DEPTH).is_none() && nested(1_000_000).is_none());
    }
}
