//! The `skiff` command.

mod commands;
mod diagnostics;
mod screen;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use skiff_engine::Host;
use skiff_protocol::Problem;

/// Bad usage or config: nothing was sent.
const USAGE: u8 = 2;

/// A coding agent for the terminal.
#[derive(Parser)]
#[command(name = "skiff", version, args_override_self = true, max_term_width = 100)]
#[command(after_help = "Example:\n  skiff run --mode auto --verify \"cargo test\" \"fix the failing test\"")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(commands::run::Arguments),
    Config(commands::config::Arguments),
    Trust(commands::trust::Arguments),
    Rules(commands::rules::Arguments),
    Audit(commands::audit::Arguments),
}

fn main() -> ExitCode {
    let command = Cli::parse().command;
    let outcome = Host::new(".".as_ref(), std::env::vars_os()).and_then(|host| match command {
        Command::Run(arguments) => commands::run::run(arguments, &host),
        Command::Config(arguments) => commands::config::run(arguments, &host),
        Command::Trust(arguments) => commands::trust::run(arguments, &host),
        Command::Rules(arguments) => commands::rules::run(arguments, &host),
        Command::Audit(arguments) => commands::audit::run(arguments, &host),
    });
    outcome.unwrap_or_else(|problem: Problem| {
        screen::Stderr::new().error(&problem);
        USAGE.into()
    })
}
