//! Which script a segment is written in.

use sangam_sdk::Lang;
use unicode_script::{Script, UnicodeScript};

/// Names, commands and terms in Latin letters turn up in every language, and other scripts seldom
/// turn up in Latin text. So another script wins from this share of the words on.
const OTHER_SCRIPT_SHARE: f32 = 0.25;
/// With so many words outside brackets, what is inside is a gloss, such as a name in its own script.
const GLOSSED_WORDS: f32 = 6.0;

pub struct Writing {
    /// An ISO 15924 code. Japanese kana count as `Hani`.
    pub script: &'static str,
    /// About how many words are in that script.
    pub words: f32,
}

impl Writing {
    /// `None` for text without letters.
    pub fn of(text: &str) -> Option<Self> {
        let all = words_by_script(text.chars());
        let outside = if all.len() > 1 { words_by_script(unbracketed(text)) } else { Vec::new() };
        let counts = if total(&outside) >= GLOSSED_WORDS { &outside } else { &all };
        let total = total(counts);
        let weight = |&(script, words): &(Script, f32)| match script {
            Script::Latin => words,
            _ if words >= OTHER_SCRIPT_SHARE * total => total + words,
            _ => words,
        };
        let (script, _) = counts.iter().max_by(|a, b| weight(a).total_cmp(&weight(b)))?;
        let (_, words) = all.iter().find(|(counted, _)| counted == script)?;
        Some(Self { script: script.short_name(), words: *words })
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

fn words_by_script(chars: impl Iterator<Item = char>) -> Vec<(Script, f32)> {
    let mut counts: Vec<(Script, f32)> = Vec::new();
    let mut in_word = None;
    for char in chars {
        let Some(script) = script_of(char) else {
            in_word = in_word.filter(|_| !char.is_whitespace());
            continue;
        };
        let words = match script {
            Script::Han => 0.6,
            Script::Thai | Script::Lao | Script::Khmer | Script::Myanmar | Script::Tibetan => 0.2,
            _ if in_word == Some(script) => continue,
            _ => 1.0,
        };
        in_word = Some(script);
        match counts.iter_mut().find(|(counted, _)| *counted == script) {
            Some((_, count)) => *count += words,
            None => counts.push((script, words)),
        }
    }
    counts
}

fn total(counts: &[(Script, f32)]) -> f32 {
    counts.iter().map(|(_, words)| words).sum()
}

fn unbracketed(text: &str) -> impl Iterator<Item = char> {
    let mut depth = 0usize;
    text.chars().filter(move |char| {
        match char {
            '(' | '（' => depth += 1,
            ')' | '）' => depth = depth.saturating_sub(1),
            '\n' => depth = 0,
            _ => {}
        }
        depth == 0
    })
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

    #[test]
    fn a_gloss_in_brackets_does_not_change_a_sentences_script() {
        for (text, script) in [
            ("El templo (en chino: 天壇祈年殿皇穹宇) se construyó en Pekín.", "Latn"),
            (
                "The union (Союз Советских Социалистических Республик) ended in late 1991, peacefully.",
                "Latn",
            ),
            ("यह संस्था (Indian Council of Agricultural Research) दिल्ली में काम करती है।", "Deva"),
            ("AVERAGE (औसत निकालता है)", "Deva"),
            ("(नदी बढ़ रही है)", "Deva"),
        ] {
            assert_eq!(Writing::of(text).unwrap().script, script, "{text}");
        }
    }
}
