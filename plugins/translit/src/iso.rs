//! Between Devanagari and ISO 15919, in its strict form, so that every spelling comes back.
//!
//! A colon parts letters that would be read as one (`a:i`, `k:h`). Beyond the standard, a middle dot
//! stands for the missing consonant of a stray sign, and two dots below for an unusual nukta.

use std::sync::LazyLock;

use unicode_normalization::UnicodeNormalization;

use crate::brahmic::{NUKTA, VIRAMA, entries, find};

const CONSONANTS: &str = "कk खkh गg घgh ङṅ चc छch जj झjh ञñ टṭ ठṭh डḍ ढḍh णṇ तt थth दd धdh नn पp फph बb भbh मm \
    यy रr लl ळḷ वv शś षṣ सs हh ऩṉ ऱṟ ऴḻ";
const WITH_NUKTA: &str = "कq खk͟h गġ जz डṛ ढṛh फf यẏ";
const VOWELS: &str = "अa आā इi ईī उu ऊū ऋr̥ ॠr̥̄ ऌl̥ ॡl̥̄ ऎe एē ऐai ऒo ओō औau ऍê ऑô ॲæ";
const VOWEL_SIGNS: &str = "ाā िi ीī ुu ूū ृr̥ ॄr̥̄ ॢl̥ ॣl̥̄ ॆe ेē ैai ॊo ोō ौau ॅê ॉô";
const OTHERS: &str = "ंṁ ँm̐ ःḥ ऽʼ ॐŏṁ";
const STRAY: char = '·';
const ODD_VIRAMA: char = '\u{32f}';
const ODD_NUKTA: char = '\u{324}';

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Consonant,
    Vowel,
    Other,
}

/// In NFD, longest first, each with its Devanagari.
static LETTERS: LazyLock<Vec<(String, String, Class)>> = LazyLock::new(|| {
    let tables = [
        (CONSONANTS, "", Class::Consonant),
        (WITH_NUKTA, "़", Class::Consonant),
        (VOWELS, "", Class::Vowel),
        (OTHERS, "", Class::Other),
    ];
    let letters = tables.into_iter().flat_map(|(table, mark, class)| {
        entries(table)
            .map(move |(own, latin)| (latin.nfd().collect(), format!("{own}{mark}"), class))
    });
    // IAST's anusvara is read too.
    let mut letters: Vec<(String, _, _)> =
        letters.chain([("m\u{323}".into(), "ं".into(), Class::Other)]).collect();
    letters.sort_by_key(|(latin, ..)| std::cmp::Reverse(latin.len()));
    letters
});

/// `word` is in NFC.
pub fn to_latin(word: &str) -> String {
    let (mut latin, mut chars) = (String::new(), word.chars().peekable());
    // Whether the last consonant has no vowel.
    let mut is_bare = false;
    while let Some(char) = chars.next() {
        let was_bare = std::mem::take(&mut is_bare);
        if let Some(plain) = find(CONSONANTS, char) {
            let has_nukta = chars.next_if_eq(&NUKTA).is_some();
            let own = find(WITH_NUKTA, char).filter(|_| has_nukta);
            if was_bare
                && char == 'ह'
                && latin.ends_with(['k', 'g', 'c', 'j', 'ṭ', 'ḍ', 't', 'd', 'p', 'b', 'ṛ'])
            {
                latin.push(':');
            }
            latin += own.unwrap_or(plain);
            if has_nukta && own.is_none() {
                latin.extend([STRAY, ODD_NUKTA]);
            }
            is_bare = chars.next_if_eq(&VIRAMA).is_some();
            let sign = chars.peek().and_then(|next| find(VOWEL_SIGNS, *next)).filter(|_| !is_bare);
            sign.inspect(|_| _ = chars.next());
            latin += sign.unwrap_or(if is_bare { "" } else { "a" });
        } else if let Some(vowel) = find(VOWELS, char) {
            let joins = was_bare || (latin.ends_with('a') && ["i", "u"].contains(&vowel));
            latin.extend([if joins { ":" } else { "" }, vowel]);
        } else if let Some(sign) = find(VOWEL_SIGNS, char) {
            latin.push(STRAY);
            latin += sign;
        } else {
            match char {
                VIRAMA => latin.extend([STRAY, ODD_VIRAMA]),
                NUKTA => latin.extend([STRAY, ODD_NUKTA]),
                _ => latin += find(OTHERS, char).unwrap_or(char.encode_utf8(&mut [0; 4])),
            }
        }
    }
    latin.nfc().collect()
}

/// Whether `char` may be inside a word of ISO 15919, though it is no letter.
pub fn is_inner(char: char) -> bool {
    matches!(char, STRAY | ':')
}

/// `None` if `word` is not ISO 15919.
pub fn to_devanagari(word: &str) -> Option<String> {
    let latin = String::from_iter(word.to_lowercase().nfd());
    let (mut rest, mut native) = (latin.as_str(), String::new());
    // In NFD, "ai" is the start of "aī".
    let is_whole = |rest: &str| !rest.starts_with(sangam_text::compare::is_mark);
    let letter =
        |text: &str| LETTERS.iter().find(|(own, ..)| text.strip_prefix(own).is_some_and(is_whole));
    let sign = |latin: &str| {
        entries(VOWEL_SIGNS).find(|(_, own)| own.nfd().eq(latin.chars())).map(|(sign, _)| sign)
    };
    // Whether the last consonant still waits for its vowel.
    let mut is_open = false;
    while let Some(first) = rest.chars().next() {
        let after = &rest[first.len_utf8()..];
        if first == STRAY && after.starts_with(ODD_NUKTA) {
            native.push(NUKTA);
            rest = &after[ODD_NUKTA.len_utf8()..];
            continue;
        }
        let found = letter(rest);
        if std::mem::take(&mut is_open) {
            if let Some((own, _, Class::Vowel)) = found.filter(|(own, ..)| own != "æ") {
                native.extend(sign(own));
                rest = &rest[own.len()..];
                continue;
            }
            native.push(VIRAMA);
        }
        rest = match (found, first) {
            (Some((own, letter, class)), _) => {
                native += letter;
                is_open = *class == Class::Consonant;
                &rest[own.len()..]
            }
            (_, STRAY) if after.starts_with(ODD_VIRAMA) => {
                native.push(VIRAMA);
                &after[ODD_VIRAMA.len_utf8()..]
            }
            (_, STRAY) => {
                let (own, ..) = letter(after)?;
                native.push(sign(own)?);
                &after[own.len()..]
            }
            (_, ':')
                if letter(after).is_some_and(|(own, _, class)| {
                    let after_a = latin[..latin.len() - rest.len()].ends_with('a')
                        && ["i", "u"].contains(&own.as_str());
                    after_a || (native.ends_with(VIRAMA) && (own == "h" || *class == Class::Vowel))
                }) =>
            {
                after
            }
            (_, ':' | '\u{200c}' | '\u{200d}') => {
                native.push(first);
                after
            }
            _ => return None,
        };
    }
    native.extend(is_open.then_some(VIRAMA));
    Some(native)
}
