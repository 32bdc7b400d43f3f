//! Puts a session together from the settings. Every mistake in them surfaces here, before anything is sent.

use skiff_agent::{Agent, Journal, Setup, Sources, Toolbox};
use skiff_model::{Client, Network};
use skiff_policy::{Places, Policy};
use skiff_protocol::{Event, Problem, SessionId};
use skiff_store::Store;
use skiff_workspace::paths;
use tokio::sync::mpsc;

use crate::config::{Config, Overrides};
use crate::{CustomTool, Host, Session};

/// How many events may wait for a front end before the agent does.
const EVENT_QUEUE: usize = 256;

#[derive(Clone, Default)]
pub struct Options {
    pub overrides: Overrides,
    pub resume: Option<Resume>,
    pub tools: Vec<CustomTool>,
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
    let policy = Policy { mode: config.mode(), rules: config.rules(host)?, places: places(host) };

    let mut store = Store::open(&host.data_folder.join("skiff.db"))?;
    let id = match options.resume {
        Some(resume) => find(&mut store, &resume, host)?,
        None => store.create_session(&host.project)?,
    };
    let (events, receiver) = mpsc::channel(EVENT_QUEUE);
    let (project, model) = (host.project.display().to_string(), client.endpoint().name.to_string());
    let opened = Event::Session { id: id.clone(), project, model, mode: policy.mode };
    let user_folders = [Some(host.config_folder.clone()), host.home.as_ref().map(|home| home.join(".claude"))];
    let agent = Agent::new(Setup {
        client,
        policy,
        toolbox,
        journal: Journal::open(store, id, events)?,
        limits: config.limits(),
        instructions: Sources {
            user_folders: user_folders.into_iter().flatten().collect(),
            trusts_project: options.overrides.trust,
        },
        environment: config.command_environment(host),
        spill_folder: host.data_folder.join("output"),
    });
    let opening = [opened].into_iter().chain(config.warnings.into_iter().map(Event::Warning)).collect();
    Ok(Session::start(agent, opening, config.loosest_mode, receiver))
}

fn places(host: &Host) -> Places {
    let temporary = host.folder.join(host.variable("TMPDIR").unwrap_or("/tmp"));
    Places {
        project: host.project.clone(),
        folder: host.folder.clone(),
        home: host.home.clone(),
        temporary: paths::real(&temporary).unwrap_or(temporary),
        own: vec![host.config_folder.clone(), host.data_folder.clone()],
    }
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
