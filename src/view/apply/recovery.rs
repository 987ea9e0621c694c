//! Opens a session's record, and completes whatever a crash cut short.

use std::io;
use std::path::Path;

use super::{staging, transaction, write};
use crate::change::{Change, Node};
use crate::protocol::{CallId, Scope};
use crate::view::draft::DraftFolder;
use crate::view::files::{Tree, disk};
use crate::view::store::{Cause, Record, Step};
use crate::view::track::Tracker;

/// The caller holds the session's lock.
pub fn open_record(tree: &Tree, folder: &Path, quota: u64) -> io::Result<Record> {
    let (mut record, unsettled) = Record::open(folder, quota)?;
    match DraftFolder::being_applied(folder) {
        Some((draft, applying)) if applying.is_done => {
            staging::discard_all(tree, folder);
            draft.finish_applying(applying.is_whole);
        }
        // A draft or a fork is applied whole or not at all, and it is still there.
        Some((draft, applying)) => {
            draft.withdraw_links(tree);
            if let Some(step) = &unsettled {
                transaction::give_up(tree, step.changes());
            }
            staging::recover(tree, folder);
            give_up_recorded(tree, &mut record, applying.id);
            draft.give_up_applying();
        }
        None => staging::recover(tree, folder),
    }
    settle(tree, &mut record, unsettled)?;
    Tracker::recover(tree.clone(), folder, quota, &mut record)?;
    Ok(record)
}

/// For an application that failed, and could not put everything back at the time.
fn give_up_recorded(tree: &Tree, record: &mut Record, id: CallId) {
    let scope = Scope::Call(id);
    let made = record.changes(&scope);
    transaction::give_up(tree, &made);
    let undone = made.iter().filter(|change| is_untouched(tree, change)).map(Change::inverse);
    // It counts even if it has to wait for room.
    let _ = record.observe(Step::new(Cause::Revert(scope), undone.collect()));
}

/// Like `open_record`, for a draft, which keeps no half of a call's change. A delegate's work is then in its patch alone.
pub fn open_draft_record(tree: &Tree, draft: &DraftFolder) -> io::Result<Record> {
    let folder = draft.path();
    let (mut record, mut unsettled) = Record::open(folder, Record::NO_QUOTA)?;
    let call = unsettled.take_if(|step| matches!(step.cause(), Cause::Call { .. }));
    let changes = call.as_ref().map_or(&[][..], Step::changes);
    // A build folder that was made anew is recorded as deleted, so only the swap can tell of it.
    let (written, swapped): (Vec<_>, Vec<_>) = changes.iter().partition(|change| change.before.is_captured());
    let removed: Vec<_> =
        swapped.iter().filter(|change| change.after.is_absent()).map(|change| &*change.path).collect();
    let is_whole =
        !staging::is_cut_short(tree, folder, &removed) && !written.iter().any(|change| is_untouched(tree, change));
    if is_whole {
        staging::discard_all(tree, folder);
        changes.iter().for_each(|change| tidy(tree, change));
    } else {
        transaction::give_up(tree, changes);
        staging::recover_in_draft(tree, folder);
    }
    if let Some(step) = call {
        record.settle(step, |_| !is_whole)?;
    }
    settle(tree, &mut record, unsettled)?;
    Ok(record.of_a_draft(draft.session()))
}

/// Keeps as much of the step as is on the disk.
fn settle(tree: &Tree, record: &mut Record, unsettled: Option<Step>) -> io::Result<()> {
    let Some(step) = unsettled else { return Ok(()) };
    for change in step.changes() {
        tidy(tree, change);
    }
    record.settle(step, |change| is_untouched(tree, change))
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
