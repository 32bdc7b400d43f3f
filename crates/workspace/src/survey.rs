//! Notes the state of a project's files, to tell afterwards which ones commands have changed.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use ignore::DirEntry;
use tokio_util::sync::CancellationToken;

use crate::search::Scope;

const MOST_FILES: usize = 200_000;

pub struct Survey(HashMap<PathBuf, Stamp>);

#[derive(PartialEq)]
struct Stamp {
    inode: u64,
    size: u64,
    /// The change time, which unlike the modification time no program can set back.
    changed: (i64, i64),
}

impl Survey {
    /// Covers the files that no ignore file excludes. `None` if there are too many, or it was cancelled.
    pub fn take(root: &Path, cancel: &CancellationToken) -> Option<Self> {
        let (stamps, stop) = (Mutex::new(HashMap::new()), cancel.child_token());
        Scope { root, wanted: &|_| true, cancel: &stop }.walk(|| {
            |entry: DirEntry| {
                let Ok(file) = entry.metadata() else { return };
                let stamp = Stamp { inode: file.ino(), size: file.size(), changed: (file.ctime(), file.ctime_nsec()) };
                let mut stamps = stamps.lock().unwrap_or_else(PoisonError::into_inner);
                stamps.insert(entry.into_path(), stamp);
                if stamps.len() > MOST_FILES {
                    stop.cancel();
                }
            }
        });
        (!stop.is_cancelled()).then(|| Self(stamps.into_inner().unwrap_or_else(PoisonError::into_inner)))
    }

    /// The files that were added, changed or removed between this survey and a later one.
    pub fn changes(mut self, later: Self) -> Vec<PathBuf> {
        let mut changed: Vec<_> = later
            .0
            .into_iter()
            .filter(|(path, stamp)| self.0.remove(path).as_ref() != Some(stamp))
            .map(|(path, _)| path)
            .collect();
        changed.extend(self.0.into_keys());
        changed
    }
}
