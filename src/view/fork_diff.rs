//! What a fork has written, as changes to its parent, less what may not change.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::apply::Bulk;
use super::files::{Tree, ignored, upper};
use super::fork_reader::{self, Written, read_upper};
use super::guard::{self, Authorship};
use super::track::Observer;
use super::track::controls::{self, Controls, Judge, changed_at};
use crate::change::{Change, Content, Node};
use crate::protocol::{Check, Mark};
use crate::sandbox::Compartment;
use crate::text;
use crate::workspace::Workspace;

/// Where a fork came from.
#[derive(Clone)]
pub(super) struct ForkPoint {
    /// Keeps the upper folders on disk.
    pub compartment: Arc<Compartment>,
    /// By the file system's clock.
    pub began: SystemTime,
    /// Of the parent's files then, where checks are to be carried over by it.
    pub digest: Option<u64>,
}

#[derive(Clone)]
pub struct ForkDiff {
    point: ForkPoint,
    fork: Tree,
    /// Shown, and recorded as far as they are captured.
    changes: Vec<Change>,
    /// Untracked files that tools make. They are recorded, but only summed up.
    quiet: Vec<Change>,
    /// Build folders, and what is too large to capture.
    bulk: Vec<Bulk>,
    /// The repositories that it has made.
    repositories: Vec<PathBuf>,
    /// What may not change, and will not be committed.
    left_out: Vec<Change>,
    /// Files that were saved in the parent before the diff was read.
    saved_meanwhile: Vec<PathBuf>,
    output: BuildOutput,
    is_partial: bool,
}

/// The ignored paths that a fork has touched.
#[derive(Clone, Default)]
pub struct BuildOutput {
    pub written: usize,
    pub deleted: usize,
    /// The topmost of them.
    pub names: Vec<PathBuf>,
}

impl ForkDiff {
    /// `observer` is the parent's.
    pub(super) fn read(point: ForkPoint, fork: &Tree, parent: &Tree, observer: &Observer) -> io::Result<Self> {
        let (written, saved_meanwhile) =
            fork_reader::read(point.compartment.project_layers(), parent, observer, point.began)?;
        let repositories: Vec<_> = observer.repositories().cloned().collect();
        let diff = Self::guarded(point, written, fork, parent, &repositories);
        Ok(Self { saved_meanwhile, ..diff })
    }

    /// Less what may not change. `repositories` are the git folders that the parent is known to have.
    pub(super) fn guarded(
        point: ForkPoint,
        written: Written,
        fork: &Tree,
        parent: &Tree,
        repositories: &[PathBuf],
    ) -> Self {
        let Written { changes, quiet, bulk } = written;
        let mut diff = Self {
            point,
            fork: fork.clone(),
            changes,
            quiet,
            bulk,
            repositories: Vec::new(),
            left_out: Vec::new(),
            saved_meanwhile: Vec::new(),
            output: BuildOutput::default(),
            is_partial: false,
        };
        diff.leave_out_planted_controls(fork, parent, repositories);
        diff.keep_repositories_that_were_not_moved(fork, parent);
        diff.leave_out_forbidden(parent.workspace());
        diff.output = diff.sum_up();
        diff
    }

    /// What is carried over in bulk is not looked at file by file, so a hook could hide in it.
    fn leave_out_planted_controls(&mut self, fork: &Tree, parent: &Tree, repositories: &[PathBuf]) {
        let find = |bulk: &Bulk| {
            let mut found = bulk.upper.as_ref().map_or_else(Vec::new, |upper| controls::find(upper, &bulk.name, None));
            if controls::is_claude_folder(&bulk.name) && parent.workspace().is_claude_setting(&bulk.name) {
                found.push(bulk.name.clone());
            }
            found
        };
        let found: Vec<_> = self.bulk.iter().map(find).collect();
        let judge = Judge::new(fork, found.iter().flatten().chain(repositories));
        for (Bulk { name, upper, left_out }, folders) in self.bulk.iter_mut().zip(found) {
            let Some(upper) = upper else { continue };
            for folder in folders {
                let before = Controls::read(parent, &folder);
                let after = Controls::read(fork, &folder);
                let planted = if !after.exist() {
                    Vec::new()
                } else if before.exist() {
                    judge.forbidden(&folder, before.changes_to(&after, &folder), false)
                } else {
                    let others: Vec<_> = repositories.iter().map(|other| Controls::read(parent, other)).collect();
                    let planted = judge.forbidden(&folder, after.additions(&folder, &others), true);
                    if folder.ends_with(".git") && planted.iter().all(|change| change.path != folder) {
                        self.repositories.push(folder.clone());
                    }
                    planted
                };
                for change in &planted {
                    let Ok(inner) = change.path.strip_prefix(&name) else { continue };
                    left_out.insert(upper.iter().chain(inner).collect(), change.before.clone());
                }
                self.left_out.extend(planted);
            }
        }
    }

