//! Language tags: read in any usual spelling, written as ISO 639-3 plus script.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use icu_locale::subtags::{Language, Region, Script};
use icu_locale::{LanguageIdentifier, LocaleExpander};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A written language, such as `hin_Deva`. Parses from `hi`, `hin`, `hi-IN`, `HI` or `hin_Deva`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lang([u8; 8]);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UnknownLang(String);

/// Macrolanguages that name their written standard, as in FLORES-200, so that `sw` and `swh` agree.
const STANDARDS: &[(&str, &str)] = &[
    ("ara", "arb"),
    ("aym", "ayr"),
    ("aze", "azj"),
    ("din", "dik"),
    ("fas", "pes"),
    ("ful", "fuv"),
    ("kau", "knc"),
    ("kur", "kmr"),
    ("lav", "lvs"),
    ("mlg", "plt"),
    ("mon", "khk"),
    ("msa", "zsm"),
    ("nep", "npi"),
    ("nor", "nob"),
    ("ori", "ory"),
    ("orm", "gaz"),
    ("pus", "pbt"),
    ("que", "quy"),
    ("sqi", "als"),
    ("swa", "swh"),
    ("uzb", "uzn"),
    ("yid", "ydd"),
];

/// Other codes in use for a language: withdrawn ones, and members of a macrolanguage that
/// FLORES-200 labels as a whole.
const ALIASES: &[(&str, &str)] = &[
    ("cmn", "zho"),
    ("ekk", "est"),
    ("fil", "tgl"),
    ("gug", "grn"),
    ("in", "ind"),
    ("iw", "heb"),
    ("ji", "yid"),
    ("jw", "jav"),
];

impl Lang {
    pub const ENGLISH: Self = Self(*b"eng_Latn");

    pub fn as_str(&self) -> &str {
        std::str::from_utf8(&self.0).expect("tags are ASCII")
    }

    /// The ISO 639-3 code: `hin`.
    pub fn code(&self) -> &str {
        &self.as_str()[..3]
    }

    /// The ISO 15924 code: `Deva`.
    pub fn script(&self) -> &str {
        &self.as_str()[4..]
    }

    /// The shortest BCP 47 tag that reads back as this language: `hi`, `hi-Latn`, `bho`.
    pub fn bcp47(&self) -> String {
        let short = short_code(self.code())
            .filter(|short| Self::parse(short).is_some_and(|lang| lang.code() == self.code()));
        let code = short.unwrap_or(self.code());
        if Self::parse(code) == Some(*self) {
            code.to_owned()
        } else {
            format!("{code}-{}", self.script())
        }
    }

    fn parse(tag: &str) -> Option<Self> {
        let mut subtags = tag.trim().split(['-', '_']);
        let given = subtags.next()?.to_ascii_lowercase();
        let given = replace(&given, ALIASES);
        let language = isolang::Language::from_639_1(given)
            .or_else(|| isolang::Language::from_639_3(given))
            .or_else(|| isolang::Language::from_639_2b(given));
        let code = match language {
            Some(language) => replace(language.to_639_3(), STANDARDS),
            // Withdrawn codes such as `ajp` still label data sets, always with their script.
            None if given.len() == 3 && tag.len() == 8 => given,
            None => return None,
        };
        if !code.bytes().all(|byte| byte.is_ascii_lowercase())
            || ["und", "mul", "mis", "zxx"].contains(&code)
        {
            return None;
        }
        let (mut script, mut region) = (None, None);
        for subtag in subtags {
            script = script.or(subtag.parse::<Script>().ok());
            region = region.or(subtag.parse::<Region>().ok());
        }
        let script = script.or_else(|| usual_script(code, region))?;
        let script = replace(script.as_str(), &[("Kore", "Hang"), ("Aran", "Arab")]);
        let mut bytes = *b"xxx_Xxxx";
        bytes[..3].copy_from_slice(code.as_bytes());
        bytes[4..].copy_from_slice(script.as_bytes());
        Some(Self(bytes))
    }
}

fn replace<'a>(code: &'a str, table: &[(&str, &'a str)]) -> &'a str {
    table.iter().find(|(from, _)| *from == code).map_or(code, |(_, to)| to)
}

/// The macrolanguage's code, in two letters if it has such.
fn short_code(code: &str) -> Option<&str> {
    let wide =
        STANDARDS.iter().find(|(_, standard)| *standard == code).map_or(code, |(wide, _)| wide);
    let wide = replace(wide, &[("prs", "fas")]);
    Some(isolang::Language::from_639_3(wide)?.to_639_1().unwrap_or(wide))
}

/// By CLDR's likely subtags, which are keyed by macrolanguage and by two-letter code.
fn usual_script(code: &str, region: Option<Region>) -> Option<Script> {
    let short = short_code(code)?;
    let mut id = LanguageIdentifier::from((short.parse::<Language>().ok()?, None, region));
    LocaleExpander::new_extended().maximize(&mut id);
    id.script.or("Latn".parse().ok())
}

impl FromStr for Lang {
    type Err = UnknownLang;

    fn from_str(tag: &str) -> Result<Self, UnknownLang> {
        Self::parse(tag).ok_or_else(|| UnknownLang(tag.chars().take(40).collect()))
    }
}

impl fmt::Display for UnknownLang {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} is no language code; write one like hi, hin, hi-IN or hin_Deva", self.0)
    }
}

impl std::error::Error for UnknownLang {}

impl fmt::Display for Lang {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Lang {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl Serialize for Lang {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for Lang {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl JsonSchema for Lang {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Lang".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "examples": ["hi", "hi-IN", "hin_Deva"]})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usual_spellings_agree() {
        for (expected, spellings) in [
            ("hin_Deva", "hi hin hi-IN HI hin_Deva hin_deva hi_IN"),
            ("hin_Latn", "hi-Latn"),
            ("swh_Latn", "sw swa swh sw-KE"),
            ("arb_Arab", "ar ara arb"),
            ("zho_Hans", "zh zh-CN cmn zh-Hans"),
            ("zho_Hant", "zh-TW zho-TW zh-Hant-HK"),
            ("kor_Hang", "ko kor_Hang"),
            ("jpn_Jpan", "ja"),
            ("deu_Latn", "de ger de-DE-1996"),
            ("npi_Deva", "ne nep npi"),
            ("prs_Arab", "prs"),
            ("tcy_Knda", "tcy"),
            ("bzd_Latn", "bzd"),
            ("ajp_Arab", "ajp_Arab"),
        ] {
            for spelling in spellings.split(' ') {
                assert_eq!(spelling.parse::<Lang>().unwrap().as_str(), expected, "{spelling}");
            }
        }
    }

    #[test]
    fn bcp47_tags_read_back() {
        for tag in ["hi", "hi-Latn", "sw", "zh", "zh-Hant", "bho", "prs", "ajp-Arab"] {
            assert_eq!(tag.parse::<Lang>().unwrap().bcp47(), tag);
        }
    }

    #[test]
    fn other_words_are_refused() {
        for tag in ["", "hindi", "xx", "und", "é_Latn", "éa_Latn", "123_Latn", "-"] {
            assert!(tag.parse::<Lang>().is_err(), "{tag}");
        }
    }
}
