//! The names by which commands and events refer to things.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Unique within a session.
pub type CallId = String;

/// What a `!` command is listed as. Its id starts with this too, which is all that the record of changes keeps of it.
pub const USERS_SHELL: &str = "shell";

/// The tool that starts another agent.
pub const DELEGATE: &str = "delegate";

pub fn is_users_command(id: &str) -> bool {
    id.split_once('-').is_some_and(|(tool, _)| tool == USERS_SHELL)
}

pub type QuestionId = u64;

/// Tasks count from 1 within a session.
pub type TaskId = usize;

/// One agent of a session.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentId {
    /// The one that the user talks to. What the session itself has to say comes under this id too.
    #[default]
    Main,
    /// They count from 1 within a session.
    Delegate(u32),
    /// They count from 1 within a task.
    Attempt { task: TaskId, number: u32 },
}

impl AgentId {
    pub fn is_main(&self) -> bool {
        *self == Self::Main
    }

    /// The words, marked as this agent's unless it is the one that the user talks to.
    pub fn label(&self, words: impl fmt::Display) -> String {
        if self.is_main() { words.to_string() } else { format!("{self}: {words}") }
    }
}

impl fmt::Display for AgentId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Main => write!(out, "main"),
            Self::Delegate(number) => write!(out, "delegate-{number}"),
            Self::Attempt { number, .. } => write!(out, "attempt-{number}"),
        }
    }
}
