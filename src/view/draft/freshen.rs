//! Keeps a build in a draft from taking the user's output for its own.
//!
//! What the user builds shows through the overlay. It was made without the draft's edits, but is newer than they are,
//! so Cargo or make would compile nothing. The edited files then get the present time.

use std::collections::{BTreeSet, VecDeque};
use std::fs::DirEntry;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::touched::Touched;
use crate::change::{Change, Node};
use crate::config::text_at;
use crate::policy::is_in;
use crate::view::build_times;
use crate::view::files::{Tree, ignored};
use crate::view::output::Output;
use crate::view::track::controls::changed_at;

/// For each build folder, and for all other folders together. A build writes near the top of its folder too.
const MOST_ENTRIES: usize = 1000;
/// What people, editors and running servers write all the time.
const NO_OUTPUT_ENDINGS: &str = "md log swp pid db db-wal db-shm db-journal sqlite sqlite3 sqlite3-wal sqlite3-shm";

pub struct Freshener<'a> {
    pub draft: &'a Tree,
    pub real: &'a Tree,
    pub touched: &'a Touched,
    pub output: &'a mut Output,
}

impl Freshener<'_> {
    pub fn freshen(&mut self) {
        let mut edits = Vec::new();
        for (name, entry) in self.touched.changed() {
            if self.is_edit(&entry.change(name)) {
                edits.extend(self.draft.metadata(name).ok().map(|found| (name, found)));
            }
        }
        let Some(oldest) = edits.iter().map(|(_, found)| changed_at(found)).min() else { return };
        let workspace = self.real.workspace();
        let mut folders: BTreeSet<_> = edits.iter().flat_map(|(name, _)| name.ancestors().skip(1)).collect();
        folders.retain(|folder| workspace.contains(&workspace.absolute(folder)));
        folders.extend(workspace.tops().map(|top| workspace.name(top)));
        // A time in the future would have everything compiled again and again.
        if self.has_output(&folders, &(oldest..SystemTime::now())) {
            // In their order, since one may have been generated from another.
            edits.sort_by_key(|(_, found)| found.modified().ok());
            for (name, _) in edits {
                build_times::set(self.draft, name, SystemTime::now());
            }
        }
    }

    /// Made newer, the draft's own output would hide a save of the user's.
    fn is_edit(&mut self, change: &Change) -> bool {
        let is_file = matches!(change.after, Node::File { .. }) && !self.touched.is_under_bulk(&change.path);
        is_file && (!change.is_generated || (self.is_source(&change.path) && !self.output.is_built(change)))
    }

    fn is_source(&mut self, name: &Path) -> bool {
        ignored::has_source_ending(name) || self.output.is_tracked(name, false)
    }

    /// All of `starts` are looked into, and then the folders below them that a build may have written in.
    fn has_output(&mut self, starts: &BTreeSet<&Path>, since: &Range<SystemTime>) -> bool {
        if cargo_targets(self.real).any(|folder| has_anything_new(&folder, since)) {
            return true;
        }
        let mut pending: VecDeque<PathBuf> = starts.iter().map(Into::into).collect();
        let mut left = MOST_ENTRIES;
        while let Some(folder) = pending.pop_front() {
            let is_start = starts.contains(&*folder);
            if !is_start && left == 0 {
                break;
            }
            for entry in entries_of(&self.real.path(&folder)).take(if is_start { MOST_ENTRIES } else { left }) {
                left -= usize::from(!is_start);
                let name = folder.join(entry.file_name());
                let is_new = is_written(&entry, since);
                if !is_folder(&entry) {
                    if is_new && !is_in(NO_OUTPUT_ENDINGS, ignored::ending(&name)) && !self.is_source(&name) {
                        return true;
                    }
                } else if name.ends_with(".git") || ignored::has_cache_name(&name) || starts.contains(&*name) {
                    // The tools that keep those caches go by content.
                } else if ignored::has_build_name(&name) || ignored::is_cache(&entry.path()) {
                    if is_new || has_anything_new(&entry.path(), since) {
                        return true;
                    }
                } else if is_new || !self.output.is_tracked(&name, true) {
                    pending.push_back(name);
                }
            }
        }
        false
    }
}

/// Where Cargo is told to build, which may be outside the project.
fn cargo_targets(real: &Tree) -> impl Iterator<Item = PathBuf> {
    let configured = |folder: &Path| {
        let config: toml::Table = text_at(&folder.join(".cargo/config.toml")).ok()?.parse().ok()?;
        Some(folder.join(config.get("build")?.get("target-dir")?.as_str()?))
    };
    let project = real.path(Path::new(""));
    let from_variable = std::env::var_os("CARGO_TARGET_DIR").map(|folder| project.join(folder));
    [from_variable, configured(&project), configured(&real.workspace().home)].into_iter().flatten()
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
