//! Chooses the segments that are a page's main text. It never cuts into one.
//!
//! The element in which prose most outweighs links and furniture is the main one. Those go, and so
//! do the scraps at its edges.

mod furniture;
mod hints;
mod layout;

use std::ops::Range;

use hints::Hint;
use layout::{Line, Region, Sums, encloses};
use sangam_text::fold;

use crate::segments::Segments;

/// An element gives way to one inside it that has this share of its prose.
const CORE_SHARE: f32 = 0.8;
/// The same, for one that the page calls its content.
const CONTENT_SHARE: f32 = 0.55;

pub struct Main<'a> {
    pub lines: Vec<&'a str>,
    pub headline: Option<&'a str>,
}

pub fn of<'a>(segments: &'a Segments, titles: &[&str]) -> Main<'a> {
    let (mut lines, regions) = layout::of(segments);
    let headline = headline(&lines, titles);
    furniture::mark(&mut lines, &regions, headline);
    let kept = core(&lines, &regions).map(|at| &lines[at]);
    let kept = Vec::from_iter(kept.filter(|line| !line.is_furniture && !line.is_link()));
    let headline = headline.map(|at| lines[at].text);
    // A byline or a label is a bare scrap. What a page sets as a paragraph may be verse.
    let is_text = |line: &&Line| line.is_content() || line.block == "p";
    let first = kept.iter().position(|line| is_text(line) || line.is_heading());
    let kept = first
        .zip(kept.iter().rposition(is_text))
        .map_or(&*kept, |(first, last)| &kept[first..=last]);
    Main { lines: kept.iter().map(|line| line.text).collect(), headline }
}

/// The heading that is most of one of the page's titles, else its only `<h1>`.
fn headline(lines: &[Line], titles: &[&str]) -> Option<usize> {
    let titles =
        Vec::from_iter(titles.iter().map(|title| fold(&title[..title.floor_char_boundary(2000)])));
    let headings = || lines.iter().enumerate().filter(|(_, line)| line.is_heading());
    let named = headings().rev().filter_map(|(at, line)| {
        let own = fold(line.text);
        let is_named = |title: &String| 3 * own.len() > title.len() && title.contains(&own);
        titles.iter().any(is_named).then_some((at, (own.len(), line.block == "h1")))
    });
    let tops = Vec::from_iter(headings().filter(|(_, line)| line.block == "h1" && !line.is_link()));
    named.max_by_key(|(_, rank)| *rank).map(|(at, _)| at).or((tops.len() == 1).then(|| tops[0].0))
}

/// The lines of the main element.
fn core(lines: &[Line], regions: &[Region]) -> Range<usize> {
    let (worth, prose) = (Sums::of(lines, Line::worth), Sums::prose(lines));
    // Of equals, the outermost, which has the headings too.
    let ranges = regions.iter().rev().map(|region| &region.lines);
    let best = ranges.max_by(|a, b| worth.over(a).total_cmp(&worth.over(b)));
    let Some(best) = best.filter(|best| worth.over(best) > 0.0) else { return 0..lines.len() };
    let with_prose =
        |region: &&Region| encloses(best, &region.lines) && prose.over(&region.lines) > 0.0;
    let inside = Vec::from_iter(regions.iter().filter(with_prose));
    let is_core = |region: &&&Region| {
        let share = if region.hint == Hint::Content { CONTENT_SHARE } else { CORE_SHARE };
        prose.over(&region.lines) >= share * prose.over(best)
            && matches!(region.element.name(), "article" | "div" | "main" | "section" | "td")
            && (region.lines.len() > 1 || region.hint == Hint::Content)
            && !inside.iter().any(|other| goes_on_in(region, other))
    };
    inside.iter().rfind(is_core).map_or(best, |region| &region.lines).clone()
}

/// Whether `other` is more of the same text: a paragraph or list beside it, or a box of its kind.
fn goes_on_in(own: &Region, other: &Region) -> bool {
    let [kind, others] =
        [own, other].map(|region| (region.element.name(), region.element.attr("class")));
    let is_beside = own.parent == other.parent;
    let is_list = matches!(others.0, "ul" | "ol" | "dl" | "table" | "pre")
        && own.lines.end <= other.lines.start;
    (other.lines.end <= own.lines.start || own.lines.end <= other.lines.start)
        && ((is_beside && (other.lines.len() == 1 || (is_list && own.hint != Hint::Content)))
            || (kind == others && (is_beside || kind.1.is_some())))
}
