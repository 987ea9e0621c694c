//! Keeps the stores of all projects together within their quota.

use std::fs::{DirEntry, File};
use std::path::Path;

/// Stands where a store was removed, so that a revert can say why it has nothing.
pub const REMOVED: &str = "changes.removed";

fn entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    folder.read_dir().into_iter().flatten().flatten()
}

/// Removes the stores of the oldest sessions that nobody has open. Their conversations stay.
pub fn enforce(projects: &Path, quota: u64) {
    let mut stores = Vec::new();
    for session in entries(projects).flat_map(|project| entries(&project.path())) {
        let files: Vec<_> = (entries(&session.path()))
            .filter(|file| file.path().extension().is_some_and(|extension| extension == "log"))
            .filter_map(|file| Some((file.metadata().ok()?, file.path())))
            .collect();
        if let Some(newest) = files.iter().filter_map(|(metadata, _)| metadata.modified().ok()).max() {
            stores.push((newest, session.path(), files));
        }
    }
    stores.sort_by_key(|(newest, ..)| std::cmp::Reverse(*newest));
    let mut used = 0;
    for (rank, (_, session, files)) in stores.into_iter().enumerate() {
        used += files.iter().map(|(metadata, _)| metadata.len()).sum::<u64>();
        if used > quota
            && rank > 0
            && let Ok(lock) = File::open(&session)
            && lock.try_lock().is_ok()
        {
            files.iter().for_each(|(_, path)| _ = std::fs::remove_file(path));
            let _ = File::create(session.join(REMOVED));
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
