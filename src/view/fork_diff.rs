//! What a fork has written, read from its upper folders as changes to its parent.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::apply::Bulk;
use super::files::ignored::{self, Ignores};
use super::files::{Tree, disk, upper};
use super::guard::{self, Authorship};
use super::track::Observer;
use super::track::controls::{self, Controls, Judge, changed_at};
use crate::change::{Change, Content, Node};
use crate::protocol::{Check, Mark};
use crate::redact::known;
use crate::sandbox::Compartment;
use crate::text;
use crate::workspace::{Location, Workspace};

const MOST_CHANGES: usize = 20_000;
const MOST_BYTES: usize = 256 << 20;
const MOST_DEPTH: usize = 200;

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

/// What a fork has written, before the guards have seen it. The fields are those of `ForkDiff`.
#[derive(Default)]
pub struct Written {
    pub changes: Vec<Change>,
    pub quiet: Vec<Change>,
    pub bulk: Vec<Bulk>,
}

impl Written {
    /// Whether anything at or under the path is written.
    pub fn touches(&self, path: &Path) -> bool {
        let changed = self.changes.iter().chain(&self.quiet).map(|change| &change.path);
        changed.chain(self.bulk.iter().map(|bulk| &bulk.name)).any(|name| name.starts_with(path))
    }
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
        let workspace = parent.workspace();
        let mut reader = Reader {
            parent,
            observer,
            ignores: Ignores::new(workspace),
            bytes: 0,
            began: point.began,
            written: Written::default(),
            saved_meanwhile: Vec::new(),
        };
        for layer in point.compartment.project_layers() {
            reader.compare(workspace.name(layer.target()), Some(layer.upper()), Above::default())?;
        }
        let repositories: Vec<_> = observer.repositories().cloned().collect();
        let diff = Self::guarded(point, reader.written, fork, parent, &repositories);
        Ok(Self { saved_meanwhile: reader.saved_meanwhile, ..diff })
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
        let find =
            |bulk: &Bulk| bulk.upper.as_ref().map_or_else(Vec::new, |upper| controls::find(upper, &bulk.name, None));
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
            if let Some(upper) = upper {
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
        self.quiet.retain(|change| !ignored::has_output_ending(&change.path));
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

    pub(super) fn compartment(&self) -> &Compartment {
        &self.point.compartment
    }

    pub(super) fn all_changes(&self) -> Vec<Change> {
        self.changes.iter().chain(&self.quiet).cloned().collect()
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

fn read_upper(path: &Path) -> io::Result<Node> {
    disk::read(&Location::direct(path))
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

struct Reader<'a> {
    parent: &'a Tree,
    observer: &'a Observer,
    ignores: Ignores,
    bytes: usize,
    began: SystemTime,
    written: Written,
    saved_meanwhile: Vec<PathBuf>,
}

/// What the folders above a path mean for it.
#[derive(Clone, Copy, Default)]
struct Above {
    depth: usize,
    /// Whatever the upper folder does not have is gone.
    replaces: bool,
    is_ignored: bool,
    /// An ignored build or cache folder. It is read file by file where git tracks something in it.
    is_build: bool,
}

impl Reader<'_> {
    /// Without `upper`, the path is gone.
    fn compare(&mut self, name: &Path, upper: Option<&Path>, above: Above) -> io::Result<()> {
        let count = self.written.changes.len() + self.written.quiet.len();
        if count > MOST_CHANGES || self.bytes > MOST_BYTES || above.depth > MOST_DEPTH {
            return Err(io::Error::other("it changes over 20,000 files or 256 MB"));
        }
        let upper = upper.filter(|path| upper::entry(path).is_some_and(|found| !found.file_type().is_socket()));
        let before = self.parent.read(name)?;
        let after = upper.map_or(Ok(Node::Absent), read_upper)?;
        let is_folder = before.is_folder() || after.is_folder();
        let is_top = above.depth == 0;
        let is_ignored =
            above.is_ignored || (!is_top && self.ignores.ignores(&self.parent.workspace().absolute(name), is_folder));
        let replaces = above.replaces || !after.is_folder() || upper.is_some_and(upper::is_opaque);
        let is_build = above.is_build || (is_folder && is_ignored && self.is_build_folder(name, upper));
        let below = Above { depth: above.depth + 1, replaces, is_ignored, is_build };
        let repository_comes = before.is_absent() && !after.is_absent();
        let repository_goes = before.is_folder() && after.is_absent();
        let is_whole_repository = name.ends_with(".git") && (repository_comes || repository_goes);
        if is_whole_repository || (is_folder && !is_top && self.is_bulk(name, upper, is_build)) {
            if !before.is_absent() && replaces {
                self.written.changes.push(Change::new(name, Node::NotCaptured, Node::Absent));
            }
            self.add_bulk(name, upper);
            return Ok(());
        }
        if !before.is_folder() && self.parent.metadata(name).is_ok_and(|found| changed_at(&found) > self.began) {
            self.saved_meanwhile.push(name.into());
        }
        let upper_folder = upper.filter(|_| after.is_folder());
        let mut inside = upper_folder.map_or(Ok(BTreeSet::new()), upper::names_in)?;
        if before.is_folder() && replaces {
            inside.extend(upper::names_in(&self.parent.path(name))?);
        }
        if before.is_folder() && !after.is_captured() {
            // A folder that became a file too large to capture goes in one piece.
            self.add_change(Change::new(name, Node::NotCaptured, after), upper, below);
            return Ok(());
        }
        self.add_change(Change { apart: true, ..Change::new(name, before, after) }, upper, below);
        for each in inside {
            self.compare(&name.join(&each), upper_folder.map(|folder| folder.join(&each)).as_deref(), below)?;
        }
        Ok(())
    }

    fn is_cache(&self, name: &Path, upper: Option<&Path>) -> bool {
        ignored::is_cache(&self.parent.path(name)) || upper.is_some_and(ignored::is_cache)
    }

    fn is_build_folder(&self, name: &Path, upper: Option<&Path>) -> bool {
        ignored::has_build_name(name) || self.is_cache(name, upper)
    }

    /// An ignored folder of data is not recorded for a command, but a fork can show and keep what changes in it.
    fn is_bulk(&self, name: &Path, upper: Option<&Path>, is_build: bool) -> bool {
        let is_output = is_build || self.is_cache(name, upper);
        is_output && !self.observer.covers(name) && !self.observer.is_tracked(name)
    }

    /// A new ignored folder is judged by what is in it.
    fn is_build_output(&self, change: &Change, place: Above) -> bool {
        let is_dotenv = known::is_dotenv(&change.path.file_name().unwrap_or_default().to_string_lossy());
        let is_new_folder = change.before.is_absent() && change.after.is_folder();
        let is_made_by_tools = place.is_build || is_new_folder || ignored::has_output_ending(&change.path);
        place.is_ignored && is_made_by_tools && !is_dotenv && !self.observer.is_tracked(&change.path)
    }

    fn add_bulk(&mut self, name: &Path, upper: Option<&Path>) {
        self.written.bulk.push(Bulk { name: name.into(), upper: upper.map(Into::into), left_out: Default::default() });
    }

    fn add_change(&mut self, change: Change, upper: Option<&Path>, place: Above) {
        if change.is_empty() {
            return;
        }
        self.bytes +=
            [&change.before, &change.after].iter().filter_map(|node| Some(node.content()?.size())).sum::<usize>();
        if !change.is_captured() {
            // New content that is captured is written as any other, once the old has been set aside.
            self.add_bulk(&change.path, upper.filter(|_| !change.after.is_captured()));
        }
        if change.is_captured() && !change.after.is_absent() && self.is_build_output(&change, place) {
            self.written.quiet.push(change);
        } else {
            self.written.changes.push(change);
        }
    }
}
