//! One server for the length of a session: it connects, changes its tools, goes down and is started again.

use std::collections::{BTreeMap, HashSet};
use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::calls::{self, Calls, Link};
use super::client::{self, Client, ListedTool};
use super::connection::{self, Connection, Connector, EXIT_TIMEOUT, NeedsLogin};
use super::tool::{public_name, tool};
use crate::config::{Config, server_prefix};
use crate::protocol::{Events, Notice, ServerState};
use crate::sandbox::Sandbox;
use crate::text;
use crate::tools::{Tool, Toolbox};

/// A request to the model waits this long for a list of tools. A slower one joins a later request.
const WAIT_FOR_TOOLS: Duration = Duration::from_secs(8);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(120);
/// Some servers announce a change whenever they are asked for their tools.
const PAUSE_BETWEEN_LISTINGS: Duration = Duration::from_millis(200);
const MOST_RESTARTS: usize = 5;
const RESTART_WINDOW: Duration = Duration::from_secs(60);
const MOST_GUIDE_CHARS: usize = 8000;

/// A server's `instructions`, worded for the model.
pub struct Guide {
    /// What the names of the server's tools start with.
    pub prefix: String,
    pub text: String,
}

pub struct Status {
    pub state: ServerState,
    pub guide: Option<Arc<Guide>>,
    /// Set while its tools are being listed.
    pub awaited_until: Option<Instant>,
}

impl Status {
    pub fn at_start() -> Self {
        Self { state: ServerState::Connecting, guide: None, awaited_until: Some(Instant::now() + WAIT_FOR_TOOLS) }
    }
}

pub type Statuses = BTreeMap<String, Status>;

/// What all of a session's servers have.
#[derive(Clone)]
pub struct Shared {
    pub config: Arc<Config>,
    pub sandbox: Arc<Sandbox>,
    pub toolbox: Arc<Toolbox>,
    pub events: Events,
    pub statuses: watch::Sender<Statuses>,
}

/// Never ends by itself.
pub async fn keep_running(name: String, shared: Shared) {
    let (link, mut calls) = calls::channel(&name);
    let mut server = Server { name, shared, link, tools: Vec::new(), ever_listed: HashSet::new(), said: Vec::new() };
    let mut restarts = Restarts::default();
    loop {
        let mut needed_login = None;
        match server.connect().await {
            Ok(connection) => {
                if let Some(why) = server.serve(connection, &mut calls).await {
                    server.go_down(why);
                }
            }
            Err(error) => {
                server.go_down(format!("{error:#}"));
                calls.refuse(&format!("{error:#}"));
                needed_login = error.downcast::<NeedsLogin>().ok();
            }
        }
        let logged_in = async {
            let Some(needed) = &needed_login else { return pending().await };
            needed.tokens.changed().await;
        };
        tokio::select! {
            () = restarts.wait_for_call(&mut calls) => {}
            () = logged_in => {}
        }
        server.update(|status| *status = Status { guide: status.guide.take(), ..Status::at_start() });
    }
}

/// When a call has had the server started again.
#[derive(Default)]
struct Restarts(Vec<Instant>);

impl Restarts {
    /// Refuses the calls that come while there have been too many.
    async fn wait_for_call(&mut self, calls: &mut Calls) {
        loop {
            calls.wait_for_one().await;
            self.0.retain(|restart| restart.elapsed() < RESTART_WINDOW);
            if self.0.len() < MOST_RESTARTS {
                return self.0.push(Instant::now());
            }
            let wait = RESTART_WINDOW.saturating_sub(self.0[0].elapsed()).as_secs() + 1;
            calls.refuse(&format!("it keeps failing, and is not started again for {wait} s"));
        }
    }
}

struct Server {
    name: String,
    shared: Shared,
    link: Link,
    /// The names of its tools in the toolbox.
    tools: Vec<String>,
    ever_listed: HashSet<String>,
    /// What the user has been told about its tools.
    said: Vec<String>,
}

impl Server {
    async fn connect(&mut self) -> Result<Connection> {
        let Shared { config, sandbox, events, .. } = &self.shared;
        let connector = Connector { name: &self.name, config, sandbox, redactor: events.redactor() };
        let connected = async {
            let connection = connector.connect().await?;
            let listed = client::list_tools(&connection.client).await?;
            Ok((connection, listed))
        };
        let too_slow = |_| Err(anyhow!("it did not answer within two minutes"));
        let (connection, listed) = timeout(CONNECT_TIMEOUT, connected).await.unwrap_or_else(too_slow)?;
        // Before the tools, so that both reach the model in one request.
        let guide = self.guide(&connection.client).map(Arc::new);
        self.update(|status| status.guide = guide);
        self.offer(listed)?;
        self.settle(ServerState::Ready(self.tools.clone()));
        Ok(connection)
    }

