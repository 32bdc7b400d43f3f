//! Puts questions to the user, one at a time, and remembers those that nobody could answer.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use skiff_protocol::{Answer, Approval, ApprovalId, Event, Problem, ToolOutcome, text};
use tokio::sync::oneshot;

use super::{Passage, not_run};
use crate::context::Context;
use crate::lock;
use crate::tool::Output;

const MOST_SUGGESTED_RULES: usize = 20;

#[derive(Default)]
pub(super) struct Desk {
    last_id: AtomicU64,
    turn_to_ask: tokio::sync::Mutex<()>,
    waiting: Mutex<Option<(ApprovalId, oneshot::Sender<Answer>)>>,
}

impl Desk {
    pub(super) fn next_id(&self) -> ApprovalId {
        ApprovalId(self.last_id.fetch_add(1, Ordering::Relaxed) + 1)
    }

    /// An answer to any question but the open one is ignored.
    pub(super) fn answer(&self, id: ApprovalId, answer: Answer) {
        if let Some((_, asker)) = lock(&self.waiting).take_if(|(open, _)| *open == id) {
            let _ = asker.send(answer);
        }
    }

    /// Returns what to tell the model, unless the action was approved.
    pub(super) async fn ask(
        &self,
        approval: Approval,
        context: &Context,
        passage: &Passage,
    ) -> Result<Option<Output>, Problem> {
        let _turn = self.turn_to_ask.lock().await;
        if passage.cancel.is_cancelled() {
            return Ok(Some(not_run()));
        }
        let (sender, receiver) = oneshot::channel();
        *lock(&self.waiting) = Some((approval.id, sender));
        context.journal.record(Event::Approval(approval.clone())).await?;
        let Some(Ok(answer)) = passage.cancel.run_until_cancelled(receiver).await else { return Ok(Some(not_run())) };
        context.journal.record(Event::Answered { id: approval.id, answer }).await?;
        let refusal = match answer {
            Answer::Yes => return Ok(None),
            Answer::Session => {
                lock(&context.policy).grant(&approval.rules);
                return Ok(None);
            }
            Answer::Nobody => {
                passage.unanswered.add(&approval);
                format!("Refused: {}, and nobody is here to approve it. Go on without it.", approval.reason)
            }
            _ => "Refused by the user. Go on without it, or ask what they would like instead.".into(),
        };
        Ok(Some(Output::new(ToolOutcome::Refused, refusal)))
    }
}

/// The approvals of a turn that nobody could give.
#[derive(Default)]
pub(crate) struct Unanswered(Mutex<Tally>);

#[derive(Default)]
struct Tally {
    count: usize,
    rules: Vec<String>,
    /// Why one of them asks whatever is allowed.
    insistence: Option<String>,
}

impl Unanswered {
    fn add(&self, approval: &Approval) {
        let mut tally = lock(&self.0);
        tally.count += 1;
        if approval.rules.is_empty() {
            tally.insistence.get_or_insert_with(|| approval.reason.clone());
        }
        for rule in &approval.rules {
            if tally.rules.len() < MOST_SUGGESTED_RULES && !tally.rules.contains(rule) {
                tally.rules.push(rule.clone());
            }
        }
    }

    /// What to tell the user, if there were any.
    pub(crate) fn problem(&self) -> Option<Problem> {
        let tally = lock(&self.0);
        let flags: Vec<_> = tally.rules.iter().map(|rule| format!("--allow {}", text::shell_word(rule))).collect();
        let allow = (!flags.is_empty()).then(|| format!("run again with {}", flags.join(" ")));
        let attend = tally
            .insistence
            .as_ref()
            .map(|reason| format!("{reason}, which no --allow changes: approve that on a terminal"));
        let problem =
            Problem::new(format!("{} needed an approval that nobody could give", text::count(tally.count, "action")));
        (tally.count > 0).then(|| problem.hint(allow.into_iter().chain(attend).collect::<Vec<_>>().join("; ")))
    }
}
