//! Whether a check has seen the files as they were when its command ended.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::checks::{CheckResult, OwnWrites};
use super::files::{Tree, ignored};
use super::track::Tracker;
use super::track::controls::changed_at;
use super::work::Committed;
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

impl Surroundings<'_> {
    pub fn undercuts(&self, CheckResult { check, started_at, .. }: &CheckResult) -> bool {
        let Committed { changes, uncovered_edits, .. } = self.committed;
        let may_have_changed = !changes.is_empty() || !uncovered_edits.is_empty() || self.tracker.is_none();
        // With a writer on both sides, as around `git stash`, it may have seen other files although none has changed.
        if check.precedes_writer && (check.follows_writer || may_have_changed) {
            return true;
        }
        // Where nothing in the command writes before the check, even an earlier edit is not accounted for.
        let since = match (check.follows_writer, started_at) {
            (false, _) => None,
            (true, Some(started_at)) => Some(*started_at),
            (true, None) => return false,
        };
        let edits = changes.iter().filter(|change| self.is_edit(change)).map(|change| &change.path);
        let uncovered_edits = uncovered_edits.iter().filter(|name| self.is_uncovered_edit(name));
        edits.chain(uncovered_edits).any(|name| since.is_none_or(|since| self.has_changed_since(name, since)))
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

    /// Of a file that is gone, its folder tells.
    fn has_changed_since(&self, name: &Path, time: SystemTime) -> bool {
        let found = name.ancestors().find_map(|name| self.tree.metadata(name).ok());
        found.is_none_or(|found| changed_at(&found) > time)
    }
}
