//! Between Devanagari and the other Brahmic scripts of India and Sri Lanka.
//!
//! Unicode lays nine of them out alike, so most letters move by an offset. A letter that the target
//! lacks becomes the nearest that it has.

use icu_properties::CodePointMapData;
use icu_properties::props::GeneralCategory;
use unicode_script::{Script, UnicodeScript};

pub const VIRAMA: char = '्';
pub const NUKTA: char = '़';
const DEVANAGARI: u32 = 0x900;
/// In the order of their blocks, 128 code points apart.
pub const SCRIPTS: [Script; 10] = [
    Script::Devanagari,
    Script::Bengali,
    Script::Gurmukhi,
    Script::Gujarati,
    Script::Oriya,
    Script::Tamil,
    Script::Telugu,
    Script::Kannada,
    Script::Malayalam,
    Script::Sinhala,
];

/// The letters that lie out of line, each followed by its Devanagari.
const IRREGULAR: &str = "ৎत्\u{200d} ৰर ৱव ৗ ঀँ ৼँ ੰं ੲइ ੳउ ੵ्य ੜड़ ୟय़ ୱव ୖ ୗ ୕ ௗ ౘच़ ౙज़ ౚऱ ౝन् ౕ ౖ ఀँ ఄं ೞऴ ೝन् ೕ ೖ ೱः ೲः ಀँ ೳं \
    ൺण्\u{200d} ൻन्\u{200d} ർर्\u{200d} ൽल्\u{200d} ൾळ्\u{200d} ൿक्\u{200d} ൔम् ൕय् ൖऴ् ൗौ ൎर् ഺट ഻् ഼् ൟई ഀं ഄं ૹज़ \
    ॱ ॽऽ ॻग ॼज ॾड ॿब ॹज़ ॺय ॸड ॎे ॏौ ॕॅ ॖु ॗू ऺॆ ऻॊ ॳऎ ॴऒ ॵऔ ॶउ ॷऊ ऀँ ऄऎ";
const SINHALA: &str = "ඁँ ංं ඃः අअ ආआ ඇऍ ඈऍ ඉइ ඊई උउ ඌऊ ඍऋ ඎॠ ඏऌ ඐॡ එऎ ඒए ඓऐ ඔऒ ඕओ ඖऔ කक ඛख ගग ඝघ ඞङ ඟँग \
    චच ඡछ ජज ඣझ ඤञ ඥज्ञ ඦँज ටट ඨठ ඩड ඪढ ණण ඬँड තत ථथ දद ධध නन ඳँद පप ඵफ බब භभ මम ඹँब යय රर ලल වव ශश ෂष සस හह ළळ ෆफ़ \
    ්् ාा ැॅ ෑॅ ිि ීी ුु ූू ෘृ ෲॄ ෟॢ ෳॣ ෙॆ ේे ෛै ොॊ ෝो ෞौ";
/// What stands in for a letter, which may need a stand-in itself.
const NEAREST: &str = "खक गक घग छच झज ठट डट ढड थत दत धद फप बप भब वब षश शस ळल ऴळ ऩन ऱर ऋरु ॠरू ऌलु ॡलू ृ्रु ॄ्रू ॢ्लु ॣ्लू \
    ऍए ॲऍ ऎए ऑआ ऒओ ॅे ॆे ॉा ॊो ँं ंम् ॐओं ः ़ ऽ";

pub fn is_consonant(char: char) -> bool {
    matches!(char, 'क'..='ह')
}

/// `word` is in NFC, and in any of [`SCRIPTS`].
pub fn to_devanagari(word: &str) -> String {
    let (mut unified, mut doubles) = (String::new(), false);
    // NFC takes two of Gurmukhi's letters apart.
    for char in word.replace("ਸ\u{a3c}", "श").replace("ਲ\u{a3c}", "ळ").chars() {
        let start = unified.len();
        let block = (char as u32).wrapping_sub(DEVANAGARI) / 128;
        match find(IRREGULAR, char).or_else(|| find(SINHALA, char)) {
            // Gurmukhi's addak doubles the next consonant.
            _ if char == 'ੱ' => {}
            Some(own) => unified += own,
            None if (1..9).contains(&block) && is_in_line(char) => unified.extend(moved(char, 0)),
            None if (1..10).contains(&block) && sangam_text::is_letter(char) => {}
            None => unified.push(char),
        }
        if let Some(first) =
            unified[start..].chars().next().filter(|own| doubles && is_consonant(*own))
        {
            let plain = find(NEAREST, first).filter(|_| "खघछझठढथधफभ".contains(first));
            unified.insert_str(
                start,
                &format!("{}{VIRAMA}", plain.map_or(first.to_string(), String::from)),
            );
        }
        doubles = char == 'ੱ';
    }
    unified
}

