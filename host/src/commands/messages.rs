//! `sangam messages`.

use std::io::{BufRead, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use sangam_sdk::{Kind, Record};
use serde_json::json;

use crate::export::{self, chat::ChatParquet};
use crate::source::{self, extension, open_text, walk};

#[derive(clap::Args)]
pub struct Messages {
    /// JSON Lines of examples with `messages`, or folders of them
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// A .parquet file, with `messages` and where each came from, or a .jsonl file with `messages` alone
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

impl Messages {
    pub fn run(self) -> Result<()> {
        let files = self.inputs.iter().map(|path| walk(path)).collect::<Result<Vec<_>>>()?.concat();
        let real = |path: &Path| path.canonicalize().ok();
        ensure!(
            files.iter().all(|file| real(file) != real(&self.out)),
            "--out is among the inputs"
        );
        let draft = self.out.with_added_extension("part");
        let written =
            self.write(&files, &draft).inspect_err(|_| _ = std::fs::remove_file(&draft))?;
        std::fs::rename(draft, &self.out)?;
        log::info!("{written} conversations written");
        Ok(())
    }

    fn write(&self, files: &[PathBuf], draft: &Path) -> Result<usize> {
        let (mut parquet, mut lines) = match extension(&self.out).as_str() {
            "parquet" => (Some(ChatParquet::new(export::create(Some(draft))?)?), None),
            "jsonl" => (None, Some(export::create(Some(draft))?)),
            _ => bail!("--out must end in .parquet or .jsonl"),
        };
        let mut written = 0;
        for file in files {
            for (line, number) in open_text(Some(file))?.lines().zip(1..) {
                let place = || format!("{}:{number}", file.display());
                let line = line.with_context(place)?;
                let example = match source::record(line.as_bytes(), &[Kind::Example]) {
                    _ if line.trim().is_empty() => continue,
                    Ok(Record::Example(example)) if !example.messages.is_empty() => example,
                    Ok(_) => bail!(
                        "{} has no `messages`, or a turn with more than a role and a text, such as a tool call",
                        place()
                    ),
                    Err(unreadable) => bail!("{}: {}", place(), unreadable.detail),
                };
                lines.iter_mut().try_for_each(|out| {
                    writeln!(out, "{}", json!({"messages": example.messages}))
                })?;
                parquet.iter_mut().try_for_each(|out| out.add(&example)).with_context(place)?;
                written += 1;
            }
        }
        lines.iter_mut().try_for_each(Write::flush)?;
        parquet.map_or(Ok(()), ChatParquet::finish).map(|()| written)
    }
}
