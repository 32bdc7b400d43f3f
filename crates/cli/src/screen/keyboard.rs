//! Asks for an approval on the terminal, and takes one key for an answer.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex, Termios};
use skiff_protocol::{Answer, Approval};

use super::{Stderr, Style};

pub struct Keyboard {
    terminal: File,
    interrupted: Arc<AtomicBool>,
}

impl Keyboard {
    /// How long an open question may take to notice an interrupt.
    pub const REACTION: Duration = Duration::from_millis(250);

    /// `None` if nobody is there to see a question and answer it. Input that was piped in as the prompt does not count
    /// against that.
    pub fn new(stdin_was_the_prompt: bool, interrupted: Arc<AtomicBool>) -> Option<Self> {
        let is_attended = io::stderr().is_terminal() && (stdin_was_the_prompt || io::stdin().is_terminal());
        Some(Self { terminal: is_attended.then(|| File::open("/dev/tty"))?.ok()?, interrupted })
    }

    /// `None` if the turn was interrupted instead.
    pub fn ask(&self, approval: &Approval) -> Option<Answer> {
        let Ok(_single_keys) = SingleKeys::start(&self.terminal) else { return Some(Answer::Nobody) };
        let stderr = Stderr::new();
        show(approval, stderr);
        let answer = self.read_answer(!approval.rules.is_empty());
        let said = match answer {
            Some(Answer::Yes) => "yes",
            Some(Answer::Session) => "yes, for this run",
            Some(_) => "no",
            None => "",
        };
        stderr.line(Style::Plain, said);
        answer
    }

    fn read_answer(&self, can_remember: bool) -> Option<Answer> {
        let mut keys = [0; 256];
        while !self.interrupted.load(Ordering::Relaxed) {
            // Several keys at once are a paste or an escape sequence, and no answer.
            match (&self.terminal)
                .read(&mut keys)
                .map(|count| keys[..count].to_ascii_lowercase())
                .as_deref()
                .map(|keys| keys.trim_ascii_end())
            {
                Ok(b"y") => return Some(Answer::Yes),
                Ok(b"a") if can_remember => return Some(Answer::Session),
                Ok(b"n" | b"\x1b" | b"\x04") => return Some(Answer::No),
                _ if termios::tcgetattr(&self.terminal).is_err() => return Some(Answer::Nobody),
                _ => {}
            }
        }
        None
    }
}

fn show(approval: &Approval, stderr: Stderr) {
    stderr.print(&[(Style::Yellow, "? "), (Style::Bold, &approval.tool), (Style::Plain, " ")]);
    stderr.line(Style::Plain, &approval.summary.trim_end().replace('\n', "\n  │ "));
    for line in approval.diff.iter().flat_map(|diff| diff.lines()) {
        let style = match line.chars().next() {
            Some('+') => Style::Green,
            Some('-') => Style::Red,
            _ => Style::Dim,
        };
        stderr.line(style, &format!("  {line}"));
    }
    if let Some(purpose) = &approval.purpose {
        stderr.line(Style::Dim, &format!("  The model says: {}", super::progress::one_line(purpose)));
    }
    stderr.line(Style::Dim, &format!("  Asking because {}.", approval.reason));
    let remember = match &approval.rules[..] {
        [] => String::new(),
        rules => format!(", [a]llow {} for this run", super::progress::one_line(&rules.join(" "))),
    };
    stderr.print(&[(Style::Bold, &format!("  Allow? [y]es, [n]o{remember}: "))]);
}

/// While this lives, keys arrive one by one and unechoed, and a read gives up after a tenth of a second.
struct SingleKeys<'a> {
    terminal: &'a File,
    before: Termios,
}

impl<'a> SingleKeys<'a> {
    /// Discards what was typed ahead, which was not meant for this question.
    fn start(terminal: &'a File) -> io::Result<Self> {
        let before = termios::tcgetattr(terminal)?;
        let mut modes = before.clone();
        modes.local_modes.remove(LocalModes::ICANON | LocalModes::ECHO);
        (modes.special_codes[SpecialCodeIndex::VMIN], modes.special_codes[SpecialCodeIndex::VTIME]) = (0, 1);
        termios::tcsetattr(terminal, OptionalActions::Flush, &modes)?;
        Ok(Self { terminal, before })
    }
}

impl Drop for SingleKeys<'_> {
    fn drop(&mut self) {
        let _ = termios::tcsetattr(self.terminal, OptionalActions::Flush, &self.before);
    }
}
