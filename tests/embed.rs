//! The encoder against sentence-transformers. `tests/bench/parity.py` does the same for more models.

use sangam_models::Precision;
use sangam_models::encoder::{DEFAULT_MODEL, Encoder};

use crate::support::*;

const MINI: &str = "sentence-transformers/all-MiniLM-L6-v2";
const TEXTS: [&str; 3] =
    ["नदी में पानी बढ़ने पर नाव नहीं चलती।", "The ferry stops when the river rises.", ""];

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// `expected` is the start of sentence-transformers' vector for the second text.
fn check(model: &str, expected: [f32; 4]) {
    let embed = |precision| {
        let encoder = Encoder::load_as(model, precision, false).unwrap();
        assert_eq!(encoder.precision(), precision);
        encoder.embed(&TEXTS.repeat(3)).unwrap()
    };
    let float = embed(Precision::Float);
    assert!(
        float[1].iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-4),
        "{:?}",
        &float[1][..4]
    );
    // The half-precision graph is CUDA's; here the CPU provider runs it.
    for (precision, least) in [(Precision::Int8, 0.99), (Precision::Half, 0.9995)] {
        for (quick, float) in embed(precision).iter().zip(&float) {
            assert!(dot(quick, float) > least, "{precision}: {}", dot(quick, float));
        }
    }
}

#[test]
fn first_token_pooling_with_a_dense_layer() {
    check(DEFAULT_MODEL, [-0.05487, 0.0198, -0.01046, -0.00347]);
}

#[test]
fn mean_pooling() {
    check(MINI, [0.01496, 0.02032, 0.02184, -0.01515]);
}

#[test]
fn each_line_gets_a_row_that_its_neighbours_do_not_change() {
    let long = "word ".repeat(100_000);
    let desk = Desk::new()
        .with("all.txt", format!("\u{feff}{}\r\n{long}\r\n", TEXTS.join("\r\n")))
        .with("one.txt", TEXTS[1]);
    let embed = |name: &str, shape: &str| {
        desk.ok(&format!("embed {name}.txt --out {name}.npy --model {MINI} --device cpu"));
        let file = std::fs::read(desk.path(&format!("{name}.npy"))).unwrap();
        assert_has(&String::from_utf8_lossy(&file[..128]), shape);
        file[128..].as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect::<Vec<_>>()
    };
    let (all, one) = (embed("all", "(4, 384)"), embed("one", "(1, 384)"));
    assert_eq!(all.len(), 4 * 384);
    assert!(dot(&all[384..], &one) > 0.99999);
}

#[test]
fn the_longest_input_may_stand_with_the_tokenizer() {
    let lines = "the ferry stops when the river rises\nthe ferry stops at noon\nthe bus stops";
    let desk = Desk::new().with("a.txt", lines).env("HF_HUB_CACHE", "hub");
    desk.ok(&format!("embed a.txt --out a.npy --model {MINI}"));
    let snapshots = desk.path(&format!("hub/models--{}/snapshots", MINI.replace('/', "--")));
    let folder = snapshots.read_dir().unwrap().next().unwrap().unwrap().path();
    std::fs::write(folder.join("sentence_bert_config.json"), "{}").unwrap();
    std::fs::write(folder.join("tokenizer_config.json"), r#"{"model_max_length": 5}"#).unwrap();

    let encoder = Encoder::load_as(folder.to_str().unwrap(), Precision::Float, false).unwrap();
    let vectors = encoder.embed(&Vec::from_iter(lines.lines())).unwrap();
    assert!(dot(&vectors[0], &vectors[1]) > 0.99999 && dot(&vectors[0], &vectors[2]) < 0.9);
}

#[test]
fn a_model_is_downloaded_once_and_then_works_offline() {
    let desk =
        Desk::new().with("a.txt", TEXTS[1]).env("HF_HUB_CACHE", "hub").env("SANGAM_CACHE", "cache");
    let embed = format!("embed a.txt --out a.npy --model {MINI}");
    assert_has(&desk.ok(&embed).stderr, "downloading");
    let desk = desk.env("HF_HUB_OFFLINE", "1");
    assert!(!desk.ok(&embed).stderr.contains("preparing"));
    assert_has(&desk.fails("embed a.txt --out a.npy"), "HF_HUB_OFFLINE is set");
}

#[test]
fn what_cannot_run_is_an_error() {
    let desk = Desk::new()
        .env("CUDA_VISIBLE_DEVICES", "")
        .with("a.txt", b"fine\n\xff\n")
        .with("gpt/config.json", "{\"model_type\": \"gpt2\"}");
    assert_has(
        &desk.fails("embed a.txt --out a.npy --device cuda"),
        "CUDA was asked for, but can't run",
    );
    assert_has(&desk.fails("embed a.txt --out a.npy --model gpt"), "of the gpt2 family");
    assert_has(&desk.fails(&format!("embed a.txt --out a.npy --model {MINI}")), "line 2 of a.txt");
    assert_has(
        &desk.env("ORT_DYLIB_PATH", "/nowhere.so").fails("embed a.txt --out a.npy"),
        "can't load ONNX Runtime from /nowhere.so",
    );
}
