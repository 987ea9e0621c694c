//! Folders that go away with their owner, or after it if it was killed.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::config::Dirs;

/// A younger folder may be that of a session which has not locked it yet.
const LEAST_AGE: Duration = Duration::from_secs(10);

pub struct Scratch {
    path: PathBuf,
    children_made: AtomicU64,
    /// A session's folder is locked, which tells other sessions that its owner lives.
    _lock: Option<File>,
    _parent: Option<Arc<Scratch>>,
}

impl Scratch {
    /// Also clears away what killed sessions have left in `parent`.
    pub fn for_session(parent: &Path) -> io::Result<Arc<Self>> {
        for entry in parent.read_dir().into_iter().flatten().flatten() {
            let path = entry.path();
            if is_abandoned(&path) {
                // Without a thread to spare, it is left for the next session.
                let _ = crate::threads::spawn(move || remove_tree(&path));
            }
        }
        let path = parent.join(format!("{:08x}", fastrand::u32(..)));
        let made = Dirs::create_private(&path);
        made.map_err(|error| io::Error::other(format!("cannot make {}: {error}", path.display())))?;
        let lock = File::open(&path)?;
        lock.lock()?;
        Ok(Arc::new(Self { path, children_made: AtomicU64::new(0), _lock: Some(lock), _parent: None }))
    }

    /// A folder in this one, which it keeps alive. Its name is short, because a socket's path has to be.
    pub fn child(self: &Arc<Self>) -> io::Result<Arc<Self>> {
        let number = self.children_made.fetch_add(1, Ordering::Relaxed);
        let path = self.path.join(number.to_string());
        Dirs::create_private(&path)?;
        Ok(Arc::new(Self { path, children_made: AtomicU64::new(0), _lock: None, _parent: Some(self.clone()) }))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

fn is_abandoned(folder: &Path) -> bool {
    let modified = folder.symlink_metadata().and_then(|found| found.modified());
    let is_old = modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > LEAST_AGE));
    is_old && File::open(folder).is_ok_and(|opened| opened.try_lock().is_ok())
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
