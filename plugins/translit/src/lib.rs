//! The `translit` plugin.
//!
//! `spelling` and `words` find what changes its script. `brahmic`, `iso` and `serbian` are the rules, and the host
//! has the learned models.

mod brahmic;
mod iso;
mod serbian;
mod spelling;
#[cfg(test)]
mod tests;
mod words;

use sangam_sdk::Kind;
use sangam_sdk::prelude::*;
use sangam_text::{SYNTHETIC, fields, made};
use serde_json::Value;
use unicode_script::Script;
use words::is_brahmic;

const SPELLINGS: &str = "spellings";
/// The key that names the script which a record's text was in.
const WAS_IN: &str = "transliterated_from";

/// Writes text in another script: between the Brahmic scripts, to and from Latin, and between
/// Serbian's alphabets.
#[derive(Deserialize, JsonSchema)]
pub struct Translit {
    /// A script, by its code or name: `Deva`, `Taml`, `Latn`, `Cyrillic`.
    to: String,
    /// Change the words of this script only. Default: all that can go into `to`, but Latin only
    /// where the text is romanised.
    from: Option<String>,
    /// How Latin letters are written and read.
    #[serde(default)]
    scheme: Scheme,
    /// For records that don't say theirs.
    lang: Option<Lang>,
    /// With `typed`, give so many records: the first has each word's likeliest spelling, the second
    /// its next, and so on.
    #[serde(default = "one")]
    #[schemars(range(min = 1, max = 20))]
    best: u32,
    /// As for `translate`.
    #[serde(default)]
    fields: Vec<String>,
    #[serde(skip)]
    scripts: Option<(Option<Script>, Script)>,
    /// The languages and scripts that the models write.
    #[serde(skip)]
    learnt: Vec<Lang>,
    #[serde(skip)]
    identifier: sangam_language::Identifier,
    #[serde(skip)]
    has_warned: std::cell::Cell<bool>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Scheme {
    /// ISO 15919 for Brahmic scripts, which can be turned back.
    #[default]
    Iso,
    /// The same without accents.
    Ascii,
    /// As people type, by a learned model.
    Typed,
}

fn one() -> u32 {
    1
}

impl Plugin for Translit {
    type Input = Record;
    type Output = Record;
    const NEEDS: &'static [Need] = &[Need::classifier(SPELLINGS), sangam_language::NEED];

    fn start(&mut self) -> Result<()> {
        let (from, to) = (self.from.as_deref().map(script).transpose()?, script(&self.to)?);
        self.scripts = Some((from, to));
        ensure!(self.best == 1 || self.scheme == Scheme::Typed, "`best` is for the scheme `typed`");
        if self.scheme == Scheme::Typed {
            self.identifier = sangam_language::Identifier::new(&[]);
            self.learnt =
                host::labels(SPELLINGS).iter().filter_map(|own| own.parse().ok()).collect();
            ensure!(
                self.learnt.iter().any(|lang| lang.script() == to.short_name()),
                "no model writes {}; `sangam train translit` makes one, to grant as `{SPELLINGS}`",
                to.full_name()
            );
            return Ok(());
        }
        ensure!(
            is_brahmic(to) || matches!(to, Script::Latin | Script::Cyrillic),
            "the rules write Latin, Serbian Cyrillic and the Brahmic scripts of India and Sri Lanka, not {}; for Urdu, set scheme = \"typed\"",
            to.full_name()
        );
        ensure!(
            !host::model(SPELLINGS).ends_with(".translit"),
            "a model is for the scheme `typed`"
        );
        let has_way = |from| {
            to == Script::Latin || from == Script::Latin || (is_brahmic(from) && is_brahmic(to))
        };
        ensure!(
            from.is_none_or(has_way),
            "there is no rule from that script into {}",
            to.full_name()
        );
        Ok(())
    }

