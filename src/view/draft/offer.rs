//! What applying a draft would do to the user's files as they are now.

use std::collections::HashSet;
use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::large::LeftBehind;
use super::stamp::written_at;
use super::touched::{Fit, Touched};
use crate::change::{Change, Node, Status};
use crate::protocol::Dropped;
use crate::view::apply::choose::Named;
use crate::view::apply::{Bulk, LeftOut};
use crate::view::files::{Tree, ignored, upper};
use crate::view::fork_reader::Written;
use crate::view::output::Output;
use crate::view::track::controls::changed_at;

#[derive(Default)]
pub struct Offer {
    pub written: Written,
    /// The draft's side of each conflict. None of these is in `written`.
    pub conflicts: Vec<Change>,
    /// Edits in build folders, which go over with those.
    pub within_output: Vec<Change>,
    /// Build folders in which something of the user's is newer, and stays.
    pub not_carried: Vec<PathBuf>,
    /// Those of them that hold installed packages which the user would then lack.
    pub installs_not_carried: Vec<PathBuf>,
    /// Files that differed for a while, so that the build output may stem from another version.
    pub changed_back: Vec<PathBuf>,
    left_behind: Vec<LeftBehind>,
}

impl Offer {
    /// With `paths`, only what is at or under them. `given_up_at` is when an earlier try was taken back.
    pub(super) fn new(
        touched: &Touched,
        output: &mut Output,
        real: &Tree,
        upper_of: &dyn Fn(&Path) -> Option<PathBuf>,
        paths: Option<&[PathBuf]>,
        given_up_at: Option<SystemTime>,
    ) -> Self {
        let users = UsersFiles { tree: real, given_up_at };
        let named = paths.map(Named::new);
        let is_wanted = |change: &Change| named.as_ref().is_none_or(|named| named.includes(change));
        let mut offer = Self::default();
        let mut kept_whole = HashSet::new();
        for (name, entry) in &touched.entries {
            let change = entry.change(name);
            if !is_wanted(&change) {
                if !entry.now.is_captured() {
                    offer.leave_behind(name, upper_of(name));
                }
                continue;
            }
            let is_build_folder = !entry.base.is_captured() && real.is_folder(name);
            match entry.fit {
                // A log that both have written is no reason to stop.
                Fit::Conflicts if output.is_quiet(&change) => {}
                Fit::Conflicts => offer.conflicts.push(change),
                _ if !entry.is_changed() => {
                    if entry.now.content().is_some() && touched.ever_changed.contains(name) {
                        offer.changed_back.push(name.clone());
                    }
                }
                Fit::IsThereAlready => {}
                Fit::GoesWithOutput => offer.within_output.push(change),
                Fit::Applies if is_build_folder && users.has_new_in(&real.path(name), entry.based_at) => {
                    kept_whole.insert(name);
                    offer.keep_users(name, upper_of(name));
                    if touched.bulk.contains(name) && ignored::holds_dependencies(&real.path(name)) {
                        offer.installs_not_carried.push(name.clone());
                    }
                }
                Fit::Applies => offer.add_change(output.is_quiet(&change), change, touched, upper_of),
            }
        }
        let mut folders: Vec<_> = touched.bulk.iter().filter(|name| !kept_whole.contains(name)).collect();
        folders.sort();
        for name in folders {
            if is_wanted(&Change::new(name, Node::NotCaptured, Node::NotCaptured)) {
                offer.add_build_folder(name, touched, &users, upper_of);
            } else {
                offer.leave_behind(name, upper_of(name));
            }
        }
        offer
    }

    /// For a build folder in which the user's newer files stay. In a tool's cache, nobody minds.
    fn keep_users(&mut self, name: &Path, uppers: impl IntoIterator<Item = PathBuf>) {
        if !ignored::is_throwaway(name) {
            self.not_carried.push(name.into());
        }
        self.leave_behind(name, uppers);
    }

    fn leave_behind(&mut self, name: &Path, uppers: impl IntoIterator<Item = PathBuf>) {
        self.left_behind.extend(uppers.into_iter().map(|upper| LeftBehind { name: name.into(), upper }));
    }

    /// Each large file of the user's that it would remove, with a place that is left behind and may have its content.
    pub fn halves_of_moves(&self, real: &Tree) -> Vec<(PathBuf, PathBuf)> {
        let originals = self.written.changes.iter().filter(|change| change.loses_uncaptured());
        let with_place = |original: &Change| {
            let place = self.left_behind.iter().find(|left| left.may_hold(original, real))?;
            Some((original.path.clone(), place.name.clone()))
        };
        originals.filter_map(with_place).collect()
    }

