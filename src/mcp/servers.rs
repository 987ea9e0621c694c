//! Connects the servers in the background, and knows how each is doing.

use std::sync::Arc;

use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::server::{Guide, Shared, Standing, Standings, keep_running};
use crate::config::Config;
use crate::protocol::{Events, ServerState};
use crate::sandbox::Sandbox;
use crate::tools::Toolbox;

/// Dropping it ends them.
pub struct Servers {
    standings: watch::Sender<Standings>,
    _tasks: JoinSet<()>,
}

impl Servers {
    /// Their tools go into `toolbox` as they connect.
    pub fn start(config: &Arc<Config>, sandbox: &Arc<Sandbox>, toolbox: &Arc<Toolbox>, events: &Events) -> Self {
        let names = config.settings.mcp.keys();
        let standings = watch::Sender::new(names.clone().map(|name| (name.clone(), Standing::at_start())).collect());
        let shared = Shared {
            config: config.clone(),
            sandbox: sandbox.clone(),
            toolbox: toolbox.clone(),
            events: events.clone(),
            standings: standings.clone(),
        };
        let tasks = names.map(|name| keep_running(name.clone(), shared.clone())).collect();
        Self { standings, _tasks: tasks }
    }

    /// Waits for those that are listing their tools now. `None` when there is nothing to wait for.
    pub fn connecting(&self) -> Option<impl Future<Output = ()> + use<>> {
        let mut standings = self.standings.subscribe();
        let now = Instant::now();
        let deadline = |(name, standing): (&String, &Standing)| Some((name.clone(), standing.awaited_until?));
        let awaited: Vec<_> = standings.borrow().iter().filter_map(deadline).filter(|(_, due)| *due > now).collect();
        (!awaited.is_empty()).then_some(async move {
            for (name, due) in awaited {
                let has_listed = standings.wait_for(|all| all[&name].awaited_until != Some(due));
                let _ = tokio::time::timeout_at(due, has_listed).await;
            }
        })
    }

    pub fn list(&self) -> Vec<(String, ServerState)> {
        self.standings.borrow().iter().map(|(name, standing)| (name.clone(), standing.state.clone())).collect()
    }

    pub fn guides(&self) -> Vec<Arc<Guide>> {
        self.standings.borrow().values().filter_map(|standing| standing.guide.clone()).collect()
    }
}
