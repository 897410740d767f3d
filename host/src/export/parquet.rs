//! Writes Parquet: a column for each field, with lists and objects as JSON text.

use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, DoubleType};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;
use sangam_sdk::Meta;
use serde_json::Value;

use super::{Out, Row, Shape, Writer};

/// About how much text a row group holds, and so how much is in memory.
pub const GROUP_BYTES: usize = 32 << 20;
const PAIR: &str = "id src_lang src_text src_url tgt_lang tgt_text tgt_url score margin cosine method \
    models trusted found_at src_fetched_at tgt_fetched_at src_meta tgt_meta";
const DOCUMENTS: &str = "id src_lang src_url tgt_lang tgt_url score coefficient found_by method models \
    found_at src_fetched_at tgt_fetched_at src_meta tgt_meta src_sentences tgt_sentences alignment";
const MULTI_WAY: &str = "urls score method models found_at";
/// An object with the fields that have no column.
pub const OTHER: &str = "other";

pub struct Parquet {
    file: SerializedFileWriter<Out>,
    columns: Vec<(String, Vec<Value>)>,
    bytes: usize,
}

impl Parquet {
    pub fn new(out: Out, shape: &Shape) -> Result<Self> {
        let names = match shape {
            Shape::Pairs(_) | Shape::Paraphrases => PAIR.to_owned(),
            Shape::Documents => DOCUMENTS.to_owned(),
            Shape::MultiWay(langs) => {
                format!(
                    "id {} {MULTI_WAY}",
                    Vec::from_iter(langs.iter().map(|lang| lang.as_str())).join(" ")
                )
            }
        };
        Self::with_columns(out, &names)
    }

    /// `names` are parted by spaces.
    pub fn with_columns(out: Out, names: &str) -> Result<Self> {
        let names: Vec<&str> = names.split_whitespace().chain([OTHER]).collect();
        let field = |name: &&str| {
            let text = (physical(name) == Physical::BYTE_ARRAY).then_some(LogicalType::String);
            let field = Type::primitive_type_builder(name, physical(name)).with_logical_type(text);
            field.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
        };
        let fields = names.iter().map(field).collect::<Result<_, _>>()?;
        let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        Ok(Self {
            file: SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties))?,
            columns: names.iter().map(|name| (name.to_string(), Vec::new())).collect(),
            bytes: 0,
        })
    }

    pub fn add(&mut self, fields: Meta) -> Result<()> {
        let cells = cells(fields, self.columns.iter().map(|(name, _)| name.as_str()));
        for ((_, values), value) in self.columns.iter_mut().zip(cells) {
            self.bytes += size_of::<Value>() + value.as_str().map_or(0, str::len);
            values.push(value);
        }
        if self.bytes >= GROUP_BYTES { self.write_group() } else { Ok(()) }
    }

    fn write_group(&mut self) -> Result<()> {
        let mut group = self.file.next_row_group()?;
        for (name, values) in &mut self.columns {
            let (column, values) =
                (group.next_column()?.expect("in the schema"), std::mem::take(values));
            match physical(name) {
                Physical::DOUBLE => write::<DoubleType>(column, values, |value| value.as_f64()),
                Physical::BOOLEAN => write::<BoolType>(column, values, |value| Some(value == true)),
                _ => write::<ByteArrayType>(column, values, |value| match value {
                    Value::String(text) => Some(ByteArray::from(text.into_bytes())),
                    _ => None,
                }),
            }?;
        }
        group.close()?;
        self.bytes = 0;
        Ok(())
    }
}

impl Writer for Parquet {
    fn write(&mut self, row: &Row) -> Result<()> {
        let Value::Object(mut fields) = serde_json::to_value(row)? else {
            unreachable!("a struct")
        };
        if let Row::MultiWay(row) = row {
            fields.shift_remove("texts");
            fields.extend(row.texts.clone());
        }
        self.add(fields)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        if self.bytes > 0 {
            self.write_group()?;
        }
        Ok(self.file.into_inner()?.flush()?)
    }
}

/// A row's value for each column, with lists and objects as JSON text. [`OTHER`] comes last.
pub fn cells<'a>(mut fields: Meta, columns: impl Iterator<Item = &'a str>) -> Vec<Value> {
    let cell = |name| match name {
        OTHER
            if let Some(Value::String(json)) = fields.get(OTHER).filter(|_| fields.len() == 1) =>
        {
            json.clone().into()
        }
        OTHER => Value::Object(std::mem::take(&mut fields)).to_string().into(),
        name => match (fields.shift_remove(name).unwrap_or_default(), physical(name)) {
            (own @ (Value::Null | Value::String(_)), Physical::BYTE_ARRAY) => own,
            (own, Physical::BYTE_ARRAY) => own.to_string().into(),
            (Value::String(text), Physical::DOUBLE) => text.parse::<f64>().ok().into(),
            (own, _) => own,
        },
    };
    columns.map(cell).collect()
}

fn physical(name: &str) -> Physical {
    match name {
        "score" | "margin" | "cosine" | "coefficient" | "lang_score" => Physical::DOUBLE,
        "trusted" => Physical::BOOLEAN,
        _ => Physical::BYTE_ARRAY,
    }
}

fn write<T: DataType>(
    mut column: SerializedColumnWriter,
    values: Vec<Value>,
    convert: impl Fn(Value) -> Option<T::T>,
) -> Result<()> {
    let values: Vec<Option<T::T>> = values.into_iter().map(convert).collect();
    let levels: Vec<i16> = values.iter().map(|value| value.is_some().into()).collect();
    let present: Vec<T::T> = values.into_iter().flatten().collect();
    column.typed::<T>().write_batch(&present, Some(&levels), None)?;
    Ok(column.close()?)
}
