//! Keeps the stores of all projects together within their quota.

use std::fs::{self, DirEntry, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::journal::Entry;

/// Stands where a store was removed, so that a revert can say why it lacks those changes.
const REMOVED: &str = "changes.removed";
/// The copy of the tree, which lasts as long as the session is open or a command is unrecorded.
pub const BASELINE: &str = "baseline.log";
/// The folder for further names of the git packs on which that copy relies.
pub const PINNED_PACKS: &str = "packs";
/// The folder for what a revert has replaced, and could not store.
pub const KEPT: &str = "kept";

/// The most that the copy of the tree may take.
pub fn baseline_share(quota: u64) -> u64 {
    quota / 4
}

pub fn was_removed(session: &Path) -> bool {
    session.join(REMOVED).exists()
}

/// Whether a session with this journal must have a record.
pub fn tells_of_change(journal: &[Entry]) -> bool {
    journal
        .iter()
        .any(|entry| matches!(entry, Entry::End(end) if !end.report.changed.is_empty() && end.report.draft.is_none()))
}

pub fn mark_removed(session: &Path) {
    let _ = File::create(session.join(REMOVED));
}

fn entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    folder.read_dir().into_iter().flatten().flatten()
}

struct Store {
    session: PathBuf,
    files: Vec<PathBuf>,
    size: u64,
    last_written: SystemTime,
}

impl Store {
    fn of(session: PathBuf) -> Option<Self> {
        let logs = entries(&session).filter(|file| file.path().extension().is_some_and(|ending| ending == "log"));
        let files: Vec<_> = logs.chain(entries(&session.join(KEPT))).map(|file| file.path()).collect();
        let found: Vec<_> = files.iter().filter_map(|file| file.symlink_metadata().ok()).collect();
        let last_written = found.iter().filter_map(|metadata| metadata.modified().ok()).max()?;
        Some(Self { size: found.iter().map(fs::Metadata::len).sum(), session, files, last_written })
    }

    /// Unless a Belay has it open.
    fn remove(&self) {
        let Some(_lock) = File::open(&self.session).ok().filter(|lock| lock.try_lock().is_ok()) else { return };
        mark_removed(&self.session);
        for file in &self.files {
            let _ = fs::remove_file(file);
        }
        let _ = fs::remove_dir_all(self.session.join(PINNED_PACKS));
    }
}

/// Removes the stores of the oldest sessions that nobody has open. Their conversations stay.
pub fn enforce(projects: &Path, quota: u64) {
    let sessions = entries(projects).flat_map(|project| entries(&project.path()));
    let mut stores: Vec<_> = sessions.filter_map(|session| Store::of(session.path())).collect();
    stores.sort_by_key(|store| std::cmp::Reverse(store.last_written));
    let mut used = 0;
    for (rank, store) in stores.iter().enumerate() {
        used += store.size;
        if used > quota && rank > 0 {
            store.remove();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    #[test]
    fn the_oldest_stores_go_unless_they_are_open() {
        let scratch = tempfile::tempdir().unwrap();
        let store = |session: u64| scratch.path().join(format!("project/{session}/changes.log"));
        for session in 0..4 {
            std::fs::create_dir_all(store(session).parent().unwrap()).unwrap();
            let file = File::create(store(session)).unwrap();
            file.set_len(100).and_then(|()| file.set_modified(UNIX_EPOCH + Duration::from_secs(session))).unwrap();
        }
        let open = File::open(store(0).parent().unwrap()).unwrap();
        open.lock().unwrap();
        enforce(scratch.path(), 250);
        assert_eq!([0, 1, 2, 3].map(|session| store(session).exists()), [true, false, true, true]);
    }
}
