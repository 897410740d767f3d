//! Cuts a text into sentences and all that is kept as it is, and joins them again.
//!
//! In a sentence, each kept stretch is a hole: one private character, which numbers it.

use std::ops::Range;

use sangam_sdk::Lang;
use sangam_text::place;
use sangam_text::prose::{self, Mark, Marks};

use crate::checks::Fault;

const FIRST_HOLE: u32 = 0xf0000;
/// In one sentence.
const MOST_HOLES: usize = 1000;
const MOST_SPANS: usize = 100;
/// Until a run is cut into sentences, all its holes are this.
const HOLE: char = '\u{f0000}';

#[derive(Debug, PartialEq)]
pub enum Part {
    Kept(String),
    Sentence(Sentence),
}

#[derive(Debug, PartialEq)]
pub struct Sentence {
    pub text: String,
    /// What each hole stands for.
    kept: Vec<String>,
    /// Outer ones before those within them.
    pub spans: Vec<Span>,
}

/// Emphasis or a link. A marker is empty if it stands in another sentence.
#[derive(Debug, PartialEq)]
pub struct Span {
    pub range: Range<usize>,
    pub open: String,
    pub close: String,
}

/// A run of prose without its markers.
#[derive(Default)]
struct Run<'a> {
    text: String,
    /// Both with their places in `text`.
    kept: Vec<(usize, &'a str)>,
    markers: Vec<Marker<'a>>,
}

struct Marker<'a> {
    at: usize,
    text: &'a str,
    /// Its place in `markers`; its own, if it has none.
    partner: usize,
}

pub fn is_hole(char: char) -> bool {
    char as u32 >= FIRST_HOLE
}

pub fn is_unspaced(lang: Lang) -> bool {
    ["Hans", "Hant", "Jpan"].contains(&lang.script())
}

pub fn parts(text: &str, lang: Lang) -> Result<Vec<Part>, Fault> {
    let (mut parts, mut done) = (Vec::new(), 0);
    for (range, marks) in prose::runs(text) {
        keep(&mut parts, &text[done..range.start]);
        Run::new(text, range.clone(), marks).cut(lang, &mut parts)?;
        done = range.end;
    }
    keep(&mut parts, &text[done..]);
    Ok(parts)
}

/// A sentence that `render` gives nothing for is left out.
pub fn join(
    parts: &[Part],
    lang: Lang,
    mut render: impl FnMut(&Sentence) -> Option<String>,
) -> String {
    // Whether the last sentence on the line needs a space after it, or has gone with its space.
    let (mut text, mut after) = (String::new(), None);
    for (index, part) in parts.iter().enumerate() {
        match part {
            Part::Kept(kept) => {
                let is_between = kept == " " && after.is_some() && parts.get(index + 1).is_some();
                if !is_between {
                    text += kept;
                    after = None;
                }
            }
            Part::Sentence(sentence) => match render(sentence) {
                Some(own) => {
                    text.extend([if after == Some(true) { " " } else { "" }, &own]);
                    after = Some(!is_unspaced(lang));
                }
                None => after = after.or(Some(false)),
            },
        }
    }
    text
}

fn keep(parts: &mut Vec<Part>, text: &str) {
    match parts.last_mut() {
        Some(Part::Kept(last)) => *last += text,
        _ if text.is_empty() => {}
        _ => parts.push(Part::Kept(text.to_owned())),
    }
}

impl Part {
    pub fn sentence(&self) -> Option<&Sentence> {
        if let Self::Sentence(sentence) = self { Some(sentence) } else { None }
    }
}

impl Sentence {
    /// `text`, with what its holes stand for.
    pub fn fill(&self, text: &str) -> String {
        let kept = |char: char| self.kept.get((char as u32).checked_sub(FIRST_HOLE)? as usize);
        text.chars().fold(String::new(), |mut filled, char| {
            match kept(char) {
                Some(kept) => filled += kept,
                None => filled.push(char),
            }
            filled
        })
    }
}

impl<'a> Run<'a> {
    fn new(text: &'a str, range: Range<usize>, marks: Marks) -> Self {
        let (mut run, mut open, mut done) = (Self::default(), Vec::new(), range.start);
        for (range, mark) in marks {
            run.text += &text[done..range.start];
            done = range.end;
            let (at, text, index) = (run.text.len(), &text[range], run.markers.len());
            match mark {
                Mark::Space => run.text.push(' '),
                Mark::Kept | Mark::Break => {
                    run.text.push(if mark == Mark::Kept { HOLE } else { '\n' });
                    run.kept.push((at, text));
                }
                Mark::Open => {
                    open.push(index);
                    run.markers.push(Marker { at, text, partner: index });
                }
                Mark::Close => {
                    let partner = open.pop().unwrap_or(index);
                    run.markers.push(Marker { at, text, partner });
                    run.markers[partner].partner = index;
                }
            }
        }
        run.text += &text[done..range.end];
        run
    }

