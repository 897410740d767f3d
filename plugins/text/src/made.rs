//! What a record says about itself when a machine has had a hand in its text.

use sangam_sdk::{Lang, Meta, Pair};
use serde::Deserialize;
use serde_json::{Value, json};

/// The key that lists the languages in which a record's text is a machine's.
pub const SYNTHETIC: &str = "synthetic";
/// The method of a pair whose sides are the same sentence.
pub const COPIED: &str = "copied";
/// What a multi-way row has for a missing translation, unless it was told otherwise.
pub const GAP: &str = "__NULL__";

/// An id that derives from `parts`.
pub fn id_of(parts: &[&str]) -> String {
    format!("{:032x}", xxhash_rust::xxh3::xxh3_128(format!("{parts:?}").as_bytes()))
}

/// What [`SYNTHETIC`] lists among a record's other keys.
pub fn langs(list: Option<&Value>) -> Vec<Lang> {
    list.and_then(|list| Vec::deserialize(list).ok()).unwrap_or_default()
}

/// Adds `model` to a record's list, if it is not there.
pub fn credit(models: &mut Vec<String>, model: &str) {
    if !models.iter().any(|own| own == model) {
        models.push(model.to_owned());
    }
}

/// `pair` with another source. Its id derives from what it was, the method and `variant`, and not
/// from the new text, so that another model's work takes this one's place.
pub fn with_source(
    mut pair: Pair,
    (lang, text): (Lang, String),
    method: &str,
    variant: &str,
) -> Pair {
    let mut made = langs(pair.other.get(SYNTHETIC));
    let texts = [pair.src_lang.as_str(), &pair.src_text, pair.tgt_lang.as_str(), &pair.tgt_text];
    let before = pair.id.clone().filter(|_| !made.is_empty()).unwrap_or_else(|| id_of(&texts));
    made.retain(|own| *own != lang && (*own != pair.src_lang || *own == pair.tgt_lang));
    made.push(lang);
    let mut other: Meta = std::mem::take(&mut pair.other);
    other.retain(|key, _| !crate::links::KEYS.contains(&key.as_str()));
    other.insert(SYNTHETIC.into(), json!(made));
    Pair {
        id: Some(id_of(&[&before, method, lang.as_str(), variant])),
        src_lang: lang,
        src_text: text,
        method: method.to_owned(),
        margin: None,
        cosine: None,
        trusted: false,
        src_alternatives: Vec::new(),
        other,
        ..pair
    }
}
