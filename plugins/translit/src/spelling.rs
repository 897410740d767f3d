//! Decides from a record's texts and language which script changes, and has its words spelt.

use std::collections::{BTreeSet, HashMap};

use sangam_sdk::{Lang, host};
use unicode_script::Script;

use crate::words::{Plan, is_brahmic, script_of};
use crate::{SPELLINGS, Scheme, Translit, iso, serbian};

/// A record's texts in one language, once for each of the best spellings.
pub struct Spelt {
    pub from: Script,
    pub lang: Option<Lang>,
    pub variants: Vec<Vec<String>>,
}

impl Translit {
    /// `None` if nothing changes.
    pub(crate) fn spell(
        &self,
        texts: &[String],
        lang: Option<Lang>,
        was_changed: bool,
    ) -> Result<Option<Spelt>, String> {
        let Some(plan) = self.plan(texts, lang.or(self.lang), was_changed) else { return Ok(None) };
        let mut spellings = HashMap::new();
        let letters = |name: &str| {
            let scripts = texts.iter().flat_map(|text| text.chars()).filter_map(script_of);
            scripts.filter(|own| own.short_name() == name).count()
        };
        // English that quotes a Tamil word is still in Latin letters.
        let stays = |lang: &Lang| {
            plan.to != Script::Latin && letters(lang.script()) > letters(plan.from.short_name())
        };
        let mut lang = plan.lang.filter(stays).or_else(|| in_script(plan.lang?, plan.to));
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
                Some(label) => Some(if plan.to == Script::Latin {
                    any_ascii::any_ascii(&label.name)
                } else {
                    label.name.clone()
                }),
                None if self.scheme == Scheme::Typed && plan.to != Script::Latin => None,
                None => plan.by_rule(word, script),
            };
            Vec::from_iter(texts.iter().map(|text| {
                if self.is_foreign(text, &plan) { text.clone() } else { plan.rewrite(text, spell) }
            }))
        };
        let variants = Vec::from_iter(
            (0..spellings.values().map(Vec::len).max().unwrap_or(0).max(1)).map(variant),
        );
        Ok((variants[0] != texts).then_some(Spelt { from: plan.from, lang, variants }))
    }

    /// A model spells any Latin letters, so it must not be given a text that is plainly English.
    fn is_foreign(&self, text: &str, plan: &Plan) -> bool {
        let is_latin =
            |lang: Lang| lang.code().parse::<Lang>().is_ok_and(|usual| usual.script() == "Latn");
        self.scheme == Scheme::Typed
            && plan.from == Script::Latin
            && self.from.is_none()
            && text.split_whitespace().nth(2).is_some()
            && self.identifier.sure(&[text]).is_some_and(is_latin)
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
            let lang = plan.lang.map_or_default(|lang| format!("{} in ", lang.code()));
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
