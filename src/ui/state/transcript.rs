//! What has been said, by whom, in order.

use std::collections::HashMap;

use super::calls::{Call, CallLabel};
use super::excerpt::Excerpt;
use crate::protocol::{CallId, End, TaskId, Tone};

/// Stays with its entry when others are removed, and is never used again.
pub type EntryId = u64;

pub enum Voice {
    /// With the task that the message started, if it started one.
    User(Option<TaskId>),
    Model,
    Reasoning,
    Harness(Tone),
    /// The lines of a task's report.
    Report(Vec<(Tone, String)>),
    Call(CallLabel, Excerpt),
}

pub struct Entry {
    pub id: EntryId,
    /// Grows whenever the entry changes.
    pub revision: u64,
    pub voice: Voice,
    pub text: String,
}

#[derive(Default)]
pub struct Transcript {
    entries: Vec<Entry>,
    next_id: EntryId,
    /// The index of each call's entry.
    calls: HashMap<CallId, usize>,
    /// Where the reply that is streaming began.
    reply_start: usize,
}

impl Transcript {
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Each task, and the message that started it.
    pub fn tasks(&self) -> impl DoubleEndedIterator<Item = (TaskId, &str)> {
        self.entries.iter().filter_map(|entry| match entry.voice {
            Voice::User(Some(task)) => Some((task, entry.text.as_str())),
            _ => None,
        })
    }

    pub(super) fn push(&mut self, voice: Voice, text: String) {
        self.entries.push(Entry { id: self.next_id, revision: 0, voice, text });
        self.next_id += 1;
    }

    pub(super) fn push_report(&mut self, end: &End) {
        let lines = end.lines();
        let text = lines.iter().map(|(_, line)| format!("{line}\n")).collect();
        self.push(Voice::Report(lines), text);
    }

    pub(super) fn start_reply(&mut self) {
        self.reply_start = self.entries.len();
    }

    /// Adds to what this voice has said in the current reply.
    pub(super) fn stream(&mut self, voice: Voice, more: &str) {
        let kind = std::mem::discriminant(&voice);
        let mut reply = self.entries.iter_mut().skip(self.reply_start);
        if let Some(entry) = reply.rfind(|entry| std::mem::discriminant(&entry.voice) == kind) {
            entry.text.push_str(more);
            entry.revision += 1;
        } else if !more.trim().is_empty() {
            self.push(voice, more.into());
        }
    }

    pub(super) fn discard_reply(&mut self) {
        let mut reply = self.entries.split_off(self.reply_start.min(self.entries.len()));
        reply.retain(|entry| !matches!(entry.voice, Voice::Model | Voice::Reasoning));
        self.entries.append(&mut reply);
    }

    pub(super) fn has_call(&self, id: &str) -> bool {
        self.calls.contains_key(id)
    }

    pub(super) fn update_call(&mut self, call: &Call) {
        let view = &call.view;
        let label = CallLabel::of(view);
        let excerpt = Excerpt::of(call);
        let text = format!("{} {}\n{}", label.tool, label.summary, excerpt.output);
        let voice = Voice::Call(label, excerpt);
        if let Some(entry) = self.calls.get(&view.id).and_then(|&index| self.entries.get_mut(index)) {
            entry.voice = voice;
            entry.text = text;
            entry.revision += 1;
        } else {
            self.calls.insert(view.id.clone(), self.entries.len());
            self.push(voice, text);
        }
    }

    /// Removes a task and all after it, and returns its message.
    pub(super) fn rewind(&mut self, task: TaskId) -> Option<String> {
        let starts_task = |entry: &Entry| matches!(entry.voice, Voice::User(Some(each)) if each == task);
        let start = self.entries.iter().position(starts_task)?;
        self.calls.retain(|_, index| *index < start);
        self.entries.drain(start..).next().map(|entry| entry.text)
    }
}
