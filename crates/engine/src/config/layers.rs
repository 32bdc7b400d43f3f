//! Stacks the layers: built in, the system's, the user's, the project's, variables, flags, and `[managed]` over all.

use serde_json::{Map, Value, json};
use skiff_protocol::{Mode, Problem};

use super::entry::{Entry, Source, adds_up};
use super::file::{self, MANAGED};
use super::{Config, mistake};
use crate::Host;

/// Each is set by `SKIFF_` and its name in upper case.
const FROM_VARIABLES: [&str; 4] = ["model", "mode", "max_steps", "max_cost"];

/// With no model set, the first of these whose key is in the environment.
pub(super) const DEFAULT_MODELS: [(&str, &str); 2] =
    [("ANTHROPIC_API_KEY", "anthropic/claude-sonnet-5-5"), ("OPENAI_API_KEY", "openai/gpt-5.4")];

/// The last layer: flags, or the choices of a program that embeds Skiff.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    pub model: Option<String>,
    pub mode: Option<Mode>,
    pub max_steps: Option<u32>,
    pub max_cost: Option<f64>,
    pub allow: Vec<String>,
    /// Apply the project's settings in full, those that loosen or redirect included.
    pub trust: bool,
}

impl Config {
    pub fn load(host: &Host, overrides: &Overrides) -> Result<Self, Problem> {
        let mut stack = Stack::default();
        let (managed, system): (Vec<_>, Vec<_>) =
            file::read(&host.system_config, host)?.into_iter().partition(|entry| entry.key[0] == MANAGED);
        let default_model = DEFAULT_MODELS.into_iter().find(|(variable, _)| host.variable(variable).is_some());
        let default_model = default_model.map(|(variable, model)| {
            Entry::new(&["model"], model.into(), Source::Named(format!("the default for {variable}")))
        });
        let layers =
            [Vec::from_iter(default_model), file::built_in(host)?, system, file::read(&host.user_config(), host)?];
        layers.into_iter().flatten().for_each(|entry| stack.push(entry));

        let project_config = host.project.join(".skiff/config.toml");
        if project_config != host.user_config() {
            stack.push_project(file::read(&project_config, host)?, overrides.trust);
        }
        for entry in from_variables(host).chain(overrides.entries()) {
            mistake::check(&entry.nested(), |_| entry.source.clone())?;
            stack.push(entry);
        }
        let loosest_mode = stack.push_managed(managed);
        stack.warn_of_idle_settings();

        let mut merged = Map::new();
        stack.entries.iter().for_each(|entry| entry.add_to(&mut merged));
        let settings = mistake::check(&merged.into(), |_| Source::Named("the merged settings".into()))?;
        let config = Self { entries: stack.entries, warnings: stack.warnings, settings, loosest_mode };
        config.rules(host)?;
        Ok(config)
    }
}

#[derive(Default)]
struct Stack {
    entries: Vec<Entry>,
    warnings: Vec<Problem>,
}

impl Stack {
    fn push(&mut self, entry: Entry) {
        if !adds_up(&entry.key) {
            self.entries.retain(|earlier| !replaces(&entry, earlier));
        }
        self.entries.push(entry);
    }

    /// Anyone can put a config in a repository, so unless it is trusted it can only tighten.
    fn push_project(&mut self, entries: Vec<Entry>, is_trusted: bool) {
        let mut ignored = Vec::new();
        for entry in entries {
            if is_trusted || self.is_harmless(&entry) {
                self.push(entry);
            } else if self.value(&entry.key) != Some(&entry.value) {
                ignored.push(format!("`{}` in {}", entry.key(), entry.source));
            }
        }
        if !ignored.is_empty() {
            let problem = Problem::new(format!("ignored, since the project is not trusted: {}", ignored.join(", ")));
            self.warnings.push(problem.hint("read the file, then run with --trust"));
        }
    }

    fn is_harmless(&self, entry: &Entry) -> bool {
        let provider = |model: &Value| model.as_str().and_then(|name| name.split('/').next().map(str::to_owned));
        match entry.parts()[..] {
            // A variable's value could end up in a request.
            _ if entry.value != entry.written => false,
            ["model"] | ["roles", _] => {
                self.value(&["model".into()]).is_none_or(|current| provider(current) == provider(&entry.value))
            }
            ["mode" | "max_steps" | "max_cost"] => self.tightens(entry),
            ["permissions", list] => list != "allow",
            ["tools", _]
            | ["providers", _, "context_window" | "images"]
            | ["providers", _, "models", _, "context_window" | "images"] => true,
            _ => false,
        }
    }

