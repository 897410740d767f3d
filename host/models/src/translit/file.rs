//! A model's file, in zstd: [`MAGIC`], a line of JSON, and the n-grams in five planes of bytes.

use std::collections::BTreeMap;
use std::io::Read;

use anyhow::{Context, Result, ensure};
use sangam_sdk::Lang;
use serde::{Deserialize, Serialize};

use crate::ngram::Weights;

pub const MAGIC: &[u8] = b"sangam translit 1\n";
pub const START: u16 = 0;
pub const END: u16 = 1;
pub const FIRST_GRAPHONE: u16 = 2;
/// Of a logarithm, in a byte.
const STEP: f32 = -0.1;

#[derive(Serialize, Deserialize)]
pub struct Model {
    pub lang: Lang,
    /// Here and below, the native side is first.
    pub graphones: Vec<[String; 2]>,
    /// How often each native word is in running text.
    pub words: BTreeMap<String, u32>,
    /// Spellings that people gave, with their counts.
    pub known: Vec<([String; 2], u32)>,
    /// Each after the one that it extends, and before any other that is as short as that.
    #[serde(skip)]
    pub grams: Vec<Gram>,
}

pub struct Gram {
    pub length: u8,
    /// Its last.
    pub token: u16,
    pub weights: Weights,
}

pub fn write(model: &Model) -> Result<Vec<u8>> {
    let mut bytes = [MAGIC, &serde_json::to_vec(model)?, b"\n"].concat();
    for plane in 0..5 {
        bytes.extend(model.grams.iter().map(|Gram { length, token, weights }| {
            let [probability, backoff] =
                [weights.probability, weights.backoff].map(|log| (log / STEP).round() as u8);
            [*length, (token >> 8) as u8, *token as u8, probability, backoff][plane]
        }));
    }
    Ok(zstd::encode_all(&*bytes, 19)?)
}

/// `input` is decompressed.
pub fn read(mut input: impl Read) -> Result<Model> {
    let mut bytes = Vec::new();
    input.read_to_end(&mut bytes)?;
    let bytes = bytes.strip_prefix(MAGIC).context("it is not from `sangam train translit`")?;
    let end = bytes.iter().position(|byte| *byte == b'\n').context("it is cut short")?;
    let (model, planes): (Model, _) = (serde_json::from_slice(&bytes[..end])?, &bytes[end + 1..]);
    ensure!(planes.len().is_multiple_of(5), "it is cut short");
    let count = planes.len() / 5;
    let gram = |at: usize| {
        let [length, high, low, probability, backoff] =
            std::array::from_fn(|plane| planes[plane * count + at]);
        let [probability, backoff] = [probability, backoff].map(|byte| f32::from(byte) * STEP);
        Gram {
            length,
            token: u16::from_be_bytes([high, low]),
            weights: Weights { probability, backoff },
        }
    };
    Ok(Model { grams: (0..count).map(gram).collect(), ..model })
}
