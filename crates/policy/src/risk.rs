//! Sorts commands into the tiers of `data/risks.txt`.

use std::path::Path;

use crate::rule::wildcard;
use crate::shell::{Clarity, Command, Word, is_option};
use crate::{Facts, Places, Script, data_lines};

const DOWNLOADERS: [&str; 2] = ["curl", "wget"];
const INTERPRETERS: [&str; 9] = ["python*", "node", "perl", "ruby", "php", "fish", "pwsh", "source", "."];
/// What follows these is a file or an address, and no package.
const OPTIONS_WITH_A_VALUE: [&str; 12] = [
    "-r",
    "-c",
    "-e",
    "-i",
    "-w",
    "--requirement",
    "--index-url",
    "--registry",
    "--prefix",
    "--target",
    "--filter",
    "--omit",
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Tier {
    Deletion,
    Discard,
    High,
    /// It writes to `.git`, which the sandbox keeps read-only.
    Git,
    /// A git command that can run another program.
    Runs,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Risk {
    pub(crate) tier: Tier,
    pub(crate) reason: &'static str,
    entry: &'static str,
}

impl Risk {
    pub(crate) fn is_high(&self) -> bool {
        matches!(self.tier, Tier::Deletion | Tier::Discard | Tier::High)
    }

    /// Whether a rule that starts with these words was written with this risk in mind: `rm -r`, and not just `rm`.
    pub(crate) fn is_named_by(&self, start: &str) -> bool {
        let words =
            start.split_whitespace().chain(["operand"]).map(|text| Word { text: text.into(), ..Word::default() });
        fits(self.entry, &Command { words: words.collect(), ..Command::default() })
    }
}

/// Each command, those inside wrappers too, with its risks.
pub(crate) fn of_all<'a>(script: &'a Script, places: &Places, facts: &dyn Facts) -> Vec<(&'a Command, Vec<Risk>)> {
    let commands = script.all_commands();
    let cleaners: Vec<_> = commands
        .iter()
        .filter(|command| is_cleaning_up(command))
        .flat_map(|find| [*find].into_iter().chain(&find.inner))
        .collect();
    let is_cleaner = |command: &Command| cleaners.iter().any(|cleaner| std::ptr::eq(*cleaner, command));
    commands
        .iter()
        .map(|command| (*command, if is_cleaner(command) { Vec::new() } else { of(command, places, facts) }))
        .collect()
}

fn of(command: &Command, places: &Places, facts: &dyn Facts) -> Vec<Risk> {
    if command.words.is_empty() || command.is_read_only() {
        return Vec::new();
    }
    let mut risks: Vec<_> = entries().filter(|risk| fits(risk.entry, command)).collect();
    let is_disposable = |path: &Path| {
        let real = facts.locate(path).real;
        let inner = real.strip_prefix(&places.project);
        let is_scratch = places.is_scratch(&real) && real != places.temporary && !places.project.starts_with(&real);
        let is_pattern = path.to_string_lossy().contains(['*', '?', '[']);
        (!is_pattern && !facts.exists(&real))
            || inner.map_or(is_scratch && !is_pattern, |inner| is_build_output(inner) && facts.is_ignored(&real))
    };
    if command.program() == "rm" && command.operands.iter().all(|path| path.as_deref().is_some_and(is_disposable)) {
        risks.retain(|risk| risk.tier != Tier::Deletion);
    }
    // `git checkout NAME` switches branch, unless there is a file of that name.
    let is_checkout = fits("git checkout ! -b -B --orphan", command);
    let is_a_file = |path: &Path| facts.exists(path) || path.to_string_lossy().contains('*');
    if is_checkout && command.operands.iter().skip(1).flatten().any(|path| is_a_file(path)) {
        risks.extend(entries().find(|risk| risk.tier == Tier::Discard));
    }
    risks
}

/// Whether the script downloads something and hands text that cannot be seen to an interpreter.
pub(crate) fn runs_a_download(script: &Script) -> bool {
    let commands = script.all_commands();
    let runs_unseen_text = |command: &&Command| {
        let script = command.words.iter().skip(1).find(|word| !word.text.starts_with('-') || word.text == "-");
        INTERPRETERS.iter().any(|name| wildcard(name, command.program()))
            && script.is_none_or(|word| {
                word.text == "-" || word.text.starts_with(['$', '<']) || word.text.starts_with("/dev/")
            })
    };
    commands.iter().any(|command| DOWNLOADERS.contains(&command.program()))
        && (script.clarity >= Clarity::Hidden || commands.iter().any(runs_unseen_text))
}

fn entries() -> impl Iterator<Item = Risk> {
    let mut heading = (Tier::High, "");
    data_lines(include_str!("../data/risks.txt")).filter_map(move |entry| {
        let Some((name, reason)) = entry.strip_prefix('[').and_then(|rest| rest.split_once("] ")) else {
            return Some(Risk { tier: heading.0, reason: heading.1, entry });
        };
        let tiers =
            [("deletion", Tier::Deletion), ("discard", Tier::Discard), ("git", Tier::Git), ("runs", Tier::Runs)];
        heading = (tiers.into_iter().find(|(known, _)| *known == name).map_or(Tier::High, |(_, tier)| tier), reason);
        None
    })
}

fn fits(entry: &str, command: &Command) -> bool {
    let (entry, unless) = entry.split_once(" ! ").unwrap_or((entry, ""));
    let (entry, only_with) = entry.split_once(" + ").unwrap_or((entry, ""));
    let is_one_of = |choices: &str, word: &str| choices.split('|').any(|choice| wildcard(choice, word));
    let mut leading = entry.split(' ');
    if !leading.next().is_some_and(|program| is_one_of(program, command.program())) {
        return false;
    }
    let leading: Vec<_> = leading.collect();
    let fits_from = |words: &[Word]| {
        let Some((start, rest)) = words.split_at_checked(leading.len()) else { return false };
        let has = |wanted: &str| wanted.split_whitespace().any(|wanted| has_argument(rest, wanted));
        start.iter().zip(&leading).all(|(word, choices)| is_one_of(choices, &word.text))
            && (only_with.is_empty() || has(only_with))
            && !has(unless)
    };
    command.argument_readings().take(if leading.is_empty() { 1 } else { usize::MAX }).any(fits_from)
}

fn has_argument(words: &[Word], wanted: &str) -> bool {
    words.iter().enumerate().any(|(index, word)| match wanted {
        "_" => {
            !word.text.starts_with(['-', '.', '/'])
                && (index == 0 || !OPTIONS_WITH_A_VALUE.contains(&words[index - 1].text.as_str()))
        }
        _ if wanted.len() > 1 && wanted != "--" && wanted.starts_with('-') && !wanted.ends_with('*') => {
            !word.text.contains(' ') && is_option(&word.text, wanted)
        }
        _ => wildcard(wanted, &word.text),
    })
}

/// `find . -name __pycache__ -exec rm -rf {} +`: one name that is build output, and nothing that could widen the match.
fn is_cleaning_up(command: &Command) -> bool {
    let words: Vec<_> = command.words.iter().map(|word| word.text.as_str()).collect();
    let ["find", ".", rest @ ..] = &words[..] else { return false };
    let (["-type", _, rest @ ..] | rest) = rest;
    let ["-name", name, action @ ..] = rest else { return false };
    let (["-type", _, action @ ..] | ["-prune", action @ ..] | action) = action;
    let is_generated =
        matches!(*name, "__pycache__" | "*.pyc" | "*.o" | "*.class" | "node_modules" | ".pytest_cache" | ".DS_Store");
    is_generated && matches!(action, ["-delete"] | ["-exec", "rm", _, "{}", "+" | ";"])
}

pub(crate) fn is_build_output(path: &Path) -> bool {
    let names = || data_lines(include_str!("../data/build-output.txt"));
    path.iter().any(|part| names().any(|name| wildcard(name, &part.to_string_lossy())))
}
