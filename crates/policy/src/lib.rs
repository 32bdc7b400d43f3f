//! Effects, rules and a mode in; allow, ask or deny out, with the reason. It does no I/O. Internal to Skiff.

mod commands;
mod effect;
mod judge;
mod path_pattern;
mod protected;
mod rule;
mod shell;
#[cfg(test)]
mod tests;
mod verdict;

pub use effect::{Effect, Target};
pub use judge::{Places, Policy};
pub use rule::{BadRule, Kind, Rule};
pub use shell::Script;
pub use verdict::Verdict;

/// The lines of an embedded data file, without its comments.
fn data_lines(file: &'static str) -> impl Iterator<Item = &'static str> {
    file.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}
