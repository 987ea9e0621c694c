//! A project's sessions on disk: one private folder each, locked by whoever writes it.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail};

use super::JOURNAL;
use crate::config::Dirs;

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

    pub fn last_used(&self) -> Option<SystemTime> {
        self.folder.join(JOURNAL).metadata().and_then(|found| found.modified()).ok()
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
