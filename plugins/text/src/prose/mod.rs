//! Tells prose from the Markdown, code, addresses and placeholders in it.
//!
//! `markdown` finds the runs of prose, and `kept` what is no prose inside them.

mod kept;
mod markdown;

use std::ops::Range;

/// What a stretch of a run is, if it is no prose.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mark {
    Kept,
    /// A line break in a paragraph that was wrapped.
    Space,
    /// Kept, and it ends a sentence.
    Break,
    Open,
    Close,
}

pub type Marks = Vec<(Range<usize>, Mark)>;

/// Each paragraph, heading, cell or item, with all that is no prose in it.
pub fn runs(text: &str) -> impl Iterator<Item = (Range<usize>, Marks)> {
    let runs = markdown::runs(text).into_iter();
    runs.map(|(range, marks)| (range.clone(), kept::add(text, range, marks)))
}

/// The prose of `text`.
pub fn stretches(text: &str) -> Vec<&str> {
    let mut all = Vec::new();
    for (run, marks) in runs(text) {
        let starts = [run.start].into_iter().chain(marks.iter().map(|(range, _)| range.end));
        let ends = marks.iter().map(|(range, _)| range.start).chain([run.end]);
        all.extend(starts.zip(ends).map(|(start, end)| &text[start..end]));
    }
    all
}

/// `text`, with what `change` makes of each stretch of prose.
pub fn rewrite(text: &str, mut change: impl FnMut(&str) -> String) -> String {
    let (mut new, mut done) = (String::new(), 0);
    for stretch in stretches(text) {
        let range = crate::place(text, stretch);
        new.extend([&text[done..range.start], &change(stretch)]);
        done = range.end;
    }
    new + &text[done..]
}
