//! The permission requests that wait for the editor.

use serde_json::Value;

use super::cards::{Card, Choice};
use super::sent::{PermissionKind, ToolCall, ToolCallStatus, Update};
use super::wire::{Outbox, RequestNumber};
use crate::protocol::{CallId, Command, Diff};

pub struct Questions {
    outbox: Outbox,
    open: Vec<Open>,
}

#[derive(PartialEq)]
enum Subject {
    /// With its proposal, of which the card may show only part.
    Call(CallId, Vec<Diff>),
    /// The model's question. There is one at a time.
    Inquiry,
    /// A budget, a plan, a draft or a revert. There is one at a time.
    Own,
}

struct Open {
    request: RequestNumber,
    subject: Subject,
    card: Card,
}

pub struct Answer {
    pub command: Option<Command>,
    /// The editor has closed the question unanswered, which it does when the user stops the task.
    pub is_dismissed: bool,
    /// None of the model's options was picked.
    pub needs_words: bool,
}

impl Questions {
    pub fn new(outbox: Outbox) -> Self {
        Self { outbox, open: Vec::new() }
    }

    /// A session asks anew after each change of mode or rules. If all is as it was, the user sees one question.
    pub fn ask_about_call(&mut self, id: &str, proposal: Vec<Diff>, card: Card) {
        let subject = Subject::Call(id.into(), proposal);
        let is_same = |open: &&mut Open| open.subject == subject && looks_alike(&open.card, &card);
        match self.open.iter_mut().find(is_same) {
            Some(open) => open.card = card,
            None => {
                self.withdraw_from_call(id);
                self.ask(subject, card);
            }
        }
    }

    pub fn ask_own(&mut self, card: Card) {
        self.withdraw_own();
        self.outbox.update(Update::ToolCall(card.call.clone()));
        self.ask(Subject::Own, card);
    }

    /// `None` withdraws the one that stands.
    pub fn set_inquiry(&mut self, card: Option<Card>) {
        if let Some(open) = self.remove(|open| open.subject == Subject::Inquiry) {
            self.outbox.withdraw(open.request);
        }
        if let Some(card) = card {
            self.ask(Subject::Inquiry, card);
        }
    }

    fn ask(&mut self, subject: Subject, card: Card) {
        let request = self.outbox.ask(&card.call, &card.options());
        self.open.push(Open { request, subject, card });
    }

    pub fn has_own(&self) -> bool {
        self.open.iter().any(|open| open.subject == Subject::Own)
    }

    pub fn withdraw_from_call(&mut self, id: &str) {
        if let Some(open) = self.remove(|open| matches!(&open.subject, Subject::Call(call, _) if call == id)) {
            self.outbox.withdraw(open.request);
        }
    }

    pub fn withdraw_own(&mut self) {
        if let Some(open) = self.remove(|open| open.subject == Subject::Own) {
            self.outbox.withdraw(open.request);
            self.end_own(&open.card, ToolCallStatus::Failed);
        }
    }

    /// `None` for a question that no longer stands. Nothing but one of the card's own options allows anything.
    pub fn take_reply(&mut self, request: RequestNumber, result: Value) -> Option<Answer> {
        let Open { subject, card, .. } = self.remove(|open| open.request == request)?;
        let reply = &result["outcome"];
        let is_selected = |choice: &&Choice| reply["outcome"] == "selected" && reply["optionId"] == choice.option.id;
        let chosen = card.choices.iter().find(is_selected);
        if subject == Subject::Own {
            let is_allowed = chosen.is_some_and(|choice| choice.option.kind == PermissionKind::AllowOnce);
            self.end_own(&card, if is_allowed { ToolCallStatus::Completed } else { ToolCallStatus::Failed });
        }
        let is_dismissed = reply["outcome"] == "cancelled";
        let command = match chosen {
            Some(choice) => choice.command.clone(),
            None => card.fallback.filter(|_| !is_dismissed || card.outlasts_task),
        };
        let needs_words = subject == Subject::Inquiry && command.is_none() && !is_dismissed;
        Some(Answer { command, is_dismissed, needs_words })
    }

    fn remove(&mut self, is_meant: impl Fn(&Open) -> bool) -> Option<Open> {
        let at = self.open.iter().position(is_meant)?;
        Some(self.open.remove(at))
    }

    fn end_own(&self, card: &Card, status: ToolCallStatus) {
        let call = ToolCall { status: Some(status), ..ToolCall::unchanged(&card.call.id) };
        self.outbox.update(Update::ToolCallChange(call));
    }
}

fn looks_alike(one: &Card, other: &Card) -> bool {
    one.call == other.call && one.options() == other.options()
}
