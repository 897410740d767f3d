//! Reads TMX, one translation unit at a time.

use std::io::{self, BufRead, Read};
use std::path::Path;

use anyhow::Result;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use sangam_sdk::{Lang, Pair};

use super::{Entries, pairs};
use crate::source::{MAX_RECORD_BYTES, Unreadable, open_text};

/// Inside a segment, these hold the original format's markup, which is not its text.
const CODES: [&str; 5] = ["bpt", "ept", "it", "ph", "ut"];

struct Units<R> {
    reader: Reader<io::Take<R>>,
    langs: Vec<Lang>,
    /// The header's source language.
    source: Option<Lang>,
    is_tmx: bool,
    depth: usize,
}

/// A unit's text in one language.
#[derive(Default)]
struct Variant {
    tag: String,
    text: String,
    url: Option<String>,
}

/// Without `langs`, the source language is paired with each of the others.
pub fn read(path: Option<&Path>, langs: &[Lang]) -> Result<Entries> {
    let reader = Reader::from_reader(open_text(path)?.take(0));
    let mut units = Units { reader, langs: langs.to_vec(), source: None, is_tmx: false, depth: 0 };
    let next = move || match units.unit() {
        Ok(unit) => Some(Ok(units.pairs(unit?))),
        Err(error) => {
            let at = units.reader.buffer_position();
            Some(Err(
                io::Error::other(format!("it is not valid TMX near byte {at}: {error}")).into()
            ))
        }
    };
    Ok(Box::new(
        std::iter::from_fn(next).zip(1..).map(|(pairs, number)| pairs.map(|pairs| (number, pairs))),
    ))
}

impl<R: BufRead> Units<R> {
    fn unit(&mut self) -> Result<Option<Vec<Variant>>> {
        let (mut buffer, mut variants) = (Vec::new(), Vec::<Variant>::new());
        let (mut in_segment, mut in_url, mut codes) = (false, false, 0usize);
        self.reader.get_mut().set_limit(MAX_RECORD_BYTES as u64);
        loop {
            buffer.clear();
            let event = self.reader.read_event_into(&mut buffer);
            anyhow::ensure!(
                self.reader.get_ref().limit() > 0,
                "a unit has over {} MB",
                MAX_RECORD_BYTES >> 20
            );
            let text = match event? {
                Event::Start(tag) => {
                    self.depth += 1;
                    match tag.local_name().as_ref() {
                        "tmx" => self.is_tmx = true,
                        "header" => self.header(&tag)?,
                        "tuv" => {
                            let tag = attribute(&tag, "xml:lang")?.or(attribute(&tag, "lang")?);
                            variants.push(Variant {
                                tag: tag.unwrap_or_default(),
                                ..Variant::default()
                            });
                        }
                        "seg" => in_segment = true,
                        "prop" => in_url = attribute(&tag, "type")?.as_deref() == Some("x-url"),
                        name => codes += usize::from(CODES.contains(&name)),
                    }
                    continue;
                }
                Event::Empty(tag) if tag.local_name().as_ref() == "header" => {
                    self.header(&tag)?;
                    continue;
                }
                Event::End(tag) => {
                    self.depth -= 1;
                    match tag.local_name().as_ref() {
                        "tu" => return Ok(Some(variants)),
                        "seg" => in_segment = false,
                        "prop" => in_url = false,
                        name => codes -= usize::from(CODES.contains(&name)),
                    }
                    continue;
                }
                Event::Text(text) => text.xml10_content().into_owned(),
                Event::CData(text) => text.xml10_content().into_owned(),
                Event::GeneralRef(name) => {
                    // An entity that XML doesn't know, such as HTML's, stays as it is written.
                    let written = format!("&{};", &*name);
                    quick_xml::escape::unescape(&written)
                        .map_or(written.clone(), |text| text.into_owned())
                }
                Event::Eof => {
                    anyhow::ensure!(self.is_tmx, "it has no <tmx> element");
                    anyhow::ensure!(self.depth == 0, "it is cut short");
                    return Ok(None);
                }
                _ => continue,
            };
            match variants.last_mut() {
                Some(variant) if in_segment && codes == 0 => variant.text += &text,
                Some(variant) if in_url => *variant.url.get_or_insert_default() += &text,
                _ => {}
            }
        }
    }

    fn header(&mut self, tag: &BytesStart) -> Result<()> {
        self.source = attribute(tag, "srclang")?.and_then(|tag| tag.parse().ok());
        Ok(())
    }

    fn pairs(&self, variants: Vec<Variant>) -> Result<Vec<Pair>, Unreadable> {
        let known =
            variants.iter().filter_map(|variant| Some((variant.tag.parse().ok()?, variant)));
        let mut known: Vec<(Lang, &Variant)> =
            known.filter(|(lang, _)| self.langs.is_empty() || self.langs.contains(lang)).collect();
        let first = self.langs.first().copied().or(self.source);
        known.sort_by_key(|(lang, _)| Some(*lang) != first);
        // Of two variants in the source language, such as en-US and en-GB, the first stands.
        let source = known.first().copied();
        let others = known.iter().filter(|(lang, _)| Some(*lang) != source.map(|(lang, _)| lang));
        let (Some(source), Some(_)) = (source, others.clone().next()) else {
            let tags =
                Vec::from_iter(variants.iter().map(|variant| variant.tag.as_str())).join(", ");
            let excerpt =
                Vec::from_iter(variants.iter().map(|variant| variant.text.as_str())).join("\t");
            let detail = format!("it lacks two wanted languages, and has: {tags}");
            return Err(Unreadable::new("other_language", detail, excerpt.as_bytes()));
        };
        let pair = |&(lang, other): &(Lang, &Variant)| {
            let texts = vec![(source.0, source.1.text.clone()), (lang, other.text.clone())];
            Pair {
                src_url: source.1.url.clone(),
                tgt_url: other.url.clone(),
                ..pairs(texts).remove(0)
            }
        };
        Ok(others.map(pair).collect())
    }
}

fn attribute(tag: &BytesStart, name: &str) -> Result<Option<String>> {
    let Some(found) = tag.try_get_attribute(name)? else { return Ok(None) };
    Ok(Some(found.normalized_value(XmlVersion::Implicit1_0)?.into_owned()))
}
