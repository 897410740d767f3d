//! Generated examples, read from the files that pipelines wrote.

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom};

use anyhow::{Context, Result};
use sangam_mining::Id;
use sangam_sdk::{Kind, Meta, Record};
use sangam_store::Subject;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Explorer;
use super::http::Refusal;
use super::pairs::{Page, limit};

/// What one request reads of a file.
const MAX_BYTES: u64 = 32 << 20;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {
    cursor: Option<String>,
    /// Up to 100. Default: 10.
    limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub struct Rated {
    id: Id,
    example: Meta,
    naturalness: Option<u8>,
    logic: Option<u8>,
}

/// Of all that it holds, as its own `id` is shared by its translations. The order of its keys and
/// the spelling of its numbers don't count, since a client may change those.
pub fn id(example: &Meta) -> Id {
    let mut json = serde_json::json!(example);
    json.sort_all_objects();
    Id::of([
        "example",
        &json.to_string().replace(".0,", ",").replace(".0}", "}").replace(".0]", "]"),
    ])
}

pub fn list(explorer: &Explorer, asked: List) -> Result<Page<Rated>> {
    let place = |(file, at): (&str, &str)| Some((file.parse().ok()?, at.parse().ok()?));
    let cursor = asked.cursor.as_deref().unwrap_or("0-0").split_once('-').and_then(place);
    let (first, mut at): (usize, u64) =
        cursor.ok_or_else(|| Refusal::new(400, "cursor must be a `next`"))?;
    let (limit, mut items) = (limit(asked.limit, 10, 100)?, Vec::new());
    for (index, path) in explorer.examples.iter().enumerate().skip(first) {
        let mut file = match File::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            file => file.with_context(|| format!("reading {}", path.display()))?,
        };
        let start = file.seek(SeekFrom::Start(std::mem::take(&mut at)))?;
        let mut end = start;
        for line in BufReader::new(file.take(2 * MAX_BYTES)).split(b'\n') {
            if items.len() == limit || end - start > MAX_BYTES {
                return Ok(Page { items, next: Some(format!("{index}-{end}")) });
            }
            let line = line?;
            end += line.len() as u64 + 1;
            let line = line.trim_prefix("\u{feff}".as_bytes());
            if let Ok(record @ Record::Example(_)) = crate::source::record(line, &Kind::ALL) {
                let example = serde_json::from_str(&record.to_json())?;
                let id = id(&example);
                let (naturalness, logic) =
                    match explorer.store.reviews_by_id(&[id])?.pop().map(|own| own.subject) {
                        Some(Subject::Example { naturalness, logic, .. }) => {
                            (Some(naturalness), Some(logic))
                        }
                        _ => (None, None),
                    };
                items.push(Rated { id, example, naturalness, logic });
            }
        }
    }
    Ok(Page { items, next: None })
}
