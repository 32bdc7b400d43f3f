//! A tool that the program which embeds Skiff brings along.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use skiff_policy::Effect;
use skiff_protocol::ToolSpec;

use crate::context::Context;
use crate::tool::{Action, Fallible, Input, Output, Tool, Work};

#[derive(Clone)]
pub struct Custom {
    pub spec: ToolSpec,
    pub is_read_only: bool,
    /// Gives the text for the model, as a result or as an error.
    pub run: Arc<dyn Fn(Value) -> BoxFuture<'static, Result<String, String>> + Send + Sync>,
}

impl Tool for Custom {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    fn declare(&self, input: Input, _: &Arc<Context>) -> Fallible<Action> {
        let (summary, run) = (json!(input).to_string(), self.run.clone());
        let work = Work::Task(Box::pin(async move { run(input.into()).await.map(Output::done) }));
        Ok(Action { summary, effects: vec![if self.is_read_only { Effect::Look } else { Effect::Act }], work })
    }
}
