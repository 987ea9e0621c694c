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
    /// It takes a file of the same size where tools fill a cache with large ones, or the original may only be edited.
    pub fn may_hold(&self, original: &Change, real: &Tree) -> bool {
        let Some(original_size) = size_of_original(original, real) else { return false };
        let is_cache = || ignored::is_cache(&real.path(&self.name)) || ignored::is_cache(&self.upper);
        let may_be_packed = original.after.is_captured() && ignored::may_be_work(&original.path) && !is_cache();
        has_file(&self.upper, &|size| may_be_packed || size == original_size)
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

/// Of a large file of the user's that the change deletes or replaces.
fn size_of_original(change: &Change, real: &Tree) -> Option<u64> {
    (!change.before.is_captured()).then(|| size_of(&real.path(&change.path)))?
}

fn size_of(file: &Path) -> Option<u64> {
    file.symlink_metadata().ok().filter(|found| found.is_file()).map(|found| found.len())
}

/// What a revert was refused, but can have all the same, because the user's own is still below.
/// It is taken off the list of what was refused.
pub fn take_uncoverable(
    touched: &Touched,
    draft: &Tree,
    real: &Tree,
    record: &Record,
    reverted: &mut Reverted,
) -> Vec<Change> {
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

    let own_size = |change: &Change| size_of(&draft.path(&change.path)).filter(|_| !change.after.is_captured());
    let set_aside = reverted.set_aside.iter().filter_map(|(_, place)| size_of(place));
    let mut sizes: Vec<_> = uncovered.iter().filter_map(own_size).chain(set_aside).collect();
    let mut others: Vec<_> = touched.changed().map(|(name, entry)| entry.change(name)).collect();
    others.retain(|other| !other.before.is_captured() && uncovered.iter().all(|change| change.path != other.path));
    // Below a folder that has become a file, nothing can come back.
    others.retain(|other| other.path.ancestors().skip(1).all(|folder| size_of(&draft.path(folder)).is_none()));
    // An original that comes back may take the place of another that was moved there.
    while let Some(gone) = sizes.pop() {
        let may_be_original = |other: &mut Change| {
            size_of_original(other, real).is_some_and(|size| other.after.is_captured() || size == gone)
        };
        for original in others.extract_if(.., may_be_original) {
            sizes.extend(own_size(&original));
            uncovered.push(original);
        }
    }
    uncovered.iter().map(Change::inverse).collect()
}
