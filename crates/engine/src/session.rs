//! The boundary to every front end: commands in, events out.

use std::collections::VecDeque;

use skiff_agent::Agent;
use skiff_protocol::{Command, Event, Mode, Problem, SessionId};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

const COMMAND_QUEUE: usize = 64;
const MOST_WAITING_PROMPTS: usize = 32;

/// Dropping every sender of `commands` interrupts the turn and ends the jobs. `events` closes once they are gone.
pub struct Session {
    pub id: SessionId,
    pub commands: mpsc::Sender<Command>,
    pub events: mpsc::Receiver<Event>,
}

impl Session {
    pub(crate) fn start(agent: Agent, opening: Vec<Event>, loosest_mode: Mode, events: mpsc::Receiver<Event>) -> Self {
        let (commands, receiver) = mpsc::channel(COMMAND_QUEUE);
        let id = agent.journal().session();
        tokio::spawn(async move {
            for event in opening {
                agent.journal().announce(event).await;
            }
            Dispatcher { agent: &agent, loosest_mode, waiting: VecDeque::new(), dropped: 0 }.serve(receiver).await;
            agent.close().await;
        });
        Self { id, commands, events }
    }
}

struct Dispatcher<'a> {
    agent: &'a Agent,
    loosest_mode: Mode,
    /// Prompts, each with its verify command.
    waiting: VecDeque<(String, Option<String>)>,
    /// How many prompts found no room, since the user was last told.
    dropped: usize,
}

impl Dispatcher<'_> {
    async fn serve(mut self, mut commands: mpsc::Receiver<Command>) {
        loop {
            let cancel = CancellationToken::new();
            let Some((prompt, verify)) = self.waiting.pop_front() else {
                let Some(command) = commands.recv().await else { return };
                self.obey(command, &cancel);
                continue;
            };
            let mut turn = std::pin::pin!(self.agent.turn(prompt, verify, cancel.clone()));
            loop {
                tokio::select! {
                    () = &mut turn => break,
                    command = commands.recv() => {
                        let Some(command) = command else {
                            cancel.cancel();
                            return turn.await;
                        };
                        self.obey(command, &cancel);
                    }
                }
            }
            if let dropped @ 1.. = std::mem::take(&mut self.dropped) {
                let message = format!(
                    "{dropped} of the prompts sent during that turn were dropped: at most {MOST_WAITING_PROMPTS} can wait"
                );
                self.agent.journal().announce(Event::Warning(Problem::new(message))).await;
            }
        }
    }

    /// Never waits, so that an interrupt gets through however busy the turn or the front end is.
    fn obey(&mut self, command: Command, cancel: &CancellationToken) {
        match command {
            Command::Prompt { .. } if self.waiting.len() >= MOST_WAITING_PROMPTS => self.dropped += 1,
            Command::Prompt { text, verify } => self.waiting.push_back((text, verify)),
            Command::Answer { id, answer } => self.agent.answer(id, answer),
            Command::SetMode { mode } => self.agent.set_mode(mode.min(self.loosest_mode)),
            Command::Interrupt => {
                self.waiting.clear();
                cancel.cancel();
            }
        }
    }
}
