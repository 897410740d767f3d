//! Builds the built-in plugins as WASM components, for the binary to include.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

#[path = "src/wasm.rs"]
mod wasm;

const PLUGINS: [&str; 23] = [
    "extract",
    "lid",
    "lid-pair",
    "clean",
    "split",
    "moderate",
    "quality",
    "classify",
    "perplexity",
    "dedup",
    "mask",
    "copy",
    "translate",
    "translit",
    "align",
    "project",
    "gloss",
    "substitute",
    "generate",
    "converse",
    "judge",
    "fill",
    "negatives",
];

fn main() -> Result<()> {
    for watched in
        ["../plugins", "../sdk/src", "../sdk/Cargo.toml", "../schemas/plugin.wit", "../Cargo.lock"]
    {
        println!("cargo::rerun-if-changed={watched}");
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    // Shared by `cargo build` and `cargo clippy`, whose OUT_DIRs differ.
    let target =
        out.ancestors().nth(4).context("OUT_DIR is inside the target folder")?.join("plugins");
    let mut cargo = Command::new(env::var("CARGO")?);
    wasm::build_arguments(&mut cargo)
        .arg("--target-dir")
        .arg(&target)
        .env_remove("RUSTC_WORKSPACE_WRAPPER");
    cargo.args(PLUGINS.map(|name| format!("--package=sangam-plugin-{name}")));
    ensure!(
        cargo.status()?.success(),
        "the plugins did not build; if the {} target is missing, run scripts/setup",
        wasm::TARGET
    );

    let mut list = String::new();
    for name in PLUGINS {
        let file = name.replace('-', "_");
        let module =
            fs::read(target.join(format!("{}/release/sangam_plugin_{file}.wasm", wasm::TARGET)))?;
        let path = out.join(format!("{name}.wasm"));
        fs::write(&path, wasm::component(&module)?)?;
        list += &format!("({name:?}, include_bytes!({path:?})),");
    }
    Ok(fs::write(out.join("plugins.rs"), format!("&[{list}]"))?)
}
