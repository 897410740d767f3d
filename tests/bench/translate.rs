//! The translator alone, on whole lines of English, without the plugin's splitting and checks:
//! `translate MODEL TARGET BEAMS < lines`.

use std::time::Instant;

use anyhow::{Result, bail};
use sangam_models::Device;
use sangam_models::translator::{Translate, Translator};
use sangam_sdk::Lang;
use sangam_sdk::host::{Decoding, Request};

fn main() -> Result<()> {
    let [_, model, target, beams] = &Vec::from_iter(std::env::args())[..] else {
        bail!("usage: translate MODEL TARGET BEAMS < lines")
    };
    let (target, decoding) = (target.parse()?, Decoding { beams: beams.parse()?, sampling: None });
    let request = |text: &str| Request { text: text.to_owned(), source: Lang::ENGLISH, target };
    let requests = Vec::from_iter(std::io::read_to_string(std::io::stdin())?.lines().map(request));
    let translator = Translator::open(model, Device::Auto, None)?;
    translator.translate(&[request("Hello.")], &decoding)?;

    let start = Instant::now();
    let translations = translator.translate(&requests, &decoding)?;
    eprintln!("{:.3}", start.elapsed().as_secs_f64());
    translations.into_iter().for_each(|text| println!("{}", text.unwrap_or_default()));
    Ok(())
}
