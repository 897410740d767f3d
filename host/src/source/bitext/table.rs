//! Reads tables, as scripts and as spreadsheets write them.

use std::io::{self, Cursor, Read};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use regex::bytes::Regex;
use sangam_mining::text;
use sangam_sdk::Lang;

use super::{BitextSettings, Entries, pairs};
use crate::source::{MAX_RECORD_BYTES, Unreadable, decode, open_text};

/// How much of a table tells its separator and its columns.
const SAMPLE_BYTES: u64 = 256 << 10;
const SAMPLE_ROWS: usize = 50;
/// Of word aligners' input.
const BARS: &str = "|||";

type Row = (u64, Result<Vec<String>, Unreadable>);

/// The rows that are not blank, each with its line number, and without empty cells at its end.
pub struct Rows {
    reader: csv::Reader<io::Take<Box<dyn Read>>>,
    by_bars: bool,
    /// The reader counts line feeds, which this file lacks.
    count: Option<u64>,
}

pub fn read(path: Option<&Path>, settings: &BitextSettings) -> Result<Entries> {
    let langs = settings.langs.clone();
    ensure!(!langs.is_empty(), "a table needs its columns' languages, as in --langs en,hi");
    let mut rows = Rows::open(path)?;
    let mut sample: Vec<Row> = rows.by_ref().take(SAMPLE_ROWS).collect::<io::Result<_>>()?;
    let width = |(_, cells): &Row| cells.as_ref().map_or(0, Vec::len);
    // Above the table there may be a title.
    let first = sample.iter().position(|row| width(row) > 1);
    if first.is_none() && sample.iter().any(|row| width(row) == 1) {
        bail!("it has one column; for a file for each language, give the format moses");
    }
    sample.drain(
        ..sample.iter().take(first.unwrap_or(0)).take_while(|(_, cells)| cells.is_ok()).count(),
    );
    let header = sample.first().and_then(|(_, cells)| header(cells.as_ref().ok()?, &langs));
    if header.is_some() {
        _ = sample.remove(0);
    }
    let wider = sample.iter().filter(|row| width(row) > langs.len()).count();
    let most = header.is_none() && settings.columns.is_empty();
    let most = if most { langs.len() } else { usize::MAX };
    let columns: Vec<usize> = match header {
        _ if !settings.columns.is_empty() => {
            settings.columns.iter().map(|column| column - 1).collect()
        }
        Some(columns) => columns,
        None if 2 * wider > sample.len() => bail!(
            "it has more columns than languages, and no header that names them; say which hold the text, as in --columns 2,3"
        ),
        None => (0..langs.len()).collect(),
    };
    let convert = move |cells: Vec<String>| {
        if cells.len() > most {
            let detail = format!("it has {} columns, and the table has {most}", cells.len());
            return Err(Unreadable::new("invalid_record", detail, cells.join("\t").as_bytes()));
        }
        let text = |column: &usize| cells.get(*column).cloned().unwrap_or_default();
        Ok(pairs(langs.iter().copied().zip(columns.iter().map(text)).collect()))
    };
    let rows = sample.into_iter().map(Ok).chain(rows);
    Ok(Box::new(
        rows.map(move |row| Ok(row.map(|(number, cells)| (number, cells.and_then(&convert)))?)),
    ))
}

/// If `cells` name a column for each of `langs`, those columns.
fn header(cells: &[String], langs: &[Lang]) -> Option<Vec<usize>> {
    const ROLES: [&[&str]; 2] = [&["src", "source"], &["tgt", "trg", "target", "translation"]];
    let column = |(position, lang): (usize, &Lang)| {
        let role = ROLES.get(position).filter(|_| langs.len() == 2).copied().unwrap_or_default();
        cells.iter().position(|cell| {
            let name = text::folded(cell);
            let mut words = name.split(' ').filter(|word| !["text", "sentence"].contains(word));
            let word = words.next().filter(|_| words.next().is_none());
            cell.parse() == Ok(*lang)
                || word.is_some_and(|word| role.contains(&word) || text::names(word, *lang))
        })
    };
    langs.iter().enumerate().map(column).collect()
}

impl Rows {
    pub fn open(path: Option<&Path>) -> Result<Self> {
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
        let by_bars = !is_usual("\t") && is_usual(BARS);
        let separator = match is_usual("\t") || by_bars || !is_csv {
            true => b'\t',
            false => *b";,|\t"
                .iter()
                .max_by_key(|separator| evenness(&sample, **separator))
                .expect("some"),
        };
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
    let cell = Regex::new(r#"(?-u)"(?:[^"]|"")*"(?:[\t\r\n]|\z)|[^\t\r\n]+"#).expect("valid");
    let whole_lines = match sample.iter().rposition(|byte| *byte == b'\n') {
        Some(end) if sample.len() as u64 == SAMPLE_BYTES => &sample[..end],
        _ => sample,
    };
    let (mut needed, mut all) = (false, true);
    for cell in cell.find_iter(whole_lines).map(|cell| cell.as_bytes().trim_ascii_end()) {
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
