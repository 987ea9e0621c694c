//! A question is on show. While the focus is on it, keys pass the guard and may answer it.

use crossterm::event::KeyEvent;
use ratatui::buffer::Buffer;

use super::context::{Context, Reaction};
use super::question::{hides_change, hinted_answers, offered_answers};
use crate::ui::approval::Subject;
use crate::ui::keymap::{Action, Place};
use crate::ui::paint::{self, Spans, span};
use crate::ui::panes::FRAME_WIDTH;
use crate::ui::theme;

pub struct Review {
    subject: Subject,
}

/// Whether the action makes sense beside a question. Those on past changes and on finished calls do not.
fn applies(action: Action, context: &Context) -> bool {
    use Action::*;
    match action {
        Preview | Edit | Always | RunForReal | ReviewAll | DropHunk | DropFile => {
            offered_answers(context).contains(&action)
        }
        RevertHunk | RevertFile | RevertAll | UndoRevert | NextScope | ShowDiff | OpenFile => false,
        WholeOutput | StopBackground => false,
        Fold | OpenAgent | StopAgent => context.panes.calls().offers(action, context.session.calls()),
        _ => true,
    }
}

impl Review {
    pub fn new(subject: Subject) -> Self {
        Self { subject }
    }

    pub fn subject(&self) -> Subject {
        self.subject
    }

    pub fn key(&self, key: KeyEvent, context: &mut Context) -> Reaction {
        if !context.panes.is_focus_on_question() || context.keymap.find(&[Place::Anywhere], key).is_some() {
            return Reaction::Pass;
        }
        let has_proposal = context.panes.diff().has_proposal();
        let places: &[_] = match self.subject {
            Subject::Budget => &[Place::Budget],
            _ if has_proposal && context.panes.diff().is_picking() => {
                &[Place::Pending, Place::Panes, Place::Diff, Place::Calls]
            }
            _ if has_proposal => &[Place::Pending, Place::Panes, Place::Calls, Place::Diff],
            _ => &[Place::Pending, Place::Panes, Place::Calls],
        };
        let in_place = |&place: &Place| context.keymap.find(&[place], key);
        let action = places.iter().filter_map(in_place).find(|&action| applies(action, context));
        context.press(self.subject, key, action)
    }

    /// Draws the keys under the call or, where only its proposal is on the screen, under that.
    pub fn draw(&self, buffer: &mut Buffer, context: &Context) {
        let areas = context.panes.areas();
        if !areas.calls.is_empty() {
            let width = usize::from(areas.calls_footer.width);
            paint::draw_rows(buffer, areas.calls_footer, [&paint::clip(&self.answer_keys(width, context), width)]);
        } else if context.panes.diff().has_proposal() {
            let width = areas.diff.width.saturating_sub(FRAME_WIDTH);
            paint::draw_hints(buffer, areas.diff, &self.answer_keys(width.into(), context));
        }
    }

    /// The keys that answer the question, dimmed while they would not.
    fn answer_keys(&self, width: usize, context: &Context) -> Spans {
        let actions = match self.subject {
            Subject::Budget => vec![Action::Continue, Action::Stop],
            _ => hinted_answers(context),
        };
        let has_focus = context.panes.is_focus_on_question();
        let is_live = has_focus && context.guard.is_live(self.subject, context.now);
        let together = context.panes.calls().under_review(context.session.calls()).len();
        let lead = if has_focus { String::new() } else { format!("{}, then ", context.keymap.key(Action::NextPane)) };
        let mut keys = context.keymap.hints(&actions, width.saturating_sub(lead.len()));
        context.panes.diff().reword(&mut keys);
        if hides_change(context) {
            let approving = [Action::Approve, Action::Always].map(|action| context.keymap.key(action));
            for hint in keys.chunks_mut(2).filter(|hint| approving.contains(&hint[0].content.trim())) {
                hint.iter_mut().for_each(|part| part.style = theme::DIM);
            }
        }
        for label in &mut keys {
            match &*label.content {
                " approve" if together > 1 => label.content = format!(" approve all {together}").into(),
                " all together" if together > 1 => label.content = " one at a time".into(),
                _ => {}
            }
            if !is_live {
                label.style = theme::DIM;
            }
        }
        keys.insert(0, span(lead, theme::WARNING));
        keys
    }
}
