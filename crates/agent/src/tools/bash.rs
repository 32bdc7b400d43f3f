//! `Bash`: one shell command.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use skiff_policy::{Effect, Script, Vault};
use skiff_protocol::ToolSpec;

use crate::arguments;
use crate::context::Context;
use crate::shell::{Ending, Run};
use crate::tool::{Action, Fallible, Input, Tool, Work};

const LONGEST_TIMEOUT: Duration = Duration::from_secs(3600);

pub(super) struct Bash;

#[derive(Deserialize)]
struct Arguments {
    command: String,
    description: Option<String>,
    timeout: Option<u64>,
    #[serde(default)]
    run_in_background: bool,
    #[serde(default)]
    network: bool,
}

impl Tool for Bash {
    fn spec(&self) -> ToolSpec {
        super::spec(
            "Bash",
            "Run a command in a sandbox, with no network, stdin or terminal. cd lasts between calls; variables do not. Long output is cut, \
             and a slow command moves to the background.",
            &["command"],
            json!({
                "command": { "type": "string" },
                "description": { "type": "string", "description": "Its purpose, for the user" },
                "timeout": { "type": "integer", "description": "Kill it after this many ms" },
                "run_in_background": { "type": "boolean" },
                "network": { "type": "boolean", "description": "It needs the internet" },
            }),
        )
    }

    fn declare(&self, input: Input, context: &Arc<Context>) -> Fallible<Action> {
        let Arguments { command, description, timeout, run_in_background, network } = arguments::parse(input)?;
        if command.trim().is_empty() || command.contains('\0') {
            return Err("Not run: `command` is empty or holds a NUL character.".into());
        }
        if let Some(placeholder) = Vault::placeholders(&command).next() {
            return Err(format!(
                "Not run: a command would get {placeholder} as it stands. Only Edit and Write put a secret's value back."
            ));
        }
        let folder = context.shell.folder()?;
        let script = Script::parse(&command, &folder, context.places.home.as_deref());
        let timeout = timeout.filter(|ms| *ms > 0).map(|ms| Duration::from_millis(ms).min(LONGEST_TIMEOUT));
        let ending = if run_in_background { Ending::Background(timeout) } else { Ending::Foreground(timeout) };
        let run = Run { command: command.clone(), folder, purpose: description, network, ending };
        Ok(Action { summary: command, effects: vec![Effect::Run { script, network }], work: Work::Command(run) })
    }
}
