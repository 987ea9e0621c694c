//! The conversation as the model has it. It only grows, but for a rewind.

use std::collections::HashSet;

use crate::protocol::{CallId, Message, Part, Reply, TaskId};

#[derive(Default)]
pub struct History {
    messages: Vec<Message>,
    revision: u64,
    /// Where each task begins.
    starts: Vec<(TaskId, usize)>,
    call_ids: HashSet<CallId>,
}

impl History {
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn push(&mut self, message: Message) {
        self.messages.push(message);
    }

    pub fn start_task(&mut self, task: TaskId) {
        self.starts.push((task, self.messages.len()));
    }

    /// Keeps the model's ids where they are unique, and invents the rest.
    pub fn name_calls(&mut self, reply: &mut Reply) {
        for part in &mut reply.parts {
            let Part::Call(call) = part else { continue };
            while call.id.trim().is_empty() || call.id.len() > 200 || !self.call_ids.insert(call.id.clone()) {
                call.id = std::iter::repeat_with(fastrand::alphanumeric).take(9).collect();
            }
        }
    }

    /// Returns whether that task is part of the conversation.
    pub fn rewind(&mut self, task: TaskId) -> bool {
        let Some(place) = self.starts.iter().position(|&(each, _)| each == task) else { return false };
        self.messages.truncate(self.starts[place].1);
        self.starts.truncate(place);
        self.revision += 1;
        true
    }

    /// Signed reasoning is bound to all that came before it, so a changed prefix ends it for good.
    /// Returns whether there was any.
    pub fn prefix_changed(&mut self) -> bool {
        self.revision += 1;
        let mut had_any = false;
        for message in &mut self.messages {
            if let Message::Assistant(reply) = message {
                let is_signed = reply.parts.iter().any(|part| !matches!(part, Part::Text(_)));
                // With no origin, no provider gets the opaque parts.
                had_any |= !std::mem::take(&mut reply.origin).is_empty() && is_signed;
            }
        }
        had_any
    }
}
