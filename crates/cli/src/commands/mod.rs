//! The subcommands, one a file, and the flags that they share.

pub mod audit;
pub mod config;
pub mod rules;
pub mod run;
pub mod trust;

use clap::Args;
use skiff_engine::config::Overrides;
use skiff_protocol::Mode;

/// The flags that are the last layer of settings.
#[derive(Args)]
struct Settings {
    /// What may happen without asking: plan (reading only), ask, auto (work in the project) or yolo (anything)
    #[arg(long)]
    mode: Option<Mode>,

    /// The model to use
    #[arg(long, value_name = "PROVIDER/MODEL")]
    model: Option<String>,

    /// Let something through without asking, such as 'Bash(cargo test *)' or 'Edit(src/**)'; may be repeated
    #[arg(long, value_name = "RULE")]
    allow: Vec<String>,

    /// Allow edits to these paths without asking, and refuse edits to any other; may be repeated
    #[arg(long, value_name = "GLOB")]
    allow_edit: Vec<String>,

    /// Let edits and commands change this folder too; may be repeated
    #[arg(long, value_name = "DIR")]
    add_dir: Vec<String>,

    /// Stop after this many replies of the model [default: 200]
    #[arg(long, value_name = "N")]
    max_steps: Option<u32>,

    /// Stop once this many US dollars are spent
    #[arg(long, value_name = "USD")]
    max_cost: Option<f64>,

    /// Stop once this many tokens, in and out, are used
    #[arg(long, value_name = "N")]
    max_tokens: Option<u64>,

    /// For this once, apply the project's own settings in full, even those that loosen a rule or redirect a provider
    #[arg(long)]
    trust: bool,
}

impl From<Settings> for Overrides {
    fn from(settings: Settings) -> Self {
        let Settings { mode, model, allow, allow_edit, add_dir, max_steps, max_cost, max_tokens, trust } = settings;
        Self { model, mode, max_steps, max_cost, max_tokens, allow, allow_edit, add_dir, trust }
    }
}
