//! The model's view of the log.
//!
//! After any sequence of events the history is one that providers accept, and it extends each history that was sent
//! before it, unless a rewrite came between.

use std::collections::HashMap;
use std::sync::Arc;

use skiff_protocol::{Dropped, Event, Message, Part, Reply, Task, ToolOutcome, ToolResult, ToolSpec, Topic};

const NOT_RUN: &str = "Not run: the turn ended first.";
const OUTCOME_UNKNOWN: &str =
    "Outcome unknown: Skiff stopped while this ran. Check what it did before running it again.";
/// Stands where providers need the model to have said something.
const NO_REPLY: &str = "(no reply)";
const IMAGE_DROPPED: &str = "\n[The image was left out, since the model did not take it.]";

/// Cheap to clone.
#[derive(Debug, Clone, Default)]
pub(crate) struct History {
    pub(crate) preamble: Option<Arc<(String, Vec<ToolSpec>)>>,
    pub(crate) messages: Arc<Vec<Message>>,
    pub(crate) tasks: Arc<Vec<Task>>,
    /// The model and endpoint that the opaque parts in `messages` belong to.
    pub(crate) origin: Option<(String, String)>,
    last_notes: HashMap<Topic, Arc<str>>,
}

impl History {
    pub(crate) fn apply(&mut self, event: &Event) {
        match event {
            Event::Preamble { system, tools } => self.preamble = Some(Arc::new((system.clone(), tools.clone()))),
            Event::Prompt { text } => {
                // The last message may have been sent already, so the prompt cannot join it.
                if matches!(self.messages.last(), Some(Message::User { .. })) {
                    self.push(Message::Assistant { parts: vec![Part::Text { text: NO_REPLY.into() }] });
                }
                self.tell(text);
            }
            Event::Note { topic, text } => {
                self.last_notes.insert(*topic, text.as_str().into());
                self.tell(text);
            }
            Event::Reply(reply) => self.add_reply(reply),
            Event::ToolStart { call_id, .. } => {
                self.update_result(call_id, |result| result.text = OUTCOME_UNKNOWN.into())
            }
            Event::ToolResult(done) => self.update_result(&done.call_id, |result| *result = done.clone()),
            Event::Tasks { tasks } => self.tasks = Arc::new(tasks.clone()),
            Event::Rewrite { dropped, .. } => self.rewrite(*dropped),
            _ => {}
        }
    }

    pub(crate) fn last_note(&self, topic: Topic) -> Option<&str> {
        self.last_notes.get(&topic).map(|text| &**text)
    }

    /// Whether a rewrite that drops this would change anything.
    pub(crate) fn holds(&self, dropped: Dropped) -> bool {
        self.messages.iter().any(|message| match message {
            Message::User { results, .. } => {
                dropped == Dropped::Images && results.iter().any(|result| result.image.is_some())
            }
            Message::Assistant { parts } => {
                let is_opaque =
                    |part: &Part| part.as_text().is_none() && part.as_call().is_none_or(|call| !call.opaque.is_null());
                dropped == Dropped::Reasoning && parts.iter().any(is_opaque)
            }
        })
    }

    pub(crate) fn ends_with_image(&self) -> bool {
        matches!(self.messages.last(), Some(Message::User { results, .. }) if results.iter().any(|result| result.image.is_some()))
    }

    fn push(&mut self, message: Message) {
        Arc::make_mut(&mut self.messages).push(message);
    }

    fn tell(&mut self, text: &str) {
        match Arc::make_mut(&mut self.messages).last_mut() {
            Some(Message::User { texts, .. }) => texts.push(text.into()),
            _ => self.push(Message::User { results: Vec::new(), texts: vec![text.into()] }),
        }
    }

    fn add_reply(&mut self, reply: &Reply) {
        self.origin = Some((reply.model.clone(), reply.endpoint.clone()));
        let mut parts = reply.parts.clone();
        if reply.calls().next().is_none() && reply.text().trim().is_empty() {
            parts.push(Part::Text { text: NO_REPLY.into() });
        }
        self.push(Message::Assistant { parts });
        // Each call has its result from the start, so that no crash or interruption can leave one without.
        let pending = reply.calls().map(|call| ToolResult {
            call_id: call.id.clone(),
            tool: call.name.clone(),
            outcome: ToolOutcome::Interrupted,
            text: NOT_RUN.into(),
            image: None,
        });
        let results: Vec<_> = pending.collect();
        if !results.is_empty() {
            self.push(Message::User { results, texts: Vec::new() });
        }
    }

    fn update_result(&mut self, call_id: &str, update: impl FnOnce(&mut ToolResult)) {
        if let Some(Message::User { results, .. }) = Arc::make_mut(&mut self.messages).last_mut() {
            results.iter_mut().find(|result| result.call_id == call_id).map(update);
        }
    }

    fn rewrite(&mut self, dropped: Dropped) {
        self.origin = None;
        for message in Arc::make_mut(&mut self.messages) {
            match message {
                Message::Assistant { parts } => parts.retain_mut(|part| {
                    if let Part::Call(call) = part {
                        call.opaque.take();
                    }
                    !matches!(part, Part::Reasoning { .. })
                }),
                Message::User { results, .. } if dropped == Dropped::Images => {
                    for result in results.iter_mut().filter(|result| result.image.is_some()) {
                        result.image = None;
                        result.text.push_str(IMAGE_DROPPED);
                    }
                }
                Message::User { .. } => {}
            }
        }
    }
}