    /// A command may move a nested repository, but not delete one. Over an overlay, a move is a
    /// copy and a deletion.
    fn keep_repositories_that_were_not_moved(&mut self, fork: &Tree, parent: &Tree) {
        let copies: Vec<_> = self.repositories.iter().map(|name| fork.path(&name.join("objects"))).collect();
        self.leave_out(|change| {
            let is_deleted = change.path.ends_with(".git") && !change.before.is_captured();
            is_deleted && !copies.iter().any(|copy| has_files_of(copy, &parent.path(&change.path.join("objects"))))
        });
    }

    /// What was to be made, and is left out, may be the only copy of something that cannot be brought back.
    fn keep_what_cannot_be_reverted(&mut self) {
        self.leave_out(|change| !change.before.is_captured());
        let deletes = |bulk: &mut Bulk| bulk.upper.as_deref().is_some_and(has_deletion);
        for Bulk { name, .. } in self.bulk.extract_if(.., deletes) {
            self.left_out.push(Change::new(name, Node::NotCaptured, Node::NotCaptured));
        }
    }

    /// These files of the parent's stay as they are.
    pub(super) fn spare(&mut self, names: &[PathBuf]) {
        self.leave_out(|change| names.contains(&change.path));
        self.keep_folders_that_stay_filled();
        self.output = self.sum_up();
    }

    fn leave_out(&mut self, is_chosen: impl Fn(&Change) -> bool) {
        let chosen: Vec<_> = self.changes.extract_if(.., |change| is_chosen(change)).collect();
        let names: HashSet<_> = chosen.iter().map(|change| &change.path).collect();
        self.bulk.retain(|bulk| !names.contains(&bulk.name));
        self.left_out.extend(chosen);
    }

    /// A folder cannot go while something stays in it.
    fn keep_folders_that_stay_filled(&mut self) {
        let staying = self.left_out.iter().filter(|change| !change.before.is_absent());
        let filled: HashSet<_> = staying.flat_map(|change| change.path.ancestors().skip(1)).collect();
        self.changes.retain(|change| {
            !(change.before.is_folder() && change.after.is_absent() && filled.contains(&*change.path))
        });
    }

    pub(super) fn leave_out_forbidden(&mut self, workspace: &Workspace) {
        let is_quiet: HashSet<_> = self.quiet.iter().map(|change| change.path.clone()).collect();
        self.changes.append(&mut self.quiet);
        let forbidden = guard::take_forbidden(workspace, &mut self.changes, Authorship::Certain);
        self.quiet = self.changes.extract_if(.., |change| is_quiet.contains(&change.path)).collect();
        if forbidden.iter().any(|change| workspace.is_hidden(&change.path)) {
            // A hidden file may have been moved into a build folder.
            self.bulk.clear();
        }
        let names: HashSet<_> = forbidden.iter().map(|change| change.path.as_path()).collect();
        self.bulk.retain(|bulk| !bulk.name.ancestors().any(|name| names.contains(name)));
        let loses_a_copy = forbidden.iter().any(|change| !change.after.is_absent())
            || self.left_out.iter().any(|change| !change.after.is_captured());
        self.left_out.extend(forbidden);
        if loses_a_copy {
            self.keep_what_cannot_be_reverted();
        }
        self.keep_folders_that_stay_filled();
    }

    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    pub fn left_out(&self) -> &[Change] {
        &self.left_out
    }

