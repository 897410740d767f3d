//! A page as lines of text, and the elements around them.

use std::collections::HashMap;
use std::ops::Range;

use sangam_text::ends_with_stop;
use scraper::node::Element;

use super::hints::{self, Hint};
use crate::segments::Segments;

/// Sizes are in Latin letters. A line of this size is prose even without a stop.
pub const PROSE_SIZE: f32 = 80.0;
/// For each letter, how much links and furniture count against an element, and cells and items for it.
const CLUTTER_COST: f32 = 0.3;
const SCRAP_WORTH: f32 = 0.3;

#[derive(Default)]
pub struct Line<'a> {
    pub text: &'a str,
    start: usize,
    pub size: f32,
    /// The share of it that is in links.
    pub linked: f32,
    pub is_furniture: bool,
    has_stop: bool,
    /// The innermost element around it that is a heading, paragraph, item, cell or listing.
    pub block: &'a str,
}

/// An element with the lines that are wholly inside it.
pub struct Region<'a> {
    pub element: &'a Element,
    pub lines: Range<usize>,
    pub hint: Hint,
    /// The index of the region around it, and how many there are.
    pub parent: Option<usize>,
    pub depth: usize,
}

/// Running totals over lines, so that any region's is one subtraction.
pub struct Sums(Vec<f64>);

/// Regions are in the order that they open.
pub fn of<'a>(segments: &'a Segments) -> (Vec<Line<'a>>, Vec<Region<'a>>) {
    let (mut lines, mut start) = (Vec::new(), 0);
    for text in segments.text.split('\n') {
        // A Han character or a Hangul syllable says as much as several letters.
        let size = text.chars().map(|char| if char < '\u{2e80}' { 1.0 } else { 2.5 }).sum();
        lines.push(Line { text, start, size, has_stop: ends_with_stop(text), ..Line::default() });
        start += text.len() + 1;
    }
    let (mut regions, mut around) = (Vec::<Region>::new(), Vec::<usize>::new());
    for (element, bytes) in &segments.elements {
        let first = lines.partition_point(|line| line.start < bytes.start);
        let end = lines.partition_point(|line| line.start + line.text.len() <= bytes.end);
        // A heading in a manual often links to itself.
        let in_heading = lines.get(first).is_some_and(Line::is_heading);
        if element.name() == "a"
            && element.attr("href").is_some_and(|to| !(in_heading && to.starts_with('#')))
        {
            let touched = lines[first.saturating_sub(1)..].iter_mut();
            for line in touched.take_while(|line| line.start < bytes.end) {
                let shared =
                    bytes.start.max(line.start)..bytes.end.min(line.start + line.text.len());
                line.linked += shared.len() as f32 / line.text.len() as f32;
            }
        }
        if first >= end {
            continue;
        }
        if let block @ ("h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "p" | "li" | "dt" | "dd" | "td"
        | "th" | "pre") = element.name()
        {
            let inside =
                lines[first..end].iter_mut().filter(|line| block != "p" || line.block.is_empty());
            inside.for_each(|line| line.block = block);
        }
        while around.pop_if(|outer| regions[*outer].lines.end <= first).is_some() {}
        let (parent, depth) = (around.last().copied(), around.len());
        around.push(regions.len());
        regions.push(Region { element, lines: first..end, hint: Hint::None, parent, depth });
    }
    add_hints(&lines, &mut regions);
    (lines, regions)
}

fn add_hints(lines: &[Line], regions: &mut [Region]) {
    let is_section = |region: &Region| {
        lines[region.lines.start].is_heading() && region.element.attr("id").is_some()
    };
    let kind = |region: &Region| {
        (
            region.depth,
            region.element.name.local.clone(),
            region.element.attr("class").map(str::to_owned),
        )
    };
    let mut sections = HashMap::<_, usize>::new();
    for region in regions.iter().filter(|region| is_section(region)) {
        *sections.entry(kind(region)).or_default() += 1;
    }
    for region in regions {
        // A blog has one section called "comments", and a manual many of that make.
        let is_titled =
            is_section(region) && (region.lines.len() == 1 || sections[&kind(region)] >= 3);
        // Highlighted code has classes like "comment".
        let is_code =
            [region.lines.start, region.lines.end - 1].iter().all(|at| lines[*at].block == "pre");
        if !is_code {
            region.hint = hints::of(region.element, is_titled);
        }
    }
}

impl Line<'_> {
    /// What it adds to an element's claim to hold the main text.
    pub fn worth(&self) -> f32 {
        if self.is_furniture || self.is_link() {
            -CLUTTER_COST * self.size
        } else if self.is_prose() {
            self.size * (1.0 - self.linked)
        } else if self.is_content() {
            SCRAP_WORTH * self.size
        } else {
            0.0
        }
    }

    pub fn is_prose(&self) -> bool {
        !self.is_heading() && !self.is_link() && (self.size >= PROSE_SIZE || self.has_stop)
    }

    pub fn is_content(&self) -> bool {
        self.is_prose() || matches!(self.block, "li" | "dt" | "dd" | "td" | "th" | "pre")
    }

    pub fn is_heading(&self) -> bool {
        self.block.starts_with('h')
    }

    /// A sentence may be mostly links, as in an encyclopedia.
    pub fn is_link(&self) -> bool {
        self.block != "pre" && self.linked > if self.has_stop { 0.9 } else { 0.6 }
    }
}

impl Sums {
    pub fn of<'a>(lines: &[Line<'a>], value: impl Fn(&Line<'a>) -> f32) -> Self {
        let totals = lines.iter().scan(0.0, |total, line| {
            *total += f64::from(value(line));
            Some(*total)
        });
        Self([0.0].into_iter().chain(totals).collect())
    }

    /// Of the lines that count for an element.
    pub fn prose(lines: &[Line]) -> Self {
        Self::of(lines, |line| line.worth().max(0.0))
    }

    pub fn over(&self, lines: &Range<usize>) -> f32 {
        (self.0[lines.end] - self.0[lines.start]) as f32
    }

    pub fn total(&self) -> f32 {
        self.over(&(0..self.0.len() - 1))
    }
}

pub fn encloses(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}
