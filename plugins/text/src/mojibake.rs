//! Repairs UTF-8 that was read as Windows-1252 or Latin-1.

use std::borrow::Cow;
use std::ops::Range;

use encoding_rs::{EncoderResult, WINDOWS_1252};

/// What may rightly follow an accented letter, as in "café »" and "VÝŠE".
const AFTER_A_LETTER: &str = "\u{a0}\u{ad}«»‹›“”‘’…–—·•™®©°ªº¹²³´šžŠŽœŒŸ";
/// Text can be misread more than once.
const ROUNDS: usize = 3;

/// A line is changed only if something in it can be nothing but mojibake.
pub fn repair(text: &str) -> Cow<'_, str> {
    let mut text = Cow::from(text);
    for _ in 0..ROUNDS {
        // All that can begin a misread character begins with this byte.
        if !text.as_bytes().contains(&0xc3) || !text.split('\n').any(is_misread) {
            break;
        }
        let lines = text
            .split('\n')
            .map(|line| if is_misread(line) { reread(line).into() } else { line.into() });
        text = lines.collect::<Vec<Cow<str>>>().join("\n").into();
    }
    text
}

fn is_misread(line: &str) -> bool {
    let mut last_end = None;
    sequences(line).any(|(range, _)| {
        let before = line[..range.start].chars().next_back().unwrap_or(' ');
        let mut chars = line[range.clone()].chars();
        let lead = chars.next().expect("a sequence has two characters at least");
        last_end.replace(range.end) == Some(range.start)
            || (chars.as_str().starts_with(char::is_uppercase)
                && line[range.end..].starts_with(char::is_lowercase))
            || chars.any(|char| !AFTER_A_LETTER.contains(char))
            || (lead.is_uppercase() && before.is_lowercase())
            || (matches!(lead, 'Â' | 'Ã') && !before.is_uppercase())
    })
}

fn reread(line: &str) -> String {
    let (mut repaired, mut done) = (String::new(), 0);
    for (range, char) in sequences(line) {
        repaired.push_str(&line[done..range.start]);
        repaired.push(char);
        done = range.end;
    }
    repaired + &line[done..]
}

/// Each run of characters whose bytes spell one character in UTF-8, with that character.
fn sequences(line: &str) -> impl Iterator<Item = (Range<usize>, char)> {
    line.char_indices().filter(|(_, lead)| ('Â'..='ô').contains(lead)).filter_map(
        |(start, lead)| {
            let (mut bytes, mut end) = ([0; 4], start);
            let bytes = &mut bytes[..(lead as u8).leading_ones() as usize];
            for (own, char) in bytes.iter_mut().zip(line[start..].chars()) {
                (*own, end) = (byte(char)?, end + char.len_utf8());
            }
            Some((start..end, str::from_utf8(bytes).ok()?.chars().next()?))
        },
    )
}

fn byte(char: char) -> Option<u8> {
    u8::try_from(char).ok().or_else(|| {
        let (mut byte, mut encoder) = ([0], WINDOWS_1252.new_encoder());
        let done = encoder.encode_from_utf8_without_replacement(
            char.encode_utf8(&mut [0; 4]),
            &mut byte,
            true,
        );
        (done.0 == EncoderResult::InputEmpty).then_some(byte[0])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn misread_text_comes_back() {
        let misread = |text: &str| WINDOWS_1252.decode(text.as_bytes()).0.into_owned();
        for text in
            ["café", "voilà", "it’s", "© 2024", "नदी में पानी है।", "Привет", "川", "şi", "ok 😀"]
        {
            assert_eq!(repair(&misread(text)), text);
            assert_eq!(repair(&misread(&misread(text))), text);
            assert_eq!(repair(&String::from_iter(text.bytes().map(char::from))), text);
        }
        assert_eq!(repair("नदी itâ€™s"), "नदी it’s");
    }

    #[test]
    fn sound_text_that_looks_like_it_stays() {
        for text in
            ["«\u{a0}café\u{a0}»", "„Gruß“", "“IRMÃ”", "NÃO", "VÝŠE úžší", "NESTLÉ®", "Úžasný"]
        {
            assert_eq!(repair(text), text);
        }
    }
}
