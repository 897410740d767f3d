//! Finds where sentences end.
//!
//! Quotation marks never hold sentences together: translations quote differently, and a miner needs
//! the same boundaries on both sides.

mod abbreviations;
mod thai;

use abbreviations::Abbreviation;
use sangam_sdk::Lang;

use crate::{is_closer, is_sure_stop};

/// The sentences of `text`, trimmed, in order. A line break always ends one.
pub fn sentences(text: &str, lang: Option<Lang>) -> Vec<&str> {
    let code = lang.as_ref().map_or("", Lang::code);
    let mut sentences = Vec::new();
    for mut rest in text.lines().map(str::trim) {
        while !rest.is_empty() {
            let (sentence, after) = rest.split_at(first_end(rest, code));
            if sentence.contains(thai::is_thai) {
                thai::split(sentence, &mut sentences)
            } else {
                sentences.push(sentence)
            }
            rest = after.trim_start();
        }
    }
    sentences
}

fn first_end(line: &str, code: &str) -> usize {
    let is_stop =
        |char| is_stop(char) || (char == ';' && code == "ell") || (char == ':' && code == "hye");
    let mut from = 0;
    let mut has_letters = false;
    // Ethiopic's full stop is often typed as two word spaces, or as two colons.
    let is_half_stop = |char| char == '፡' || (char == ':' && matches!(code, "amh" | "tir"));
    while let Some(offset) = line[from..].find(|char| is_stop(char) || is_half_stop(char)) {
        let start = from + offset;
        // "1." and "2.3." before a heading are numbering, not sentences.
        has_letters = has_letters || line[from..start].contains(char::is_alphabetic);
        let after_stops =
            line[start..].trim_start_matches(|char| is_stop(char) || is_half_stop(char));
        // An ellipsis may be typed with spaces.
        let undotted = after_stops.trim_start_matches(" .");
        let after_stops =
            if undotted.starts_with(char::is_alphanumeric) { after_stops } else { undotted };
        let stops = match &line[start..line.len() - after_stops.len()] {
            "፡፡" | "::" => "።",
            ".." => ".",
            stops if stops.ends_with(". .") => "...",
            stops => stops,
        };
        let after = skip_closers(stops, after_stops);
        from = line.len() - after.len();
        let closed = after.len() < after_stops.len();
        if has_letters
            && !stops.starts_with(is_half_stop)
            && (Candidate { before: &line[..start], stops, closed, after }).ends_sentence(code)
        {
            return from;
        }
    }
    line.len()
}

/// A run of stop marks, with the quotes and brackets that close after it.
struct Candidate<'a> {
    before: &'a str,
    stops: &'a str,
    closed: bool,
    after: &'a str,
}

impl Candidate<'_> {
    fn ends_sentence(&self, code: &str) -> bool {
        let spaced = self.after.starts_with(char::is_whitespace);
        let next =
            self.after.trim_start_matches(|char: char| char.is_whitespace() || is_opener(char));
        let Some(first) = next.chars().next() else { return false };
        if is_stop(first) || matches!(first, ',' | ';' | ':' | '，' | '、' | '،' | ')') {
            return false;
        }
        // Khmer's "etc.", Urdu's initials and Thai's abbreviations.
        if (self.stops == "۔" && abbreviations::is_urdu_initial(self.word()))
            || self.after.starts_with("ល។")
            || self.before.ends_with("។ល")
            || (self.stops == "." && self.before.ends_with(thai::is_thai))
        {
            return false;
        }
        if self.stops.contains(is_sure_stop) {
            // Japanese goes on after a quotation with a particle.
            return !(self.closed && matches!(first, 'と' | 'っ'));
        }
        if !spaced {
            return self.stops != "." && is_unspaced_script(first) && !self.closed;
        }
        // Georgian has no capitals in running text, though Unicode calls its letters lower case.
        let lower = first.is_lowercase() && !('ა'..='ჿ').contains(&first);
        let word = self.word();
        if lower && (self.closed || self.stops != "." || !ends_plainly(word)) {
            return false;
        }
        if self.stops != "." {
            let trails_off = self.stops.ends_with(['.', '…']);
            // Without capitals, `"Why?" he asked` looks like two sentences.
            return first.is_uppercase()
                || !(trails_off || self.closed)
                || self.after.trim_start().starts_with(is_opener);
        }
        if self.closed {
            return true;
        }
        match abbreviations::classify(word, code) {
            Abbreviation::No => true,
            Abbreviation::Leading => false,
            Abbreviation::BeforeNumber => !first.is_numeric(),
            Abbreviation::Trailing => abbreviations::starts_sentence(next),
        }
    }

    fn word(&self) -> &str {
        let is_edge =
            |char: char| char.is_whitespace() || is_opener(char) || matches!(char, '/' | ',' | ':');
        // Long enough for any abbreviation, and keeps a line without spaces linear.
        let tail =
            &self.before[self.before.floor_char_boundary(self.before.len().saturating_sub(60))..];
        tail.rsplit(is_edge).next().unwrap_or_default()
    }
}

