//! The one way for something to happen: masked, into the log, into the history, and out to the front end.

use std::sync::Mutex;

use skiff_policy::Vault;
use skiff_protocol::{Event, Problem, SessionId, Topic};
use skiff_store::{Log, Store};
use tokio::sync::mpsc;

use crate::history::History;
use crate::lock;
use crate::secrets::Secrets;

pub struct Journal {
    state: Mutex<(Log, History)>,
    events: mpsc::Sender<Event>,
    pub(crate) secrets: Secrets,
}

impl Journal {
    /// Picks a session up where its log ends.
    pub fn open(store: Store, session: SessionId, vault: Vault, events: mpsc::Sender<Event>) -> Result<Self, Problem> {
        let mut history = History::default();
        let log = Log::open(store, session, |event| history.apply(event))?;
        Ok(Self { state: Mutex::new((log, history)), events, secrets: Secrets::new(vault) })
    }

    pub fn session(&self) -> SessionId {
        lock(&self.state).0.session().clone()
    }

    /// Waits for a front end that has fallen behind. If the log fails, the event has not happened.
    pub async fn record(&self, mut event: Event) -> Result<(), Problem> {
        self.secrets.mask_event(&mut event);
        // The place in the queue is taken first, so that dropping this future cannot log an event and not show it.
        let place = self.events.reserve().await;
        if event.is_logged() {
            let (log, history) = &mut *lock(&self.state);
            log.append(&event)?;
            history.apply(&event);
        }
        if let Ok(place) = place {
            place.send(event);
        }
        Ok(())
    }

    /// For what the user must see even if it cannot be logged.
    pub async fn announce(&self, mut event: Event) {
        if self.record(event.clone()).await.is_err() {
            self.secrets.mask_event(&mut event);
            let _ = self.events.send(event).await;
        }
    }

    /// Tells the model something, in Skiff's name.
    pub(crate) async fn note(&self, topic: Topic, text: &str) -> Result<(), Problem> {
        self.record(Event::Note { topic, text: format!("[Skiff] {text}") }).await
    }

    pub(crate) fn with_store<T>(
        &self,
        work: impl FnOnce(&mut Store) -> Result<T, skiff_store::Error>,
    ) -> Result<T, Problem> {
        Ok(work(lock(&self.state).0.store())?)
    }

    pub(crate) fn history(&self) -> History {
        lock(&self.state).1.clone()
    }
}
