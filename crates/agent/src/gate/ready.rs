//! Work between its judgement and its start: what an approval shows of it, and the writing of a file's change.

use futures_util::future::BoxFuture;
use skiff_policy::{Judgement, Placement};
use skiff_workspace::{diff, endings, file};

use super::{Gate, Passage};
use crate::lock;
use crate::shell::Run;
use crate::tool::{Fallible, FileChange, Output};

/// Work that has been worked out as far as it can be without changing anything.
pub(super) enum Ready {
    Task(BoxFuture<'static, Fallible<Output>>),
    Command(Run),
    Write(FileChange),
}

impl Ready {
    pub(super) fn purpose(&self) -> Option<String> {
        if let Self::Command(run) = self { run.purpose.clone() } else { None }
    }

    pub(super) fn diff(&self) -> Option<String> {
        let Self::Write(change) = self else { return None };
        let before = change.before.as_ref().map_or("", |before| &before.text);
        Some(diff::unified(&endings::plain(before), &endings::plain(&change.after.text)))
    }

    /// What a yes does, and whether it can be taken back.
    pub(super) fn consequence(&self, judgement: &Judgement) -> String {
        let what = match (self, judgement.placement) {
            (Self::Write(change), _) if change.before.is_none() => "It makes this file.",
            (Self::Write(_), _) => "It changes the file as shown.",
            (Self::Command(_), Some(Placement::Outside)) => "All of it runs outside the sandbox, with all your rights.",
            (Self::Command(run), _) if run.network => "It runs in the sandbox, with network access.",
            (Self::Command(_), _) => "It runs in the sandbox.",
            (Self::Task(_), _) => "It runs with these arguments.",
        };
        let way_back = if judgement.discards_work { ", but copies your uncommitted files first" } else { "" };
        format!("{what} Skiff cannot undo that{way_back}.")
    }
}

impl Gate {
    /// Never interrupted, so that no file is left half written.
    pub(super) fn write(&self, change: FileChange, passage: &Passage) -> Fallible<Output> {
        let FileChange { path, before, after, edit, report, .. } = change;
        file::save(&path, before.as_ref().map(|before| &before.bytes[..]), &after.bytes)
            .map_err(|error| format!("Cannot write {}: {error}. Nothing was changed.", self.context.shown(&path)))?;
        passage.changes.edited(&path, before.is_some());
        let mut seen = lock(&self.context.seen);
        seen.changed(&path, edit.as_ref().and(before.as_ref()).map(|before| before.text.as_str()), &after.text);
        if let Some(edit) = edit {
            seen.edited(edit);
        }
        Ok(Output::done(report))
    }
}
