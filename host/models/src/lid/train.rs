//! Trains a compact language classifier.

use std::collections::BTreeMap;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use fasttext::FastText;
use fasttext::args::{Args, LossName, ModelName};
use sangam_sdk::Lang;

use super::{LABEL_PREFIX, fold};

/// Lines of each language in one pass. Small languages repeat, so that all weigh the same.
const LINES_PER_LANGUAGE: usize = 3000;
/// With this many rows of 32 bytes, the file stays under 10 MB.
const KEPT_ROWS: usize = 220_000;

/// Learns from each language's sentences, and writes the model to `out`.
pub fn train(sentences: &BTreeMap<Lang, Vec<String>>, out: &Path) -> Result<()> {
    ensure!(sentences.len() >= 2, "training needs text in two languages at least");
    let mut rng = fastrand::Rng::with_seed(1);
    let mut lines = Vec::new();
    for (lang, sentences) in sentences {
        let mut sentences: Vec<String> = sentences
            .iter()
            .map(|text| fold(text))
            .filter(|text| !text.trim().is_empty())
            .collect();
        ensure!(!sentences.is_empty(), "there is no text for {lang}");
        rng.shuffle(&mut sentences);
        for sentence in sentences
            .iter()
            .cycle()
            .take(LINES_PER_LANGUAGE.max(sentences.len().min(4 * LINES_PER_LANGUAGE)))
        {
            // Pages are full of headings and cells, so the model must learn from scraps too.
            for text in [
                sentence.clone(),
                scrap(sentence, &mut rng),
                scrap(sentence, &mut rng),
                scrap(sentence, &mut rng),
            ] {
                lines.push(format!("{LABEL_PREFIX}{lang} {text}"));
            }
        }
    }
    rng.shuffle(&mut lines);
    let input = tempfile::NamedTempFile::new()?;
    let mut writer = BufWriter::new(input.as_file());
    lines.into_iter().try_for_each(|line| writeln!(writer, "{line}"))?;
    writer.flush()?;

    let args = Args {
        input: input.path().into(),
        model: ModelName::Supervised,
        loss: LossName::Softmax,
        dim: 64,
        minn: 1,
        maxn: 5,
        bucket: 1_000_000,
        min_count: 40,
        epoch: 2,
        lr: 0.8,
        thread: std::thread::available_parallelism()?.get() as i32,
        verbose: 0,
        cutoff: KEPT_ROWS,
        dsub: 2,
        qnorm: true,
        ..Args::default()
    };
    let mut model = FastText::train(args.clone())?;
    model.quantize(&args)?;
    model.save_model(out).with_context(|| format!("writing {}", out.display()))
}

/// Two to six words of `sentence`; in a script without spaces, as many letters as they would have.
fn scrap(sentence: &str, rng: &mut fastrand::Rng) -> String {
    let words: Vec<&str> = sentence.split_whitespace().collect();
    let count = rng.usize(2..=6).min(words.len());
    let scrap = words[rng.usize(..=words.len() - count)..][..count].join(" ");
    if sentence.len() > 25 * words.len() { scrap.chars().take(4 * count).collect() } else { scrap }
}
