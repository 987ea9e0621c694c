//! Each path that a draft has touched: what the user had there, and what the draft has.
//!
//! The draft's record is the durable form of this. Its steps are folded in, at once or after a restart.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::stamp::Stamp;
use crate::change::{Change, Node};
use crate::view::store::{Cause, Record, Step};

/// How an entry stands to the user's own file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fit {
    /// The user's file is the base.
    Applies,
    /// The user has made the same change.
    IsThereAlready,
    /// It is an edit in a build folder that the draft has made, and goes over with that.
    GoesWithOutput,
    Conflicts,
}

pub struct Entry {
    /// The user's version that the draft's is built on.
    pub base: Node,
    pub now: Node,
    /// If not, the user saved the file while a command changed it, and the true base is lost.
    pub is_base_sure: bool,
    /// When the base was taken. Of a file that is too large to capture, nothing else is known.
    pub based_at: SystemTime,
    pub fit: Fit,
    /// Whether every change to it was generated.
    is_generated: bool,
    /// As they were when `now` and `fit` were last found true.
    pub upper_stamp: Option<Stamp>,
    pub real_stamp: Option<Stamp>,
}

impl Entry {
    pub fn unchanged(node: Node) -> Self {
        Self {
            base: node.clone(),
            now: node,
            is_base_sure: true,
            based_at: SystemTime::now(),
            fit: Fit::Applies,
            is_generated: true,
            upper_stamp: None,
            real_stamp: None,
        }
    }

    /// Two files that are too large to capture may well differ.
    pub fn is_changed(&self) -> bool {
        self.base != self.now || !self.now.is_captured()
    }

    /// An overlay parts a file from its other hard links, so that is how it was tested.
    pub fn change(&self, name: &Path) -> Change {
        Change {
            apart: true,
            is_generated: self.is_generated,
            ..Change::new(name, self.base.clone(), self.now.clone())
        }
    }
}

#[derive(Default)]
pub struct Touched {
    pub entries: BTreeMap<PathBuf, Entry>,
    /// The folders that the draft has removed or made anew. `reveal` shows what the user adds to one.
    pub hiding: HashSet<PathBuf>,
    /// The build folders that it has written in. They are not looked at file by file.
    pub bulk: HashSet<PathBuf>,
    /// The user's `.git` folders in which it has an index or a stash of its own.
    pub repositories: Vec<PathBuf>,
    /// Until then, the three above are not known.
    pub is_looked_at: bool,
    /// Every path that a step has changed, even if it has been changed back since.
    pub ever_changed: HashSet<PathBuf>,
    /// A file tool has written in a folder that has no entry yet. The next look makes one.
    pub lacks_folders: bool,
    folded: usize,
}

impl Touched {
    pub fn replay(record: &Record) -> Self {
        let mut touched = Self::default();
        touched.fold(record);
        // The record does not follow these, so they may be out of date.
        touched.entries.retain(|_, entry| entry.is_changed());
        let deleted = touched.entries.iter().filter(|(_, entry)| entry.now.is_absent());
        touched.hiding.extend(deleted.filter_map(|(name, _)| name.parent().map(Path::to_owned)));
        touched
    }

    /// Takes in the steps that are new.
    pub fn fold(&mut self, record: &Record) {
        for step in &record.steps()[self.folded..] {
            for change in step.changes() {
                self.fold_change(step, change);
            }
        }
        self.folded = record.version();
    }

    fn fold_change(&mut self, step: &Step, change: &Change) {
        let is_known = self.entries.contains_key(&change.path);
        let entry = self.entries.entry(change.path.clone()).or_insert_with(|| Entry::unchanged(Node::Absent));
        if *step.cause() == Cause::NewBase || !entry.is_changed() {
            entry.base = change.before.clone();
            entry.is_base_sure = !change.is_uncertain();
            entry.based_at = step.at().unwrap_or(entry.based_at);
        }
        // A look that has found this change has stamped it, and only of a large file does that matter.
        if !is_known || change.after.is_captured() {
            entry.upper_stamp = None;
        }
        entry.is_generated &= change.is_generated || *step.cause() == Cause::NewBase;
        entry.now = change.after.clone();
        entry.real_stamp = None;
        if change.before.is_folder() && !change.after.is_folder() {
            self.hiding.insert(change.path.clone());
        }
        let has_entry = |folder: &Path| folder.as_os_str().is_empty() || self.entries.contains_key(folder);
        self.lacks_folders |= !change.path.parent().is_none_or(has_entry);
        self.ever_changed.insert(change.path.clone());
    }

    pub fn changed(&self) -> impl Iterator<Item = (&PathBuf, &Entry)> {
        self.entries.iter().filter(|(_, entry)| entry.is_changed() && entry.fit != Fit::IsThereAlready)
    }

    pub fn is_under_hiding(&self, name: &Path) -> bool {
        name.ancestors().skip(1).any(|folder| self.hiding.contains(folder))
    }

    pub fn is_under_bulk(&self, name: &Path) -> bool {
        name.ancestors().skip(1).any(|folder| self.bulk.contains(folder))
    }
}
