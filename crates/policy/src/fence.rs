//! What the sandbox must enforce of the rules, path by path.

use std::path::{Path, PathBuf};

use crate::{Kind, Policy, Rule, Target, Verdict, protected};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fence {
    ReadOnly,
    Hidden,
}

impl Policy {
    /// `path` is absolute.
    pub fn fence(&self, path: &Path) -> Option<Fence> {
        let target = Target::at(path);
        let is_denied = |tool| {
            self.rules_of(Kind::Deny).any(|rule| rule.start_paths().next().is_some() && rule.covers_path(tool, &target))
        };
        if is_denied("Read") {
            return Some(Fence::Hidden);
        }
        (is_denied("Edit") || self.protection(&target).is_some()).then_some(Fence::ReadOnly)
    }

    pub fn denies_edits_to(&self, path: &Path) -> bool {
        matches!(self.write_rules(&Target::at(path)), Verdict::Deny { .. })
    }

    /// The paths where something fenced is most likely, whether or not they exist. They cost no search.
    pub fn likely_fenced(&self) -> Vec<PathBuf> {
        let roots = [&self.places.project, &self.places.folder].into_iter().chain(&self.places.writable);
        let built_in = roots.flat_map(|root| protected::entries().map(move |entry| root.join(entry)));
        let mut paths: Vec<_> = built_in
            .chain(self.fencing().flat_map(Rule::start_paths).filter(|path| self.fence(path).is_some()))
            .collect();
        paths.sort();
        paths.dedup();
        paths
    }

    /// The folders to search, ignored files and all, for what the user's own patterns match.
    pub fn fenced_areas(&self) -> Vec<PathBuf> {
        let starts = self.fencing().filter(|rule| rule.needs_search()).flat_map(Rule::start_paths);
        let mut areas: Vec<_> = starts
            .map(|start| if start.starts_with(&self.places.project) { self.places.project.clone() } else { start })
            .collect();
        areas.retain(|area| area.parent().is_some());
        areas.sort();
        areas.dedup();
        areas
    }

    fn fencing(&self) -> impl Iterator<Item = &Rule> {
        self.rules_of(Kind::Deny).chain(self.rules_of(Kind::Protect))
    }
}

/// The last part of each built-in protected path.
pub fn protected_names() -> impl Iterator<Item = &'static str> {
    protected::entries().filter_map(|entry| entry.rsplit('/').next())
}
