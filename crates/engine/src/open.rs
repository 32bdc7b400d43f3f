//! Puts a session together from the settings. Every mistake in them surfaces here, before anything is sent.

use skiff_agent::{Actor, Agent, Journal, Saver, Setup, Sources, Toolbox};
use skiff_model::{Client, Network};
use skiff_policy::Vault;
use skiff_protocol::{Event, Problem, SessionId};
use skiff_store::Store;
use tokio::sync::mpsc;

use crate::config::{Config, Overrides, rights, saved};
use crate::{CustomTool, Host, Session};

/// How many events may wait for a front end before the agent does.
const EVENT_QUEUE: usize = 256;

#[derive(Clone, Default)]
pub struct Options {
    pub overrides: Overrides,
    pub resume: Option<Resume>,
    pub tools: Vec<CustomTool>,
    /// A secret to leave unmasked: its placeholder, or its name in an env file.
    pub reveal: Option<String>,
}

#[derive(Debug, Clone)]
pub enum Resume {
    /// The project's most recent session.
    Latest,
    /// The session with this id, or the only one whose id starts so.
    Id(String),
}

/// Starts or resumes a session, which then runs as a task on the current Tokio runtime.
pub fn open(host: &Host, options: Options) -> Result<Session, Problem> {
    let config = Config::load(host, &options.overrides)?;
    let mut toolbox = Toolbox::new(options.tools)?;
    config.fit_toolbox(&mut toolbox, host)?;
    let client = Client::new(config.endpoint(host)?, &Network::from_variables(|name| host.variable(name)))?;
    let (policy, sandbox) = (config.policy(host)?, config.sandbox(host)?);

    let mut store = Store::open(&host.store_path())?;
    let mut vault = Vault::new(store.salt()?);
    config.provider_keys(host).into_iter().for_each(|key| vault.learn("provider-key", key));
    options.reveal.iter().for_each(|which| vault.reveal(which));
    let id = match options.resume {
        Some(resume) => find(&mut store, &resume, host)?,
        None => store.create_session(&host.project)?,
    };
    let (events, receiver) = mpsc::channel(EVENT_QUEUE);
    let (project, model) = (host.project.display().to_string(), client.endpoint().name.to_string());
    let opened = Event::Session {
        id: id.clone(),
        project,
        model,
        mode: policy.mode,
        rights: rights::summary(&policy, &sandbox),
    };
    let user_folders = [Some(host.config_folder.clone()), host.home.as_ref().map(|home| home.join(".claude"))];
    let agent = Agent::new(Setup {
        client,
        policy,
        toolbox,
        journal: Journal::open(store, id, vault, events)?,
        limits: config.limits(),
        instructions: Sources {
            user_folders: user_folders.into_iter().flatten().collect(),
            trusts_project: options.overrides.trust || config.trust.holds(),
        },
        environment: config.command_environment(host),
        sandbox,
        data_folder: host.data_folder.clone(),
        actor: actor(host),
        saver: saver(host.clone()),
    });
    options.reveal.iter().try_for_each(|which| agent.audit_reveal(which))?;
    let opening = [opened].into_iter().chain(config.warnings.into_iter().map(Event::Warning)).collect();
    Ok(Session::start(agent, opening, config.loosest_mode, receiver))
}

/// The name is only what the environment claims, so the id goes with it.
fn actor(host: &Host) -> Actor {
    let uid = rustix::process::getuid().as_raw();
    Actor {
        user: host.variable("USER").or(host.variable("LOGNAME")).map_or_else(|| format!("uid {uid}"), Into::into),
        uid,
    }
}

fn saver(host: Host) -> Saver {
    Box::new(move |key, items| saved::add(&host, key, items))
}

fn find(store: &mut Store, resume: &Resume, host: &Host) -> Result<SessionId, Problem> {
    let Resume::Id(prefix) = resume else {
        let none = || {
            Problem::new(format!("there is no session to continue in {}", host.shown(&host.project)))
                .hint("start one without --continue")
        };
        return store.latest_session(&host.project)?.ok_or_else(none);
    };
    match &store.sessions_starting_with(prefix)?[..] {
        [only] if !prefix.is_empty() => Ok(only.clone()),
        [_, _] => {
            Err(Problem::new(format!("several sessions have an id that starts with `{prefix}`"))
                .hint("give more of it"))
        }
        _ => Err(Problem::new(format!("there is no session `{prefix}`"))
            .hint("each run prints its id first; --continue takes the latest")),
    }
}
