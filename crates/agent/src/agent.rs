//! An agent: a model, its tools and its log, ready to take turns.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use skiff_model::Client;
use skiff_policy::Policy;
use skiff_protocol::{Answer, ApprovalId, Mode, Problem};
use tokio_util::sync::CancellationToken;

use crate::context::Context;
use crate::enclosure::Enclosure;
use crate::gate::Gate;
use crate::shell::Shell;
use crate::turn::Turn;
use crate::{Actor, Journal, SandboxSettings, Saver, Sources, Toolbox, lock};

/// One tool result may fill about an eighth of the window, at four bytes a token.
const WINDOW_TOKENS_PER_OUTPUT_BYTE: u64 = 2;
const OUTPUT_BYTES: (u64, u64) = (2000, 40_000);

pub struct Setup {
    pub client: Client,
    pub policy: Policy,
    pub toolbox: Toolbox,
    pub journal: Journal,
    pub limits: Limits,
    pub instructions: Sources,
    /// What commands outside the sandbox get. Those inside get a part of it.
    pub environment: BTreeMap<OsString, OsString>,
    pub sandbox: SandboxSettings,
    /// Skiff's own, for long output and copies of uncommitted work.
    pub data_folder: PathBuf,
    pub actor: Actor,
    pub saver: Saver,
}

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub steps: u32,
    /// In US dollars, for one turn.
    pub cost: Option<f64>,
    pub tokens: Option<u64>,
    /// In US dollars, for all runs in the project.
    pub cost_per_day: Option<f64>,
    pub command_time: Duration,
    pub verify_time: Duration,
}

pub struct Agent {
    pub(crate) client: Client,
    pub(crate) gate: Gate,
    pub(crate) context: Arc<Context>,
    pub(crate) instructions: Sources,
    pub(crate) limits: Limits,
}

impl Agent {
    pub fn new(setup: Setup) -> Self {
        let Setup {
            client,
            policy,
            toolbox,
            journal,
            limits,
            instructions,
            environment,
            sandbox,
            data_folder,
            actor,
            saver,
        } = setup;
        let endpoint = client.endpoint();
        let output_bytes =
            (endpoint.context_window / WINDOW_TOKENS_PER_OUTPUT_BYTE).clamp(OUTPUT_BYTES.0, OUTPUT_BYTES.1) as usize;
        let bash =
            skiff_workspace::process::Shell { environment, output_bytes, spill_folder: data_folder.join("output") };
        let context = Arc::new(Context {
            places: policy.places.clone(),
            enclosure: Enclosure::new(bash, sandbox, data_folder.clone(), &policy.places),
            data_folder,
            actor,
            model: endpoint.name.to_string(),
            shell: Shell::new(policy.places.folder.clone(), limits.command_time),
            policy: Mutex::new(policy),
            journal,
            seen: Mutex::default(),
            output_bytes,
            takes_images: endpoint.takes_images,
        });
        Self { client, gate: Gate::new(toolbox, context.clone(), saver), context, instructions, limits }
    }

    /// Runs one turn. However it ends, its last event is a result. Turns must not overlap.
    pub async fn turn(&self, prompt: String, verify: Option<String>, cancel: CancellationToken) {
        Turn::new(self, verify, cancel).run(prompt).await;
    }

    pub fn answer(&self, id: ApprovalId, answer: Answer) {
        self.gate.answer(id, answer);
    }

    /// Audits that the user has chosen to leave a secret unmasked.
    pub fn audit_reveal(&self, which: &str) -> Result<(), Problem> {
        self.gate.audit_reveal(which)
    }

    pub fn set_mode(&self, mode: Mode) {
        lock(&self.context.policy).mode = mode;
    }

    pub fn journal(&self) -> &Journal {
        &self.context.journal
    }

    /// Ends the background jobs, and waits until they are gone.
    pub async fn close(&self) {
        self.context.shell.kill_jobs().await;
        let _ = self.gate.sweep(true).await;
    }
}
