//! Reads Parquet's rows as crawl events, with the columns' names as their keys.

use std::fs::File;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::{Field, Row};
use sangam_sdk::Meta;
use serde_json::Value;

use super::entries::Entries;
use super::{Fields, MAX_RECORD_BYTES, Raw, Unreadable, table};

/// Rows can be whole pages, so fewer are decoded at once than is usual.
const BATCH_ROWS: usize = 64;

pub fn read(path: &Path, fields: &Fields) -> Result<Entries> {
    let file = File::open(path)?;
    let reader = match guarded(|| SerializedFileReader::new(file)) {
        Ok(reader) => reader,
        Err(error) => return Ok(Box::new([Err(error)].into_iter())),
    };
    let schema = reader.metadata().file_metadata().schema_descr();
    let names = Vec::from_iter(schema.columns().iter().map(|column| column.path().string()));
    if !names
        .iter()
        .any(|name| fields.is_content(name) || name == "src_text" || name.starts_with("messages."))
    {
        return Ok(Box::new([Ok((1, vec![table::no_content(&names)]))].into_iter()));
    }
    let mut rows = reader.into_iter().with_batch_size(BATCH_ROWS);
    let rows = std::iter::from_fn(move || guarded(|| rows.next().transpose()).transpose());
    Ok(Box::new(rows.zip(1..).map(|(row, number)| Ok((number, vec![raw(row?)])))))
}

/// The library panics on types that it lacks, and on some damage.
fn guarded<T>(read: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(read)) {
        Ok(outcome) => Ok(outcome.map_err(|error| io::Error::other(error.to_string()))?),
        Err(_) => {
            Err(io::Error::other("it is damaged, or has a type of column that can't be read")
                .into())
        }
    }
}

fn raw(row: Row) -> Raw {
    let value = |field| match field {
        Field::Str(text) => text.into(),
        Field::Bytes(ref bytes) if let Ok(text) = bytes.as_utf8() => text.into(),
        Field::TimestampMillis(time) if let Ok(time) = Timestamp::from_millisecond(time) => {
            time.to_string().into()
        }
        Field::TimestampMicros(time) if let Ok(time) = Timestamp::from_microsecond(time) => {
            time.to_string().into()
        }
        other => other.to_json_value(),
    };
    let mut record = Meta::new();
    for (name, field) in row.into_columns().into_iter().filter(|(_, field)| *field != Field::Null) {
        let key = table::key(&name);
        if matches!((&*key, &field), ("text" | "html", Field::Bytes(bytes)) if bytes.as_utf8().is_err())
        {
            return Raw::Unreadable(Unreadable::new(
                "invalid_utf8",
                format!("`{name}` is not UTF-8"),
                b"",
            ));
        }
        record.insert(key, value(field));
    }
    let json = Value::Object(record).to_string().into_bytes();
    if json.len() > MAX_RECORD_BYTES {
        Raw::Unreadable(Unreadable::too_large(&json))
    } else {
        Raw::Json(json)
    }
}
