//! `sangam plugin`.

mod build;
mod cases;
mod project;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use project::{Language, Project};
use sangam_sandbox::Manifest;

use crate::console::printable;
use crate::pipeline::{BUILT_IN, Resources};
use crate::reference::{Key, about, keys, signature};

#[derive(clap::Subcommand)]
pub enum Plugin {
    /// Make a folder with a working plugin, its cases and a pipeline that runs it
    New {
        /// The folder to make; its name is the plugin's
        name: PathBuf,
        #[arg(long, value_enum, default_value_t = Language::Rust, ignore_case = true)]
        lang: Language,
    },
    /// Build a plugin's folder into NAME.wasm
    Build {
        #[arg(default_value = ".")]
        dir: PathBuf,
    },
    /// Build a plugin, and run the case files in its cases/ folder
    Test {
        #[arg(default_value = ".")]
        dir: PathBuf,
    },
    /// Show what plugins take, give, need and can be set to
    List {
        /// Names or .wasm files [default: all built-in plugins]
        plugins: Vec<String>,
    },
}

impl Plugin {
    pub fn run(self) -> Result<()> {
        match self {
            Self::New { name, lang } => Project::create(&name, lang),
            Self::Build { dir } => build::build(&Project::open(&dir)?).map(drop),
            Self::Test { dir } => cases::run(&dir, &build::build(&Project::open(&dir)?)?),
            Self::List { mut plugins } => {
                if plugins.is_empty() {
                    plugins.extend(BUILT_IN.iter().map(|(name, _)| name.to_string()));
                }
                let resources = Resources::new()?;
                for name in plugins {
                    for line in
                        describe(&name, &resources.plugin(&name, Path::new(&name))?.manifest)
                    {
                        writeln!(std::io::stdout(), "{}", printable(line.trim_end()))?;
                    }
                }
                Ok(())
            }
        }
    }
}

fn describe(name: &str, manifest: &Manifest) -> Vec<String> {
    let settings = &manifest.settings;
    let mut lines =
        vec![format!("{name}: {}", signature(manifest)), format!("  {}", about(settings))];
    lines.extend(keys(settings, settings).into_iter().map(|Key { name, values, unset, about }| {
        let unset = if unset.starts_with('`') { format!("default {unset}") } else { unset };
        let kind = [values, unset].join(", ").replace('`', "");
        format!("  setting {name} ({})  {about}", kind.trim_end_matches(", "))
    }));
    lines.extend(
        manifest.needs.iter().map(|need| format!("  needs   {} ({})", need.name, need.capability)),
    );
    lines.push(String::new());
    lines
}
