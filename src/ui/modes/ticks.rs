//! Which changes of a planned revert are ticked.
//!
//! Reverting a path reverts all that is under it, so a path is never ticked above a change that the user is keeping.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::protocol::{Diff, PlannedRevert};

pub struct Entry {
    pub diff: Diff,
    pub is_advised: bool,
    pub is_ticked: bool,
}

pub struct Ticks {
    entries: Vec<Entry>,
}

impl Ticks {
    /// What needs a decision comes first, where it is seen however long the list is.
    pub fn new(mut plan: Vec<PlannedRevert>) -> Self {
        plan.sort_by_key(|planned| (planned.is_advised, !planned.diff.is_revertible()));
        let entry = |PlannedRevert { diff, is_advised }| Entry { diff, is_advised, is_ticked: is_advised };
        let mut ticks = Self { entries: plan.into_iter().map(entry).collect() };
        ticks.untick_above_kept();
        ticks
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn ticked(&self) -> impl Iterator<Item = &Diff> {
        self.entries.iter().filter(|entry| entry.is_ticked).map(|entry| &entry.diff)
    }

    /// What is under the entry's path goes with it.
    pub fn toggle(&mut self, index: usize) {
        let Some(entry) = self.entries.get(index).filter(|entry| entry.diff.is_revertible()) else { return };
        let is_ticked = !entry.is_ticked;
        let path = entry.diff.path().to_owned();
        for entry in self.revertible().filter(|entry| entry.diff.path().starts_with(&path)) {
            entry.is_ticked = is_ticked;
        }
        self.untick_above_kept();
    }

    /// Ticks all or, if all are ticked, none.
    pub fn toggle_all(&mut self) {
        let has_unticked = self.revertible().any(|entry| !entry.is_ticked);
        for entry in self.revertible() {
            entry.is_ticked = has_unticked;
        }
    }

    fn revertible(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.entries.iter_mut().filter(|entry| entry.diff.is_revertible())
    }

    fn untick_above_kept(&mut self) {
        let mut above = HashSet::<PathBuf>::new();
        for kept in self.revertible().filter(|entry| !entry.is_ticked) {
            above.extend(kept.diff.path().ancestors().skip(1).map(Path::to_owned));
        }
        for entry in self.revertible().filter(|entry| above.contains(entry.diff.path())) {
            entry.is_ticked = false;
        }
    }
}
