//! Reads a page's links to its versions in other languages.

use sangam_sdk::Meta;
use scraper::{Html, Node};

/// The first link for each `hreflang`, as it is written. Any link can have that attribute, so an
/// anchor counts only if it says that it is an alternate.
pub fn of(page: &Html) -> Meta {
    let mut links = Meta::new();
    for element in page.tree.values().filter_map(Node::as_element) {
        let mut relations = element.attr("rel").unwrap_or_default().split_ascii_whitespace();
        if let (Some(tag), Some(link)) = (element.attr("hreflang"), element.attr("href"))
            && relations.any(|relation| relation.eq_ignore_ascii_case("alternate"))
        {
            links.entry(tag.trim()).or_insert(link.trim().into());
        }
    }
    links
}
