//! The outputs that can be read again: those of background commands, and those that were cut.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::bookmark::Bookmark;
use super::capture::Capture;
use super::terminal::{Terminal, Typed};
use crate::protocol::{CallId, Ending};
use crate::redact::Redactor;

const MOST_KEPT: usize = 20;
const MOST_NEWS: usize = 16;
/// A server that crashes drops its connections a moment before it exits.
const TIME_TO_EXIT: Duration = Duration::from_millis(50);
const TIME_TO_COMMIT: Duration = Duration::from_secs(5);

/// What one command has printed, and how it ended.
#[derive(Default)]
pub struct Output {
    capture: Mutex<Capture>,
    /// What the harness has to say of its connections so far.
    notes: Mutex<Vec<String>>,
    /// What holds only while it runs, and the model has yet to be told.
    news: Mutex<Vec<String>>,
    stop: CancellationToken,
    is_let_go: AtomicBool,
    /// Its process is gone, though what it changed may not be committed yet.
    has_exited: AtomicBool,
    ending: OnceLock<Ending>,
    has_ended: CancellationToken,
    terminal: Option<Terminal>,
    bookmark: Mutex<Bookmark>,
    /// Its call has returned, and the model has not heard of its end since.
    is_awaited: AtomicBool,
    closing_notes: OnceLock<Vec<String>>,
}

impl Output {
    pub fn on_terminal(terminal: Terminal) -> Self {
        Self { capture: Capture::of_terminal().into(), terminal: Some(terminal), ..Self::default() }
    }

    pub fn terminal(&self) -> Option<&Terminal> {
        self.terminal.as_ref()
    }

    pub(super) async fn next_keys(&self) -> Vec<u8> {
        match &self.terminal {
            Some(terminal) => terminal.next_keys().await,
            None => std::future::pending().await,
        }
    }

    pub fn push(&self, bytes: &[u8]) {
        self.capture.lock().push(bytes);
        if let Some(terminal) = &self.terminal {
            terminal.note_output(bytes);
        }
    }

    /// `lines` are all that there are. Returns the index of the first that the model has not been given.
    pub fn advance_bookmark(&self, lines: &[&str]) -> usize {
        self.bookmark.lock().advance(lines)
    }

    /// Until the command has ended or, on a terminal, has answered what was typed or asks for more.
    pub async fn wait(&self, typed: Option<Typed>, redactor: &Redactor) {
        let Some(terminal) = &self.terminal else { return self.ended().await };
        let last_line = || self.unmasked_excerpt(redactor).rsplit('\n').next().unwrap_or_default().to_owned();
        self.has_ended.run_until_cancelled(terminal.settles(typed, last_line)).await;
    }

    /// Each piece of news is among them only once.
    pub fn take_notes(&self) -> Vec<String> {
        let mut notes = self.notes.lock().clone();
        if self.is_running() {
            notes.append(&mut self.news.lock());
        }
        notes
    }

    pub fn add_news(&self, words: String) {
        let mut news = self.news.lock();
        if news.len() < MOST_NEWS && !news.contains(&words) {
            news.push(words);
        }
    }

    pub fn set_notes(&self, notes: Vec<String>) {
        *self.notes.lock() = notes;
    }

    /// The head and the tail, masked.
    pub fn excerpt(&self, redactor: &Redactor) -> String {
        redactor.mask(&self.settle(redactor, Self::unmasked_excerpt)).into()
    }

    pub fn unmasked_excerpt(&self, redactor: &Redactor) -> String {
        self.capture.lock().text(redactor)
    }

    /// How many bytes the excerpt leaves out.
    pub fn left_out(&self) -> u64 {
        self.capture.lock().omitted()
    }

    /// Whether the excerpt leaves something out.
    pub fn is_long(&self) -> bool {
        self.left_out() > 0
    }

    /// All that is kept, with nothing masked.
    pub fn raw(&self, redactor: &Redactor) -> String {
        self.capture.lock().whole(redactor)
    }

    /// Like `raw`, but fit to be masked and shown while the command runs.
    pub fn settled(&self, redactor: &Redactor) -> String {
        self.settle(redactor, Self::raw)
    }

    /// The last word of a running command may be the start of a secret, so that is held back. On a terminal that has
    /// fallen quiet, it is the end of a prompt.
    fn settle(&self, redactor: &Redactor, read: fn(&Self, &Redactor) -> String) -> String {
        let is_running = self.is_running();
        let mut text = read(self, redactor);
        if is_running && !self.terminal.as_ref().is_some_and(Terminal::is_quiet) {
            text.truncate(redactor.settled_length(&text));
        }
        text
    }

