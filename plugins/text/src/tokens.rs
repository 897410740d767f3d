//! Cuts text into words, numbers and marks. Vowel signs and joiners are parts of words.

use icu_properties::CodePointMapData;
use icu_properties::props::{GeneralCategory, GeneralCategoryGroup};
use icu_segmenter::WordSegmenter;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Token<'a> {
    pub text: &'a str,
    pub kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Word,
    /// Letters of a script that sets no spaces between words.
    Unspaced,
    Number,
    /// One punctuation mark or symbol.
    Mark,
}

/// A run of letters in a script without spaces is one token.
pub fn tokens(mut rest: &str) -> impl Iterator<Item = Token<'_>> {
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(is_gap);
        let mut chars = rest.chars();
        let kind = kind_of(chars.next()?);
        let mut after = chars.as_str();
        while let Some(char) = chars.next() {
            let goes_on = match (kind, char) {
                (Kind::Mark, _) => false,
                // Guarani's glottal stop, and Wixarika's sixth vowel.
                (Kind::Word, '\'' | '’') => {
                    chars.as_str().starts_with(|next| is_letter(next) || next == '+')
                }
                (Kind::Word, '+') => true,
                _ => kind_of(char) == kind,
            };
            if !goes_on {
                break;
            }
            after = chars.as_str();
        }
        let text = &rest[..rest.len() - after.len()];
        rest = after;
        Some(Token { text, kind })
    })
}

/// Like [`tokens`], with unspaced runs cut into words by ICU's dictionaries.
pub fn words(text: &str) -> Vec<Token<'_>> {
    /// Keeps the dictionary's search linear.
    const PIECE_BYTES: usize = 600;
    let segmenter = WordSegmenter::new_dictionary(Default::default());
    let mut words = Vec::new();
    for token in tokens(text) {
        if token.kind != Kind::Unspaced {
            words.push(token);
            continue;
        }
        let mut rest = token.text;
        while !rest.is_empty() {
            let (piece, mut start) = (&rest[..rest.floor_char_boundary(PIECE_BYTES)], 0);
            for end in segmenter.segment_str(piece).skip(1) {
                words.push(Token { text: &piece[start..end], kind: Kind::Word });
                start = end;
            }
            rest = &rest[piece.len()..];
        }
    }
    words
}

/// The form in which texts are compared: lower-cased words and numbers, each followed by a space.
/// In a script without spaces, each character counts as a word.
pub fn fold(text: &str) -> String {
    let mut folded = String::with_capacity(text.len() + 1);
    for token in tokens(text).filter(|token| token.kind != Kind::Mark) {
        for char in token.text.chars() {
            match char {
                _ if token.kind == Kind::Unspaced => folded.extend([char, ' ']),
                '’' => folded.push('\''),
                _ if char.is_ascii() => folded.push(char.to_ascii_lowercase()),
                _ if matches!(category(char), GeneralCategory::UppercaseLetter) => {
                    folded.extend(char.to_lowercase())
                }
                _ => folded.push(char),
            }
        }
        if token.kind != Kind::Unspaced {
            folded.push(' ');
        }
    }
    folded
}

/// With the marks and joiners that words are spelt with.
pub fn is_letter(char: char) -> bool {
    const LETTERS: GeneralCategoryGroup =
        GeneralCategoryGroup::Letter.union(GeneralCategoryGroup::Mark);
    match char {
        ..='\x7f' => char.is_ascii_alphabetic(),
        '\u{200c}' | '\u{200d}' => true,
        '\u{fe00}'..='\u{fe0f}' => false,
        _ => LETTERS.contains(category(char)),
    }
}

/// Thai, Lao, Myanmar, Khmer, kana and Han.
pub fn is_unspaced(char: char) -> bool {
    matches!(
        char,
        '\u{e00}'..='\u{eff}'
            | '\u{1000}'..='\u{109f}'
            | '\u{1780}'..='\u{17ff}'
            | '\u{3005}'
            | '\u{3040}'..='\u{30ff}'
            | '\u{3400}'..='\u{9fff}'
            | '\u{20000}'..='\u{323af}'
    )
}

/// Marks that end sentences and do nothing else.
#[rustfmt::skip]
pub fn is_sure_stop(char: char) -> bool {
    matches!(
        char,
        '।' | '॥' | '৷' | '۔' | '؟' | '።' | '፧' | '。' | '！' | '？' | '｡' | '։' | '။' | '។' | '៕' | '།'
            | '᱾' | '᱿' | '꯫' | '᙮' | '\u{37e}'
    )
}

pub fn is_closer(char: char) -> bool {
    "\"'’”“‘»«›)]}」』）】》".contains(char)
}

/// Whether `line` ends as a sentence does, or with a stop that is typed as colons or a bar.
pub fn ends_with_stop(line: &str) -> bool {
    let line = line.trim_end_matches(|char| is_closer(char) || char::is_whitespace(char));
    let mut last = line.chars().rev().filter(|char| *char != ' ');
    match last.next() {
        Some('.' | '!' | '?' | '፡' | '．') => true,
        Some(':' | '|') => {
            last.next().is_some_and(|char| char == ':' || ('\u{530}'..'\u{b80}').contains(&char))
        }
        char => char.is_some_and(is_sure_stop),
    }
}

fn kind_of(char: char) -> Kind {
    match is_letter(char) {
        true if is_unspaced(char) => Kind::Unspaced,
        true => Kind::Word,
        false if char.is_numeric() => Kind::Number,
        false => Kind::Mark,
    }
}

/// With the zero-width space, and the dots between Tibetan syllables and Ethiopic words.
fn is_gap(char: char) -> bool {
    char.is_whitespace() || matches!(char, '\u{200b}' | '་' | '፡')
}

fn category(char: char) -> GeneralCategory {
    CodePointMapData::<GeneralCategory>::new().get(char)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_found_with_and_without_spaces() {
        for marked in [
            "कुल |कूल |२४|।",
            "ශ්\u{200d}රී |ලංකා",
            "Mba’éichapa |'|m+k+|'",
            "我们|喜欢|音乐|。",
            "ภาษา|ไทย|ง่าย",
            "ខ្ញុំ|ចូលចិត្ត|អាន|សៀវភៅ",
        ] {
            let text = marked.replace('|', "");
            let found = Vec::from_iter(words(&text).iter().map(|word| word.text));
            assert_eq!(found, Vec::from_iter(marked.split('|').map(str::trim)));
        }
    }

    #[test]
    fn folding_keeps_vowel_signs() {
        assert_eq!(fold("कुल, कूल; केल! The ÉTÉ’s 川水"), "कुल कूल केल the été's 川 水 ");
    }

    #[test]
    fn no_text_is_lost() {
        let parts = ["a", "+", "'", " ", "क", "ु", "川", "ไทย", "\u{200d}", "7", "。", "😀", "ក្"];
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let text: String = (0..rng.usize(..300)).map(|_| rng.choice(parts).unwrap()).collect();
            assert_eq!(
                String::from_iter(words(&text).iter().map(|word| word.text)),
                text.replace(' ', "")
            );
        }
    }
}
