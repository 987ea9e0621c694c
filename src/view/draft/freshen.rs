//! Keeps a build in a draft from taking the user's output for its own.
//!
//! What the user builds shows through the overlay. It was made without the draft's edits, but is newer than they are,
//! so Cargo or make would compile nothing. The edited files then get the present time.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::fs::DirEntry;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::output::Output;
use super::touched::Touched;
use crate::change::Node;
use crate::view::files::{Tree, ignored};
use crate::view::track::controls::changed_at;

/// Of each folder that is looked into. A build writes near the top of its folder too, so no more is needed.
const MOST_ENTRIES: usize = 1000;

pub struct Freshener<'a> {
    pub draft: &'a Tree,
    pub real: &'a Tree,
    pub touched: &'a Touched,
    pub output: &'a mut Output,
    /// What programs have written in the draft. Made newer, their output would hide a save of the user's.
    pub generated: &'a HashSet<PathBuf>,
}

impl Freshener<'_> {
    pub fn freshen(&mut self) {
        let mut edits = Vec::new();
        for (name, entry) in self.touched.changed() {
            if matches!(entry.now, Node::File { .. }) && self.is_edit(name) {
                edits.extend(self.draft.metadata(name).ok().map(|found| (name, found)));
            }
        }
        let Some(oldest) = edits.iter().map(|(_, found)| changed_at(found)).min() else { return };
        // A time in the future would have everything compiled again and again.
        let since = oldest..SystemTime::now();
        let folders: BTreeSet<_> = edits.iter().flat_map(|(name, _)| name.ancestors().skip(1)).collect();
        let workspace = self.real.workspace();
        let mut folders = folders.into_iter().filter(|folder| workspace.contains(&workspace.absolute(folder)));
        if folders.any(|folder| self.has_output_in(folder, &since)) {
            // In their order, since one may have been generated from another.
            edits.sort_by_key(|(_, found)| found.modified().ok());
            for (name, _) in edits {
                let _ = self.draft.open(name).and_then(|file| file.set_modified(SystemTime::now()));
            }
        }
    }

    fn is_edit(&mut self, name: &Path) -> bool {
        !self.touched.is_under_bulk(name)
            && (!self.generated.contains(name) && !ignored::has_output_ending(name) || self.is_source(name))
    }

    fn is_source(&mut self, name: &Path) -> bool {
        ignored::has_source_ending(name) || self.output.is_tracked(name, false)
    }

    /// Among the user's files in a folder of sources, or in the folders there that a build has written in.
    fn has_output_in(&mut self, folder: &Path, since: &Range<SystemTime>) -> bool {
        entries_of(&self.real.path(folder)).take(MOST_ENTRIES).any(|entry| {
            let name = folder.join(entry.file_name());
            let is_new = is_written(&entry, since);
            if !is_folder(&entry) {
                return is_new && !is_scratch(&name) && !self.is_source(&name);
            }
            if name.ends_with(".git") || ignored::has_package_name(&name) {
                return false;
            }
            if ignored::has_build_name(&name) {
                return is_new || has_anything_new(&entry.path(), since);
            }
            is_new && self.has_output_in(&name, since)
        })
    }
}

/// What a running server or an editor writes all the time.
fn is_scratch(name: &Path) -> bool {
    name.extension().is_some_and(|ending| ending == "log" || ending == "swp")
}

fn has_anything_new(folder: &Path, since: &Range<SystemTime>) -> bool {
    let mut pending = VecDeque::from([folder.to_owned()]);
    let mut left = MOST_ENTRIES;
    while let Some(folder) = pending.pop_front().filter(|_| left > 0) {
        for entry in entries_of(&folder).take(left) {
            if is_written(&entry, since) {
                return true;
            }
            pending.extend(is_folder(&entry).then(|| entry.path()));
            left -= 1;
        }
    }
    false
}

fn entries_of(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    folder.read_dir().into_iter().flatten().flatten()
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_ok_and(|kind| kind.is_dir())
}

fn is_written(entry: &DirEntry, since: &Range<SystemTime>) -> bool {
    entry.metadata().and_then(|found| found.modified()).is_ok_and(|time| since.start < time && time <= since.end)
}
