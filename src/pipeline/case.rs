//! A call on its way through the gate, and the reasons for which it can be turned back.

use serde_json::Value;

use super::preview::Preview;
use crate::change::Change;
use crate::journal::OnceKey;
use crate::policy::Subject;
use crate::protocol::{CallView, Decider, Mark, Outcome, Risk, Status};
use crate::sandbox::Grants;
use crate::text;
use crate::tools::{Action, Plan};
use crate::view::{Review, Staged, blocking};

/// The lines of more files than this are not worth waiting for.
const MOST_COUNTED_FILES: usize = 200;

/// A call that is valid: it fits its schema and boundaries, and has passed the business rules.
pub struct Case {
    /// As it was admitted, before any judgement.
    pub view: CallView,
    pub arguments: Value,
    pub main_argument: Option<&'static str>,
    pub plan: Plan,
    pub grants: Grants,
    pub once: Option<OnceKey>,
    /// Committed in place of running the command.
    pub preview: Option<Preview>,
    /// It is made in a draft, and works on the real files.
    pub leaves_draft: bool,
    /// The draft that approving it applies first.
    pub awaited_draft: Option<Review>,
    /// What was staged in the draft, and has to be again before it runs.
    pub staged: Staged,
    /// What the model has to know about how it differs from the call that it made.
    pub notes: Vec<String>,
}

impl Case {
    pub fn new(view: CallView, arguments: Value, plan: Plan) -> Self {
        Self {
            view,
            arguments,
            main_argument: None,
            plan,
            grants: Grants::default(),
            once: None,
            preview: None,
            leaves_draft: false,
            awaited_draft: None,
            staged: Staged::default(),
            notes: Vec::new(),
        }
    }

    pub fn is_landing(&self) -> bool {
        matches!(self.plan.action, Action::Land(_))
    }

    pub fn subject(&self) -> Subject<'_> {
        // Starting a delegate changes nothing. Its calls are judged one by one, and its work when it comes back.
        let risk = if matches!(self.plan.action, Action::Delegate(_)) { Risk::Read } else { self.plan.risk };
        Subject { tool: &self.view.tool, risk, target: &self.plan.target }
    }

    /// The name of what the user may edit, and its text.
    pub fn editable(&self) -> (&'static str, String) {
        match self.main_argument {
            _ if self.is_landing() => ("", String::new()),
            Some(name) => (name, self.arguments[name].as_str().unwrap_or_default().into()),
            None => ("arguments", self.arguments.to_string()),
        }
    }

    /// The arguments, with `text` in place of what the user may edit.
    pub fn edited(&self, text: &str) -> String {
        let Some(name) = self.main_argument else { return text.into() };
        let mut arguments = self.arguments.clone();
        arguments[name] = text.into();
        arguments.to_string()
    }
}

/// Why a call does not run.
#[derive(Debug)]
pub enum Refusal {
    /// The schema, a boundary, a rule or the mode turned it down.
    By {
        decider: Decider,
        status: Status,
        reason: String,
    },
    /// With the user's reason, if they gave one.
    User(Option<String>),
    Cancelled,
}

impl Refusal {
    pub fn denied(decider: Decider, reason: impl Into<String>) -> Self {
        Self::By { decider, status: Status::Denied, reason: reason.into() }
    }

    pub fn by_user(reason: String) -> Self {
        Self::User(Some(reason).filter(|reason| !reason.trim().is_empty()))
    }

    /// Or the model would look for the fault in its own arguments.
    pub fn after_rewrite(mut self) -> Self {
        if let Self::By { reason, .. } = &mut self {
            reason.insert_str(0, "A hook rewrote the call, and what it made does not pass: ");
        }
        self
    }

    pub fn decider(&self) -> Option<Decider> {
        match self {
            Self::By { decider, .. } => Some(decider.clone()),
            Self::User(_) => Some(Decider::User),
            Self::Cancelled => None,
        }
    }

    pub fn reason(&self) -> String {
        match self {
            Self::By { reason, .. } => reason.clone(),
            Self::User(Some(said)) => format!("The user said: {said}"),
            Self::User(None) => "The user said no.".into(),
            Self::Cancelled => "The task was stopped.".into(),
        }
    }

    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Cancelled => Outcome::not_run(),
            Self::By { status: Status::Invalid, .. } => {
                Outcome::noted(Status::Invalid, format!("Invalid call, not run. {}", self.reason()))
            }
            _ => Outcome::noted(Status::Denied, format!("Denied, not run. {}", self.reason())),
        }
    }
}

/// Adds how many lines change, and a warning for what could not be taken back.
pub async fn describe_changes(view: &mut CallView, changes: &[Change]) {
    let counted: Vec<_> = changes.iter().take(MOST_COUNTED_FILES).cloned().collect();
    let add = |(added, removed), (more_added, more_removed)| (added + more_added, removed + more_removed);
    view.line_counts = blocking(move || counted.iter().filter_map(Change::line_counts).reduce(add)).await;
    let lost: Vec<_> = changes.iter().filter(|change| !change.is_revertible()).map(Change::name).collect();
    if !lost.is_empty() {
        view.checks.push(Mark::Caution.says(format!("cannot be reverted: {}", text::list_some(lost, 5))));
    }
}
