//! What a mode may reach, and what it says of the input that it is offered.

use std::collections::HashSet;
use std::time::Instant;

use crossterm::event::{KeyCode, KeyEvent};

use crate::protocol::{Command, Decision, Diff, Origin};
use crate::ui::approval::{Guard, Meaning, Subject};
use crate::ui::keymap::{self, Action, Keymap, Place};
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
        if text.contains('@') {
            self.outbox.send(Command::ListFiles);
        }
    }

    /// Passes a key through the guard. `action` is what it stands for, unless it proves to be text.
    pub fn press(&mut self, subject: Subject, key: KeyEvent, action: Option<Action>) -> Reaction {
        if !self.guard.may_be_in_sentence(self.now) {
            self.panes.remember_diff();
        }
        match self.guard.press(subject, keymap::typed(key), action, self.now) {
            Meaning::Act(action) => return Reaction::Act(action),
            Meaning::Type(text) => {
                // The X of "XML" has dropped a file, and the l of "let" has moved the lines.
                self.panes.restore_diff();
                self.type_text(&text);
            }
            Meaning::Wait if keymap::typed(key).is_none() => self.tell_of_idle_key(key, action),
            Meaning::Wait => {}
        }
        Reaction::Taken
    }

    /// For a key that types nothing, and has done nothing either.
    fn tell_of_idle_key(&mut self, key: KeyEvent, action: Option<Action>) {
        let elsewhere = self.keymap.find(&[Place::Pending, Place::Draft, Place::Diff, Place::Calls], key);
        let remark = match (action, elsewhere) {
            (Some(action), _) => keymap::too_soon(self.keymap.key(action)),
            (None, _) if key.code == KeyCode::Enter => "Enter never answers".into(),
            (None, Some(action)) => self.keymap.refusal(action),
            (None, None) => return,
        };
        self.panes.composer().set_remark(remark);
    }

    /// Answers every question under review. An approval of each carries the dropped parts of its own proposal, and
    /// the first denial carries the comments.
    pub fn decide(&mut self, decision: &Decision) {
        let mut offers = self.panes.calls().under_review(self.session.calls());
        // A later edit needs its answer before the call that it waits for gets one.
        offers.sort_by_key(|offer| !offer.is_early());
        let all_dropped = self.panes.diff().dropped().to_vec();
        let mut answered = Vec::new();
        for offer in offers {
            let mut decision = decision.clone();
            match &mut decision {
                Decision::Approve(dropped) | Decision::Always(_, _, dropped) => {
                    let paths: HashSet<_> = offer.proposal.iter().map(Diff::path).collect();
                    dropped.extend(all_dropped.iter().filter(|part| paths.contains(part.path.as_path())).cloned());
                }
                // Only of its own calls is the model sure to hear the reason.
                Decision::Deny(reason) if !offer.is_early() && offer.view.origin == Origin::Model => {
                    *reason = self.panes.diff_mut().comments_mut().send_with(reason);
                }
                _ => {}
            }
            self.outbox.send(Command::Decide(offer.id, decision));
            answered.push(offer.view.id.clone());
        }
        for id in answered {
            self.session.mark_answered(&id);
        }
        self.panes.follow_calls();
    }
}
