//! How each family is told its languages. The tags are read from the vocabulary, so those that were
//! added in fine-tuning count too.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use sangam_sdk::Lang;

use super::config::Family;
use super::vocabulary::Vocabulary;
use crate::hub::Repository;

pub struct Tags {
    model: String,
    family: Family,
    tags: BTreeMap<Lang, String>,
    /// The source and target that a Marian model is made for, where it names single languages.
    made_for: [Option<Lang>; 2],
    /// NLLB's first tokeniser put the source's tag last, and models tuned with it say so.
    tag_last: bool,
}

/// What goes round a text's tokens and its end mark, and what starts the translation.
#[derive(Default)]
pub struct Frame {
    pub before: Vec<u32>,
    pub after: Vec<u32>,
    pub forced: Option<u32>,
}

/// The language code in a piece like `hin_Deva`, `__hi__`, `>>hin<<` or `<2hi>`.
pub fn code(piece: &str) -> Option<&str> {
    let inside = |(open, close)| piece.strip_circumfix(open, close);
    let is_bare = matches!(piece.as_bytes(), [_, _, _, b'_', b'A'..=b'Z', _, _, _]);
    let code = [("__", "__"), (">>", "<<"), ("<2", ">")].into_iter().find_map(inside);
    code.or(is_bare.then_some(piece))
        .filter(|code| code.starts_with(|char: char| char.is_ascii_lowercase()))
}

impl Tags {
    pub fn read(repository: &Repository, family: Family, vocabulary: &Vocabulary) -> Result<Self> {
        // M2M-100 has its own code for Northern Sotho.
        let lang = |piece: &str| {
            code(piece).map(|code| if code == "ns" { "nso" } else { code })?.parse().ok()
        };
        let mut tags: Vec<(Lang, &String)> =
            vocabulary.ids.keys().filter_map(|piece| Some((lang(piece)?, piece))).collect();
        // The last stays: the language's full name, else its shortest, as `pt` is to `pt_BR`.
        tags.sort_by_key(|(lang, tag)| {
            (tag.contains(lang.as_str()), std::cmp::Reverse(tag.len()), *tag)
        });
        ensure!(
            family != Family::M2m || !tags.is_empty(),
            "the tokenizer files of {} list no language tokens",
            repository.name
        );
        let settings = repository.settings("tokenizer_config.json")?;
        let named =
            |key: &str| settings[key].as_str().filter(|_| family == Family::Marian)?.parse().ok();
        Ok(Self {
            model: repository.name.clone(),
            family,
            tags: tags.into_iter().map(|(lang, tag)| (lang, tag.clone())).collect(),
            made_for: [named("source_lang"), named("target_lang")],
            tag_last: settings["legacy_behaviour"] == true,
        })
    }

    pub fn check_target(&self, target: Lang) -> Result<(), String> {
        if self.tags.is_empty() {
            self.check_made_for(1, target)
        } else {
            self.tag(target).map(drop)
        }
    }

    pub fn frame(
        &self,
        source: Lang,
        target: Lang,
        vocabulary: &Vocabulary,
    ) -> Result<Frame, String> {
        self.check_made_for(0, source)?;
        self.check_target(target)?;
        let id = |lang| self.tag(lang).map(|tag| vocabulary.ids[tag]);
        let before = match (self.family, self.tags.is_empty()) {
            (Family::M2m, _) => {
                let (tag, forced) = (vec![id(source)?], Some(id(target)?));
                let (before, after) = if self.tag_last { (vec![], tag) } else { (tag, vec![]) };
                return Ok(Frame { before, after, forced });
            }
            (Family::Marian, true) => Vec::new(),
            (Family::Marian, false) => vec![id(target)?],
            (Family::T5, true) => {
                let [source, target] = [source, target].map(sangam_text::english_name);
                vocabulary.encode(&format!("translate {source} to {target}:"))?.tokens
            }
            (Family::T5, false) => vocabulary.encode_tag(self.tag(target)?),
        };
        Ok(Frame { before, ..Frame::default() })
    }

    fn tag(&self, lang: Lang) -> Result<&str, String> {
        self.tags.get(&lang).map(String::as_str).ok_or_else(|| {
            let kin =
                self.tags.keys().filter(|own| own.code() == lang.code() || self.tags.len() <= 12);
            let kin = Vec::from_iter(kin.map(Lang::as_str)).join(", ");
            let hint = if kin.is_empty() { kin } else { format!("; it has {kin}") };
            format!("model {} has no token for {lang}{hint}", self.model)
        })
    }

    fn check_made_for(&self, side: usize, lang: Lang) -> Result<(), String> {
        let (word, key) = [("from", "source_lang"), ("into", "target_lang")][side];
        match self.made_for[side] {
            Some(own) if own.code() != lang.code() => Err(format!(
                "model {} translates {word} {own}, not {lang}; if it was tuned for that, change {key} in its tokenizer_config.json",
                self.model
            )),
            _ => Ok(()),
        }
    }
}