    /// What it does besides the changes that are shown.
    pub fn remarks(&self) -> Vec<Check> {
        let mut remarks = Vec::new();
        let BuildOutput { written, deleted, names } = &self.output;
        if !names.is_empty() {
            let names = text::list_some(names.iter().map(|name| name.display()), 4);
            remarks.push(Mark::Caution.says(format!("ignored paths: {written} written, {deleted} deleted ({names})")));
        }
        remarks.extend(self.remark_on_repositories());
        remarks
    }

    /// Of a draft, only what tools have made goes unlisted.
    pub fn remarks_as_draft(&self) -> Vec<Check> {
        let BuildOutput { written, deleted, names } = &self.output;
        let mut names: Vec<_> = names.iter().collect();
        // What is installed matters more than a cache.
        names.sort_by_key(|name| (!ignored::has_package_name(name), name.components().count()));
        let mut remarks = Vec::new();
        if !names.is_empty() {
            let names = text::list_some(names.iter().map(|name| name.display()), 4);
            let counts = if *deleted == 0 {
                text::count(*written, "file")
            } else {
                format!("{written} written, {deleted} deleted")
            };
            let words = format!("build output is carried over, and cannot be reverted: {names} ({counts})");
            remarks.push(Mark::Caution.says(words));
        }
        remarks.extend(self.remark_on_repositories());
        remarks
    }

    fn remark_on_repositories(&self) -> Option<Check> {
        self.repositories.first()?;
        let names = text::list_some(self.repositories.iter().map(|name| name.display()), 4);
        Some(Mark::Caution.says(format!("makes a git repository: {names}")))
    }

    /// Whether it changes nothing but build output.
    pub fn is_only_build_output(&self) -> bool {
        self.changes.is_empty() && self.saved_meanwhile.is_empty() && self.repositories.is_empty()
    }

    pub fn build_output(&self) -> &BuildOutput {
        &self.output
    }

    fn sum_up(&self) -> BuildOutput {
        let deleted = self.quiet.iter().filter(|change| change.after.is_absent()).count();
        let mut output = BuildOutput { written: self.quiet.len() - deleted, deleted, names: Vec::new() };
        for Bulk { name, upper, .. } in &self.bulk {
            // A large file is shown as a change.
            if let Some(upper) = upper.as_ref().filter(|upper| !upper.is_file()) {
                tally(upper, &mut output);
                output.names.push(name.clone());
            }
        }
        let quiet: HashSet<_> = self.quiet.iter().map(|change| change.path.as_path()).collect();
        let is_topmost = |name: &&PathBuf| name.parent().is_none_or(|parent| !quiet.contains(parent));
        output.names.extend(self.quiet.iter().map(|change| &change.path).filter(is_topmost).cloned());
        output
    }

    /// The changes, for some to be dropped. What was built from all of them no longer fits.
    pub fn in_part(&mut self) -> &mut Vec<Change> {
        self.is_partial = true;
        let deleted = self.changes.iter().filter(|change| change.after.is_absent());
        let deleted: HashSet<_> = deleted.filter_map(|change| change.before.content().map(Content::id)).collect();
        let is_moved = |change: &Change| change.after.content().is_some_and(|content| deleted.contains(&content.id()));
        self.quiet.retain(|change| !ignored::has_output_ending(&change.path) || is_moved(change));
        let uppers: Vec<_> = self.bulk.iter().filter_map(|bulk| Some((&bulk.name, bulk.upper.as_deref()?))).collect();
        let is_shown =
            |name: &PathBuf| self.changes.iter().any(|change| change.path == *name && !change.after.is_absent());
        if uppers.iter().any(|(name, _)| !is_shown(name)) {
            // With its new copy left out, a build folder that was moved or made anew has to stay.
            // So has a file that was moved into one.
            let is_moved_in = |content: &Content| uppers.iter().any(|(_, upper)| holds(upper, content));
            let has_to_stay =
                |change: &Change| !change.before.is_captured() || change.before.content().is_some_and(is_moved_in);
            self.changes.retain(|change| !change.after.is_absent() || !has_to_stay(change));
        }
        &mut self.changes
    }

