//! The files in a folder.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// Deep enough for any real layout, and an end to a loop of links.
const DEEPEST: usize = 16;

/// Every file that is not hidden, in order of name, with the number of folders that it lies down.
pub fn files_in(folder: &Path) -> Result<Vec<(PathBuf, usize)>> {
    let mut files = Vec::new();
    walk(folder, 0, &mut files)?;
    Ok(files)
}

fn walk(folder: &Path, depth: usize, files: &mut Vec<(PathBuf, usize)>) -> Result<()> {
    ensure!(
        depth < DEEPEST,
        "{} lies more than {DEEPEST} folders deep; does a link lead back to its parent?",
        folder.display()
    );
    let entries = std::fs::read_dir(folder).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    let mut entries = entries.with_context(|| folder.display().to_string())?;
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_cached_key(std::fs::DirEntry::file_name);
    for path in entries.iter().map(std::fs::DirEntry::path) {
        if path.is_dir() {
            walk(&path, depth + 1, files)?;
        } else {
            files.push((path, depth));
        }
    }
    Ok(())
}