    /// The mode and the budgets in `[managed]` are ceilings. Returns the one on the mode.
    fn push_managed(&mut self, entries: Vec<Entry>) -> Mode {
        let mut loosest_mode = Mode::Yolo;
        for mut entry in entries {
            entry.key.remove(0);
            if entry.parts() == ["mode"] {
                loosest_mode = mode(&entry.value).unwrap_or(loosest_mode);
            }
            if matches!(entry.parts()[..], ["mode" | "max_steps" | "max_cost"]) && !self.tightens(&entry) {
                continue;
            }
            let overruled = self.entries.iter().find(|earlier| earlier.key == entry.key && !adds_up(&entry.key));
            if let Some(overruled) =
                overruled.filter(|earlier| earlier.source != Source::BuiltIn && earlier.value != entry.value)
            {
                let message = format!(
                    "`{}` from {} is overruled by [managed] in {}",
                    entry.key(),
                    overruled.source,
                    entry.source
                );
                self.warnings.push(Problem::new(message));
            }
            self.push(entry);
        }
        loosest_mode
    }

    fn tightens(&self, entry: &Entry) -> bool {
        self.value(&entry.key)
            .is_none_or(|current| mode(&entry.value) <= mode(current) && entry.value.as_f64() <= current.as_f64())
    }

    fn value(&self, key: &[String]) -> Option<&Value> {
        self.entries.iter().find(|entry| entry.key == key).map(|entry| &entry.value)
    }

    fn warn_of_idle_settings(&mut self) {
        let mut idle = Vec::new();
        for entry in &self.entries {
            let place = || format!("`{}` in {}", entry.key(), entry.source);
            match entry.parts()[..] {
                ["fallback" | "sandbox" | "worktree" | "triggers", ..] | ["roles", "fast" | "review" | "embed"] => {
                    idle.push(place())
                }
                ["providers", _, "tool_calls"] | ["providers", _, "models", _, "tool_calls"]
                    if entry.value != "native" =>
                {
                    idle.push(place())
                }
                // Nothing can be misspelt in a free-form table, but a key can still land there by accident.
                [
                    "providers",
                    ..,
                    "extra_body" | "headers",
                    "model" | "mode" | "max_steps" | "max_cost" | "api_key" | "base_url",
                ] => {
                    let problem = Problem::new(format!("{} is sent to the provider, and is not a setting", place()));
                    self.warnings.push(problem.hint("if it was meant as one, move it above that table"));
                }
                _ => {}
            }
        }
        idle.dedup();
        if !idle.is_empty() {
            self.warnings.push(Problem::new(format!("not in effect in this version: {}", idle.join(", "))));
        }
    }
}

/// What the user sets for a whole provider also wins over what is built in for its models.
fn replaces(entry: &Entry, earlier: &Entry) -> bool {
    match (&entry.parts()[..], &earlier.parts()[..]) {
        (["providers", provider, key], ["providers", same_provider, "models", _, same_key]) => {
            (provider, key) == (same_provider, same_key)
                && earlier.source == Source::BuiltIn
                && entry.source != Source::BuiltIn
        }
        _ => earlier.key.starts_with(&entry.key) || entry.key.starts_with(&earlier.key),
    }
}

fn mode(value: &Value) -> Option<Mode> {
    value.as_str()?.parse().ok()
}

fn from_variables(host: &Host) -> impl Iterator<Item = Entry> {
    FROM_VARIABLES.into_iter().filter_map(|key| {
        let name = format!("SKIFF_{}", key.to_uppercase());
        let text = host.variable(&name)?.trim();
        let value = serde_json::from_str(text).ok().filter(Value::is_number).unwrap_or_else(|| text.into());
        Some(Entry::new(&[key], value, Source::Named(name)))
    })
}

impl Overrides {
    fn entries(&self) -> impl Iterator<Item = Entry> {
        let entry = |key: &[&str], flag: &str, value| Entry::new(key, value, Source::Named(flag.into()));
        // JSON would turn NaN into null, which means no limit.
        let cost = self.max_cost.map(|cost| if cost.is_finite() { json!(cost) } else { json!(cost.to_string()) });
        let single = [
            self.model.as_ref().map(|model| entry(&["model"], "--model", json!(model))),
            self.mode.map(|mode| entry(&["mode"], "--mode", json!(mode))),
            self.max_steps.map(|steps| entry(&["max_steps"], "--max-steps", json!(steps))),
            cost.map(|cost| entry(&["max_cost"], "--max-cost", cost)),
        ];
        single
            .into_iter()
            .flatten()
            .chain(self.allow.iter().map(move |rule| entry(&["permissions", "allow"], "--allow", json!([rule]))))
    }
}
