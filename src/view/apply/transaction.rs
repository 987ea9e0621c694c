//! Records a set of changes and then makes them: all of them, or none.

use std::io;
use std::path::{Path, PathBuf};

use rustix::io::Errno;

use super::staging::Recovery;
use super::swap::{Bulk, Failure, LeftOut, Swap};
use super::unlock::Unlocked;
use super::write::{self, Writer};
use crate::change::{Change, Node};
use crate::sandbox::FOREIGN_OWNER_ADVICE;
use crate::text;
use crate::view::files::{Tree, disk};
use crate::view::store::{Cause, Keeping, Record, Step};
use crate::workspace::Location;

#[derive(Debug, thiserror::Error)]
pub enum ApplyError {
    /// These paths are no longer as the change expects them.
    #[error("{} changed in the meantime", names(.0))]
    Moved(Vec<PathBuf>),
    #[error("the change could not be recorded first: {0}")]
    Store(io::Error),
    #[error("{} could not be written: {}", name.display(), explained(error))]
    Write {
        name: PathBuf,
        error: io::Error,
        /// What had changed by then, and could not be put back either.
        still_changed: Vec<PathBuf>,
    },
}

fn names(paths: &[PathBuf]) -> String {
    text::list_some(paths.iter().map(|path| path.display()), 5)
}

fn explained(error: &io::Error) -> String {
    match Errno::from_io_error(error) {
        Some(Errno::OVERFLOW) => format!("{error}. {}", FOREIGN_OWNER_ADVICE.trim_end_matches('.')),
        _ => error.to_string(),
    }
}

/// Where changes come from.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// A read-only folder stops them.
    Tool,
    /// They have been made once already, so whatever was read-only has been opened for them.
    Fork {
        /// Called once all are made, and before anything old is deleted.
        on_made: &'a dyn Fn(),
    },
}

/// `bulk` has the new form of each change that is not captured on both sides, and build output.
pub fn apply(
    record: &mut Record,
    tree: &Tree,
    cause: Cause,
    changes: &[Change],
    bulk: &[Bulk],
    source: Source,
) -> Result<(), ApplyError> {
    let mut swaps = Swaps::new(tree, record.folder());
    let prepared = match swaps.stage(bulk) {
        Ok(()) => begin(record, tree, cause, changes),
        Err((name, error)) => Err(ApplyError::Write { name, error, still_changed: Vec::new() }),
    };
    let step = match prepared {
        Ok(step) => step,
        Err(error) => {
            swaps.put_back();
            return Err(error);
        }
    };
    let captured: Vec<_> = changes.iter().filter_map(|change| left_to_write(change, bulk)).collect();
    let unlocked = Unlocked::new(tree, if matches!(source, Source::Fork { .. }) { changes } else { &[] });
    let Err((name, error)) = make(tree, &captured, &mut swaps) else {
        unlocked.lock(changes);
        if let Source::Fork { on_made } = source {
            on_made();
        }
        // Should this line of the record be lost, opening it settles the step from the disk.
        let _ = record.settle(step, |_| false);
        swaps.finish();
        return Ok(());
    };
    swaps.withdraw();
    roll_back(tree, &captured);
    let mut still_changed = swaps.put_back();
    unlocked.lock(&[]);
    let differs = |change: &&Change| change.before.is_captured() && !tree.holds(&change.path, &change.before);
    still_changed.extend(changes.iter().filter(differs).map(|change| change.path.clone()));
    still_changed.sort();
    still_changed.dedup();
    let _ = record.settle(step, |change| still_changed.binary_search(&change.path).is_err());
    Err(ApplyError::Write { name, error, still_changed })
}

/// A true rename keeps hard links, times and files too large to copy; `changes` describes it.
pub fn rename(
    record: &mut Record,
    tree: &Tree,
    cause: Cause,
    from: &Path,
    to: &Path,
    changes: &[Change],
) -> Result<(), ApplyError> {
    let step = begin(record, tree, cause, changes)?;
    let parents: Vec<_> =
        changes.iter().filter(|each| to.starts_with(&each.path) && each.path != to).cloned().collect();
    let renamed = match write::write_all(tree, &parents).pop_first() {
        Some((_, error)) => Err(error),
        None => disk::rename(&tree.locate(from), &tree.locate(to)),
    };
    let Err(error) = renamed else {
        let _ = record.settle(step, |_| false);
        return Ok(());
    };
    roll_back(tree, &parents);
    let _ = record.settle(step, |change| tree.holds(&change.path, &change.before));
    Err(ApplyError::Write { name: to.into(), error, still_changed: Vec::new() })
}

/// Makes a folder of which no record is kept, such as `/tmp`, what an overlay on it showed.
pub fn merge_folder(folder: &Path, upper: &Path) -> io::Result<()> {
    let mut swap = Swap::new(Location::folder(folder), None);
    let merged = swap
        .stage(Path::new(""), Some(upper), &LeftOut::new())
        .and_then(|()| swap.set_aside())
        .and_then(|()| swap.place());
    if merged.is_ok() {
        swap.finish();
    } else {
        swap.withdraw();
        swap.put_back();
    }
    merged.map_err(|(_, error)| error)
}

