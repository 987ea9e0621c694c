//! Folds a sequence of changes into one for each path.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::change::merge::merge;
use crate::change::{Certainty, Change, Node};

#[derive(Clone, Default)]
pub struct Net(BTreeMap<PathBuf, Folded>);

#[derive(Clone)]
struct Folded {
    /// `before` is what the path would be without the folded changes, so it has the user's edits.
    change: Change,
    /// The user edited the changed lines between two changes, so `before` lacks that edit.
    entangled: bool,
    /// The state before a revert from outside the scope, for when that is undone.
    unreverted: Option<Node>,
}

impl Net {
    pub fn add(&mut self, next: &Change) {
        let fresh = Folded { change: next.clone(), entangled: false, unreverted: None };
        let Some(so_far) = self.0.get_mut(&next.path).filter(|so_far| so_far.entangled || !so_far.change.is_empty())
        else {
            self.0.insert(next.path.clone(), fresh);
            return;
        };
        let change = &mut so_far.change;
        if next.before != change.after && !(change.after.is_captured() && next.before.is_captured()) {
            // There is no telling whether the user has edited it in between.
            change.certainty = change.certainty.max(Certainty::Uncertain);
        } else if next.before != change.after && change.before.is_captured() {
            match merge(&change.after, &change.before, &next.before) {
                Some(with_users_edit) => change.before = with_users_edit,
                None => so_far.entangled = true,
            }
        }
        change.after = next.after.clone();
        change.certainty = change.certainty.max(next.certainty);
        change.apart |= next.apart;
        change.is_generated &= next.is_generated;
    }

    /// For a draft's new base, where all of its changes to that path are folded here.
    pub fn rebase(&mut self, rebased: &Change) {
        if let Some(folded) = self.0.get_mut(&rebased.path) {
            let Change { apart, is_generated, .. } = folded.change;
            let change = Change { apart, is_generated, ..rebased.clone() };
            *folded = Folded { change, entangled: false, unreverted: None };
        }
    }

    /// A revert that was made in another scope counts here when it took this scope's change back.
    pub fn follow_outside_revert(&mut self, revert: &Change, is_undo: bool) {
        let Some(Folded { change, unreverted, .. }) = self.0.get_mut(&revert.path) else { return };
        let lacks = |after: &Node, state: &Node| merge(after, &change.before, state).as_ref() == Some(state);
        if is_undo {
            if let Some(after) = unreverted.take_if(|after| !lacks(after, &revert.after)) {
                change.after = after;
            }
        } else if !change.is_empty() && (revert.after.is_absent() || lacks(&change.after, &revert.after)) {
            *unreverted = Some(std::mem::replace(&mut change.after, change.before.clone()));
        } else if revert.before == change.after {
            change.after = revert.after.clone();
        }
    }

    pub fn changes(&self) -> Vec<Change> {
        self.0.values().map(|folded| &folded.change).filter(|change| !change.is_empty()).cloned().collect()
    }

    pub fn is_entangled(&self, path: &Path) -> bool {
        self.0.get(path).is_some_and(|folded| folded.entangled)
    }
}
