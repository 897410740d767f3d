//! How words in Latin letters roughly sound, whoever spelt them.

use unicode_normalization::UnicodeNormalization;

/// The words of `text` in lower case, without accents and apostrophes, and with letters that
/// spellings confuse made one: c and k, b and v, l and r, e and i. Other scripts stay as they are.
pub fn sounds(text: &str) -> Vec<String> {
    let lower = text.to_lowercase();
    let plain = lower
        .nfd()
        .filter(|char| !matches!(char, '\u{300}'..='\u{36f}' | '\'' | '’' | '´' | '`' | 'ʼ'));
    let plain = String::from_iter(plain);
    let words =
        plain.split(|char: char| !crate::is_letter(char) && !char.is_numeric() && char != '+');
    words.map(word).filter(|word| !word.is_empty()).collect()
}

/// The consonants of [`sounds`].
pub fn skeleton(text: &str) -> String {
    let mut letters =
        Vec::from_iter(sounds(text).concat().chars().filter(|char| !"aiu".contains(*char)));
    letters.dedup();
    String::from_iter(letters)
}

fn word(word: &str) -> String {
    let (mut chars, mut sounds) = (word.chars().peekable(), String::new());
    while let Some(char) = chars.next() {
        let sound = match char {
            'c' if chars.next_if_eq(&'h').is_some() => 'C',
            'c' if matches!(chars.peek(), Some('e' | 'i' | 'y')) => 's',
            'q' => {
                chars.next_if_eq(&'u');
                'k'
            }
            'h' => continue,
            'c' | 'g' => 'k',
            'z' => 's',
            'b' | 'v' | 'f' => 'p',
            'd' => 't',
            'l' => 'r',
            'o' | 'w' => 'u',
            'e' | 'y' => 'i',
            other => other,
        };
        if !sounds.ends_with(sound) || sound.is_numeric() {
            sounds.push(sound);
        }
    }
    sounds
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_sound_agree() {
        assert_eq!(sounds("Vaca, queso y cine"), sounds("baka k'esu i sini"));
        assert_eq!(skeleton("phaarmesii"), skeleton("pharmacy"));
        assert_ne!(sounds("2000"), sounds("20"));
    }
}
