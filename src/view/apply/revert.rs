//! Takes changes back by a three-way merge, as a recorded step that can itself be undone.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::choose::{self, Candidate, Named};
use super::restore::{Resolve, restore};
use super::reverted::Reverted;
use crate::change::merge::merge;
use crate::change::{Certainty, Change, Node};
use crate::protocol::{Extent, Revert};
use crate::view::files::Tree;
use crate::view::store::{Cause, Record, Undoable};

pub fn revert(record: &mut Record, tree: &Tree, Revert { scope, extent }: &Revert) -> Reverted {
    let cause = Cause::Revert(scope.clone());
    let mut candidates = choose::candidates(record, scope);
    let mut refused = Vec::new();
    let mut unattributed = Vec::new();
    let mut lacks_earlier = record.is_incomplete();
    let mut resolve = Resolve::Firm;
    let mut portion = None;
    match extent {
        Extent::Everything => {
            resolve = Resolve::Cautious;
            let others = candidates.extract_if(.., |each| each.change.certainty == Certainty::Unattributed);
            unattributed.extend(others.map(|each| each.change));
            for Candidate { change, .. } in candidates.extract_if(.., |each| each.may_be_last_copy) {
                let why =
                    "it may be all that is left of a file that cannot be restored; revert it by name to remove it";
                refused.push((change.path, why.into()));
            }
        }
        Extent::Paths(paths) => {
            let changed: HashSet<_> = candidates.iter().flat_map(|each| each.change.path.ancestors()).collect();
            let unknown = paths.iter().filter(|path| !changed.contains(path.as_path()));
            refused.extend(unknown.map(|path| (path.clone(), "no change to it is recorded".into())));
            lacks_earlier &= !refused.is_empty();
            let named = Named::new(paths);
            candidates.retain(|each| named.includes(&each.change));
        }
        Extent::Hunk(hunk) => {
            lacks_earlier = false;
            portion = Some(hunk.portion());
            let is_entangled = record.net(scope).is_entangled(hunk.path());
            candidates.clear();
            match hunk.reversal() {
                Ok(reversal) => candidates.push(Candidate {
                    change: reversal.inverse(),
                    is_entangled,
                    may_be_last_copy: false,
                    earlier_names: Vec::new(),
                }),
                Err(error) => refused.push((hunk.path().into(), error.to_string())),
            }
        }
    }
    for Candidate { change, .. } in candidates.extract_if(.., |each| each.is_entangled) {
        let why = "conflict: you edited the same lines between two calls; revert one call at a time";
        refused.push((change.path, why.into()));
    }
    refused.extend(take_stranded(&mut candidates, tree));
    let wanted: Vec<_> = candidates.iter().map(|each| each.change.inverse()).collect();
    let mut reverted = restore(record, tree, cause, &wanted, resolve);
    reverted.refused.append(&mut refused);
    Reverted { unattributed, lacks_earlier, portion, ..reverted }
}

/// The moved files that cannot go back, because the user has put something else under the old name.
fn take_stranded(candidates: &mut Vec<Candidate>, tree: &Tree) -> Vec<(PathBuf, String)> {
    let old_names: HashSet<_> = candidates.iter().flat_map(|each| &each.earlier_names).collect();
    let files = candidates.iter().filter(|each| each.change.after.content().is_some());
    let reverted: HashSet<_> = files.map(|each| each.change.path.as_path()).collect();
    let is_taken = |Change { path, before, after, .. }: &&Change| {
        let conflicts = |now: Node| now != *before && merge(after, before, &now).is_none();
        let is_file =
            |folder: &Path| tree.metadata(folder).is_ok_and(|found| found.is_file()) && !reverted.contains(folder);
        let is_blocked = || tree.read(path).is_ok_and(conflicts) || path.ancestors().skip(1).any(is_file);
        old_names.contains(path) && before.content().is_some() && is_blocked()
    };
    let changes = candidates.iter().map(|each| &each.change);
    let taken: HashSet<_> = changes.filter(is_taken).map(|change| change.path.clone()).collect();
    let mut stranded = Vec::new();
    candidates.retain(|each| {
        let Some(name) = each.earlier_names.iter().find(|name| taken.contains(*name)) else { return true };
        stranded
            .push((each.change.path.clone(), format!("it was moved here, and cannot go back to {}", name.display())));
        false
    });
    stranded
}

/// Reverses the newest revert that has not been undone.
pub fn undo_revert(record: &mut Record, tree: &Tree, undoable: Undoable) -> Reverted {
    let Some((number, step)) = record.last_revert(undoable) else {
        return Reverted { lacks_earlier: record.is_incomplete(), ..Reverted::default() };
    };
    let wanted: Vec<_> = step.changes().iter().map(Change::inverse).collect();
    Reverted { is_undo: true, ..restore(record, tree, Cause::Undo(number), &wanted, Resolve::Cautious) }
}
