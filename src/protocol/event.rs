//! What a session tells its front end.

use std::path::PathBuf;
use std::time::{Instant, SystemTime};

use super::agents::AgentInfo;
use super::call::{CallView, RuleOrigin};
use super::command::{Scope, WideRevert};
use super::diff::Diff;
use super::draft::{DraftReview, DraftStatus};
use super::effort::Effort;
use super::ids::{CallId, TaskId};
use super::inquiry::Inquiry;
use super::meter::{Exhausted, Gauge, Meter};
use super::modes::{Mode, SandboxLevel};
use super::notice::Notice;
use super::outcome::Ending;
use super::report::{End, Standing};
use super::served::Served;
use crate::redact::Redactor;

#[derive(Clone, Debug)]
pub enum Event {
    Session(SessionInfo),
    TaskStarted {
        task: TaskId,
        text: String,
    },
    /// A message that was typed during a task waits for the model's next request.
    Queued(String),
    /// Such a message has reached the model.
    Steered(String),
    /// Such a message was taken back before it reached the model.
    Unsaid(String),
    Activity(Activity),
    Text(String),
    Reasoning(String),
    /// What has streamed since the last request came from a reply that failed.
    ReplyDiscarded,
    /// The whole state of one call, sent whenever it changes.
    Call(Box<CallView>),
    /// `None` once the question no longer stands.
    Inquiry(Option<Inquiry>),
    /// The plan that waits for a decision; `None` once there is none.
    Plan(Option<String>),
    Agent(Box<AgentInfo>),
    /// The attempt that is the draft, while the others of the last report can still be chosen. `None` once they are gone.
    ChosenAttempt(Option<u32>),
    /// The newest output of a running command.
    Output {
        id: CallId,
        text: String,
    },
    WholeOutput(String),
    /// A command goes on in the background, or has ended there.
    Background {
        id: CallId,
        ended: Option<Ending>,
    },
    Serving {
        id: CallId,
        served: Served,
    },
    Standing(Standing),
    Notice(Notice),
    Meter(Meter),
    /// How full the model's window is, in tokens.
    Context(Gauge),
    /// What happened earlier in a session that has been resumed.
    Past(Vec<Event>),
    Changes(Scope, Vec<Diff>),
    Draft(DraftStatus),
    /// `None` once there is nothing to review.
    DraftReview(Option<Box<DraftReview>>),
    /// The conversation now ends before this task.
    Rewound(TaskId),
    End(Box<End>),

    // The answers to what the user asked to see.
    RevertPlan(WideRevert, Vec<PlannedRevert>),
    Rules(Vec<ListedRule>),
    Models(Vec<String>),
    /// The levels that the model has.
    Efforts(Vec<Effort>),
    Sessions(Vec<SessionSummary>),
    Servers(Vec<(String, ServerState)>),
    ContextUse(ContextUse),
    /// The project's files, for completion.
    Files(Vec<String>),
    Settled,
}

impl Event {
    /// Whether it only keeps a screen up to date.
    pub(super) fn is_progress(&self) -> bool {
        match self {
            Self::Activity(activity) => !matches!(activity, Activity::BudgetReached(_)),
            Self::Text(_)
            | Self::Reasoning(_)
            | Self::Output { .. }
            | Self::Standing(_)
            | Self::Meter(_)
            | Self::Context(_)
            | Self::Changes(..) => true,
            _ => false,
        }
    }

