//! `sangam train`.

use std::collections::BTreeMap;
use std::io::BufRead;
use std::path::PathBuf;

use anyhow::{Context, Result};
use sangam_sdk::Lang;

use crate::source::open_text;

#[derive(clap::Subcommand)]
pub enum Train {
    /// Train a language classifier for the `lid` and `split` plugins
    Lid {
        /// Files with a sentence on each line, named for their language (hi.txt, hin_Deva.txt.gz), or folders of them
        #[arg(required = true)]
        texts: Vec<PathBuf>,
        /// A quantised fastText model
        #[arg(long, value_name = "MODEL.ftz")]
        out: PathBuf,
    },
}

impl Train {
    pub fn run(self) -> Result<()> {
        let Self::Lid { texts, out } = self;
        let mut sentences = BTreeMap::<Lang, Vec<String>>::new();
        for entry in texts
            .iter()
            .flat_map(|path| walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name())
        {
            let path = entry?.into_path();
            match path.file_prefix().unwrap_or_default().to_string_lossy().parse() {
                _ if path.is_dir() => {}
                Ok(lang) => {
                    let lines: std::io::Result<Vec<String>> =
                        open_text(Some(&path))?.lines().collect();
                    sentences
                        .entry(lang)
                        .or_default()
                        .extend(lines.with_context(|| format!("reading {}", path.display()))?);
                }
                Err(error) => log::warn!("{} is left out: {error}", path.display()),
            }
        }
        log::info!(
            "training on {} sentences in {} languages",
            sentences.values().map(Vec::len).sum::<usize>(),
            sentences.len()
        );
        sangam_models::lid::train(&sentences, &out)?;
        log::info!("wrote {}, {:.1} MB", out.display(), out.metadata()?.len() as f64 / 1e6);
        Ok(())
    }
}
