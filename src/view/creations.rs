//! The files that a session's model has made, and that nobody else has had a hand in.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::files::{Tree, ignored};
use super::store::{Cause, Record, Step};
use super::track::Unrecorded;
use crate::change::{Certainty, Change, ContentId, Node};
use crate::protocol::is_users_command;

pub struct Creations {
    /// Each as the model last left it.
    recorded: HashMap<PathBuf, Node<ContentId>>,
    unrecorded: Unrecorded,
}

impl Creations {
    /// The steps before `opened_at` are from earlier runs of the session.
    pub(super) fn of(record: &Record, opened_at: usize, unrecorded: Unrecorded) -> Self {
        let mut creations = Self { recorded: HashMap::new(), unrecorded };
        for (number, step) in record.steps().iter().enumerate() {
            // The step that a crash cut short holds all that the user saved until the session was resumed.
            let most_doubt = if number < opened_at { Certainty::Sure } else { Certainty::Uncertain };
            creations.follow(step, most_doubt);
        }
        creations
    }

    fn follow(&mut self, step: &Step, most_doubt: Certainty) {
        let is_models = matches!(step.cause(), Cause::Call { id, .. } if !is_users_command(id));
        // After `mv notes.md old.md` or `gzip data.csv`, the new file is the user's under another name.
        let may_be_a_move = step.changes().iter().any(|change| self.removes_users_file(change));
        if may_be_a_move {
            // Its only copy may now be in such a folder, from which no revert could bring it back.
            self.unrecorded = Unrecorded::default();
        }
        for change in step.changes() {
            let is_own = is_models
                && !may_be_a_move
                && change.certainty <= most_doubt
                && (change.before.is_absent() || self.has(&change.path, &change.before));
            if is_own && change.after.content().is_some() {
                self.recorded.insert(change.path.clone(), change.after.ids());
            } else {
                self.recorded.remove(&change.path);
            }
        }
    }

    fn removes_users_file(&self, Change { path, before, after, .. }: &Change) -> bool {
        let was_work = before.content().is_some() || (!before.is_captured() && ignored::may_be_work(path));
        was_work && after.is_absent() && !self.has(path, before)
    }

    fn has(&self, name: &Path, node: &Node) -> bool {
        self.recorded.get(name) == Some(&node.ids())
    }

    /// The same, also in an uncovered folder that was there before. It blocks.
    pub fn include_anywhere(&self, tree: &Tree, name: &Path) -> bool {
        self.include(tree, name) || self.unrecorded.has_made(tree, name)
    }

    /// Whether it is one of them, and is still as it was left. It blocks.
    pub fn include(&self, tree: &Tree, name: &Path) -> bool {
        let is_recorded = self.recorded.contains_key(name) && tree.read(name).is_ok_and(|found| self.has(name, &found));
        is_recorded || self.unrecorded.includes(tree, name)
    }
}
