//! Questions about edits whose turn has not come, and the answers that wait for that turn.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::change::Change;
use crate::protocol::{CallId, Decision, QuestionId};

struct Entry {
    call: CallId,
    changes: Arc<[Change]>,
    decision: Option<Decision>,
}

#[derive(Clone, Default)]
pub struct EarlyAnswers(Arc<Mutex<HashMap<QuestionId, Entry>>>);

/// Dropping it withdraws the question, and its answer.
pub struct EarlyQuestion {
    id: QuestionId,
    changes: Arc<[Change]>,
    answers: EarlyAnswers,
}

/// The folders that a new file needs depend on which call comes first, so they do not count.
fn are_same(shown: &[Change], planned: &[Change]) -> bool {
    shown.iter().eq(planned.iter().filter(|change| !change.is_folder_only()))
}

impl EarlyAnswers {
    pub fn ask(&self, id: QuestionId, call: &str, changes: Vec<Change>) -> EarlyQuestion {
        let changes = Arc::<[Change]>::from(changes);
        self.0.lock().insert(id, Entry { call: call.into(), changes: changes.clone(), decision: None });
        EarlyQuestion { id, changes, answers: self.clone() }
    }

    pub fn answer(&self, id: QuestionId, decision: Decision) {
        let is_yes_or_no = matches!(decision, Decision::Approve(_) | Decision::Deny(_));
        if let Some(entry) = self.0.lock().get_mut(&id).filter(|_| is_yes_or_no) {
            entry.decision = Some(decision);
        }
    }

    /// What the user has said to exactly these changes of this call.
    pub fn decision_on(&self, call: &str, changes: &[Change]) -> Option<Decision> {
        let entries = self.0.lock();
        let mut fitting = entries.values().filter(|entry| entry.call == call && are_same(&entry.changes, changes));
        fitting.find_map(|entry| entry.decision.clone())
    }
}

impl EarlyQuestion {
    pub fn id(&self) -> QuestionId {
        self.id
    }

    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    pub fn is_about(&self, changes: &[Change]) -> bool {
        are_same(&self.changes, changes)
    }

    fn decision(&self) -> Option<Decision> {
        self.answers.0.lock().get(&self.id)?.decision.clone()
    }

    pub fn settles(&self, changes: &[Change]) -> bool {
        self.is_about(changes) && self.decision().is_some()
    }

    /// Whether the user has denied it, or dropped something of its file.
    pub fn is_refused(&self) -> bool {
        self.decision().is_some_and(|decision| !matches!(decision, Decision::Approve(dropped) if dropped.is_empty()))
    }
}

impl Drop for EarlyQuestion {
    fn drop(&mut self) {
        self.answers.0.lock().remove(&self.id);
    }
}
