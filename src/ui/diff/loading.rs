//! Reads, masks and compares a large file on a thread of its own, so that the screen still hears keys.

use std::sync::mpsc::{self, Receiver, TryRecvError};

use tokio_util::sync::{CancellationToken, DropGuard};

use crate::protocol::{Diff, DiffText};
use crate::threads;

/// Up to this size, it takes no time that anyone would notice.
const MOST_BYTES_AT_ONCE: usize = 1 << 20;

/// Dropping it cancels the work.
pub struct Loading {
    text: Receiver<Option<DiffText>>,
    _cancel: DropGuard,
}

pub enum Progress {
    Working,
    Done(Option<DiffText>),
}

impl Loading {
    /// `None` for a small change, and where no thread can start.
    pub fn start(change: &Diff) -> Option<Self> {
        if change.size() <= MOST_BYTES_AT_ONCE {
            return None;
        }
        let change = change.clone();
        let cancel = CancellationToken::new();
        let _cancel = cancel.clone().drop_guard();
        let (sender, text) = mpsc::channel();
        threads::spawn(move || _ = sender.send(change.text(&|| cancel.is_cancelled()))).ok()?;
        Some(Self { text, _cancel })
    }

    pub fn progress(&self) -> Progress {
        match self.text.try_recv() {
            Ok(text) => Progress::Done(text),
            Err(TryRecvError::Empty) => Progress::Working,
            Err(TryRecvError::Disconnected) => Progress::Done(None),
        }
    }
}
