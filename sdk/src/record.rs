//! The records that flow through a pipeline. Each is one JSON object, and keeps keys it doesn't know.

use std::fmt;

use schemars::JsonSchema;
use serde::de::{Error, IntoDeserializer};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::Lang;

/// Any JSON object.
pub type Meta = serde_json::Map<String, Value>;

/// A crawl event: a page as it was fetched, with `html` or `text`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("anyOf" = [{"required": ["html"]}, {"required": ["text"]}]))]
pub struct Page {
    #[serde(default, alias = "HTML", alias = "Html", skip_serializing_if = "Option::is_none")]
    pub html: Option<String>,
    /// Plain text, one paragraph a line. Used where there is no `html`.
    #[serde(default, alias = "TEXT", alias = "Text", skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(flatten)]
    pub origin: Origin,
}

/// The text of a page.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Document {
    /// One paragraph, heading, cell or list item a line.
    #[serde(alias = "TEXT", alias = "Text")]
    pub text: String,
    /// The sentences of `text`, in order. `split` adds them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sentences: Option<Vec<Sentence>>,
    #[serde(flatten)]
    pub origin: Origin,
}

/// What is known about a page besides its content.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Origin {
    #[serde(
        default,
        alias = "ID",
        alias = "Id",
        deserialize_with = "text_or_number",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(extend("type" = ["string", "integer", "null"]))]
    pub id: Option<String>,
    #[serde(default, alias = "URL", alias = "Url", skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// Trusted unless the text plainly disagrees.
    #[serde(
        default,
        alias = "LANG",
        alias = "Lang",
        deserialize_with = "lang",
        skip_serializing_if = "Option::is_none"
    )]
    pub lang: Option<Lang>,
    /// An RFC 3339 time, or seconds since 1970.
    #[serde(default, deserialize_with = "text_or_number", skip_serializing_if = "Option::is_none")]
    #[schemars(extend("type" = ["string", "number", "null"]))]
    pub fetched_at: Option<String>,
    /// Carried through to all that derives from the page.
    #[serde(default, deserialize_with = "meta", skip_serializing_if = "Meta::is_empty")]
    pub meta: Meta,
    /// The other keys of the object.
    #[serde(flatten)]
    pub other: Meta,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sentence {
    pub text: String,
    /// Null where the language could not be told, as in a sentence without letters.
    pub lang: Option<Lang>,
}

/// Two texts that translate each other.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pair {
    /// Derived from the two languages and texts.
    #[serde(default, deserialize_with = "text_or_number")]
    pub id: Option<String>,
    pub src_lang: Lang,
    pub src_text: String,
    pub src_url: Option<String>,
    pub tgt_lang: Lang,
    pub tgt_text: String,
    pub tgt_url: Option<String>,
    /// How likely the pair is to be right, from 0 to 1.
    pub score: Option<f64>,
    /// The cosine over the mean cosine of both sides' four nearest neighbours.
    pub margin: Option<f64>,
    pub cosine: Option<f64>,
    /// How the pair was made: `mined` when it was found directly.
    #[serde(default = "imported")]
    pub method: String,
    /// The models that made it.
    #[serde(default)]
    pub models: Vec<String>,
    pub src_fetched_at: Option<String>,
    pub tgt_fetched_at: Option<String>,
    #[serde(default, deserialize_with = "meta")]
    pub src_meta: Meta,
    #[serde(default, deserialize_with = "meta")]
    pub tgt_meta: Meta,
    /// Other translations of the target side that were found.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub src_alternatives: Vec<Alternative>,
    /// Other translations of the source side that were found.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tgt_alternatives: Vec<Alternative>,
    /// Its source is known to be good, so it is kept whatever its score.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub trusted: bool,
    /// When the store first held it, or when its score last rose. An RFC 3339 time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub found_at: Option<String>,
    /// The numbers below 10,000 that its sentences drew, which decide its split.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lots: Vec<u16>,
    /// The other keys of the object.
    #[serde(flatten)]
    pub other: Meta,
}

