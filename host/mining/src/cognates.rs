//! Related languages show a translation in its spelling, even where the encoder knows one badly.

use rapidfuzz::distance::lcs_seq;

use crate::text;

/// Only so much of a text is read, as the time grows with its square.
const WORDS: usize = 200;
const CHARS: usize = 1000;
/// Makes a few letters count for little.
const PADDING: usize = 20;

/// The share of letters that the two have in the same order, beyond those that they have with one
/// read backwards. Words that stand side by side in both are left out: names, quotations and
/// untranslated text are copied into sentences that translate nothing.
pub fn likeness(texts: [&str; 2]) -> f32 {
    let folded = texts.map(text::folded);
    let words = folded.each_ref().map(|text| Vec::from_iter(text.split(' ').take(WORDS)));
    let [left, right] = [0, 1].map(|side| {
        let mut is_copied = vec![false; words[side].len()];
        for (at, two) in words[side].array_windows::<2>().enumerate() {
            if words[1 - side].array_windows().any(|other| other == two) {
                is_copied[at..][..2].fill(true);
            }
        }
        let own = words[side].iter().zip(is_copied).filter(|(_, is_copied)| !is_copied);
        let chars = own.flat_map(|(word, _)| [' '].into_iter().chain(word.chars()));
        Vec::from_iter(chars.skip(1).take(CHARS))
    });
    let common = lcs_seq::BatchComparator::new(left.iter().copied());
    let forwards = common.similarity(right.iter().copied()) as f32;
    let backwards = common.similarity(right.iter().rev().copied()) as f32;
    2.0 * (forwards - backwards) / (left.len() + right.len() + PADDING) as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    const SPANISH: &str = "El río creció durante la noche y cubrió los campos del valle.";

    #[test]
    fn a_related_languages_translation_stands_out() {
        assert!(
            likeness([SPANISH, "O rio cresceu durante a noite e cobriu os campos do vale."]) > 0.2
        );
        assert!(likeness([SPANISH, "Os campos do vale pertencem a uma família de longe."]) < 0.1);
        assert!(likeness([SPANISH, "रात में नदी बढ़ी और घाटी के खेत डूब गए।"]) < 0.05);
    }

    #[test]
    fn copied_text_counts_for_nothing() {
        assert_eq!(likeness([SPANISH, SPANISH]), 0.0);
        assert!(likeness([SPANISH, "Maji yalipanda noche y cubrió los campos del valle."]) < 0.1);
        assert_eq!(likeness(["", "..."]), 0.0);
    }
}
