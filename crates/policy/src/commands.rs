//! Judges a shell script by every command and redirect in it.

use std::path::Path;

use skiff_protocol::Mode;

use crate::rule::escape;
use crate::shell::{Clarity, Command, Word};
use crate::{Kind, Policy, Rule, Script, Target, Verdict};

/// Programs whose first argument says what they will do, so that a rule for one use can cover the like.
const WITH_SUBCOMMANDS: &[&str] =
    &["cargo", "dotnet", "git", "go", "gradle", "just", "make", "mvn", "npm", "pnpm", "yarn"];
const MOST_LEADING_OPTIONS: usize = 16;

impl Policy {
    pub(crate) fn judge_script(&self, script: &Script, network: bool, locate: &dyn Fn(&Path) -> Target) -> Verdict {
        let restrictions = script.all_commands().into_iter().map(|command| self.restrictions_on(command));
        let has_read_rules = self.rules.iter().any(|rule| rule.kind != Kind::Allow && rule.is_about("Read"));
        let reads = script.mentions.iter().filter(|_| has_read_rules).map(|path| self.judge_read(&locate(path)));
        let is_granted = self.rules_of(Kind::Allow).any(|rule| rule.is_exactly(&script.text));
        let writes = script.writes.iter().map(|path| match path.as_deref().map(locate) {
            Some(target) => match self.judge_write("Bash", &target) {
                Verdict::Ask { rules, .. } if !rules.is_empty() && (is_granted || self.is_scratch(&target)) => {
                    Verdict::Allow
                }
                verdict => verdict,
            },
            None => Verdict::Allow,
        });
        let unseen = self.rules.iter().find(|rule| rule.kind != Kind::Allow && rule.is_about("Bash"));
        let unseen = unseen
            .filter(|_| script.clarity >= Clarity::Hidden)
            .map(|rule| Verdict::always_ask(format!("part of it cannot be checked against the rule {rule}")));
        let by_mode = self.mode_on_script(script, network, is_granted);
        [by_mode].into_iter().chain(restrictions).chain(reads).chain(writes).chain(unseen).collect()
    }

    fn is_scratch(&self, target: &Target) -> bool {
        self.mode == Mode::Auto && target.real.starts_with(&self.places.temporary)
    }

    fn mode_on_script(&self, script: &Script, network: bool, is_granted: bool) -> Verdict {
        let reason = match self.mode {
            _ if script.is_read_only() && !network => return Verdict::Allow,
            Mode::Plan => {
                return Verdict::Deny { reason: "plan mode runs only commands that are known to be read-only".into() };
            }
            Mode::Yolo => return Verdict::Allow,
            _ if is_granted || self.rules_of(Kind::Allow).any(|rule| rule.covers_tool("Bash")) => {
                return Verdict::Allow;
            }
            _ if network => "it needs the network",
            Mode::Auto => return Verdict::Allow,
            Mode::Ask => "commands need approval in ask mode",
        };
        let mut unallowed = Vec::new();
        script.commands.iter().for_each(|command| self.find_unallowed(command, &mut unallowed));
        let is_plain = script.clarity == Clarity::Plain && script.writes.iter().all(Option::is_some);
        let rules =
            if is_plain { unallowed.into_iter().map(suggestion).collect() } else { vec![escape(script.text.trim())] };
        rules
            .into_iter()
            .map(|rule| Verdict::Ask { reason: reason.into(), rules: vec![format!("Bash({rule})")] })
            .collect()
    }

    fn find_unallowed<'a>(&self, command: &'a Command, unallowed: &mut Vec<&'a Command>) {
        let line = command.line();
        let is_covered = |rule: &Rule| {
            rule.covers_command(line.trim()) || !command.source.is_empty() && rule.covers_command(&command.source)
        };
        if command.is_read_only() || self.rules_of(Kind::Allow).any(is_covered) {
            return;
        }
        if command.is_transparent && command.has_harmless_variables() {
            command.inner.iter().for_each(|inner| self.find_unallowed(inner, unallowed));
        } else {
            unallowed.push(command);
        }
    }

    fn restrictions_on(&self, command: &Command) -> Verdict {
        let restricting = self.rules.iter().filter(|rule| rule.kind != Kind::Allow && rule.is_about("Bash"));
        let verdicts = restricting.flat_map(|rule| {
            readings(command).map(move |(line, is_whole)| {
                if rule.covers_command(&line) || rule.covers_command(&command.source) {
                    rule.verdict()
                } else if !is_whole && rule.could_cover_command(&line) {
                    Verdict::always_ask(format!(
                        "its arguments are known only when it runs, and could match the rule {rule}"
                    ))
                } else {
                    Verdict::Allow
                }
            })
        });
        verdicts.collect()
    }
}

/// The ways in which a restricting rule should see a command: without its variables and its program's folder, and
/// without any number of leading options, since `git -C . push` is a push. Each says whether all of it is known.
fn readings(command: &Command) -> impl Iterator<Item = (String, bool)> {
    let arguments = command.words.get(1..).unwrap_or_default();
    let is_option = |word: &Word| word.text.starts_with(['-', '+']);
    let is_skippable =
        move |index: usize| is_option(&arguments[index]) || index > 0 && is_option(&arguments[index - 1]);
    let skippable = (0..arguments.len().min(MOST_LEADING_OPTIONS)).take_while(|index| is_skippable(*index)).count();
    let names = command.words.first().map(|name| [name.text.as_str(), command.program()]);
    names.into_iter().flatten().flat_map(move |name| {
        (0..=skippable).flat_map(move |skipped| {
            let words = &arguments[skipped..];
            let written = words.iter().fold(name.to_owned(), |line, word| line + " " + &word.text);
            let known = words.iter().position(|word| word.expands).map(|first| {
                (words[..=first].iter().fold(name.to_owned(), |line, word| line + " " + word.known_start()), false)
            });
            [(written, true)].into_iter().chain(known)
        })
    })
}

fn suggestion(command: &Command) -> String {
    match &command.words[..] {
        [program, subcommand, ..]
            if command.has_harmless_variables()
                && WITH_SUBCOMMANDS.contains(&program.text.as_str())
                && subcommand.text.chars().all(|c| c.is_ascii_lowercase()) =>
        {
            format!("{} {} *", program.text, subcommand.text)
        }
        // Without its quotes, `rm "a b"` would read as two files.
        _ if command.source.contains(['"', '\'']) => escape(&command.source),
        _ => escape(command.line().trim()),
    }
}
