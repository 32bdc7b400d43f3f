//! Everything that reaches the terminal. Text from a model, a file or a provider is made inert on its way.

mod keyboard;
mod progress;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

pub use keyboard::Keyboard;
pub use progress::{Progress, one_line};
use serde_json::Value;
use skiff_protocol::{Problem, text};

#[derive(Default)]
pub struct Stdout {
    failure: Option<io::Error>,
}

impl Stdout {
    /// After a failure the rest is dropped, and the work goes on.
    pub fn write(&mut self, text: &str) {
        if self.failure.is_none() {
            let mut stdout = io::stdout().lock();
            self.failure = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()).err();
        }
    }

    /// One line. Beyond what JSON requires, it escapes the characters that terminals or line splitters act on.
    pub fn json(&mut self, value: &Value) {
        let mut line = String::new();
        for c in value.to_string().chars() {
            match c {
                '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' => line += &format!("\\u{:04x}", u32::from(c)),
                _ => line.push(c),
            }
        }
        line.push('\n');
        self.write(&line);
    }

    /// A reader that has left is no error, but an answer lost to a full disk is.
    pub fn finish(self, code: ExitCode) -> ExitCode {
        let Some(error) = self.failure.filter(|error| error.kind() != io::ErrorKind::BrokenPipe) else { return code };
        Stderr::new().error(&Problem::new(format!("cannot write to standard output: {error}")));
        ExitCode::FAILURE
    }
}

#[derive(Clone, Copy)]
pub struct Stderr {
    has_colour: bool,
}

#[derive(Clone, Copy)]
enum Style {
    Plain = 0,
    Bold = 1,
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
}

impl Stderr {
    pub fn new() -> Self {
        let is_unwanted = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let is_dumb = std::env::var_os("TERM").is_none_or(|name| name == "dumb");
        Self { has_colour: io::stderr().is_terminal() && !is_unwanted && !is_dumb }
    }

    pub fn error(self, problem: &Problem) {
        self.print(&[(Style::Red, "error: "), (Style::Plain, &format!("{problem}\n"))]);
    }

    pub fn warning(self, problem: &Problem) {
        self.print(&[(Style::Yellow, "warning: "), (Style::Plain, &format!("{problem}\n"))]);
    }

    fn line(self, style: Style, text: &str) {
        self.print(&[(style, text), (Style::Plain, "\n")]);
    }

    fn print(self, pieces: &[(Style, &str)]) {
        let paint = |(style, piece): &(Style, &str)| match *style as u8 {
            code @ 1.. if self.has_colour => format!("\x1b[{code}m{}\x1b[0m", text::inert(piece)),
            _ => text::inert(piece).into(),
        };
        let _ = io::stderr().write_all(pieces.iter().map(paint).collect::<String>().as_bytes());
    }
}
