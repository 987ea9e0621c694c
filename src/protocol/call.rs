//! A tool call as the user sees it, and the user's answer to it.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::TaskId;
use crate::change::Change;
use crate::change::hunks::Edit;

/// Unique within a session.
pub type CallId = String;
pub type QuestionId = u64;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CallView {
    pub id: CallId,
    pub task: TaskId,
    pub tool: String,
    /// The main argument, for lists.
    pub summary: String,
    /// The arguments as the model sent them, until they have been validated.
    pub sent: String,
    pub validated: Option<Validated>,
    pub checks: Vec<Check>,
    pub decided_by: Option<String>,
    /// Lines added and removed.
    pub line_counts: Option<(usize, usize)>,
    pub state: CallState,
    /// The value for which this call may succeed only once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub once: Option<String>,
    /// The harness made this call, as it does for `--check`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_harness: bool,
}

impl CallView {
    pub fn outcome(&self) -> Option<&Outcome> {
        if let CallState::Done(outcome, _) = &self.state { Some(outcome) } else { None }
    }

    pub fn question(&self) -> Option<&Question> {
        if let CallState::Asking(question) = &self.state { Some(question) } else { None }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Validated {
    /// With paths resolved and defaults filled in.
    pub arguments: Value,
    pub risk: Risk,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Risk {
    Read,
    Write,
    Execute,
    Consequential,
}

impl Risk {
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Execute => "execute",
            Self::Consequential => "consequential",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub mark: Mark,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mark {
    Passed,
    Caution,
    Asks,
    Failed,
}

impl Mark {
    pub fn says(self, text: impl Into<String>) -> Check {
        Check { mark: self, text: text.into() }
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Self::Passed => "✓",
            Self::Caution => "!",
            Self::Asks => "?",
            Self::Failed => "✗",
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallState {
    #[default]
    Proposed,
    WaitsFor(String),
    #[serde(skip)]
    Asking(Box<Question>),
    Running,
    Done(Outcome, Duration),
}

#[derive(Clone, Debug)]
pub struct Question {
    pub id: QuestionId,
    pub why: String,
    /// The flags that would let it run unasked.
    pub flags: String,
    pub proposal: Vec<Change>,
    pub effects: Effects,
    /// The name and the text of the argument that the user may edit.
    pub editable: (String, String),
    /// Rules that would let such calls run from now on, one a line.
    pub rules: String,
    /// Why the last edit or rule was not accepted.
    pub complaint: Option<String>,
}

/// What is known of a call's effects before it runs.
#[derive(Clone, Debug)]
pub enum Effects {
    /// It is no command: its proposal or its arguments say all.
    Evident,
    Unknown(String),
    /// A preview would show them.
    Unseen,
    Previewing,
    /// `doubt` says why a real run might go differently.
    Previewed {
        outcome: Outcome,
        doubt: Option<String>,
    },
    /// The preview no longer fits the files.
    Stale(String),
}

impl Effects {
    pub fn can_be_approved(&self) -> bool {
        !matches!(self, Self::Previewing | Self::Stale(_))
    }

    pub fn can_be_previewed(&self) -> bool {
        matches!(self, Self::Unseen | Self::Previewed { .. } | Self::Stale(_))
    }

    pub fn involves_preview(&self) -> bool {
        matches!(self, Self::Previewing | Self::Previewed { .. } | Self::Stale(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuleOrigin {
    Settings,
    /// Saved by the user for this project.
    Project,
    Session,
}

#[derive(Clone, Debug)]
pub enum Decision {
    Approve(Vec<Dropped>),
    Deny(String),
    /// New text for the editable argument.
    Edit(String),
    /// Adds rules, and approves.
    Always(String, RuleOrigin, Vec<Dropped>),
    Preview,
    /// Sets a preview aside.
    RunForReal,
    /// There is nobody to ask.
    Unattended,
}

/// Part of a proposal that the user left out: some lines of a file, or all of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Dropped {
    pub path: PathBuf,
    pub lines: Option<Edit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    Failed,
    Invalid,
    Denied,
    Timeout,
    Cancelled,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Failed => "failed",
            Self::Invalid => "invalid",
            Self::Denied => "denied",
            Self::Timeout => "timeout",
            Self::Cancelled => "cancelled",
        }
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Self::Ok => "✓",
            Self::Failed | Self::Timeout => "✗",
            Self::Invalid => "!",
            Self::Denied => "⊘",
            Self::Cancelled => "■",
        }
    }
}

/// How a call ended. The tool's output and the harness's own words are never mixed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub status: Status,
    pub output: String,
    pub notes: Vec<String>,
    pub exit_code: Option<i32>,
}

/// Opens every line that the harness itself addresses to the model.
pub const HARNESS_MARK: &str = "[belay]";

/// In the note of a call that may or may not have had its effect.
pub const OUTCOME_UNKNOWN: &str = "outcome unknown";

impl Outcome {
    pub fn output(output: impl Into<String>) -> Self {
        Self { status: Status::Ok, output: output.into(), notes: Vec::new(), exit_code: None }
    }

    pub fn noted(status: Status, note: impl Into<String>) -> Self {
        Self { status, ..Self::output("").note(note) }
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub fn for_model(&self) -> String {
        // Output must not be able to speak in the harness's voice.
        let quoted = |line: &str| if line.trim_start().starts_with(HARNESS_MARK) { "\\" } else { "" };
        let mut text: String = self.output.split_inclusive('\n').flat_map(|line| [quoted(line), line]).collect();
        for note in &self.notes {
            if !text.is_empty() && !text.ends_with('\n') {
                text.push('\n');
            }
            text.extend([HARNESS_MARK, " ", note]);
        }
        if text.trim().is_empty() { format!("{HARNESS_MARK} No output.") } else { text }
    }
}
