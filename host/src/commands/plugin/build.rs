//! Builds a plugin's folder into a component.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::project::{Language, Project, SDK_DIR};
use crate::pipeline::Resources;
use crate::wasm;

const COMPONENTIZE_PY: &str = "componentize-py==0.25.1";

/// Returns the component's path.
pub fn build(project: &Project) -> Result<PathBuf> {
    let draft = project.dir.join(SDK_DIR).join("draft.wasm");
    match project.language {
        Language::Rust => fs::write(&draft, wasm::component(&fs::read(rust_module(project)?)?)?)?,
        Language::Python => python_component(project, &draft)?,
    }
    // A running host may read the file at any moment, so only a sound one takes its name, at once.
    Resources::new()?
        .plugin("draft.wasm", &draft)
        .context("the plugin was built, but does not load")?;
    let path = project.dir.join(format!("{}.wasm", project.name));
    fs::rename(draft, &path)?;
    log::info!("built {}", path.display());
    Ok(path)
}

fn rust_module(project: &Project) -> Result<PathBuf> {
    ensure!(
        has_target(&project.dir),
        "a Rust plugin needs cargo with the {0} target; run `rustup target add {0}`",
        wasm::TARGET
    );
    let mut cargo = Command::new("cargo");
    wasm::build_arguments(&mut cargo)
        .arg("--message-format=json-render-diagnostics")
        .current_dir(&project.dir);
    let output = cargo.stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "cargo could not build the plugin");
    let messages =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>().flatten();
    let files = messages
        .filter_map(|message| {
            serde_json::from_value::<Vec<PathBuf>>(message["filenames"].clone()).ok()
        })
        .flatten();
    let module =
        files.filter(|file| file.extension().is_some_and(|extension| extension == "wasm")).last();
    module.context(
        "cargo built no .wasm file; Cargo.toml needs crate-type = [\"cdylib\"] under [lib]",
    )
}

fn has_target(dir: &Path) -> bool {
    let output = Command::new("rustc")
        .args(["--print", "target-libdir", "--target", wasm::TARGET])
        .current_dir(dir)
        .output();
    output.is_ok_and(|output| Path::new(String::from_utf8_lossy(&output.stdout).trim()).is_dir())
}

fn python_component(project: &Project, out: &Path) -> Result<()> {
    let sdk = project.dir.join(SDK_DIR);
    let mut command = Command::new(componentize_py()?);
    command.current_dir(&project.dir).env("PYTHONDONTWRITEBYTECODE", "1");
    command
        .args(["--quiet", "--world", "plugin", "--wit-path"])
        .arg(sdk.join("schemas/plugin.wit"));
    // With WASI stubbed out, Python has no files, network or clock either.
    command
        .args(["componentize", "sangam_guest", "--stub-wasi", "-p", ".", "-p"])
        .arg(sdk.join("sdk/python"))
        .arg("-o")
        .arg(out);
    run(&mut command).context("componentize-py could not build the plugin")
}

/// Installed on first use, in an environment of its own.
fn componentize_py() -> Result<PathBuf> {
    let environment = sangam_models::tools_dir()?.join(COMPONENTIZE_PY.replace("==", "-"));
    let program = environment.join("bin/componentize-py");
    // Another build may be installing it.
    std::fs::create_dir_all(&environment)?;
    let lock = std::fs::File::open(&environment)?;
    lock.lock()?;
    if !program.exists() {
        log::info!("installing {COMPONENTIZE_PY} in {}", environment.display());
        let python = env::var_os("PYTHON").unwrap_or("python3".into());
        run(Command::new(python).args(["-m", "venv"]).arg(&environment))
            .and_then(|()| {
                run(Command::new(environment.join("bin/pip")).args([
                    "install",
                    "--quiet",
                    COMPONENTIZE_PY,
                ]))
            })
            .context(
                "a Python plugin needs python3 with its venv module, to install componentize-py",
            )?;
    }
    Ok(program)
}

fn run(command: &mut Command) -> Result<()> {
    let status = command.stdout(std::io::stderr()).status()?;
    ensure!(status.success(), "it ended with {status}");
    Ok(())
}
