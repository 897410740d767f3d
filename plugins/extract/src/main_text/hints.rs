//! What an element's tag, role and names say about its text.

use scraper::node::Element;

#[derive(Clone, Copy, PartialEq)]
pub enum Hint {
    None,
    /// The page says that its main text is here.
    Content,
    /// Stands beside the main text, unless most of that is inside: a wrapper may be named `has-sidebar`.
    Furniture,
    /// Furniture, or a note in a manual.
    Aside,
    /// Readers' comments, which can be longer than the main text.
    Comments,
}

/// Words of a class or id.
const FURNITURE: &[&str] = &[
    "ad",
    "ads",
    "adv",
    "author",
    "banner",
    "bio",
    "byline",
    "caption",
    "cta",
    "credit",
    "credits",
    "date",
    "dateline",
    "disclaimer",
    "footer",
    "gallery",
    "hidden",
    "login",
    "masthead",
    "menu",
    "meta",
    "modal",
    "more",
    "nav",
    "navbar",
    "navigation",
    "pager",
    "pagination",
    "popular",
    "popup",
    "promo",
    "rail",
    "share",
    "sharing",
    "signup",
    "social",
    "tags",
    "teaser",
    "timestamp",
    "toc",
    "toolbar",
    "trending",
    "widget",
];
/// Beginnings of such words.
const FURNITURE_STEMS: &[&str] = &[
    "advert",
    "breadcrumb",
    "consent",
    "cookie",
    "copyright",
    "navfooter",
    "navheader",
    "newsletter",
    "outbrain",
    "gdpr",
    "recommend",
    "related",
    "slideshow",
    "sponsor",
    "subscri",
    "taboola",
];

pub fn of(element: &Element) -> Hint {
    let mut hint = match element.name() {
        "button" | "dialog" | "figcaption" | "footer" | "form" | "label" | "select" | "svg" => {
            Hint::Furniture
        }
        "aside" => Hint::Aside,
        "main" | "article" => return Hint::Content,
        "html" | "body" | "code" | "pre" => return Hint::None,
        _ => Hint::None,
    };
    for (name, value) in element.attrs() {
        match (name, value) {
            ("itemprop", "articleBody") | ("role", "main") => return Hint::Content,
            ("role", "banner" | "complementary" | "dialog" | "search")
            | ("aria-hidden", "true") => hint = Hint::Furniture,
            ("style", _) if value.replace(' ', "").contains("display:none") => {
                hint = Hint::Furniture
            }
            ("class" | "id", _) => {
                if hint == Hint::None && value.split_ascii_whitespace().any(names_content) {
                    hint = Hint::Content;
                }
                for word in value.split_ascii_whitespace().flat_map(words) {
                    let begins = |stem: &&str| {
                        word.get(..stem.len()).is_some_and(|own| own.eq_ignore_ascii_case(stem))
                    };
                    let is = |own: &&str| word.eq_ignore_ascii_case(own);
                    if ["comment", "comments", "commentlist", "disqus"].iter().any(is) {
                        return Hint::Comments;
                    } else if FURNITURE.iter().any(is) || FURNITURE_STEMS.iter().any(begins) {
                        hint = Hint::Furniture;
                    } else if begins(&"sidebar") && hint != Hint::Furniture {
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

/// Of `share-bar`, `share_bar` and `shareBar`. Blogs put a post's topics among its classes.
fn words(name: &str) -> impl Iterator<Item = &str> {
    let is_topic =
        ["tag-", "category-", "has-", "no-", "with-"].iter().any(|own| name.starts_with(own));
    let bytes = if is_topic { &[] } else { name.as_bytes() };
    let words = bytes.chunk_by(|one, next| {
        one.is_ascii_alphabetic()
            && next.is_ascii_alphabetic()
            && (one.is_ascii_uppercase() || next.is_ascii_lowercase())
    });
    words.filter(|word| word.len() > 1).filter_map(|word| str::from_utf8(word).ok())
}
