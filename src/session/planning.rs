//! The plan that waits for the user's decision.

use std::sync::Arc;

use crate::agent::Inbox;
use crate::protocol::{Event, Events};

/// The task that an approval starts.
pub const GO_AHEAD: &str = "Carry out the plan.";

pub struct Proposal {
    plan: Option<String>,
    /// The model has not seen it in this form.
    is_edited: bool,
    inbox: Arc<Inbox>,
    events: Events,
}

impl Proposal {
    pub fn new(inbox: Arc<Inbox>, events: Events) -> Self {
        Self { plan: None, is_edited: false, inbox, events }
    }

    pub fn offer(&mut self, plan: String) {
        self.is_edited = false;
        self.plan = Some(plan);
        self.events.emit(Event::Plan(self.plan.clone()));
    }

    /// `edited` is masked already. An emptied plan leaves the proposal as it was.
    pub fn replace(&mut self, edited: String) {
        if self.plan.as_ref().is_some_and(|plan| plan.trim() != edited.trim()) && !edited.trim().is_empty() {
            self.offer(edited);
            self.is_edited = true;
        }
    }

    /// It stays on offer, in case the task that takes up the comment comes to no new plan.
    pub fn prepare_for_comment(&mut self) {
        if let Some(plan) = self.plan.as_ref().filter(|_| std::mem::take(&mut self.is_edited)) {
            self.inbox.add_note(format!("The user edited the plan. It now reads:\n{plan}"));
        }
    }

    pub fn plan(&self) -> Option<&str> {
        self.plan.as_deref()
    }

    pub fn withdraw(&mut self) {
        if self.plan.take().is_some() {
            self.events.emit(Event::Plan(None));
        }
    }
}
