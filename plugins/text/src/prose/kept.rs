//! Finds what must not be translated inside prose: addresses, placeholders, tags, code and signs.

use std::ops::Range;

use super::{Mark, Marks};

/// Bounds each look ahead, so that the scan stays linear.
const LONGEST_BYTES: usize = 2000;
/// No word of a script with spaces is this long.
const LONGEST_WORD: usize = 80;
const INLINE_TAGS: &str = "a b i u s em strong span mark small sub sup cite q abbr del ins";
const BLOCK_TAGS: &str = "p div br hr li ul ol dl dt dd table thead tbody tr td th h1 h2 h3 h4 h5 h6 \
    blockquote section article header footer details summary html head body title figure figcaption";
/// Of files and sites.
const ENDINGS: &str =
    "json txt csv xml html md yaml yml toml ini py js rs cpp sh exe pdf png jpg zip com org net";
/// Their content is kept with them.
const CODE_TAGS: &str = "code kbd samp tt var pre script style svg math";

/// `marks` and all that lies between them in that `range` of `text`, in order.
pub fn add(text: &str, range: Range<usize>, marks: Marks) -> Marks {
    let (mut all, mut done) = (Marks::new(), range.start);
    // The names of the open tags, with their places in `all`. A span of Markdown has none.
    let mut open: Vec<(String, usize)> = Vec::new();
    for (next, mark) in
        marks.into_iter().map(|(own, mark)| (own, Some(mark))).chain([(range.end..range.end, None)])
    {
        while done < next.start {
            let (before, rest) = (&text[range.start..done], &text[done..next.start]);
            let starts_line = before.is_empty()
                || all.last().is_some_and(|(own, mark)| *mark == Mark::Break && own.end == done);
            let Some((length, mut mark)) = find(before, rest, starts_line) else {
                done += rest.chars().next().map_or(1, char::len_utf8);
                continue;
            };
            // An inline tag marks a span only if it closes in good order.
            match tag_name(&rest[..length]).filter(|name| is_among(name, INLINE_TAGS)) {
                Some(name) if !rest.starts_with("</") => open.push((name, all.len())),
                Some(name) => {
                    if let Some((_, at)) =
                        open.pop_if(|(own, _)| *own == name).filter(|(_, at)| all[*at].0.end < done)
                    {
                        (all[at].1, mark) = (Mark::Open, Mark::Close);
                    }
                }
                None => {}
            }
            all.push((done..done + length, mark));
            done += length;
        }
        match mark {
            Some(Mark::Open) => open.push((String::new(), all.len())),
            Some(Mark::Close) => {
                open.truncate(open.iter().rposition(|(name, _)| name.is_empty()).unwrap_or(0))
            }
            _ => {}
        }
        done = next.end;
        all.extend(mark.map(|mark| (next, mark)));
    }
    all
}

/// The length of what `rest` starts with, if that is no prose.
fn find(before: &str, rest: &str, starts_line: bool) -> Option<(usize, Mark)> {
    let (first, near) = (rest.chars().next()?, &rest[..rest.floor_char_boundary(LONGEST_BYTES)]);
    if matches!(first, '\n' | '\r') {
        return Some((1, Mark::Break));
    }
    if let Some(line) =
        starts_line.then(|| rest.lines().next()).flatten().filter(|line| is_code(line))
    {
        return Some((line.len(), Mark::Break));
    }
    if let Some(speaker) =
        ["Human:", "Assistant:"].iter().find(|own| starts_line && rest.starts_with(**own))
    {
        return Some((speaker.len(), Mark::Break));
    }
    let starts_word = !before.ends_with(|char: char| char.is_ascii_alphanumeric() || char == '_');
    let kept = match first {
        '<' => return tag(rest, near),
        '{' => braces(near),
        '$' if near.starts_with("${") => braces(&near[1..]).map(|length| length + 1),
        '%' => format_code(near).filter(|_| !before.ends_with(|char: char| char.is_ascii_digit())),
        '&' => near
            .find(|char: char| !char.is_ascii_alphanumeric() && !"&#".contains(char))
            .filter(|at| *at > 2 && near[*at..].starts_with(';'))
            .map(|at| at + 1),
        '\\' => backslash(near),
        '[' => near
            .find(']')
            .filter(|at| {
                *at > 1
                    && near[1..*at].bytes().all(|byte| {
                        byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_'
                    })
            })
            .map(|at| at + 1),
        _ => None,
    };
    let kept =
        kept.or_else(|| signs(rest)).or_else(|| starts_word.then(|| address(rest)).flatten());
    kept.map(|length| (length, Mark::Kept))
}

