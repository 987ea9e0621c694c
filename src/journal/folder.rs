//! A project's sessions on disk: one private folder each, locked by whoever writes it.

use std::fs::{File, TryLockError};
use std::io::{self, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail};

use super::entry::Entry;
use super::lines;
use crate::config::Dirs;
use crate::protocol::SessionSummary;

const JOURNAL: &str = "journal.jsonl";
/// The record of changes, beside the journal.
pub const CHANGES: &str = "changes.log";

#[derive(Clone, Debug)]
pub struct SessionFolder {
    pub id: String,
    pub folder: PathBuf,
}

/// The right to write a session. The system takes it back when the process ends, however it ends.
pub struct Lock(#[expect(dead_code, reason = "held for its lock")] File);

impl SessionFolder {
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

    pub(super) fn journal(&self) -> PathBuf {
        self.folder.join(JOURNAL)
    }

    pub(super) fn read(&self, take: impl FnMut(Entry) -> bool) -> io::Result<u64> {
        lines::read(BufReader::new(File::open(self.journal())?), take)
    }

    /// For following a journal as it grows. Returns how many bytes after `offset` it has read.
    pub fn read_from(&self, offset: u64, mut take: impl FnMut(Entry)) -> io::Result<u64> {
        if self.last_used().is_none() {
            return Ok(0);
        }
        let mut file = File::open(self.journal())?;
        file.seek(SeekFrom::Start(offset))?;
        lines::read(BufReader::new(file), |entry| {
            take(entry);
            true
        })
    }

    pub fn entries(&self) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        self.read(|entry| {
            entries.push(entry);
            true
        })?;
        Ok(entries)
    }

    /// The first task.
    fn title(&self) -> String {
        let mut title = None;
        let read = self.read(|entry| {
            if let Entry::Task { text, .. } = entry {
                title = Some(text);
            }
            title.is_none()
        });
        let title = read.map_or_else(|error| format!("({error})"), |_| title.unwrap_or_default());
        crate::text::clip(&title.split_whitespace().take(50).collect::<Vec<_>>().join(" "), 100)
    }

    pub fn summary(&self) -> SessionSummary {
        let last_used = self.last_used().unwrap_or(SystemTime::UNIX_EPOCH);
        SessionSummary { id: self.id.clone(), last_used, title: self.title() }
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
        self.journal().metadata().and_then(|found| found.modified()).ok()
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
