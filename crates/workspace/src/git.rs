//! Skiff's own calls to git. They only look, and run none of the programs that a repository's settings can name.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const INERT: [&str; 6] = ["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", "-c", "diff.external="];

pub struct Git<'a> {
    pub repository: &'a Path,
    pub environment: &'a BTreeMap<OsString, OsString>,
}

impl Git<'_> {
    /// Whether all that is at `path` is ignored and untracked. False if git cannot tell.
    pub fn ignores_all_of(&self, path: &Path) -> bool {
        let arguments = ["ls-files", "--cached", "--others", "--exclude-standard", "--"].map(OsStr::new);
        self.run(arguments.into_iter().chain([path.as_os_str()])).is_some_and(|listing| listing.is_empty())
    }

    /// The files whose content no commit has, relative to the repository: changed, staged or untracked.
    pub fn uncommitted_files(&self) -> Option<Vec<PathBuf>> {
        let status = self.run(
            ["status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules"]
                .map(OsStr::new),
        )?;
        Some(
            status
                .split(|byte| *byte == 0)
                .filter_map(|entry| Some(OsStr::from_bytes(entry.get(3..)?).into()))
                .collect(),
        )
    }

    fn run<'b>(&self, arguments: impl IntoIterator<Item = &'b OsStr>) -> Option<Vec<u8>> {
        let mut git = Command::new("git");
        git.env_clear().envs(self.environment).env("GIT_OPTIONAL_LOCKS", "0").current_dir(self.repository);
        let output = git.args(INERT).args(arguments).stdin(Stdio::null()).stderr(Stdio::null()).output().ok()?;
        output.status.success().then_some(output.stdout)
    }
}
