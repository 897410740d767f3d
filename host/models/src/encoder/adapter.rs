//! Teaches an encoder languages that it is weak in, from a few thousand pairs.
//!
//! Ridge regression maps the letter sequences of a sentence to the encoder's vector for its
//! translation. The encoder's own vector is added, as it knows names and loanwords. Both sides lose
//! their language's mean, which is most of what an encoder sees in a language that it can't read.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use half::f16;
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use sangam_sdk::Lang;
use serde::{Deserialize, Serialize};

use super::{Encoder, ridge};
use crate::hub::{Repository, read_json};
use crate::onnx::dot;
use crate::weights::Weights;

const FILE: &str = "adapter.json";
const FORMAT: u32 = 1;
const LEAST_PAIRS: usize = 200;
const MOST_FEATURES: usize = 40_000;
/// So many sentences tell a language's mean.
const MEAN_SENTENCES: usize = 1000;
/// Of the encoder's own vector, beside the learnt one.
const OWN_WEIGHT: f32 = 0.6;
/// The miner expects translations to have cosines near those of a language that the encoder knows.
const BACKGROUND: f32 = 0.4;
/// A sentence's start says enough of it.
const SENTENCE_BYTES: usize = 4000;

pub struct Adapter {
    notes: Notes,
    /// For each language, a row for each feature.
    weights: Weights,
    pub fingerprint: String,
}

#[derive(Serialize, Deserialize)]
struct Notes {
    format: u32,
    encoder: String,
    encoder_fingerprint: String,
    /// Of the language that the others were paired with. It stands for all that are not adapted.
    mean: Vec<f32>,
    /// The cosine of unrelated texts.
    background: f32,
    languages: BTreeMap<Lang, Language>,
}

#[derive(Serialize, Deserialize)]
struct Language {
    mean: Vec<f32>,
    /// Each one's row, and how rare it is.
    features: BTreeMap<String, (u32, f32)>,
}

impl Adapter {
    /// `None` unless `name` is a folder that [`train`] wrote.
    pub fn open(name: &str) -> Result<Option<Self>> {
        let path = Path::new(name).join(FILE);
        if !path.exists() {
            return Ok(None);
        }
        let notes: Notes = read_json(&path)?;
        ensure!(notes.format == FORMAT, "{} is from a later Sangam", path.display());
        let (weights, mut content) =
            (Weights::open(&Repository::open(name)?, "")?, blake3::Hasher::new());
        for file in weights.paths().chain([path]) {
            content.update_reader(fs::File::open(file)?)?;
        }
        Ok(Some(Self { notes, weights, fingerprint: content.finalize().to_hex()[..32].to_owned() }))
    }

    pub fn encoder(&self) -> &str {
        &self.notes.encoder
    }

    pub fn check(&self, fingerprint: &str) -> Result<()> {
        ensure!(
            self.notes.encoder_fingerprint == fingerprint,
            "{} has changed since it was adapted; run `sangam train encoder` again",
            self.notes.encoder
        );
        Ok(())
    }

    pub fn knows(&self, lang: &str) -> bool {
        self.notes.languages.keys().any(|own| own.as_str() == lang)
    }

    /// Without `lang`, the text is taken to be in the language whose mean is nearest.
    pub fn adapt(&self, text: &str, lang: Option<Lang>, vector: &mut [f32]) -> Result<()> {
        let Notes { mean, languages, background, .. } = &self.notes;
        let nearness = |mean: &[f32]| dot(vector, mean) - dot(mean, mean) / 2.0;
        let nearest = || {
            let (lang, own) = languages
                .iter()
                .max_by(|a, b| nearness(&a.1.mean).total_cmp(&nearness(&b.1.mean)))?;
            (nearness(&own.mean) > nearness(mean)).then_some(*lang)
        };
        let language = lang.or_else(nearest).and_then(|lang| languages.get_key_value(&lang));
        vector
            .iter_mut()
            .zip(language.map_or(mean, |(_, own)| &own.mean))
            .for_each(|(x, mean)| *x -= mean);
        normalize(vector);
        if let Some((lang, language)) = language {
            let (rows, values): (Vec<u32>, Vec<f32>) = language.weigh(text).into_iter().unzip();
            let mut learnt = vec![0.0; vector.len()];
            for (row, value) in
                self.weights.rows(lang.as_str(), &rows)?.chunks(vector.len()).zip(values)
            {
                learnt.iter_mut().zip(row).for_each(|(sum, weight)| *sum += value * weight);
            }
            normalize(&mut learnt);
            vector.iter_mut().zip(learnt).for_each(|(x, learnt)| *x = OWN_WEIGHT * *x + learnt);
        }
        // The same part for all, at right angles to the rest, so that it changes no ranking.
        let (along, size) = (dot(vector, mean) / dot(mean, mean), dot(mean, mean).sqrt());
        vector.iter_mut().zip(mean).for_each(|(x, mean)| *x -= along * mean);
        normalize(vector);
        let [own, shared] = [1.0 - background, *background].map(f32::sqrt);
        vector.iter_mut().zip(mean).for_each(|(x, mean)| *x = own * *x + shared * mean / size);
        Ok(())
    }
}

