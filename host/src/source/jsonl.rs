//! Reads JSON Lines.

use std::io::{self, BufRead, Read};

use super::{MAX_RECORD_BYTES, Raw, Unreadable};

pub struct Line {
    /// `None` for a blank line, or one with only the bracket of an array around the records.
    pub raw: Option<Raw>,
    /// It has no line end and is no whole JSON value, so its writer may still be at work.
    pub unfinished: bool,
}

pub fn next(input: &mut impl BufRead) -> io::Result<Option<Line>> {
    let mut line = Vec::new();
    if input.take(MAX_RECORD_BYTES as u64 + 1).read_until(b'\n', &mut line)? == 0 {
        return Ok(None);
    }
    let ended = line.ends_with(b"\n");
    if !ended && line.len() > MAX_RECORD_BYTES {
        input.skip_until(b'\n')?;
        return Ok(Some(Line {
            raw: Some(Raw::Unreadable(Unreadable::too_large(&line))),
            unfinished: false,
        }));
    }
    let unfinished = !ended && serde_json::from_slice::<serde::de::IgnoredAny>(&line).is_err();
    let blank = matches!(line.trim_ascii(), b"" | b"[" | b"]");
    Ok(Some(Line { raw: (!blank).then_some(Raw::Json(line)), unfinished }))
}
