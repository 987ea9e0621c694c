//! The agent for which a call is made.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use crate::budget::Budget;
use crate::protocol::{CallId, Events, Outcome, TaskId};
use crate::tools::{Context, Errand};
use crate::view::{Fork, View, Views};

/// Runs another agent for a call. Agents are made of calls, so the pipeline knows them only by this.
pub trait Delegator: Send + Sync {
    fn run<'a>(
        &'a self,
        caller: &'a Caller,
        call: &'a CallId,
        errand: Errand,
        cancel: &'a CancellationToken,
    ) -> BoxFuture<'a, Returned>;
}

/// A delegate has ended, and nothing of its work has landed yet.
pub struct Returned {
    pub outcome: Outcome,
    pub fork: Option<Fork>,
    /// Why a hook on one of its calls ends the whole task.
    pub halt: Option<String>,
}

#[derive(Clone)]
pub struct Caller {
    pub context: Context,
    pub views: Arc<Views>,
    pub events: Events,
    pub budget: Arc<Budget>,
    pub task: TaskId,
    /// The call to which the changes belong, where a hook finishes that call's work.
    pub part_of: Option<CallId>,
    /// `None` for an agent that may start no other.
    pub delegator: Option<Arc<dyn Delegator>>,
}

impl Caller {
    pub fn view(&self) -> &View {
        &self.context.view
    }

    pub fn on_real_files(&self) -> Self {
        let mut caller = self.clone();
        caller.context.view = self.views.direct().clone();
        caller
    }
}
