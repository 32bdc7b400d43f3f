//! The built-in list of paths where a change always asks.

use std::path::Path;

use crate::data_lines;

/// The entry that covers `path`. Case is ignored, as some file systems do.
pub(crate) fn entry(path: &Path) -> Option<&'static str> {
    let path = format!("/{}/", path.to_string_lossy().to_lowercase());
    entries().find(|entry| path.contains(&format!("/{}/", entry.to_lowercase())))
}

pub(crate) fn entries() -> impl Iterator<Item = &'static str> {
    data_lines(include_str!("../data/protected.txt"))
}
