//! A plugin's folder. It holds a copy of the SDK, so it builds anywhere and matches this binary.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

/// Where the copy of the SDK goes.
pub const SDK_DIR: &str = ".sangam";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Language {
    Rust,
    Python,
}

pub struct Project {
    pub dir: PathBuf,
    pub name: String,
    pub language: Language,
}

type Files = &'static [(&'static str, &'static str)];

macro_rules! files {
    ($from:literal: $($path:literal),*) => {
        &[$(($path, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/", $from, "/", $path)))),*]
    };
}

const RUST_SDK: Files = files!("..": "schemas/plugin.wit", "sdk/Cargo.toml", "sdk/src/lib.rs", "sdk/src/guest.rs",
    "sdk/src/harness.rs", "sdk/src/host.rs", "sdk/src/lang.rs", "sdk/src/plugin.rs", "sdk/src/record.rs");
const PYTHON_SDK: Files =
    files!("..": "schemas/plugin.wit", "sdk/python/sangam_sdk.py", "sdk/python/sangam_guest.py");
const COMMON: Files =
    files!("templates": "pipeline.toml", "input.jsonl", "cases/short.toml", ".gitignore.in");
const RUST: Files = files!("templates/rust": "Cargo.toml.in", "src/lib.rs");
const PYTHON: Files = files!("templates/python": "plugin.py");

impl Project {
    pub fn create(dir: &Path, language: Language) -> Result<()> {
        ensure!(
            !fs::read_dir(dir).is_ok_and(|mut entries| entries.next().is_some()),
            "{} exists and is not empty",
            dir.display()
        );
        let name = name_of(&std::path::absolute(dir)?);
        ensure!(
            name.starts_with(|char: char| char.is_ascii_alphabetic())
                && name.chars().all(|char| char.is_ascii_alphanumeric() || "-_".contains(char)),
            "a plugin's name starts with a letter and has letters, digits, - and _ only; {name:?} does not"
        );
        for (path, text) in
            COMMON.iter().chain(if language == Language::Rust { RUST } else { PYTHON })
        {
            write(&dir.join(path.trim_end_matches(".in")), &text.replace("PLUGIN_NAME", &name))?;
        }
        Self::open(dir)?;
        log::info!(
            "made {0}. Next:\n  cd {0}\n  sangam plugin test\n  sangam run pipeline.toml",
            dir.display()
        );
        Ok(())
    }

    /// Also brings the copy of the SDK up to date.
    pub fn open(dir: &Path) -> Result<Self> {
        let (language, sdk) = match (
            dir.join("Cargo.toml").exists(),
            dir.join("plugin.py").exists(),
        ) {
            (true, _) => (Language::Rust, RUST_SDK),
            (_, true) => (Language::Python, PYTHON_SDK),
            _ => bail!(
                "{} has no Cargo.toml and no plugin.py; `sangam plugin new NAME` makes a plugin's folder",
                dir.display()
            ),
        };
        for (path, text) in sdk {
            write(&dir.join(SDK_DIR).join(path), text)?;
        }
        let dir = dir.canonicalize()?;
        Ok(Self { name: name_of(&dir), dir, language })
    }
}

fn name_of(dir: &Path) -> String {
    dir.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Leaves an equal file untouched, so that cargo doesn't build it again.
fn write(path: &Path, text: &str) -> Result<()> {
    if fs::read_to_string(path).is_ok_and(|old| old == text) {
        return Ok(());
    }
    fs::create_dir_all(path.parent().expect("inside the project"))
        .and_then(|()| fs::write(path, text))
        .with_context(|| format!("writing {}", path.display()))
}
