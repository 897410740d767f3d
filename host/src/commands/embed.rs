//! `sangam embed`.

use std::io::{BufRead, BufWriter, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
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
        let mut lines = open_text((self.lines != Path::new("-")).then_some(&self.lines))?.lines();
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
        loop {
            let (mut chunk, mut bytes) = (Vec::new(), 0);
            while bytes < 4 * encoder.appetite()
                && let Some(line) = lines.next()
            {
                let line = line.with_context(|| {
                    format!("reading line {} of {}", rows + chunk.len() + 1, self.lines.display())
                })?;
                bytes += line.len().max(16);
                chunk.push(line);
            }
            if chunk.is_empty() {
                break;
            }
            encoder
                .embed_in(chunk.iter().map(|line| (self.lang, line.as_str())))?
                .iter()
                .flatten()
                .try_for_each(|value| out.write_all(&value.to_le_bytes()))?;
            rows += chunk.len();
            console::show_progress(Some(progress(rows)));
        }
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

/// Always 128 bytes, so that it can be written again once the rows are counted.
fn npy_header(rows: usize, columns: usize) -> Vec<u8> {
    let fields =
        format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({rows}, {columns}), }}");
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{fields:117}\n").as_bytes()].concat()
}
