//! A command's own terminal, as Belay sees it: the keys that go in, and when the answer to them is complete.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::timeout;

use crate::config::Destination;
use crate::policy::{Assessment, ShellState};
use crate::sandbox::Grants;

/// After this long without output, an unfinished line is taken for a prompt.
pub const QUIET: Duration = Duration::from_millis(300);
/// Without a prompt, the program may only be between two lines.
const LONG_QUIET: Duration = Duration::from_secs(3);

pub struct Terminal {
    pub command: Arc<Assessment>,
    grants: Mutex<Grants>,
    shell: Mutex<Option<ShellState>>,
    keys: Mutex<Vec<u8>>,
    has_keys: Notify,
    printed: watch::Sender<Printed>,
    has_unread: AtomicBool,
}

#[derive(Clone, Copy, Default)]
struct Printed {
    bytes: usize,
    lines: usize,
    last_at: Option<Instant>,
}

/// Where the answer to some keys begins.
#[derive(Clone, Copy)]
pub struct Typed {
    bytes_before: usize,
    /// How many lines there are once the keys have been echoed.
    lines_with_echo: usize,
}

impl Terminal {
    pub fn new(command: Arc<Assessment>, grants: Grants) -> Self {
        Self {
            shell: ShellState::of(&command).into(),
            command,
            grants: grants.into(),
            keys: Mutex::default(),
            has_keys: Notify::new(),
            printed: watch::Sender::new(Printed::default()),
            has_unread: AtomicBool::new(false),
        }
    }

    pub fn grants(&self) -> Grants {
        self.grants.lock().clone()
    }

    /// For a connection that the user has allowed while the command ran.
    pub fn add_grant(&self, destination: Destination) {
        self.grants.lock().hosts.push(destination);
    }

    /// `None` unless the command is a shell.
    pub fn shell(&self) -> Option<ShellState> {
        self.shell.lock().clone()
    }

    /// `shell` is the state in which the text leaves a shell.
    pub fn type_in(&self, text: &str, shell: Option<ShellState>) -> Typed {
        // Enter sends a carriage return, and a program that reads single keys takes nothing else for it.
        let keys = text.replace("\r\n", "\r").replace('\n', "\r");
        let Printed { bytes, lines, .. } = *self.printed.borrow();
        *self.shell.lock() = shell;
        self.keys.lock().extend(keys.bytes());
        self.has_keys.notify_one();
        Typed { bytes_before: bytes, lines_with_echo: lines + keys.matches('\r').count() }
    }

    pub(super) async fn next_keys(&self) -> Vec<u8> {
        self.has_keys.notified().await;
        std::mem::take(&mut self.keys.lock())
    }

    pub(super) fn note_output(&self, bytes: &[u8]) {
        self.has_unread.store(true, Ordering::SeqCst);
        self.printed.send_modify(|printed| {
            printed.bytes += bytes.len();
            printed.lines += memchr::memchr_iter(b'\n', bytes).count();
            printed.last_at = Some(Instant::now());
        });
    }

    pub fn mark_read(&self) {
        self.has_unread.store(false, Ordering::SeqCst);
    }

    pub(super) fn is_quiet(&self) -> bool {
        self.printed.borrow().last_at.is_none_or(|at| at.elapsed() >= QUIET)
    }

    /// Ends when the answer to `typed` has settled or, with nothing typed, when a new prompt has appeared.
    pub(super) async fn settles(&self, typed: Option<Typed>, last_line: impl Fn() -> String) {
        let mut printed = self.printed.subscribe();
        loop {
            let so_far = *printed.borrow_and_update();
            if timeout(QUIET, printed.changed()).await.is_ok() {
                continue;
            }
            let is_at_prompt = match typed {
                Some(typed) => so_far.bytes > typed.bytes_before && !last_line().trim().is_empty(),
                None => self.has_unread.load(Ordering::SeqCst) && looks_like_a_prompt(&last_line()),
            };
            if is_at_prompt {
                return;
            }
            if typed.is_none_or(|typed| so_far.lines <= typed.lines_with_echo) {
                let _ = printed.changed().await;
            } else if timeout(LONG_QUIET, printed.changed()).await.is_err() {
                return;
            }
        }
    }
}

/// As opposed to a progress bar, or a "Building..." that is yet to get its "done".
fn looks_like_a_prompt(line: &str) -> bool {
    line.strip_suffix(' ').is_some_and(|line| line.ends_with(['>', '$', '#', ':', '?', ')', ']']))
        || line.ends_with(['>', '?'])
}
