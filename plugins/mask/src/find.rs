//! Finds contact details, and passes over the dates, amounts and versions that look like them.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::ops::Range;

use sangam_text::{is_letter, is_unspaced};

/// What comes before a number that is no address, in lower case.
const BEFORE_A_VERSION: &str = "version release build kernel section chapter clause §";
/// After one of these, any number of a phone's length is one.
const BEFORE_A_PHONE: &str = "tel tél telefon teléfono telefone telephone phone ph mob mobile cell fax whatsapp simu \
    тел телефон फ़ोन फोन मोबाइल दूरभाष ফোন মোবাইল தொலைபேசி هاتف جوال تلفن فون โทร 电话 電話 전화";
const BEFORE_AN_AMOUNT: &str = "rs inr usd eur isbn issn doi $ € £ ¥ ₹ रु रू";

pub fn emails(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_part = |char: char| {
        char.is_numeric() || (is_letter(char) && !is_unspaced(char)) || ".-".contains(char)
    };
    text.match_indices('@').filter_map(move |(at, _)| {
        let before = text[..at].trim_end_matches(|char| is_part(char) || "_+%".contains(char));
        let name = text[before.len()..at].trim_start_matches(['.', '-']);
        // In Korean and Tamil, an ending may follow with no space.
        let is_latin = text[at + 1..].starts_with(|char: char| char.is_ascii());
        let domain = text[at + 1..]
            .split(|char| !is_part(char) || (is_latin && char > 'ɏ'))
            .next()?
            .trim_end_matches(['.', '-']);
        let top = domain.rsplit_once('.')?.1;
        // icon@2x.png
        let is_picture = ["png", "jpg", "jpeg", "gif", "svg", "webp"].contains(&top);
        (!name.is_empty() && !is_picture && top.len() > 1 && top.starts_with(is_letter))
            .then(|| at - name.len()..at + 1 + domain.len())
    })
}

pub fn ips(text: &str) -> impl Iterator<Item = Range<usize>> {
    let fourth = runs(text, |char| char.is_ascii_digit() || char == '.').filter_map(|run| {
        let own = text[run.clone()].trim_matches('.');
        let start = run.end - text[run].trim_start_matches('.').len();
        let (parts, before) = (own.parse::<Ipv4Addr>().ok()?.octets(), &text[..start]);
        let is_heading = (before.is_empty() || before.ends_with('\n'))
            && parts.iter().all(|part| (1..=30).contains(part));
        let is_version = before.ends_with(['v', 'V']) || follows(before, BEFORE_A_VERSION);
        (!is_heading && !is_version).then(|| start..start + own.len())
    });
    let sixth = runs(text, |char| char.is_ascii_alphanumeric() || char == ':').filter(|run| {
        let own = &text[run.clone()];
        own.len() > 6
            && own.contains(':')
            && own.contains(|char: char| char.is_ascii_digit())
            && own.parse::<Ipv6Addr>().is_ok()
    });
    let mut all = Vec::from_iter(fourth.chain(sixth));
    all.sort_by_key(|range| range.start);
    all.into_iter()
}

pub fn phones(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_part = |char: char| {
        digit(char).is_some() || (!char.is_alphabetic() && " \u{a0}-‐‑–－./()（）+".contains(char))
    };
    let mut found = Vec::new();
    for run in runs(text, is_part).filter(|run| run.len() >= 8) {
        let shift = |group: Range<usize>| run.start + group.start..run.start + group.end;
        let groups =
            Vec::from_iter(runs(&text[run.clone()], |char| digit(char).is_some()).map(shift));
        let mut first = 0;
        while first < groups.len() {
            // After another group and one space, only what is plainly a number of its own counts.
            let is_free = first.checked_sub(1).map(|last| &groups[last]).is_none_or(|last| {
                let gap = &text[last.end..groups[first].start];
                let is_next =
                    found.last().is_some_and(|found: &Range<usize>| found.end == last.end);
                (gap.contains(' ') || (is_next && gap == "/"))
                    && (gap.len() > 1 || is_next || count(&text[groups[first].clone()]) >= 10)
            });
            let mut lengths = (1..=(groups.len() - first).min(7)).rev().filter(|_| is_free);
            let longest = lengths
                .find_map(|length| Some((length, phone(text, &groups[first..first + length])?)));
            first += longest.as_ref().map_or(1, |(length, _)| *length);
            found.extend(longest.map(|(_, range)| range));
        }
    }
    found.into_iter()
}