pub fn from_devanagari(word: &str, script: Script) -> String {
    let mut written = String::new();
    word.chars().for_each(|char| write(char, script, &mut written));
    // Some consonants have a form of their own without a vowel. A joiner stands for it elsewhere.
    let forms = match script {
        Script::Malayalam => "ൺണ് ൻന് ർര് ൽല് ൾള് ൿക്",
        Script::Bengali => "ৎত্",
        _ => "",
    };
    for (form, plain) in entries(forms) {
        written = written.replace(&format!("{plain}\u{200d}"), &form.to_string());
    }
    if script == Script::Gurmukhi { with_addak(&written) } else { written }
}

fn with_addak(word: &str) -> String {
    let mut chars = Vec::from_iter(word.chars());
    while let Some(at) = chars.windows(3).position(|own| {
        let is_aspirate = "ਖਘਛਝਠਢਥਧਫਭ".contains(own[2]) && own[2] as u32 == own[0] as u32 + 1;
        own[1] == '੍' && (own[0] == own[2] || is_aspirate)
    }) {
        chars.splice(at..at + 2, ['ੱ']);
    }
    String::from_iter(chars)
}

fn write(char: char, script: Script, written: &mut String) {
    let block = SCRIPTS.iter().position(|own| *own == script).unwrap_or(0) as u32;
    if block == 0 || char.script() != Script::Devanagari || !sangam_text::is_letter(char) {
        return written.push(char);
    }
    let own = match script {
        Script::Sinhala => {
            entries(SINHALA).find(|(_, theirs)| theirs.chars().eq([char])).map(|(own, _)| own)
        }
        // Tamil has these code points, but doesn't write them.
        Script::Tamil if matches!(char, 'ं' | 'ँ') => None,
        Script::Gurmukhi
            if char == 'ं'
                && written
                    .ends_with(|last| matches!(last, 'ਕ'..='ਹ' | 'ਅ' | 'ਇ' | 'ਿ' | 'ੁ' | 'ੂ')) =>
        {
            Some('ੰ')
        }
        Script::Malayalam if matches!(char, 'ऩ' | NUKTA) => None,
        _ => moved(char, block).filter(|own| is_in_line(char) && is_assigned(*own)),
    };
    match own {
        Some(own) => written.push(own),
        None => find(NEAREST, char)
            .unwrap_or_default()
            .chars()
            .for_each(|near| write(near, script, written)),
    }
}

/// Whether its place in its block means the same in the others.
fn is_in_line(char: char) -> bool {
    matches!(char as u32 % 128, 0x01..=0x03 | 0x05..=0x39 | 0x3c..=0x4d | 0x50 | 0x60..=0x63)
}

fn moved(char: char, block: u32) -> Option<char> {
    char::from_u32(DEVANAGARI + 128 * block + char as u32 % 128)
}

pub fn is_assigned(char: char) -> bool {
    CodePointMapData::<GeneralCategory>::new().get(char) != GeneralCategory::Unassigned
}

/// Each is a character, with what it stands for straight after it.
pub fn entries(table: &str) -> impl Iterator<Item = (char, &str)> {
    table
        .split(' ')
        .filter_map(|entry| entry.chars().next().map(|first| (first, &entry[first.len_utf8()..])))
}

pub fn find(table: &str, char: char) -> Option<&str> {
    let mut places =
        table.match_indices(char).filter(|(at, _)| *at == 0 || table[..*at].ends_with(' '));
    places.next().and_then(|(at, own)| table[at + own.len()..].split(' ').next())
}
