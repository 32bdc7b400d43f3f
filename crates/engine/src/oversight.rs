//! Answers questions about the rules and the audit log, with no session.

use std::path::PathBuf;

use skiff_agent::Disk;
use skiff_policy::{Effect, Placement, Script, Verdict};
use skiff_protocol::Problem;
use skiff_protocol::settings::SandboxLevel;
use skiff_store::Store;

use crate::Host;
use crate::config::Config;

/// How the gate would decide on a command.
#[derive(Debug, PartialEq)]
pub struct Explanation {
    /// `allow`, `ask` or `deny`.
    pub decision: &'static str,
    /// Names the deciding rules and their files, or else what in the mode decides.
    pub reason: String,
    pub is_high_risk: bool,
    /// Such as `sandbox` or `outside`.
    pub runs_in: &'static str,
    /// The allow rules that would settle a question.
    pub allow: Vec<String>,
}

pub fn explain(config: &Config, host: &Host, command: &str, network: bool) -> Result<Explanation, Problem> {
    let (policy, environment) = (config.policy(host)?, config.command_environment(host));
    let script = Script::parse(command, &host.folder, host.home.as_deref());
    let is_read_only = script.is_read_only();
    let input = [("command".to_owned(), command.into()), ("network".to_owned(), network.into())].into_iter().collect();
    let judgement = policy.judge(
        "Bash",
        &input,
        &[Effect::Run { script, network }],
        &Disk {
            project: &host.project,
            is_git_guarded: config.settings.sandbox.level == Some(SandboxLevel::Full),
            environment: &environment,
        },
    );
    let runs_in = match judgement.placement {
        Some(Placement::ReadOnly) => "read-only sandbox",
        Some(Placement::Git) => "sandbox, with .git writable",
        Some(Placement::Outside) => "outside",
        _ => "sandbox",
    };
    let plain = |decision, reason| Explanation { decision, reason, is_high_risk: false, runs_in, allow: Vec::new() };
    Ok(match judgement.verdict {
        Verdict::Allow(rules) if !rules.is_empty() => {
            plain("allow", format!("it is allowed by {}", rules.join(" and ")))
        }
        Verdict::Allow(_) if is_read_only => plain("allow", "it is read-only".into()),
        Verdict::Allow(_) => plain("allow", format!("{} mode runs it, and no rule says otherwise", policy.mode)),
        Verdict::Ask(question) => {
            Explanation { is_high_risk: question.is_high_risk, allow: question.rules, ..plain("ask", question.reason) }
        }
        Verdict::Deny { reason } => plain("deny", reason),
    })
}

pub fn audit_path(host: &Host) -> Result<PathBuf, Problem> {
    Ok(Store::open(&host.store_path())?.audit_path())
}

/// The number of records, or what is wrong with the log.
pub fn verify_audit(host: &Host) -> Result<i64, Problem> {
    let mut store = Store::open(&host.store_path())?;
    store.verify_audit()?.map_err(|tampering| {
        let problem = Problem::new(format!("{} does not check out: {tampering}", host.shown(&store.audit_path())));
        problem.hint("keep it as it is, and compare it with a backup")
    })
}
