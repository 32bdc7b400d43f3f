//! The text files of this project's dependencies: much ordinary code, written by many people.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::Result;
use crate::install::output_of;

pub struct Package {
    pub files: Vec<File>,
}

pub struct File {
    /// From the package's own folder on.
    pub path: PathBuf,
    pub text: String,
}

/// Only what this platform builds: the generated bindings of others would add millions of easy lines.
pub fn read() -> Result<Vec<Package>> {
    let arguments = ["metadata", "--format-version=1", "--locked", "--filter-platform=host-tuple"];
    let metadata = output_of(Command::new("cargo").args(arguments).current_dir(env!("CARGO_MANIFEST_DIR")))?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let packages = metadata["packages"].as_array().into_iter().flatten();
    let folders = packages
        .filter(|package| !package["source"].is_null())
        .filter_map(|package| Path::new(package["manifest_path"].as_str()?).parent());
    let package = |folder: &Path| {
        let mut files = Vec::new();
        collect(folder, folder.parent().unwrap_or(folder), &mut files)?;
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(Package { files })
    };
    folders.map(package).collect()
}

fn collect(folder: &Path, root: &Path, files: &mut Vec<File>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            collect(&path, root, files)?;
        } else if let Ok(text) = String::from_utf8(fs::read(&path)?)
            && !text.contains('\0')
        {
            files.push(File { path: path.strip_prefix(root)?.into(), text });
        }
    }
    Ok(())
}
