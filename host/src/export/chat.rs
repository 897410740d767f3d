//! Writes conversations as Parquet, with `messages` as the list of structs that trainers expect.

use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use parquet::basic::Compression;
use parquet::data_type::{ByteArray, ByteArrayType};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use sangam_sdk::Example;

use super::Out;
use super::parquet::GROUP_BYTES;

const SCHEMA: &str = "message schema {
    required group messages (LIST) { repeated group list { required group element {
        required binary role (STRING); required binary content (STRING);
    } } }
    optional binary id (STRING); optional binary lang (STRING); optional binary url (STRING);
    optional binary method (STRING);
    required group models (LIST) { repeated group list { required binary element (STRING); } }
}";

pub struct ChatParquet {
    file: SerializedFileWriter<Out>,
    columns: [Column; 7],
    bytes: usize,
}

/// Its values, and their levels of definition and of repetition.
type Column = (Vec<ByteArray>, Vec<i16>, Vec<i16>);

impl ChatParquet {
    pub fn new(out: Out) -> Result<Self> {
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let file = SerializedFileWriter::new(
            out,
            Arc::new(parse_message_type(SCHEMA)?),
            Arc::new(properties),
        )?;
        Ok(Self { file, columns: Default::default(), bytes: 0 })
    }

    pub fn add(&mut self, Example { messages, method, models, origin }: &Example) -> Result<()> {
        if let Some(key) = messages.iter().find_map(|own| own.other.keys().next()) {
            anyhow::bail!(
                "a turn has `{key}`, for which Parquet has no column; write .jsonl instead"
            );
        }
        let cells: [Vec<&str>; 7] = [
            messages.iter().map(|own| &*own.role).collect(),
            messages.iter().map(|own| &*own.content).collect(),
            Vec::from_iter(origin.id.as_deref()),
            origin.lang.iter().map(|lang| lang.as_str()).collect(),
            Vec::from_iter(origin.url.as_deref()),
            vec![method],
            models.iter().map(String::as_str).collect(),
        ];
        for ((values, defined, repeated), cell) in self.columns.iter_mut().zip(cells) {
            defined.extend((0..cell.len().max(1)).map(|_| i16::from(!cell.is_empty())));
            repeated.extend((0..cell.len().max(1)).map(|at| i16::from(at > 0)));
            self.bytes +=
                cell.iter().map(|text| size_of::<ByteArray>() + text.len()).sum::<usize>();
            values.extend(cell.into_iter().map(ByteArray::from));
        }
        if self.bytes >= GROUP_BYTES { self.write_group() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<()> {
        if self.bytes > 0 {
            self.write_group()?;
        }
        Ok(self.file.into_inner()?.flush()?)
    }

    fn write_group(&mut self) -> Result<()> {
        let mut group = self.file.next_row_group()?;
        for (values, defined, repeated) in std::mem::take(&mut self.columns) {
            let mut column = group.next_column()?.expect("in the schema");
            column.typed::<ByteArrayType>().write_batch(
                &values,
                Some(&defined),
                Some(&repeated),
            )?;
            column.close()?;
        }
        self.bytes = 0;
        Ok(group.close().map(drop)?)
    }
}
