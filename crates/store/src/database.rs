//! Opens the database, brings its schema up to date and finds sessions in it.

use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use rusqlite::{Connection, ErrorCode, TransactionBehavior};
use skiff_protocol::SessionId;

use crate::error::{Cause, Error};

/// Step N takes a store from format N to format N + 1. The format is SQLite's `user_version`.
const MIGRATIONS: &[&str] = &[include_str!("schema.sql")];
const MS_PER_DAY: i64 = 86_400_000;
const LOCK_PATIENCE: Duration = Duration::from_secs(10);

pub struct Store {
    connection: Connection,
    pub(crate) path: PathBuf,
}

impl Store {
    /// Opens the store, creating it and its folder for the user's eyes only.
    pub fn open(path: &Path) -> Result<Self, Error> {
        match connect(path) {
            Ok(connection) => Ok(Self { connection, path: path.into() }),
            Err(cause) => Err(Error { path: path.into(), cause }),
        }
    }

    pub fn create_session(&mut self, project: &Path) -> Result<SessionId, Error> {
        let id = format!("{:016x}", fastrand::u64(..));
        self.with(|connection| {
            let sql = "INSERT INTO sessions (id, project, created_ms) VALUES (?, ?, ?)";
            Ok(connection.execute(sql, (&id, project.to_string_lossy(), now_ms()))?)
        })?;
        Ok(id.into())
    }

    /// The project's session that was written to last.
    pub fn latest_session(&mut self, project: &Path) -> Result<Option<SessionId>, Error> {
        let sql = "SELECT id FROM sessions WHERE project = ? AND head NOT NULL ORDER BY head DESC LIMIT 1";
        Ok(self.session_ids(sql, &project.to_string_lossy())?.pop())
    }

    /// Up to two sessions whose id starts with `prefix`: enough to tell whether it is unique.
    pub fn sessions_starting_with(&mut self, prefix: &str) -> Result<Vec<SessionId>, Error> {
        self.session_ids("SELECT id FROM sessions WHERE id >= ?1 AND id < ?1 || '~' LIMIT 2", prefix)
    }

    pub fn salt(&mut self) -> Result<[u8; 32], Error> {
        self.with(|connection| Ok(connection.query_row("SELECT salt FROM anchor", [], |row| row.get(0))?))
    }

    /// Adds `cost` to what all runs have spent in the project today, and returns that.
    pub fn spend(&mut self, project: &Path, cost: f64) -> Result<f64, Error> {
        let sql = "INSERT INTO spending VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET cost = cost + excluded.cost RETURNING cost";
        let row = (project.to_string_lossy(), now_ms() / MS_PER_DAY, cost);
        self.with(|connection| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let total = transaction.prepare_cached(sql)?.query_row(row, |row| row.get(0))?;
            transaction.commit()?;
            Ok(total)
        })
    }

    /// Makes this the session's one writer. The kernel takes the claim back if the process dies.
    pub(crate) fn claim(&mut self, session: &SessionId) -> Result<Claim, Error> {
        let folder = self.path.with_file_name("locks");
        self.with(|_| {
            DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            let path = folder.join(session.as_str());
            let file = File::create(&path)?;
            match file.try_lock() {
                Ok(()) => Ok(Claim { path, _file: file }),
                Err(TryLockError::WouldBlock) => Err(Cause::OtherWriter(session.clone())),
                Err(TryLockError::Error(error)) => Err(error.into()),
            }
        })
    }

    fn session_ids(&mut self, sql: &str, parameter: &str) -> Result<Vec<SessionId>, Error> {
        self.with(|connection| {
            let mut statement = connection.prepare(sql)?;
            let ids = statement.query_map([parameter], |row| row.get::<_, String>(0).map(SessionId::from))?;
            Ok(ids.collect::<Result<_, _>>()?)
        })
    }

    pub(crate) fn with<T>(&mut self, work: impl FnOnce(&mut Connection) -> Result<T, Cause>) -> Result<T, Error> {
        work(&mut self.connection).map_err(|cause| Error { path: self.path.clone(), cause })
    }
}

pub(crate) struct Claim {
    path: PathBuf,
    _file: File,
}

impl Drop for Claim {
    // Removing the file could let two later runs each lock one of their own. `Log::append` would still stop the second.
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

pub(crate) fn now_ms() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis().try_into().unwrap_or(i64::MAX))
}

fn connect(path: &Path) -> Result<Connection, Cause> {
    // Only a missing file is opened here: closing a descriptor would drop the locks of this process's other sessions.
    if !path.exists() {
        DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
        match OpenOptions::new().write(true).create_new(true).mode(0o600).open(path) {
            Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => return Err(error.into()),
            _ => {}
        }
    }
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(LOCK_PATIENCE)?;
    // With a write-ahead log this survives a crash of the process, and costs no disk flush for each event.
    connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA cache_size = -512")?;
    if !pending_migrations(&connection)?.is_empty() {
        use_write_ahead_log(&connection)?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // Asked again under the lock, since another process may have got here first.
        for migration in pending_migrations(&transaction)? {
            transaction.execute_batch(migration)?;
        }
        transaction.pragma_update(None, "user_version", MIGRATIONS.len() as i64)?;
        transaction.commit()?;
    }
    Ok(connection)
}

fn pending_migrations(connection: &Connection) -> Result<&'static [&'static str], Cause> {
    let format: i64 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    usize::try_from(format).ok().and_then(|done| MIGRATIONS.get(done..)).ok_or(Cause::Newer(format))
}

/// SQLite skips the busy timeout for this switch, so processes that create the store together must retry it.
fn use_write_ahead_log(connection: &Connection) -> rusqlite::Result<()> {
    let deadline = Instant::now() + LOCK_PATIENCE;
    loop {
        match connection.pragma_update(None, "journal_mode", "WAL") {
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && Instant::now() < deadline => {
                std::thread::sleep(Duration::from_millis(fastrand::u64(1..10)));
            }
            result => return result,
        }
    }
}
