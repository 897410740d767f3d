//! The `translit` plugin.
//!
//! `words` finds what changes its script. `brahmic`, `iso` and `serbian` are the rules, and the host
//! has the learned models.

mod brahmic;
mod iso;
mod serbian;
#[cfg(test)]
mod tests;
mod words;

use std::collections::{BTreeSet, HashMap};

use sangam_sdk::Kind;
use sangam_sdk::prelude::*;
use sangam_text::{SYNTHETIC, fields, made};
use serde_json::Value;
use unicode_script::Script;
use words::{Plan, is_brahmic, script_of};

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
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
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

/// A record's texts in one language, once for each of the best spellings.
struct Spelt {
    from: Script,
    lang: Option<Lang>,
    variants: Vec<Vec<String>>,
}

impl Plugin for Translit {
    type Input = Record;
    type Output = Record;
    const NEEDS: &'static [Need] = &[Need::classifier(SPELLINGS)];

    fn start(&mut self) -> Result<()> {
        let (from, to) = (self.from.as_deref().map(script).transpose()?, script(&self.to)?);
        self.scripts = Some((from, to));
        ensure!(self.best == 1 || self.scheme == Scheme::Typed, "`best` is for the scheme `typed`");
        if self.scheme == Scheme::Typed {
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
                    made::with_source(pair, (lang, texts.remove(0)), &method, &rank.to_string())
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

    /// `None` if nothing changes.
    fn spell(
        &self,
        texts: &[String],
        lang: Option<Lang>,
        was_changed: bool,
    ) -> Result<Option<Spelt>, String> {
        let Some(plan) = self.plan(texts, lang.or(self.lang), was_changed) else { return Ok(None) };
        let mut spellings = HashMap::new();
        let mut lang = plan.lang.and_then(|lang| in_script(lang, plan.to));
        if self.scheme == Scheme::Typed {
            let target = self.model_for(&plan)?;
            let mut words = BTreeSet::new();
            for text in texts {
                plan.rewrite(text, |word, script| {
                    (script == plan.from && words.insert(word.to_owned())).then(String::new)
                });
            }
            let asked = Vec::from_iter(words.iter().map(|word| format!("{target} {word}")));
            spellings.extend(words.into_iter().zip(host::classify(SPELLINGS, &asked, self.best)));
            lang = Some(target);
        }
        let variant = |rank: usize| {
            let spell = |word: &str, script| match spellings
                .get(word)
                .and_then(|all| all.get(rank).or(all.first()))
            {
                Some(label) => Some(label.name.clone()),
                None if self.scheme == Scheme::Typed && plan.to != Script::Latin => None,
                None => plan.by_rule(word, script),
            };
            Vec::from_iter(texts.iter().map(|text| plan.rewrite(text, spell)))
        };
        let variants = Vec::from_iter(
            (0..spellings.values().map(Vec::len).max().unwrap_or(0).max(1)).map(variant),
        );
        Ok((variants[0] != texts).then_some(Spelt { from: plan.from, lang, variants }))
    }

    fn plan(&self, texts: &[String], lang: Option<Lang>, was_changed: bool) -> Option<Plan> {
        let (given, to) = self.scripts.expect("set at the start");
        let mut counts = HashMap::<Script, usize>::new();
        texts
            .iter()
            .flat_map(|text| text.chars())
            .filter_map(script_of)
            .for_each(|own| *counts.entry(own).or_default() += 1);
        let is_near = |own: Script| {
            to == Script::Latin
                || (is_brahmic(own) && is_brahmic(to) && self.scheme != Scheme::Typed)
        };
        let others = counts.iter().filter(|(own, _)| **own != to && is_near(**own));
        let main =
            others.max_by_key(|(own, count)| (**count, own.short_name())).map(|(own, _)| *own);
        // Latin letters are English, or a name, unless the language says otherwise or the text looks it.
        let is_romanised = || match lang {
            Some(lang) if to == Script::Cyrillic => {
                ["srp", "bos", "cnr", "hrv", "hbs"].contains(&lang.code())
            }
            Some(lang) => {
                lang.code().parse::<Lang>().is_ok_and(|usual| usual.script() != "Latn")
                    && (lang.script() == "Latn" || counts.len() == 1)
            }
            None => {
                was_changed
                    || (counts.len() == 1
                        && (self.scheme == Scheme::Typed
                            || to == Script::Cyrillic
                            || looks_like_iso(texts)))
            }
        };
        let from = given
            .or(main)
            .or_else(|| (to != Script::Latin && is_romanised()).then_some(Script::Latin))?;
        let is_serbian =
            from == Script::Cyrillic && texts.iter().any(|text| serbian::has_own_letter(text));
        let lang = lang.or_else(|| "sr".parse().ok().filter(|_| is_serbian));
        // A quotation in another script leaves a text in its own.
        let is_quoted = given.is_none()
            && lang.is_some_and(|lang| lang.script() == to.short_name())
            && self.scheme == Scheme::Typed
            && from != Script::Latin;
        (!is_quoted).then_some(Plan {
            from,
            to,
            is_broad: given.is_none(),
            scheme: self.scheme,
            lang,
        })
    }

    /// The language and script to ask the models for: the text's own language, or else one with its script.
    fn model_for(&self, plan: &Plan) -> Result<Lang, String> {
        let native = if plan.to == Script::Latin { plan.from } else { plan.to };
        let all = self.learnt.iter().filter(|own| own.script() == native.short_name());
        let own = all.clone().find(|own| plan.lang.is_none_or(|lang| lang.code() == own.code()));
        own.and_then(|own| in_script(*own, plan.to)).ok_or_else(|| {
            let lang = plan.lang.map_or(String::new(), |lang| format!("{} in ", lang.code()));
            format!(
                "no_model: none is for {lang}{}; `sangam train translit` makes one",
                native.full_name()
            )
        })
    }
}

/// Whether it has the accents of ISO 15919, or is all words of it that end as its words do.
fn looks_like_iso(texts: &[String]) -> bool {
    let mut words = texts.iter().flat_map(|text| text.split(|char| !sangam_text::is_letter(char)));
    let is_plain = |word: &str| {
        word.is_empty() || (word.ends_with(['a', 'i', 'u']) && iso::to_devanagari(word).is_some())
    };
    words.clone().any(|word| {
        word.contains(['ā', 'ī', 'ū', 'ē', 'ō', 'ṁ', 'ṭ', 'ḍ', 'ṇ', 'ṣ', 'ḷ', 'ṉ', 'ṟ', 'ḻ', 'ḥ'])
    }) || words.all(is_plain)
}

fn in_script(lang: Lang, script: Script) -> Option<Lang> {
    format!("{}_{}", lang.code(), script.short_name()).parse().ok()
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
