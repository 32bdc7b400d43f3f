//! Judges a shell script by every command and redirect in it, and says where it runs.

use std::path::{Path, PathBuf};

use skiff_protocol::Mode;

use crate::risk::{self, Risk, Tier};
use crate::rule::escape;
use crate::shell::{Clarity, Command, Word};
use crate::{Facts, Kind, Placement, Policy, Rule, Script, Target, Verdict};

/// Programs whose first argument says what they will do, so that a rule for one use can cover the like.
const WITH_SUBCOMMANDS: &[&str] =
    &["cargo", "dotnet", "git", "go", "gradle", "just", "make", "mvn", "npm", "pnpm", "yarn"];

const TASK_RUNNERS: &[&str] = &["just", "make", "npm", "pnpm", "yarn"];

pub(crate) struct Hearing<'a> {
    policy: &'a Policy,
    facts: &'a dyn Facts,
    script: &'a Script,
    network: bool,
    /// Every command, those inside wrappers too.
    risks: Vec<(&'a Command, Vec<Risk>)>,
    /// An allow rule that is this very text.
    grant: Option<&'a Rule>,
}

impl<'a> Hearing<'a> {
    pub(crate) fn new(policy: &'a Policy, script: &'a Script, network: bool, facts: &'a dyn Facts) -> Self {
        let risks = risk::of_all(script, &policy.places, facts);
        Self {
            policy,
            facts,
            script,
            network,
            risks,
            grant: policy.rules_of(Kind::Allow).find(|rule| rule.is_exactly(&script.text)),
        }
    }

    pub(crate) fn discards_work(&self) -> bool {
        self.risks.iter().flat_map(|(_, risks)| risks).any(|risk| risk.tier == Tier::Discard) || self.restores_by_hand()
    }

    /// `git show HEAD:f > f`, which is a checkout by another name.
    fn restores_by_hand(&self) -> bool {
        let versions =
            self.risks.iter().filter(|(command, _)| command.program() == "git").flat_map(|(command, _)| &command.words);
        let mut names =
            versions.filter_map(|word| word.text.split_once(':')).map(|(_, name)| name.trim_start_matches("./"));
        let is_its_own = |name, path: &PathBuf| {
            path.ends_with(name) && path.starts_with(&self.policy.places.project) && self.facts.exists(path)
        };
        names.any(|name| !name.is_empty() && self.script.writes.iter().flatten().any(|path| is_its_own(name, path)))
    }

    pub(crate) fn judge(&self) -> (Verdict, Placement) {
        let verdict: Verdict = [self.by_mode(), self.restrictions(), self.reads(), self.writes()].into_iter().collect();
        let Policy { mode, has_sandbox, is_wary, .. } = *self.policy;
        let placement = match &verdict {
            _ if mode == Mode::Yolo || !has_sandbox => return (verdict, Placement::Outside),
            _ if mode == Mode::Plan => Placement::ReadOnly,
            Verdict::Ask(question) if question.leaves_sandbox => Placement::Outside,
            _ if self.is_listed_as_outside() => Placement::Outside,
            _ if self.script.is_read_only() => Placement::ReadOnly,
            _ if self.git_writes().next().is_some() => {
                if self.is_only_git() && !self.facts.git_runs_project_code() {
                    Placement::Outside
                } else {
                    Placement::Git
                }
            }
            _ => Placement::Sandbox,
        };
        if is_wary && (self.network || placement == Placement::Outside) {
            let reason = "it can reach the network, and this turn has read text that may be aimed at the agent";
            return (verdict.and(Verdict::always_ask(reason.into())), placement);
        }
        (verdict, placement)
    }

