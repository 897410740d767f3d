//! Reads files, folders and stdin, and resumes where an earlier run stopped.

use std::io::{self, BufRead, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::entries::{self, Entries};
use super::folder::{any_within, list};
use super::tracked::{Position, Tracked};
use super::{
    Address, Batch, Fields, Place, Raw, Source, TextUnit, Unreadable, extension, jsonl, open_text,
    parquet, plain, table, warc,
};
use crate::pipeline::{Feed, Ledger};

/// How records lie in files that don't say.
#[derive(Clone, Default, PartialEq)]
pub struct Layout {
    pub fields: Fields,
    pub unit: TextUnit,
}

pub struct Files {
    /// `None` is stdin.
    paths: Vec<Option<PathBuf>>,
    layout: Layout,
    /// Where positions are kept, and under what name, if the run resumes.
    resume: Option<(Arc<Ledger>, String)>,
}

impl Files {
    /// Lists folders now, so that a wrong path fails before any work.
    pub fn new(inputs: &[Address], layout: &Layout) -> Result<Self> {
        let mut paths = Vec::new();
        for input in inputs {
            match input {
                Address::Path(dir) if dir.is_dir() => {
                    paths.extend(list(dir)?.into_iter().map(Some))
                }
                Address::Path(file) if !file.exists() => {
                    anyhow::bail!("there is no file or folder {}", file.display())
                }
                Address::Path(file) => paths.push(Some(file.clone())),
                Address::Standard => paths.push(None),
                Address::Topic(_) => {}
            }
        }
        Ok(Self { paths, layout: layout.clone(), resume: None })
    }

    /// Whether it reads `file`, or anything in that folder.
    pub fn has(&self, file: &Path) -> bool {
        any_within(self.paths.iter().flatten().map(PathBuf::as_path), file)
    }

    pub fn resuming(self, ledger: Arc<Ledger>, source: &str) -> Self {
        Self { resume: Some((ledger, source.to_owned())), ..self }
    }

    /// False once the feed has closed.
    fn read(&self, path: Option<&Path>, file: &Place, feed: &Feed) -> Result<bool> {
        let Some((path, open)) = path.and_then(|path| Some((path, reader(path)?))) else {
            return self.read_stream(path, file, feed);
        };
        let resume = self.resume.as_ref().map(|(ledger, source)| {
            (&**ledger, ledger.progress_key(&format!("{source} entries {}", file.identity())))
        });
        entries::feed(|| open(path, &self.layout), file, resume, feed)
    }

    /// JSON Lines or WARC.
    fn read_stream(&self, path: Option<&Path>, file: &Place, feed: &Feed) -> Result<bool> {
        let name = &file.name;
        let (mut key, mut stamp, mut saved) = (None, None, Position::default());
        let piped = !path.is_some_and(Path::is_file);
        if let Some((ledger, source)) = &self.resume {
            let own = ledger.progress_key(&format!("{source} {}", file.identity()));
            (saved, key) = (ledger.note(&own)?.unwrap_or_default(), Some(own));
            if let Some(path) = path.filter(|_| !piped) {
                let metadata = path.metadata()?;
                let time =
                    metadata.modified()?.duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
                stamp = Some(format!("{} {time:?}", metadata.len()));
            }
            if piped {
                saved = saved.restarted();
            } else if saved.finished == stamp {
                log::info!(
                    "{name} was read in an earlier run; --from-start starts the pipeline and its files over"
                );
                return Ok(true);
            }
        }
        let mut input = match Tracked::open(path, stamp.is_some()) {
            Ok(input) => input,
            Err(error) => {
                let mut batch = Batch::default();
                batch.push(file.clone(), damage(name, error)?, 0);
                return Ok(feed.send(batch));
            }
        };
        let is_warc = input.fill_buf()?.starts_with(b"WARC/");
        if saved.offset > 0 {
            if io::copy(&mut (&mut input).take(saved.offset), &mut io::sink()).is_ok()
                && input.consumed.position(0).hash == saved.hash
            {
                log::info!(
                    "resuming {name} after {} {}",
                    saved.count,
                    if is_warc { "pages" } else { "lines" }
                );
            } else {
                log::info!("{name} has changed, and is read from its start");
                (input, saved) = (Tracked::open(path, true)?, saved.restarted());
            }
        }

        let mut count = saved.count;
        let mut batch = Batch::default();
        let send = |mut batch: Batch, position: Position| {
            let position = Position { earlier: saved.earlier.clone(), ..position };
            batch.receipt.note = key.clone().map(|key| (key, serde_json::json!(position)));
            feed.send(batch)
        };
        loop {
            let start = input.consumed.clone();
            let next = match is_warc {
                true => warc::next(&mut input)
                    .map(|raw| raw.map(|raw| jsonl::Line { raw: Some(raw), unfinished: false })),
                false => jsonl::next(&mut input),
            };
            let line = match next {
                Ok(Some(line)) => line,
                Ok(None) => {
                    return Ok(send(
                        batch,
                        Position { finished: stamp, ..input.consumed.position(count) },
                    ));
                }
                Err(error) => {
                    jsonl::Line { raw: Some(damage(name, error.into())?), unfinished: true }
                }
            };
            count += 1;
            line.raw.into_iter().for_each(|raw| {
                batch.push(
                    file.at(count, saved.earlier.reaching(count)),
                    raw,
                    (input.consumed.offset - start.offset) as usize,
                )
            });
            if line.unfinished {
                // The position stays short of it, so that it is read again once it is whole.
                return Ok(send(batch, start.position(count - 1)));
            }
            // What a pipe has given so far goes on at once.
            let starved = piped && !input.reader.buffer().contains(&b'\n');
            if (batch.is_full(feed) || starved)
                && !send(std::mem::take(&mut batch), input.consumed.position(count))
            {
                return Ok(false);
            }
        }
    }
}

impl Source for Files {
    fn run(self: Box<Self>, feed: &Feed) -> Result<()> {
        for path in &self.paths {
            let file = Place::of_file(path.as_deref());
            if !self
                .read(path.as_deref(), &file, feed)
                .with_context(|| format!("reading {file}"))?
            {
                break;
            }
        }
        Ok(())
    }
}

pub(super) type Reader = fn(&Path, &Layout) -> Result<Entries>;

/// `None` for JSON Lines and WARC, whatever they are named, and for a pipe.
pub(super) fn reader(path: &Path) -> Option<Reader> {
    let mut input = path.is_file().then(|| open_text(Some(path)).ok())??;
    let mut head = Vec::new();
    (&mut input).take(64).read_to_end(&mut head).ok()?;
    let is_json =
        head.iter().find(|byte| !b"[ \t\r\n".contains(byte)) == Some(&b'{') && head.contains(&b'"');
    Some(match extension(path).as_str() {
        _ if is_json || head.starts_with(b"WARC/") => return None,
        own if own == "parquet" || head.starts_with(b"PAR1") => {
            |path, layout| parquet::read(path, &layout.fields)
        }
        "csv" | "tsv" => |path, layout| table::read(path, &layout.fields),
        "html" | "htm" | "xhtml" => |path, _| plain::page(path),
        "txt" => |path, layout| plain::text(path, layout.unit),
        _ => return None,
    })
}

/// A decoder's error costs the rest of one file. The operating system's stops the run.
pub(super) fn damage(name: &str, error: anyhow::Error) -> Result<Raw> {
    if error.downcast_ref::<io::Error>().is_none_or(|error| error.raw_os_error().is_some()) {
        return Err(error);
    }
    log::warn!("{name} can't be read to its end: {error}");
    Ok(Raw::Unreadable(Unreadable::new("damaged_file", error, b"")))
}
