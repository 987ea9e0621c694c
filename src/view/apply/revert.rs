//! Takes changes back by a three-way merge, as a recorded step that can itself be undone.

use std::path::{Path, PathBuf};

use super::write;
use crate::change::merge::merge;
use crate::change::{self, Change};
use crate::protocol::{Extent, Notice, Revert};
use crate::text;
use crate::view::files::Tree;
use crate::view::store::{Cause, Keeping, Record};

#[derive(Debug, Default)]
pub struct Reverted {
    pub restored: Vec<Change>,
    /// Each path that was left alone, and why.
    pub refused: Vec<(PathBuf, String)>,
    pub is_undo: bool,
}

impl Reverted {
    fn names(&self) -> Vec<String> {
        change::listed(&self.restored).iter().map(Change::name).collect()
    }

    pub fn for_model(&self) -> Option<String> {
        let words =
            "The user reverted changes, or undid a revert, in these files; read them again before relying on them";
        (!self.restored.is_empty()).then(|| format!("{words}: {}.", text::list_some(self.names(), 20)))
    }

    pub fn notices(&self) -> Vec<Notice> {
        let mut notices = Vec::new();
        if !self.restored.is_empty() {
            notices.push(Notice::Reverted { names: self.names(), is_undo: self.is_undo });
        }
        for change in change::listed(&self.restored).iter().filter(|change| change.uncertain) {
            notices.push(Notice::RevertedUncertain(change.name()));
        }
        for (path, why) in &self.refused {
            notices.push(Notice::LeftAlone { name: path.display().to_string(), why: why.clone() });
        }
        if notices.is_empty() {
            notices.push(Notice::NothingToTakeBack);
        }
        notices
    }
}

pub fn revert(record: &mut Record, tree: &Tree, Revert { scope, extent }: &Revert) -> Reverted {
    let net = record.net(scope);
    let mut refused = Vec::new();
    let mut wanted: Vec<_> = net.changes().iter().map(Change::inverse).collect();
    match extent {
        Extent::Everything => {}
        Extent::Paths(paths) => {
            for path in paths {
                if !wanted.iter().any(|change| change.path.starts_with(path)) {
                    refused.push((path.clone(), "no change to it is recorded".into()));
                }
            }
            wanted.retain(|change| paths.iter().any(|path| goes_with(change, path)));
        }
        Extent::Hunk(hunk) => match hunk.reversal() {
            Ok(reversal) => wanted = vec![reversal],
            Err(error) => {
                return Reverted { refused: vec![(hunk.path().into(), error.to_string())], ..Reverted::default() };
            }
        },
    }
    for change in wanted.extract_if(.., |change| net.is_entangled(&change.path)) {
        let why = "conflict: you edited the same lines between two calls; revert one call at a time";
        refused.push((change.path, why.into()));
    }
    if matches!(extent, Extent::Everything) {
        for change in take_last_copies(&mut wanted) {
            let why = "it may be all that is left of a file that cannot be restored; revert it by name to remove it";
            refused.push((change.path, why.into()));
        }
    }
    let mut reverted = restore(record, tree, Cause::Revert(scope.clone()), &wanted, Keeping::Everything);
    reverted.refused.append(&mut refused);
    reverted
}

/// What is under the path, and the folders that came or went with it.
fn goes_with(change: &Change, path: &Path) -> bool {
    let came_or_went = change.is_folder_only() && change.status() != change::Status::Modified;
    change.path.starts_with(path) || (came_or_went && path.starts_with(&change.path))
}

/// After `gzip data.csv` on a file of which no copy is held, `data.csv.gz` is the only copy, so it stays.
fn take_last_copies(wanted: &mut Vec<Change>) -> Vec<Change> {
    let is_lost = |change: &&Change| change.before.is_absent() && !change.after.is_captured();
    let lost: Vec<_> = wanted.iter().filter(is_lost).map(|change| change.path.clone()).collect();
    let may_be_last_copy = |change: &mut Change| {
        let is_namesake = lost.iter().any(|path| path.file_prefix() == change.path.file_prefix());
        change.after.is_absent() && change.uncertain && is_namesake
    };
    wanted.extract_if(.., may_be_last_copy).collect()
}

/// Reverses the newest revert that has not been undone.
pub fn undo_revert(record: &mut Record, tree: &Tree) -> Reverted {
    let Some((number, step)) = record.last_revert() else { return Reverted::default() };
    let wanted: Vec<_> = step.changes().iter().map(|change| Change { uncertain: false, ..change.inverse() }).collect();
    Reverted { is_undo: true, ..restore(record, tree, Cause::Undo(number), &wanted, Keeping::Everything) }
}

/// Carries each wanted change over to the path as it is now. One that conflicts stops no other.
pub fn restore(record: &mut Record, tree: &Tree, cause: Cause, wanted: &[Change], keeping: Keeping) -> Reverted {
    let mut reverted = Reverted::default();
    let mut plan = Vec::new();
    for change in wanted {
        match carry_over(tree, change) {
            Ok(merged) => plan.extend(merged),
            Err(why) => reverted.refused.push((change.path.clone(), why)),
        }
    }
    let plan = tree.with_parents(plan);
    if plan.is_empty() {
        return reverted;
    }
    let step = match record.begin(cause, &plan, keeping) {
        Err(error) if keeping == Keeping::Everything => {
            let why = format!("what it holds now could not be kept first: {error}");
            reverted.refused.extend(plan.into_iter().map(|change| (change.path, why.clone())));
            return reverted;
        }
        step => step.ok(),
    };
    let failures = write::write_all(tree, &plan);
    reverted.refused.extend(failures.into_iter().map(|(path, error)| (path, error.to_string())));
    reverted.restored = plan.into_iter().filter(|change| !tree.holds(&change.path, &change.before)).collect();
    if let Some(step) = step {
        let restored: std::collections::HashSet<_> = reverted.restored.iter().map(|change| &change.path).collect();
        let _ = record.settle(step, |change| !restored.contains(&change.path));
    }
    reverted
}

/// `None` where the path is as wanted already.
fn carry_over(tree: &Tree, wanted: &Change) -> Result<Option<Change>, String> {
    let current = tree.read(&wanted.path);
    if current.as_ref().is_ok_and(|current| *current == wanted.after && current.is_captured()) {
        return Ok(None);
    }
    if !wanted.is_revertible() {
        return Err("it cannot be reverted: no copy of it is held".into());
    }
    let current = current.map_err(|error| error.to_string())?;
    // A crash between removing a file and making the folder that replaces it leaves neither.
    if current.is_absent() && !wanted.before.is_absent() && wanted.before.is_folder() != wanted.after.is_folder() {
        return Ok(Some(Change { before: current, ..wanted.clone() }));
    }
    let merged = merge(&wanted.before, &wanted.after, &current).ok_or("conflict: it has been changed there since")?;
    Ok((merged != current).then(|| Change { before: current, after: merged, ..wanted.clone() }))
}