    fn add_change(
        &mut self,
        is_quiet: bool,
        change: Change,
        touched: &Touched,
        upper_of: &dyn Fn(&Path) -> Option<PathBuf>,
    ) {
        if !change.is_captured() && !touched.bulk.contains(&change.path) {
            let upper = upper_of(&change.path).filter(|_| !change.after.is_captured());
            self.written.bulk.push(Bulk { name: change.path.clone(), upper, left_out: LeftOut::new() });
        }
        if is_quiet { self.written.quiet.push(change) } else { self.written.changes.push(change) }
    }

    fn add_build_folder(
        &mut self,
        name: &Path,
        touched: &Touched,
        users: &UsersFiles,
        upper_of: &dyn Fn(&Path) -> Option<PathBuf>,
    ) {
        let Some(upper) = upper_of(name).filter(|upper| upper::entry(upper).is_some()) else { return };
        let mut left_out = LeftOut::new();
        if !touched.entries.contains_key(name) {
            users.leave_out_older(&upper, &users.tree.path(name), &mut left_out);
        }
        if !left_out.is_empty() {
            self.keep_users(name, left_out.keys().cloned());
        }
        let is_package = |path: &PathBuf| ignored::is_dependency_source(path) || path.is_dir();
        if ignored::holds_dependencies(&users.tree.path(name)) && left_out.keys().any(is_package) {
            self.installs_not_carried.push(name.into());
        }
        // These are written as changes of their own, so that they can be reverted.
        let inside = touched.entries.range(name.to_owned()..).take_while(|(each, _)| each.starts_with(name));
        for (each, entry) in inside.filter(|(each, entry)| *each != name && entry.fit != Fit::GoesWithOutput) {
            if !entry.now.is_folder() {
                left_out.extend(upper_of(each).map(|path| (path, Node::Absent)));
            }
        }
        self.written.bulk.push(Bulk { name: name.into(), upper: Some(upper), left_out });
    }
}

struct UsersFiles<'a> {
    tree: &'a Tree,
    /// Files were moved aside and back then, which is no doing of the user's.
    given_up_at: Option<SystemTime>,
}

impl UsersFiles<'_> {
    /// Of two builds the newer wins, as it would have had both run in one folder.
    fn leave_out_older(&self, upper: &Path, real: &Path, left_out: &mut LeftOut) {
        let (Ok(own), Ok(users)) = (upper.symlink_metadata(), real.symlink_metadata()) else { return };
        if own.is_dir() && users.is_dir() && !upper::is_opaque(upper) {
            for name in upper::names_in(upper).unwrap_or_default() {
                self.leave_out_older(&upper.join(&name), &real.join(&name), left_out);
            }
        } else if self.has_new_in(real, written_at(&own)) || (!users.is_dir() && written_at(&users) > written_at(&own))
        {
            left_out.insert(upper.into(), Node::Absent);
        }
    }

    /// Whether anything in the folder was written or moved there after that time.
    fn has_new_in(&self, folder: &Path, time: SystemTime) -> bool {
        if !folder.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            return false;
        }
        let moved_after = time.max(self.given_up_at.unwrap_or(time));
        folder.read_dir().into_iter().flatten().flatten().any(|entry| {
            let is_new = |found: Metadata| written_at(&found) > time || changed_at(&found) > moved_after;
            entry.metadata().is_ok_and(is_new) || self.has_new_in(&entry.path(), time)
        })
    }
}

/// The changes that take what was dropped out of the draft. `shown` is what the user was looking at.
pub fn reversals(shown: &[Change], dropped: &[Dropped]) -> io::Result<Vec<Change>> {
    let folders: HashSet<_> = dropped.iter().flat_map(|each| each.path.ancestors().skip(1)).collect();
    let mut reversals = Vec::new();
    for change in shown {
        let own = dropped.iter().filter(|each| each.path == change.path);
        match own.map(|each| each.lines.clone()).collect::<Option<Vec<_>>>() {
            None => reversals.push(change.inverse()),
            Some(edits) if !edits.is_empty() => {
                reversals.push(Change { before: change.after.clone(), ..change.without(&edits)? });
            }
            // A folder goes with its files. One that still holds any stays.
            Some(_) if change.is_folder_only() && change.status() != Status::Modified => {
                if folders.contains(change.path.as_path()) {
                    reversals.push(change.inverse());
                }
            }
            Some(_) => {}
        }
    }
    Ok(reversals)
}
