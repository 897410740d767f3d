//! `sangam eval`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use sangam_text::eval::Chrf;

use crate::bleu::{Bleu, Tokenizer};
use crate::source::read_text;

#[derive(clap::Args)]
pub struct Eval {
    /// A file with a translation on each line, or -
    translations: PathBuf,
    /// Files with a reference for each of those lines
    #[arg(required = true)]
    references: Vec<PathBuf>,
    /// How BLEU finds words. Chinese takes zh, and other text without spaces char
    #[arg(long, value_enum, default_value = "13a", ignore_case = true)]
    tokenize: Tokenizer,
}

impl Eval {
    pub fn run(self) -> Result<()> {
        let translations = lines(&self.translations)?;
        ensure!(!translations.is_empty(), "{} has no lines", self.translations.display());
        let references =
            self.references.iter().map(|path| lines(path)).collect::<Result<Vec<_>>>()?;
        // Blank lines at the end of a file are either empty translations or nothing at all.
        let filled = |lines: &Vec<String>| {
            lines.iter().rposition(|line| !line.trim().is_empty()).map_or(0, |last| last + 1)
        };
        let count = references.iter().chain([&translations]).map(filled).max().unwrap_or(0);
        for (path, own) in
            self.references.iter().zip(&references).chain([(&self.translations, &translations)])
        {
            ensure!(
                own.len() >= count,
                "{} has {} lines, and another file has {count}",
                path.display(),
                own.len()
            );
        }
        let (mut chrf, mut bleu) = (Chrf::default(), Bleu::default());
        for (at, translation) in translations[..count].iter().enumerate() {
            let references = Vec::from_iter(references.iter().map(|lines| lines[at].as_str()));
            chrf.add(translation, &references);
            bleu.add(translation, &references, self.tokenize);
        }
        Ok(writeln!(io::stdout(), "chrF++\t{:.2}\nBLEU\t{:.2}", chrf.score(), bleu.score())?)
    }
}

fn lines(path: &Path) -> Result<Vec<String>> {
    let text = read_text(Some(path).filter(|path| *path != "-"))?;
    let lines = text.split_terminator(if text.contains('\n') { '\n' } else { '\r' });
    Ok(lines.map(|line| line.trim_end().to_owned()).collect())
}
