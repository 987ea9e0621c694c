//! One step of a record, and the form in which it is stored.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::log::{Log, StoredPath};
use crate::change::{Certainty, Change, ContentId, Node};
use crate::protocol::{CallId, Scope, TaskId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Call {
        task: TaskId,
        id: CallId,
    },
    Revert(Scope),
    /// Takes back what this call was not allowed to change.
    TakeBack(CallId),
    /// Reverses the revert that is this step.
    Undo(usize),
    /// In a draft's record: each change leads from a later version of the user's to what the draft now has.
    NewBase,
}

/// Changes that were made together. One that has begun has to be settled.
#[derive(Clone)]
pub struct Step {
    pub(super) cause: Cause,
    pub(super) changes: Vec<Change>,
    /// When it was recorded. Format 1 does not say.
    pub(super) at: Option<SystemTime>,
    /// It was made by a process that may have read files of which no copy is held.
    pub(super) may_copy_uncaptured: bool,
}

impl Step {
    pub fn new(cause: Cause, changes: Vec<Change>) -> Self {
        Self { cause, changes, at: Some(SystemTime::now()), may_copy_uncaptured: false }
    }

    pub fn copying_uncaptured(self, may_copy_uncaptured: bool) -> Self {
        Self { may_copy_uncaptured, ..self }
    }

    pub fn may_copy_uncaptured(&self) -> bool {
        self.may_copy_uncaptured
    }

    pub fn cause(&self) -> &Cause {
        &self.cause
    }

    pub fn changes_mut(&mut self) -> &mut Vec<Change> {
        &mut self.changes
    }

    pub fn at(&self) -> Option<SystemTime> {
        self.at
    }

    pub fn changes(&self) -> &[Change] {
        &self.changes
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Format(u32),
    /// Written before Belay changes a file itself, and after a command has.
    Step {
        cause: Cause,
        changes: Vec<StoredChange>,
        #[serde(default)]
        at: Option<SystemTime>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        may_copy_uncaptured: bool,
    },
    /// The step before is over; these of its paths stayed as they were.
    Settled {
        untouched: Vec<StoredPath>,
    },
}

#[derive(Serialize, Deserialize)]
pub struct StoredChange {
    path: StoredPath,
    before: Node<ContentId>,
    after: Node<ContentId>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    uncertain: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    unattributed: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    apart: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    generated: bool,
}

impl StoredChange {
    pub fn of(change: &Change) -> Self {
        Self {
            path: change.path.as_path().into(),
            before: change.before.ids(),
            after: change.after.ids(),
            uncertain: change.is_uncertain(),
            unattributed: change.certainty == Certainty::Unattributed,
            apart: change.apart,
            generated: change.is_generated,
        }
    }

    pub fn into_change(self, log: &Log) -> Change {
        Change {
            path: self.path.into(),
            before: self.before.map(|&id| log.get(id)),
            after: self.after.map(|&id| log.get(id)),
            certainty: match (self.unattributed, self.uncertain) {
                (true, _) => Certainty::Unattributed,
                (_, true) => Certainty::Uncertain,
                _ => Certainty::Sure,
            },
            apart: self.apart,
            is_generated: self.generated,
        }
    }
}
