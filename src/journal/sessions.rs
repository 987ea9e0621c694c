//! A project's sessions on disk: one private folder each, locked by whoever writes it.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail};

use super::{Entry, JOURNAL};
use crate::config::Dirs;

/// The record of changes, beside the journal.
pub const CHANGES: &str = "changes.log";

#[derive(Clone, Debug)]
pub struct Session {
    pub id: String,
    pub folder: PathBuf,
}

/// The right to write a session. The system takes it back when the process ends, however it ends.
pub struct Lock(#[expect(dead_code, reason = "held for its lock")] File);

impl Session {
    /// Nothing is made on disk until there is something to keep.
    pub fn fresh(project_state: &Path) -> Self {
        let id = format!("{:010x}", fastrand::u64(..1 << 40));
        Self { folder: project_state.join(&id), id }
    }

    /// Newest first.
    pub fn all(project_state: &Path) -> Vec<Self> {
        let folders = project_state.read_dir().into_iter().flatten().flatten();
        let sessions =
            folders.map(|entry| Self { id: entry.file_name().to_string_lossy().into(), folder: entry.path() });
        let mut sessions: Vec<_> = sessions.filter(|session| session.last_used().is_some()).collect();
        sessions.sort_by_cached_key(|session| std::cmp::Reverse(session.last_used()));
        sessions
    }

    /// The session whose id starts with `id`, or else the newest.
    pub fn find(project_state: &Path, id: Option<&str>) -> Result<Self> {
        let mut all = Self::all(project_state).into_iter();
        let Some(id) = id else { return all.next().context("this project has no session yet") };
        match all.filter(|session| session.id.starts_with(id)).collect::<Vec<_>>().as_slice() {
            [only] => Ok(only.clone()),
            [] => bail!("this project has no session `{id}`; `belay sessions` lists them"),
            _ => bail!("several sessions start with `{id}`; give more of the id"),
        }
    }

    pub fn entries(&self) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        super::read(self, |entry| {
            entries.push(entry);
            true
        })?;
        Ok(entries)
    }

    /// The first task.
    pub fn title(&self) -> String {
        let mut title = None;
        let read = super::read(self, |entry| {
            if let Entry::Task { text, .. } = entry {
                title = Some(text);
            }
            title.is_none()
        });
        let title = read.map_or_else(|error| format!("({error})"), |_| title.unwrap_or_default());
        crate::text::clip(&title.split_whitespace().take(50).collect::<Vec<_>>().join(" "), 100)
    }

    /// Its id, how long ago it was used, and its title.
    pub fn line(&self) -> String {
        let age = match self.last_used().and_then(|time| time.elapsed().ok()).unwrap_or_default().as_secs() / 60 {
            minutes @ ..60 => format!("{minutes} min"),
            minutes @ 60..2880 => format!("{} h", minutes / 60),
            minutes => format!("{} days", minutes / 1440),
        };
        format!("{}  {age:>8} ago  {}", self.id, self.title())
    }

    /// A new session with the same conversation and record of changes.
    pub fn fork(&self) -> io::Result<Self> {
        let copy = Self::fresh(self.folder.parent().unwrap_or(&self.folder));
        Dirs::create_private(&copy.folder)?;
        // The journal comes last, because it is what makes the folder a session.
        for name in [CHANGES, JOURNAL].into_iter().filter(|name| self.folder.join(name).exists()) {
            std::fs::copy(self.folder.join(name), copy.folder.join(name))?;
        }
        Ok(copy)
    }

    pub fn last_used(&self) -> Option<SystemTime> {
        self.folder.join(JOURNAL).metadata().and_then(|found| found.modified()).ok()
    }

    /// Like `lock`, but gives a Belay that has just been killed a moment to be gone.
    pub fn lock_soon(&self) -> io::Result<Option<Lock>> {
        for _ in 0..25 {
            match self.lock()? {
                None => std::thread::sleep(std::time::Duration::from_millis(20)),
                lock => return Ok(lock),
            }
        }
        Ok(None)
    }

    /// `None` while another Belay has it.
    pub fn lock(&self) -> io::Result<Option<Lock>> {
        Dirs::create_private(&self.folder)?;
        let folder = File::open(&self.folder)?;
        match folder.try_lock() {
            Ok(()) => Ok(Some(Lock(folder))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}
