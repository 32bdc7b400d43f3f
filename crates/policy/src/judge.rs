//! Weighs an action's effects against the rules and the mode. Deny wins over ask, and ask over allow.

use std::path::{Path, PathBuf};

use skiff_protocol::Mode;

use crate::{Effect, Kind, Rule, Target, Verdict, protected};

#[derive(Debug, Clone)]
pub struct Policy {
    pub mode: Mode,
    pub rules: Vec<Rule>,
    pub places: Places,
}

/// Absolute paths with no links in them.
#[derive(Debug, Clone)]
pub struct Places {
    pub project: PathBuf,
    /// Where the user started Skiff, inside the project.
    pub folder: PathBuf,
    pub home: Option<PathBuf>,
    pub temporary: PathBuf,
    /// Skiff's own settings and data, which are protected like the project's.
    pub own: Vec<PathBuf>,
}

impl Policy {
    /// `locate` follows the links in an absolute path.
    pub fn judge(&self, tool: &str, effects: &[Effect], locate: &dyn Fn(&Path) -> Target) -> Verdict {
        let by_effect = effects.iter().map(|effect| match effect {
            Effect::Read(target) => self.judge_read(target),
            Effect::Write(target) => self.judge_write(tool, target),
            Effect::Run { script, network } => self.judge_script(script, *network, locate),
            Effect::Look => Verdict::Allow,
            Effect::Act => self.judge_act(tool),
        });
        [self.restrictions(|rule| rule.covers_tool(tool))].into_iter().chain(by_effect).collect()
    }

    /// Whether every use of `tool` is denied, so that the model need not hear of it.
    pub fn hides_tool(&self, tool: &str) -> bool {
        self.rules_of(Kind::Deny).any(|rule| rule.covers_tool(tool))
    }

    /// Whether a search of `root` must pass over `path`: it is restricted, by a rule that `root` has not passed.
    pub fn hides_file(&self, path: &Path, root: &Target) -> bool {
        let mut rules = self.rules.iter().filter(|rule| rule.kind != Kind::Allow && rule.is_about("Read"));
        rules.any(|rule| {
            rule.covers_path("Read", &Target { named: path.into(), real: path.into() })
                && !rule.covers_path("Read", root)
        })
    }

    /// Adds the rules that a [`Verdict::Ask`] offered.
    pub fn grant(&mut self, rules: &[String]) {
        let Places { folder, home, .. } = &self.places;
        let parsed =
            rules.iter().map(|rule| Rule::parse(Kind::Allow, rule, "this session".into(), folder, home.as_deref()));
        self.rules.extend(parsed.flatten());
    }

    pub(crate) fn rules_of(&self, kind: Kind) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(move |rule| rule.kind == kind)
    }

    fn restrictions(&self, covers: impl Fn(&Rule) -> bool) -> Verdict {
        self.rules.iter().filter(|rule| rule.kind != Kind::Allow && covers(rule)).map(Rule::verdict).collect()
    }

    pub(crate) fn judge_read(&self, target: &Target) -> Verdict {
        self.restrictions(|rule| rule.covers_path("Read", target))
    }

    pub(crate) fn judge_write(&self, tool: &str, target: &Target) -> Verdict {
        // What may not be read may not be changed either.
        let restrictions = self.restrictions(|rule| {
            rule.covers_path("Edit", target) || rule.kind == Kind::Deny && rule.covers_path("Read", target)
        });
        restrictions.and(self.mode_on_write(tool, target))
    }

    fn mode_on_write(&self, tool: &str, target: &Target) -> Verdict {
        let is_inside = target.real.starts_with(&self.places.project);
        let reason = match (self.mode, self.protection(target)) {
            (Mode::Plan, _) => return Verdict::Deny { reason: "plan mode changes no files".into() },
            (Mode::Yolo, _) => return Verdict::Allow,
            (_, Some(entry)) => return Verdict::always_ask(format!("{entry} is protected")),
            // A rule that names no path means the project.
            _ if self.rules_of(Kind::Allow).any(|rule| {
                if rule.covers_tool("Edit") || rule.covers_tool(tool) {
                    is_inside
                } else {
                    rule.covers_path("Edit", target)
                }
            }) =>
            {
                return Verdict::Allow;
            }
            _ if !is_inside => format!("{} is outside the project", target.real.display()),
            (Mode::Auto, _) => return Verdict::Allow,
            (Mode::Ask, _) => "changes to files need approval in ask mode".into(),
        };
        let rule = match target.real.strip_prefix(&self.places.folder) {
            _ if target.named != target.real => {
                if is_inside {
                    "Edit".into()
                } else {
                    return Verdict::always_ask(reason);
                }
            }
            Ok(inner) => format!("Edit(./{})", globset::escape(&inner.to_string_lossy())),
            Err(_) => format!("Edit(/{})", globset::escape(&target.real.to_string_lossy())),
        };
        Verdict::Ask { reason, rules: vec![rule] }
    }

    /// What protects `target`, if anything does.
    fn protection(&self, target: &Target) -> Option<String> {
        let built_in = [&target.named, &target.real].into_iter().find_map(|path| {
            // The project itself may lie under such a folder, as another agent's worktree does.
            let listed = protected::entry(path.strip_prefix(&self.places.project).unwrap_or(path)).map(str::to_owned);
            listed.or_else(|| Some(self.places.own.iter().find(|own| path.starts_with(own))?.display().to_string()))
        });
        built_in
            .or_else(|| self.rules_of(Kind::Protect).find(|rule| rule.covers_path("Edit", target)).map(Rule::to_string))
    }

    fn judge_act(&self, tool: &str) -> Verdict {
        match self.mode {
            Mode::Plan => Verdict::Deny { reason: "plan mode runs only tools that change nothing".into() },
            Mode::Ask if !self.rules_of(Kind::Allow).any(|rule| rule.covers_tool(tool)) => Verdict::Ask {
                reason: "tools that change things need approval in ask mode".into(),
                rules: vec![tool.into()],
            },
            _ => Verdict::Allow,
        }
    }
}
