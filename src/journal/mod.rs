//! The session record: an append-only file with one JSON entry a line.

pub mod replay;
mod sessions;

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::OpenOptionsExt;

use serde::{Deserialize, Serialize};
pub use sessions::{CHANGES, Lock, Session};

use crate::protocol::{CallView, End, Message, TaskId, UserTurn};

const FORMAT: u32 = 1;
const JOURNAL: &str = "journal.jsonl";

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Format(u32),
    Task {
        task: TaskId,
        text: String,
    },
    Message(Message),
    /// Written when a call that can change something starts, and when any call ends.
    Call(Box<CallView>),
    End(Box<End>),
    /// The conversation goes on from before this task.
    Rewind(TaskId),
    /// Something that happened while the session was closed, for the model to hear when it resumes.
    Note(String),
    /// The instructions, which a resumed session has to send unchanged.
    System(String),
    Compacted(Compaction),
}

/// A change to the history that makes room. `before` counts messages.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Compaction {
    /// Tool output is cut to `most` bytes.
    Trim {
        before: usize,
        most: usize,
    },
    Summary {
        before: usize,
        turn: UserTurn,
    },
}

pub struct Journal {
    pub session: Session,
    open: Option<(File, Lock)>,
}

impl Journal {
    pub fn new(session: Session) -> Self {
        Self { session, open: None }
    }

    /// For a session that exists; `lock` is its lock.
    pub fn reopen(session: Session, lock: Lock) -> io::Result<Self> {
        let (mut file, whole) =
            (OpenOptions::new().append(true).open(session.folder.join(JOURNAL))?, read(&session, |_| true)?);
        // A line that a crash cut short would run into the next.
        file.set_len(whole)?;
        if whole == 0 {
            write_line(&mut file, &Entry::Format(FORMAT))?;
        }
        Ok(Self { session, open: Some((file, lock)) })
    }

    /// Makes the session on disk, unless it is there.
    pub fn open(&mut self) -> io::Result<()> {
        if self.open.is_none() {
            let lock = self.session.lock()?.ok_or_else(|| io::Error::other("another Belay has this session open"))?;
            let mut file =
                OpenOptions::new().append(true).create(true).mode(0o600).open(self.session.folder.join(JOURNAL))?;
            write_line(&mut file, &Entry::Format(FORMAT))?;
            self.open = Some((file, lock));
        }
        Ok(())
    }

    pub fn append(&mut self, entry: &Entry) -> io::Result<()> {
        self.open()?;
        self.open.as_mut().map_or(Ok(()), |(file, _)| write_line(file, entry))
    }

    pub fn sync(&self) -> io::Result<()> {
        self.open.as_ref().map_or(Ok(()), |(file, _)| file.sync_data())
    }
}

/// Gives each entry to `take` for as long as it wants more, and returns the length of the whole lines.
fn read(session: &Session, take: impl FnMut(Entry) -> bool) -> io::Result<u64> {
    parse(BufReader::new(File::open(session.folder.join(JOURNAL))?), take)
}

/// A damaged line costs only what it held.
fn parse(mut reader: impl BufRead, mut take: impl FnMut(Entry) -> bool) -> io::Result<u64> {
    let (mut line, mut whole) = (Vec::new(), 0);
    while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        whole += line.len() as u64;
        match serde_json::from_slice(&line) {
            Ok(Entry::Format(newer)) if newer > FORMAT => {
                return Err(io::Error::other(format!(
                    "it is in format {newer}, from a newer Belay; upgrade Belay to open it"
                )));
            }
            Ok(entry) => {
                if !take(entry) {
                    break;
                }
            }
            Err(_) => {}
        }
        line.clear();
    }
    Ok(whole)
}

/// A line that a full disk cut short is removed, so that the next one does not run into it.
fn write_line(file: &mut File, entry: &Entry) -> io::Result<()> {
    let mut line = serde_json::to_vec(entry)?;
    line.push(b'\n');
    let end = file.metadata()?.len();
    file.write_all(&line).inspect_err(|_| _ = file.set_len(end))
}
