//! Finds the runs of prose in Markdown. Plain text is Markdown too, but for its line breaks and
//! indents.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};

use super::{Mark, Marks};
use crate::place;

/// The widths at which paragraphs are wrapped.
const WRAPPED: Range<usize> = 50..101;

/// Each run, with the Markdown inside it.
pub fn runs(text: &str) -> Vec<(Range<usize>, Marks)> {
    if serde_json::from_str::<serde_json::Value>(text)
        .is_ok_and(|json| json.is_object() || json.is_array())
    {
        return Vec::new();
    }
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_FOOTNOTES
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_MATH;
    let mut walk = Walk {
        text,
        has_paragraphs: text.lines().any(|line| line.trim().is_empty()),
        ..Walk::default()
    };
    let body = front_matter(text);
    let mut events = Parser::new_ext(&text[body..], options)
        .into_offset_iter()
        .map(|(event, range)| (event, body + range.start..body + range.end))
        .peekable();
    while let Some((event, range)) = events.next() {
        let next = events.peek().map_or(range.end, |(_, next)| next.start.max(range.start));
        match event {
            Event::Start(Tag::CodeBlock(kind)) => {
                walk.end_run();
                let is_prose = kind == CodeBlockKind::Indented
                    && (is_prose(&text[range]) || text.trim_start().starts_with('<'));

                while let Some((Event::Text(_), lines)) = events.next() {
                    if is_prose {
                        walk.add(lines, None);
                    }
                }
            }
            // A product: 2*3*4.
            Event::Start(Tag::Emphasis | Tag::Strong)
                if text[..range.start].ends_with(|char: char| char.is_ascii_alphanumeric()) =>
            {
                skip_inside(&mut events, &range);
                walk.add(range, None);
            }
            Event::Start(Tag::Link { link_type, .. } | Tag::Image { link_type, .. })
                if !matches!(link_type, LinkType::Inline | LinkType::Reference)
                    || is_empty(&text[range.clone()]) =>
            {
                // Its text is its address.
                skip_inside(&mut events, &range);
                walk.add(range, Some(Mark::Kept));
            }
            Event::Start(
                Tag::Emphasis
                | Tag::Strong
                | Tag::Strikethrough
                | Tag::Link { .. }
                | Tag::Image { .. },
            ) => {
                let escape = usize::from(text[..next].ends_with('\\'));
                walk.add(range.start..next - escape, Some(Mark::Open));
            }
            Event::End(
                TagEnd::Emphasis
                | TagEnd::Strong
                | TagEnd::Strikethrough
                | TagEnd::Link
                | TagEnd::Image,
            ) => {
                walk.add(walk.done..range.end, Some(Mark::Close));
            }
            // Prices are no formula: "US$5 or US$10".
            Event::InlineMath(_)
                if text[range.end..].starts_with(|char: char| char.is_ascii_digit()) =>
            {
                walk.add(range, None);
            }
            Event::Code(_) | Event::InlineMath(_) | Event::FootnoteReference(_) => {
                walk.add(range, Some(Mark::Kept))
            }
            Event::DisplayMath(_) | Event::HardBreak => {
                walk.add(range.start..next.max(range.end), Some(Mark::Break))
            }
            Event::SoftBreak => walk.line_break(range.start, next.max(range.end)),
            Event::Text(_) | Event::Html(_) | Event::InlineHtml(_) => {
                let escape =
                    usize::from(text[walk.done.min(range.start)..range.start].ends_with('\\'));
                walk.add(range.start - escape..range.end, None);
            }
            _ => walk.end_run(),
        }
    }
    walk.end_run();
    walk.runs
}

/// Up to the end of the element that has just started.
fn skip_inside<'a>(
    events: &mut impl Iterator<Item = (Event<'a>, Range<usize>)>,
    element: &Range<usize>,
) {
    events.find(|(event, range)| matches!(event, Event::End(_)) && range.start == element.start);
}

#[derive(Default)]
struct Walk<'a> {
    text: &'a str,
    /// Blank lines part its paragraphs, so a single line break may not.
    has_paragraphs: bool,
    runs: Vec<(Range<usize>, Marks)>,
    /// Of the run in hand.
    start: Option<usize>,
    marks: Marks,
    done: usize,
}

impl Walk<'_> {
    fn add(&mut self, range: Range<usize>, mark: Option<Mark>) {
        let range = range.start.max(self.done)..range.end.max(self.done);
        self.start.get_or_insert(range.start);
        self.done = range.end;
        self.marks.extend(mark.map(|mark| (range, mark)));
    }

    fn line_break(&mut self, start: usize, end: usize) {
        let line = self.text[..start].rsplit(['\n', '\r']).next().unwrap_or_default();
        let is_wrapped = WRAPPED.contains(&line.chars().count())
            && !crate::ends_with_stop(line)
            && !line.ends_with([':', ';', '{', '}'])
            && (self.has_paragraphs || self.text[end..].starts_with(char::is_lowercase));
        self.add(
            self.done.min(start)..end,
            Some(if is_wrapped { Mark::Space } else { Mark::Break }),
        );
    }

    fn end_run(&mut self) {
        self.runs.extend(
            self.start.take().map(|start| (start..self.done, std::mem::take(&mut self.marks))),
        );
    }
}

/// The length of the settings between two lines of dashes that a page may start with.
fn front_matter(text: &str) -> usize {
    let mut lines = text.lines();
    let is_setting = |line: &str| line.split_once(':').is_some_and(|(key, _)| !key.contains(' '));
    let starts = lines.next() == Some("---") && lines.next().is_some_and(is_setting);
    lines.find(|line| starts && *line == "---").map_or(0, |line| place(text, line).end)
}

fn is_empty(link: &str) -> bool {
    link.trim_start_matches('!').starts_with("[]")
}

/// People indent paragraphs too.
fn is_prose(block: &str) -> bool {
    block.split_whitespace().count() >= 4
        && crate::ends_with_stop(block)
        && !block.contains(['{', '}', '=', '<', '>', '_', '#', '\\'])
}
