//! Finds the moves among recorded changes, so that a revert does not take back only their second half.

use std::collections::{HashMap, VecDeque};
use std::path::Path;

use crate::view::store::{Cause, Record};

/// For each file that calls have moved, all the names that it has had before.
pub fn earlier_names(record: &Record) -> HashMap<&Path, Vec<&Path>> {
    let mut earlier: HashMap<_, Vec<_>> = HashMap::new();
    for step in record.steps().iter().filter(|step| matches!(step.cause(), Cause::Call { .. })) {
        // Files that are alike are paired in the order of their names.
        let mut changes: Vec<_> = step.changes().iter().collect();
        changes.sort_by_key(|change| &change.path);
        let mut deleted: HashMap<_, VecDeque<_>> = HashMap::new();
        for change in changes.iter().filter(|change| change.after.is_absent()) {
            if let Some(old) = change.before.content().filter(|old| old.size() > 0) {
                deleted.entry(old.id()).or_default().push_back(change.path.as_path());
            }
        }
        for change in changes {
            let alike = change.after.content().and_then(|new| deleted.get_mut(&new.id()));
            let Some(from) = alike.and_then(VecDeque::pop_front) else { continue };
            let mut names = earlier.get(from).cloned().unwrap_or_default();
            names.push(from);
            names.retain(|name| *name != change.path);
            earlier.insert(change.path.as_path(), names);
        }
    }
    earlier
}
