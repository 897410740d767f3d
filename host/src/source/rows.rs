//! Reads a table's rows, as scripts and as spreadsheets write them.

use std::io::{self, Cursor, Read};
use std::path::Path;

use anyhow::Result;
use regex::bytes::Regex;

use super::{MAX_RECORD_BYTES, Unreadable, decode, open_text};

/// How much of a table tells its separator.
const SAMPLE_BYTES: u64 = 256 << 10;
/// A header is among so many first rows.
pub const HEADER_ROWS: usize = 50;
/// Of word aligners' input.
const BARS: &str = "|||";

pub type Row = (u64, Result<Vec<String>, Unreadable>);

/// The rows that are not blank, each with its line number, and without empty cells at its end.
pub struct Rows {
    reader: csv::Reader<io::Take<Box<dyn Read>>>,
    by_bars: bool,
    /// The reader counts line feeds, which this file lacks.
    count: Option<u64>,
}

impl Rows {
    pub fn open(path: Option<&Path>) -> Result<Self> {
        Self::with_header(path, |_| false)
    }

    /// If an early line has a cell that `names` a column, the separator is the one in that line.
    pub fn with_header(path: Option<&Path>, names: impl Fn(&str) -> bool) -> Result<Self> {
        let (mut input, mut sample) = (open_text(path)?, Vec::new());
        (&mut input).take(SAMPLE_BYTES).read_to_end(&mut sample)?;
        let end = if sample.contains(&b'\n') { b'\n' } else { b'\r' };
        let lines =
            || sample.split(|byte| *byte == end).filter(|line| !line.trim_ascii().is_empty());
        let is_usual = |mark: &str| {
            let marked =
                lines().filter(|line| line.windows(mark.len()).any(|part| part == mark.as_bytes()));
            2 * marked.count() >= lines().count()
        };
        // Prose has commas too, so those separate columns only in a file that says so.
        let is_csv =
            path.is_none_or(|path| ["csv", "tsv"].contains(&decode::extension(path).as_str()));
        let by_header = lines().take(HEADER_ROWS).find_map(|line| {
            let line = String::from_utf8_lossy(line);
            let is_named = |mark: &u8| {
                line.split(char::from(*mark))
                    .any(|cell| names(cell.trim().trim_matches('"').trim()))
            };
            // A header of one column has none.
            let is_tsv = path.is_some_and(|path| decode::extension(path) == "tsv");
            let marks = if is_tsv { b"\t,;|" } else { b",;\t|" };
            marks.iter().copied().find(is_named)
        });
        let by_bars = by_header.is_none() && !is_usual("\t") && is_usual(BARS);
        let separator = by_header.unwrap_or_else(|| match is_usual("\t") || by_bars || !is_csv {
            true => b'\t',
            false => *b";,|\t"
                .iter()
                .max_by_key(|separator| evenness(&sample, **separator))
                .expect("some"),
        });
        let reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(separator)
            .terminator(if end == b'\n' && separator == b'\t' && !is_quoted(&sample) {
                csv::Terminator::Any(end)
            } else {
                csv::Terminator::CRLF
            })
            .quoting(separator != b'\t' || is_quoted(&sample))
            .from_reader((Box::new(Cursor::new(sample).chain(input)) as Box<dyn Read>).take(0));
        Ok(Self { reader, by_bars, count: (end == b'\r').then_some(0) })
    }

    fn row(&mut self) -> io::Result<Option<Row>> {
        let mut record = csv::ByteRecord::new();
        self.reader.get_mut().set_limit(MAX_RECORD_BYTES as u64);
        if !self.reader.read_byte_record(&mut record)? {
            return Ok(None);
        }
        self.count = self.count.map(|count| count + 1);
        let number = self.count.or(record.position().map(csv::Position::line)).unwrap_or_default();
        if self.reader.get_ref().limit() == 0 {
            return Err(io::Error::other(format!(
                "row {number} has over {} MB",
                MAX_RECORD_BYTES >> 20
            )));
        }
        let cells = record.iter().map(decode::utf8).collect::<Result<Vec<_>, _>>().map(|cells| {
            let cells = cells
                .iter()
                .flat_map(|cell| cell.splitn(if self.by_bars { usize::MAX } else { 1 }, BARS));
            let mut cells: Vec<String> =
                cells.map(|cell| cell.trim_start_matches('\u{feff}').trim().to_owned()).collect();
            cells.truncate(
                cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1),
            );
            cells
        });
        Ok(Some((number, cells)))
    }
}

impl Iterator for Rows {
    type Item = io::Result<Row>;

    fn next(&mut self) -> Option<Self::Item> {
        let is_blank = |row: &Self::Item| matches!(row, Ok((_, Ok(cells))) if cells.is_empty());
        std::iter::from_fn(|| self.row().transpose()).find(|row| !is_blank(row))
    }
}

/// How many rows have the commonest number of columns, if `separator` gives them several.
fn evenness(sample: &[u8], separator: u8) -> usize {
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(sample);
    let mut widths: Vec<usize> =
        reader.byte_records().flatten().map(|row| row.len()).filter(|width| *width > 1).collect();
    widths.sort_unstable();
    widths.chunk_by(usize::eq).map(<[usize]>::len).max().unwrap_or(0)
}

/// In most tab-separated bitext a quote is text. A spreadsheet's has them around whole cells only,
/// and then because of what is inside, or around all cells.
fn is_quoted(sample: &[u8]) -> bool {
    let cell = Regex::new(r#"(?-u)"(?:[^"]|"")*(?:"[\t\r\n]|"?\z)|[^\t\r\n]+"#).expect("valid");
    // The sample may end inside a cell.
    let is_whole = |cell: &regex::bytes::Match| (cell.end() as u64) < SAMPLE_BYTES;
    let (mut needed, mut all) = (false, true);
    for cell in cell.find_iter(sample).filter(is_whole).map(|cell| cell.as_bytes().trim_ascii_end())
    {
        match cell {
            [b'"', inner @ .., b'"']
                if inner.split(|byte| *byte == b'"').skip(1).step_by(2).all(<[u8]>::is_empty) =>
            {
                needed |= inner.iter().any(|byte| b"\"\t\n".contains(byte));
            }
            _ if cell.contains(&b'"') => return false,
            _ => all = false,
        }
    }
    needed || all
}