    fn by_mode(&self) -> Verdict {
        let Policy { mode, has_sandbox, .. } = *self.policy;
        match mode {
            Mode::Yolo => return Verdict::FREE,
            Mode::Plan if self.network => return Verdict::Deny { reason: "plan mode has no network".into() },
            _ if self.script.is_read_only() && !self.network => return Verdict::FREE,
            Mode::Plan if !has_sandbox => {
                return Verdict::Deny {
                    reason: "with no sandbox, plan mode runs only commands that are known to be read-only".into(),
                };
            }
            Mode::Plan => {
                let risk = self.risks.iter().flat_map(|(_, risks)| risks).find(|risk| risk.tier != Tier::Runs);
                return risk.map_or(Verdict::FREE, |risk| Verdict::Deny {
                    reason: format!("plan mode changes nothing, and {}", risk.reason),
                });
            }
            Mode::Ask | Mode::Auto => {}
        }
        if let Some(grant) = self.grant {
            return grant.verdict();
        }
        let reason = match mode {
            _ if self.script.clarity >= Clarity::Hidden => Some("Skiff cannot tell which commands it runs"),
            _ if self.network => Some("it needs the network"),
            Mode::Ask => Some("commands need approval in ask mode"),
            _ => (!has_sandbox).then_some("there is no sandbox to run it in"),
        };
        let verdict =
            [self.high_risks(), self.git(), reason.map_or(Verdict::FREE, |reason| self.unless_allowed(reason))];
        // One rule for the whole text settles everything, so it is all that is offered.
        let whole = self.exact_rule();
        verdict.into_iter().collect::<Verdict>().with(|question| {
            if question.rules.contains(&whole) {
                question.rules = vec![whole];
            }
        })
    }

    fn high_risks(&self) -> Verdict {
        let each = self
            .risks
            .iter()
            .flat_map(|(command, risks)| risks.iter().filter(|risk| risk.is_high()).map(move |risk| (command, risk)));
        let verdicts = each.map(|(command, risk)| {
            let is_meant =
                |rule: &&Rule| rule.fixed_start().is_some_and(|(start, is_all)| is_all || risk.is_named_by(&start));
            let rule = self.allowing(command).find(is_meant);
            rule.map_or_else(|| Verdict::ask(risk.reason, self.exact_rule()), Rule::verdict)
        });
        let download =
            risk::runs_a_download(self.script).then(|| Verdict::ask("it runs what it downloads", self.exact_rule()));
        let restore = self.restores_by_hand().then(|| Verdict::ask("it discards uncommitted work", self.exact_rule()));
        verdicts.chain(download).chain(restore).collect::<Verdict>().with(|question| question.is_high_risk = true)
    }

    fn git(&self) -> Verdict {
        let verdicts = self.git_writes().map(|(command, risk)| match self.allowing(command).next() {
            Some(rule) => rule.verdict(),
            None if self.is_listed_as_outside() => Verdict::FREE,
            // No rule would be enough for these, which need more than the sandbox gives even to git.
            None if self.has_risk(command, Tier::Runs) => Verdict::always_ask(risk.reason.into()),
            None => Verdict::ask(risk.reason, suggestion(command)),
        });
        verdicts.collect::<Verdict>().with(|question| question.leaves_sandbox = true)
    }

    fn has_risk(&self, command: &Command, tier: Tier) -> bool {
        self.risks
            .iter()
            .any(|(other, risks)| std::ptr::eq(*other, command) && risks.iter().any(|risk| risk.tier == tier))
    }

    fn git_writes(&self) -> impl Iterator<Item = (&'a Command, &Risk)> {
        self.risks
            .iter()
            .filter_map(|(command, risks)| Some((*command, risks.iter().find(|risk| risk.tier == Tier::Git)?)))
    }

