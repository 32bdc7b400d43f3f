//! `skiff audit`.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::process::ExitCode;

use clap::{Args, Subcommand};
use serde_json::Value;
use skiff_engine::{Host, oversight};
use skiff_protocol::{Problem, text};

use crate::screen::{Stderr, Stdout, one_line};

/// Show the latest records of the audit log
#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,

    /// How many records to show
    #[arg(long, value_name = "N", default_value_t = 50)]
    last: usize,

    /// Print one JSON array
    #[arg(long)]
    json: bool,
}

#[derive(Subcommand)]
enum Action {
    /// Check that no record was changed, removed or cut off; exit 1 if one was
    Verify,
}

pub fn run(arguments: Arguments, host: &Host) -> Result<ExitCode, Problem> {
    let mut stdout = Stdout::default();
    match arguments.action {
        Some(Action::Verify) => match oversight::verify_audit(host) {
            Ok(records) => {
                stdout.write(&format!("The audit log is whole: {}.\n", text::count(records as usize, "record")))
            }
            Err(problem) => {
                Stderr::new().error(&problem);
                return Ok(ExitCode::FAILURE);
            }
        },
        None if arguments.json => stdout.json(&latest(host, arguments.last)?.into_iter().collect()),
        None => stdout.write(&text::inert(&latest(host, arguments.last)?.iter().map(line).collect::<String>())),
    }
    Ok(stdout.finish(ExitCode::SUCCESS))
}

fn latest(host: &Host, count: usize) -> Result<VecDeque<Value>, Problem> {
    let path = oversight::audit_path(host)?;
    let unreadable = |error: io::Error| Problem::new(format!("cannot read {}: {error}", path.display()));
    let mut lines = VecDeque::new();
    match File::open(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        file => {
            for line in BufReader::new(file.map_err(unreadable)?).split(b'\n') {
                lines.push_back(line.map_err(unreadable)?);
                lines.drain(..lines.len().saturating_sub(count));
            }
        }
    }
    let damaged = |_| {
        Problem::new(format!("{} has a line that is no record", path.display())).hint("`skiff audit verify` says which")
    };
    lines.iter().map(|line| serde_json::from_slice(line).map_err(damaged)).collect()
}

fn line(record: &Value) -> String {
    let field = |name: &str| one_line(record[name].as_str().unwrap_or_default());
    let ending = record["exit_status"].as_i64().map_or_else(|| field("outcome"), |status| format!("exit {status}"));
    let (time, user, tool, summary) = (field("time"), field("user"), field("tool"), field("summary"));
    format!("{}Z {user} {tool} {summary} · {}: {} · {ending}\n", text::head(&time, 19), field("decision"), field("by"))
}