    fn process(&self, record: Record) -> Result<Outcome<Record>> {
        let made = match record {
            Record::Pair(pair) => self.pair(pair),
            Record::Page(_) => Err("wrong_kind: put `extract` before `translit`".to_owned()),
            _ => self.record(&record),
        };
        Ok(match made {
            Ok(records) if records.is_empty() => Outcome::Keep,
            Ok(records) => Outcome::Emit(records),
            Err(why) => Outcome::Reject(why),
        })
    }
}

impl Translit {
    fn record(&self, record: &Record) -> Result<Vec<Record>, String> {
        let (kind, mut json) = (record.kind(), json!(record));
        let mut names = fields::or_usual(&self.fields, kind);
        if kind == Kind::Document && names.iter().any(|name| name == "text") {
            names.extend(["sentences".into(), "paragraphs".into()]);
        }
        let was_changed = json.get(WAS_IN).is_some();
        let texts =
            Vec::from_iter(fields::select(&mut json, &names).into_iter().map(|text| text.clone()));
        if texts.is_empty() && !self.has_warned.replace(true) {
            host::log(
                host::Level::Warn,
                "a record has no text under the keys in hand; `fields` names others",
            );
        }
        let lang = record.origin().and_then(|origin| origin.lang);
        let Some(spelt) = self.spell(&texts, lang, was_changed)? else { return Ok(Vec::new()) };
        let variant = |(texts, rank): (Vec<String>, u32)| {
            let mut json = json.clone();
            fields::select(&mut json, &names)
                .into_iter()
                .zip(texts)
                .for_each(|(own, new)| *own = new);
            for part in ["sentences", "paragraphs"] {
                let parts = json.get_mut(part).and_then(Value::as_array_mut).into_iter().flatten();
                parts
                    .filter(|own| own["lang"] == json!(lang))
                    .for_each(|own| own["lang"] = json!(spelt.lang));
            }
            let mut models = Vec::deserialize(&json["models"]).unwrap_or_default();
            json["method"] = self.method(json["method"].as_str(), &mut models).into();
            (json["models"], json["lang"]) = (json!(models), json!(spelt.lang));
            (json[SYNTHETIC], json[WAS_IN]) =
                (json!(Vec::from_iter(spelt.lang)), json!(spelt.from.short_name()));
            if self.best > 1 {
                json["rank"] = rank.into();
            }
            Record::from_json(kind, &json.to_string())
                .map_err(|error| format!("invalid_record: {error}"))
        };
        spelt.variants.iter().cloned().zip(1..).map(variant).collect()
    }

    /// Each side that can change does.
    fn pair(&self, pair: Pair) -> Result<Vec<Record>, String> {
        let (mut pairs, mut changed) = (vec![pair], false);
        for _ in 0..2 {
            let first = pairs[0].clone();
            if let Some(spelt) =
                self.spell(std::slice::from_ref(&first.src_text), Some(first.src_lang), false)?
            {
                let lang = spelt.lang.unwrap_or(first.src_lang);
                let variant = |(mut texts, rank): (Vec<String>, usize)| {
                    let mut pair = pairs.get(rank).unwrap_or(&first).clone();
                    let method = self.method(Some(&pair.method), &mut pair.models);
                    let variant = format!("{:?} {rank}", self.scheme);
                    made::with_source(pair, (lang, texts.remove(0)), &method, &variant)
                };
                (pairs, changed) =
                    (spelt.variants.into_iter().zip(0..).map(variant).collect(), true);
            }
            pairs.iter_mut().for_each(Pair::reverse);
        }
        Ok(pairs.into_iter().filter(|_| changed).map(Record::from).collect())
    }

    /// What was done before, and then this. Adds its model to `models`.
    fn method(&self, before: Option<&str>, models: &mut Vec<String>) -> String {
        if self.scheme == Scheme::Typed {
            made::credit(models, &host::model(SPELLINGS));
        }
        match before {
            Some(before) if before.ends_with("transliterated") => before.to_owned(),
            Some(before) if before != "imported" => format!("{before}+transliterated"),
            _ => "transliterated".to_owned(),
        }
    }
}

fn script(name: &str) -> Result<Script> {
    let title = sangam_text::dictionary::cased_like(&name.trim().to_lowercase(), "A");
    let title = match title.as_str() {
        "Roman" => "Latin",
        "Odia" => "Oriya",
        "Bangla" => "Bengali",
        other => other,
    };
    let of_lang = || Script::from_short_name(name.parse::<Lang>().ok()?.script());
    let found = Script::from_short_name(title).or(Script::from_full_name(title)).or_else(of_lang);
    found.with_context(|| format!("{name:?} is no script; write one like Deva, Latn or Tamil"))
}

export!(Translit);
