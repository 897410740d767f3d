//! Marks the lines that stand beside a page's main text, or interrupt it.

use std::collections::BTreeMap;

use super::hints::Hint;
use super::layout::{Line, PROSE_SIZE, Region, Sums, encloses};

/// So much prose can be a page's main text.
const TEXT_SIZE: f32 = 3.0 * PROSE_SIZE;
const TEASER_LINES: usize = 8;

pub fn mark<'a>(lines: &mut [Line], regions: &[Region<'a>], headline: Option<usize>) {
    let has_headline = |region: &Region| headline.is_some_and(|at| region.lines.contains(&at));
    let prose = Sums::prose(lines);
    let family = families(regions, &prose);
    let rivals = regions.iter().filter(|region| {
        region.hint == Hint::Rival && !has_headline(region) && family(region) < 0.97 * prose.total()
    });
    mark_all(lines, rivals);

    let (prose, links) = (Sums::prose(lines), Sums::of(lines, |line| line.is_link().into()));
    let content = regions.iter().filter(|region| region.hint == Hint::Content);
    let content = content.max_by(|a, b| prose.over(&a.lines).total_cmp(&prose.over(&b.lines)));
    let content = content.filter(|content| prose.over(&content.lines) > TEXT_SIZE);
    let family = families(regions, &prose);
    let is_wrapper = |region: &Region<'a>| {
        let share = prose.over(&region.lines) / prose.total();
        let is_apart = region.element.name() == "aside"
            || content.is_some_and(|content| {
                content.lines.end <= region.lines.start || region.lines.end <= content.lines.start
            });
        (!is_apart && (share > 0.5 || family(region) > 0.7 * prose.total()))
            || (share > 0.2 && has_headline(region))
    };
    // Quoted posts come in boxes with names like `social`.
    let is_quote = |at: usize| {
        let mut same =
            regions[at..].iter().take_while(|inner| encloses(&inner.lines, &regions[at].lines));
        same.any(|inner| inner.element.name() == "blockquote")
    };
    // A manual's notes stand among its paragraphs.
    let is_note = |region: &Region| {
        let own = &region.lines;
        links.over(own) == 0.0
            && (own.len() > 1 || region.element.name() != "aside")
            && prose.over(own) > PROSE_SIZE
            && region.parent.is_some_and(|parent| {
                prose.over(&regions[parent].lines)
                    > 5.0 * PROSE_SIZE * links.over(&regions[parent].lines)
            })
    };
    let furniture = regions.iter().enumerate().filter(|(at, region)| match region.hint {
        Hint::Furniture => !is_wrapper(region) && !is_quote(*at),
        Hint::Aside => !is_wrapper(region) && !is_note(region),
        _ => false,
    });
    mark_all(lines, furniture.map(|(_, region)| region));

    let teasers = teasers(lines, regions.iter().filter(|region| !has_headline(region)));
    // On a page that is nothing else, they are the text.
    let prose = Sums::prose(lines);
    if prose.total() - teasers.iter().map(|region| prose.over(&region.lines)).sum::<f32>()
        > TEXT_SIZE
    {
        mark_all(lines, teasers.into_iter());
    }
}

/// For a region, the prose in all of its tag and class: a text may be cut into many such boxes.
fn families<'a>(regions: &[Region<'a>], prose: &Sums) -> impl Fn(&Region<'a>) -> f32 + use<'a> {
    let kind =
        |region: &Region<'a>| (region.element.name(), region.element.attr("class"), region.depth);
    let mut totals = BTreeMap::<_, f32>::new();
    for region in regions.iter().filter(|region| region.hint != Hint::None) {
        *totals.entry(kind(region)).or_default() += prose.over(&region.lines);
    }
    move |region| totals.get(&kind(region)).copied().unwrap_or(0.0)
}

/// Runs of boxes that each have a link to another page, then a little of its text.
fn teasers<'a>(
    lines: &[Line],
    regions: impl Iterator<Item = &'a Region<'a>>,
) -> Vec<&'a Region<'a>> {
    let (mut runs, mut done) = (BTreeMap::<_, Vec<_>>::new(), 0);
    for region in regions.filter(|region| (2..=TEASER_LINES).contains(&region.lines.len())) {
        let own = &lines[region.lines.clone()];
        let link = own.iter().position(|line| line.linked > 0.9 && line.size > 15.0);
        if region.lines.start >= done
            && matches!(region.element.name(), "article" | "div" | "li")
            && link.is_some_and(|link| Some(link) < own.iter().position(Line::is_prose))
            && own.iter().filter(|line| line.is_prose()).count() <= 2
        {
            runs.entry((region.depth, region.element.name())).or_default().push(region);
            done = region.lines.end;
        }
    }
    let mut teasers = Vec::from_iter(runs.into_values().filter(|run| run.len() >= 3).flatten());
    teasers.sort_by_key(|region| region.lines.start);
    teasers
}

/// `regions` are in the order that they open.
fn mark_all<'a>(lines: &mut [Line], regions: impl Iterator<Item = &'a Region<'a>>) {
    let mut done = 0;
    for region in regions {
        (done.max(region.lines.start)..region.lines.end)
            .for_each(|at| lines[at].is_furniture = true);
        done = done.max(region.lines.end);
    }
}
