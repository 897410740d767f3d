//! Finds the files in a folder.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::extension;

const EXTENSIONS: [&str; 11] =
    ["jsonl", "ndjson", "warc", "wet", "parquet", "csv", "tsv", "html", "htm", "xhtml", "txt"];

/// Whether one of `paths` is `outer`, or lies in that folder.
pub fn any_within<'a>(mut paths: impl Iterator<Item = &'a Path>, outer: &Path) -> bool {
    let Ok(outer) = outer.canonicalize() else { return false };
    paths.any(|path| path.canonicalize().is_ok_and(|path| path.starts_with(&outer)))
}

/// The file at `path`, or all in the folder that are not hidden, by name.
pub fn walk(path: &Path) -> Result<Vec<PathBuf>> {
    ensure!(path.exists(), "there is no file or folder {}", path.display());
    let visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.')
    };
    let walk = walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name();
    let mut paths = Vec::new();
    for entry in walk.into_iter().filter_entry(visible) {
        let entry = entry?;
        // A pipe counts where it is named.
        if entry.file_type().is_file() || (entry.depth() == 0 && !entry.file_type().is_dir()) {
            paths.push(entry.into_path());
        }
    }
    Ok(paths)
}

/// Those that hold records.
pub fn list(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = walk(dir)?;
    paths.retain(|path| EXTENSIONS.contains(&extension(path).as_str()));
    ensure!(
        !paths.is_empty(),
        "{} holds no .{} files, plain or compressed",
        dir.display(),
        EXTENSIONS.join(", .")
    );
    Ok(paths)
}
