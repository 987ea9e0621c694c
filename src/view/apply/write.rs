//! Writes a set of captured changes, in an order that works and that deletes last.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use crate::change::{Change, Node};
use crate::view::files::{Tree, disk};
use crate::workspace::Location;

/// The first error for each path.
pub type Failures = BTreeMap<PathBuf, io::Error>;

pub struct Writer<'a> {
    tree: &'a Tree,
    /// Each folder before what is in it.
    changes: Vec<&'a Change>,
    failures: Failures,
}

/// One change's failure stops no other. A folder that has come to hold other things stays.
pub fn write_all(tree: &Tree, changes: &[Change]) -> Failures {
    let mut writer = Writer::new(tree, changes);
    writer.create();
    writer.finish();
    writer.into_failures()
}

/// For taking changes back. Deleting comes last, so on a full disk what failed before that is tried again.
pub fn write_all_making_room(tree: &Tree, changes: &[Change]) -> Failures {
    let mut failures = write_all(tree, changes);
    let mut tried = changes.len();
    while failures.len() < tried && failures.values().any(|error| error.kind() == io::ErrorKind::StorageFull) {
        let failed = changes.iter().filter(|change| failures.contains_key(&change.path));
        let again: Vec<_> = failed.map(|change| from_now(tree, change)).collect();
        tried = again.len();
        failures = write_all(tree, &again);
    }
    failures
}

/// What was in its way may be gone already, as after a try that failed.
pub fn from_now(tree: &Tree, change: &Change) -> Change {
    let before = if tree.workspace().has_entry(&change.path) { change.before.clone() } else { Node::Absent };
    Change { before, ..change.clone() }
}

impl<'a> Writer<'a> {
    pub fn new(tree: &'a Tree, changes: &'a [Change]) -> Self {
        let mut changes: Vec<_> = changes.iter().collect();
        changes.sort_by_key(|change| &change.path);
        Self { tree, changes, failures: Failures::new() }
    }

    /// Writes all that is new. It removes only what stands in the way of that.
    pub fn create(&mut self) {
        let in_the_way = self.in_the_way();
        for change in self.changes.clone().into_iter().rev() {
            if in_the_way.contains(change.path.as_path()) {
                self.attempt(change, remove);
            }
        }
        for change in self.changes.clone() {
            self.attempt(change, create);
        }
    }

    /// Deletes what is to go, and then gives the folders their modes, which may forbid filling them.
    pub fn finish(&mut self) {
        let removed = self.in_the_way();
        for change in self.changes.clone().into_iter().rev() {
            if change.after.is_absent() && !change.before.is_absent() && !removed.contains(change.path.as_path()) {
                self.attempt(change, remove);
            }
        }
        for change in self.changes.clone().into_iter().rev() {
            self.attempt(change, finish_folder);
        }
    }

    pub fn has_failed(&self) -> bool {
        !self.failures.is_empty()
    }

    pub fn into_failures(self) -> Failures {
        self.failures
    }

    fn attempt(&mut self, change: &Change, step: fn(&Location, &Change) -> io::Result<()>) {
        if let Err(error) = step(&self.tree.locate(&change.path), change) {
            self.failures.entry(change.path.clone()).or_insert(error);
        }
    }

    /// A folder that becomes a file or the reverse, with all that is in it; and, because some file
    /// systems ignore case, an old name that differs from a new one only in that.
    fn in_the_way(&self) -> HashSet<&'a Path> {
        let folded = |path: &Path| path.as_os_str().to_ascii_lowercase();
        let added = self.changes.iter().filter(|change| change.before.is_absent());
        let new_names: HashSet<_> = added.map(|change| folded(&change.path)).collect();
        let mut found = HashSet::new();
        for change in self.changes.iter().filter(|change| !change.before.is_absent()) {
            let is_in_the_way = if change.after.is_absent() {
                change.path.parent().is_some_and(|parent| found.contains(parent))
                    || new_names.contains(&folded(&change.path))
            } else {
                change.before.is_folder() != change.after.is_folder()
            };
            if is_in_the_way {
                found.insert(change.path.as_path());
            }
        }
        found
    }
}

fn remove(location: &Location, change: &Change) -> io::Result<()> {
    match disk::remove(location, change.before.is_folder()) {
        Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty && change.after.is_absent() => Ok(()),
        result => result,
    }
}

fn create(location: &Location, Change { before, after, apart, .. }: &Change) -> io::Result<()> {
    match (before, after) {
        (Node::File { content: old, .. }, Node::File { mode, content }) if old == content && !apart => {
            disk::set_mode(location, *mode)
        }
        (_, Node::File { mode, content }) => disk::write_file(location, *mode, content, *apart),
        (_, Node::Link { target }) => disk::write_link(location, target),
        (_, Node::Folder { .. }) if !disk::read(location)?.is_folder() => disk::make_folder(location),
        (_, Node::NotCaptured) => Err(io::Error::other("no copy of it is held")),
        _ => Ok(()),
    }
}

pub fn finish_folder(location: &Location, change: &Change) -> io::Result<()> {
    if let Node::Folder { mode } = change.after { disk::set_mode(location, mode) } else { Ok(()) }
}