/// A sentence that could stand for one side of a pair.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Alternative {
    pub text: String,
    pub url: Option<String>,
    /// What the pair would score with it.
    pub score: f64,
}

/// Task or chat data, generated or imported.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Example {
    /// The turns of a conversation. If any is not a role and a text, as with a tool call, all stay
    /// among the other keys.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub messages: Vec<Message>,
    /// How the example was made.
    #[serde(default = "imported")]
    pub method: String,
    /// The models that made it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub models: Vec<String>,
    /// A task's own fields are in `origin.other`.
    #[serde(flatten)]
    pub origin: Origin,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Message {
    pub role: String,
    pub content: String,
    /// The other keys of the object.
    #[serde(flatten)]
    pub other: Meta,
}

/// A record of any kind.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
#[allow(clippy::large_enum_variant, reason = "plugins match on it, and a box would hinder that")]
pub enum Record {
    Page(Page),
    Document(Document),
    Pair(Pair),
    Example(Example),
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Page,
    Document,
    Pair,
    Example,
}

/// A type that a plugin can take or give.
pub trait RecordType: Into<Record> {
    /// `None` for [`Record`], which is of any kind.
    const KIND: Option<Kind>;
    /// The kinds that [`Self::from_record`] converts.
    const TAKES: &'static [Kind];

    fn from_record(record: Record) -> Option<Self>;
}

impl Document {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

impl Pair {
    /// An imported pair, of which nothing else is known.
    pub fn new((src_lang, src_text): (Lang, String), (tgt_lang, tgt_text): (Lang, String)) -> Self {
        Self {
            id: None,
            src_lang,
            src_text,
            src_url: None,
            tgt_lang,
            tgt_text,
            tgt_url: None,
            score: None,
            margin: None,
            cosine: None,
            method: imported(),
            models: Vec::new(),
            src_fetched_at: None,
            tgt_fetched_at: None,
            src_meta: Meta::new(),
            tgt_meta: Meta::new(),
            src_alternatives: Vec::new(),
            tgt_alternatives: Vec::new(),
            trusted: false,
            found_at: None,
            lots: Vec::new(),
            other: Meta::new(),
        }
    }

    /// Swaps the two sides, with their word alignment.
    pub fn reverse(&mut self) {
        use std::mem::swap;
        swap(&mut self.src_lang, &mut self.tgt_lang);
        swap(&mut self.src_text, &mut self.tgt_text);
        swap(&mut self.src_url, &mut self.tgt_url);
        swap(&mut self.src_fetched_at, &mut self.tgt_fetched_at);
        swap(&mut self.src_meta, &mut self.tgt_meta);
        swap(&mut self.src_alternatives, &mut self.tgt_alternatives);
        let tokens = ["tgt_tokens", "src_tokens"].map(|key| self.other.remove(key));
        for (key, tokens) in ["src_tokens", "tgt_tokens"].into_iter().zip(tokens) {
            self.other.extend(tokens.map(|tokens| (key.to_owned(), tokens)));
        }
        if let Some(serde_json::Value::String(links)) = self.other.get_mut("alignment") {
            let flip = |link: &str| Vec::from_iter(link.rsplit('-')).join("-");
            *links = Vec::from_iter(links.split_whitespace().map(flip)).join(" ");
        }
    }
}

impl Example {
    fn from_json(json: &str) -> serde_json::Result<Self> {
        serde_json::from_str(json).or_else(|error| {
            let mut fields: Meta = serde_json::from_str(json)?;
            let turns = fields
                .remove_entry("messages")
                .filter(|(_, turns)| turns.is_array())
                .ok_or(error)?;
            let mut example: Self = serde_json::from_value(fields.into())?;
            example.origin.other.extend([turns]);
            Ok(example)
        })
    }
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Page, Self::Document, Self::Pair, Self::Example];
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Record {
    pub fn from_json(kind: Kind, json: &str) -> serde_json::Result<Self> {
        Ok(match kind {
            Kind::Page => {
                let page: Page = serde_json::from_str(json)?;
                if page.html.is_none() && page.text.is_none() {
                    return Err(Error::custom("a crawl event needs `html` or `text`"));
                }
                Self::Page(page)
            }
            Kind::Document => Self::Document(serde_json::from_str(json)?),
            Kind::Pair => Self::Pair(serde_json::from_str(json)?),
            Kind::Example => Self::Example(Example::from_json(json)?),
        })
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("records have string keys only")
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Page(_) => Kind::Page,
            Self::Document(_) => Kind::Document,
            Self::Pair(_) => Kind::Pair,
            Self::Example(_) => Kind::Example,
        }
    }

