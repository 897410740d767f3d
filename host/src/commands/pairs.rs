//! `sangam pairs`.

use std::io::{BufWriter, Write};
use std::mem::swap;

use anyhow::{Context, Result, ensure};
use sangam_mining::DEFAULT_MIN_SCORE;
use sangam_models::encoder::Encoder;
use sangam_sdk::{Lang, Pair};
use sangam_store::{PairFilter, Reader};

use super::{DeviceArg, StoreArg};
use crate::console::printable;
use crate::sink::encoder_id;

#[derive(clap::Args)]
pub struct Pairs {
    #[command(flatten)]
    store: StoreArg,
    /// Only pairs between these languages, with the first as source; or, given one, all that have it
    #[arg(long, value_delimiter = ',')]
    langs: Vec<Lang>,
    /// From 0 to 1; about the chance that a pair is right
    #[arg(long, default_value_t = DEFAULT_MIN_SCORE)]
    min_score: f64,
    /// List the pairs nearest in meaning to this text, which may be in any language
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// At most this many [default: all, or 10 with --search]
    #[arg(long)]
    limit: Option<usize>,
    #[arg(long, value_enum, default_value_t = Format::Table, ignore_case = true)]
    format: Format,
    /// For --search, where the store's encoder is now, if it has moved
    #[arg(long, value_name = "NAME|DIR")]
    model: Option<String>,
    #[command(flatten)]
    device: DeviceArg,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Jsonl,
}

impl Pairs {
    pub fn run(self) -> Result<()> {
        ensure!(
            (0.0..=1.0).contains(&self.min_score),
            "--min-score is from 0 to 1, not {}",
            self.min_score
        );
        let store = Reader::open(&self.store.location)?;
        let filter = PairFilter { langs: self.langs.clone(), min_score: self.min_score };
        let mut out = BufWriter::new(std::io::stdout().lock());
        let mut count = 0;
        let mut write = |pair: Pair| {
            let wanted = self.limit.is_none_or(|limit| count < limit);
            if wanted {
                out.write_all(self.render(pair)?.as_bytes())?;
                count += 1;
            }
            Ok(wanted)
        };
        match &self.search {
            None => store.pairs(&filter, write)?,
            Some(text) => {
                let stored =
                    store.manifest()?.encoder.context("nothing has been mined into this store")?;
                let encoder =
                    Encoder::load(self.model.as_ref().unwrap_or(&stored.name), self.device.device)?;
                stored.ensure_same(&encoder_id(&encoder))?;
                let found = store.search_pairs(
                    &encoder.embed(&[text])?[0],
                    &filter,
                    self.limit.unwrap_or(10).clamp(1, 1_000_000),
                )?;
                found.into_iter().try_for_each(|pair| write(pair).map(drop))?;
            }
        }
        out.flush()?;
        if count == 0 {
            let mined: Vec<String> = store
                .manifest()?
                .directions
                .iter()
                .map(|direction| format!("{}-{}", direction.src, direction.tgt))
                .collect();
            log::info!(
                "no pair matches; the store mines {}",
                if mined.is_empty() { "nothing".to_owned() } else { mined.join(", ") }
            );
        }
        Ok(())
    }

    fn render(&self, mut pair: Pair) -> Result<String> {
        if self.langs.len() > 1 && pair.tgt_lang == self.langs[0] {
            swap(&mut pair.src_lang, &mut pair.tgt_lang);
            swap(&mut pair.src_text, &mut pair.tgt_text);
            swap(&mut pair.src_url, &mut pair.tgt_url);
            swap(&mut pair.src_fetched_at, &mut pair.tgt_fetched_at);
            swap(&mut pair.src_meta, &mut pair.tgt_meta);
        }
        Ok(match self.format {
            Format::Jsonl => serde_json::to_string(&pair)? + "\n",
            Format::Table => format!(
                "{:.2}  {}  {}\n      {}  {}\n",
                pair.score.unwrap_or_default(),
                pair.src_lang,
                printable(&pair.src_text),
                pair.tgt_lang,
                printable(&pair.tgt_text)
            ),
        })
    }
}
