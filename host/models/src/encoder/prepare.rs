//! Turns a checkpoint into a graph once, checks it, and keeps it in the cache.

use std::fs::File;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::batch::Batch;
use super::checkpoint::{Checkpoint, Pooling};
use super::{Tokenizer, graph};
use crate::Precision;
use crate::hub::read_json;
use crate::onnx::{self, Session};

const NOTES_FILE: &str = "prepared.json";

/// Below this agreement with single precision, a quicker precision is not used.
const AGREEMENT: f32 = 0.99;
const PROBES: [&str; 8] = [
    "The river rises in June, and the ferry stops running until the water falls again.",
    "Save",
    "नदी में पानी बढ़ने पर नाव नहीं चलती।",
    "நூலகம் காலை 9 மணிக்குத் திறக்கப்படும்.",
    "Wakulima wanapanda mahindi mvua zinapoanza.",
    "火车将在十分钟后到达。",
    "تفتح المكتبة أبوابها كل يوم ما عدا الجمعة.",
    "Der Antrag muss bis zum 15. März vorliegen (siehe Abschnitt 4.2), sonst verfällt er.",
];

#[derive(Serialize, Deserialize)]
pub struct Prepared {
    /// A hash of the checkpoint's content.
    pub fingerprint: String,
    pub precision: Precision,
    pub dimensions: usize,
}

/// The graph in the `wanted` precision, or in single precision if the two disagree.
pub fn load(checkpoint: &Checkpoint, wanted: Precision, cuda: bool) -> Result<(Session, Prepared)> {
    let variant = format!("{wanted} {cuda} {:?}", checkpoint.task);
    let dir = onnx::cached("encoder", &variant, &checkpoint.files, |draft| {
        prepare(checkpoint, wanted, cuda, draft)
    })?;
    Ok((Session::load(&dir, cuda)?, read_json(&dir.join(NOTES_FILE))?))
}

fn prepare(checkpoint: &Checkpoint, wanted: Precision, cuda: bool, dir: &Path) -> Result<()> {
    let tokenizer = Tokenizer::load(checkpoint)?;
    let probes = PROBES.iter().map(|probe| tokenizer.tokens(probe)).collect::<Result<Vec<_>>>()?;
    let probes = Batch::new(checkpoint, &probes.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
    let build = |precision| {
        graph::write(checkpoint, precision, cuda, dir)?;
        probes.run(&Session::load(dir, cuda)?)
    };

    let by_token = checkpoint.pooling == Pooling::None;
    let rows = if by_token { probes.positions.len() } else { PROBES.len() };
    let reference = build(Precision::Float)?;
    let mut precision = Precision::Float;
    if wanted != precision {
        let vectors = build(wanted)?;
        // For unit vectors this is the mean cosine.
        let error: f32 = reference.iter().zip(vectors).map(|(a, b)| (a - b).powi(2)).sum();
        let size = if by_token { onnx::dot(&reference, &reference) } else { PROBES.len() as f32 };
        let agreement = 1.0 - error / (2.0 * size);
        if agreement >= AGREEMENT {
            precision = wanted;
        } else {
            log::warn!(
                "in {wanted} this model strays from float32 (agreement {agreement:.3}), so it runs in float32"
            );
            graph::write(checkpoint, precision, cuda, dir)?;
        }
    }

    let mut content = blake3::Hasher::new();
    for file in &checkpoint.files {
        content.update_reader(File::open(file)?)?;
    }
    let fingerprint = content.finalize().to_hex()[..32].to_owned();
    let notes = Prepared { fingerprint, precision, dimensions: reference.len() / rows };
    let file = File::create(dir.join(NOTES_FILE))?;
    serde_json::to_writer(&file, &notes)?;
    Ok(file.sync_all()?)
}
