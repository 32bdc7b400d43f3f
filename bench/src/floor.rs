//! The least that any agent could do for an errand: a bare `bash -c`.

use std::process::{Command, Stdio};

use crate::Result;
use crate::process::Watch;
use crate::script::Errand;

/// The floor's name among the agents'.
pub const FLOOR: &str = "bash -c";

pub fn run<T>(errand: &Errand, watch: Watch<T>) -> Result<T> {
    let mut command = Command::new("/bin/bash");
    command.args(["-c", &errand.command]).env_clear().env("LANG", "C.UTF-8");
    match watch(command.stdin(Stdio::null()).stdout(Stdio::null()))? {
        (status, seen) if status.success() => Ok(seen),
        (status, _) => Err(format!("it ended with {status}").into()),
    }
}
