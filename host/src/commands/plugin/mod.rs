//! `sangam plugin`.

mod build;
mod cases;
mod project;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use project::{Language, Project};
use sangam_sandbox::Manifest;
use serde_json::Value;

use crate::console::printable;
use crate::pipeline::{BUILT_IN, Resources};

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
    let about = |schema: &Value| schema["description"].as_str().unwrap_or_default().to_owned();
    let takes = manifest.takes.iter().map(ToString::to_string).collect::<Vec<_>>().join(" or ");
    let gives = manifest.gives.map_or("the same".to_owned(), |kind| kind.to_string());
    let mut lines =
        vec![format!("{name}: {takes} -> {gives}"), format!("  {}", about(&manifest.settings))];
    for (key, schema) in manifest.settings["properties"].as_object().into_iter().flatten() {
        let required = manifest.settings["required"]
            .as_array()
            .is_some_and(|required| required.iter().any(|own| own == key));
        let default =
            if required { "required".to_owned() } else { format!("default {}", schema["default"]) };
        let kind = schema.get("type").map_or("value".to_owned(), |kind| {
            kind.to_string().replace(['"', '[', ']'], "").replace(',', " or ")
        });
        lines.push(format!("  setting {key} ({kind}, {default})  {}", about(schema)));
    }
    lines.extend(
        manifest.needs.iter().map(|need| format!("  needs   {} ({})", need.name, need.capability)),
    );
    lines.push(String::new());
    lines
}
