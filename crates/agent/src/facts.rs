//! Answers the policy's questions about the disk.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use skiff_policy::{Facts, Target};
use skiff_workspace::git::Git;
use skiff_workspace::paths;

pub struct Disk<'a> {
    pub project: &'a Path,
    /// The sandbox keeps commands from changing `.git`.
    pub is_git_guarded: bool,
    /// For git.
    pub environment: &'a BTreeMap<OsString, OsString>,
}

impl Facts for Disk<'_> {
    fn locate(&self, path: &Path) -> Target {
        let named = paths::tidy(path);
        Target { real: paths::real(path).unwrap_or_else(|_| named.clone()), named }
    }

    fn exists(&self, path: &Path) -> bool {
        path.symlink_metadata().is_ok()
    }

    fn is_ignored(&self, path: &Path) -> bool {
        Git { repository: self.project, environment: self.environment }.ignores_all_of(path)
    }

    fn git_runs_project_code(&self) -> bool {
        !self.is_git_guarded || Git { repository: self.project, environment: self.environment }.has_hooks()
    }

    fn is_in_the_repository(&self, folder: &Path) -> bool {
        let folder = self.locate(folder).real;
        // A folder with a `HEAD` may be a bare repository, which git would take before the one around it.
        let is_another = |outer: &Path| outer.join(".git").exists() || outer.join("HEAD").exists();
        folder.starts_with(self.project)
            && (self.project.join(".git").exists() || !is_another(self.project))
            && !folder.ancestors().take_while(|outer| *outer != self.project).any(is_another)
    }
}
