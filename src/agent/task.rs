//! What an agent is given: the session's services for good, and a budget and a way to stop for each task.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::crew::Crew;
use crate::budget::{Budget, Counted};
use crate::config::Config;
use crate::journal::Journal;
use crate::mcp::Servers;
use crate::pipeline::{Delegator, Pipeline};
use crate::policy::Policy;
use crate::protocol::{Limit, Reason, TaskId};
use crate::provider::Model;
use crate::tools::{Audience, Context, Place, Seen, Toolbox};
use crate::view::View;

/// What all of a session's agents share.
#[derive(Clone)]
pub struct Services {
    pub config: Arc<Config>,
    pub journal: Arc<Journal>,
    pub policy: Arc<Policy>,
    pub toolbox: Arc<Toolbox>,
    pub pipeline: Pipeline,
    pub servers: Arc<Servers>,
    pub crew: Arc<Crew>,
}

impl Services {
    /// For a delegate or an attempt.
    pub(super) fn with_policy(&self, policy: Policy) -> Self {
        Self { policy: Arc::new(policy), ..self.clone() }
    }

    /// What the tools know of an agent that calls them.
    pub(super) fn context(&self, view: View, seen: &Arc<Seen>, model: &Model) -> Context {
        Context {
            view,
            seen: seen.clone(),
            policy: self.policy.clone(),
            test_command: self.config.settings.test_command.clone(),
            audience: Audience::Model,
            is_attended: self.config.is_attended,
            place: Place::Project,
            takes_images: model.takes_images(),
            assumed: Arc::default(),
        }
    }
}

/// Why a task ends without an answer.
#[derive(Debug)]
pub enum Stop {
    Cancelled,
    Budget(Limit),
    Loop,
    /// By a hook on a call.
    Halted(String),
    Error(String),
}

#[derive(Clone)]
pub struct Task {
    pub id: TaskId,
    pub budget: Arc<Budget>,
    pub cancel: CancellationToken,
    /// `None` where no delegate may start.
    pub delegator: Option<Arc<dyn Delegator>>,
}

impl Task {
    /// Waits for work that can simply be dropped, unless the user or the clock stops it first.
    pub async fn wait_for<T>(&self, work: impl Future<Output = T>) -> Result<T, Stop> {
        tokio::select! {
            biased;
            () = self.cancel.cancelled() => Err(Stop::Cancelled),
            () = self.budget.time_runs_out() => Err(Stop::Budget(Limit::Time)),
            done = work => Ok(done),
        }
    }

    /// Waits for a call. That is never dropped: it is told to stop through `cancel` and ends by
    /// itself, so that its output and its changes are kept.
    pub async fn see_through<T>(&self, cancel: &CancellationToken, call: impl Future<Output = T>) -> Result<T, Stop> {
        let mut call = std::pin::pin!(call);
        let ended = self.wait_for(&mut call).await;
        if ended.is_err() {
            cancel.cancel();
            call.await;
        }
        ended
    }

    /// Waits until the budget has room for a request, and holds that room.
    pub async fn take_turn(&self) -> Result<Counted, Stop> {
        loop {
            match self.cancel.run_until_cancelled(self.budget.take_turn()).await {
                Some(Ok(turn)) => return Ok(turn),
                Some(Err(limit)) => self.pause_at(limit).await?,
                None => return Err(Stop::Cancelled),
            }
        }
    }

    /// For the model, of a call that never started.
    pub fn why_not_run(&self, stop: Option<&Stop>) -> String {
        match stop {
            Some(Stop::Budget(limit)) => format!("Not run. {}", self.budget.exhausted(*limit)),
            Some(Stop::Halted(_)) => "Not run: a hook stopped the task.".into(),
            _ => "Not run: the user stopped the task.".into(),
        }
    }

    /// The reason for the report, and its words.
    pub fn ending(&self, stop: Stop) -> (Reason, String) {
        match (stop, self.budget.declined()) {
            // Another agent may have been the one to reach the limit.
            (Stop::Budget(limit), _) | (Stop::Cancelled, Some(limit)) => {
                (Reason::Budget, self.budget.exhausted(limit).to_string())
            }
            (Stop::Cancelled, None) => (Reason::Cancelled, "Stopped.".into()),
            (Stop::Loop, _) => {
                (Reason::Loop, "Stopped: the model kept making the same call and getting the same result.".into())
            }
            (Stop::Halted(why) | Stop::Error(why), _) => (Reason::Error, why),
        }
    }

    /// Waits at a reached limit until the user extends it or stops.
    pub async fn pause_at(&self, limit: Limit) -> Result<(), Stop> {
        if self.budget.pause_at(limit, &self.cancel).await { Ok(()) } else { Err(Stop::Budget(limit)) }
    }
}
