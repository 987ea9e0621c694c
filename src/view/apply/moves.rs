//! Finds the moves among recorded changes, so that a revert does not take back only their second half.

use std::collections::HashMap;
use std::path::Path;

use crate::change::Content;
use crate::view::store::{Cause, Record};

/// For each file that calls have moved, all the names that it has had before.
pub fn earlier_names(record: &Record) -> HashMap<&Path, Vec<&Path>> {
    let mut earlier: HashMap<_, Vec<_>> = HashMap::new();
    for step in record.steps().iter().filter(|step| matches!(step.cause(), Cause::Call { .. })) {
        let deleted = step.changes().iter().filter(|change| change.after.is_absent());
        let by_content: HashMap<_, _> = deleted
            .filter_map(|change| Some((change.before.content().filter(|old| old.size() > 0)?.id(), &*change.path)))
            .collect();
        for change in step.changes() {
            let Some(&from) = change.after.content().map(Content::id).and_then(|id| by_content.get(&id)) else {
                continue;
            };
            let mut names = earlier.get(from).cloned().unwrap_or_default();
            names.retain(|name| *name != from);
            names.push(from);
            earlier.insert(change.path.as_path(), names);
        }
    }
    earlier
}
