//! `sangam sets`.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use sangam_sdk::Lang;

use crate::export::sets::{self, Direction, Layout, Stage};
use crate::source::{Address, Bitext, BitextSettings};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("stages").required(true).multiple(true))]
pub struct Sets {
    /// The first is paired with each of the others, as in es,aym,bzd
    #[arg(long, required = true, value_delimiter = ',')]
    langs: Vec<Lang>,
    /// The best pairs. Each input is as for `sangam import`
    #[arg(long, num_args = 1.., value_name = "INPUT", group = "stages")]
    gold: Vec<Address>,
    /// Mined pairs, or those of another domain
    #[arg(long, num_args = 1.., value_name = "INPUT", group = "stages")]
    supplementary: Vec<Address>,
    /// Pairs with a side that a machine made or copied
    #[arg(long, num_args = 1.., value_name = "INPUT", group = "stages")]
    synthetic: Vec<Address>,
    /// The pairs to validate on. No stage keeps a sentence of theirs
    #[arg(long, num_args = 1.., value_name = "INPUT")]
    dev: Vec<Address>,
    /// Whether the model is to translate from the first language, into it, or both
    #[arg(long, value_enum, default_value = "from", ignore_case = true)]
    direction: Direction,
    /// Starts each source line. {lang} is the target as hin_Deva, and {code} as hi. Empty for none
    #[arg(long, value_name = "TEXT", default_value = "<2{lang}>")]
    tag: String,
    /// The folder for STAGE.src, STAGE.tgt, STAGE.jsonl and counts.tsv
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Sets {
    pub fn run(self) -> Result<()> {
        let Self { langs, gold, supplementary, synthetic, dev, direction, tag, out } = self;
        let settings = BitextSettings::of(langs.clone());
        let mut inputs = BTreeMap::new();
        for (stage, given) in Stage::ALL.into_iter().zip([dev, gold, supplementary, synthetic]) {
            if !given.is_empty() {
                inputs.insert(stage, Bitext::new(&given, &settings)?);
            }
        }
        for file in sets::files().map(|name| out.join(name)) {
            let is_read = inputs.values().any(|input| input.has(&file));
            ensure!(!is_read, "{} is both an input and an output", file.display());
        }
        let counts = sets::write(&inputs, &Layout { langs, direction, tag }, &out)?;
        let mut stdout = std::io::stdout().lock();
        for row in counts {
            let (names, numbers) = row.split_at(3);
            let numbers = String::from_iter(numbers.iter().map(|number| format!("{number:>10}")));
            writeln!(stdout, "{:<9} {:<9} {:<13}{numbers}", names[0], names[1], names[2])?;
        }
        Ok(())
    }
}
