//! Connects the servers in the background, and knows how each is doing.

use std::sync::Arc;

use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::server::{Guide, Shared, Status, Statuses, keep_running};
use crate::config::Config;
use crate::protocol::{Events, ServerState};
use crate::sandbox::Sandbox;
use crate::tools::Toolbox;

/// Dropping it ends them.
pub struct Servers {
    statuses: watch::Sender<Statuses>,
    _tasks: JoinSet<()>,
}

impl Servers {
    /// Their tools go into `toolbox` as they connect.
    pub fn start(config: &Arc<Config>, sandbox: &Arc<Sandbox>, toolbox: &Arc<Toolbox>, events: &Events) -> Self {
        let names = config.settings.mcp.keys();
        let statuses = watch::Sender::new(names.clone().map(|name| (name.clone(), Status::at_start())).collect());
        let shared = Shared {
            config: config.clone(),
            sandbox: sandbox.clone(),
            toolbox: toolbox.clone(),
            events: events.clone(),
            statuses: statuses.clone(),
        };
        let tasks = names.map(|name| keep_running(name.clone(), shared.clone())).collect();
        Self { statuses, _tasks: tasks }
    }

    /// Waits for those that are listing their tools now. `None` when there is nothing to wait for.
    pub fn connecting(&self) -> Option<impl Future<Output = ()> + use<>> {
        let mut statuses = self.statuses.subscribe();
        let now = Instant::now();
        let deadline = |(name, status): (&String, &Status)| Some((name.clone(), status.awaited_until?));
        let awaited: Vec<_> = statuses.borrow().iter().filter_map(deadline).filter(|(_, due)| *due > now).collect();
        (!awaited.is_empty()).then_some(async move {
            for (name, due) in awaited {
                let has_listed = statuses.wait_for(|all| all[&name].awaited_until != Some(due));
                let _ = tokio::time::timeout_at(due, has_listed).await;
            }
        })
    }

    pub fn list(&self) -> Vec<(String, ServerState)> {
        self.statuses.borrow().iter().map(|(name, status)| (name.clone(), status.state.clone())).collect()
    }

    pub fn guides(&self) -> Vec<Arc<Guide>> {
        self.statuses.borrow().values().filter_map(|status| status.guide.clone()).collect()
    }
}
