//! The one gate. Every call is validated, declares its effects, is judged, is approved if need be, is logged, runs, and
//! has its output capped. No tool can be reached any other way.

mod approval;

use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use skiff_policy::{Effect, Target, Verdict};
use skiff_protocol::{Answer, Approval, ApprovalId, Event, Problem, ToolCall, ToolOutcome, ToolResult};
use skiff_workspace::{diff, endings, file, paths};
use tokio_util::sync::CancellationToken;

use crate::changes::Changes;
use crate::context::Context;
use crate::seen::hash;
use crate::shell::Run;
use crate::tool::{Action, CRASHED, Fallible, FileChange, Output, Proposal, Work, off_thread};
use crate::{Toolbox, lock, repetition};
use approval::Desk;
pub(crate) use approval::Unanswered;

const MOST_SIDE_BY_SIDE: usize = 8;
/// Room for the remarks that tools add to output that already fills the limit.
const REMARK_BYTES: usize = 1000;

pub(crate) struct Gate {
    pub(crate) toolbox: Toolbox,
    context: Arc<Context>,
    desk: Desk,
}

/// What the calls of one turn share.
pub(crate) struct Passage {
    pub(crate) cancel: CancellationToken,
    pub(crate) changes: Changes,
    pub(crate) unanswered: Unanswered,
}

/// A call after validation.
struct Declared<'a> {
    call: &'a ToolCall,
    tool: String,
    action: Fallible<Action>,
}

/// Work that has been worked out as far as it can be without changing anything.
enum Ready {
    Task(BoxFuture<'static, Fallible<Output>>),
    Command(Run),
    Write(FileChange),
}

impl Gate {
    pub(crate) fn new(toolbox: Toolbox, context: Arc<Context>) -> Self {
        Self { toolbox, context, desk: Desk::default() }
    }

    pub(crate) fn answer(&self, id: ApprovalId, answer: Answer) {
        self.desk.answer(id, answer);
    }

    /// Takes one reply's calls through: neighbouring reads side by side, and everything else alone and in order.
    ///
    /// Returns a hash of the calls and their results. Only a failure of the log is an error.
    pub(crate) async fn step(&self, calls: &[ToolCall], passage: &Passage) -> Result<u64, Problem> {
        let (mut hashes, mut reads) = (Vec::new(), Vec::new());
        for call in calls {
            // Declared only now, since an earlier change may have moved a link or the shell's folder.
            let (tool, action) = self.toolbox.declare(call, &self.context);
            let only_reads = action
                .as_ref()
                .is_ok_and(|action| !action.effects.is_empty() && action.effects.iter().all(Effect::only_reads));
            let pass = self.pass(Declared { call, tool, action }, passage);
            if only_reads {
                reads.push(pass);
            } else {
                hashes.extend(side_by_side(std::mem::take(&mut reads)).await?);
                hashes.push(pass.await?);
            }
        }
        hashes.extend(side_by_side(reads).await?);
        lock(&self.context.seen).end_step();
        Ok(hash(hashes))
    }

    async fn pass(&self, declared: Declared<'_>, passage: &Passage) -> Result<u64, Problem> {
        let Declared { call, tool, action } = declared;
        let started = Instant::now();
        let output = match action {
            _ if passage.cancel.is_cancelled() => not_run(),
            Ok(action) => self.admit(call, &tool, action, passage).await?,
            Err(fault) => Output::failed(fault),
        };
        let text = output.render(self.context.output_bytes + REMARK_BYTES);
        let known_tool = self.toolbox.names().find(|name| *name == tool);
        tracing::info!(tool = known_tool, outcome = ?output.outcome, bytes = text.len(), ms = started.elapsed().as_millis() as u64, "call");
        let fingerprint = repetition::fingerprint(call, &output);
        let result = ToolResult { call_id: call.id.clone(), tool, outcome: output.outcome, text, image: output.image };
        self.context.journal.record(Event::ToolResult(result)).await?;
        Ok(fingerprint)
    }

    async fn admit(&self, call: &ToolCall, tool: &str, action: Action, passage: &Passage) -> Result<Output, Problem> {
        let Action { summary, effects, work } = action;
        let verdict = lock(&self.context.policy).judge(tool, &effects, &locate);
        if let Verdict::Deny { reason } = verdict {
            return Ok(Output::new(ToolOutcome::Refused, format!("Refused: {reason}.")));
        }
        let ready = match work {
            Work::Change(propose) => match off_thread(propose).await {
                Ok(Proposal::Change(change)) => Ready::Write(change),
                Ok(Proposal::Unchanged(report)) => return Ok(Output::done(report)),
                Err(fault) => return Ok(Output::failed(fault)),
            },
            Work::Task(task) => Ready::Task(task),
            Work::Command(run) => Ready::Command(run),
        };
        if let Verdict::Ask { reason, rules } = verdict {
            let (purpose, diff) = ready.details();
            let (call_id, tool, summary) = (call.id.clone(), tool.into(), summary.clone());
            let approval = Approval { id: self.desk.next_id(), call_id, tool, summary, purpose, diff, reason, rules };
            if let Some(refusal) = self.desk.ask(approval, &self.context, passage).await? {
                return Ok(refusal);
            }
        }
        if !matches!(ready, Ready::Write(_)) && !effects.iter().all(Effect::only_reads) {
            passage.cancel.run_until_cancelled(passage.changes.prepare()).await;
        }
        if passage.cancel.is_cancelled() {
            return Ok(not_run());
        }
        self.context.journal.record(Event::ToolStart { call_id: call.id.clone(), tool: tool.into(), summary }).await?;
        let run = AssertUnwindSafe(self.run(ready, passage)).catch_unwind();
        Ok(run.await.unwrap_or_else(|_| Err(CRASHED.into())).unwrap_or_else(Output::failed))
    }

    async fn run(&self, ready: Ready, passage: &Passage) -> Fallible<Output> {
        match ready {
            Ready::Task(task) => {
                let interrupted = || Ok(Output::new(ToolOutcome::Interrupted, "Interrupted by the user."));
                passage.cancel.run_until_cancelled(task).await.unwrap_or_else(interrupted)
            }
            Ready::Command(run) => self.context.shell.run(run, &passage.cancel).await,
            Ready::Write(change) => self.write(change, passage),
        }
    }

    /// Never interrupted, so that no file is left half written.
    fn write(&self, change: FileChange, passage: &Passage) -> Fallible<Output> {
        let FileChange { path, before, after, edit, report } = change;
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

impl Ready {
    /// The purpose and the diff that an approval shows.
    fn details(&self) -> (Option<String>, Option<String>) {
        match self {
            Self::Command(run) => (run.purpose.clone(), None),
            Self::Task(_) => (None, None),
            Self::Write(change) => {
                let before = change.before.as_ref().map_or("", |before| &before.text);
                (None, Some(diff::unified(&endings::plain(before), &endings::plain(&change.after.text))))
            }
        }
    }
}

async fn side_by_side(passes: Vec<impl Future<Output = Result<u64, Problem>>>) -> Result<Vec<u64>, Problem> {
    stream::iter(passes).buffered(MOST_SIDE_BY_SIDE).try_collect().await
}

fn not_run() -> Output {
    Output::new(ToolOutcome::Interrupted, "Not run: the user interrupted the turn.")
}

fn locate(path: &Path) -> Target {
    let named = paths::tidy(path);
    Target { real: paths::real(path).unwrap_or_else(|_| named.clone()), named }
}
