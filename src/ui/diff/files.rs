//! The files of one diff. Only those that come into view are read and compared.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use super::file::FileDiff;
use super::form::Form;
use super::moves::Moves;
use crate::change::Status;
use crate::protocol::Diff;

/// For each file, the old lines at which the user has made a hunk begin.
pub type Splits = HashMap<PathBuf, BTreeSet<usize>>;

#[derive(Default)]
pub struct Files {
    list: Vec<Diff>,
    /// The two ends of a move are dropped and reverted together.
    moves: Moves,
    open: HashMap<usize, FileDiff>,
    splits: Splits,
    pub form: Form,
}

impl Files {
    pub fn list(&self) -> &[Diff] {
        &self.list
    }

    pub fn index_of(&self, path: &Path) -> Option<usize> {
        self.list.iter().position(|change| change.path() == path)
    }

    pub fn other_end(&self, path: &Path) -> Option<&Path> {
        self.moves.other_end(path)
    }

    /// An open file that has not changed stays open.
    pub fn replace(&mut self, mut list: Vec<Diff>) {
        // Deletions come first, where no limit on the pane's height can hide them.
        list.sort_by(|a, b| (a.status() != Status::Deleted, a.path()).cmp(&(b.status() != Status::Deleted, b.path())));
        let moves = Moves::among(&list);
        for diff in std::mem::take(&mut self.open).into_values() {
            let path = diff.change.path();
            let at = list.iter().position(|change| *change == diff.change);
            if let Some(at) = at.filter(|_| moves.other_end(path) == self.moves.other_end(path)) {
                self.open.insert(at, diff);
            }
        }
        self.list = list;
        self.moves = moves;
    }

    /// `None` if it has not been in view lately.
    pub fn opened(&self, at: usize) -> Option<&FileDiff> {
        self.open.get(&at)
    }

    /// With its rows in the current form.
    pub fn open(&mut self, at: usize) -> &mut FileDiff {
        let change = &self.list[at];
        let diff =
            self.open.entry(at).or_insert_with(|| FileDiff::new_or_moved(change, self.moves.other_end(change.path())));
        if !diff.is_arranged_for(self.form) {
            diff.arrange(self.form, self.splits.get(change.path()));
        }
        diff
    }

    pub fn close_outside(&mut self, kept: RangeInclusive<usize>) {
        self.open.retain(|at, _| kept.contains(at));
    }

    /// Takes in the text of large files, where that has come.
    pub fn catch_up(&mut self) {
        self.open.values_mut().for_each(FileDiff::catch_up);
    }

    pub fn is_loading(&self) -> bool {
        self.open.values().any(FileDiff::is_loading)
    }

    pub fn splits(&self) -> &Splits {
        &self.splits
    }

    pub fn set_splits(&mut self, splits: Splits) {
        self.splits = splits;
        for diff in self.open.values_mut() {
            diff.arrange(self.form, self.splits.get(diff.change.path()));
        }
    }
}