    pub(super) fn mask(&mut self, redactor: &Redactor) {
        let mask = |text: &mut String| redactor.mask_in_place(text);
        match self {
            Self::TaskStarted { text, .. }
            | Self::Queued(text)
            | Self::Steered(text)
            | Self::Unsaid(text)
            | Self::Text(text)
            | Self::Reasoning(text)
            | Self::Output { text, .. }
            | Self::WholeOutput(text)
            | Self::Plan(Some(text))
            | Self::Background { ended: Some(Ending::NotStarted(text)), .. } => mask(text),
            Self::Call(view) => view.mask(redactor),
            Self::Agent(info) => info.mask(redactor),
            Self::Inquiry(Some(inquiry)) => inquiry.mask(redactor),
            Self::Notice(notice) => notice.texts().into_iter().for_each(mask),
            Self::End(end) => end.mask(redactor),
            Self::Rules(rules) => rules.iter_mut().map(|rule| &mut rule.text).for_each(mask),
            Self::Sessions(sessions) => sessions.iter_mut().map(|session| &mut session.title).for_each(mask),
            Self::Servers(servers) => {
                for (_, state) in servers {
                    if let ServerState::Down(why) = state {
                        mask(why);
                    }
                }
            }
            Self::DraftReview(Some(review)) => {
                review.remarks.iter_mut().map(|remark| &mut remark.text).chain(&mut review.checks).for_each(mask)
            }
            // The journal holds only what was masked, and a diff masks its own text.
            Self::Past(_) | Self::Changes(..) | Self::RevertPlan(..) => {}
            // These hold only numbers, and names that have to stay usable.
            Self::Session(_)
            | Self::Activity(_)
            | Self::ReplyDiscarded
            | Self::Background { .. }
            | Self::Serving { .. }
            | Self::Standing(_)
            | Self::Draft(_)
            | Self::DraftReview(None)
            | Self::Inquiry(None)
            | Self::Plan(None)
            | Self::ChosenAttempt(_)
            | Self::Meter(_)
            | Self::Context(_)
            | Self::Rewound(_)
            | Self::Models(_)
            | Self::Efforts(_)
            | Self::ContextUse(_)
            | Self::Settled
            | Self::Files(_) => {}
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct SessionInfo {
    pub id: String,
    pub model: String,
    pub effort: Option<Effort>,
    pub root: PathBuf,
    pub mode: Mode,
    /// The mode is read-only until a plan is approved or dropped.
    pub is_planning: bool,
    pub sandbox: SandboxLevel,
}

impl SessionInfo {
    pub fn model_and_effort(&self) -> String {
        self.effort.map_or(self.model.clone(), |effort| format!("{} · effort {effort}", self.model))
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
    BudgetReached(Exhausted),
}

/// A change that a wide revert could take back.
#[derive(Clone, Debug)]
pub struct PlannedRevert {
    pub diff: Diff,
    /// It can be taken back, and nothing suggests that the user would lose work by that.
    pub is_advised: bool,
}

#[derive(Clone, Debug)]
pub struct ListedRule {
    /// It neither allows nor denies.
    pub asks: bool,
    pub text: String,
    /// Where an allow rule comes from. A deny rule has none: only the settings hold those.
    pub allowed_by: Option<RuleOrigin>,
}

#[derive(Clone, Debug)]
pub struct SessionSummary {
    pub id: String,
    pub last_used: SystemTime,
    /// Its first task.
    pub title: String,
}

impl SessionSummary {
    /// Its id, how long ago it was used, and its title.
    pub fn line(&self) -> String {
        let age = match self.last_used.elapsed().unwrap_or_default().as_secs() / 60 {
            minutes @ ..60 => format!("{minutes} min"),
            minutes @ 60..2880 => format!("{} h", minutes / 60),
            minutes => format!("{} days", minutes / 1440),
        };
        format!("{}  {age:>8} ago  {}", self.id, self.title)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum ServerState {
    Connecting,
    /// With the names of its tools.
    Ready(Vec<String>),
    Down(String),
}

/// What fills the model's window, in estimated tokens.
#[derive(Clone, Copy, Debug, Default)]
pub struct ContextUse {
    pub instructions: u64,
    pub tool_definitions: u64,
    pub messages: u64,
    pub replies: u64,
    pub tool_output: u64,
    pub total: u64,
    pub compacts_at: u64,
    pub window: u64,
}
