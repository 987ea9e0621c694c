//! The conversation as the model has it. It only grows, but for compaction and a rewind.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;

use super::images::{self, Census};
use crate::journal::Compaction;
use crate::journal::replay::{HistoryEdit, Replay};
use crate::protocol::{CallId, HARNESS_MARK, Message, PLAIN_REASONING, Part, Reply, ToolResult};
use crate::tools::LOAD_SKILL;

/// What a message costs besides its text, and what an image costs, in bytes' worth of tokens.
const OVERHEAD: usize = 60;
const IMAGE: usize = 6000;
/// A shorter result is not worth cutting.
const SHORT: usize = 300;

/// Those that are taken, by any agent of the session.
pub type CallIds = Arc<Mutex<HashSet<CallId>>>;

#[derive(Clone, Default)]
pub struct History {
    messages: Vec<Message>,
    revision: u64,
    sizes: Sizes,
    call_ids: CallIds,
}

/// In bytes.
#[derive(Clone, Copy, Default)]
pub struct Sizes {
    pub messages: usize,
    pub replies: usize,
    pub results: usize,
}

impl Sizes {
    fn add(&mut self, message: &Message) {
        let sum = match message {
            Message::User(_) => &mut self.messages,
            Message::Assistant(_) => &mut self.replies,
            Message::Results(_) => &mut self.results,
        };
        *sum += size_of(message);
    }
}

pub fn size_of_reply(reply: &Reply) -> usize {
    let part = |part: &Part| match part {
        Part::Text(text) => text.len(),
        Part::Call(call) => OVERHEAD + call.arguments.len(),
        Part::Opaque(opaque) => opaque[PLAIN_REASONING].as_str().map_or_else(|| opaque.to_string().len() / 2, str::len),
    };
    reply.parts.iter().map(part).sum()
}

pub fn size_of_result(result: &ToolResult) -> usize {
    OVERHEAD + result.text.len() + IMAGE * result.images.len()
}

pub fn size_of(message: &Message) -> usize {
    OVERHEAD
        + match message {
            Message::User(turn) => {
                turn.text.len() + turn.notes.iter().map(String::len).sum::<usize>() + IMAGE * turn.images.len()
            }
            Message::Assistant(reply) => size_of_reply(reply),
            Message::Results(results) => results.iter().map(size_of_result).sum(),
        }
}

/// `None` if it is small enough as it is.
/// A loaded skill is cut where it has to be, but is not dropped as old output.
pub fn trimmed(result: &ToolResult, most: usize) -> Option<ToolResult> {
    if most == 0 && result.tool == LOAD_SKILL {
        return None;
    }
    let text = trimmed_text(&result.text, most);
    if IMAGE * result.images.len() <= most {
        return text.map(|text| ToolResult { text, ..result.clone() });
    }
    let text = text.as_ref().unwrap_or(&result.text);
    let text = format!("{text}\n{HARNESS_MARK} The image was dropped here to fit the window.");
    Some(ToolResult { text, images: Vec::new(), ..result.clone() })
}

/// The harness's notes stay: they say what changed, and how it ended.
fn trimmed_text(text: &str, most: usize) -> Option<String> {
    let (output, notes) = text.split_at(text.find(&format!("\n{HARNESS_MARK}")).unwrap_or(text.len()));
    if output.len() <= most + SHORT || text.starts_with(HARNESS_MARK) {
        return None;
    }
    let start = &output[..output.floor_char_boundary(most / 2)];
    let end = &output[output.ceil_char_boundary(output.len() - most / 2)..];
    let gap = format!(
        "{HARNESS_MARK} Output was dropped here to fit the window. If you need it, call again for a smaller part."
    );
    Some(format!("{start}\n{gap}\n{end}{notes}").trim().into())
}

impl History {
    /// Takes its part of the replay.
    pub fn of(replay: &mut Replay) -> Self {
        let mut history = Self::empty(Arc::new(Mutex::new(replay.call_ids.drain(..).collect())));
        for edit in replay.history.drain(..) {
            match edit {
                HistoryEdit::Add(message) => history.push(message),
                HistoryEdit::Compact(compaction) => history.compact(compaction),
            }
        }
        history
    }

    pub fn empty(call_ids: CallIds) -> Self {
        Self { call_ids, revision: fastrand::u64(..), ..Self::default() }
    }

    pub fn call_ids(&self) -> &CallIds {
        &self.call_ids
    }

    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn bytes(&self) -> usize {
        self.sizes.messages + self.sizes.replies + self.sizes.results
    }

    pub fn sizes(&self) -> Sizes {
        self.sizes
    }

    pub fn push(&mut self, message: Message) {
        self.sizes.add(&message);
        self.messages.push(message);
    }

    /// Keeps the model's ids where they are unique, and invents the rest.
    pub fn name_calls(&mut self, reply: &mut Reply) {
        for part in &mut reply.parts {
            let Part::Call(call) = part else { continue };
            while call.id.trim().is_empty() || call.id.len() > 200 || !self.call_ids.lock().insert(call.id.clone()) {
                call.id = std::iter::repeat_with(fastrand::alphanumeric).take(9).collect();
            }
        }
    }

    pub fn compact(&mut self, compaction: Compaction) {
        match compaction {
            Compaction::Trim { before, most } => {
                for message in self.messages.iter_mut().take(before) {
                    let Message::Results(results) = message else { continue };
                    for result in results {
                        if let Some(trimmed) = trimmed(result, most) {
                            *result = trimmed;
                        }
                    }
                }
            }
            Compaction::Summary { before, turn } => {
                // Results never outlive their calls.
                let is_start = |at: &usize| !matches!(self.messages[*at], Message::Results(_));
                let end = (before..self.messages.len()).find(is_start).unwrap_or(self.messages.len());
                self.messages.splice(..end, [Message::User(turn)]);
            }
            Compaction::RemoveImages { which, why } => {
                let are_new = which.start >= Census::of(&self.messages).new_ones().start;
                images::remove(&mut self.messages, &which, &why);
                // No reply has followed them, so all signed reasoning still stands.
                if are_new {
                    return self.revise();
                }
            }
        }
        self.prefix_changed();
    }

    /// Signed reasoning is bound to all that came before it, so a changed prefix ends it for good.
    /// Returns whether there was any.
    pub fn prefix_changed(&mut self) -> bool {
        let mut had_any = false;
        for message in &mut self.messages {
            if let Message::Assistant(reply) = message {
                had_any |= reply.drop_signed();
            }
        }
        self.revise();
        had_any
    }

    fn revise(&mut self) {
        self.revision = fastrand::u64(..);
        self.sizes = Sizes::default();
        for message in &self.messages {
            self.sizes.add(message);
        }
    }
}
