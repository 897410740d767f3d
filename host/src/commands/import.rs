//! `sangam import`: the pipeline of `examples/import/pipeline.toml`, filled in from the command line.

use anyhow::Result;
use sangam_sdk::Lang;
use serde_json::json;

use super::{Reading, Storing};
use crate::source::{Address, BitextFormat};

#[derive(clap::Args)]
pub struct Import {
    /// TSV, CSV, TMX or JSON Lines files, Moses files named PREFIX.LANG, folders of them, or -
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<Address>,
    /// The columns' languages, as in en,hi. With more, the first is paired with each of the others
    #[arg(long, value_delimiter = ',')]
    langs: Vec<Lang>,
    /// Which columns hold those languages, from 1 [default: by the header, else the only ones]
    #[arg(long, value_delimiter = ',')]
    columns: Vec<usize>,
    /// [default: by each file's name]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<BitextFormat>,
    /// Keep and list the pairs whatever their score, as for a language that the encoder is weak in
    #[arg(long)]
    trusted: bool,
    /// Read the input from its start, not from where the last run stopped
    #[arg(long)]
    from_start: bool,
    #[command(flatten)]
    storing: Storing,
}

impl Import {
    pub fn run(self) -> Result<()> {
        let Self { inputs, langs, columns, format, trusted, from_start, storing } = self;
        let bitext =
            json!({"langs": langs, "columns": columns, "format": format, "trusted": trusted});
        let spec = json!({
            "name": "import",
            "sources": {"bitext": {"bitext": bitext}},
            "stages": {"lid-pair": {"plugin": "lid-pair", "inputs": "bitext"}},
            "sinks": {"pairs": {"inputs": "lid-pair", "mine": {}}},
        });
        storing.launch(spec, inputs, Reading { until_idle: false, from_start })
    }
}
