//! The models that the host runs natively: the sentence encoder, translators, classifiers and
//! language models.

pub mod classifier;
pub mod encoder;
mod hub;
pub mod lexicon;
pub mod lid;
pub mod ngram;
mod onnx;
pub mod translator;
pub mod translit;
mod weights;

use std::path::PathBuf;

use anyhow::{Context, Result};
pub use onnx::{Device, Precision, runtime};

/// Where prepared graphs and compiled plugins are kept. All of it can be made again.
pub fn cache_dir() -> Result<PathBuf> {
    match std::env::var_os("SANGAM_CACHE") {
        Some(dir) => Ok(dir.into()),
        None => tools_dir(),
    }
}

/// Where `scripts/setup` installs what it fetches.
pub fn tools_dir() -> Result<PathBuf> {
    Ok(user_cache()?.join("sangam"))
}

fn user_cache() -> Result<PathBuf> {
    let home = || Some(std::env::home_dir()?.join(".cache"));
    let dir = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(home);
    dir.context("there is no home folder to keep models in; set XDG_CACHE_HOME")
}
