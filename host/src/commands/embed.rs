//! `sangam embed`.

use std::io::{BufRead, BufWriter, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result};
use sangam_models::encoder::{DEFAULT_MODEL, Encoder};

use super::DeviceArg;
use crate::console;
use crate::source::open_text;

#[derive(clap::Args)]
pub struct Embed {
    /// A text file, or -
    #[arg(value_name = "LINES.txt")]
    lines: PathBuf,
    /// A NumPy file, with a float32 row for each line
    #[arg(long, value_name = "VECTORS.npy")]
    out: PathBuf,
    /// The encoder: a name on the Hugging Face hub, or a folder
    #[arg(long, value_name = "NAME|DIR", default_value = DEFAULT_MODEL)]
    model: String,
    /// The lines' language, for an adapted encoder [default: guessed for each]
    #[arg(long)]
    lang: Option<sangam_sdk::Lang>,
    #[command(flatten)]
    device: DeviceArg,
}

impl Embed {
    pub fn run(self) -> Result<()> {
        let text = open_text((self.lines != Path::new("-")).then_some(&self.lines))?;
        let mut lines = text.lines().zip(1usize..).map(|(line, number)| {
            line.with_context(|| format!("reading line {number} of {}", self.lines.display()))
        });
        let dir =
            std::path::absolute(&self.out)?.parent().context("--out names no file")?.to_owned();
        let draft = tempfile::Builder::new()
            .permissions(std::fs::Permissions::from_mode(0o666))
            .tempfile_in(&dir);
        let draft = draft.with_context(|| format!("writing in {}", dir.display()))?;
        let encoder = Encoder::load(&self.model, self.device.device)?;

        let mut out = BufWriter::new(draft.as_file());
        out.write_all(&npy_header(0, 0))?;
        let (start, mut rows) = (Instant::now(), 0);
        let progress = |rows: usize| {
            format!(
                "{rows} lines in {:.1?}: {:.1} per second",
                start.elapsed(),
                rows as f64 / start.elapsed().as_secs_f64()
            )
        };
        thread::scope(|scope| {
            // A chunk is read and tokenised while the one before it runs.
            let (encoder, mut running) = (&encoder, None);
            loop {
                let chunk = chunk(&mut lines, encoder.appetite())?;
                let next = (!chunk.is_empty()).then(|| {
                    scope.spawn(move || {
                        encoder.embed_in(chunk.iter().map(|line| (self.lang, line.as_str())))
                    })
                });
                if let Some(done) = std::mem::replace(&mut running, next) {
                    let vectors = done.join().expect("no panic")?;
                    let mut values = vectors.iter().flatten();
                    values.try_for_each(|value| out.write_all(&value.to_le_bytes()))?;
                    rows += vectors.len();
                    console::show_progress(Some(progress(rows)));
                }
                if running.is_none() {
                    return anyhow::Ok(());
                }
            }
        })?;
        out.rewind()?;
        out.write_all(&npy_header(rows, encoder.dimensions()))?;
        out.flush()?;
        drop(out);
        draft.persist(&self.out).with_context(|| format!("writing {}", self.out.display()))?;
        console::show_progress(None);
        log::info!("{}", progress(rows));
        Ok(())
    }
}

/// The next lines, of about `size` bytes in all.
fn chunk(lines: &mut impl Iterator<Item = Result<String>>, size: usize) -> Result<Vec<String>> {
    let (mut chunk, mut bytes) = (Vec::new(), 0);
    while bytes < size
        && let Some(line) = lines.next().transpose()?
    {
        bytes += line.len().max(16);
        chunk.push(line);
    }
    Ok(chunk)
}

/// Always 128 bytes, so that it can be written again once the rows are counted.
fn npy_header(rows: usize, columns: usize) -> Vec<u8> {
    let fields =
        format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({rows}, {columns}), }}");
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{fields:117}\n").as_bytes()].concat()
}
