//! What a front end can ask of a session.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::agents::AttemptsCommand;
use super::attachment::Attachment;
use super::call::RuleOrigin;
use super::diff::{Diff, Hunk};
use super::draft::ReviewId;
use super::effort::Effort;
use super::ids::{AgentId, CallId, QuestionId, TaskId};
use super::modes::Mode;
use crate::change::hunks::Edit;

#[derive(Clone, Debug)]
pub enum Command {
    /// A new task or, while one runs, a message for the model's next request.
    Say(String),
    /// What goes with the next message.
    Attach(Vec<Attachment>),
    /// Takes back the newest message that the model has not had yet.
    Unsay,
    /// Answers the question with this number; an answer to an earlier one is ignored.
    Decide(QuestionId, Decision),
    /// Answers the model's question with this number. If that no longer stands, the words come back as `Event::Unsaid`.
    Answer(QuestionId, String),
    Plan(PlanCommand),
    Attempts(AttemptsCommand),
    Cancel,
    /// Stops one delegate or attempt. The task goes on.
    StopAgent(AgentId),
    ExtendBudget,
    SetMode(Mode),
    ShowChanges(Scope),
    /// Asks what it would do, and is answered by `Event::RevertPlan`. Where no file would change, it is carried out.
    PlanRevert(WideRevert),
    Revert(Revert),
    UndoRevert,
    Draft(DraftCommand),
    /// Is answered by `Event::Settled` once no task runs, and all that was sent before is done.
    Settle,
    ListRules,
    ForgetRule(String),
    ListServers,
    ListFiles,
    ListModels,
    SetModel(String),
    ListEfforts,
    /// `None` leaves it to the provider.
    SetEffort(Option<Effort>),
    ListSessions,
    Open(Opening),
    /// To this file, or to one named after the session.
    Export(String),
    /// With what the summary should dwell on, if anything.
    Compact(String),
    ShowContext,
    /// Keeps what was typed, masked, for the composer's history.
    KeepTyped(String),
    /// Asks for all that is kept of a command's output.
    ShowOutput(CallId),
    StopBackground(CallId),
    /// The user's own command, whose output the model is to see.
    Shell(String),
    /// The user has run this on the real terminal, and it ended with this status.
    RanOnTerminal {
        line: String,
        code: i32,
    },
    Rewind {
        task: TaskId,
        /// `None` where only the conversation goes back.
        files: Option<Extent>,
        conversation: bool,
    },
}

/// Each of these waits for no task: while one runs, it is refused.
#[derive(Clone, Debug)]
pub enum DraftCommand {
    /// Is answered by `Event::DraftReview`.
    Review,
    /// Without a review, the draft as it stands.
    Apply(Option<Reviewed>),
    Discard,
    /// Takes out of the draft what was dropped, and runs the session's checks on what is left.
    CheckAgain(Reviewed),
    /// Starts a task in which the model resolves the conflicts, inside the draft.
    Resolve(Reviewed),
}

/// While a task runs, each of these is refused. A comment on the plan is an ordinary message.
#[derive(Clone, Debug)]
pub enum PlanCommand {
    /// From now on the model only reads, and each answer is a plan. With the task, unless that is still to come.
    Start(String),
    /// With the plan as the user has edited it.
    Replace(String),
    /// Has the model carry it out in this mode.
    Approve(Mode),
    /// Goes back to the mode from before.
    Drop,
}

/// A review, and what the user has dropped from it.
#[derive(Clone, Debug)]
pub struct Reviewed {
    pub id: ReviewId,
    pub dropped: Vec<Dropped>,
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
    /// What was on show, and so what `lines` count in. It may span the edits of several calls.
    pub within: Diff,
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

/// A revert that does not name its files, so the user chooses among them first.
#[derive(Clone, Debug)]
pub enum WideRevert {
    All(Scope),
    Rewind { task: TaskId, conversation: bool },
}

impl WideRevert {
    pub fn scope(&self) -> Scope {
        match self {
            Self::All(scope) => scope.clone(),
            Self::Rewind { task, .. } => Scope::Since(*task),
        }
    }

    /// The command that carries out this much of it.
    pub fn command(&self, extent: Extent) -> Command {
        match *self {
            Self::All(_) => Command::Revert(Revert { scope: self.scope(), extent }),
            Self::Rewind { task, conversation } => Command::Rewind { task, files: Some(extent), conversation },
        }
    }
}

#[derive(Clone, Debug)]
pub enum Extent {
    Everything,
    /// These files, and whatever is under these folders.
    Paths(Vec<PathBuf>),
    Hunk(Hunk),
}