/// Where the phone number lies, if these groups of digits are one.
fn phone(text: &str, groups: &[Range<usize>]) -> Option<Range<usize>> {
    let (start, end) = (groups[0].start, groups[groups.len() - 1].end);
    let (before, own, after) = (&text[..start], &text[start..end], &text[end..]);
    let sizes = Vec::from_iter(groups.iter().map(|group| count(&text[group.clone()])));
    let (total, lead) = (sizes.iter().sum::<usize>(), digit(own.chars().next()?)?);
    let is_bracketed = before.ends_with('(') && own.contains(')');
    let before = if is_bracketed { &before[..start - 1] } else { before };
    let is_international = before.ends_with('+');
    let is_phone = match sizes[..] {
        // Coordinates and round amounts have a sign too.
        [_, _] if is_international && own.contains('.') && sizes[1] < 9 => false,
        _ if is_international => (9..=13).contains(&total) && !own.ends_with(" 000 000"),
        _ if (7..=13).contains(&total) && follows(before, BEFORE_A_PHONE) => true,
        // A date, and a table's row.
        [2, 2, 4, ..] | [1, ..] if lead == 0 => false,
        _ if lead == 0 => {
            (9..=12).contains(&total) || (own.starts_with("00") && (11..=15).contains(&total))
        }
        _ if is_bracketed => (10..=11).contains(&total),
        [3, 3, 4] => lead >= 2 && !own.contains('/'),
        [1, 3, 3, 4] => lead == 1,
        // Mobile numbers in India and China, and the former after its country's code.
        [10] | [5, 5] | [4, 3, 3] => lead >= 6 && !own.ends_with("00000"),
        [11] | [3, 4, 4] => lead == 1 && own.chars().nth(1).and_then(digit) >= Some(3),
        [12] | [2, 10] | [2, 5, 5] => own.starts_with("91"),
        _ => false,
    };
    let goes_on = |text: &str| text.starts_with(|char: char| char.is_ascii_alphanumeric());
    let is_whole = !goes_on(after)
        && !after
            .strip_prefix(['.', ',', '-', ':'])
            .is_some_and(|rest| rest.starts_with(char::is_numeric) && count(rest) < 8);
    let word = before[before.floor_char_boundary(before.len().saturating_sub(200))..]
        .rsplit(char::is_whitespace)
        .next()?;
    let is_apart = !word.contains("://")
        && !word.ends_with(|char: char| char.is_ascii_alphanumeric() || "_=".contains(char));
    let mut gaps = groups.windows(2).map(|pair| &text[pair[0].end..pair[1].start]);
    let has_short_gaps =
        gaps.all(|gap| gap.chars().count() <= 3 && !gap.contains('+') && !gap.contains(". "));
    (is_phone && is_whole && is_apart && has_short_gaps && !follows(before, BEFORE_AN_AMOUNT))
        .then(|| before.len() - usize::from(is_international)..end)
}

/// The value of a decimal digit. Nearly every script's ten begin at a code that ends in 0 or in 6.
fn digit(char: char) -> Option<u32> {
    let zero = match char {
        '0'..='9' | '٠'..='٩' | '۰'..='۹' | '\u{e50}'..='\u{1049}' | '០'..='៩' | '０'..='９' => {
            0
        }
        '०'..='\u{def}' => 6,
        _ => return None,
    };
    (char as u32 & 15).checked_sub(zero).filter(|value| *value < 10 && char.is_numeric())
}

/// How many digits `text` begins with.
fn count(text: &str) -> usize {
    text.chars().map_while(digit).take(20).count()
}

fn follows(before: &str, words: &str) -> bool {
    let near = &before[before.floor_char_boundary(before.len().saturating_sub(40))..];
    let last = near
        .trim_end_matches([' ', '.', ':', '：'])
        .rsplit([' ', '\n', '(', '，', '。'])
        .next()
        .unwrap_or_default();
    words.split(' ').any(|word| word == last.to_lowercase())
}

/// The longest stretches of such characters.
fn runs(text: &str, is_part: impl Fn(char) -> bool + Copy) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + text[end..].find(is_part)?;
        end = text.len() - text[start..].trim_start_matches(is_part).len();
        Some(start..end)
    })
}
