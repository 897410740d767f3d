//! What the texts of a pair say about it, without any model.

use std::collections::BTreeSet;

/// Longer sentences are left out: the encoder would not read their ends.
pub const MAX_SENTENCE_CHARS: usize = 1000;

/// Length in Latin letters, roughly, so that it compares across scripts.
pub fn size(text: &str) -> u32 {
    let halves = text.chars().map(|char| match char {
        '\u{3400}'..='\u{9fff}' => 7,
        '\u{ac00}'..='\u{d7af}' => 5,
        '\u{1200}'..='\u{139f}' | '\u{3040}'..='\u{30ff}' => 3,
        _ => 2,
    });
    halves.sum::<u32>().div_ceil(2).max(1)
}

/// Differences between very short texts mean little.
pub fn log_size(size: f32) -> f32 {
    (size + 10.0).ln()
}

/// Sentences of one paragraph as one text.
pub fn join<'a>(sentences: impl IntoIterator<Item = &'a str>) -> String {
    sentences.into_iter().fold(String::new(), |joined, sentence| {
        let unspaced = joined.is_empty()
            || joined.trim_end_matches(['”', '」', '』']).ends_with(['。', '！', '？']);
        joined + if unspaced { "" } else { " " } + sentence
    })
}

/// The numbers in `text`, whatever their digits and grouping.
pub fn numbers(text: &str) -> BTreeSet<String> {
    let mut numbers = BTreeSet::new();
    let mut number = String::new();
    let mut chars = text.chars().chain(['\n']).peekable();
    while let Some(char) = chars.next() {
        let inside = matches!(char, ',' | '.' | '٫' | '٬')
            && chars.peek().copied().and_then(digit).is_some();
        if let Some(digit) = digit(char) {
            number.push(digit);
        } else if !inside {
            // Zeros at the ends come and go: "1.50", "1,5", "20 000", "20 thousand", "07".
            numbers.extend(
                Some(number.trim_matches('0').to_owned()).filter(|number| !number.is_empty()),
            );
            number.clear();
        }
    }
    numbers
}

fn digit(char: char) -> Option<char> {
    const ZEROS: [u32; 24] = [
        0x30, 0x660, 0x6f0, 0x7c0, 0x966, 0x9e6, 0xa66, 0xae6, 0xb66, 0xbe6, 0xc66, 0xce6, 0xd66,
        0xde6, 0xe50, 0xed0, 0xf20, 0x1040, 0x1090, 0x17e0, 0x1810, 0x1c50, 0xabf0, 0xff10,
    ];
    if !char.is_numeric() {
        return None;
    }
    ZEROS.iter().find_map(|zero| char::from_digit((char as u32).checked_sub(*zero)?, 10))
}

/// Whether the two have nearly all their words in common, as text that was left untranslated does.
pub fn is_copy(texts: [&str; 2]) -> bool {
    let [left, right] = texts.map(|text| {
        let words = text.split(|char: char| !char.is_alphabetic()).filter(|word| !word.is_empty());
        words.map(str::to_lowercase).collect::<BTreeSet<_>>()
    });
    let letters = |word: &String| size(word) as f32;
    let shared: f32 = left.intersection(&right).map(letters).sum();
    let [left, right] = [&left, &right].map(|words| words.iter().map(letters).sum::<f32>());
    shared >= 0.8 * (left + right) / 2.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_match_across_scripts_and_groupings() {
        assert_eq!(
            numbers("In 2024, Rs. 245,000 and 1.5%."),
            numbers("२०२४ में रु. 2,45,000 और ۱٫۵%")
        );
        assert_ne!(numbers("page 12"), numbers("page 21"));
    }

    #[test]
    fn a_copy_is_told_from_a_translation() {
        assert!(is_copy([
            "See section 2 on Debian GNU/Linux",
            "See section 3 of debian GNU Linux."
        ]));
        assert!(!is_copy(["Installing Debian GNU/Linux", "Debian GNU/Linux installieren"]));
    }
}