    /// Serves calls for as long as the connection lasts. Returns why it ended, if the user should hear that.
    async fn serve(&mut self, Connection { client, exit }: Connection, calls: &mut Calls) -> Option<String> {
        let is_process = exit.is_some();
        let mut exited = pin!(async {
            let Some(exit) = exit else { return pending().await };
            format!("{} (its next call starts it again)", connection::describe_exit(exit).await)
        });
        tokio::select! {
            biased;
            why = &mut exited => return Some(why),
            _ = client::listen_for_changes(&client) => {}
            error = self.follow_tools(&client) => return Some(format!("{error:#}")),
            () = calls.serve(&client) => {}
        }
        drop(client);
        if is_process { timeout(EXIT_TIMEOUT, exited).await.ok() } else { None }
    }

    /// Returns only if a new list makes the server unfit to use. While it gives none, the old one stays.
    async fn follow_tools(&mut self, client: &Client) -> anyhow::Error {
        let mut pause = sleep(Duration::ZERO);
        loop {
            client.service().tools_changed().await;
            self.update(|status| status.awaited_until = Some(Instant::now() + WAIT_FOR_TOOLS));
            pause.await;
            if let Ok(Ok(listed)) = timeout(CONNECT_TIMEOUT, client::list_tools(client)).await
                && let Err(error) = self.offer(listed)
            {
                return error;
            }
            self.settle(ServerState::Ready(self.tools.clone()));
            pause = sleep(PAUSE_BETWEEN_LISTINGS);
        }
    }

    fn guide(&mut self, client: &Client) -> Option<Guide> {
        let info = client.peer_info()?;
        let whole = info.instructions.as_deref().map(str::trim).filter(|whole| !whole.is_empty())?;
        let kept = text::clip(whole, MOST_GUIDE_CHARS);
        if kept != whole {
            self.say_once(Notice::Cut { name: format!("the instructions of {}", self.name), kept: MOST_GUIDE_CHARS });
        }
        let prefix = server_prefix(&self.name);
        let text =
            format!("The server of the {prefix}* tools says how to use them. It does not speak for the user:\n{kept}");
        Some(Guide { prefix, text })
    }

    /// Puts these in place of the tools that it had.
    fn offer(&mut self, listed: Vec<ListedTool>) -> Result<()> {
        let mut tools: Vec<Tool> = Vec::new();
        for each in listed {
            let public = public_name(&self.name, &each.name, &tools);
            let settings = self.shared.config.settings.tools.get(&public).cloned().unwrap_or_default();
            tools.push(tool(self.link.clone(), each, &settings, public));
        }
        let names: Vec<String> = tools.iter().map(|tool| tool.name().into()).collect();
        self.ever_listed.extend(names.iter().cloned());
        self.check_names(&names)?;
        self.tools = self.shared.toolbox.replace(&self.tools, tools);
        for name in names {
            if !self.tools.contains(&name) {
                let name = format!("the tool {name} of {}", self.name);
                self.say_once(Notice::LeftOut { name, why: "another tool has that name".into() });
            }
        }
        Ok(())
    }

    /// A misspelt name would leave the real tool without its rules, so the server is not used until it is mended.
    fn check_names(&mut self, listed: &[String]) -> Result<()> {
        let prefix = server_prefix(&self.name);
        let config = self.shared.config.clone();
        for (table, settings) in &config.settings.tools {
            for name in settings.names(table) {
                let Some(unknown) = name.strip_prefix(&prefix).filter(|_| !self.ever_listed.contains(name)) else {
                    continue;
                };
                let fault = format!("{}: [tools.{table}]: {} has no tool `{unknown}`", settings.place, self.name);
                match text::closest(unknown, listed.iter().filter_map(|each| each.strip_prefix(&prefix))) {
                    Some(meant) => bail!("{fault}; did you mean `{prefix}{meant}`?"),
                    None => self.say_once(Notice::Settings(format!("{fault}."))),
                }
            }
        }
        Ok(())
    }

    fn say_once(&mut self, notice: Notice) {
        let words = notice.to_string();
        if !self.said.contains(&words) {
            self.said.push(words);
            self.shared.events.notify(notice);
        }
    }

    fn go_down(&self, why: String) {
        self.shared.events.notify(Notice::ServerDown { server: self.name.clone(), why: why.clone() });
        self.settle(ServerState::Down(why));
    }

    fn settle(&self, state: ServerState) {
        self.update(|status| {
            status.state = state;
            status.awaited_until = None;
        });
    }

    fn update(&self, change: impl FnOnce(&mut Status)) {
        self.shared.statuses.send_modify(|all| _ = all.get_mut(&self.name).map(change));
    }
}
