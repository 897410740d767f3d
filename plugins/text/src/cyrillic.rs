//! Mends Cyrillic words in which some letters were typed as the Latin ones that look the same.

use std::borrow::Cow;

const LATIN: &str = "aceijopsxyABCEHIJKMOPSTX";
const CYRILLIC: &str = "асеіјорѕхуАВСЕНІЈКМОРЅТХ";

/// A line is changed only if one of its words mixes the two.
pub fn mend(text: &str) -> Cow<'_, str> {
    let is_mixed =
        |line| pieces(line).any(|word| word.contains(is_cyrillic) && may_be_mistyped(word));
    // Most of Cyrillic begins with this byte in UTF-8.
    if !text.as_bytes().contains(&0xd0) || !text.split('\n').any(is_mixed) {
        return text.into();
    }
    let mut out = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let is_mixed = is_mixed(line);
        for word in pieces(line) {
            // In such a line, so are short words like "je", which have no other letter.
            let is_mistyped = is_mixed
                && may_be_mistyped(word)
                && (word.contains(is_cyrillic) || word.len() <= 3);
            out.extend(word.chars().map(|char| twin(char).filter(|_| is_mistyped).unwrap_or(char)));
        }
    }
    out.into()
}

/// Words, and each character between them.
fn pieces(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let word = rest.len() - rest.trim_start_matches(char::is_alphabetic).len();
        let piece;
        (piece, rest) = rest.split_at(word.max(rest.ceil_char_boundary(1)));
        (!piece.is_empty()).then_some(piece)
    })
}

/// A capital after the first letter marks an abbreviation, as in "PCшник".
fn may_be_mistyped(word: &str) -> bool {
    let mut latin = word.char_indices().filter(|(_, char)| char.is_ascii()).peekable();
    latin.peek().is_some()
        && latin.all(|(at, char)| LATIN.contains(char) && (at == 0 || char.is_lowercase()))
}

fn twin(char: char) -> Option<char> {
    CYRILLIC.chars().nth(LATIN.find(char)?)
}

fn is_cyrillic(char: char) -> bool {
    ('\u{400}'..='\u{4ff}').contains(&char)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_lines_with_a_mixed_word_change() {
        let sound = "Пётр I купил PCшник, iPhone и cop.\n";
        let mended = super::mend(&format!("{sound}Рeкa je вeликa, BBC.")).into_owned();
        assert_eq!(mended, format!("{sound}Река је велика, BBC."));
    }
}
