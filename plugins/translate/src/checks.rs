//! What makes a translation unfit.

use std::fmt;

use sangam_sdk::prelude::*;
use sangam_text::compare::{self, digits, size};

use crate::layout::is_hole;

pub const LANGUAGE_BOUND: &str = "language_bound";
pub const ALLOWABLE: [&str; 6] =
    ["copy", "loop", "lost_number", "wrong_length", "wrong_language", LANGUAGE_BOUND];

/// A copy with fewer letters than this outside its names may be right.
const COPY_LETTERS: u32 = 12;
/// The least that a loop takes up, in letters.
const LOOP_LETTERS: usize = 16;
/// How a translation's length may compare to its source's.
const LENGTH_RATIOS: std::ops::Range<f32> = 0.45..2.8;

#[derive(Debug, Clone, PartialEq)]
pub struct Fault {
    pub reason: &'static str,
    detail: String,
}

impl Fault {
    pub fn new(reason: &'static str, detail: impl Into<String>) -> Self {
        Self { reason, detail: detail.into() }
    }

    pub fn is_among(&self, reasons: &[String]) -> bool {
        reasons.iter().any(|reason| reason == self.reason)
    }

    pub fn reject(self) -> Outcome<Record> {
        Outcome::reject(self.to_string())
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.reason, self.detail)
    }
}

/// The start of `text`, for a reason's detail.
pub fn quote(text: &str) -> String {
    let shown =
        String::from_iter(text.chars().take(200).map(|own| if is_hole(own) { '_' } else { own }));
    format!("\"{shown}\"")
}

pub fn sentence(source: &str, output: &str, allowed: &[String]) -> Result<(), Fault> {
    let ratio =
        (compare::log_size(size(output) as f32) - compare::log_size(size(source) as f32)).exp();
    let is_unknown = |text: &str| text.contains(char::REPLACEMENT_CHARACTER);
    let reasons = [
        ("empty", !output.contains(char::is_alphanumeric)),
        ("unknown_token", is_unknown(output) && !is_unknown(source)),
        ("loop", repetition(output) >= LOOP_LETTERS.max(3 * repetition(source))),
        ("copy", is_copy(source, output)),
        ("wrong_length", !LENGTH_RATIOS.contains(&ratio)),
        ("lost_number", loses_number(source, output)),
    ];
    let fault = |reason| Fault::new(reason, format!("{} became {}", quote(source), quote(output)));
    let mut faults =
        reasons.into_iter().filter(|(_, holds)| *holds).map(|(reason, _)| fault(reason));
    faults.find(|fault| !fault.is_among(allowed)).map_or(Ok(()), Err)
}

fn is_copy(source: &str, output: &str) -> bool {
    let words = source.split(|char| !sangam_text::is_letter(char));
    let common = words.filter(|word| word.starts_with(|char: char| !char.is_uppercase()));
    common.map(size).sum::<u32>() >= COPY_LETTERS && compare::is_copy([source, output])
}

/// The length of the longest stretch that says the same three times or more.
fn repetition(text: &str) -> usize {
    let letters = Vec::from_iter(
        text.chars().filter(|char| char.is_alphanumeric()).flat_map(char::to_lowercase),
    );
    let longest = |period: usize| {
        let same = letters.iter().zip(&letters[period..]);
        let runs = same.scan(0, |run, (a, b)| {
            *run = if a == b { *run + 1 } else { 0 };
            Some(*run + period)
        });
        runs.max().filter(|length| *length >= 3 * period)
    };
    (1..=letters.len() / 3).filter_map(longest).max().unwrap_or(0)
}

/// Digits may be grouped otherwise, 8 pm may be 20:00, and a small or round number may become a word.
fn loses_number(source: &str, output: &str) -> bool {
    let (theirs, own) = (digits(source), digits(output));
    let is_in = |number: &str, all: &[String]| {
        let core = number.trim_matches('0');
        // Joined, because 2 500 is two numbers.
        let runs = (1..=4).flat_map(|length| all.windows(length)).map(<[String]>::concat);
        core.is_empty() || runs.into_iter().any(|run| run.trim_matches('0') == core)
    };
    let new = Vec::from_iter(own.iter().filter(|number| !is_in(number, &theirs)));
    theirs.iter().filter(|number| !is_in(number, &own)).any(|number| {
        let value: u64 = number.parse().unwrap_or(u64::MAX);
        let other_clock =
            [value.saturating_add(12), value.saturating_add(1200), value.saturating_sub(12)];
        let other_clock = other_clock.into_iter().filter(|other| *other > 0 && value < 1260);
        let mut forms =
            other_clock.map(|other| other.to_string()).chain([number.trim_matches('0').to_owned()]);
        let is_regrouped = forms
            .any(|form| new.iter().any(|other| other.starts_with(&form) || other.ends_with(&form)));
        !(is_regrouped || (matches!(value, 0..=12 | 100 | 1000) && new.is_empty()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_fault_is_told_from_a_fair_translation() {
        let ferry = "The ferry stops when the river rises.";
        for (source, output, expected) in [
            (ferry, "Die Fähre hält, wenn der Fluss steigt.", None),
            (ferry, "河水上涨时渡轮停运。", None),
            (ferry, " ...", Some("empty")),
            (ferry, "The ferry stops when the river rises", Some("copy")),
            (ferry, "Die Fähre hält und hält und hält und hält.", Some("loop")),
            (ferry, "Die Fähre", Some("wrong_length")),
            (ferry, "Die F\u{fffd}hre hält, wenn der Fluss steigt.", Some("unknown_token")),
            ("Debian GNU/Linux", "Debian GNU/Linux", None),
            (
                "Never, never, never, never again.",
                "Niemals, niemals, niemals, niemals wieder.",
                None,
            ),
            ("It costs 2,45,000 in 2024.", "२०२४ में इसकी कीमत 245 000 है।", None),
            ("It opens at 8:30 pm on 3 days.", "Es öffnet an 3 Tagen um 20.30 Uhr.", None),
            ("She has 3 boats.", "Sie hat drei Boote.", None),
            ("She has 3 boats.", "Sie hat 5 Boote.", Some("lost_number")),
            ("It was built in 1984.", "Es wurde damals gebaut.", Some("lost_number")),
            ("It was built in 1984.", "Es wurde 1948 gebaut.", Some("lost_number")),
        ] {
            let found = sentence(source, output, &[]).err().map(|fault| fault.reason);
            assert_eq!(found, expected, "{output}");
        }
    }
}
