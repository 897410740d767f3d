//! Tells a word that is cut short from one that ends a sentence.

use std::collections::HashMap;
use std::sync::LazyLock;

#[derive(Clone, Copy)]
pub enum Abbreviation {
    No,
    /// Stands before what it qualifies, so it never ends a sentence: "Dr."
    Leading,
    /// An abbreviation only before a number: "No."
    BeforeNumber,
    /// May also be a sentence's last word: "etc."
    Trailing,
}

/// Classifies the word before a full stop. `code` is the document's ISO 639-3 code, if known.
pub fn classify(word: &str, code: &str) -> Abbreviation {
    if let Some(listed) = LISTED.get(word) {
        return *listed;
    }
    let last = word.rsplit(['.', '-']).next().unwrap_or(word);
    if last.starts_with(|char: char| char.is_ascii_digit()) {
        let ordinal = word.len() <= 2 && WRITES_ORDINALS_WITH_A_STOP.contains(&code);
        return if ordinal { Abbreviation::Trailing } else { Abbreviation::No };
    }
    let dotted = word.contains('.') && word.split('.').all(|part| letters(part) <= 2);
    let listed = LISTED.get(last).copied().filter(|_| last.len() < word.len());
    match listed {
        Some(listed) => listed,
        None if dotted || is_initial(last) => Abbreviation::Trailing,
        None => Abbreviation::No,
    }
}

/// Urdu's full stop also follows initials, which are the names of English letters.
pub fn is_urdu_initial(word: &str) -> bool {
    "اے بی ڈی ای ایف ایچ جے ایل ایم این کیو آر ایس ٹی یو وی ڈبلیو ایکس وائی زیڈ"
        .split(' ')
        .any(|name| name == word)
}

/// Whether `text` opens with a word that is capitalised only at the start of a sentence.
pub fn starts_sentence(text: &str) -> bool {
    let word = text.split(|char: char| !char.is_alphabetic()).next().unwrap_or_default();
    !text[word.len()..].starts_with('.') && STARTERS.split(' ').any(|starter| starter == word)
}

/// One letter, or in a Brahmic script one syllable, unless it is a word that ends sentences.
fn is_initial(word: &str) -> bool {
    let Some(first) = word.chars().next().filter(|char| char.is_alphabetic()) else { return false };
    if is_brahmic(first) {
        return letters(word) == 1 && !SHORT_VERBS.split(' ').any(|verb| verb == word);
    }
    let syllabic = matches!(first, '\u{3040}'..='\u{d7ff}');
    word.len() == first.len_utf8() && !syllabic
}

/// Characters, less the Brahmic vowel signs and viramas.
fn letters(word: &str) -> usize {
    let is_sign = |char: char| match char as u32 {
        0xd80..=0xdff => char >= '\u{dca}',
        code => is_brahmic(char) && matches!(code & 0x7f, 0x00..=0x03 | 0x3a..=0x57),
    };
    word.chars().filter(|char| !is_sign(*char)).count()
}

fn is_brahmic(char: char) -> bool {
    matches!(char, '\u{900}'..='\u{dff}')
}

static LISTED: LazyLock<HashMap<&str, Abbreviation>> = LazyLock::new(|| {
    [
        (LEADING, Abbreviation::Leading),
        (BEFORE_NUMBER, Abbreviation::BeforeNumber),
        (TRAILING, Abbreviation::Trailing),
    ]
    .into_iter()
    .flat_map(|(words, class)| words.split(' ').map(move |word| (word, class)))
    .collect()
});

// The lists serve all languages at once, since pages mix them: a word belongs here only if it
// seldom ends a sentence in any.
const LEADING: &str = "Mr Mrs Ms Dr Drs Dra Prof Rev Hon Sen Sens Rep Reps Gov Gen Lt Col Maj Capt Sgt \
    Cpl Pvt Adm Cmdr Supt Insp Det Pres Atty Amb Adv Smt Shri Sh Thiru Md Mohd Mt Ft Fr Messrs Mme Mlle \
    MM Mgr EE Sra Srta Sres Dña Lic Ing Sig Dott Avv Hr Hrn Bw Bi Bibi Dk Dkt Mh Mhe Mnr Mev Doç Sn Av Yrd \
    Tn Ny Bpk vs v cf e.g i.e E.g I.e viz approx z.B d.h bzw ca vgl sog ggf inkl evtl bspw p.ex p.ej ex \
    np tzw tzn prof dr mr mgr inż ul např tj napr npr ун ул им проф акад т.е т.к напр см \
    डॉ डा प्रो श्री श्रीमती सुश्री स्व पं मो कु सौ ले ডা ড মো মোসা ডঃ ડૉ ડો પ્રો ਡਾ ਪ੍ਰੋ திரு திருமதி டாக்டர் செல்வி \
    డా శ్రీ ప్రొ ಡಾ ಶ್ರೀ ಪ್ರೊ ഡോ ശ്രീ പ്രൊഫ അഡ്വ ଡା";
const BEFORE_NUMBER: &str = "No no Nos Nr nr Rs rs Re Fig fig Vol vol Art art Sec sec Ch Chap chap pp Tel tel \
    Abs Abb Kap Tab Ksh Tsh Shs Rp pág núm Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct Okt Nov Dec Dez стр рис \
    रु रू नं ரூ ರೂ రూ રૂ රු";
/// With the English letter names that Indian languages spell in two syllables.
const TRAILING: &str = "etc Inc Ltd Co Corp Bros Jr Sr St Ave Blvd Rd Dept Univ al Calif Fla Ariz Conn usw Mio \
    Mrd Std ecc vb гг вв тыс млн млрд руб др \
    एफ एफ़ एच आई आय एल एम एन आर एस क्यू डब्ल्यू एक्स वाई जेड लि प्रा \
    এফ এইচ আই এল এম এন আর এস એફ એચ આઈ એલ એમ એન આર એસ ਐਮ ਐਨ ਆਰ ਐਸ ਐੱਸ \
    எஃப் எச் ஹெச் எல் எம் என் ஆர் எஸ் ఎఫ్ హెచ్ ఎల్ ఎం ఎమ్ ఎన్ ఆర్ ఎస్ వై \
    ಎಫ್ ಎಚ್ ಹೆಚ್ ಎಲ್ ಎಂ ಎಮ್ ಎನ್ ಆರ್ ಎಸ್ എഫ് എച്ച് എൽ എം എൻ ആർ എസ് එල් එම් එන් ආර් එස්";
const SHORT_VERBS: &str = "है हैं था थे थी थीं हो हों हूँ हूं की दी ली दें लें दो लो लीं दीं कीं न ना छ छे भो \
    में को છે છો છું લો દો ના হ না ਹੈ ਸੀ ਹੋ ਹਾਂ ਸਾਂ ये घे दे வா போ ය වේ වී ද දී යි නෑ";
const STARTERS: &str = "The This That These Those There It He She They We You I In On At If But And However \
    When While What Why How A An As For So His Her Their Our Then To \
    Der Die Das Ein Eine Er Sie Es Wir Ich Im Aber Und Wenn Le La Les Il Elle Ils Nous Ce Mais El Los Las Pero En";
const WRITES_ORDINALS_WITH_A_STOP: &[&str] = &[
    "bos", "ces", "dan", "deu", "est", "eus", "fao", "fin", "hrv", "hun", "isl", "ltz", "lvs",
    "nno", "nob", "pol", "slk", "slv", "srp", "tur",
];
