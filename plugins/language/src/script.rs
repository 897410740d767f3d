//! Which script a segment is written in.

use sangam_sdk::Lang;
use unicode_script::{Script, UnicodeScript};

/// Names, commands and terms in Latin letters turn up in every language, and other scripts seldom
/// turn up in Latin text. So another script wins from this share of the words on.
const OTHER_SCRIPT_SHARE: f32 = 0.25;

pub struct Writing {
    /// An ISO 15924 code. Japanese kana count as `Hani`.
    pub script: &'static str,
    /// About how many words are in that script.
    pub words: f32,
}

impl Writing {
    /// `None` for text without letters.
    pub fn of(text: &str) -> Option<Self> {
        let mut counts: Vec<(Script, f32)> = Vec::new();
        let mut in_word = None;
        for char in text.chars() {
            let Some(script) = script_of(char) else {
                in_word = in_word.filter(|_| !char.is_whitespace());
                continue;
            };
            let words = match script {
                Script::Han => 0.6,
                Script::Thai | Script::Lao | Script::Khmer | Script::Myanmar | Script::Tibetan => {
                    0.2
                }
                _ if in_word == Some(script) => continue,
                _ => 1.0,
            };
            in_word = Some(script);
            match counts.iter_mut().find(|(counted, _)| *counted == script) {
                Some((_, count)) => *count += words,
                None => counts.push((script, words)),
            }
        }
        let total: f32 = counts.iter().map(|(_, words)| words).sum();
        let weight = |&(script, words): &(Script, f32)| match script {
            Script::Latin => words,
            _ if words >= OTHER_SCRIPT_SHARE * total => total + words,
            _ => words,
        };
        let (script, words) = counts.into_iter().max_by(|a, b| weight(a).total_cmp(&weight(b)))?;
        Some(Self { script: script.short_name(), words })
    }

    /// The start of `text` without the letters of other scripts, which would mislead a classifier.
    pub(crate) fn letters(&self, text: &str) -> String {
        const ENOUGH_CHARS: usize = 300;
        let own =
            |char: &char| script_of(*char).is_none_or(|script| script.short_name() == self.script);
        text.chars().filter(own).take(ENOUGH_CHARS).collect()
    }
}

/// Whether `lang` is written in a [`Writing::script`].
pub fn writes(lang: Lang, script: &str) -> bool {
    match lang.script() {
        "Hans" | "Hant" | "Jpan" => script == "Hani",
        own => own == script,
    }
}

fn script_of(char: char) -> Option<Script> {
    if char.is_ascii() {
        return char.is_ascii_alphabetic().then_some(Script::Latin);
    }
    match char.script() {
        Script::Common | Script::Inherited | Script::Unknown => None,
        _ if !sangam_text::compare::is_alphabetic(char) => None,
        Script::Hiragana | Script::Katakana => Some(Script::Han),
        script => Some(script),
    }
}

#[cfg(test)]
mod tests {
    use super::Writing;

    #[test]
    fn latin_terms_do_not_hide_another_script() {
        for (text, script) in [
            ("LibreOffice Calc में खोलें", Some("Deva")),
            ("The word नदी means river in the Hindi language.", Some("Latn")),
            ("Debian をインストールする", Some("Hani")),
            ("२०२४ - 12%", None),
        ] {
            assert_eq!(Writing::of(text).map(|writing| writing.script), script, "{text}");
        }
    }
}