fn tag(rest: &str, near: &str) -> Option<(usize, Mark)> {
    if near.starts_with("<!--") {
        return Some((rest.find("-->").map_or(rest.len(), |at| at + 3), Mark::Kept));
    }
    let length = near[1..].find(['<', '>']).filter(|at| near[1 + at..].starts_with('>'))? + 2;
    let name = tag_name(&near[..length])?;
    if is_among(&name, CODE_TAGS) && !near.starts_with("</") {
        let close = format!("</{name}>");
        let is_close = |at: &usize| {
            rest.get(*at..at + close.len()).is_some_and(|own| own.eq_ignore_ascii_case(&close))
        };
        let end = rest.match_indices("</").map(|(at, _)| at).find(is_close);
        return Some((end.map_or(rest.len(), |at| at + close.len()), Mark::Kept));
    }
    Some((length, if is_among(&name, BLOCK_TAGS) { Mark::Break } else { Mark::Kept }))
}

fn tag_name(tag: &str) -> Option<String> {
    let inner = tag.strip_prefix('<')?.trim_start_matches(['/', '!', '|']);
    let name = inner.split(|char: char| !char.is_ascii_alphanumeric()).next()?;
    (!name.is_empty()).then(|| name.to_ascii_lowercase())
}

fn is_among(name: &str, names: &str) -> bool {
    names.split(' ').any(|own| own == name)
}

/// `{name}`, `{{ name }}` and `{% block %}`.
fn braces(text: &str) -> Option<usize> {
    let mut depth = 0;
    let end = text.bytes().take_while(|byte| *byte != b'\n').position(|byte| {
        depth += i32::from(byte == b'{') - i32::from(byte == b'}');
        depth == 0
    });
    end.map(|at| at + 1)
}

/// A formula or a command of LaTeX, or an escape.
fn backslash(text: &str) -> Option<usize> {
    let formula =
        [["\\(", "\\)"], ["\\[", "\\]"]].into_iter().find(|[open, _]| text.starts_with(open));
    let name =
        text.len() - text[1..].trim_start_matches(|char: char| char.is_ascii_alphabetic()).len();
    let mut end = name;
    while let Some(length) = text[end..].starts_with('{').then(|| braces(&text[end..])).flatten() {
        end += length;
    }
    let is_escape =
        text[1..].starts_with(|char: char| char.is_ascii_punctuation() || "nt".contains(char));
    let plain =
        if is_escape && (end == name || name == 1) { Some(2) } else { (name > 1).then_some(end) };
    formula.and_then(|[_, close]| Some(text.find(close)? + 2)).or(plain)
}

/// `%s`, `%1$d`, `%.2f`, `%(name)s`, `%{name}` and `%1`.
fn format_code(text: &str) -> Option<usize> {
    let rest = match text.as_bytes().get(1)? {
        b'{' => return braces(&text[1..]).map(|length| length + 1),
        b'(' => text.split_once(')').filter(|(name, _)| !name.contains(' '))?.1,
        _ => &text[1..],
    };
    let rest = rest.trim_start_matches(|char: char| char.is_ascii_digit() || "$.l".contains(char));
    match rest.strip_prefix(['s', 'd', 'i', 'f', 'u', 'x', 'r', '@']) {
        Some(rest) => Some(text.len() - rest.len()),
        None => text[1..].starts_with(|char: char| char.is_ascii_digit()).then_some(2),
    }
}

