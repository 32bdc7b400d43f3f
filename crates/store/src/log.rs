//! Appends to one session and reads it back.

use rusqlite::TransactionBehavior;
use skiff_protocol::{Event, SessionId};

use crate::database::{Claim, Store, now_ms};
use crate::error::{Cause, Error};

/// The writing end of one session.
pub struct Log {
    store: Store,
    session: SessionId,
    head: Option<i64>,
    _claim: Claim,
}

impl Log {
    /// Opens a session, handing `replay` each event on the path to its head, oldest first.
    pub fn open(mut store: Store, session: SessionId, mut replay: impl FnMut(&Event)) -> Result<Self, Error> {
        let claim = store.claim(&session)?;
        let head = store.with(|connection| {
            let head: Option<i64> =
                connection.query_row("SELECT head FROM sessions WHERE id = ?", [session.as_str()], |row| row.get(0))?;
            if head.is_some() {
                let mut path = connection.prepare(
                    "WITH RECURSIVE path (id) AS (VALUES (?) UNION SELECT parent FROM events JOIN path USING (id))
                     SELECT body FROM events WHERE id IN path ORDER BY id",
                )?;
                for body in path.query_map([head], |row| row.get::<_, String>(0))? {
                    replay(&serde_json::from_str(&body?)?);
                }
            }
            Ok(head)
        })?;
        Ok(Self { store, session, head, _claim: claim })
    }

    pub fn store(&mut self) -> &mut Store {
        &mut self.store
    }

    pub fn session(&self) -> &SessionId {
        &self.session
    }

    /// Adds `event` as a child of the head. Once this returns, the event survives a crash of the process.
    pub fn append(&mut self, event: &Event) -> Result<(), Error> {
        let id = self.store.with(|connection| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let id = transaction
                .prepare_cached("INSERT INTO events (session, parent, at_ms, body) VALUES (?, ?, ?, ?)")?
                .insert((self.session.as_str(), self.head, now_ms(), serde_json::to_string(event)?))?;
            let moved = transaction
                .prepare_cached("UPDATE sessions SET head = ? WHERE id = ? AND head IS ?")?
                .execute((id, self.session.as_str(), self.head))?;
            if moved == 0 {
                return Err(Cause::OtherWriter(self.session.clone()));
            }
            transaction.commit()?;
            Ok(id)
        })?;
        self.head = Some(id);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use skiff_protocol::Problem;

    use super::*;

    fn prompt(text: &str) -> Event {
        Event::Prompt { text: text.into() }
    }

    fn open(path: &Path, session: &SessionId) -> (Log, Vec<Event>) {
        let mut events = Vec::new();
        let log = Log::open(Store::open(path).unwrap(), session.clone(), |event| events.push(event.clone())).unwrap();
        (log, events)
    }

    fn create(path: &Path) -> SessionId {
        Store::open(path).unwrap().create_session(Path::new("/project")).unwrap()
    }

    #[test]
    fn sessions_written_side_by_side_each_read_back_in_order() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new/skiff.db");
        let events: Vec<_> = (0..20).map(|n| prompt(&n.to_string())).collect();
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    let session = create(&path);
                    let (mut log, _) = open(&path, &session);
                    events.iter().for_each(|event| log.append(event).unwrap());
                    drop(log);
                    assert_eq!(open(&path, &session).1, events);
                });
            }
        });
    }

    #[test]
    fn a_session_has_one_writer_and_it_is_the_first() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("skiff.db");
        let session = create(&path);
        let (mut first, _) = open(&path, &session);
        let second = Log::open(Store::open(&path).unwrap(), session.clone(), |_| {});
        assert!(second.err().unwrap().to_string().contains("in use by another run"));
        first.append(&prompt("first")).unwrap();
        drop(first);
        assert_eq!(open(&path, &session).1, [prompt("first")]);
    }

    #[test]
    fn a_newer_or_damaged_store_is_refused_untouched() {
        let folder = tempfile::tempdir().unwrap();
        let (newer, damaged) = (folder.path().join("newer.db"), folder.path().join("damaged.db"));
        rusqlite::Connection::open(&newer).unwrap().pragma_update(None, "user_version", 99).unwrap();
        std::fs::write(&damaged, "not a database ".repeat(100)).unwrap();
        for (path, hint) in [(newer, "upgrade Skiff"), (damaged, "it is damaged")] {
            let before = std::fs::read(&path).unwrap();
            let problem = Problem::from(Store::open(&path).err().unwrap());
            assert!(problem.to_string().contains(hint), "{problem}");
            assert_eq!(std::fs::read(&path).unwrap(), before);
        }
    }
}
