//! Puts messages into the history and the journal, with their secrets masked.

use super::{Agent, Stop};
use crate::journal::{Entry, Journal};
use crate::protocol::{Message, Part, Tone};

impl Agent {
    pub(super) fn masked_words(&self, text: String) -> String {
        let masked = self.harness.redactor().mask(&text);
        if masked != text {
            self.harness.tell(Tone::Warning, "Your message holds a secret. The model gets a mask in its place.");
        }
        masked.into()
    }

    pub(super) fn remember(&mut self, mut message: Message) -> Result<(), Stop> {
        let mask = |text: &mut String| self.harness.redactor().mask_in_place(text);
        match &mut message {
            Message::User(turn) => turn.notes.iter_mut().for_each(mask),
            Message::Assistant(reply) => reply.parts.iter_mut().for_each(|part| match part {
                Part::Text(text) => mask(text),
                Part::Call(call) => mask(&mut call.arguments),
                Part::Opaque(opaque) => self.harness.redactor().mask_json(opaque),
            }),
            Message::Results(_) => {}
        }
        let written = self.write(&Entry::Message(message.clone()));
        // Calls that are not kept will not run, and must not be left without results.
        if written.is_ok() || !matches!(message, Message::Assistant(_)) {
            self.history.push(message);
        }
        written
    }

    pub(super) fn write(&self, entry: &Entry) -> Result<(), Stop> {
        self.with_journal(|journal| journal.append(entry))
    }

    pub(super) fn open_journal(&self) -> Result<(), Stop> {
        self.with_journal(Journal::open)
    }

    fn with_journal(&self, work: impl FnOnce(&mut Journal) -> std::io::Result<()>) -> Result<(), Stop> {
        let mut journal = self.harness.journal.lock();
        work(&mut journal).map_err(|error| {
            let folder = journal.session.folder.display();
            Stop::Error(format!(
                "Cannot keep the session in {folder}: {error}. Make room there, or set XDG_STATE_HOME."
            ))
        })
    }
}