/// Emoji, other pictures and private characters, which vocabularies lack, and long runs of marks, which set off loops.
fn signs(text: &str) -> Option<usize> {
    let is_picture = |char| {
        char >= '\u{f0000}'
            || matches!(char, '\u{2190}'..='\u{21ff}' | '\u{2500}'..='\u{27bf}' | '\u{2b00}'..='\u{2bff}' | '\u{1f000}'..='\u{1faff}' | '•')
    };
    if text.starts_with(is_picture) {
        let rest = text
            .trim_start_matches(|char| is_picture(char) || matches!(char, '\u{200d}' | '\u{fe0f}'));
        return Some(text.len() - rest.len());
    }
    let first =
        text.chars().next().filter(|first| !first.is_alphanumeric() && !first.is_whitespace())?;
    let length = text.len() - text.trim_start_matches(first).len();
    (length >= 4 * first.len_utf8()).then_some(length)
}

/// A URL, an e-mail address, a path, a handle, an option or a name from a program.
fn address(text: &str) -> Option<usize> {
    if !text.starts_with(|char: char| char.is_ascii_alphanumeric() || "/@#$_-~".contains(char)) {
        return None;
    }
    let is_url = ["http://", "https://", "ftp://", "www."]
        .iter()
        .any(|start| text.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start)));
    let ends = |char: char| match is_url {
        true => char.is_whitespace() || "<>\"“”«»，。、）".contains(char),
        false => !char.is_ascii_graphic() || "<>{}[]\"%\\&".contains(char),
    };
    let mut word = &text[..text.find(ends).unwrap_or(text.len())];
    let mut unopened = word.matches(')').count().saturating_sub(word.matches('(').count());
    while let Some(shorter) = word
        .strip_suffix(['.', ',', ';', ':', '!', '?', '\'', '।'])
        .or(word.strip_suffix(')').filter(|_| unopened > 0))
    {
        unopened -= usize::from(word.ends_with(')'));
        word = shorter;
    }
    let then_letter = |start: &str| {
        word.strip_prefix(start)
            .is_some_and(|rest| rest.starts_with(|char: char| char.is_ascii_alphabetic()))
    };
    let is_address = is_url
        || word.len() > LONGEST_WORD
        || word.split_once('@').is_some_and(|(_, host)| host.contains('.'))
        || word.trim_matches(['_', '*']).contains(['_', '*'])
        || word.rsplit_once('.').is_some_and(|(_, end)| is_among(end, ENDINGS))
        || (word.len() > 2 && word.ends_with("()"))
        || ["@", "#", "$", "--", "~/"].into_iter().any(then_letter)
        || (then_letter("/") && word[1..].contains('/'));
    is_address.then_some(word.len())
}

/// A line of a program that stands outside any fence.
fn is_code(line: &str) -> bool {
    let line = line.trim();
    if !line.starts_with(|char: char| char.is_ascii()) {
        return false;
    }
    let starts = |words: &str| words.split(',').any(|word| line.starts_with(word));
    let is_call =
        line.split_once('(').is_some_and(|(name, _)| !name.is_empty() && !name.contains(' '));
    let is_assignment =
        line.split(' ').nth(1).is_some_and(|sign| ["=", "+=", "-=", ":="].contains(&sign));
    ((line.ends_with([';', '{']) && line.contains(['(', '='])) && !line.contains(", and "))
        || (line.ends_with(':')
            && (starts("def ,class ,elif ,else:,try:,except")
                || (starts("if ,for ,while ") && line.contains(['(', '=', '[', '<', '>']))))
        || (starts("import ,from ,return ") && line.split(' ').count() <= 4 && !line.ends_with('.'))
        || starts("#include,>>> ,$ ")
        || (is_call && line.ends_with(')'))
        || (is_assignment && !line.ends_with('.'))
}
