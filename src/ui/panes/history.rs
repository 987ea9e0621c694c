//! The messages that the user has typed in this project. The session keeps them in a file, masked.

use std::path::PathBuf;

use crate::protocol::Command;
use crate::ui::outbox::Outbox;

const MOST_REMEMBERED: usize = 1000;
const MOST_REMEMBERED_BYTES: usize = 20_000;

#[derive(Default)]
pub struct History {
    file: PathBuf,
    /// Read when first wanted.
    messages: Option<Vec<String>>,
}

impl History {
    pub fn new(file: PathBuf) -> Self {
        Self { file, messages: None }
    }

    /// Oldest first.
    pub fn messages(&mut self) -> &mut Vec<String> {
        self.messages.get_or_insert_with(|| {
            let saved = std::fs::read_to_string(&self.file).unwrap_or_default();
            let mut newest: Vec<String> =
                saved.lines().rev().filter_map(|line| serde_json::from_str(line).ok()).take(MOST_REMEMBERED).collect();
            newest.reverse();
            newest
        })
    }

    pub fn remember(&mut self, message: &str, outbox: &Outbox) {
        if message.len() > MOST_REMEMBERED_BYTES || self.messages().last().is_some_and(|last| last == message) {
            return;
        }
        self.messages().push(message.into());
        outbox.send(Command::KeepTyped(message.into()));
    }
}
