//! What can go wrong with the store, and what the user can do about it.

use std::path::PathBuf;

use rusqlite::ErrorCode;
use skiff_protocol::{Problem, SessionId};

#[derive(Debug, thiserror::Error)]
#[error("cannot use the store {}: {cause}", path.display())]
pub struct Error {
    pub(crate) path: PathBuf,
    pub(crate) cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error("an event cannot be read: {0}")]
    Event(#[from] serde_json::Error),
    #[error("it has format {0}, which is newer than this version of Skiff")]
    Newer(i64),
    #[error("session {0} is in use by another run")]
    OtherWriter(SessionId),
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let hint = match &error.cause {
            Cause::Newer(_) | Cause::Event(_) => "upgrade Skiff; the store was left as it is",
            Cause::OtherWriter(_) => "let that run end, then resume the session",
            Cause::Sqlite(cause) => match cause.sqlite_error_code() {
                Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                    "it is damaged: restore it from a backup, or move it aside to start a new one"
                }
                Some(ErrorCode::DatabaseBusy) => "another program keeps it locked: close that and try again",
                _ => "check that its disk has room and that you may write there",
            },
            Cause::Io(_) => "check that you may write there, or set SKIFF_HOME to another folder",
        };
        Self::new(error.to_string()).hint(hint)
    }
}
