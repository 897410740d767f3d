//! `sangam train encoder`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use sangam_models::encoder::{DEFAULT_MODEL, Encoder, adapter};
use sangam_sdk::Lang;

use super::DeviceArg;
use crate::source::{Address, Bitext, BitextSettings};

#[derive(clap::Args)]
pub struct Adapt {
    /// Pairs of sentences or of words, as for `sangam import`
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<Address>,
    /// A language that the encoder reads well, and then those that are paired with it, as in es,bzd,hch
    #[arg(long, required = true, value_delimiter = ',')]
    langs: Vec<Lang>,
    /// The encoder: a name on the Hugging Face hub, or a folder
    #[arg(long, value_name = "NAME|DIR", default_value = DEFAULT_MODEL)]
    model: String,
    #[command(flatten)]
    device: DeviceArg,
    /// A folder, to give as --model
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Adapt {
    pub fn run(self) -> Result<()> {
        let input = Bitext::new(&self.inputs, &BitextSettings::of(self.langs.clone()))?;
        let mut pairs = BTreeMap::from_iter(self.langs[1..].iter().map(|lang| (*lang, Vec::new())));
        input.each_pair(&mut |mut pair| {
            if pair.tgt_lang == self.langs[0] {
                pair.reverse();
            }
            let texts = [pair.src_text, pair.tgt_text];
            let is_wanted =
                pair.src_lang == self.langs[0] && texts.iter().all(|text| !text.trim().is_empty());
            if let Some(own) = pairs.get_mut(&pair.tgt_lang).filter(|_| is_wanted) {
                own.push(texts);
            }
            Ok(())
        })?;
        pairs.iter().for_each(|(lang, own)| log::info!("{} pairs for {lang}", own.len()));
        adapter::train(&Encoder::load(&self.model, self.device.device)?, &pairs, &self.out)?;
        log::info!("wrote {}", self.out.display());
        Ok(())
    }
}
