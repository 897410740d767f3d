//! Reads a table's columns as pairs.

use std::io;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use sangam_mining::text;
use sangam_sdk::Lang;

use super::{BitextSettings, Entries, pairs};
use crate::source::Unreadable;
use crate::source::rows::{Row, Rows};

/// How many rows tell a table's columns.
const SAMPLE_ROWS: usize = 50;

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
