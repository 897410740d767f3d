//! From bytes to text, and from text to a record.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use jiff::Timestamp;
use sangam_sdk::{Kind, Page, Record};

use super::Unreadable;

const BUFFER_BYTES: usize = 256 << 10;

/// A file, or stdin for `None`: decompressed, and in UTF-8 if a byte-order mark names an encoding.
pub fn open_text(path: Option<&Path>) -> Result<BufReader<Box<dyn Read + Send>>> {
    let file: Box<dyn Read + Send> = match path {
        Some(path) => {
            Box::new(File::open(path).with_context(|| format!("opening {}", path.display()))?)
        }
        None => Box::new(std::io::stdin()),
    };
    let mut file = BufReader::with_capacity(BUFFER_BYTES, file);
    let plain: Box<dyn Read + Send> = match file.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::Decoder::with_buffer(file)?),
        _ => Box::new(file),
    };
    let mut text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(plain);
    // The decoder's first read is a scrap, too short to tell a format by.
    let mut head = Vec::new();
    (&mut text).take("WARC/".len() as u64).read_to_end(&mut head)?;
    Ok(BufReader::with_capacity(BUFFER_BYTES, Box::new(std::io::Cursor::new(head).chain(text))))
}

/// All that [`open_text`] gives.
pub fn read_text(path: Option<&Path>) -> Result<String> {
    let text = std::io::read_to_string(open_text(path)?);
    text.with_context(|| format!("reading {}", path.unwrap_or(Path::new("-")).display()))
}

/// `path` without the extension of its compression.
pub fn uncompressed(path: &Path) -> PathBuf {
    let is_packed = |end: &OsStr| end.eq_ignore_ascii_case("gz") || end.eq_ignore_ascii_case("zst");
    if path.extension().is_some_and(is_packed) { path.with_extension("") } else { path.to_owned() }
}

/// The extension that tells a file's format, in lower case.
pub fn extension(path: &Path) -> String {
    uncompressed(path).extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub fn utf8(bytes: &[u8]) -> Result<Cow<'_, str>, Unreadable> {
    // Several times quicker than the standard library outside ASCII.
    UTF_8.decode_without_bom_handling_and_without_replacement(bytes).ok_or_else(|| {
        let at = Encoding::utf8_valid_up_to(bytes) + 1;
        Unreadable::new(
            "invalid_utf8",
            format!("byte {at} is not UTF-8; save the file as UTF-8"),
            bytes,
        )
    })
}

/// Files joined with `cat` have byte-order marks inside, and Scrapy's JSON export is an array with a
/// record and a comma on each line.
pub fn trim(line: &str) -> &str {
    line.trim_start_matches('\u{feff}').trim().trim_end_matches(',')
}

/// Reads `json` as the one of `kinds` that its keys suggest.
pub fn record(json: &[u8], kinds: &[Kind]) -> Result<Record, Unreadable> {
    let text = utf8(json)?;
    let text = trim(&text);
    if !text.starts_with('{') || text == "{" || (text.contains('\r') && text.contains("}\r{")) {
        let hint = match text.as_bytes() {
            [b'[', ..] => ", not an array; `jq -c '.[]'` converts one",
            b"{" => "; `jq -c .` puts an object on one line, and `jq -c '.[]'` those of an array",
            [b'{', ..] => ", and these lines end in CR alone; `jq -c .` converts them",
            _ => "",
        };
        return Err(Unreadable::new(
            "invalid_json",
            format!("expected one JSON object on each line{hint}"),
            json,
        ));
    }
    let invalid = |error: serde_json::Error| {
        Unreadable::new(
            if error.is_data() { "invalid_record" } else { "invalid_json" },
            error,
            json,
        )
    };
    let mut record = match kinds {
        [kind] => Record::from_json(*kind, text),
        _ => sniff(text, kinds),
    }
    .map_err(invalid)?;
    if let Record::Page(Page { origin, .. }) | Record::Document(sangam_sdk::Document { origin, .. }) =
        &mut record
        && let Some(Ok(seconds)) = origin.fetched_at.as_deref().map(str::parse::<f64>)
    {
        // No page was fetched after the year 5000, so larger numbers are in a finer unit.
        let mut millis = [1e3, 1.0, 1e-3, 1e-6].into_iter().map(|factor| seconds * factor);
        let time = Timestamp::from_millisecond(
            millis.find(|own| *own <= 1e14).unwrap_or(f64::MAX).round() as i64,
        );
        origin.fetched_at = Some(
            time.map_err(|error| {
                Unreadable::new("invalid_record", format!("fetched_at: {error}"), json)
            })?
            .to_string(),
        );
    }
    Ok(record)
}

fn sniff(json: &str, kinds: &[Kind]) -> serde_json::Result<Record> {
    // Every object reads as a page, with the keys of other kinds set apart.
    let page: Page = serde_json::from_str(json)?;
    let has = |key| page.origin.other.contains_key(key);
    let likely: &[Kind] = match &page {
        _ if has("src_text") => &[Kind::Pair],
        _ if has("messages") => &[Kind::Example, Kind::Page],
        Page { html: Some(_), .. } => &[Kind::Page],
        Page { text: Some(_), .. } => &[Kind::Document, Kind::Page],
        _ => &[Kind::Example, Kind::Page],
    };
    match likely
        .iter()
        .chain(kinds)
        .find(|kind| kinds.contains(kind))
        .copied()
        .unwrap_or(Kind::Page)
    {
        Kind::Page if page.html.is_some() => Ok(Record::Page(page)),
        Kind::Document if page.html.is_none() && page.text.is_some() && !has("sentences") => {
            Ok(sangam_sdk::Document {
                text: page.text.unwrap_or_default(),
                sentences: None,
                origin: page.origin,
            }
            .into())
        }
        kind => Record::from_json(kind, json),
    }
}
