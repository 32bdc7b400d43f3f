//! Finds the command inside a command that runs another.

use super::{Command, Word};
use crate::data_lines;

const SHELLS: [&str; 6] = ["sh", "bash", "dash", "ash", "ksh", "zsh"];

pub(super) enum Inside {
    Nothing,
    Commands {
        commands: Vec<Command>,
        is_transparent: bool,
    },
    Text {
        script: String,
        is_transparent: bool,
    },
    /// It runs something, and there is no telling what.
    Unknown,
}

pub(super) fn inside(command: &Command) -> Inside {
    let Some((_, arguments)) = command.words.split_first() else { return Inside::Nothing };
    let text = |words: &[Word], is_transparent| match words.iter().map(Word::literal).collect::<Option<Vec<_>>>() {
        Some(words) => Inside::Text { script: words.join(" "), is_transparent },
        None => Inside::Unknown,
    };
    let starts_with = |options: &[&str]| arguments.first().is_some_and(|word| options.contains(&word.text.as_str()));
    match command.program() {
        "eval" => text(arguments, true),
        "trap" => text(arguments.iter().find(|word| word.text != "--").map_or(&[], std::slice::from_ref), false),
        "alias" | "coproc" | "parallel" | "su" | "watch" => Inside::Unknown,
        "command" if starts_with(&["-v", "-V"]) => Inside::Commands { commands: Vec::new(), is_transparent: true },
        "find" => find(arguments),
        program if SHELLS.contains(&program) => shell(arguments),
        program => {
            let two_words = arguments.first().map(|word| format!("{program}+{}", word.text));
            let entries = data_lines(include_str!("../../data/wrappers.txt"))
                .map(|line| line.split_whitespace().collect::<Vec<_>>());
            let found = entries.into_iter().find(|entry| entry[0] == program || Some(entry[0]) == two_words.as_deref());
            let Some(entry) = found else { return Inside::Nothing };
            let otherwise = if entry[1] == "runner" { Inside::Nothing } else { Inside::Unknown };
            listed(program, &entry[1..], &arguments[usize::from(entry[0] != program)..]).unwrap_or(otherwise)
        }
    }
}

fn listed(program: &str, entry: &[&str], mut rest: &[Word]) -> Option<Inside> {
    let [kind, operands, options @ ..] = entry else { return None };
    let (mut inner, mut placeholder) = (Command::default(), None);
    while let Some((word, after)) = rest.split_first().filter(|(word, _)| word.text.starts_with('-')) {
        let option = word.literal()?;
        rest = after;
        if option == "--" {
            break;
        }
        if options.contains(&option) {
            continue;
        }
        let (name, joined) = options.iter().find_map(|known| {
            let name = known.strip_suffix('=')?;
            Some((name, option.strip_prefix(name)?))
        })?;
        let value = if joined.is_empty() { rest.split_off_first()?.literal()? } else { joined };
        placeholder = placeholder.or((name == "-I").then_some(value));
    }
    for _ in 0..operands.parse().ok()? {
        rest.split_off_first()?.literal()?;
    }
    while let Some((word, after)) = rest.split_first().filter(|(word, _)| word.known_start().contains('=')) {
        inner.variables.push(word.text.clone());
        rest = after;
    }
    match rest.first() {
        None => return Some(Inside::Nothing),
        Some(word) if word.text.starts_with('-') => return None,
        Some(_) => inner.words = filled_in(rest, placeholder),
    }
    if program == "xargs" && placeholder.is_none() {
        inner.words.push(Word::unknown());
    }
    Some(Inside::Commands { commands: vec![inner], is_transparent: *kind == "through" })
}

fn shell(arguments: &[Word]) -> Inside {
    let mut words = arguments.iter();
    let (mut runs_text, mut is_transparent) = (false, true);
    while let Some(word) = words.next() {
        let Some(word) = word.literal() else { return Inside::Unknown };
        match word {
            "--version" | "--help" => return Inside::Nothing,
            "--rcfile" | "--init-file" | "-s" => return Inside::Unknown,
            _ if word.starts_with("--") => {}
            _ if word.starts_with(['-', '+']) => {
                runs_text |= word.contains('c');
                is_transparent &= !word.contains(['i', 'k']);
                if word.ends_with(['o', 'O']) {
                    words.next();
                }
            }
            _ if runs_text => return Inside::Text { script: word.into(), is_transparent },
            _ if word.starts_with("/dev/") || word.starts_with("/proc/") => break,
            // A script in a file is a program like any other.
            _ => return Inside::Nothing,
        }
    }
    Inside::Unknown
}

fn find(arguments: &[Word]) -> Inside {
    let runs = arguments.split(|word| matches!(word.text.as_str(), "-exec" | "-execdir" | "-ok" | "-okdir")).skip(1);
    let commands = runs.filter_map(|words| words.split(|word| word.text == ";" || word.text == "+").next());
    let commands =
        commands.map(|words| Command { words: filled_in(words, Some("{}")), ..Command::default() }).collect();
    Inside::Commands { commands, is_transparent: false }
}

/// Marks the words in which the wrapper will put something for `placeholder`.
fn filled_in(words: &[Word], placeholder: Option<&str>) -> Vec<Word> {
    let mark = |word: &Word| match placeholder.and_then(|placeholder| word.known_start().find(placeholder)) {
        Some(known) => Word { known: Some(known), expands: true, ..word.clone() },
        None => word.clone(),
    };
    words.iter().map(mark).collect()
}
