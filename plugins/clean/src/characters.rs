//! Removes the characters that are layout or debris. Joiners are spelling, and stay.

use icu_normalizer::ComposingNormalizerBorrowed;
use sangam_text::{is_letter, is_unspaced};

/// Also makes a run of spaces one, unless it indents a line, and a run of blank lines one.
pub fn tidy(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let (mut chars, mut in_line) = (text.chars(), false);
    while let Some(char) = chars.next() {
        let last = || out.chars().next_back().unwrap_or('\n');
        match char {
            '!'..='~' => {}
            '\r' if chars.as_str().starts_with('\n') => continue,
            '\n' | '\r' | '\x0b' | '\x0c' | '\u{85}' | '\u{2028}' | '\u{2029}' => {
                out.truncate(
                    out.trim_end_matches(|char: char| char != '\n' && char.is_whitespace()).len(),
                );
                if !(out.is_empty() || out.ends_with("\n\n")) {
                    out.push('\n');
                }
                in_line = false;
                continue;
            }
            _ if char.is_whitespace() => {
                if !(out.is_empty() || (in_line && char != '\t' && last().is_whitespace())) {
                    out.push(char);
                }
                continue;
            }
            '\u{200c}' | '\u{200d}' if last().is_whitespace() || last() == char => continue,
            // It parts the words of scripts without spaces.
            '\u{200b}' if is_unspaced(last()) => {}
            // These are typed in place of a non-joiner, and the word would change its shape.
            '\u{200b}' | '\u{200f}'
                if ends_shaped(&out) && chars.as_str().starts_with(is_letter) => {}
            '\u{ad}'
            | '\u{200b}'
            | '\u{200e}'
            | '\u{200f}'
            | '\u{202a}'..='\u{202e}'
            | '\u{2060}'
            | '\u{2066}'..='\u{2069}'
            | '\u{feff}'
            | '\u{fffc}'
            | '\u{fffe}'
            | '\u{ffff}' => continue,
            // A terminal's colour code.
            '\x1b' if let Some(code) = chars.as_str().strip_prefix('[') => {
                let after =
                    code.trim_start_matches(|char: char| char.is_ascii_digit() || char == ';');
                chars = after.strip_prefix(['m', 'K']).map_or(chars, str::chars);
                continue;
            }
            _ if char.is_control() => continue,
            // Ligatures, and the shapes that an Arabic letter has in a word, as PDFs give them.
            '\u{fb00}'..='\u{fb06}' | '\u{fb50}'..='\u{fbff}' | '\u{fe80}'..='\u{fefc}' => {
                out.extend(
                    ComposingNormalizerBorrowed::new_nfkc().normalize_iter([char].into_iter()),
                );
                in_line = true;
                continue;
            }
            _ => {}
        }
        out.push(char);
        in_line = true;
    }
    out.truncate(out.trim_end().len());
    out
}

/// Whether it ends in a letter of the Arabic or an Indic script, with or without accents.
fn ends_shaped(text: &str) -> bool {
    let last = text.chars().rev().take(8).find(|char| !('\u{300}'..='\u{36f}').contains(char));
    last.is_some_and(|last| ('\u{600}'..='\u{dff}').contains(&last) && is_letter(last))
}
