//! Opens a session's record, and completes whatever a crash cut short.

use std::io;
use std::path::Path;

use super::{staging, transaction, write};
use crate::change::{Change, Node};
use crate::view::draft::DraftFolder;
use crate::view::files::{Tree, disk};
use crate::view::store::Record;
use crate::view::track::Tracker;

/// The caller holds the session's lock.
pub fn open_record(tree: &Tree, folder: &Path, quota: u64) -> io::Result<Record> {
    let (mut record, unsettled) = Record::open(folder, quota)?;
    match DraftFolder::being_applied(folder) {
        Some((draft, applying)) if applying.is_done || record.has_call(&applying.id) => {
            staging::discard_all(tree, folder);
            draft.finish_applying(applying.is_whole);
        }
        // A draft or a fork is applied whole or not at all, and it is still there.
        Some((draft, _)) => {
            draft.withdraw_links(tree);
            if let Some(step) = &unsettled {
                transaction::give_up(tree, step.changes());
            }
            staging::recover(tree, folder);
            draft.give_up_applying();
        }
        None => staging::recover(tree, folder),
    }
    if let Some(step) = unsettled {
        for change in step.changes() {
            tidy(tree, change);
        }
        record.settle(step, |change| is_untouched(tree, change))?;
    }
    Tracker::recover(tree.clone(), folder, quota, &mut record)?;
    Ok(record)
}

fn tidy(tree: &Tree, change: &Change) {
    let location = tree.locate(&change.path);
    if let Some(content) = change.after.content() {
        disk::discard_temporary(&location, content);
    }
    // A new folder gets its mode last.
    if !change.before.is_folder() && tree.holds(&change.path, &disk::UNFINISHED_FOLDER) {
        let _ = write::finish_folder(&location, change);
    }
}

fn is_untouched(tree: &Tree, change: &Change) -> bool {
    match (&change.before, &change.after) {
        (Node::NotCaptured, Node::Absent) => tree.workspace().has_entry(&change.path),
        (before, _) => tree.holds(&change.path, before),
    }
}