    /// Whether letting it out of the sandbox lets out nothing but git, at work on the project's own repository.
    fn is_only_git(&self) -> bool {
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

    fn is_listed_as_outside(&self) -> bool {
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

    fn is_plain(&self) -> bool {
        self.script.clarity == Clarity::Plain && self.script.writes.iter().all(Option::is_some)
    }

    fn unless_allowed(&self, reason: &str) -> Verdict {
        let everything = self.policy.rules_of(Kind::Allow).find(|rule| rule.covers_tool("Bash"));
        match everything {
            Some(rule) if self.script.clarity < Clarity::Hidden => rule.verdict(),
            _ if !self.is_plain() || self.network && self.script.is_read_only() => {
                Verdict::ask(reason, self.exact_rule())
            }
            _ => self.script.commands.iter().map(|command| self.command_unless_allowed(command, reason)).collect(),
        }
    }

    fn command_unless_allowed(&self, command: &Command, reason: &str) -> Verdict {
        match self.allowing(command).next() {
            Some(rule) => rule.verdict(),
            None if command.is_read_only() => Verdict::FREE,
            None if command.is_transparent && command.has_harmless_variables() => {
                command.inner.iter().map(|inner| self.command_unless_allowed(inner, reason)).collect()
            }
            None => Verdict::ask(reason, suggestion(command)),
        }
    }

    fn allowing(&self, command: &Command) -> impl Iterator<Item = &Rule> {
        self.policy.rules_of(Kind::Allow).filter(move |rule| covers(rule, command))
    }

    fn exact_rule(&self) -> String {
        format!("Bash({})", escape(self.script.text.trim()))
    }

    fn restrictions(&self) -> Verdict {
        let judge = |rule: &Rule| {
            let unseen = (self.script.clarity >= Clarity::Hidden)
                .then(|| Verdict::always_ask(format!("part of it cannot be checked against the rule {rule}")));
            self.risks.iter().map(|(command, _)| restriction(rule, command)).chain(unseen).collect::<Verdict>()
        };
        self.policy.restricting().filter(|rule| rule.is_about("Bash")).map(judge).collect()
    }

    /// The sandbox is what keeps commands from files. This catches the plain cases early, and where there is none.
    fn reads(&self) -> Verdict {
        let minds_credentials = !self.policy.has_sandbox;
        if !minds_credentials && !self.policy.restricting().any(|rule| rule.is_about("Read")) {
            return Verdict::FREE;
        }
        let targets = self.script.mentions.iter().map(|path| self.facts.locate(path));
        targets
            .map(
                |target| {
                    if minds_credentials { self.policy.judge_read(&target) } else { self.policy.read_rules(&target) }
                },
            )
            .collect()
    }

    fn writes(&self) -> Verdict {
        self.script.writes.iter().flatten().map(|path| self.write(path, &self.facts.locate(path))).collect()
    }

    fn write(&self, path: &Path, target: &Target) -> Verdict {
        let Policy { mode, has_sandbox, places, .. } = self.policy;
        let is_scratch = places.is_scratch(&target.real) && self.policy.protection(target).is_none();
        if is_scratch && (*has_sandbox || *mode != Mode::Plan) || path.starts_with("/dev/fd") {
            return self.policy.write_rules(target);
        }
        let is_walled_off = self.policy.protection(target).is_some() || !places.is_writable(&target.real);
        match self.policy.judge_write("Bash", target) {
            ask @ Verdict::Ask(_) if is_walled_off && *has_sandbox => {
                ask.with(|question| (question.leaves_sandbox, question.rules) = (true, Vec::new()))
            }
            Verdict::Ask(question) if !question.rules.is_empty() && self.grant.is_some() => Verdict::FREE,
            verdict => verdict,
        }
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

fn covers(rule: &Rule, command: &Command) -> bool {
    rule.covers_command(command.line().trim()) || !command.source.is_empty() && rule.covers_command(&command.source)
}

/// A rule that restricts sees a command without its variables, its program's folder and its leading options.
fn restriction(rule: &Rule, command: &Command) -> Verdict {
    let names = command.words.first().map(|name| [name.text.as_str(), command.program()]);
    let readings =
        names.into_iter().flatten().flat_map(|name| command.argument_readings().map(move |words| (name, words)));
    let verdicts = readings.map(|(name, words)| {
        let written = words.iter().fold(name.to_owned(), |line, word| line + " " + &word.text);
        let known = words.iter().position(|word| word.expands);
        let known = known
            .map(|first| words[..=first].iter().fold(name.to_owned(), |line, word| line + " " + word.known_start()));
        if rule.covers_command(&written) || rule.covers_command(&command.source) {
            rule.verdict()
        } else if known.is_some_and(|start| rule.could_cover_command(&start)) {
            Verdict::always_ask(format!("its arguments are known only when it runs, and could match the rule {rule}"))
        } else {
            Verdict::FREE
        }
    });
    verdicts.collect()
}

fn suggestion(command: &Command) -> String {
    let pattern = match &command.words[..] {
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
    };
    format!("Bash({pattern})")
}
