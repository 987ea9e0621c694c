//! What a session and a front end say to each other about delegates and attempts.

use serde::{Deserialize, Serialize};

use super::ids::{AgentId, CallId, TaskId};
use super::report::End;
use crate::redact::Redactor;

/// The most that run side by side.
pub const MOST_AGENTS: u32 = 8;

/// A delegate or an attempt. It is sent when the agent starts and when it ends; between the two, that agent's events
/// come under its own id.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AgentInfo {
    pub id: AgentId,
    pub task: TaskId,
    /// The call that started a delegate.
    pub call: Option<CallId>,
    pub kind: Option<String>,
    pub model: String,
    /// Its first message.
    pub prompt: String,
    pub writes: bool,
    /// The report is on its own work, and counts what it alone has used.
    pub end: Option<End>,
}

impl AgentInfo {
    pub fn mask(&mut self, redactor: &Redactor) {
        redactor.mask_in_place(&mut self.prompt);
        if let Some(end) = &mut self.end {
            end.mask(redactor);
        }
    }
}

/// How a task is to be attempted.
#[derive(Clone, Debug, PartialEq)]
pub struct Lineup {
    pub count: u32,
    /// The attempts take these in turn. Without any, all have the session's model.
    pub models: Vec<String>,
}

/// While a task runs, each of these is refused.
#[derive(Clone, Debug)]
pub enum AttemptsCommand {
    /// With the task, unless that is still to come. The mode becomes `draft`.
    Start(Lineup, String),
    /// Makes the attempt with this number the draft. The others stay until the draft is kept, applied or discarded, or
    /// anything runs in it.
    Choose(u32),
    /// Removes all attempts but the one that is the draft.
    Keep,
}