/// Writes an adapted encoder into `dir`. Each language's pairs have a text that `encoder` reads
/// well, and then its own.
pub fn train(
    encoder: &Encoder,
    pairs: &BTreeMap<Lang, Vec<[String; 2]>>,
    dir: &Path,
) -> Result<()> {
    ensure!(
        encoder.adapter.is_none(),
        "{} is adapted already; train on all its languages at once",
        encoder.name
    );
    ensure!(
        dir.join(FILE).exists() || dir.read_dir().map_or(true, |mut all| all.next().is_none()),
        "{} holds other files; name a new folder",
        dir.display()
    );
    for (lang, own) in pairs {
        ensure!(
            own.len() >= LEAST_PAIRS,
            "{lang} has {} pairs, and needs {LEAST_PAIRS}",
            own.len()
        );
    }
    let known =
        Vec::from_iter(BTreeSet::from_iter(pairs.values().flatten().map(|pair| pair[0].as_str())));
    let mut vectors = encoder.embed(&known)?;
    let centre = mean(&vectors);
    vectors
        .iter_mut()
        .for_each(|vector| vector.iter_mut().zip(&centre).for_each(|(x, mean)| *x -= mean));

    let (mut languages, mut tables) = (BTreeMap::new(), Vec::new());
    for (lang, pairs) in pairs {
        let texts = || pairs.iter().map(|pair| pair[1].as_str());
        let sample = Vec::from_iter(texts().step_by(pairs.len().div_ceil(MEAN_SENTENCES)));
        let language =
            Language { mean: mean(&encoder.embed(&sample)?), features: choose_features(texts()) };
        ensure!(!language.features.is_empty(), "the texts in {lang} have no letters in common");
        let inputs = Vec::from_iter(texts().map(|text| language.weigh(text)));
        let target =
            |pair: &[String; 2]| &vectors[known.binary_search(&&*pair[0]).expect("embedded")][..];
        let table =
            ridge::fit(&inputs, language.features.len(), &Vec::from_iter(pairs.iter().map(target)));
        tables.push((lang.as_str(), Vec::from_iter(table.into_iter().map(f16::from_f32))));
        languages.insert(*lang, language);
    }
    let views = tables.iter().map(|(name, table)| {
        let shape = vec![table.len() / centre.len(), centre.len()];
        Ok((name, TensorView::new(Dtype::F16, shape, bytemuck::cast_slice(table))?))
    });
    let tensors = safetensors::serialize(
        views.collect::<Result<Vec<_>>>()?.into_iter().map(|(name, view)| (*name, view)),
        None,
    )?;
    let base = Path::new(&encoder.name)
        .canonicalize()
        .map_or(encoder.name.clone(), |own| own.display().to_string());
    let notes = Notes {
        format: FORMAT,
        encoder: base,
        encoder_fingerprint: encoder.fingerprint().into(),
        mean: centre,
        background: BACKGROUND,
        languages,
    };
    let write = || -> Result<()> {
        fs::create_dir_all(dir)?;
        fs::write(dir.join(FILE), serde_json::to_vec(&notes)?)?;
        Ok(fs::write(dir.join("model.safetensors"), tensors)?)
    };
    write().with_context(|| format!("writing {}", dir.display()))
}

impl Language {
    /// The rows of a text's features, with values of unit length.
    fn weigh(&self, text: &str) -> Vec<(u32, f32)> {
        let known =
            Vec::from_iter(features(text).iter().filter_map(|own| self.features.get(own).copied()));
        let length = known.iter().map(|(_, rarity)| rarity * rarity).sum::<f32>().sqrt().max(1e-9);
        known.into_iter().map(|(row, rarity)| (row, rarity / length)).collect()
    }
}

/// Each word by its sound, and its runs of three to five letters. Spelling varies in such languages,
/// and their words are long.
fn features(text: &str) -> BTreeSet<String> {
    let mut all = BTreeSet::new();
    for word in sangam_text::sound::sounds(&text[..text.floor_char_boundary(SENTENCE_BYTES)]) {
        let letters = Vec::from_iter(format!("<{word}>").chars());
        let shortest = if word.starts_with(sangam_text::is_unspaced) { 1 } else { 3 };
        all.extend(
            (shortest..shortest + 3)
                .chain([letters.len()])
                .flat_map(|length| letters.windows(length))
                .map(String::from_iter),
        );
    }
    all
}

fn choose_features<'a>(
    texts: impl ExactSizeIterator<Item = &'a str>,
) -> BTreeMap<String, (u32, f32)> {
    let (total, mut counts) = (texts.len() as f32, HashMap::<String, usize>::default());
    texts.flat_map(features).for_each(|own| *counts.entry(own).or_default() += 1);
    let mut all = Vec::from_iter(counts);
    all.sort_by(|a, b| (b.1, &a.0).cmp(&(a.1, &b.0)));
    let rows = all.into_iter().take(MOST_FEATURES).zip(0..);
    rows.map(|((own, count), row)| (own, (row, (total / count as f32).ln()))).collect()
}

fn mean(vectors: &[Vec<f32>]) -> Vec<f32> {
    let sum = |at| vectors.iter().map(|vector| vector[at]).sum::<f32>() / vectors.len() as f32;
    (0..vectors[0].len()).map(sum).collect()
}

fn normalize(vector: &mut [f32]) {
    let length = dot(vector, vector).sqrt().max(1e-9);
    vector.iter_mut().for_each(|x| *x /= length);
}
