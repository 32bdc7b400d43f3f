//! Keeps track of the files that a turn has changed, through its edits or its commands.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use skiff_workspace::paths;
use skiff_workspace::survey::Survey;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use crate::lock;

const SURVEY_PATIENCE: Duration = Duration::from_secs(3);

pub(crate) struct Changes {
    project: PathBuf,
    /// Each edited file, and whether it existed before the turn.
    edited: Mutex<BTreeMap<PathBuf, bool>>,
    before_commands: OnceCell<Option<Survey>>,
}

impl Changes {
    pub(crate) fn new(project: PathBuf) -> Self {
        Self { project, edited: Mutex::default(), before_commands: OnceCell::new() }
    }

    pub(crate) fn edited(&self, path: &Path, existed: bool) {
        lock(&self.edited).entry(path.into()).or_insert(existed);
    }

    /// To be called before anything runs that could change files unseen.
    pub(crate) async fn prepare(&self) {
        self.before_commands.get_or_init(|| survey(self.project.clone())).await;
    }

    /// The paths, relative to the project and sorted.
    pub(crate) async fn finish(mut self) -> Vec<String> {
        let edited = std::mem::take(&mut *lock(&self.edited));
        let mut changed: Vec<_> = edited.keys().cloned().collect();
        if let Some(before) = self.before_commands.take().flatten()
            && let Some(after) = survey(self.project.clone()).await
        {
            changed.extend(before.changes(after));
        }
        // A scratch file that came and went is no change.
        changed.retain(|path| edited.get(path) != Some(&false) || path.exists());
        let mut shown: Vec<_> = changed.iter().map(|path| paths::shown(path, &self.project)).collect();
        shown.sort();
        shown.dedup();
        shown
    }
}

async fn survey(project: PathBuf) -> Option<Survey> {
    let cancel = CancellationToken::new();
    let _stop_when_dropped = cancel.clone().drop_guard();
    let survey = tokio::task::spawn_blocking(move || Survey::take(&project, &cancel));
    tokio::time::timeout(SURVEY_PATIENCE, survey).await.ok()?.ok()?
}
