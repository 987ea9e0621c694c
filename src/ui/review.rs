//! The question on show: its proposal, its text box, and what its keys do.

use super::app::App;
use super::diff::Viewer;
use super::editor::Editor;
use super::keymap::Action;
use super::layout::Focus;
use crate::config::Rule;
use crate::protocol::{Command, Decision, Effects, Question, RuleOrigin};

/// A text box that belongs to the pending call.
pub struct Prompt {
    pub purpose: Purpose,
    pub editor: Editor,
    pub complaint: Option<String>,
    /// The key that opened it, and the text that it had then.
    opening: (String, String),
}

#[derive(Clone, PartialEq)]
pub enum Purpose {
    Reason,
    Argument(String),
    Rule,
}

pub struct Review {
    pub proposal: Viewer,
    pub prompt: Option<Prompt>,
}

impl App {
    /// Shows what the keys would now answer: one question, or several together.
    pub fn open_review(&mut self) {
        let questions = self.calls.under_review();
        self.review = (!questions.is_empty()).then(|| {
            let mut proposal = Viewer::new(self.session.redactor.clone());
            proposal.show(questions.iter().flat_map(|(_, question)| question.proposal.clone()).collect(), false);
            Review { proposal, prompt: None }
        });
    }

    /// The answers that the question takes, the likeliest first.
    pub fn answers(&self) -> Vec<Action> {
        let Some((_, Question { effects, rules, .. })) = self.calls.pending() else { return Vec::new() };
        let is_alone = self.calls.under_review().len() == 1;
        let is_doubtful = !matches!(effects, Effects::Previewed { doubt: None, .. }) && effects.involves_preview();
        // A real run would do all that the user has just left out.
        let may_run = is_alone && self.review.as_ref().is_some_and(|review| review.proposal.dropped.is_empty());
        let is_fresh = matches!(effects, Effects::Previewed { .. });
        let offered = [
            (Action::Approve, effects.can_be_approved()),
            (Action::Deny, true),
            (Action::Preview, is_alone && effects.can_be_previewed() && !is_fresh),
            (Action::RunForReal, may_run && is_doubtful),
            (Action::ReviewAll, self.calls.approvable().count() > 1),
            (Action::Edit, is_alone),
            (Action::Always, is_alone && !rules.is_empty() && effects.can_be_approved()),
            (Action::DropHunk, self.has_proposal()),
            (Action::RunForReal, may_run && is_fresh && !is_doubtful),
            (Action::Preview, is_alone && is_fresh),
            (Action::DropFile, self.has_proposal()),
        ];
        offered.into_iter().filter_map(|(action, is_offered)| is_offered.then_some(action)).collect()
    }

    pub fn answer(&mut self, action: Action) {
        let (is_offered, pending) =
            (self.answers().contains(&action), self.calls.pending().map(|(_, question)| question.clone()));
        let (Some(question), Some(review)) = (pending.filter(|_| is_offered), &mut self.review) else { return };
        let (purpose, text) = match action {
            Action::Deny => (Purpose::Reason, String::new()),
            Action::Edit => (Purpose::Argument(question.editable.0), question.editable.1),
            Action::Always => (Purpose::Rule, question.rules),
            Action::Approve => return self.decide(Decision::Approve),
            Action::Preview => return self.decide(|_| Decision::Preview),
            Action::RunForReal => return self.decide(|_| Decision::RunForReal),
            Action::ReviewAll => {
                self.calls.toggle_together();
                // Other calls are on show now, so the keys have to come live again.
                self.guard.show(None, std::time::Instant::now());
                return self.open_review();
            }
            _ => return review.proposal.toggle_dropped(action == Action::DropFile),
        };
        review.prompt = Some(Prompt {
            purpose,
            editor: Editor::with(&text),
            complaint: None,
            opening: (self.keymap.key(action).into(), text),
        });
        self.focus = Focus::Calls;
    }

    /// The key may have been the first letter of a sentence, so what followed it goes to the composer.
    pub fn leave_prompt(&mut self) {
        let Some(Prompt { editor, opening: (key, start), .. }) =
            self.review.as_mut().and_then(|review| review.prompt.take())
        else {
            return;
        };
        if let Some(typed) =
            editor.text().strip_prefix(&start).filter(|typed| key.len() == 1 && typed.starts_with(char::is_alphabetic))
        {
            self.type_text(&format!("{key}{typed}"), std::time::Instant::now());
        }
    }

    /// `origin` is how long a rule is to last.
    pub fn accept_prompt(&mut self, origin: RuleOrigin) {
        let Some(prompt) = self.prompt() else { return };
        let text = prompt.editor.text();
        match prompt.purpose {
            Purpose::Reason => self.decide(|_| Decision::Deny(text.clone())),
            Purpose::Argument(_) => self.decide(|_| Decision::Edit(text.clone())),
            Purpose::Rule => match text.lines().find_map(|line| line.parse::<Rule>().err()) {
                Some(why) => prompt.complaint = Some(why),
                None => self.decide(|dropped| Decision::Always(text.clone(), origin, dropped)),
            },
        }
    }

    /// Each question gets the dropped parts of its own proposal.
    fn decide(&mut self, decision: impl Fn(Vec<crate::protocol::Dropped>) -> Decision) {
        let Some(review) = &self.review else { return };
        let mut answered = Vec::new();
        for (view, question) in self.calls.under_review() {
            let own = review
                .proposal
                .dropped
                .iter()
                .filter(|part| question.proposal.iter().any(|change| change.path == part.path));
            self.send(Command::Decide(question.id, decision(own.cloned().collect())));
            answered.push(view.id.clone());
        }
        answered.iter().for_each(|id| self.calls.mark_answered(id));
        self.calls.follow();
    }
}
