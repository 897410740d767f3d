//! Finds the words of a text that are to change their script, and spells them by rule.

use std::borrow::Cow;

use sangam_sdk::Lang;
use sangam_text::{compare, is_letter};
use unicode_normalization::UnicodeNormalization;
use unicode_script::{Script, UnicodeScript};

use crate::{Scheme, brahmic, iso, serbian};

/// What is done to one text.
#[derive(Clone, Copy)]
pub struct Plan {
    pub from: Script,
    pub to: Script,
    /// Words in any script but Latin change, not only those in `from`.
    pub is_broad: bool,
    pub scheme: Scheme,
    pub lang: Option<Lang>,
}

/// Kana count as Han, with which they share their words.
pub fn script_of(char: char) -> Option<Script> {
    match char.script() {
        Script::Common | Script::Inherited | Script::Unknown => None,
        Script::Hiragana | Script::Katakana => Some(Script::Han),
        script => is_letter(char).then_some(script),
    }
}

pub fn is_brahmic(script: Script) -> bool {
    brahmic::SCRIPTS.contains(&script)
}

impl Plan {
    /// `text`, with what `spell` makes of each word that is to change. The others stay.
    pub fn rewrite(
        &self,
        text: &str,
        mut spell: impl FnMut(&str, Script) -> Option<String>,
    ) -> String {
        sangam_text::prose::rewrite(text, |prose| {
            let (mut new, mut rest, mut after_word) = (String::new(), prose, false);
            while let Some(first) = rest.chars().next() {
                let is_stray =
                    self.reads_iso() && rest.starts_with('·') && rest[2..].starts_with(is_letter);
                let Some(script) = script_of(first).or(is_stray.then_some(Script::Latin)) else {
                    self.write_mark(first, after_word, &mut new);
                    after_word &= !first.is_alphabetic();
                    rest = &rest[first.len_utf8()..];
                    continue;
                };
                let word = &rest[..self.word_length(rest, script)];
                let spelt = self.takes(script).then(|| spell(&normal(word), script)).flatten();
                after_word = spelt.is_some() || !self.takes(Script::Latin) || after_word;
                new += spelt.as_deref().unwrap_or(word);
                rest = &rest[word.len()..];
            }
            new
        })
    }

    /// `None` leaves the word as it is.
    pub fn by_rule(&self, word: &str, script: Script) -> Option<String> {
        let native = match (script, self.to) {
            (Script::Cyrillic, Script::Latin) if self.is_serbian() => {
                return serbian::to_latin(word)
                    .map(|own| self.plain(own))
                    .or_else(|| Some(universal(word)));
            }
            (Script::Latin, Script::Cyrillic) => return serbian::to_cyrillic(word),
            // ISO 15919 has no capitals, so they mark a foreign word unless its accents say otherwise.
            (Script::Latin, _) if word.is_ascii() && word.contains(char::is_uppercase) => {
                return None;
            }
            // A unit or an ending, as in 125th.
            (Script::Latin, _)
                if self.is_broad
                    && word.is_ascii()
                    && !word.contains(['a', 'e', 'i', 'o', 'u']) =>
            {
                return None;
            }
            (Script::Latin, _) => iso::to_devanagari(word)?,
            _ if is_brahmic(script) => brahmic::to_devanagari(word),
            _ => return Some(universal(word)),
        };
        let native = normal(&native);
        Some(match self.to {
            Script::Latin => self.plain(iso::to_latin(&native)),
            to => normal(&brahmic::from_devanagari(&native, to)).into_owned(),
        })
    }

    fn takes(&self, script: Script) -> bool {
        let is_near = self.to == Script::Latin || (is_brahmic(script) && is_brahmic(self.to));
        script != self.to && (script == self.from || (self.is_broad && is_near))
    }

    fn is_serbian(&self) -> bool {
        self.lang.is_some_and(|lang| ["srp", "bos", "cnr", "hbs"].contains(&lang.code()))
    }

    fn reads_iso(&self) -> bool {
        self.from == Script::Latin && is_brahmic(self.to) && self.scheme == Scheme::Iso
    }

    fn word_length(&self, text: &str, script: Script) -> usize {
        let goes_on = |(at, char): &(usize, char)| match script_of(*char) {
            Some(own) => own == script,
            None if *char == ':' => {
                self.reads_iso()
                    && text[at + 1..].starts_with(|next| is_letter(next) || next == '·')
            }
            None => is_letter(*char) || (self.reads_iso() && iso::is_inner(*char)),
        };
        text.char_indices().skip(1).find(|own| !goes_on(own)).map_or(text.len(), |(at, _)| at)
    }

    /// In ISO 15919 a danda is a bar, so that it comes back, and digits stay. Elsewhere both are ASCII's.
    fn write_mark(&self, mark: char, after_word: bool, text: &mut String) {
        let is_strict = self.scheme == Scheme::Iso;
        match mark {
            '।' | '॥' if self.to == Script::Latin => text.push_str(if !is_strict {
                "."
            } else if mark == '।' {
                "|"
            } else {
                "||"
            }),
            '॰' if self.to != Script::Devanagari => text.push('.'),
            '|' if self.reads_iso() && text.ends_with('।') => _ = (text.pop(), text.push('॥')),
            '|' if self.reads_iso()
                && (after_word || text.trim().is_empty() || !text.contains(is_letter)) =>
            {
                text.push('।')
            }
            _ if self.to == Script::Latin && !mark.is_ascii() => match compare::digit(mark) {
                Some(digit) => text.push(if is_strict { mark } else { digit }),
                None if "،؛؟۔。，、！？：；።፣។။".contains(mark) => {
                    *text += any_ascii::any_ascii_char(mark)
                }
                None => text.push(mark),
            },
            _ => text.push(mark),
        }
    }

    fn plain(&self, latin: String) -> String {
        if self.scheme == Scheme::Iso {
            return latin;
        }
        any_ascii::any_ascii(&latin.replace(iso::is_inner, ""))
    }
}

fn normal(word: &str) -> Cow<'_, str> {
    if unicode_normalization::is_nfc(word) {
        word.into()
    } else {
        String::from_iter(word.nfc()).into()
    }
}

/// Letter by letter. Chinese characters are syllables, and get spaces between them.
fn universal(word: &str) -> String {
    let (mut latin, mut was_han) = (String::new(), false);
    for char in word.chars() {
        let (own, is_han) = (any_ascii::any_ascii_char(char), char.script() == Script::Han);
        if (is_han || was_han) && !latin.is_empty() {
            latin.push(' ');
        }
        latin += &if char.is_uppercase() { own.to_owned() } else { own.to_ascii_lowercase() };
        was_han = is_han;
    }
    latin
}
