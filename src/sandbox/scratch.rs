//! Folders that go away with their owner, or after it if it was killed.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::config::Dirs;

pub struct Scratch {
    pub path: PathBuf,
    _lock: Option<File>,
}

impl Scratch {
    /// Holds the session's `/tmp` and private caches.
    pub fn for_session(parent: &Path) -> io::Result<Self> {
        for entry in parent.read_dir().into_iter().flatten().flatten() {
            // A new one may not have been locked yet.
            let is_old = entry
                .metadata()
                .and_then(|found| found.modified())
                .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > Duration::from_secs(10)));
            if is_old && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok()) {
                std::thread::spawn(move || remove_tree(&entry.path()));
            }
        }
        let path = parent.join(format!("{:08x}", fastrand::u32(..)));
        let made = Dirs::create_private(&path.join("tmp"));
        made.map_err(|error| io::Error::other(format!("cannot make {}: {error}", path.display())))?;
        let lock = File::open(&path)?;
        lock.lock()?;
        Ok(Self { path, _lock: Some(lock) })
    }

    pub fn child(&self) -> io::Result<Self> {
        let path = self.path.join(format!("{:016x}", fastrand::u64(..)));
        Dirs::create_private(&path).map(|()| Self { path, _lock: None })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove_tree(&self.path);
    }
}

/// Also removes what a command made read-only.
pub fn remove_tree(path: &Path) {
    if fs::remove_dir_all(path).is_ok() || !path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        return;
    }
    let mut folders = vec![path.to_owned()];
    while let Some(folder) = folders.pop() {
        let _ = fs::set_permissions(&folder, Permissions::from_mode(0o700));
        let entries = folder.read_dir().into_iter().flatten().flatten();
        folders.extend(
            entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()),
        );
    }
    let _ = fs::remove_dir_all(path);
}