/// Stores what is there now, and makes sure that it is what the changes expect.
fn begin(record: &mut Record, tree: &Tree, cause: Cause, changes: &[Change]) -> Result<Step, ApplyError> {
    let step = record.begin(cause, changes, Keeping::BothSides).map_err(ApplyError::Store)?;
    // Checked last, to leave the least time in which a save could slip through.
    let has_moved = |change: &&Change| {
        // Another call of the same reply may have made the same folder.
        let is_made = change.after.is_folder() && tree.holds(&change.path, &change.after);
        let is_as_expected = match change.before {
            Node::NotCaptured => tree.workspace().has_entry(&change.path),
            _ => tree.holds(&change.path, &change.before),
        };
        !is_made && !is_as_expected
    };
    let moved: Vec<_> = changes.iter().filter(has_moved).map(|change| change.path.clone()).collect();
    if moved.is_empty() {
        return Ok(step);
    }
    let _ = record.settle(step, |_| true);
    Err(ApplyError::Moved(moved))
}

/// What is left to write once the swap has set the old aside, and before it places the new.
fn left_to_write(change: &Change, bulk: &[Bulk]) -> Option<Change> {
    if change.is_captured() || bulk.iter().all(|each| each.name != change.path) {
        return Some(change.clone());
    }
    let writes = change.after.is_captured() && !change.after.is_absent();
    writes.then(|| Change { before: Node::Absent, ..change.clone() })
}

fn make(tree: &Tree, captured: &[Change], swaps: &mut Swaps) -> Result<(), Failure> {
    swaps.each(Swap::set_aside)?;
    let mut writer = Writer::new(tree, captured);
    writer.create();
    if !writer.has_failed() {
        swaps.each(Swap::place)?;
        writer.finish();
    }
    writer.into_failures().pop_first().map_or(Ok(()), Err)
}

/// After a crash: undoes as much as has been written, but for what a swap has set aside.
pub(super) fn give_up(tree: &Tree, changes: &[Change]) {
    let mut written = Vec::new();
    for change in changes.iter().filter(|change| change.after.is_captured()) {
        if let Some(content) = change.after.content() {
            disk::discard_temporary(&tree.locate(&change.path), content);
        }
        let before = if change.before.is_captured() { change.before.clone() } else { Node::Absent };
        written.push(Change { before, ..change.clone() });
    }
    roll_back(tree, &written);
}

/// Undoes as much of the changes as has been written.
fn roll_back(tree: &Tree, changes: &[Change]) {
    let undoing = |change: &Change| {
        let current = tree.read(&change.path).ok().filter(|current| *current != change.before)?;
        // A new folder may lack its mode, and a file that was to become a folder may be gone.
        let is_ours = current == change.after || current.is_absent() || current == disk::UNFINISHED_FOLDER;
        is_ours.then(|| Change { before: current, after: change.before.clone(), ..change.clone() })
    };
    write::write_all_making_room(tree, &changes.iter().filter_map(undoing).collect::<Vec<_>>());
}

/// One swap for the project and one for each further folder, which may be on another file system.
struct Swaps {
    /// Each with the name of its top.
    swaps: Vec<(PathBuf, Swap)>,
}

impl Swaps {
    fn new(tree: &Tree, session: &Path) -> Self {
        let workspace = tree.workspace();
        let tops = workspace.tops().map(|top| workspace.name(top));
        let swap = |top: &Path| Swap::new(tree.locate(top), Some(Recovery { folder: session.into(), top: top.into() }));
        Self { swaps: tops.map(|top| (top.into(), swap(top))).collect() }
    }

    fn stage(&mut self, bulk: &[Bulk]) -> Result<(), Failure> {
        for Bulk { name, upper, left_out } in bulk {
            // The project's own name is empty, so it comes last.
            let holder =
                self.swaps.iter_mut().rev().find_map(|(top, swap)| Some((name.strip_prefix(&top).ok()?, swap)));
            if let Some((below, swap)) = holder {
                swap.stage(below, upper.as_deref(), left_out).map_err(|(_, error)| (name.clone(), error))?;
            }
        }
        Ok(())
    }

    fn each(&mut self, step: fn(&mut Swap) -> Result<(), Failure>) -> Result<(), Failure> {
        for (top, swap) in &mut self.swaps {
            step(swap).map_err(|(name, error)| (top.join(name), error))?;
        }
        Ok(())
    }

    fn withdraw(&mut self) {
        for (_, swap) in &mut self.swaps {
            swap.withdraw();
        }
    }

    fn put_back(self) -> Vec<PathBuf> {
        let mut changed = Vec::new();
        for (top, swap) in self.swaps {
            changed.extend(swap.put_back().into_iter().map(|name| top.join(name)));
        }
        changed
    }

    fn finish(self) {
        for (_, swap) in self.swaps {
            swap.finish();
        }
    }
}