    /// The keys that its kind doesn't know.
    pub fn other_mut(&mut self) -> &mut Meta {
        match self {
            Self::Page(Page { origin, .. })
            | Self::Document(Document { origin, .. })
            | Self::Example(Example { origin, .. }) => &mut origin.other,
            Self::Pair(pair) => &mut pair.other,
        }
    }

    /// `None` for a pair, which has two.
    pub fn origin(&self) -> Option<&Origin> {
        match self {
            Self::Page(Page { origin, .. })
            | Self::Document(Document { origin, .. })
            | Self::Example(Example { origin, .. }) => Some(origin),
            Self::Pair(_) => None,
        }
    }
}

impl RecordType for Record {
    const KIND: Option<Kind> = None;
    const TAKES: &'static [Kind] = &Kind::ALL;

    fn from_record(record: Record) -> Option<Self> {
        Some(record)
    }
}

/// A document is a crawl event too, so a plugin that takes pages takes both.
impl RecordType for Page {
    const KIND: Option<Kind> = Some(Kind::Page);
    const TAKES: &'static [Kind] = &[Kind::Page, Kind::Document];

    fn from_record(record: Record) -> Option<Self> {
        match record {
            Record::Page(page) => Some(page),
            Record::Document(Document { text, origin, .. }) => {
                Some(Self { html: None, text: Some(text), origin })
            }
            _ => None,
        }
    }
}

impl From<Page> for Record {
    fn from(page: Page) -> Self {
        Self::Page(page)
    }
}

macro_rules! record_type {
    ($($name:ident),*) => {$(
        impl RecordType for $name {
            const KIND: Option<Kind> = Some(Kind::$name);
            const TAKES: &'static [Kind] = &[Kind::$name];

            fn from_record(record: Record) -> Option<Self> {
                match record {
                    Record::$name(inner) => Some(inner),
                    _ => None,
                }
            }
        }

        impl From<$name> for Record {
            fn from(inner: $name) -> Self {
                Self::$name(inner)
            }
        }
    )*};
}
record_type!(Document, Pair, Example);

fn imported() -> String {
    "imported".to_owned()
}

/// A string, or a number as its digits.
fn text_or_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text)),
        Value::Number(number) => Ok(Some(number.to_string())),
        _ => Err(Error::custom("`id` and `fetched_at` must be strings or numbers")),
    }
}

/// Crawlers have several words for "I don't know".
fn lang<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Lang>, D::Error> {
    let known = |tag: &String| {
        !["", "und", "unknown", "mul", "zxx"].contains(&tag.trim().to_lowercase().as_str())
    };
    let tag = Option::<String>::deserialize(deserializer)?.filter(known);
    tag.map(|tag| Lang::deserialize(tag.into_deserializer())).transpose()
}

/// A table's cell holds an object as JSON text.
fn meta<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Meta, D::Error> {
    let meta = match Value::deserialize(deserializer)? {
        Value::String(json) => serde_json::from_str(&json),
        value => serde_json::from_value(value),
    };
    meta.map(Option::unwrap_or_default).map_err(|_| Error::custom("`meta` must be a JSON object"))
}
