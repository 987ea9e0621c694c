//! Which files a check has seen, going by when its command's changes were made.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::checks::{CheckResult, OwnWrites};
use super::files::{Tree, ignored};
use super::track::controls::changed_at;
use crate::change::Change;

/// What was written while a command with checks ran.
pub struct Writes<'a> {
    pub tree: &'a Tree,
    /// All that has changed, build output aside.
    pub changed: Vec<&'a Path>,
    /// Those of them that no check makes in passing.
    pub edits: Vec<&'a Path>,
    /// `None` where that is not known.
    pub undone: Option<Vec<Undone>>,
}

/// A file that was written, and is as it was before.
pub struct Undone {
    name: PathBuf,
    is_tracked: bool,
}

impl Undone {
    pub fn among(
        own_writes: &OwnWrites,
        changes: &[Change],
        tree: &Tree,
        mut is_tracked: impl FnMut(&Path) -> bool,
    ) -> Option<Vec<Self>> {
        let OwnWrites::These(written) = own_writes else { return None };
        let changed: HashSet<_> = changes.iter().map(|change| change.path.as_path()).collect();
        let mut undone = Vec::new();
        for name in written.paths().map(|path| tree.workspace().name(path)).filter(|name| !changed.contains(name)) {
            let is_tracked = is_tracked(name);
            let counts = is_tracked || (ignored::may_be_work(name) && !name.starts_with(".git"));
            if counts && !tree.is_folder(name) {
                undone.push(Self { name: name.into(), is_tracked });
            }
        }
        Some(undone)
    }
}

impl Writes<'_> {
    /// The digest of the files that the check has seen, given that of the files now. `None` if they changed under it.
    pub fn digest_for(&self, result: &CheckResult, now: u64) -> Option<u64> {
        let CheckResult { check, started_at, ended_at, .. } = result;
        let is_after_end = |name: &Path| ended_at.is_none_or(|time| self.has_changed_since(name, time));
        if check.follows_writer && check.precedes_writer {
            // As around `git stash`, it may have seen other files although none has changed. It may make and
            // remove scratch files itself, though.
            let is_late = |Undone { name, is_tracked }: &Undone| match started_at {
                Some(time) if *is_tracked => self.has_changed_since(name, *time),
                _ => is_after_end(name),
            };
            if self.undone.as_ref()?.iter().any(is_late) {
                return None;
            }
        }
        // Where nothing in the command writes before the check, even an earlier edit is not accounted for.
        let is_after_start =
            |name: &Path| !check.follows_writer || started_at.is_some_and(|time| self.has_changed_since(name, time));
        let is_surely_later = |name: &Path| ended_at.is_some() && is_after_end(name);
        if self.edits.iter().any(|name| is_after_start(name) && !is_surely_later(name)) {
            return None;
        }
        if !check.precedes_writer || !self.changed.iter().any(|name| is_after_end(name)) {
            return Some(now);
        }
        // It is stale, as after a later call's change, but it did pass. Any other digest says that.
        ended_at.map(|_| !now)
    }

    /// Of a file that is gone, its folder tells.
    fn has_changed_since(&self, name: &Path, time: SystemTime) -> bool {
        let found = name.ancestors().find_map(|name| self.tree.metadata(name).ok());
        found.is_none_or(|found| changed_at(&found) > time)
    }
}
