//! Keeps the move of a file that is too large to capture from becoming its deletion.
//!
//! Nothing is known of such a file's content, so any new one may be one that the draft has removed.

use std::path::{Path, PathBuf};

use super::touched::Touched;
use crate::change::Change;
use crate::view::apply::Reverted;
use crate::view::files::{Tree, ignored, upper};
use crate::view::store::Record;

/// Something of the draft's that applying would not carry over.
pub struct LeftBehind {
    /// Of the file, or of the build folder that holds it.
    pub name: PathBuf,
    pub upper: PathBuf,
}

impl LeftBehind {
    /// Tools fill a cache with large files, so there it takes one of the same size.
    pub fn may_hold(&self, original: &Path, real: &Tree) -> bool {
        let Ok(found) = real.metadata(original) else { return false };
        let is_cache = ignored::is_cache(&real.path(&self.name)) || ignored::is_cache(&self.upper);
        let may_be_packed = !is_cache && ignored::may_be_work(original);
        has_file(&self.upper, &|size| may_be_packed || size == found.len())
    }
}

fn has_file(path: &Path, fits: &dyn Fn(u64) -> bool) -> bool {
    match upper::entry(path) {
        Some(found) if found.is_dir() => {
            upper::names_in(path).unwrap_or_default().iter().any(|name| has_file(&path.join(name), fits))
        }
        Some(found) => fits(found.len()),
        None => false,
    }
}

/// Whether it deletes a large file of the user's, or puts something small in its place.
pub fn removes_original(change: &Change, real: &Tree) -> bool {
    let is_file = || real.metadata(&change.path).is_ok_and(|found| found.is_file());
    !change.before.is_captured() && change.after.is_captured() && is_file()
}

/// What a revert was refused, but can have all the same, because the user's own is still below.
/// It is taken off the list of what was refused.
pub fn take_uncoverable(touched: &Touched, real: &Tree, record: &Record, reverted: &mut Reverted) -> Vec<Change> {
    let has_original = |name: &Path| touched.entries.get(name).is_some_and(|entry| !entry.base.is_captured());
    let has_large = |name: &Path| touched.entries.get(name).is_some_and(|entry| !entry.now.is_captured());
    let was_large = |name: &Path| {
        let mut changes = record.steps().iter().flat_map(|step| step.changes());
        changes.any(|change| change.path == name && !change.after.is_captured())
    };
    // The old end of a move within the draft cannot come back, so its new end has to stay.
    let is_lost = |name: &Path| !has_original(name) && !has_large(name) && was_large(name);
    let keeps_large = reverted.refused.iter().any(|(name, _)| is_lost(name));
    let can_go = |name: &Path| if has_large(name) { !keeps_large } else { has_original(name) };
    let uncovered = reverted.refused.extract_if(.., |(name, _)| can_go(name));
    let mut uncovered: Vec<_> = uncovered.map(|(name, _)| touched.entries[&name].change(&name)).collect();

    let removes_large = uncovered.iter().any(|change| !change.after.is_captured())
        || reverted.restored.iter().any(|change| !change.before.is_captured());
    if removes_large {
        uncovered.retain(|change| !removes_original(change, real));
        let changes = touched.changed().map(|(name, entry)| entry.change(name));
        uncovered.extend(changes.filter(|change| removes_original(change, real)));
    }
    uncovered.iter().map(Change::inverse).collect()
}
