//! What the texts of a pair say about it, without any model.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::OnceLock;

use sangam_sdk::Lang;
use unicode_normalization::char::{decompose_compatible, is_combining_mark};

/// Longer sentences are left out: the encoder would not read their ends.
const MAX_SENTENCE_CHARS: usize = 1000;

pub fn is_too_long(text: &str) -> bool {
    text.chars().nth(MAX_SENTENCE_CHARS).is_some()
}

pub fn single_spaced(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The words alone, in lower case and without the accents of alphabets. Vowel signs stay.
pub fn folded(text: &str) -> String {
    let mut words = String::with_capacity(text.len());
    let mut push = |char: char| match Class::of(char) {
        _ if matches!(char, '\u{300}'..='\u{36f}' | '\u{200c}' | '\u{200d}') => {}
        Class { letter: true, .. } | Class { mark: true, .. } => words.push(char),
        Class { number: true, .. } => words.push(digit(char).unwrap_or(char)),
        _ if words.is_empty() || words.ends_with(' ') => {}
        _ => words.push(' '),
    };
    for char in text.chars() {
        match Class::of(char).plain {
            true => push(char),
            false => decompose_compatible(char, |part| part.to_lowercase().for_each(&mut push)),
        }
    }
    words.truncate(words.trim_end().len());
    words
}

/// How much spelling the two share, in names and cognates: Dice's coefficient of their trigrams.
pub fn overlap(texts: [&str; 2]) -> f32 {
    // As bits of a table that is far larger than a sentence, so that few collide.
    let (mut bits, mut shared, mut all) = ([[0u64; 2]; 512], 0, 0);
    for (side, text) in texts.into_iter().enumerate() {
        let mut trigram = u64::from(b' ');
        for (position, char) in folded(text).chars().chain([' ']).enumerate() {
            trigram = (trigram << 21 | u64::from(char)) & (u64::MAX >> 1);
            let bit = (trigram.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 49) as usize;
            let (words, shift) = (&mut bits[bit / 64], bit % 64);
            let new = u64::from(position > 0) & (!words[side] >> shift);
            words[side] |= new << shift;
            all += new;
            shared += new & (words[1 - side] >> shift);
        }
    }
    (200.0 * shared as f32 / all.max(1) as f32).round() / 100.0
}

/// The share of `text` in common words that are Latin where `lang` is not written so, or the other
/// way round.
pub fn foreign_share(text: &str, lang: Lang) -> f32 {
    let is_latin =
        |word: &str| word.starts_with(|char| matches!(char, ..'\u{370}' | '\u{1e00}'..'\u{1f00}'));
    let is_written_so = lang.script() == "Latn";
    let foreign = words(text).filter(|word| is_common(word) && is_latin(word) != is_written_so);
    foreign.map(size).sum::<u32>() as f32 / size(text) as f32
}

/// The share of the shorter text in common words that stand in a run of three which both have.
pub fn untranslated_share(texts: [&str; 2]) -> f32 {
    let [left, right] = texts.map(|text| Vec::from_iter(words(text)));
    let runs: BTreeSet<&[&str]> = left.windows(3).collect();
    let shared =
        right.windows(3).filter(|run| runs.contains(run) && run.iter().all(|word| is_common(word)));
    shared.map(|run| size(run[1]) + 1).sum::<u32>() as f32
        / size(texts[0]).min(size(texts[1])) as f32
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|char| !Class::of(char).letter).filter(|word| !word.is_empty())
}

/// Names are copied by any translator, and have a capital in the scripts that have such.
fn is_common(word: &str) -> bool {
    !word.starts_with(char::is_uppercase)
}

/// Whether `word` is a code for `lang`, or its English name.
pub fn names(word: &str, lang: Lang) -> bool {
    let tag = (2..=3).contains(&word.len()).then(|| word.parse::<Lang>().ok()).flatten();
    tag.is_some_and(|tag| tag.code() == lang.code())
        || crate::english_name(lang)
            .rsplit(' ')
            .next()
            .is_some_and(|name| name.eq_ignore_ascii_case(word))
}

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
    // Zeros at the ends come and go: "1.50", "1,5", "20 000", "20 thousand", "07".
    let trimmed = digits(text).into_iter().map(|number| number.trim_matches('0').to_owned());
    trimmed.filter(|number| !number.is_empty()).collect()
}

