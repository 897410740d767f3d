//! Puts emphasis and links back. Markers in a model's input spoil its translation, so a sentence is
//! translated without them, and each marked phrase by itself. The phrase's markers then go round the
//! words of the sentence that are most like its translation.

use std::ops::Range;

use sangam_text::{Kind, compare};

use crate::checks::{Fault, quote};
use crate::layout::{Sentence, Span, is_hole};

/// Bounds the search, which grows with the square of a sentence's words.
const MOST_WINDOWS: usize = 2000;

/// The marked phrases that need a translation of their own.
pub fn phrases(sentence: &Sentence) -> impl Iterator<Item = String> {
    let all = sentence.spans.iter().filter(|span| !is_whole(sentence, span));
    all.map(|span| phrase(sentence, span)).filter(|phrase| phrase.contains(char::is_alphabetic))
}

/// `translation` with the markers of `sentence`. `translated` knows the [`phrases`].
pub fn mark<'a>(
    sentence: &Sentence,
    translation: &str,
    translated: impl Fn(&str) -> Option<&'a str>,
) -> Result<String, Fault> {
    if sentence.spans.is_empty() {
        return Ok(translation.to_owned());
    }
    let words = words(translation);
    // For each span so far, its first word and one past its last.
    let mut placed: Vec<Range<usize>> = Vec::new();
    for span in &sentence.spans {
        let fits = |window: &Range<usize>| {
            let nests =
                |(other, own): (&Span, &Range<usize>)| match span.range.start < other.range.end {
                    true => own.start <= window.start && window.end <= own.end,
                    false => window.end <= own.start || own.end <= window.start,
                };
            let is_whole = is_whole(sentence, span);
            (window.start == 0 || !(is_whole || span.open.is_empty()))
                && (window.end == words.len() || !(is_whole || span.close.is_empty()))
                && sentence.spans.iter().zip(&placed).all(nests)
        };
        let (source, own) = (&sentence.text[span.range.clone()], phrase(sentence, span));
        let wanted = translated(&own).unwrap_or(&own);
        let place = |range: &Range<usize>, text: &str| {
            [
                range.len() as f32 / text.len() as f32,
                (range.start + range.end) as f32 / (2 * text.len()) as f32,
            ]
        };
        let [share, middle] = place(&span.range, &sentence.text);
        let bytes = |window: &Range<usize>| words[window.start].start..words[window.end - 1].end;
        let surprise = |window: &Range<usize>| {
            let [own_share, own_middle] = place(&bytes(window), translation);
            0.1 * (own_share / share).ln().abs() + 0.2 * (own_middle - middle).abs()
        };
        let score = |window: &Range<usize>| {
            let text = &translation[bytes(window)];
            let strays = |from: &str, to: &str| {
                from.chars().filter(|own| is_hole(*own) && !to.contains(*own)).count()
            };
            compare::overlap([text, wanted]).max(compare::overlap([text, source]))
                - (strays(text, source) + strays(source, text)) as f32
                - surprise(window)
        };
        let windows =
            (0..words.len()).flat_map(|start| (start + 1..=words.len()).map(move |end| start..end));
        let mut windows = Vec::from_iter(windows.filter(fits).map(|own| (surprise(&own), own)));
        if windows.len() > MOST_WINDOWS {
            windows.select_nth_unstable_by(MOST_WINDOWS, |a, b| a.0.total_cmp(&b.0));
            windows.truncate(MOST_WINDOWS);
        }
        let best = windows
            .into_iter()
            .map(|(_, own)| (score(&own), own))
            .max_by(|a, b| a.0.total_cmp(&b.0));
        let lost = || {
            Fault::new(
                "lost_markup",
                format!("{} has no place in {}", quote(source), quote(translation)),
            )
        };
        placed.push(best.ok_or_else(lost)?.1);
    }

    // At one place, spans close before others open, and the inner ones close first.
    let mut markers = Vec::new();
    for ((span, window), order) in sentence.spans.iter().zip(placed).zip(1isize..) {
        markers.push((words[window.start].start, order, &span.open));
        markers.push((words[window.end - 1].end, -order, &span.close));
    }
    markers.sort();
    let (mut marked, mut done) = (String::new(), 0);
    for (at, _, marker) in markers {
        marked.extend([&translation[done..at], marker]);
        done = at;
    }
    Ok(marked + &translation[done..])
}

fn phrase(sentence: &Sentence, span: &Span) -> String {
    sentence.text[span.range.clone()].replace(is_hole, "").trim().to_owned()
}

fn is_whole(sentence: &Sentence, span: &Span) -> bool {
    let outside = [&sentence.text[..span.range.start], &sentence.text[span.range.end..]];
    !outside.iter().any(|text| text.contains(|char: char| char.is_alphanumeric() || is_hole(char)))
}

/// Where a marker may stand is round these: words, numbers, holes, and letters that no space parts.
fn words(text: &str) -> Vec<Range<usize>> {
    let mut words: Vec<Range<usize>> = Vec::new();
    for token in sangam_text::tokens(text) {
        let range = sangam_text::place(text, token.text);
        match token.kind {
            Kind::Mark if !token.text.starts_with(is_hole) => {}
            Kind::Unspaced => {
                for (at, char) in token.text.char_indices() {
                    let end = range.start + at + char.len_utf8();
                    match words.last_mut().filter(|_| at > 0 && compare::is_mark(char)) {
                        Some(last) => last.end = end,
                        None => words.push(range.start + at..end),
                    }
                }
            }
            _ => words.push(range),
        }
    }
    words
}
