//! What an element's tag, role and names say about its text.

use scraper::node::Element;

#[derive(Clone, Copy, PartialEq)]
pub enum Hint {
    None,
    /// The page says that its main text is here.
    Content,
    /// Stands beside the main text, unless most of that is inside: a wrapper may be named `has-sidebar`.
    Furniture,
    /// Furniture, unless it is plain prose among the main text, like a note in a manual.
    Aside,
    /// Readers' comments or a hidden copy, which can be longer than the main text.
    Rival,
}

/// Words of a class or id, and beginnings of such words.
#[rustfmt::skip]
const FURNITURE: [&[&str]; 2] = [
    &["ad", "ads", "adv", "author", "banner", "bio", "byline", "caption", "cta", "credit", "credits",
        "date", "dateline", "disclaimer", "footer", "gallery", "hidden", "login", "masthead", "menu",
        "meta", "modal", "nav", "navbar", "navigation", "pager", "pagination", "popular", "popup",
        "promo", "rail", "share", "sharing", "signup", "social", "subscribe", "subscription", "tags",
        "teaser", "timestamp", "toc", "toolbar", "trending"],
    &["advert", "breadcrumb", "consent", "cookie", "copyright", "gdpr", "navfooter", "navheader",
        "newsletter", "outbrain", "recommend", "related", "slideshow", "sponsor", "taboola"],
];
const ASIDE: [&[&str]; 2] = [&["more", "widget"], &["sidebar"]];
const COMMENTS: [&[&str]; 2] = [&["comment", "comments", "commentlist"], &["disqus"]];

/// `is_titled` is for a heading or a section under one, whose id is made from the heading's words.
pub fn of(element: &Element, is_titled: bool) -> Hint {
    let mut hint = match element.name() {
        "button" | "dialog" | "figcaption" | "footer" | "form" | "label" | "select" | "svg" => {
            Hint::Furniture
        }
        "aside" => Hint::Aside,
        "main" | "article" => return Hint::Content,
        "html" | "body" => return Hint::None,
        _ => Hint::None,
    };
    for (name, value) in element.attrs() {
        match (name, value) {
            ("itemprop", "articleBody") | ("role", "main") => return Hint::Content,
            ("role", "banner" | "complementary" | "dialog" | "search")
            | ("aria-hidden", "true") => hint = Hint::Furniture,
            ("style", _) if value.replace(' ', "").contains("display:none") => return Hint::Rival,
            ("id", _) if is_titled => {}
            ("class" | "id", _) => {
                if hint == Hint::None && value.split_ascii_whitespace().any(names_content) {
                    hint = Hint::Content;
                }
                for word in value.split_ascii_whitespace().flat_map(words) {
                    let is_in = |[whole, stems]: [&[&str]; 2]| {
                        let begins = |stem: &&str| {
                            word.get(..stem.len()).is_some_and(|own| own.eq_ignore_ascii_case(stem))
                        };
                        whole.iter().any(|own| word.eq_ignore_ascii_case(own))
                            || stems.iter().any(begins)
                    };
                    if is_in(COMMENTS) {
                        return Hint::Rival;
                    } else if is_in(FURNITURE) {
                        hint = Hint::Furniture;
                    } else if is_in(ASIDE) && hint != Hint::Furniture {
                        hint = Hint::Aside;
                    }
                }
            }
            _ => {}
        }
    }
    hint
}

/// As `entry-content` and `storyBody` do.
fn names_content(name: &str) -> bool {
    let mut words = words(name);
    let mut next_is = |own: &[&str]| {
        words.next().is_some_and(|word| own.iter().any(|own| word.eq_ignore_ascii_case(own)))
    };
    next_is(&["article", "entry", "news", "post", "story"])
        && next_is(&["body", "content", "text"])
        && words.next().is_none()
}

/// Of `share-bar`, `share_bar` and `shareBar`. Blogs put a post's topics among its classes, and
/// Elementor calls every paragraph a widget.
fn words(name: &str) -> impl Iterator<Item = &str> {
    let is_topic = ["tag-", "category-", "has-", "no-", "with-", "elementor-widget"]
        .iter()
        .any(|own| name.starts_with(own));
    let bytes = if is_topic { &[] } else { name.as_bytes() };
    let words = bytes.chunk_by(|one, next| {
        one.is_ascii_alphabetic()
            && next.is_ascii_alphabetic()
            && (one.is_ascii_uppercase() || next.is_ascii_lowercase())
    });
    words.filter(|word| word.len() > 1).filter_map(|word| str::from_utf8(word).ok())
}
