//! Reads what a page says about itself: title, date, other versions, opt-outs and machine translation.

use sangam_sdk::Meta;
use sangam_text::mojibake;
use scraper::node::Element;
use scraper::{ElementRef, Html};
use serde_json::{Value, json};

/// Names of `<meta>` for the day of publication.
const DATES: &str = "article:published_time og:published_time datepublished pubdate publishdate \
    publish-date publish_date publication_date citation_publication_date parsely-pub-date dc.date \
    dc.date.issued dcterms.issued dcterms.created dcterms.date date";
/// Site plugins that translate by machine. Their widgets alone say nothing of the page's text.
const TRANSLATORS: [&str; 4] = ["gtranslate", "weglot", "conveythis", "linguise"];

#[derive(Default)]
pub struct Facts {
    /// What the page tells other sites, then what it tells the browser.
    titles: [Option<String>; 2],
    /// By `<meta>`, by JSON-LD, by `<time>`.
    dates: [Option<String>; 3],
    /// The first link for each `hreflang`, as it is written.
    versions: Meta,
    opt_out: Option<&'static str>,
    translator: Option<&'static str>,
}

impl Facts {
    pub fn of(page: &Html) -> Self {
        let mut facts = Self::default();
        page.tree.nodes().filter_map(ElementRef::wrap).for_each(|node| facts.read(node));
        facts
    }

    pub fn titles(&self) -> impl Iterator<Item = &str> {
        self.titles.iter().flatten().map(String::as_str)
    }

    /// The keys that a document gets. `headline` is the title as the page shows it.
    pub fn keys(&self, headline: Option<&str>) -> impl Iterator<Item = (&'static str, Value)> {
        let keys = [
            ("title", json!(headline.or(self.titles().next()))),
            ("date", json!(self.dates.iter().flatten().next())),
            ("hreflang", json!(Some(&self.versions).filter(|versions| !versions.is_empty()))),
            ("opt_out", json!(self.opt_out)),
            ("translated_by", json!(self.translator)),
        ];
        keys.into_iter().filter(|(_, value)| !value.is_null())
    }

    fn read(&mut self, node: ElementRef) {
        let element = node.value();
        let text = || node.text().next().unwrap_or_default();
        match element.name() {
            "title" if &*element.name.ns == "http://www.w3.org/1999/xhtml" => {
                first(&mut self.titles[1], title(text()))
            }
            "meta" => self.meta(element),
            "script" if element.attr("type") == Some("application/ld+json") => {
                let value = text()
                    .split("\"datePublished\"")
                    .nth(1)
                    .and_then(|rest| rest.split('"').nth(1));
                first(&mut self.dates[1], value.and_then(day));
            }
            "time" => first(&mut self.dates[2], element.attr("datetime").and_then(day)),
            // Any link can have `hreflang`, so an anchor counts only if it says that it is an alternate.
            "link" | "a" => {
                let mut relations =
                    element.attr("rel").unwrap_or_default().split_ascii_whitespace();
                if relations.any(|relation| relation.eq_ignore_ascii_case("alternate"))
                    && let (Some(tag), Some(link)) =
                        (element.attr("hreflang"), element.attr("href"))
                {
                    self.versions.entry(tag.trim()).or_insert(link.trim().into());
                }
            }
            "html" | "body" | "p" | "h1" => {
                let has = |name, part| element.attr(name).is_some_and(|value| value.contains(part));
                let marks = [
                    (
                        has("lang", "-x-mtfrom-")
                            || has("class", "translated-ltr")
                            || has("class", "translated-rtl"),
                        "google",
                    ),
                    (has("_msttexthash", ""), "microsoft"),
                    (has("data-wg-translated", ""), "weglot"),
                ];
                first(
                    &mut self.translator,
                    marks.into_iter().find_map(|(has, name)| has.then_some(name)),
                );
            }
            _ => {}
        }
    }

    fn meta(&mut self, element: &Element) {
        let Some(content) = element.attr("content") else { return };
        let names = ["name", "property", "itemprop", "http-equiv"].map(|key| element.attr(key));
        for name in names.into_iter().flatten().map(str::to_ascii_lowercase) {
            match name.as_str() {
                "og:title" => first(&mut self.titles[0], title(content)),
                "translated-by" | "x-translated-by" | "translation-service" => {
                    let content = content.to_ascii_lowercase();
                    first(
                        &mut self.translator,
                        TRANSLATORS.into_iter().find(|name| content.contains(name)),
                    );
                }
                _ if DATES.split(' ').any(|own| own == name) => {
                    first(&mut self.dates[0], day(content))
                }
                _ => first(&mut self.opt_out, sangam_text::opt_out(&name, content)),
            }
        }
    }
}

fn first<T>(slot: &mut Option<T>, value: Option<T>) {
    *slot = slot.take().or(value);
}

fn title(text: &str) -> Option<String> {
    Some(Vec::from_iter(mojibake::repair(text).split_whitespace()).join(" "))
        .filter(|title| !title.is_empty())
}

/// Reads a time that begins with year, month and day. Other orders are ambiguous.
fn day(time: &str) -> Option<String> {
    let digits: String =
        time.trim().chars().take(10).filter(|char| !"-/.".contains(*char)).collect();
    let number = |range: std::ops::Range<usize>| digits.get(range)?.parse::<u16>().ok();
    let (year, month, day) = (number(0..4)?, number(4..6)?, number(6..8)?);
    let is_day = time.trim().starts_with(&digits[..4])
        && (1900..2100).contains(&year)
        && (1..=12).contains(&month)
        && (1..=31).contains(&day);
    is_day.then(|| format!("{year}-{month:02}-{day:02}"))
}
