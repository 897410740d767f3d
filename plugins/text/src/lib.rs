//! What the text plugins and the models share: words and sentences in any script, comparisons and
//! repairs.

pub mod compare;
pub mod cyrillic;
pub mod dictionary;
pub mod eval;
pub mod fields;
pub mod links;
pub mod made;
pub mod mojibake;
pub mod profile;
pub mod prose;
mod sentences;
pub mod signature;
pub mod sound;
mod tokens;

pub use made::{COPIED, SYNTHETIC, id_of};
use sangam_sdk::{Lang, Origin, Record};
pub use sentences::sentences;
use serde_json::Value;
pub use tokens::{
    Kind, Token, ends_with_stop, fold, is_closer, is_letter, is_sure_stop, is_unspaced, tokens,
    words,
};

/// The key by which `extract` tells `clean` that a page's tags and entities are meant to be read.
pub const SHOWS_MARKUP: &str = "shows_markup";

/// Where `part`, a slice of `text`, lies in it.
pub fn place(text: &str, part: &str) -> std::ops::Range<usize> {
    text.substr_range(part).expect("a slice of the text").into()
}

/// Puts what `change` makes of each text of `record` in its place. Returns whether any changed.
pub fn rewrite(record: &mut Record, change: impl Fn(&str, Option<Lang>) -> String) -> bool {
    let mut changed = false;
    for (text, lang) in texts(record) {
        let new = change(text, lang);
        changed |= new != *text;
        *text = new;
    }
    changed
}

fn texts(record: &mut Record) -> Vec<(&mut String, Option<Lang>)> {
    let (own, Origin { lang, other, .. }): (Vec<&mut String>, _) = match record {
        Record::Page(page) => {
            (page.html.iter_mut().chain(&mut page.text).collect(), &mut page.origin)
        }
        Record::Document(document) => {
            let sentences = document.sentences.iter_mut().flatten().map(|one| &mut one.text);
            (sentences.chain([&mut document.text]).collect(), &mut document.origin)
        }
        Record::Example(example) => {
            (example.messages.iter_mut().map(|one| &mut one.content).collect(), &mut example.origin)
        }
        Record::Pair(pair) => {
            let sides = [
                (&mut pair.src_text, &mut pair.src_alternatives, pair.src_lang),
                (&mut pair.tgt_text, &mut pair.tgt_alternatives, pair.tgt_lang),
            ];
            let sides = sides.into_iter().flat_map(|(text, others, lang)| {
                let others = others.iter_mut().map(|other| &mut other.text);
                others.chain([text]).map(move |text| (text, Some(lang)))
            });
            return sides.collect();
        }
    };
    // What `extract` and `lid` add, and turns of other shapes.
    let added = other.iter_mut().flat_map(|(key, value)| match (key.as_str(), value) {
        ("title", title) => vec![title],
        ("paragraphs", Value::Array(all)) => {
            all.iter_mut().filter_map(|one| one.get_mut("text")).collect()
        }
        ("messages", turns) => vec![turns],
        _ => Vec::new(),
    });
    let added = added.flat_map(fields::all);
    own.into_iter().chain(added).map(|text| (text, *lang)).collect()
}

/// The language that a file is named for, as `hi.txt` and `hin_Deva.yml` are.
pub fn lang_of_file(name: &str) -> Option<Lang> {
    name.rsplit('/').next()?.split('.').next()?.parse().ok()
}

/// As in "Standard Arabic" and "Swahili". Its code, if ISO 639-3 has withdrawn that.
pub fn english_name(lang: Lang) -> String {
    let name = isolang::Language::from_639_3(lang.code()).map(|language| language.to_name());
    name.and_then(|name| name.split(" (").next()).unwrap_or(lang.code()).to_owned()
}

/// How an HTTP header or a `<meta>`, whose name is in lower case, reserves a page from text mining.
pub fn opt_out(name: &str, value: &str) -> Option<&'static str> {
    let mut directives = value.split(|char: char| !char.is_ascii_alphanumeric());
    match name {
        "robots" | "x-robots-tag" => {
            directives.any(|own| own.eq_ignore_ascii_case("noai")).then_some("noai")
        }
        "tdm-reservation" => (value.trim() == "1").then_some("tdm-reservation"),
        _ => None,
    }
}
