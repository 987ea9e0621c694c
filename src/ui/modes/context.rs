//! What a mode may reach, and what it says of the input that it is offered.

use std::time::Instant;

use crate::protocol::{Command, Decision};
use crate::ui::approval::Guard;
use crate::ui::keymap::{Action, Keymap};
use crate::ui::outbox::Outbox;
use crate::ui::panes::{Focus, Panes};
use crate::ui::state::SessionState;

#[derive(Debug, PartialEq)]
pub enum Reaction {
    /// The input goes on to what lies beneath.
    Pass,
    Taken,
    /// The input was taken, and the mode is over.
    Close,
    /// The input was taken, and stands for this action.
    Act(Action),
}

pub struct Context<'a> {
    pub session: &'a mut SessionState,
    pub panes: &'a mut Panes,
    pub guard: &'a mut Guard,
    pub outbox: &'a mut Outbox,
    pub keymap: &'a Keymap,
    pub now: Instant,
}

impl Context<'_> {
    /// Puts text in the composer as if it had been typed there.
    pub fn type_text(&mut self, text: &str) {
        self.panes.set_focus(Focus::Composer);
        self.panes.composer().insert(text);
        self.panes.composer().refresh_completions();
        self.guard.heard(true, self.now);
    }

    /// Answers every question under review. An approval of each carries the dropped parts of its own proposal.
    pub fn decide(&mut self, decision: &Decision) {
        let mut answered = Vec::new();
        for asking in self.panes.calls().under_review(self.session.calls()) {
            let mut decision = decision.clone();
            if let Decision::Approve(dropped) | Decision::Always(_, _, dropped) = &mut decision {
                *dropped = self.panes.diff().dropped().to_vec();
                dropped.retain(|part| asking.question.proposal.iter().any(|change| change.path() == part.path));
            }
            self.outbox.send(Command::Decide(asking.question.id, decision));
            answered.push(asking.view.id.clone());
        }
        for id in answered {
            self.session.mark_answered(&id);
        }
        self.panes.follow_calls();
    }
}
