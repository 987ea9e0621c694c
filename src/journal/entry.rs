//! What a journal holds. These types are the stored format, so a change to one needs a migration.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::call::CallRecord;
use crate::protocol::{AgentInfo, End, Message, Mode, TaskId, UserTurn};

pub const FORMAT: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Format(u32),
    Task {
        task: TaskId,
        text: String,
        /// The mode that it began in. The first release kept none.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        mode: Option<Mode>,
    },
    Message(Message),
    /// Written when a call that can change something starts, and when any call ends.
    Call(Box<CallRecord>),
    /// Written when a delegate or an attempt starts, and when it ends. Its calls are kept, but not its messages.
    Agent(Box<AgentInfo>),
    End(Box<End>),
    /// The conversation goes on from before this task.
    Rewind(TaskId),
    /// Something that happened while the session was closed, for the model to hear when it resumes.
    Note(String),
    /// The instructions, which a resumed session has to send unchanged.
    System(String),
    Compacted(Compaction),
}

/// A change to the history that makes room. `before` counts messages.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Compaction {
    /// Tool output is cut to `most` bytes.
    Trim {
        before: usize,
        most: usize,
    },
    Summary {
        before: usize,
        turn: UserTurn,
    },
    /// `which` counts images, from the start of the history.
    RemoveImages {
        which: Range<usize>,
        why: String,
    },
}
