//! Judges a shell script by every command and redirect in it, and says where it runs.

mod outside;
mod restrictions;

use std::path::PathBuf;

use skiff_protocol::Mode;

use crate::risk::{self, Risk, Tier};
use crate::rule::escape;
use crate::shell::{Clarity, Command};
use crate::{Facts, Kind, Placement, Policy, Rule, Script, Verdict};

/// Programs whose first argument says what they will do, so that a rule for one use can cover the like.
const WITH_SUBCOMMANDS: &[&str] =
    &["cargo", "dotnet", "git", "go", "gradle", "just", "make", "mvn", "npm", "pnpm", "yarn"];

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
}

fn covers(rule: &Rule, command: &Command) -> bool {
    rule.covers_command(command.line().trim()) || !command.source.is_empty() && rule.covers_command(&command.source)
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
