//! `sangam serve`.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use super::{StoreArg, StoredEncoder};
use crate::source::extension;
use crate::telemetry::Listen;
use crate::web::{Explorer, Site};

#[derive(clap::Args)]
pub struct Serve {
    #[command(flatten)]
    store: StoreArg,
    /// A port alone is on loopback. Any other address needs a secret in SANGAM_TOKEN
    #[arg(long, value_name = "[HOST:]PORT", default_value = "8642")]
    listen: Listen,
    /// Generated examples to rate
    #[arg(long, value_name = "FILE.jsonl", num_args = 1..)]
    examples: Vec<PathBuf>,
    #[command(flatten)]
    encoder: StoredEncoder,
}

impl Serve {
    pub fn run(self) -> Result<()> {
        for file in &self.examples {
            let is_lines =
                file.is_file() && ["jsonl", "ndjson", "json"].contains(&extension(file).as_str());
            ensure!(is_lines, "{} is no file of JSON Lines, or is compressed", file.display());
        }
        let (site, searcher) = (Site::bind(&self.listen)?, self.encoder.searcher());
        let serving = site.serve(Explorer::new(&self.store.location, searcher, self.examples)?);
        _ = serving.join();
        bail!("the server can accept no more connections")
    }
}
