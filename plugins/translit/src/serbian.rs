//! Between the two alphabets of Serbian.

use sangam_text::dictionary::cased_like;

use crate::brahmic::{entries, find};

/// The digraphs come first.
const LETTERS: &str =
    "љlj њnj џdž аa бb вv гg дd ђđ еe жž зz иi јj кk лl мm нn оo пp рr сs тt ћć уu фf хh цc чč шš";
/// In words that start so, the two letters that look like a digraph are two sounds.
const APART: &str =
    "injek injunk konjug konjunk vanjez tanjug nadž odživ odžal podžanr podžup predž";

pub fn has_own_letter(text: &str) -> bool {
    text.contains(['ђ', 'ћ', 'џ', 'љ', 'њ', 'ј', 'Ђ', 'Ћ', 'Џ', 'Љ', 'Њ', 'Ј'])
}

/// `None` if it has a letter that Serbian lacks.
pub fn to_latin(word: &str) -> Option<String> {
    let is_shouted = word.chars().count() > 1 && !word.contains(char::is_lowercase);
    let letter = |char: char| {
        let latin = find(LETTERS, char.to_lowercase().next()?)?;
        Some(if is_shouted { latin.to_uppercase() } else { cased_like(latin, &char.to_string()) })
    };
    word.chars().map(letter).collect()
}

/// `None` if it has a letter that Serbian lacks.
pub fn to_cyrillic(word: &str) -> Option<String> {
    let lower = word.to_lowercase();
    let apart = APART.split(' ').find(|start| lower.starts_with(start)).map_or(0, str::len);
    let (mut rest, mut cyrillic) = (word, String::new());
    while !rest.is_empty() {
        let may_join = word.len() - rest.len() >= apart;
        let starts =
            |latin: &str| rest.get(..latin.len()).is_some_and(|own| own.to_lowercase() == latin);
        let (letter, latin) = entries(LETTERS)
            .find(|(_, latin)| starts(latin) && (may_join || latin.chars().count() == 1))?;
        cyrillic += &cased_like(&letter.to_string(), rest);
        rest = &rest[latin.len()..];
    }
    Some(cyrillic)
}
