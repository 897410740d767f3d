//! The formats that are lines of text.

use std::io::Write;

use anyhow::Result;

use super::{Out, Row, Writer};
use crate::console::printable;

pub struct Table(pub Out);
pub struct JsonLines(pub Out);
pub struct Tsv(pub Out);
pub struct Moses(pub Vec<Out>);

impl Writer for Table {
    fn write(&mut self, row: &Row) -> Result<()> {
        let mut score = format!("{:.2}", row.score());
        for (lang, text, _) in row.cells() {
            writeln!(self.0, "{:4}  {lang}  {}", std::mem::take(&mut score), printable(text))?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        Ok(self.0.flush()?)
    }
}

impl Writer for JsonLines {
    fn write(&mut self, row: &Row) -> Result<()> {
        Ok(writeln!(self.0, "{}", serde_json::to_string(row)?)?)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        Ok(self.0.flush()?)
    }
}

impl Writer for Tsv {
    fn write(&mut self, row: &Row) -> Result<()> {
        let field = |(_, text, _)| tsv_field(text);
        Ok(writeln!(self.0, "{}", Vec::from_iter(row.cells().into_iter().map(field)).join("\t"))?)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        Ok(self.0.flush()?)
    }
}

impl Writer for Moses {
    fn write(&mut self, row: &Row) -> Result<()> {
        for (file, (_, text, _)) in self.0.iter_mut().zip(row.cells()) {
            writeln!(file, "{}", one_line(text))?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        Ok(self.0.iter_mut().try_for_each(Write::flush)?)
    }
}

/// After a space, a spreadsheet sees no formula and a CSV reader no opening quote. Tools for training
/// trim it.
pub fn tsv_field(text: &str) -> String {
    let text = one_line(text);
    if text.starts_with(['=', '+', '-', '@', '"']) { format!(" {text}") } else { text }
}

/// Without tabs, or anything that some reader takes for the end of a line.
pub fn one_line(text: &str) -> String {
    text.replace(|char: char| char.is_control() || matches!(char, '\u{2028}' | '\u{2029}'), " ")
}