/// The digits of each number in `text`, in ASCII.
pub fn digits(text: &str) -> Vec<String> {
    let mut numbers = Vec::new();
    let mut number = String::new();
    let mut chars = text.chars().chain(['\n']).peekable();
    while let Some(char) = chars.next() {
        let inside = matches!(char, ',' | '.' | '٫' | '٬')
            && chars.peek().copied().and_then(digit).is_some();
        if let Some(digit) = digit(char) {
            number.push(digit);
        } else if !inside && !number.is_empty() {
            numbers.push(std::mem::take(&mut number));
        }
    }
    numbers
}

/// Whether it belongs to the letter before it.
pub fn is_mark(char: char) -> bool {
    Class::of(char).mark
}

/// A digit of any script, in ASCII.
pub fn digit(char: char) -> Option<char> {
    const ZEROS: [u32; 24] = [
        0x30, 0x660, 0x6f0, 0x7c0, 0x966, 0x9e6, 0xa66, 0xae6, 0xb66, 0xbe6, 0xc66, 0xce6, 0xd66,
        0xde6, 0xe50, 0xed0, 0xf20, 0x1040, 0x1090, 0x17e0, 0x1810, 0x1c50, 0xabf0, 0xff10,
    ];
    if !Class::of(char).number {
        return None;
    }
    ZEROS.iter().find_map(|zero| char::from_digit((char as u32).checked_sub(*zero)?, 10))
}

/// Whether the two have nearly all their words in common, as text that was left untranslated does.
pub fn is_copy(texts: [&str; 2]) -> bool {
    let [left, right] = texts.map(|text| {
        let is_plain = |word: &str| word.chars().all(|char| Class::of(char).plain);
        let lower = words(text)
            .map(|word| if is_plain(word) { word.into() } else { word.to_lowercase().into() });
        lower.collect::<BTreeSet<Cow<str>>>()
    });
    let letters = |word: &Cow<str>| size(word) as f32;
    let shared: f32 = left.intersection(&right).map(letters).sum();
    let [left, right] = [&left, &right].map(|words| words.iter().map(letters).sum::<f32>());
    shared >= 0.8 * (left + right) / 2.0
}

/// Unicode's properties of a character. The standard library searches for them, which in Indic text
/// took a third of the miner's time.
#[derive(Clone, Copy, Default)]
struct Class {
    letter: bool,
    number: bool,
    mark: bool,
    /// It has no decomposition and no lower case.
    plain: bool,
}

/// [`char::is_alphabetic`], which is slow outside ASCII.
pub fn is_alphabetic(char: char) -> bool {
    Class::of(char).letter
}

impl Class {
    fn of(char: char) -> Self {
        static BLOCKS: [OnceLock<Box<[Class; 256]>>; 0x1100] = [const { OnceLock::new() }; 0x1100];
        let look_up = |char: char| {
            let mut plain = char.to_lowercase().eq([char]);
            decompose_compatible(char, |part| plain &= part == char);
            Self {
                letter: char.is_alphabetic(),
                number: char.is_numeric(),
                mark: is_combining_mark(char),
                plain,
            }
        };
        let (block, low) = (char as usize >> 8, char as usize & 0xff);
        let fill = |low| char::from_u32((block << 8 | low) as u32).map(look_up).unwrap_or_default();
        BLOCKS[block].get_or_init(|| Box::new(std::array::from_fn(fill)))[low]
    }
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
    fn folding_keeps_vowel_signs() {
        assert_eq!(folded(" «Referéncias», N°२!"), "referencias n 2");
        assert_ne!(folded("कुल"), folded("केल"));
    }

    #[test]
    fn cognates_overlap_and_other_scripts_do_not() {
        assert!(overlap(["Espacios exteriores", "Espacis exteriors"]) > 0.7);
        assert_eq!(overlap(["The river rises", "नदी बढ़ रही है"]), 0.0);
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
