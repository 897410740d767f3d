//! `sangam mine`: the pipeline of `examples/mine/pipeline.toml`, filled in from the command line.

use anyhow::Result;
use sangam_sdk::Lang;
use serde_json::json;

use super::{Crawl, Reading, Storing};

#[derive(clap::Args)]
pub struct Mine {
    #[command(flatten)]
    crawl: Crawl,
    /// The first is mined against each of the others, as in en,hi,ta
    #[arg(long, required = true, value_delimiter = ',')]
    langs: Vec<Lang>,
    /// Mine each language against each other one
    #[arg(long)]
    all_pairs: bool,
    /// Seek a page's pairs on its own site only
    #[arg(long)]
    same_site: bool,
    /// The same, with these sites counting as one. May be given many times
    #[arg(long, value_name = "SITE,SITE...")]
    site_group: Vec<String>,
    /// Seek a page's pairs on pages dated at most so many days from it
    #[arg(long, value_name = "DAYS")]
    within_days: Option<u32>,
    /// Give loose sentences too all of the encoder's layers: slower, and finds a few more pairs
    #[arg(long)]
    no_early_exit: bool,
    #[command(flatten)]
    storing: Storing,
    #[command(flatten)]
    reading: Reading,
}

impl Mine {
    pub fn run(self) -> Result<()> {
        let settings = json!({"langs": self.langs});
        let groups: Vec<Vec<&str>> =
            self.site_group.iter().map(|group| group.split(',').collect()).collect();
        let spec = json!({
            "name": "mine",
            "sources": {"crawl": self.crawl.source()},
            "stages": {
                "extract": {"plugin": "extract", "inputs": "crawl", "settings": {"all": true}},
                "lid": {"plugin": "lid", "inputs": "extract", "settings": settings},
                "split": {"plugin": "split", "inputs": "lid", "settings": settings},
            },
            "sinks": {"pairs": {"inputs": "split", "mine": {
                "langs": self.langs,
                "all_pairs": self.all_pairs,
                "same_site": self.same_site,
                "site_groups": groups,
                "within_days": self.within_days,
                "no_early_exit": self.no_early_exit,
            }}},
        });
        self.storing.launch(spec, self.crawl.inputs, self.reading)
    }
}
