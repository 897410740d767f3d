//! Reads the parts of a page that label its text: its section, and an infobox.

use sangam_sdk::Meta;
use scraper::{ElementRef, Html};
use serde_json::{Value, json};

const MOST_ROWS: usize = 100;

/// The keys that a document gets.
pub fn of(page: &Html) -> impl Iterator<Item = (&'static str, Value)> {
    let elements = || page.tree.nodes().filter_map(ElementRef::wrap);
    let named = |own: ElementRef| {
        let name =
            own.attr("property").or(own.attr("name")).or(own.attr("itemprop"))?.to_lowercase();
        own.attr("content")
            .filter(|_| ["article:section", "articlesection"].contains(&name.as_str()))
            .map(str::to_owned)
    };
    let in_data = |own: ElementRef| {
        let data = own.text().next().filter(|_| own.attr("type") == Some("application/ld+json"))?;
        let rest =
            data.split_once("\"articleSection\"")?.1.trim_start_matches([':', ' ', '[', '\n']);
        serde_json::Deserializer::from_str(rest).into_iter::<String>().next()?.ok()
    };
    let section = elements().find_map(named).or_else(|| elements().find_map(in_data));
    let is_infobox =
        |own: &ElementRef| own.value().classes().any(|class| class.starts_with("infobox"));
    let rows = elements()
        .find(is_infobox)
        .into_iter()
        .flat_map(|own| own.descendent_elements().filter_map(row));
    let infobox = Meta::from_iter(rows.take(MOST_ROWS));
    let keys = [
        ("section", json!(section.filter(|own| !own.trim().is_empty()))),
        ("infobox", json!(Some(infobox).filter(|own| !own.is_empty()))),
    ];
    keys.into_iter().filter(|(_, value)| !value.is_null())
}

fn row(row: ElementRef) -> Option<(String, Value)> {
    let cells = Vec::from_iter(row.child_elements().take(3));
    let [name, value] = cells[..].try_into().ok().filter(|_| row.value().name() == "tr")?;
    let [name, value] = [name, value].map(|cell: ElementRef| {
        let is_shown =
            |parent: ElementRef| !["style", "script", "sup"].contains(&parent.value().name());
        let nodes = cell
            .descendants()
            .filter(|node| node.parent().and_then(ElementRef::wrap).is_some_and(is_shown));
        let parts = nodes.filter_map(|node| match node.value().as_element() {
            Some(element) => ["br", "li"].contains(&element.name()).then_some(" "),
            None => node.value().as_text().map(|text| &**text),
        });
        Vec::from_iter(String::from_iter(parts).split_whitespace()).join(" ")
    });
    (!name.is_empty() && !value.is_empty()).then(|| (name, value.into()))
}
