//! One language's shards.
//!
//! Parquet can't be appended to, so its rows wait in a hidden spool of JSON Lines. A spool is
//! converted only when all in it is committed.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use sangam_sdk::Lang;
use serde::{Deserialize, Serialize};

use super::{COLUMNS, CorpusFormat, CorpusSettings, Lines, UNDETERMINED};
use crate::export::parquet::Parquet;
use crate::export::{Writer, create};

const SHARD_MB: f64 = 256.0;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Progress {
    /// The one that is being written, and its length.
    shard: u32,
    bytes: u64,
    pub documents: u64,
    pub chars: u64,
    /// The documents that a machine wrote.
    #[serde(default)]
    pub synthetic: u64,
}

pub struct Shelf<'a> {
    settings: &'a CorpusSettings,
    dir: PathBuf,
}

/// Those that have a folder in `dir`.
pub fn languages(dir: &Path) -> Result<Vec<String>> {
    let names = dir.read_dir()?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    let mut names = names.collect::<Result<Vec<_>>>()?;
    let is_tag = |name: &str| name.parse::<Lang>().is_ok_and(|lang| lang.as_str() == name);
    names.retain(|name| (name == UNDETERMINED || is_tag(name)) && dir.join(name).is_dir());
    Ok(names)
}

impl<'a> Shelf<'a> {
    pub fn new(settings: &'a CorpusSettings, lang: &str) -> Self {
        Self { settings, dir: settings.to.join(lang) }
    }

    /// Removes all that lies beyond `progress`.
    pub fn recover(&self, progress: Option<&mut Progress>) -> Result<()> {
        let last = progress.as_ref().map(|progress| progress.shard);
        for (shard, path) in self.files()? {
            if Some(shard) > last {
                fs::remove_file(path)?;
            }
        }
        let Some(progress) = progress else { return Ok(_ = fs::remove_dir(&self.dir)) };
        let open = self.open_path(progress.shard);
        match open.metadata() {
            Ok(file) if file.len() >= progress.bytes => {
                File::options().write(true).open(open)?.set_len(progress.bytes)?
            }
            Err(_) if progress.bytes == 0 => {}
            // It was converted, or someone took it away or changed it.
            _ => (progress.shard, progress.bytes) = (progress.shard + 1, 0),
        }
        self.convert_below(progress.shard)
    }

    pub fn append(&self, mut progress: Progress, group: &Lines) -> Result<Progress> {
        fs::create_dir_all(&self.dir)?;
        self.convert_below(progress.shard)?;
        let (most, mut rest) = (self.settings.shard_mb.unwrap_or(SHARD_MB) * 1e6, &group.lines[..]);
        while !rest.is_empty() {
            if progress.bytes as f64 >= most {
                (progress.shard, progress.bytes) = (progress.shard + 1, 0);
            }
            let mut file =
                File::options().create(true).append(true).open(self.open_path(progress.shard))?;
            // A try that filled the disk has left a part.
            file.set_len(progress.bytes)?;
            let mut text = String::new();
            while ((progress.bytes + text.len() as u64) as f64) < most
                && let Some(line) = rest.split_off_first()
            {
                text += line;
            }
            file.write_all(text.as_bytes())?;
            file.sync_data()?;
            if progress.bytes == 0 {
                File::open(&self.dir)?.sync_all()?;
            }
            progress.bytes += text.len() as u64;
        }
        progress.documents += group.lines.len() as u64;
        progress.chars += group.chars;
        progress.synthetic += group.synthetic;
        Ok(progress)
    }

    /// Makes all that is written visible.
    pub fn close(&self, progress: &mut Progress) -> Result<()> {
        if self.settings.format == CorpusFormat::Parquet && progress.bytes > 0 {
            (progress.shard, progress.bytes) = (progress.shard + 1, 0);
        }
        self.convert_below(progress.shard)
    }

    fn convert_below(&self, end: u32) -> Result<()> {
        if self.settings.format == CorpusFormat::Jsonl {
            return Ok(());
        }
        for (shard, spool) in self
            .files()?
            .into_iter()
            .filter(|(shard, path)| *shard < end && *path == self.open_path(*shard))
        {
            let draft = self.dir.join(".draft");
            let mut parquet = Box::new(Parquet::with_columns(create(Some(&draft))?, COLUMNS)?);
            for line in BufReader::new(File::open(&spool)?).lines() {
                parquet.add(serde_json::from_str(&line?)?)?;
            }
            parquet.finish()?;
            File::open(&draft)?.sync_all()?;
            fs::rename(draft, self.dir.join(format!("{shard:05}.parquet")))?;
            File::open(&self.dir)?.sync_all()?;
            fs::remove_file(spool)?;
        }
        Ok(())
    }

    fn open_path(&self, shard: u32) -> PathBuf {
        self.dir.join(match self.settings.format {
            CorpusFormat::Jsonl => format!("{shard:05}.jsonl"),
            CorpusFormat::Parquet => format!(".{shard:05}.spool"),
        })
    }

    /// Shards and spools, with their numbers.
    fn files(&self) -> Result<Vec<(u32, PathBuf)>> {
        let mut files = Vec::new();
        for entry in self.dir.read_dir()? {
            let entry = entry?;
            if let Some((number, "jsonl" | "parquet" | "spool")) =
                entry.file_name().to_string_lossy().trim_start_matches('.').split_once('.')
                && let (5.., Ok(shard)) = (number.len(), number.parse())
            {
                files.push((shard, entry.path()));
            }
        }
        Ok(files)
    }
}
