//! Removes the HTML and BBCode that was left in a text. A tag that is only spoken of stays.

use std::borrow::Cow;
use std::collections::BTreeSet;

use html5ever::data::{C1_REPLACEMENTS, NAMED_ENTITIES};
use sangam_text::is_letter;

const INLINE: &str =
    "a abbr b big code color em font i img ins mark s size small span strong sub sup u url";
const BLOCKS: &str = "article blockquote body br center div figcaption figure h1 h2 h3 h4 h5 h6 hr html iframe li ol p \
    quote section table tbody td th thead tr ul";
/// Their content goes too.
const CODE: &str = "script style";
const MAX_TAG_BYTES: usize = 2000;
const MAX_ENTITY_BYTES: usize = 34;

struct Tag {
    name: &'static str,
    length: usize,
    closes: bool,
    /// It has attributes or closes itself, as a tag that is spoken of seldom does.
    is_full: bool,
}

pub fn strip(text: &str) -> Cow<'_, str> {
    if !text.bytes().any(|byte| matches!(byte, b'<' | b'[' | b'&')) {
        return text.into();
    }
    let starts = text.match_indices(['<', '[']).filter_map(|(at, _)| tag(&text[at..]));
    let closed = BTreeSet::from_iter(starts.filter(|tag| tag.closes).map(|tag| tag.name));
    let (mut out, mut rest, mut hiding) = (String::new(), text, None);
    let mut may_have_comments = true;
    while let Some(at) = rest.find(['<', '[', '&']) {
        let before;
        (before, rest) = rest.split_at(at);
        out += if hiding.is_none() { before } else { "" };
        let comment = (may_have_comments && rest.starts_with("<!--")).then(|| rest.find("-->"));
        may_have_comments &= comment != Some(None);
        let stray =
            tag(rest).filter(|tag| tag.is_full || tag.name == "br" || closed.contains(tag.name));
        let is_spoken_of = |tag: &Tag| {
            let after = &rest[tag.length..];
            let stands_apart = after.starts_with(['.', ','])
                || after.strip_prefix(' ').is_some_and(|next| next.starts_with(is_letter));
            stands_apart
                && out.strip_suffix(' ').is_some_and(|before| before.ends_with(is_letter))
                && tag.name != "br"
        };
        let stray = stray.filter(|tag| hiding.is_some() || !is_spoken_of(tag));
        let length = if let Some(Some(end)) = comment {
            end + "-->".len()
        } else if let Some(tag) = stray {
            if listed(CODE, tag.name).is_some() && closed.contains(tag.name) {
                hiding = (!tag.closes).then_some(rest);
            } else if listed(BLOCKS, tag.name).is_some() && hiding.is_none() && !out.ends_with('\n')
            {
                out.push('\n');
            }
            tag.length
        } else {
            let (chars, length) = entity(rest).unwrap_or((rest[..1].to_owned(), 1));
            out += if hiding.is_none() { &chars } else { "" };
            length
        };
        rest = &rest[length..];
    }
    // What never closes was no script.
    (out + hiding.unwrap_or(rest)).into()
}

fn tag(text: &str) -> Option<Tag> {
    let (open, close) = match text.as_bytes()[0] {
        b'<' => ('<', '>'),
        b'[' => ('[', ']'),
        _ => return None,
    };
    let near = &text[1..text.floor_char_boundary(MAX_TAG_BYTES)];
    let inside = &near[..near.find([open, close]).filter(|end| near[*end..].starts_with(close))?];
    let named = Some(inside.trim_start_matches('/'))
        .filter(|named| named.starts_with(char::is_alphabetic))?;
    let rest = named.trim_start_matches(|char: char| char.is_ascii_alphanumeric());
    let name = [INLINE, BLOCKS, CODE]
        .iter()
        .find_map(|list| listed(list, &named[..named.len() - rest.len()]))?;
    let is_full = match open {
        '<' => {
            rest.trim() == "/"
                || (rest.starts_with(' ') && (rest.contains("=\"") || rest.contains("='")))
        }
        _ => rest.starts_with("=http"),
    };
    let is_plain = rest.is_empty() || (rest.starts_with([' ', '=']) && rest.contains('='));
    (is_full || is_plain).then_some(Tag {
        name,
        length: inside.len() + 2,
        closes: inside.starts_with('/'),
        is_full,
    })
}

fn listed(list: &'static str, name: &str) -> Option<&'static str> {
    list.split(' ').find(|own| own.eq_ignore_ascii_case(name))
}

/// What it stands for, and its length. It needs its semicolon, which a URL's `&copy=1` lacks.
fn entity(text: &str) -> Option<(String, usize)> {
    let name = text.strip_prefix('&')?;
    // Text that was escaped twice.
    let again = name.trim_start_matches("amp;");
    let named = |name: &str| {
        let name = &name[..=name.bytes().take(MAX_ENTITY_BYTES).position(|byte| byte == b';')?];
        let chars = match name.strip_prefix('#').map(|number| &number[..number.len() - 1]) {
            Some(number) => {
                let code = number
                    .strip_prefix(['x', 'X'])
                    .map_or(number.parse(), |hex| u32::from_str_radix(hex, 16))
                    .ok()?;
                let windows =
                    C1_REPLACEMENTS.get(code.wrapping_sub(0x80) as usize).copied().flatten();
                windows.or(char::from_u32(code))?.to_string()
            }
            None => {
                let (first, second) = *NAMED_ENTITIES.get(name)?;
                [first, second]
                    .into_iter()
                    .filter(|code| *code != 0)
                    .filter_map(char::from_u32)
                    .collect()
            }
        };
        Some((chars, name.len()))
    };
    let (chars, length) =
        named(again).or((again.len() < name.len()).then(|| ("&".to_owned(), 0)))?;
    Some((chars, text.len() - again.len() + length))
}
