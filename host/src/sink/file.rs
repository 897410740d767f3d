//! Writes lines to a file or to stdout.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use sangam_store::outage::with_room;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Commit, Committed, LineFormat, Note, Sink};
use crate::pipeline::{Item, Ledger};

pub struct StdoutSink(pub LineFormat);

/// Appends. Its length is saved with the input's position, and what a crash left beyond that is cut
/// off at the next start, so each record is in the file once.
pub struct FileSink {
    path: PathBuf,
    format: LineFormat,
    file: File,
    key: String,
    start: u64,
}

/// The part of the file that this pipeline wrote.
#[derive(Serialize, Deserialize)]
struct Extent {
    start: u64,
    end: u64,
    /// False while a run has the file, and so after a crash.
    closed: bool,
}

impl FileSink {
    /// `afresh` drops what earlier runs of the pipeline wrote, unless others have written since.
    pub fn open(path: &Path, format: LineFormat, ledger: &Ledger, afresh: bool) -> Result<Self> {
        let open = || -> Result<_> {
            fs::create_dir_all(std::path::absolute(path)?.parent().context("it is no file")?)?;
            let file = File::options().create(true).append(true).open(path)?;
            file.try_lock().map_err(|_| anyhow!("another sink or process is writing to it"))?;
            let key = ledger.key(&format!("output {}", path.canonicalize()?.display()));
            let length = file.metadata()?.len();
            let (start, end) = match ledger.note::<Extent>(&key)? {
                Some(ours) if length == ours.end || (length > ours.end && !ours.closed) => {
                    (ours.start, if afresh { ours.start } else { ours.end })
                }
                _ => (length, length),
            };
            file.set_len(end)?;
            let sink = Self { path: path.into(), format, file, key, start };
            ledger.save(&[sink.note(false)?])?;
            Ok(sink)
        };
        open().with_context(|| format!("opening {}", path.display()))
    }

    fn note(&self, closed: bool) -> Result<Note> {
        Ok((
            self.key.clone(),
            json!(Extent { start: self.start, end: self.file.metadata()?.len(), closed }),
        ))
    }
}

impl Sink for FileSink {
    fn prepare(&self, items: Vec<Item>) -> Result<Commit<'_>> {
        let (lines, refused) = self.format.lines(items);
        Ok(Box::new(move || {
            let length = self.file.metadata()?.len();
            let append = || {
                // A try that filled the disk has left a part.
                self.file.set_len(length)?;
                (&self.file).write_all(&lines)?;
                Ok(self.file.sync_data()?)
            };
            with_room(&self.path, append)
                .with_context(|| format!("writing {}", self.path.display()))?;
            Ok(Committed { note: Some(self.note(false)?), refused })
        }))
    }

    fn load(&self, items: &[Item]) -> f32 {
        super::load_on_disk(items)
    }

    fn finish(&self) -> Result<Vec<Note>> {
        Ok(vec![self.note(true)?])
    }
}

impl Sink for StdoutSink {
    fn prepare(&self, items: Vec<Item>) -> Result<Commit<'_>> {
        let (lines, refused) = self.0.lines(items);
        Ok(Box::new(move || {
            std::io::stdout().write_all(&lines)?;
            Ok(Committed { note: None, refused })
        }))
    }
}
