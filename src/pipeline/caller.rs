//! The agent for which a call is made.

use std::sync::Arc;

use crate::budget::Budget;
use crate::protocol::{CallId, Events, TaskId};
use crate::tools::Context;
use crate::view::{View, Views};

#[derive(Clone)]
pub struct Caller {
    pub context: Context,
    pub views: Arc<Views>,
    pub events: Events,
    pub budget: Arc<Budget>,
    pub task: TaskId,
    /// The call to which the changes belong, where a hook finishes that call's work.
    pub part_of: Option<CallId>,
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