    fn cut(&self, lang: Lang, parts: &mut Vec<Part>) -> Result<(), Fault> {
        let (mut done, mut marker) = (0, 0);
        for sentence in sangam_text::sentences(&self.text, Some(lang)) {
            let range = self.trim(place(&self.text, sentence));
            if !self.text[range.clone()].contains(char::is_alphabetic) {
                continue;
            }
            let inside = self.markers_inside(&range, marker);
            keep(parts, &self.written(done..range.start, marker..inside.start));
            parts.push(Part::Sentence(self.sentence(range.clone(), inside.clone())?));
            (done, marker) = (range.end, inside.end);
        }
        keep(parts, &self.written(done..self.text.len(), marker..self.markers.len()));
        Ok(())
    }

    /// Without the holes at its ends that are no part of its grammar: signs, and what follows a stop.
    fn trim(&self, mut range: Range<usize>) -> Range<usize> {
        let is_sign = |at| {
            self.kept_in(at..at + 1)
                .all(|kept| !kept.contains(char::is_alphanumeric) || kept.starts_with("[^"))
        };
        while let Some(rest) =
            self.text[range.clone()].strip_prefix(HOLE).filter(|_| is_sign(range.start))
        {
            range.start = range.end - rest.trim_start().len();
        }
        while let Some(rest) = self.text[range.clone()].strip_suffix(HOLE) {
            let is_after_stop =
                sangam_text::ends_with_stop(rest) || rest.trim_end().ends_with([':', HOLE]);
            if !is_after_stop && !is_sign(range.start + rest.len()) {
                break;
            }
            range.end = range.start + rest.trim_end().len();
        }
        range
    }

    /// Those from the `first` on that move with the sentence's words. At its edges, that is only
    /// those whose partner is within it.
    fn markers_inside(&self, range: &Range<usize>, first: usize) -> Range<usize> {
        let is_within = |at: usize| range.start < at && at < range.end;
        let moves = |own: &&Marker| is_within(self.markers[own.partner].at);
        let before = self.markers[first..]
            .iter()
            .take_while(|own| own.at < range.start || (own.at == range.start && !moves(own)));
        let start = first + before.count();
        let inside = self.markers[start..]
            .iter()
            .take_while(|own| own.at < range.end || (own.at == range.end && moves(own)));
        start..start + inside.count()
    }

    fn sentence(&self, range: Range<usize>, inside: Range<usize>) -> Result<Sentence, Fault> {
        let kept = Vec::from_iter(self.kept_in(range.clone()).map(str::to_owned));
        if kept.len() > MOST_HOLES || inside.len() > 2 * MOST_SPANS {
            let limits = format!(
                "a sentence may have {MOST_HOLES} placeholders and {MOST_SPANS} marked phrases"
            );
            return Err(Fault::new("too_long", limits));
        }
        let mut holes = (FIRST_HOLE..).filter_map(char::from_u32);
        let number = |char| if char == HOLE { holes.next().unwrap_or(HOLE) } else { char };
        let end = |index: usize, edge: usize| match inside.contains(&index) {
            true => (self.markers[index].at - range.start, self.markers[index].text.to_owned()),
            false => (edge, String::new()),
        };
        let mut pairs = Vec::from_iter(inside.clone().map(|index| {
            let partner = self.markers[index].partner;
            (index.min(partner), index.max(partner))
        }));
        pairs.sort_unstable();
        pairs.dedup();
        let spans = pairs.into_iter().map(|(first, second)| {
            let ((start, open), (end, close)) = (end(first, 0), end(second, range.len()));
            Span {
                range: start..end,
                open,
                close: if first == second { String::new() } else { close },
            }
        });
        let text = self.text[range.clone()].chars().map(number).collect();
        Ok(Sentence { text, kept, spans: spans.collect() })
    }

    fn kept_in(&self, range: Range<usize>) -> impl Iterator<Item = &'a str> {
        let rest = &self.kept[self.kept.partition_point(|(at, _)| *at < range.start)..];
        rest.iter().take_while(move |(at, _)| *at < range.end).map(|(_, kept)| *kept)
    }

    /// That part of the run as it was written, with those markers.
    fn written(&self, range: Range<usize>, markers: Range<usize>) -> String {
        let (mut written, mut kept) = (String::new(), self.kept_in(range.clone()));
        let mut markers = self.markers[markers].iter().peekable();
        for (at, char) in self.text[range.clone()].char_indices() {
            while let Some(marker) = markers.next_if(|marker| marker.at <= range.start + at) {
                written += marker.text;
            }
            match char {
                HOLE | '\n' => written.extend(kept.next()),
                _ => written.push(char),
            }
        }
        written.extend(markers.map(|marker| marker.text));
        written
    }
}
