//! The temporary folder of a view's commands, for the file tools. It goes with the session, so nothing in it is recorded.

use std::io;
use std::path::Path;

use super::apply::write_all;
use super::files::Tree;
use crate::change::Change;

/// Nothing is written if a command has changed one of the files since the changes were planned.
pub fn write_unrecorded(tree: &Tree, changes: &[Change]) -> io::Result<()> {
    let failure = |name: &Path, why: String| io::Error::other(format!("{} {why}", name.display()));
    // Another call of the same reply may have made the same folder.
    let mut files = changes.iter().filter(|change| !change.after.is_folder());
    if let Some(moved) = files.find(|change| change.before.is_captured() && !tree.holds(&change.path, &change.before)) {
        return Err(failure(&moved.path, "has changed meanwhile".into()));
    }
    match write_all(tree, changes).pop_first() {
        Some((name, error)) => Err(failure(&name, format!("cannot be written: {error}"))),
        None => Ok(()),
    }
}
