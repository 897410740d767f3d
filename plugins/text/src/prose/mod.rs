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

/// `text`, with what `change` makes of each stretch of prose.
pub fn rewrite(text: &str, mut change: impl FnMut(&str) -> String) -> String {
    let (mut new, mut done) = (String::new(), 0);
    for (run, marks) in runs(text) {
        new += &text[done..run.start];
        done = run.start;
        for kept in
            marks.into_iter().map(|(range, _)| range).chain(std::iter::once(run.end..run.end))
        {
            new.extend([&change(&text[done..kept.start]), &text[kept.clone()]]);
            done = kept.end;
        }
    }
    new + &text[done..]
}
