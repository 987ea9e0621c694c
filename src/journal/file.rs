//! The journal of the session that is open.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::OpenOptionsExt;

use parking_lot::Mutex;

use super::entry::{Entry, FORMAT};
use super::folder::{Lock, SessionFolder};
use super::lines;

pub struct Journal {
    session: SessionFolder,
    /// Nothing is made on disk until there is something to keep.
    open: Mutex<Option<Open>>,
}

struct Open {
    file: File,
    _lock: Lock,
}

impl Journal {
    pub fn new(session: SessionFolder) -> Self {
        Self { session, open: Mutex::new(None) }
    }

    /// For a session that exists; `lock` is its lock.
    pub fn reopen(session: SessionFolder, lock: Lock) -> io::Result<Self> {
        let mut file = OpenOptions::new().append(true).open(session.journal())?;
        let whole = session.read(|_| true)?;
        // A line that a crash cut short would run into the next.
        file.set_len(whole)?;
        if whole == 0 {
            lines::write(&mut file, &Entry::Format(FORMAT))?;
        }
        Ok(Self { session, open: Mutex::new(Some(Open { file, _lock: lock })) })
    }

    pub fn session(&self) -> &SessionFolder {
        &self.session
    }

    /// Makes the session on disk, unless it is there.
    pub fn open(&self) -> io::Result<()> {
        self.with_file(|_| Ok(()))
    }

    pub fn append(&self, entry: &Entry) -> io::Result<()> {
        self.with_file(|file| lines::write(file, entry))
    }

    pub fn sync(&self) -> io::Result<()> {
        // Through a handle of its own, so that nobody else waits for the disk.
        self.with_file(|file| file.try_clone())?.sync_data()
    }

    /// What to tell the user when a write has failed.
    pub fn explain(&self, error: &io::Error) -> String {
        let folder = self.session.folder.display();
        format!("Cannot keep the session in {folder}: {error}. Make room there, or set XDG_STATE_HOME.")
    }

    fn with_file<T>(&self, work: impl FnOnce(&mut File) -> io::Result<T>) -> io::Result<T> {
        let mut open = self.open.lock();
        match &mut *open {
            Some(open) => work(&mut open.file),
            None => work(&mut open.insert(self.create()?).file),
        }
    }

    fn create(&self) -> io::Result<Open> {
        let lock = self.session.lock()?.ok_or_else(|| io::Error::other("another Belay has this session open"))?;
        let mut file = OpenOptions::new().append(true).create(true).mode(0o600).open(self.session.journal())?;
        lines::write(&mut file, &Entry::Format(FORMAT))?;
        Ok(Open { file, _lock: lock })
    }
}
