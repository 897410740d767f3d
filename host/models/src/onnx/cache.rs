//! Keeps the graphs that were built from checkpoints.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// Part of the key: raise it whenever a graph or the operators' contract changes.
const GRAPH_VERSION: u32 = 6;

/// The folder that `build` fills, once for each `variant` and state of `files`. `role` is what the
/// model is, such as "encoder".
pub fn cached(
    role: &str,
    variant: &str,
    files: &[PathBuf],
    build: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let kernel = super::multiply::Kernel::best().map(|kernel| kernel.name);
    let mut key = format!("{GRAPH_VERSION} {variant} {kernel:?}");
    for file in files {
        let metadata = fs::metadata(file)?;
        key +=
            &format!("{:?} {} {:?}", fs::canonicalize(file)?, metadata.len(), metadata.modified()?);
    }
    let parent = crate::cache_dir()?.join(format!("{role}s"));
    let dir = parent.join(&blake3::hash(key.as_bytes()).to_hex()[..24]);
    let prepare = || -> Result<()> {
        log::info!("preparing the {role}; this happens once");
        fs::create_dir_all(&parent)?;
        let draft = tempfile::tempdir_in(&parent)?;
        build(draft.path())?;
        // Another process may have finished the same work first.
        fs::rename(draft.path(), &dir)
            .or_else(|error| if dir.exists() { Ok(()) } else { Err(error.into()) })
    };
    if !dir.exists() {
        prepare().with_context(|| format!("preparing the {role} in {}", dir.display()))?;
    }
    Ok(dir)
}
