//! The plan that the user has approved. It says what the work is, so it outlasts a summary word for word.

use crate::protocol::Message;
use crate::text;

const LEAD: &str = "The user approved this plan. It holds until it is done or they say otherwise:\n";

/// Hands the plan to the model.
pub fn note(plan: &str) -> String {
    format!("{LEAD}{plan}")
}

/// The note that carries the newest one past a summary of `messages`, cut to about `room` bytes.
pub fn carried(messages: &[Message], room: usize) -> Option<String> {
    let plan = messages.iter().rev().find_map(|message| match message {
        Message::User(turn) => turn.notes.iter().rev().find_map(|note| note.strip_prefix(LEAD)),
        _ => None,
    })?;
    Some(note(&text::clip(plan, room)))
}