    /// Whether nothing had to be dropped for good.
    pub fn is_all_kept(&self) -> bool {
        self.capture.lock().is_all_kept()
    }

    /// Ends a background command.
    pub fn stop(&self) {
        self.stop.cancel();
    }

    /// Stops following a background command that may outlive Belay, and leaves it running.
    pub fn let_go(&self) {
        self.is_let_go.store(true, Ordering::SeqCst);
        self.stop();
    }

    pub(super) fn is_let_go(&self) -> bool {
        self.is_let_go.load(Ordering::SeqCst)
    }

    pub fn stop_token(&self) -> &CancellationToken {
        &self.stop
    }

    pub fn note_exit(&self) {
        self.has_exited.store(true, Ordering::SeqCst);
    }

    /// Call it once what the command changed is committed.
    pub fn end(&self, ending: Ending) {
        self.ending.get_or_init(|| ending);
    }

    /// Follows `end`, with all else that there is to say of the command, and wakes whoever waits for it.
    pub fn close(&self, notes: Vec<String>) {
        self.closing_notes.get_or_init(|| notes);
        self.has_ended.cancel();
    }

    /// Whether the model is still to be told when it ends.
    pub fn set_awaited(&self, is_awaited: bool) {
        self.is_awaited.store(is_awaited, Ordering::SeqCst);
    }

    /// Gives them once, after the end of a command that is awaited.
    pub fn take_closing_notes(&self) -> Option<Vec<String>> {
        self.closing_notes.get().filter(|_| self.is_awaited.swap(false, Ordering::SeqCst)).cloned()
    }

    pub fn ending(&self) -> Option<&Ending> {
        self.ending.get()
    }

    pub async fn ended(&self) {
        self.has_ended.cancelled().await;
    }

    fn is_running(&self) -> bool {
        self.ending().is_none()
    }
}

#[derive(Default)]
pub struct Outputs(Mutex<Vec<(CallId, Arc<Output>)>>);

impl Outputs {
    pub fn keep(&self, id: &str, output: Arc<Output>) {
        let mut kept = self.0.lock();
        kept.retain(|(each, _)| each != id);
        if kept.len() >= MOST_KEPT
            && let Some(oldest) = kept.iter().position(|(_, each)| !each.is_running())
        {
            kept.remove(oldest);
        }
        kept.push((id.into(), output));
    }

    pub fn find(&self, id: &str) -> Option<Arc<Output>> {
        self.0.lock().iter().find(|(each, _)| each == id).map(|(_, output)| output.clone())
    }

    pub fn ids(&self) -> Vec<CallId> {
        self.0.lock().iter().map(|(id, _)| id.clone()).collect()
    }

    /// Waits until each background command that has just exited can be announced.
    pub async fn await_exits(&self) {
        let is_awaited = |output: &Arc<Output>| output.is_awaited.load(Ordering::SeqCst);
        let awaited: Vec<_> = self.0.lock().iter().map(|(_, output)| output.clone()).filter(is_awaited).collect();
        if awaited.is_empty() {
            return;
        }
        tokio::time::sleep(TIME_TO_EXIT).await;
        for output in awaited.iter().filter(|output| output.has_exited.load(Ordering::SeqCst)) {
            let _ = tokio::time::timeout(TIME_TO_COMMIT, output.ended()).await;
        }
    }

    /// Words for the model about each background command whose end it has not heard of.
    pub fn take_announcements(&self) -> Vec<String> {
        let announce = |(id, output): &(CallId, Arc<Output>)| {
            let mut words =
                vec![format!("The background command \"{id}\" has ended: {}", output.ending()?.in_background())];
            words.extend(output.take_closing_notes()?);
            words.push("command_output reads its output.".into());
            Some(words.join(" "))
        };
        self.0.lock().iter().filter_map(announce).collect()
    }

    /// Waits until what they changed is recorded.
    pub async fn end_all(&self, end: fn(&Output)) {
        let running = self.running();
        for (_, output) in &running {
            end(output);
        }
        for (_, output) in running {
            output.ended().await;
        }
    }

    pub fn running(&self) -> Vec<(CallId, Arc<Output>)> {
        self.0.lock().iter().filter(|(_, output)| output.is_running()).cloned().collect()
    }
}