/// Before a lower-case word, a full stop counts only after a word that is too long to be cut short,
/// or that is in a script without capitals ("है. apt ...").
fn ends_plainly(word: &str) -> bool {
    let uncased = |char: char| char.is_alphabetic() && !char.is_lowercase() && !char.is_uppercase();
    word.ends_with(uncased) || (word.chars().count() > 5 && !word.contains('.'))
}

fn skip_closers<'a>(stops: &str, text: &'a str) -> &'a str {
    // Chinese puts no space after a stop, so there an opening quote begins the next sentence.
    let unspaced = stops.contains(['。', '！', '？']);
    let closes = |char| is_closer(char) && !(unspaced && matches!(char, '“' | '‘' | '«'));
    let mut rest = text.trim_start_matches(closes);
    // French sets its closing quote off with a space; a stray quote may stand so anywhere.
    if let Some(after) = rest.trim_start().strip_prefix(['»', '”', '"', '’'])
        && after
            .chars()
            .next()
            .is_none_or(|char| char.is_whitespace() || char.is_ascii_punctuation())
    {
        rest = after;
    }
    // Footnote marks: "was born.[12] He ..."
    while let Some(inside) = rest.strip_prefix('[')
        && let Some(after) =
            inside.trim_start_matches(|char: char| char.is_ascii_digit()).strip_prefix(']')
    {
        rest = after;
    }
    rest
}

fn is_stop(char: char) -> bool {
    matches!(char, '.' | '!' | '?') || (!char.is_ascii() && (char == '…' || is_sure_stop(char)))
}

fn is_opener(char: char) -> bool {
    "\"'“‘„‚«»‹([{¿¡「『（—–".contains(char)
}

fn is_unspaced_script(char: char) -> bool {
    matches!(char, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}

#[cfg(test)]
mod tests {
    use super::sentences;

    /// `|` marks each boundary.
    fn check(lang: &str, marked: &str) {
        let expected: Vec<_> = marked.split('|').map(str::trim).collect();
        assert_eq!(sentences(&marked.replace('|', ""), lang.parse().ok()), expected);
    }

    #[test]
    fn abbreviations_amounts_and_initials_do_not_end_a_sentence() {
        check(
            "en",
            "Dr. Rao paid Rs. 2,45,000 to J. K. Mehta in the U.S. last year.| He said no.| Why?",
        );
        check("en", "See No. 5, e.g. Fig. 2.| They moved to the U.S.| The rest stayed.");
        check("hi", "डॉ. ए. पी. जे. कलाम ने रु. 500 दिए.| वे खुश थे।| ठीक है");
        check("ta", "மு. க. ஸ்டாலின் பேசினார்.| மழை பெய்தது.");
        check("de", "Am 3. Oktober kam z. B. Regen.| Das war 1990.| Danach nicht.");
        check("en", "2.1. Installing from example.org/a.b?c now");
    }

    #[test]
    fn quotations_are_split_inside() {
        check(
            "en",
            "\"It rained.| We left,\" she said.| \"Why?\" he asked.| \"It was cold.\"| Fine.",
        );
        check("en", "He said, \"It never closes.| Nor (does this.| Then it ends.");
        check("fr", "« Il pleut.| Partons ! »| Elle est partie.");
        check("zh", "他说：“下雨了。|我们走吧。”|“好。”|她走了。");
        check("ja", "「雨だ。」と彼は言った。|帰ろう。");
    }

    #[test]
    fn other_scripts_have_their_own_stops() {
        check("ur", "بارش ہوئی۔| کیوں؟| پتا نہیں۔");
        check("am", "ዝናብ፡ ጣለ።|ሄድን፡፡| መጣን::| በላን");
        check("ur", "ڈاکٹر اے۔ کیو۔ خان نے کہا۔| کیوں؟");
        check("km", "ភ្លៀងធ្លាក់។| យើងទិញបាយ ត្រី ។ល។ នៅផ្សារ។");
        check(
            "th",
            "ห้องสมุดเปิดเวลา 9.00 น. ตั้งแต่ปี พ.ศ. 2560 เป็นต้นมาครับ| นอกจากนี้เรายังมีหนังสือสำหรับเด็กอีกด้วย",
        );
        check("ta", "சரி. . . நாளை வா.| நன்றி.");
        check("ka", "წვიმს ახლა.| წავედით სახლში.");
        check("en", "It was built in 1850.[3][4]| It fell.");
    }

    #[test]
    fn no_text_is_lost_or_added() {
        let parts = [
            "a",
            "Dr",
            ".",
            " ",
            "।",
            "\"",
            "。",
            "é",
            "\n",
            "?",
            "[1]",
            "»",
            "क",
            "3",
            "ขอบคุณมากครับ",
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let text: String =
                (0..rng.usize(..20)).map(|_| parts[rng.usize(..parts.len())]).collect();
            let found = sentences(&text, None);
            assert!(
                found.iter().all(|sentence| !sentence.is_empty() && sentence.trim() == *sentence)
            );
            assert_eq!(found.concat().replace(' ', ""), text.replace([' ', '\n'], ""), "{text:?}");
        }
    }
}
