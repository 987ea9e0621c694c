//! What a call would do. Making a plan has no side effects.

use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::context::{Context, display};
use super::place::Place;
use crate::change::Change;
use crate::config::agents::Kind;
use crate::policy::{Assessment, Target};
use crate::process::Launch;
use crate::protocol::{Check, Dropped, Mark, Outcome, Risk, Status};
use crate::sandbox::{Grants, Reach};
use crate::text;
use crate::view::{Draft, Edit, Review};

pub type Pending = Pin<Box<dyn Future<Output = Outcome> + Send>>;

pub enum Action {
    /// It blocks.
    Read(Box<dyn FnOnce(&CancellationToken) -> Outcome + Send + Sync>),
    Edit {
        edit: Edit,
        /// The words for when it has been made.
        says: String,
        /// Afterwards the model knows all that the file holds.
        is_whole_file: bool,
    },
    Shell(Shell),
    Program(Program),
    Remote(Remote),
    Hook {
        program: Program,
        is_background: bool,
    },
    Ask {
        question: String,
        options: Vec<String>,
    },
    Delegate(Errand),
    /// The second half of a writing delegate's call.
    Land(Box<Landing>),
}

pub struct Errand {
    pub task: String,
    pub writes: bool,
    pub kind: Option<Arc<Kind>>,
}

/// A delegate's work, as it would change its parent's files.
pub struct Landing {
    pub draft: Draft,
    pub review: Review,
    pub installs: bool,
    /// What the user has left out.
    pub dropped: Vec<Dropped>,
}

impl Landing {
    pub fn conflict(paths: &[PathBuf]) -> Outcome {
        let names = text::list_some(paths.iter().map(|path| path.display()), 20);
        let words = format!("None of its changes reached your files: they conflict with newer ones in {names}.");
        Outcome::noted(Status::Failed, words)
    }
}

impl Action {
    pub(super) fn edit(changes: Vec<Change>, says: String) -> Self {
        Self::Edit { edit: Edit { changes, rename: None }, says, is_whole_file: false }
    }
}

#[derive(Clone)]
pub struct Shell {
    pub command: Arc<Assessment>,
    pub timeout: Duration,
    pub role: Role,
    pub has_terminal: bool,
    /// For the model, with the result.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Plain,
    Background,
    Tests,
    /// The user's `--check`.
    Check,
}

/// A declared tool's program, or a hook's.
pub struct Program {
    pub launch: Launch,
    pub timeout: Duration,
    pub reach: Reach,
    pub grants: Grants,
}

/// Work that another process or host does. Dropping it cancels it.
pub struct Remote {
    pub start: Box<dyn FnOnce() -> Pending + Send + Sync>,
    pub timeout: Duration,
    pub may_write: bool,
}

pub struct Plan {
    pub summary: String,
    pub risk: Risk,
    pub target: Target,
    pub place: Place,
    pub checks: Vec<Check>,
    pub action: Action,
}

impl Plan {
    /// For a call that does not say what it acts on.
    pub fn new(summary: String, risk: Risk, action: Action) -> Self {
        Self { summary, risk, target: Target::Unknown, place: Place::Project, checks: Vec::new(), action }
    }

    /// `context` is the one that came with the name.
    pub(super) fn on(context: &Context, name: &Path, risk: Risk, action: Action) -> Self {
        let place = context.place.clone();
        let check = match place {
            Place::Project if name.is_absolute() => Mark::Passed.says("in an added folder"),
            Place::Project => Mark::Passed.says("in the project"),
            Place::Tmp(_) => Mark::Passed.says("in the session's temporary folder"),
            Place::Installed => Mark::Passed.says("among installed programs and packages"),
            Place::Outside => Mark::Caution.says("outside the project"),
        };
        let target = match place {
            Place::Outside => Target::Outside(name.into()),
            _ => Target::Paths(vec![name.into()]),
        };
        Self { target, place, ..Self::new(display(name), risk, action) }.checked(check)
    }

    pub(super) fn checked(mut self, check: Check) -> Self {
        self.checks.push(check);
        self
    }

    pub fn shell(&self) -> Option<&Shell> {
        if let Action::Shell(shell) = &self.action { Some(shell) } else { None }
    }

    pub fn changes(&self) -> &[Change] {
        match &self.action {
            Action::Edit { edit, .. } => &edit.changes,
            Action::Land(landing) => &landing.review.changes,
            _ => &[],
        }
    }
}

pub struct Prepared {
    /// With paths resolved and defaults filled in.
    pub arguments: Value,
    /// The one that the user may edit. Without it, they edit them all, as JSON.
    pub main_argument: Option<&'static str>,
    pub plan: Plan,
}

/// Lists a call of a tool whose main argument is not known.
pub fn summary_of(arguments: &Value) -> String {
    let values = arguments.as_object().into_iter().flat_map(serde_json::Map::values);
    let words: Vec<_> = values.map(|value| value.as_str().map_or_else(|| value.to_string(), String::from)).collect();
    words.join(" ")
}
