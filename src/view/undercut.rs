//! Which changes to the user's own files bear on a check that ran meanwhile.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::checks::{CheckResult, OwnWrites};
use super::files::{Tree, ignored};
use super::track::Tracker;
use super::work::Committed;
use super::writes::{Undone, Writes};
use crate::change::{Change, Content, Status};
use crate::text::encoding;

/// What else happened while the command that held the checks ran.
pub struct Surroundings<'a> {
    pub tree: &'a Tree,
    /// `None` where files may have changed without that being seen.
    pub tracker: Option<&'a Tracker>,
    pub committed: &'a Committed,
    pub own_writes: OwnWrites,
    /// The `new_outputs` of earlier checks.
    pub outputs: &'a HashSet<PathBuf>,
}

/// Who changed a file while the command ran.
#[derive(Clone, Copy, PartialEq)]
enum Author {
    Command,
    Other,
    Unknown,
}

impl<'a> Surroundings<'a> {
    /// The digest of the files that each check has seen, given that of the files now.
    pub fn digests(&self, now: Option<u64>) -> impl Fn(&CheckResult) -> Option<u64> {
        let writes = self.writes();
        // Without a tracker, a later part of the line may have changed anything.
        let is_blind = self.tracker.is_none();
        move |result| writes.digest_for(result, now?).filter(|_| !(is_blind && result.check.precedes_writer))
    }

    fn writes(&self) -> Writes<'a> {
        let Committed { changes, uncovered_edits, rewritten, .. } = self.committed;
        let changed = changes.iter().filter(|change| !self.is_build_output(change)).map(|change| &change.path);
        let edits = changes.iter().filter(|change| self.is_edit(change)).map(|change| &change.path);
        let edits = edits.chain(uncovered_edits.iter().filter(|name| self.is_uncovered_edit(name)));
        let is_tracked = |name: &Path| self.tracker.is_some_and(|tracker| tracker.is_tracked(name));
        // As with the user's `git stash` and `git stash pop`, the check may have read something else in between.
        let was_swapped = |name: &&PathBuf| {
            self.author_of(name) == Author::Other
                && (is_tracked(name) || (ignored::has_source_ending(name) && !self.is_ignored(name)))
        };
        let edits = edits.chain(rewritten.iter().filter(was_swapped));
        Writes {
            tree: self.tree,
            changed: changed.chain(uncovered_edits).map(PathBuf::as_path).collect(),
            edits: edits.map(PathBuf::as_path).collect(),
            undone: Undone::among(&self.own_writes, changes, self.tree, is_tracked),
        }
    }

    /// Such a change leaves any check standing.
    fn is_build_output(&self, change: &Change) -> bool {
        let name = change.path.as_path();
        let is_removed_output = !change.before.is_captured() && change.after.is_absent() && !ignored::may_be_work(name);
        change.is_folder_only() || is_removed_output || (self.is_ignored(name) && ignored::has_output_ending(name))
    }

    /// What to take for a check's output from now on, wherever it is not known who wrote it.
    pub fn new_outputs(&self) -> Vec<PathBuf> {
        let is_output = |change: &&Change| change.status() == Status::Added || self.is_ignored(&change.path);
        self.committed.changes.iter().filter(is_output).map(|change| change.path.clone()).collect()
    }

    /// What a check rebuilds, logs or locks is no edit. What somebody else saves is.
    fn is_edit(&self, change: &Change) -> bool {
        let name = change.path.as_path();
        // A fork's own writes are not among these, so there are none without a tracker.
        let Some(tracker) = self.tracker else { return false };
        if change.is_folder_only() {
            return false;
        }
        let author = self.author_of(name);
        if author == Author::Other {
            return tracker.is_tracked(name) || !ignored::has_output_ending(name);
        }
        if ignored::is_lock_file(name) {
            return false;
        }
        if tracker.is_tracked(name) {
            return true;
        }
        let is_added = change.status() == Status::Added;
        let is_ignored = self.is_ignored(name);
        if ignored::has_source_ending(name) {
            let is_own = author == Author::Command || is_added || self.outputs.contains(name);
            let is_generated = is_own && (is_ignored || ignored::is_made_by_tools(name));
            return !is_generated;
        }
        if author == Author::Command {
            return false;
        }
        let is_text = |content: &Content| content.bytes().is_ok_and(|bytes| !encoding::is_binary(&bytes));
        let is_output = is_ignored
            || ignored::has_output_ending(name)
            || ignored::is_made_by_tools(name)
            || self.outputs.contains(name)
            || !change.after.content().is_none_or(is_text);
        !is_output
    }

    /// Of a file in an ignored folder.
    fn is_uncovered_edit(&self, name: &Path) -> bool {
        match self.author_of(name) {
            Author::Command => false,
            Author::Other => true,
            Author::Unknown => ignored::has_source_ending(name),
        }
    }

    fn author_of(&self, name: &Path) -> Author {
        match &self.own_writes {
            OwnWrites::Unknown => Author::Unknown,
            OwnWrites::These(written) if !written.includes(&self.tree.workspace().absolute(name)) => Author::Other,
            OwnWrites::These(_) | OwnWrites::All => Author::Command,
        }
    }

    fn is_ignored(&self, name: &Path) -> bool {
        self.tracker.is_some_and(|tracker| tracker.covers(name) && !tracker.is_project_file(name))
    }
}
