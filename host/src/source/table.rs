//! Reads CSV and TSV as crawl events, with the header's names as their keys.

use std::path::Path;

use anyhow::Result;
use sangam_sdk::Meta;
use serde_json::Value;

use super::entries::Entries;
use super::rows::{HEADER_ROWS, Rows};
use super::{Fields, Raw, Unreadable};

const KEYS: [&str; 9] =
    ["text", "html", "url", "id", "lang", "fetched_at", "date", "title", "meta"];

pub fn read(path: &Path, fields: &Fields) -> Result<Entries> {
    let mut rows = Rows::with_header(Some(path), |cell| fields.is_content(cell))?;
    // Above the header there may be a title.
    let mut above = Vec::new();
    let header = loop {
        match rows.next().transpose()?.filter(|_| above.len() < HEADER_ROWS) {
            Some((_, Ok(cells))) if cells.iter().any(|cell| fields.is_content(cell)) => {
                break cells;
            }
            Some((_, cells)) => above.push(cells.unwrap_or_default()),
            None => {
                let first = above.iter().find(|cells| cells.len() > 1).or(above.first());
                return Ok(Box::new(
                    first.map(|cells| Ok((1, vec![no_content(cells)]))).into_iter(),
                ));
            }
        }
    };
    let keys = Vec::from_iter(header.iter().zip(1..).map(|(name, number)| match key(name) {
        own if name.is_empty() || header[..number - 1].iter().any(|other| key(other) == own) => {
            format!("column_{number}")
        }
        own => own,
    }));
    let convert = move |cells: Vec<String>| {
        if cells.len() > keys.len() {
            let detail =
                format!("it has {} columns, and the header has {}", cells.len(), keys.len());
            return Raw::Unreadable(Unreadable::new(
                "invalid_record",
                detail,
                cells.join("\t").as_bytes(),
            ));
        }
        let filled = keys.iter().cloned().zip(cells).filter(|(_, cell)| !cell.is_empty());
        let record =
            Meta::from_iter(filled.map(|(key, cell)| (key, cell.replace("\r\n", "\n").into())));
        Raw::Json(Value::Object(record).to_string().into_bytes())
    };
    Ok(Box::new(rows.map(move |row| {
        let (number, cells) = row?;
        Ok((number, vec![cells.map_or_else(Raw::Unreadable, &convert)]))
    })))
}

/// A column's name, as Sangam spells it if it is one that Sangam knows.
pub fn key(name: &str) -> String {
    KEYS.into_iter()
        .find(|key| key.eq_ignore_ascii_case(&name.replace([' ', '-'], "_")))
        .unwrap_or(name)
        .to_owned()
}

pub fn no_content(columns: &[String]) -> Raw {
    let names =
        Vec::from_iter(columns.iter().take(30).map(|name| &name[..name.floor_char_boundary(40)]));
    let detail = format!(
        "its columns are {}; say which holds the text, with --field text=COLUMN or `fields`",
        names.join(", ")
    );
    Raw::Unreadable(Unreadable::new("no_text_column", detail, b""))
}
