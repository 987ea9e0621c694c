//! What Belay sends to an editor, in the protocol's own shapes.
//!
//! The protocol's crate has these among many more, for a twentieth of a first build. So only the tests use it,
//! and hold each message against it.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

#[derive(Serialize)]
#[serde(tag = "sessionUpdate", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Update {
    UserMessageChunk {
        content: Text,
    },
    AgentMessageChunk {
        content: Text,
    },
    AgentThoughtChunk {
        content: Text,
    },
    ToolCall(ToolCall),
    #[serde(rename = "tool_call_update")]
    ToolCallChange(ToolCall),
    #[serde(rename = "available_commands_update")]
    Commands {
        available_commands: Vec<SlashCommand>,
    },
    #[serde(rename = "current_mode_update")]
    Mode {
        current_mode_id: &'static str,
    },
    #[serde(rename = "config_option_update")]
    Options {
        config_options: Vec<Picker>,
    },
    #[serde(rename = "session_info_update")]
    Title {
        title: String,
    },
    #[serde(rename = "usage_update")]
    Usage {
        used: u64,
        size: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        cost: Option<Cost>,
    },
}

#[derive(Clone, PartialEq, Serialize)]
#[serde(tag = "type", rename = "text")]
pub struct Text {
    pub text: String,
}

/// In an update, what is left out stays as it was.
#[derive(Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolCall {
    #[serde(rename = "toolCallId")]
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<ToolKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<ToolCallStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<Vec<CallContent>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub locations: Option<Vec<Location>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw_input: Option<Value>,
}

impl ToolCall {
    pub fn new(id: &str, title: String, kind: ToolKind, status: ToolCallStatus) -> Self {
        Self { title: Some(title), kind: Some(kind), status: Some(status), ..Self::unchanged(id) }
    }

    pub fn unchanged(id: &str) -> Self {
        Self { id: id.into(), ..Self::default() }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolKind {
    Read,
    Edit,
    Delete,
    Move,
    Search,
    Execute,
    Fetch,
    SwitchMode,
    Other,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolCallStatus {
    Pending,
    InProgress,
    Completed,
    Failed,
}

#[derive(Clone, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum CallContent {
    Content {
        content: Text,
    },
    Diff {
        path: PathBuf,
        #[serde(skip_serializing_if = "Option::is_none")]
        old_text: Option<String>,
        new_text: String,
    },
}

impl From<String> for CallContent {
    fn from(text: String) -> Self {
        Self::Content { content: Text { text } }
    }
}

#[derive(Clone, PartialEq, Serialize)]
pub struct Location {
    pub path: PathBuf,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct PermissionOption {
    #[serde(rename = "optionId")]
    pub id: String,
    pub name: String,
    pub kind: PermissionKind,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PermissionKind {
    AllowOnce,
    AllowAlways,
    RejectOnce,
    RejectAlways,
}

#[derive(Serialize)]
pub struct SlashCommand {
    pub name: String,
    pub description: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<Hint>,
}

#[derive(Serialize)]
pub struct Hint {
    pub hint: String,
}

/// One of a session's options.
#[derive(Clone, PartialEq, Serialize)]
#[serde(tag = "type", rename = "select", rename_all = "camelCase")]
pub struct Picker {
    pub id: &'static str,
    pub name: &'static str,
    pub category: &'static str,
    pub current_value: String,
    pub options: Vec<PickerEntry>,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct PickerEntry {
    pub value: String,
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

#[derive(Serialize)]
pub struct Cost {
    pub amount: f64,
    pub currency: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    EndTurn,
    MaxTokens,
    MaxTurnRequests,
    Cancelled,
}
