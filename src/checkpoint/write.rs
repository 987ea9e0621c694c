//! Writes a set of changes to the disk, in an order that works.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use crate::change::{Change, Node};
use crate::workspace::disk;

/// Returns what could not be written. A folder that has come to hold other things stays.
pub fn write_all(root: &Path, changes: &[Change]) -> Vec<(PathBuf, io::Error)> {
    let mut changes: Vec<_> = changes.iter().collect();
    changes.sort_by_key(|change| &change.path);
    let mut failures = Vec::new();
    let mut attempt = |change: &Change, step: fn(&Path, &Change) -> io::Result<()>| {
        if let Err(error) = step(&root.join(&change.path), change) {
            failures.push((change.path.clone(), error));
        }
    };
    changes.iter().rev().for_each(|change| attempt(change, clear));
    changes.iter().for_each(|change| attempt(change, create));
    // Last, because a folder's own mode may forbid filling it.
    changes.iter().rev().for_each(|change| attempt(change, finish_folder));
    let mut seen = HashSet::new();
    failures.retain(|(path, _)| seen.insert(path.clone()));
    failures
}

fn clear(path: &Path, Change { before, after, .. }: &Change) -> io::Result<()> {
    if before.is_absent() || !(after.is_absent() || before.is_folder() != after.is_folder()) {
        return Ok(());
    }
    match disk::remove(path, before.is_folder()) {
        Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty && after.is_absent() => Ok(()),
        result => result,
    }
}

fn create(path: &Path, Change { before, after, apart, .. }: &Change) -> io::Result<()> {
    match (before, after) {
        (Node::File { content: old, .. }, Node::File { mode, content }) if old == content && !apart => {
            disk::set_mode(path, *mode)
        }
        (_, Node::File { mode, content }) => disk::write_file(path, *mode, content, *apart),
        (_, Node::Link { target }) => disk::write_link(path, target),
        (_, Node::Folder { .. }) if !disk::read(path)?.is_folder() => disk::make_folder(path),
        (_, Node::NotCaptured) => Err(io::Error::other("no copy of it is held")),
        _ => Ok(()),
    }
}

pub fn finish_folder(path: &Path, change: &Change) -> io::Result<()> {
    if let Node::Folder { mode } = change.after { disk::set_mode(path, mode) } else { Ok(()) }
}

/// Adds the missing folders that the changes need, so that they are recorded and reverted too.
pub fn with_parents(root: &Path, mut changes: Vec<Change>) -> Vec<Change> {
    let mut planned: HashSet<_> = changes.iter().map(|change| change.path.clone()).collect();
    let mut parents = Vec::new();
    for change in changes.iter().filter(|change| !change.after.is_absent()) {
        for folder in change.path.ancestors().skip(1) {
            if !planned.insert(folder.into()) || root.join(folder).symlink_metadata().is_ok() {
                break;
            }
            parents.push(Change::new(folder, Node::Absent, disk::new_folder()));
        }
    }
    changes.append(&mut parents);
    changes
}
