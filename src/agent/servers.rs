//! Connects the MCP servers in the background, and knows how each is doing.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::harness::Harness;
use crate::protocol::Tone;
use crate::text;
use crate::tools::Tool;
use crate::tools::mcp::{self, Connection, Connector};

/// The first request waits this long. A slower server's tools join a later one.
const PATIENCE: Duration = Duration::from_secs(8);

enum State {
    Connecting,
    Ready(Vec<String>),
    Down(String),
}

pub struct Servers {
    states: watch::Sender<BTreeMap<String, State>>,
    due: Instant,
    _tasks: JoinSet<()>,
}

/// A misspelt name would leave the real tool without its rules, so the server is not used until it is mended.
fn check_names(harness: &Harness, server: &str, tools: &[Tool]) -> anyhow::Result<()> {
    let prefix = mcp::prefix(server);
    let offered = || tools.iter().filter_map(|tool| tool.spec.name.strip_prefix(&prefix));
    for (table, settings) in &harness.config.settings.tools {
        let named = settings.names(table).filter_map(|name| name.strip_prefix(&prefix));
        for unknown in named.filter(|name| offered().all(|each| each != *name)) {
            let fault = format!("{}: [tools.{table}]: {server} has no tool `{unknown}`", settings.place);
            match text::closest(unknown, offered()) {
                Some(meant) => anyhow::bail!("{fault}; did you mean `{prefix}{meant}`?"),
                None => harness.tell(Tone::Warning, format!("{fault}.")),
            }
        }
    }
    Ok(())
}

async fn serve(harness: &Harness, name: &str, set: impl Fn(State)) {
    let settings = &harness.config.settings;
    let connector = Connector {
        root: &harness.config.root,
        sandbox: &harness.sandbox,
        redactor: harness.redactor(),
        tables: &settings.tools,
    };
    let connected = connector.connect(name, &settings.mcp[name]).await;
    let why = match connected.and_then(|connection| check_names(harness, name, &connection.tools).map(|()| connection))
    {
        Ok(Connection { mut tools, ending }) => {
            tools.retain(|tool| harness.tool(&tool.spec.name).is_none());
            let names = tools.iter().map(|tool| tool.spec.name.clone()).collect();
            harness.tools.write().extend(tools.into_iter().map(Arc::new));
            set(State::Ready(names));
            let Some(ending) = ending else { return };
            mcp::last_words(ending).await
        }
        Err(error) => format!("{error:#}"),
    };
    harness.tell(Tone::Warning, format!("The MCP server {name} is not available: {why}"));
    set(State::Down(harness.redactor().mask(&why).into()));
}

impl Servers {
    pub fn start(harness: &Arc<Harness>) -> Self {
        let (names, mut tasks) = (|| harness.config.settings.mcp.keys().cloned(), JoinSet::new());
        let states = watch::Sender::new(names().map(|name| (name, State::Connecting)).collect::<BTreeMap<_, _>>());
        for name in names() {
            let (harness, states) = (harness.clone(), states.clone());
            tasks.spawn(async move {
                serve(&harness, &name, |state| states.send_modify(|all| _ = all.insert(name.clone(), state))).await
            });
        }
        Self { states, due: Instant::now() + PATIENCE, _tasks: tasks }
    }

    /// `None` when there is nothing left to wait for.
    pub fn connecting(&self) -> Option<impl Future<Output = ()> + use<>> {
        let is_settled = |all: &BTreeMap<String, State>| !all.values().any(|state| matches!(state, State::Connecting));
        let (mut states, due) = (self.states.subscribe(), self.due);
        let is_over = is_settled(&states.borrow()) || Instant::now() >= due;
        (!is_over).then_some(async move { _ = tokio::time::timeout_at(due, states.wait_for(is_settled)).await })
    }

    pub fn page(&self) -> Vec<(String, String)> {
        let row = |(name, state): (&String, &State)| match state {
            State::Connecting => (name.clone(), "connecting".into()),
            State::Ready(tools) => (
                name.clone(),
                format!("ready, with {}: {}", text::count(tools.len(), "tool"), text::list_some(tools, 40)),
            ),
            State::Down(why) => (name.clone(), format!("not available: {why}")),
        };
        let rows: Vec<_> = self.states.borrow().iter().map(row).collect();
        if rows.is_empty() { vec![("none".into(), "`belay help tools` says how to add one".into())] } else { rows }
    }
}
