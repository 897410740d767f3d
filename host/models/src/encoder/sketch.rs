//! LaBSE's early exit: a rough vector from its first layers, by the map of `scripts/sketch_map.py`.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use half::f16;
use safetensors::SafeTensors;
use sangam_sdk::Lang;

use super::batch::Batch;
use super::checkpoint::Checkpoint;
use super::{Encoder, Task, prepare};
use crate::onnx::{Session, dot};

pub const LAYERS: usize = 4;

static MAP: LazyLock<SafeTensors> = LazyLock::new(|| {
    SafeTensors::deserialize(include_bytes!("../../assets/labse.sketch")).expect("it is whole")
});

pub struct Sketcher {
    checkpoint: Checkpoint,
    session: Session,
    matrix: Vec<f32>,
    /// The mean of true vectors.
    centre: Vec<f32>,
}

impl Encoder {
    /// Whether sketches were measured to find this language's translations.
    pub fn sketches(&self, lang: Lang) -> bool {
        self.is_labse() && self.adapter.is_none() && MAP.tensor(lang.as_str()).is_ok()
    }

    /// A vector for each text, at about a third of the cost. It compares with other sketches only.
    pub fn sketch(&self, texts: &[(Lang, &str)]) -> Result<Vec<Vec<f32>>> {
        let mut sketcher = self.sketcher.lock().expect("no panic");
        let sketcher = match &mut *sketcher {
            Some(sketcher) => sketcher,
            none => none.insert(Sketcher::load(self)?),
        };
        let texts = texts.iter().map(|(lang, text)| Ok((self.tokenizer.tokens(text)?, *lang)));
        let texts = texts.collect::<Result<Vec<_>>>()?;
        self.workers.run(
            &texts,
            |(tokens, _)| tokens.len(),
            self.batch_tokens,
            |texts| {
                let sentences = Vec::from_iter(texts.iter().map(|(tokens, _)| &tokens[..]));
                let means = Batch::new(&sketcher.checkpoint, &sentences)?.run(&sketcher.session)?;
                let means = means.chunks(sketcher.centre.len());
                means.zip(texts).map(|(mean, (_, lang))| sketcher.map(mean, *lang)).collect()
            },
        )
    }
}

impl Sketcher {
    fn load(encoder: &Encoder) -> Result<Self> {
        let checkpoint = Checkpoint::open(&encoder.name, Task::Sketch)?;
        let (session, _) = prepare::load(&checkpoint, encoder.precision(), encoder.is_on_gpu())?;
        Ok(Self { checkpoint, session, matrix: tensor("matrix")?, centre: tensor("centre")? })
    }

    fn map(&self, mean: &[f32], lang: Lang) -> Result<Vec<f32>> {
        let own = Vec::from_iter(mean.iter().zip(tensor(lang.as_str())?).map(|(a, b)| a - b));
        let mapped = Vec::from_iter(self.matrix.chunks(own.len()).map(|row| dot(row, &own)));
        let scale = ((1.0 - dot(&self.centre, &self.centre)) / dot(&mapped, &mapped)).sqrt();
        Ok(mapped.iter().zip(&self.centre).map(|(value, centre)| centre + scale * value).collect())
    }
}

fn tensor(name: &str) -> Result<Vec<f32>> {
    let tensor = MAP.tensor(name).with_context(|| format!("there is no early exit for {name}"))?;
    Ok(tensor.data().as_chunks().0.iter().map(|own| f16::from_le_bytes(*own).to_f32()).collect())
}
