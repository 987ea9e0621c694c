//! A tool call as the user sees it.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::diff::Diff;
use super::ids::{AgentId, CallId, QuestionId, TaskId};
use super::modes::Mode;
use super::outcome::Outcome;
use crate::redact::Redactor;

#[derive(Clone, Debug, Default)]
pub struct CallView {
    pub id: CallId,
    pub task: TaskId,
    pub agent: AgentId,
    pub origin: Origin,
    pub tool: String,
    /// The main argument, for lists.
    pub summary: String,
    /// The arguments as they were sent, until they have been validated.
    pub sent: String,
    pub validated: Option<Validated>,
    pub checks: Vec<Check>,
    pub decided_by: Option<Decider>,
    /// Lines added and removed.
    pub line_counts: Option<(usize, usize)>,
    pub state: CallState,
    pub foreseen: Option<Foreseen>,
}

/// What an edit will change once the calls before it have been made. It can be approved or denied already.
#[derive(Clone, Debug)]
pub struct Foreseen {
    pub id: QuestionId,
    pub proposal: Vec<Diff>,
}

impl CallView {
    /// Stands where a tool's name does, in the run of a hook.
    pub const HOOK: &str = "hook";

    /// It holds for a call from the journal too, which does not keep the origin.
    pub fn is_hook(&self) -> bool {
        self.origin != Origin::Model && self.tool == Self::HOOK
    }

    pub fn outcome(&self) -> Option<&Outcome> {
        if let CallState::Done(outcome, _) = &self.state { Some(outcome) } else { None }
    }

    pub fn question(&self) -> Option<&Question> {
        if let CallState::Asking(question) = &self.state { Some(question) } else { None }
    }

    /// `None` while a preview runs, which may yet make the question needless.
    pub fn waiting_question(&self) -> Option<&Question> {
        self.question().filter(|question| !matches!(question.effects, Effects::Previewing))
    }

    pub fn decider_name(&self) -> String {
        self.decided_by.as_ref().map_or("nobody".into(), Decider::to_string)
    }

    pub fn mask(&mut self, redactor: &Redactor) {
        redactor.mask_in_place(&mut self.summary);
        redactor.mask_in_place(&mut self.sent);
        for check in &mut self.checks {
            redactor.mask_in_place(&mut check.text);
        }
        if let Some(validated) = &mut self.validated {
            redactor.mask_json(&mut validated.arguments);
        }
        if let Some(Decider::Rule(rule)) = &mut self.decided_by {
            redactor.mask_in_place(rule);
        }
        match &mut self.state {
            CallState::Proposed | CallState::Running => {}
            CallState::WaitsFor(other) => redactor.mask_in_place(other),
            CallState::Asking(question) => question.mask(redactor),
            CallState::Done(outcome, _) => outcome.mask(redactor),
        }
    }
}

/// Who wants a call made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    #[default]
    Model,
    /// The user's own command, after `!`.
    UserCommand,
    /// A file that the user named with `@`.
    Attachment,
    /// The `check` setting.
    Check,
    /// A check of the model's, which the user wants run again on a draft.
    Recheck,
    /// The `after_edit` setting.
    AfterEdit,
    Hook,
    /// A business rule that needs a fact.
    Fact,
    /// A running command that reaches for a host, a port or a socket.
    Connection,
}

/// Who let a call run, or stopped it.
#[derive(Clone, Debug, PartialEq)]
pub enum Decider {
    Mode(Mode),
    /// An allow or deny rule, as it is written.
    Rule(String),
    User,
    /// Its preview showed no real effect.
    Preview,
    /// The schema or a boundary.
    Gate,
    BusinessRule,
    /// A call that it had to come after did not succeed.
    Prerequisite,
    NobodyToAsk,
    /// The setting of this name calls for it.
    Setting(&'static str),
    /// A hook for the event of this name.
    Hook(&'static str),
    /// The journal's words for one of the others.
    Recorded(String),
}

impl fmt::Display for Decider {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mode(mode) => write!(out, "{} mode", mode.name()),
            Self::Rule(rule) => write!(out, "rule {rule}"),
            Self::User => write!(out, "user"),
            Self::Preview => write!(out, "preview"),
            Self::Gate => write!(out, "gate"),
            Self::BusinessRule => write!(out, "business rule"),
            Self::Prerequisite => write!(out, "prerequisite"),
            Self::NobodyToAsk => write!(out, "nobody to ask"),
            Self::Setting(name) => write!(out, "the {name} setting"),
            Self::Hook(event) => write!(out, "{event} hook"),
            Self::Recorded(words) => write!(out, "{words}"),
        }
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

#[derive(Clone, Debug, Default)]
pub enum CallState {
    #[default]
    Proposed,
    WaitsFor(String),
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
    pub proposal: Vec<Diff>,
    /// The proposal is the pending draft, which approving applies first.
    pub applies_draft: bool,
    pub effects: Effects,
    /// The argument that the user may edit, and its text. The name is empty if there is none.
    pub editable_name: &'static str,
    pub editable_text: String,
    /// Rules that would let such calls run from now on, one a line.
    pub rules: String,
    /// Why the last edit or rule was not accepted.
    pub complaint: Option<String>,
}

impl Question {
    pub fn is_about_edit(&self) -> bool {
        matches!(self.effects, Effects::Evident) && !self.proposal.is_empty() && !self.applies_draft
    }

    fn mask(&mut self, redactor: &Redactor) {
        let texts = [&mut self.why, &mut self.flags, &mut self.rules, &mut self.editable_text];
        for text in texts.into_iter().chain(&mut self.complaint) {
            redactor.mask_in_place(text);
        }
        match &mut self.effects {
            Effects::Previewed { outcome, .. } => outcome.mask(redactor),
            Effects::Unknown(why) | Effects::Stale(why) => redactor.mask_in_place(why),
            Effects::Evident | Effects::Unseen | Effects::Previewing => {}
        }
    }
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
