//! Reads a saved page, or a text file.

use std::io::{BufRead, Read};
use std::path::Path;

use anyhow::Result;
use sangam_sdk::{Document, Origin, Page};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::entries::Entries;
use super::{MAX_RECORD_BYTES, Raw, Unreadable, decode, http, open_text};

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum TextUnit {
    #[default]
    File,
    /// What stands between blank lines.
    Block,
    Line,
}

pub fn page(path: &Path) -> Result<Entries> {
    let (mut input, url) = (open_text(Some(path))?, url(path));
    Ok(Box::new(std::iter::once_with(move || {
        let mut bytes = Vec::new();
        (&mut input).take(MAX_RECORD_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > MAX_RECORD_BYTES {
            return Ok((1, vec![Raw::Unreadable(Unreadable::too_large(&bytes))]));
        }
        // A page that was saved as UTF-8 may still name the charset that it was served in.
        let html = String::from_utf8(bytes)
            .unwrap_or_else(|other| http::decode(None, other.as_bytes(), true));
        let page =
            Page { html: Some(html), text: None, origin: Origin { url, ..Origin::default() } };
        Ok((1, vec![Raw::Record(Box::new(page.into()))]))
    })))
}

pub fn text(path: &Path, unit: TextUnit) -> Result<Entries> {
    let (mut input, url, mut lines) = (open_text(Some(path))?, url(path), 0);
    let mut next = move || -> Result<_> {
        let (mut bytes, mut first) = (Vec::new(), None);
        loop {
            let start = bytes.len().min(MAX_RECORD_BYTES + 1);
            bytes.truncate(start);
            if (&mut input).take(MAX_RECORD_BYTES as u64 + 1).read_until(b'\n', &mut bytes)? == 0 {
                break;
            }
            if !bytes.ends_with(b"\n") {
                input.skip_until(b'\n')?;
            }
            lines += 1;
            let is_blank = bytes[start..].trim_ascii().is_empty();
            first = first.or((!is_blank).then_some(lines));
            match (unit, first) {
                (_, None) => bytes.clear(),
                (TextUnit::Line, _) => break,
                (TextUnit::Block, _) if is_blank => break,
                _ => {}
            }
        }
        let Some(first) = first else { return Ok(None) };
        // A URL stands for one page, whose later versions replace it.
        let url = url
            .clone()
            .map(|url| if unit == TextUnit::File { url } else { format!("{url}#{first}") });
        Ok(Some((first, vec![document(&bytes, url).unwrap_or_else(Raw::Unreadable)])))
    };
    Ok(Box::new(std::iter::from_fn(move || next().transpose())))
}

fn document(bytes: &[u8], url: Option<String>) -> Result<Raw, Unreadable> {
    if bytes.len() > MAX_RECORD_BYTES {
        let mut refusal = Unreadable::too_large(bytes);
        refusal.detail += "; --text-unit or `text_unit` cuts a file into blocks or lines";
        return Err(refusal);
    }
    let text = decode::utf8(bytes.trim_ascii_end())?;
    let lines = text.lines().flat_map(|line| line.split('\r')).map(str::trim_end);
    let mut document = Document::new(Vec::from_iter(lines).join("\n"));
    document.origin.url = url;
    Ok(Raw::Record(Box::new(document.into())))
}

fn url(path: &Path) -> Option<String> {
    Some(Url::from_file_path(path.canonicalize().ok()?).ok()?.into())
}
