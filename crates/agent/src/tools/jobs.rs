//! `Jobs`: the commands that run in the background.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use skiff_protocol::ToolSpec;

use crate::arguments;
use crate::context::Context;
use crate::tool::{Action, Fallible, Input, Output, Tool, Work};

const LONGEST_WAIT: Duration = Duration::from_secs(600);

pub(super) struct Jobs;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Arguments {
    id: Option<u32>,
    wait_ms: u64,
    kill: bool,
}

impl Tool for Jobs {
    fn spec(&self) -> ToolSpec {
        super::spec(
            "Jobs",
            "List background jobs, or get one's new output, after waiting for its end or killing it. All jobs end with the session.",
            &[],
            json!({ "id": { "type": "integer" }, "wait_ms": { "type": "integer" }, "kill": { "type": "boolean" } }),
        )
    }

    fn declare(&self, input: Input, context: &Arc<Context>) -> Fallible<Action> {
        let Arguments { id, wait_ms, kill } = arguments::parse(input)?;
        if id.is_none() && (kill || wait_ms > 0) {
            return Err(format!("Not run: `id` must say which job.\n{}", context.shell.list_jobs()));
        }
        let summary = id.map_or("list".into(), |id| format!("{} {id}", if kill { "kill" } else { "read" }));
        let context = context.clone();
        let work = async move {
            let Some(id) = id else { return Ok(Output::done(context.shell.list_jobs())) };
            let job = context.shell.job(id)?;
            if kill {
                job.process.kill().await;
            }
            let _ = tokio::time::timeout(Duration::from_millis(wait_ms).min(LONGEST_WAIT), job.process.ended()).await;
            Ok(context.shell.read_job(id, &job))
        };
        // No effects: it reaches only what the agent was already allowed to start.
        Ok(Action { summary, effects: Vec::new(), work: Work::Task(Box::pin(work)) })
    }
}
