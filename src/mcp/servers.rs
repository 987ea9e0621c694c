//! Connects the servers in the background, and knows how each is doing.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::connection::{self, Connection, Connector};
use crate::config::Config;
use crate::protocol::{Events, Notice, ServerState};
use crate::sandbox::Sandbox;
use crate::text;
use crate::tools::{self, Tool, Toolbox};

/// The first request waits this long. A slower server's tools join a later one.
const PATIENCE: Duration = Duration::from_secs(8);

type States = BTreeMap<String, ServerState>;

/// Dropping it ends them.
pub struct Servers {
    states: watch::Sender<States>,
    due: Instant,
    _tasks: JoinSet<()>,
}

impl Servers {
    /// Their tools go into `toolbox` as they connect.
    pub fn start(config: &Arc<Config>, sandbox: &Arc<Sandbox>, toolbox: &Arc<Toolbox>, events: &Events) -> Self {
        let names = config.settings.mcp.keys();
        let states = watch::Sender::new(names.clone().map(|name| (name.clone(), ServerState::Connecting)).collect());
        let mut tasks = JoinSet::new();
        for name in names {
            let server = Server {
                name: name.clone(),
                config: config.clone(),
                sandbox: sandbox.clone(),
                toolbox: toolbox.clone(),
                events: events.clone(),
                states: states.clone(),
            };
            tasks.spawn(server.serve());
        }
        Self { states, due: Instant::now() + PATIENCE, _tasks: tasks }
    }

    /// `None` when there is nothing left to wait for.
    pub fn connecting(&self) -> Option<impl Future<Output = ()> + use<>> {
        let is_settled = |all: &States| all.values().all(|state| *state != ServerState::Connecting);
        let mut states = self.states.subscribe();
        let due = self.due;
        let is_over = is_settled(&states.borrow()) || Instant::now() >= due;
        (!is_over).then_some(async move { _ = tokio::time::timeout_at(due, states.wait_for(is_settled)).await })
    }

    pub fn list(&self) -> Vec<(String, ServerState)> {
        self.states.borrow().clone().into_iter().collect()
    }
}

struct Server {
    name: String,
    config: Arc<Config>,
    sandbox: Arc<Sandbox>,
    toolbox: Arc<Toolbox>,
    events: Events,
    states: watch::Sender<States>,
}

impl Server {
    async fn serve(self) {
        let why = match self.connect().await {
            Ok(Connection { tools, exit }) => {
                self.set(ServerState::Ready(self.add(tools)));
                let Some(exit) = exit else { return };
                connection::last_words(exit).await
            }
            Err(error) => format!("{error:#}"),
        };
        self.events.notify(Notice::ServerDown { server: self.name.clone(), why: why.clone() });
        self.set(ServerState::Down(why));
    }

    async fn connect(&self) -> anyhow::Result<Connection> {
        let connector = Connector { config: &self.config, sandbox: &self.sandbox, redactor: self.events.redactor() };
        let connection = connector.connect(&self.name, &self.config.settings.mcp[&self.name]).await?;
        self.check_names(&connection.tools)?;
        Ok(connection)
    }

    /// Returns the names of those that were added.
    fn add(&self, tools: Vec<Tool>) -> Vec<String> {
        let offered: Vec<String> = tools.iter().map(|tool| tool.name().into()).collect();
        let added = self.toolbox.add(tools);
        for name in offered.into_iter().filter(|name| !added.contains(name)) {
            let name = format!("the tool {name} of {}", self.name);
            self.events.notify(Notice::LeftOut { name, why: "another tool has that name".into() });
        }
        added
    }

    fn set(&self, state: ServerState) {
        self.states.send_modify(|all| _ = all.insert(self.name.clone(), state));
    }

    /// A misspelt name would leave the real tool without its rules, so the server is not used until it is mended.
    fn check_names(&self, tools: &[Tool]) -> anyhow::Result<()> {
        let prefix = tools::server_prefix(&self.name);
        let offered = || tools.iter().filter_map(|tool| tool.name().strip_prefix(&prefix));
        for (table, settings) in &self.config.settings.tools {
            let named = settings.names(table).filter_map(|name| name.strip_prefix(&prefix));
            for unknown in named.filter(|name| offered().all(|each| each != *name)) {
                let fault = format!("{}: [tools.{table}]: {} has no tool `{unknown}`", settings.place, self.name);
                match text::closest(unknown, offered()) {
                    Some(meant) => anyhow::bail!("{fault}; did you mean `{prefix}{meant}`?"),
                    None => self.events.notify(Notice::Settings(format!("{fault}."))),
                }
            }
        }
        Ok(())
    }
}
