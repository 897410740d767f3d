//! Turns a checkpoint into a graph once, checks it, and keeps it in the cache.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::batch::Batch;
use super::checkpoint::{Checkpoint, Task, read_json};
use super::onnx::MODEL_FILE;
use super::runtime::Session;
use super::{Precision, Tokenizer, graph};

/// Part of the cache key: raise it whenever the graph or the kernels' contract changes.
const GRAPH_VERSION: u32 = 1;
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
    let dir = cache_dir(checkpoint, wanted, cuda)?;
    if !dir.exists() {
        log::info!("preparing the encoder; this happens once");
        prepare(checkpoint, wanted, cuda, &dir)
            .with_context(|| format!("preparing the encoder in {}", dir.display()))?;
    }
    Ok((Session::load(&dir.join(MODEL_FILE), cuda)?, read_json(&dir.join(NOTES_FILE))?))
}

fn cache_dir(checkpoint: &Checkpoint, precision: Precision, cuda: bool) -> Result<PathBuf> {
    let mut key = format!("{GRAPH_VERSION} {precision} {cuda}");
    if checkpoint.task == Task::Classify {
        key += " classify";
    }
    for file in &checkpoint.files {
        let metadata = fs::metadata(file)?;
        key +=
            &format!("{:?} {} {:?}", fs::canonicalize(file)?, metadata.len(), metadata.modified()?);
    }
    Ok(crate::cache_dir()?.join("encoders").join(&blake3::hash(key.as_bytes()).to_hex()[..24]))
}

fn prepare(checkpoint: &Checkpoint, wanted: Precision, cuda: bool, dir: &Path) -> Result<()> {
    let parent = dir.parent().expect("inside the cache");
    fs::create_dir_all(parent)?;
    let tokenizer = Tokenizer::load(checkpoint)?;
    let probes = PROBES.iter().map(|probe| tokenizer.tokens(probe)).collect::<Result<Vec<_>>>()?;
    let probes = Batch::new(checkpoint, &probes.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
    let build = |precision| -> Result<_> {
        let draft = tempfile::tempdir_in(parent)?;
        graph::write(checkpoint, precision, draft.path())?;
        let vectors = Session::load(&draft.path().join(MODEL_FILE), cuda)?.run(&probes)?;
        Ok((draft, vectors))
    };

    let (mut draft, reference) = build(Precision::Float)?;
    let mut precision = Precision::Float;
    if wanted != precision {
        let (quick, vectors) = build(wanted)?;
        // For unit vectors this is the mean cosine.
        let error: f32 = reference.iter().zip(vectors).map(|(a, b)| (a - b).powi(2)).sum();
        let agreement = 1.0 - error / (2 * PROBES.len()) as f32;
        if agreement >= AGREEMENT {
            (draft, precision) = (quick, wanted);
        } else {
            log::warn!(
                "in {wanted} this model strays from float32 (agreement {agreement:.3}), so it runs in float32"
            );
        }
    }

    let mut content = blake3::Hasher::new();
    for file in &checkpoint.files {
        content.update_reader(File::open(file)?)?;
    }
    let fingerprint = content.finalize().to_hex()[..32].to_owned();
    let notes = Prepared { fingerprint, precision, dimensions: reference.len() / PROBES.len() };
    let file = File::create(draft.path().join(NOTES_FILE))?;
    serde_json::to_writer(&file, &notes)?;
    file.sync_all()?;
    // Another process may have finished the same work first.
    fs::rename(draft.path(), dir)
        .or_else(|error| if dir.exists() { Ok(()) } else { Err(error.into()) })
}
