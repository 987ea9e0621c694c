//! The names by which commands and events refer to things.

/// Unique within a session.
pub type CallId = String;

/// What a `!` command is listed as. Its id starts with this too, which is all that the record of changes keeps of it.
pub const USERS_SHELL: &str = "shell";

pub fn is_users_command(id: &str) -> bool {
    id.split_once('-').is_some_and(|(tool, _)| tool == USERS_SHELL)
}

pub type QuestionId = u64;

/// Tasks count from 1 within a session.
pub type TaskId = usize;

/// One agent of a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AgentId(pub u32);

impl AgentId {
    /// The one that the user talks to. What the session itself has to say comes under this id too.
    pub const MAIN: Self = Self(0);
}
