//! Decides whether a rule is enough to let a script out of the sandbox.

use std::path::PathBuf;

use super::{Hearing, covers};
use crate::Kind;
use crate::risk::{Risk, Tier};
use crate::shell::{Command, Word};

const TASK_RUNNERS: &[&str] = &["just", "make", "npm", "pnpm", "yarn"];

impl Hearing<'_> {
    /// Whether letting it out of the sandbox lets out nothing but git, at work on the project's own repository.
    pub(super) fn is_only_git(&self) -> bool {
        let is_plain_git = |(command, risks): &(&Command, Vec<Risk>)| {
            let words: Vec<_> = command.words.iter().map(|word| word.text.as_str()).collect();
            let is_value = |index: usize| index > 0 && matches!(words[index - 1], "-m" | "-am" | "--message");
            matches!(words[..], ["git", subcommand, ..] if !subcommand.starts_with('-'))
                && command.has_harmless_variables()
                && command
                    .words
                    .iter()
                    .enumerate()
                    .all(|(index, word)| !word.expands || is_value(index) && word.is_quoted)
 // A path that is joined to its option is not among the mentions.
 && words.iter().enumerate().all(|(index, word)| is_value(index) || !word.starts_with('-') || !word.contains('/'))
                && risks.iter().any(|risk| risk.tier == Tier::Git)
                && risks.iter().all(|risk| risk.tier != Tier::Runs)
        };
        self.is_plain()
            && self.script.writes.is_empty()
            && self
                .script
                .folders
                .iter()
                .all(|folder| folder.as_deref().is_some_and(|folder| self.facts.is_in_the_repository(folder)))
            && self.stays_in_the_project()
            && self.risks.iter().all(|entry| opens_no_file(entry.0) || is_plain_git(entry))
    }

    pub(super) fn is_listed_as_outside(&self) -> bool {
        let is_listed = |command: &Command| self.policy.rules_of(Kind::Outside).any(|rule| covers(rule, command));
        let commands = &self.script.commands;
        let places = &self.policy.places;
        // Elsewhere the same words could name another script or Makefile than the one that was trusted.
        let is_home_ground = |folder: &Option<PathBuf>| {
            folder.as_deref().is_some_and(|folder| self.facts.locate(folder).real == places.project)
        };
        let is_secret = |path: &PathBuf| places.is_secret(&self.facts.locate(path).real);
        self.is_plain()
            && commands.iter().any(is_listed)
            && commands.iter().all(|command| is_listed(command) || opens_no_file(command))
            && self.script.folders.iter().all(|folder| is_home_ground(folder) || !self.names_project_code())
            && !self.script.mentions.iter().any(is_secret)
    }

    fn names_project_code(&self) -> bool {
        let is_relative = |word: &Word| word.text.contains(['/', '.']) && !word.text.starts_with(['/', '-']);
        self.script
            .commands
            .iter()
            .any(|command| TASK_RUNNERS.contains(&command.program()) || command.words.iter().take(2).any(is_relative))
    }

    fn stays_in_the_project(&self) -> bool {
        self.script.mentions.iter().all(|path| self.facts.locate(path).real.starts_with(&self.policy.places.project))
    }
}

/// Whether it can go outside the sandbox in another command's company. Being read-only is not enough: it could read anything.
fn opens_no_file(command: &Command) -> bool {
    let has_no_operand = || {
        command
            .words
            .iter()
            .skip(1)
            .all(|word| word.literal().is_some_and(|text| text.starts_with('-') || text.parse::<u32>().is_ok()))
    };
    let is_harmless = match command.program() {
        "" | "cd" | "echo" | "printf" | "pwd" | "true" => true,
        "cat" | "head" | "tail" => has_no_operand(),
        "git" => command
            .words
            .iter()
            .all(|word| !word.expands && !word.text.starts_with("--no-index") && !word.text.starts_with("--contents")),
        _ => false,
    };
    is_harmless && command.is_read_only()
}
