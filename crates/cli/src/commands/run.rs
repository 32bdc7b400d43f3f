//! `skiff run`.

use std::io::{self, IsTerminal, Read};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use clap::Args;
use skiff_engine::{Host, Options, Resume, Session};
use skiff_protocol::{Answer, Command, Event, Problem, Status};
use skiff_workspace::encoding;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::WeakSender;

use crate::diagnostics;
use crate::screen::{Keyboard, Progress, Stderr, Stdout};

const STDIN_BYTES: u64 = 4 << 20;
/// How long an interrupted turn gets to wind down. Its commands are ended even if Skiff leaves first.
const WIND_DOWN: Duration = Duration::from_secs(4);
const INTERRUPTED: u8 = 130;

/// Do one task: the answer goes to standard output, and progress to standard error
#[derive(Args)]
#[command(after_help = "Exit status: 0 done, 1 failed, 2 bad usage or config, 3 stopped by a limit or for want of an \
                        approval, 130 interrupted.")]
pub struct Arguments {
    /// The task. A `-` adds standard input, which is otherwise read only when there is no prompt
    prompt: Vec<String>,

    /// A command that must pass when the model is done; a failure goes back to it, three times at most
    #[arg(long, value_name = "COMMAND")]
    verify: Option<String>,

    /// Print each event as a line of JSON, as it happens
    #[arg(long)]
    json: bool,

    /// Go on with the project's latest session
    #[arg(long = "continue")]
    latest: bool,

    /// Go on with this session
    #[arg(long, value_name = "ID", conflicts_with = "latest")]
    resume: Option<String>,

    /// Let the model see one secret: its placeholder, or its name in an env file. This is audited
    #[arg(long, value_name = "SECRET")]
    reveal: Option<String>,

    #[command(flatten)]
    settings: super::Settings,
}

pub fn run(arguments: Arguments, host: &Host) -> Result<ExitCode, Problem> {
    let Arguments { prompt, verify, json, latest, resume, reveal, settings } = arguments;
    if verify.as_ref().is_some_and(|command| command.trim().is_empty()) {
        return Err(Problem::new("--verify was given an empty command, which would always pass")
            .hint("give it one, or leave it out"));
    }
    let reads_stdin = prompt.is_empty() || prompt.iter().any(|word| word == "-");
    let text = full_prompt(&prompt, reads_stdin)?;
    diagnostics::start(&host.log_folder);

    // The agent has a thread of its own, so that a full pipe or an open question here never keeps a signal from it.
    let failure = |error: io::Error| Problem::new(format!("cannot start: {error}"));
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().map_err(failure)?;
    let entered = runtime.enter();
    // With this caught, a file size limit is an error from the write and not the end of the process.
    let _file_size = signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw())).map_err(failure)?;
    let resume = resume.map(Resume::Id).or(latest.then_some(Resume::Latest));
    let session = skiff_engine::open(host, Options { overrides: settings.into(), resume, tools: Vec::new(), reveal })?;
    drop(entered);
    let _ = session.commands.blocking_send(Command::Prompt { text, verify });
    let interrupted = runtime.block_on(async { watch_signals(session.commands.downgrade()) }).map_err(failure)?;

    let code = follow(session, json, Keyboard::new(reads_stdin, interrupted));
    runtime.shutdown_background();
    Ok(code)
}

/// Shows the turn's events until it is over and all that it started has ended.
fn follow(session: Session, json: bool, keyboard: Option<Keyboard>) -> ExitCode {
    let Session { commands, mut events, .. } = session;
    let (mut stdout, mut progress) = (Stdout::default(), Progress::new(json));
    let mut status = None;
    while status.is_none()
        && let Some(event) = events.blocking_recv()
    {
        if json {
            stdout.json(&serde_json::json!(event));
        }
        progress.show(&event, &mut stdout);
        match event {
            Event::Approval(approval) => {
                if let Some(answer) = keyboard.as_ref().map_or(Some(Answer::Nobody), |keyboard| keyboard.ask(&approval))
                {
                    let _ = commands.blocking_send(Command::Answer { id: approval.id, answer });
                }
            }
            Event::Result(result) => status = Some(result.status),
            _ => {}
        }
    }
    drop(commands);
    // Ending the jobs can still bring warnings. They stay off standard output, whose last event is the result.
    while let Some(event) = events.blocking_recv() {
        progress.show(&event, &mut stdout);
    }
    stdout.finish(ExitCode::from(match status {
        Some(Status::Done) => 0,
        Some(Status::Failed) => 1,
        Some(Status::Limit | Status::NeedsApproval) => 3,
        Some(Status::Interrupted) => INTERRUPTED,
        None => {
            Stderr::new().error(&Problem::new("Skiff crashed").hint("the session is stored: go on with --continue"));
            1
        }
    }))
}

/// The first signal interrupts the turn. A second one, or a turn that does not end, leaves at once.
fn watch_signals(commands: WeakSender<Command>) -> io::Result<Arc<AtomicBool>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let interrupted = Arc::new(AtomicBool::new(false));
    let flag = interrupted.clone();
    tokio::spawn(async move {
        let mut next_signal = async || tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} };
        next_signal().await;
        flag.store(true, Ordering::Relaxed);
        if let Some(commands) = commands.upgrade() {
            let _ = commands.send(Command::Interrupt).await;
        }
        // Long enough for an open question to give the terminal back.
        tokio::time::sleep(Keyboard::REACTION).await;
        let _ = tokio::time::timeout(WIND_DOWN, next_signal()).await;
        std::process::exit(INTERRUPTED.into());
    });
    Ok(interrupted)
}

fn full_prompt(words: &[String], reads_stdin: bool) -> Result<String, Problem> {
    let no_prompt =
        || Problem::new("there is no prompt").hint("give the task as an argument: skiff run \"fix the failing test\"");
    if words.is_empty() && io::stdin().is_terminal() {
        return Err(no_prompt());
    }
    let typed = words.iter().map(String::as_str).filter(|word| *word != "-").collect::<Vec<_>>().join(" ");
    let piped = if reads_stdin { standard_input()? } else { String::new() };
    let parts: Vec<_> = [typed.trim(), piped.trim_end()].into_iter().filter(|part| !part.is_empty()).collect();
    if parts.is_empty() { Err(no_prompt()) } else { Ok(parts.join("\n\n")) }
}

fn standard_input() -> Result<String, Problem> {
    let hint = "save it to a file and name that in the prompt, so that the model can read it in parts";
    let mut bytes = Vec::new();
    let read = io::stdin().take(STDIN_BYTES + 1).read_to_end(&mut bytes);
    if read.map_err(|error| Problem::new(format!("cannot read standard input: {error}")))? as u64 > STDIN_BYTES {
        return Err(Problem::new(format!("standard input is over the limit of {} MiB", STDIN_BYTES >> 20)).hint(hint));
    }
    let (text, _) = encoding::decode(&bytes).ok_or_else(|| Problem::new("standard input is not text").hint(hint))?;
    Ok(skiff_workspace::endings::plain(&text).into())
}
