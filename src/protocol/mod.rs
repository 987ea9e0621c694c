//! All that the agent and its front ends share: commands one way, events the other.

mod call;
mod message;
mod report;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use call::*;
pub use message::*;
pub use report::*;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use crate::change::Change;
use crate::change::hunks::Edit;
use crate::redact::Redactor;

/// A front end's side of the two channels. Dropping `commands` ends the agent.
pub struct Link {
    pub commands: mpsc::UnboundedSender<Command>,
    pub events: mpsc::UnboundedReceiver<Event>,
}

#[derive(Clone, Debug)]
pub enum Command {
    /// A new task or, while one runs, a message for the model's next request.
    Say(String),
    /// Takes back the newest message that the model has not had yet.
    Unsay,
    /// Answers the question with this number; an answer to an earlier one is ignored.
    Decide(QuestionId, Decision),
    Cancel,
    ExtendBudget,
    SetMode(Mode),
    ShowChanges(Scope),
    Revert(Revert),
    UndoRevert,
    ListRules,
    ForgetRule(String),
    ListServers,
    ListFiles,
    ListModels,
    SetModel(String),
    ListSessions,
    Open(Opening),
    /// To this file, or to one named after the session.
    Export(String),
    /// With what the summary should dwell on, if anything.
    Compact(String),
    ShowContext,
    /// Asks for all that is kept of a command's output.
    ShowOutput(CallId),
    StopBackground(CallId),
    /// The user's own command, whose output the model is to see.
    Shell(String),
    Rewind {
        task: TaskId,
        files: bool,
        conversation: bool,
    },
}

#[derive(Clone, Debug)]
pub enum Event {
    Session(SessionInfo),
    TaskStarted {
        task: TaskId,
        text: String,
    },
    /// A message that was typed during a task has reached the model.
    Steered(String),
    /// This message was taken back before it reached the model.
    Unsaid(String),
    Activity(Activity),
    Text(String),
    Reasoning(String),
    /// What has streamed since the last request came from a reply that failed.
    ReplyDiscarded,
    /// The whole state of one call, sent whenever it changes.
    Call(Box<CallView>),
    /// The newest output of a running command.
    Output {
        id: CallId,
        text: String,
    },
    WholeOutput(String),
    /// A command goes on in the background or, with words for how, has ended there.
    Background {
        id: CallId,
        ended: Option<String>,
    },
    Standing(Standing),
    /// A title, and things to pick from, each with what picking it sends.
    Choices(String, Vec<(String, Command)>),
    /// The project's files, for completion.
    Files(Vec<String>),
    /// Something that the user asked to see: a title, and terms with their meanings.
    Page(String, Vec<(String, String)>),
    Note(Tone, String),
    Meter(Meter),
    /// How full the model's window is, in tokens.
    Context(Gauge),
    /// What happened earlier in a session that has been resumed.
    Past(Vec<Event>),
    Changes(Scope, Vec<Change>),
    /// The conversation now ends before this task.
    Rewound(TaskId),
    End(Box<End>),
}

/// Which session to work in.
#[derive(Clone, Debug, PartialEq)]
pub enum Opening {
    New,
    /// The one whose id starts so, or the newest.
    Resume(Option<String>),
    /// A copy of the one that is open.
    Fork,
}

/// Tasks count from 1 within a session.
pub type TaskId = usize;

#[derive(Clone, Debug, Default)]
pub struct SessionInfo {
    pub id: String,
    pub model: String,
    pub root: PathBuf,
    pub mode: Mode,
    pub sandbox: SandboxLevel,
    /// For the diffs, which have to travel as the true bytes.
    pub redactor: Arc<Redactor>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// Reads only; tools that write are not offered
    ReadOnly,
    /// Reads run unasked; all else asks
    #[default]
    Ask,
    /// Edits and sandboxed commands run unasked too
    Auto,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::ReadOnly => "read-only",
            Self::Ask => "ask",
            Self::Auto => "auto",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SandboxLevel {
    #[default]
    None,
    Partial,
    Full,
}

impl SandboxLevel {
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Partial => "partial",
            Self::Full => "full",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Activity {
    #[default]
    Idle,
    AwaitingModel,
    /// The model is streaming a call's arguments.
    Composing {
        tool: String,
        bytes: usize,
    },
    Retrying {
        until: Instant,
        attempt: u32,
    },
    Recording,
    AwaitingServers,
    Compacting,
    Working,
    /// Waits for `ExtendBudget` or `Cancel`.
    BudgetReached(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    Info,
    Good,
    Warning,
    Error,
}

impl Tone {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Info => "▪",
            Self::Good => "✓",
            Self::Warning => "!",
            Self::Error => "✗",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gauge {
    pub used: u64,
    pub limit: Option<u64>,
}

/// What the current task has used.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Meter {
    pub turns: Gauge,
    pub calls: Gauge,
    pub tokens: Gauge,
    /// Prompt tokens that came from the provider's cache, of all prompt tokens.
    #[serde(default)]
    pub cached: Gauge,
    /// In US dollars; `None` where the price is unknown.
    #[serde(default)]
    pub cost: Option<f64>,
    #[serde(skip)]
    pub cost_limit: Option<f64>,
    #[serde(rename = "time_ms", with = "milliseconds")]
    pub time: Duration,
    #[serde(skip)]
    pub time_limit: Option<Duration>,
    /// When `time` was read, if the clock is still running.
    #[serde(skip)]
    pub running_since: Option<Instant>,
}

mod milliseconds {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(time: &Duration, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_u64(time.as_millis() as u64)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
        u64::deserialize(from).map(Duration::from_millis)
    }
}

impl Meter {
    pub fn elapsed(&self) -> Duration {
        self.time + self.running_since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}

/// Whose changes to show or take back.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    #[default]
    Session,
    Task(TaskId),
    /// This task and every later one.
    Since(TaskId),
    Call(CallId),
}

#[derive(Clone, Debug)]
pub struct Revert {
    pub scope: Scope,
    pub extent: Extent,
}

#[derive(Clone, Debug)]
pub enum Extent {
    Everything,
    /// These files, and whatever is under these folders.
    Paths(Vec<PathBuf>),
    Hunk {
        change: Box<Change>,
        lines: Edit,
    },
}
