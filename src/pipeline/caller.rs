//! The agent for which a call is made.

use std::sync::Arc;

use crate::budget::Budget;
use crate::protocol::{Events, TaskId};
use crate::tools::Context;
use crate::view::View;

#[derive(Clone)]
pub struct Caller {
    pub context: Context,
    pub events: Events,
    pub budget: Arc<Budget>,
    pub task: TaskId,
}

impl Caller {
    pub fn view(&self) -> &View {
        &self.context.view
    }
}
