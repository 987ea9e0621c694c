//! Whether a check has seen the files as they were when its command ended.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::checks::CheckResult;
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
    /// The files that changed while earlier checks ran. One that changes each time is the check's own output.
    pub outputs: &'a HashSet<PathBuf>,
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
        let changed: HashSet<_> = changes.iter().map(|change| change.path.as_path()).collect();
        let edits = changes.iter().filter(|change| self.is_edit(change, &changed)).map(|change| &change.path);
        edits.chain(uncovered_edits).any(|name| since.is_none_or(|since| self.has_changed_since(name, since)))
    }

    /// What a check rebuilds, logs or locks is no edit.
    fn is_edit(&self, change: &Change, changed: &HashSet<&Path>) -> bool {
        let name = change.path.as_path();
        // A fork's own writes are not among these, so there are none without a tracker.
        let Some(tracker) = self.tracker else { return false };
        if change.is_folder_only() || ignored::is_lock_file(name) {
            return false;
        }
        if tracker.is_tracked(name) {
            return true;
        }
        let is_added = change.status() == Status::Added;
        let is_ignored = tracker.covers(name) && !tracker.is_project_file(name);
        if ignored::has_source_ending(name) {
            let is_generated = if is_added {
                is_ignored || ignored::is_made_by_tools(name)
            } else {
                is_ignored && self.outputs.contains(name)
            };
            return !is_generated;
        }
        let is_output = is_ignored || ignored::has_output_ending(name) || self.outputs.contains(name);
        let fits_in = || !is_added || tracker.has_sibling_of_its_kind(name, changed);
        let is_text = |content: &Content| content.bytes().is_ok_and(|bytes| !encoding::is_binary(&bytes));
        change.is_uncertain() && !is_output && fits_in() && change.after.content().is_none_or(is_text)
    }

    /// Of a file that is gone, its folder tells.
    fn has_changed_since(&self, name: &Path, time: SystemTime) -> bool {
        let found = name.ancestors().find_map(|name| self.tree.metadata(name).ok());
        found.is_none_or(|found| changed_at(&found) > time)
    }
}
