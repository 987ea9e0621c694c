//! What passes between a session and an agent that is at work.

use parking_lot::Mutex;

use crate::protocol::{Attachment, ContextUse, Scope};

#[derive(Default)]
pub struct Inbox(Mutex<State>);

#[derive(Default)]
struct State {
    /// What the user has typed, and what the harness has to say, for the model's next request.
    messages: Vec<String>,
    notes: Vec<String>,
    /// Of several choices only the last counts.
    chosen_attempt: Option<u32>,
    attachments: Vec<Attachment>,
    /// Whose changes the user is looking at.
    shown_scope: Scope,
    context_use: ContextUse,
}

impl Inbox {
    pub fn add_message(&self, text: String) {
        self.0.lock().messages.push(text);
    }

    pub fn take_newest_message(&self) -> Option<String> {
        self.0.lock().messages.pop()
    }

    pub fn has_messages(&self) -> bool {
        !self.0.lock().messages.is_empty()
    }

    pub fn take_messages(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().messages)
    }

    pub fn set_attachments(&self, attachments: Vec<Attachment>) {
        self.0.lock().attachments = attachments;
    }

    pub fn take_attachments(&self) -> Vec<Attachment> {
        std::mem::take(&mut self.0.lock().attachments)
    }

    pub fn add_note(&self, note: impl Into<String>) {
        self.0.lock().notes.push(note.into());
    }

    pub fn take_notes(&self) -> Vec<String> {
        let mut state = self.0.lock();
        let choice = state
            .chosen_attempt
            .take()
            .map(|number| format!("The user chose attempt {number}, so the files may not be as the last answer says."));
        state.notes.drain(..).chain(choice).collect()
    }

    pub fn note_chosen_attempt(&self, number: u32) {
        self.0.lock().chosen_attempt = Some(number);
    }

    pub fn shown_scope(&self) -> Scope {
        self.0.lock().shown_scope.clone()
    }

    pub fn show_scope(&self, scope: Scope) {
        self.0.lock().shown_scope = scope;
    }

    pub fn context_use(&self) -> ContextUse {
        self.0.lock().context_use
    }

    pub fn set_context_use(&self, context_use: ContextUse) {
        self.0.lock().context_use = context_use;
    }
}
