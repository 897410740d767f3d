//! Each family against `transformers`. `scripts/tiny_translators.py` makes the checkpoints and cases.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::*;
use crate::hub::read_json;

#[derive(Deserialize)]
struct Case {
    text: String,
    source: Vec<u32>,
    beams: u32,
    tokens: Vec<u32>,
    translation: Option<String>,
}

const GREEDY: Decoding = Decoding { beams: 1, sampling: None };

fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/translators").join(name)
}

fn open(dir: &Path, precision: Precision) -> Result<Translator> {
    // Where there is a GPU, these tests are CUDA's.
    let device = if precision == Precision::Int8 { Device::Cpu } else { Device::Auto };
    Translator::open(&dir.to_string_lossy(), device, Some(precision))
}

fn request(text: &str, target: &str) -> Request {
    Request { text: text.into(), source: Lang::ENGLISH, target: target.parse().unwrap() }
}

/// A copy of a checkpoint, less those files.
fn copy(name: &str, without: &[&str]) -> tempfile::TempDir {
    let dir = tempfile::tempdir().unwrap();
    for file in folder(name).read_dir().unwrap().flatten() {
        if !without.iter().any(|own| file.file_name() == *own) {
            std::fs::copy(file.path(), dir.path().join(file.file_name())).unwrap();
        }
    }
    dir
}

fn check(dir: &Path, target: &str) {
    let cases: Vec<Case> = read_json(&dir.join("cases.json")).unwrap();
    // Rounding tips a random model's close calls, and then all that follows.
    for (precision, least) in
        [(Precision::Float, 1.0), (Precision::Half, 0.75), (Precision::Int8, 0.4)]
    {
        let (translator, mut same) = (open(dir, precision).unwrap(), 0);
        for beams in [1, 4] {
            let decoding = Decoding { beams, sampling: None };
            let cases = Vec::from_iter(cases.iter().filter(|case| case.beams == beams));
            let source = |case: &&Case| Source {
                unknown_token: None,
                ..translator.source(&request(&case.text, target), &decoding).unwrap()
            };
            let sources = Vec::from_iter(cases.iter().map(source));
            let outputs = translator.network().unwrap().generate(&sources, &decoding).unwrap();
            for ((case, source), output) in cases.into_iter().zip(sources).zip(outputs) {
                assert_eq!(source.tokens, case.source, "{}", case.text);
                same += usize::from(output.as_ref() == Some(&case.tokens));
                if let Some(expected) = &case.translation {
                    assert_eq!(&translator.vocabulary.decode(&case.tokens, &[]), expected);
                }
            }
        }
        assert!(
            same as f64 >= least * cases.len() as f64,
            "{precision}: {same} of {}",
            cases.len()
        );
    }
}

#[test]
fn marian_from_the_old_pytorch_format() {
    check(&folder("marian"), "de");
}

#[test]
fn m2m_from_a_pytorch_archive() {
    check(&folder("m2m"), "de");
}

#[test]
fn nllb_from_shards_with_an_added_language() {
    check(&folder("nllb"), "bzd");
}

#[test]
fn madlad_from_sentencepiece_alone() {
    check(&folder("madlad"), "de");
}

#[test]
fn sentencepiece_cuts_as_the_tokenizer_file_does() {
    let repository = Repository::open("google-t5/t5-small").unwrap();
    let dir = tempfile::tempdir().unwrap();
    std::fs::copy(repository.require("spiece.model").unwrap(), dir.path().join("spiece.model"))
        .unwrap();
    let bare = Repository::open(&dir.path().to_string_lossy()).unwrap();
    let [whole, bare] =
        [repository, bare].map(|own| Vocabulary::read(&own, config::Family::T5).unwrap());
    for text in ["The ﬁrst ferry,  at ７:30.", "Señor Muñoz said “नहीं”…", "a </s> b"]
    {
        let encoded = bare.encode(text).unwrap();
        assert_eq!(encoded.tokens, whole.encode(text).unwrap().tokens, "{text}");
        assert!(!encoded.tokens.contains(&1), "{text}");
    }
    let encoded = bare.encode("Señor Muñoz said नहीं.").unwrap();
    assert_eq!(bare.decode(&encoded.tokens, &encoded.unknown), "Señor Muñoz said नहीं.");
}

#[test]
fn a_tag_in_the_text_is_text() {
    for (name, tag) in
        [("marian", ">>hin<<"), ("m2m", "__hi__"), ("nllb", "hin_Deva"), ("madlad", "<2hi>")]
    {
        let translator = open(&folder(name), Precision::Float).unwrap();
        let source =
            translator.source(&request(&format!("{tag} Save </s>"), "de"), &GREEDY).unwrap();
        assert!(!source.tokens.contains(&translator.vocabulary.ids[tag]), "{name}");
        assert_eq!(source.tokens.iter().filter(|own| **own == translator.config.end).count(), 1);
        assert!(
            translator
                .check_target("bo".parse().unwrap())
                .unwrap_err()
                .contains("no token for bod_Tibt")
        );
    }
}

#[test]
fn damaged_weights_are_an_error() {
    let mut rng = fastrand::Rng::with_seed(1);
    for name in ["marian", "m2m"] {
        let dir = copy(name, &[]);
        let (path, repository) = (
            dir.path().join("pytorch_model.bin"),
            Repository::open(&dir.path().to_string_lossy()).unwrap(),
        );
        let whole = std::fs::read(&path).unwrap();
        std::fs::write(&path, &whole[..whole.len() - 500]).unwrap();
        let error = crate::weights::Weights::open(&repository, "").err().unwrap();
        assert!(error.to_string().contains("is no whole PyTorch file"), "{error}");
        // Whether these open is chance. None may panic.
        for _ in 0..300 {
            let mut bytes = whole.clone();
            (0..3).for_each(|_| bytes[rng.usize(..8000)] = rng.u8(..));
            std::fs::write(&path, bytes).unwrap();
            _ = crate::weights::Weights::open(&repository, "")
                .and_then(|own| own.tensor("shared.weight"));
        }
    }
    let dir = copy("marian", &["vocab.json"]);
    assert!(
        open(dir.path(), Precision::Int8).err().unwrap().to_string().ends_with("has no vocab.json")
    );
}
