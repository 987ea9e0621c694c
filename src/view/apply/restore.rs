//! Carries wanted changes over to the files as they are now. One file's trouble stops no other.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::reverted::Reverted;
use super::unlock::Unlocked;
use super::write;
use crate::change::merge::merge;
use crate::change::{Change, Node};
use crate::config::Dirs;
use crate::view::build_times;
use crate::view::files::Tree;
use crate::view::store::{Cause, Keeping, Record, Step};
use crate::view::track::controls::changed_at;

/// Whether to go ahead with a file that may hold the user's work, when no copy of that can be kept or compared.
#[derive(Clone, Copy, PartialEq)]
pub enum Resolve {
    Cautious,
    /// The user has named the files, or they must not stay.
    Firm,
}

pub fn restore(record: &mut Record, tree: &Tree, cause: Cause, wanted: &[Change], resolve: Resolve) -> Reverted {
    let unlocked = Unlocked::new(tree, wanted);
    let mut reverted = Reverted::default();
    let planner = Planner { unlocked: &unlocked, resolve, last_changed: last_changed(record) };
    let mut plan = Vec::new();
    for change in wanted {
        match planner.carry_over(change) {
            Ok(merged) => plan.extend(merged),
            Err(why) => reverted.refused.push((change.path.clone(), why)),
        }
    }
    let mut plan = tree.with_parents(plan);
    if !plan.is_empty() {
        let step = record.begin(cause.clone(), &plan, Keeping::WhatIsReplaced);
        if let (Err(error), Resolve::Cautious) = (&step, resolve) {
            let why = format!("what it holds now could not be kept first ({error}); revert it by name to go ahead");
            let uncertain = plan.extract_if(.., |change| change.is_uncertain() && !change.before.is_absent());
            reverted.refused.extend(uncertain.map(|change| (change.path, why.clone())));
        }
        write_plan(tree, &unlocked, &record.kept_folder(), plan, &mut reverted);
        build_times::outdate(tree, &reverted.restored);
        let restored: HashSet<_> = reverted.restored.iter().map(|change| &change.path).collect();
        match step {
            Ok(step) => _ = record.settle(step, |change| !restored.contains(&change.path)),
            // What it has deleted may have made room.
            Err(_) => reverted.unkept = record.observe(Step::new(cause, reverted.restored.clone())).err(),
        }
    }
    unlocked.lock(&reverted.restored);
    reverted
}

fn write_plan(tree: &Tree, unlocked: &Unlocked, kept_folder: &Path, mut plan: Vec<Change>, reverted: &mut Reverted) {
    plan.retain(|change| {
        if change.before.is_captured() {
            return true;
        }
        let moved = set_aside(tree, &change.path, kept_folder);
        match &moved {
            Ok(place) => reverted.set_aside.push((change.path.clone(), place.clone())),
            Err(error) => reverted.refused.push((change.path.clone(), format!("it could not be kept first: {error}"))),
        }
        moved.is_ok()
    });
    let left_to_write = |change: &Change| {
        if change.before.is_captured() { change.clone() } else { write::from_now(tree, change) }
    };
    let failures = write::write_all_making_room(tree, &plan.iter().map(left_to_write).collect::<Vec<_>>());
    let is_unchanged = |change: &Change| {
        let may_have_stayed =
            failures.contains_key(&change.path) || (change.before.is_folder() && change.after.is_absent());
        may_have_stayed && unlocked.read(&change.path).is_ok_and(|found| found == change.before)
    };
    reverted.restored = plan.into_iter().filter(|change| !is_unchanged(change)).collect();
    reverted.refused.extend(failures.into_iter().map(|(path, error)| (path, error.to_string())));
}

/// Moves a file that is too large to store into the session's folder.
fn set_aside(tree: &Tree, name: &Path, kept_folder: &Path) -> io::Result<PathBuf> {
    Dirs::create_private(kept_folder)?;
    let file_name = name.file_name().unwrap_or_default().to_string_lossy();
    let place = kept_folder.join(format!("{:08x}-{file_name:.60}", fastrand::u32(..)));
    if fs::rename(tree.path(name), &place).is_err() {
        // It is on another file system.
        let copied = fs::File::create_new(&place).and_then(|mut copy| {
            io::copy(&mut tree.open(name)?, &mut copy)?;
            copy.sync_all()
        });
        copied.inspect_err(|_| _ = fs::remove_file(&place))?;
    }
    Ok(place)
}

/// When each path of which the record holds no copy was last recorded.
fn last_changed(record: &Record) -> HashMap<PathBuf, SystemTime> {
    let mut times = HashMap::new();
    for step in record.steps() {
        let uncaptured = step.changes().iter().filter(|change| !change.after.is_captured());
        times.extend(uncaptured.filter_map(|change| Some((change.path.clone(), step.at()?))));
    }
    times
}

struct Planner<'a> {
    unlocked: &'a Unlocked<'a>,
    resolve: Resolve,
    last_changed: HashMap<PathBuf, SystemTime>,
}

const NO_COPY: &str = "it cannot be reverted: no copy of it is held";

impl Planner<'_> {
    /// `None` where the path is as wanted already.
    fn carry_over(&self, wanted: &Change) -> Result<Option<Change>, String> {
        if !wanted.after.is_captured() {
            return Err(NO_COPY.into());
        }
        let current = self.unlocked.read(&wanted.path).map_err(|error| error.to_string())?;
        if current == wanted.after {
            return Ok(None);
        }
        if !wanted.before.is_captured() {
            return self.replace_unknown(wanted, current).map(Some);
        }
        // A crash between removing a file and making the folder that replaces it leaves neither.
        if current.is_absent() && !wanted.before.is_absent() && wanted.before.is_folder() != wanted.after.is_folder() {
            return Ok(Some(Change { before: current, ..wanted.clone() }));
        }
        let merged =
            merge(&wanted.before, &wanted.after, &current).ok_or("conflict: it has been changed there since")?;
        Ok((merged != current).then(|| Change { before: current, after: merged, ..wanted.clone() }))
    }

    /// The record has no copy of what the call left, so only the file's time tells whether that is still there.
    fn replace_unknown(&self, wanted: &Change, current: Node) -> Result<Change, String> {
        if !current.is_absent() {
            let found = self.unlocked.metadata(&wanted.path).map_err(|error| error.to_string())?;
            if !found.is_file() && !found.is_symlink() {
                return Err(NO_COPY.into());
            }
            if wanted.after.is_absent() && !current.is_captured() && self.resolve == Resolve::Cautious {
                return Err(format!("{NO_COPY}; revert it by name to move it out of the project"));
            }
            let is_as_left = self.last_changed.get(&wanted.path).is_some_and(|&at| changed_at(&found) <= at);
            if !is_as_left && self.resolve == Resolve::Cautious {
                return Err("it may have been changed there since; revert it by name to replace it".into());
            }
        }
        Ok(Change { apart: wanted.apart || !current.is_captured(), before: current, ..wanted.clone() })
    }
}