    /// What has been saved in the parent since the fork was made, of all that it would replace.
    pub(super) fn stale_names(&self, parent: &Tree) -> Vec<PathBuf> {
        let mut stale: BTreeSet<_> = self.saved_meanwhile.iter().cloned().collect();
        for change in self.changes.iter().chain(&self.quiet) {
            if change.before.is_captured() && !parent.holds(&change.path, &change.before) {
                stale.insert(change.path.clone());
            }
        }
        for Bulk { name, upper, .. } in &self.bulk {
            if was_saved(&parent.path(name), upper.as_deref(), self.point.began) {
                stale.insert(name.clone());
            }
        }
        stale.into_iter().collect()
    }

    /// Of the files that the fork began with, if all that it wrote is to be committed.
    pub(super) fn base_digest(&self) -> Option<u64> {
        self.point.digest.filter(|_| !self.is_partial && self.left_out.is_empty())
    }

    pub(super) fn fork(&self) -> &Tree {
        &self.fork
    }

    pub(super) fn compartment(&self) -> &Compartment {
        &self.point.compartment
    }

    pub(super) fn all_changes(&self) -> Vec<Change> {
        self.changes.iter().chain(&self.quiet).cloned().collect()
    }

    pub(super) fn all_changes_mut(&mut self) -> impl Iterator<Item = &mut Change> {
        self.changes.iter_mut().chain(&mut self.quiet)
    }

    /// They go all the same, but a revert would only say that it cannot bring them back.
    pub(super) fn forget_deleted_caches(&mut self) {
        self.quiet.retain(Change::is_captured);
    }

    pub(super) fn bulk(&self) -> Vec<Bulk> {
        let kept: HashSet<_> = self.changes.iter().map(|change| &change.path).collect();
        self.bulk.iter().filter(|bulk| !self.is_partial || kept.contains(&bulk.name)).cloned().collect()
    }
}

/// Whether a file that `upper` would replace has changed since `began`. Without `upper`, all of `lower` goes.
fn was_saved(lower: &Path, upper: Option<&Path>, began: SystemTime) -> bool {
    let Ok(found) = lower.symlink_metadata() else { return false };
    if !found.is_dir() {
        return changed_at(&found) > began;
    }
    let upper = upper.filter(|path| upper::entry(path).is_some_and(|found| found.is_dir()) && !upper::is_opaque(path));
    let names = upper::names_in(upper.unwrap_or(lower)).unwrap_or_default();
    names.iter().any(|name| was_saved(&lower.join(name), upper.map(|upper| upper.join(name)).as_deref(), began))
}

/// Whether a file with these bytes is at or under `path`.
fn holds(path: &Path, content: &Content) -> bool {
    match upper::entry(path) {
        Some(found) if found.is_dir() => {
            upper::names_in(path).unwrap_or_default().iter().any(|name| holds(&path.join(name), content))
        }
        Some(found) if found.len() == content.size() as u64 => {
            read_upper(path).is_ok_and(|node| node.content() == Some(content))
        }
        _ => false,
    }
}

/// Whether every file at or under `original` has one of its name under `copy`.
fn has_files_of(copy: &Path, original: &Path) -> bool {
    if !original.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        return copy.symlink_metadata().is_ok();
    }
    let is_copied = |name: &OsString| has_files_of(&copy.join(name), &original.join(name));
    upper::names_in(original).is_ok_and(|names| names.iter().all(is_copied))
}

fn has_deletion(path: &Path) -> bool {
    let mut output = BuildOutput::default();
    tally(path, &mut output);
    output.deleted > 0
}

fn tally(path: &Path, output: &mut BuildOutput) {
    match upper::entry(path) {
        None => output.deleted += 1,
        Some(found) if found.is_dir() => {
            for name in upper::names_in(path).unwrap_or_default() {
                tally(&path.join(name), output);
            }
        }
        Some(_) => output.written += 1,
    }
}
