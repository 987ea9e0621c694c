//! A draft is on show for review. While the focus is on it, keys pass the guard and may apply it.

use crossterm::event::KeyEvent;
use ratatui::buffer::Buffer;

use super::context::{Context, Reaction};
use crate::protocol::{AttemptsCommand, Command, DraftCommand, ReviewId, Standing};
use crate::ui::approval::Subject;
use crate::ui::keymap::{Action, Place};
use crate::ui::paint::{self, Spans, span};
use crate::ui::panes::{FRAME_WIDTH, Focus};
use crate::ui::theme;

pub struct DraftKeys {
    review: ReviewId,
}

/// Whether the action makes sense in the review. The key of any other starts a message.
fn applies(action: Action, context: &Context) -> bool {
    if action.place() == Place::Attempts {
        return context.session.attempts().is_some();
    }
    let Some(review) = context.session.review() else { return false };
    match action {
        Action::DropHunk | Action::DropFile => true,
        Action::CheckAgain => !review.checks.is_empty(),
        Action::Resolve => context.panes.diff().review().open_conflicts(review).next().is_some(),
        // An editor would open the user's own file, which is not what the pane shows.
        Action::OpenFile => false,
        _ => action.place() != Place::Pending,
    }
}

/// The number of the attempt that the key stands for, while their table is on show.
pub fn attempt_of(key: KeyEvent, context: &Context) -> Option<u32> {
    let attempts = context.session.attempts().filter(|_| context.panes.diff().is_reviewing())?;
    context.keymap.number_of(Action::ShowAttempt, key).filter(|&number| number as usize <= attempts.all.len())
}

impl DraftKeys {
    pub fn new(review: ReviewId) -> Self {
        Self { review }
    }

    pub fn subject(&self) -> Subject {
        Subject::Draft(self.review)
    }

    pub fn key(&self, key: KeyEvent, context: &mut Context) -> Reaction {
        if context.panes.focus() != Focus::Diff || context.keymap.find(&[Place::Anywhere], key).is_some() {
            return Reaction::Pass;
        }
        let in_place = |&place: &Place| context.keymap.find(&[place], key);
        let places = [Place::Draft, Place::Attempts, Place::Pending, Place::Panes, Place::Diff];
        let attempt = attempt_of(key, context);
        let mut actions = places.iter().filter_map(in_place);
        let action = actions.find(|&action| match action {
            Action::ShowAttempt => attempt.is_some(),
            _ => applies(action, context),
        });
        context.panes.diff_mut().set_named_attempt(attempt);
        context.press(self.subject(), key, action)
    }

    /// Draws the keys on the diff pane's bottom border.
    pub fn draw(&self, buffer: &mut Buffer, context: &Context) {
        let area = context.panes.areas().diff;
        let width = area.width.saturating_sub(FRAME_WIDTH);
        paint::draw_hints(buffer, area, &self.hints(width.into(), context));
    }

    /// They are dimmed while they would not act.
    fn hints(&self, width: usize, context: &Context) -> Spans {
        let focus = context.panes.focus();
        let lead = match focus {
            Focus::Diff => String::new(),
            Focus::Composer => format!("{}, then ", context.keymap.key(Action::NextPane)),
            Focus::Calls | Focus::Conversation => return Vec::new(),
        };
        let range_end = if context.session.attempts().is_some() { "-8".len() } else { 0 };
        let mut hints = context.keymap.hints(&hinted_actions(context), width.saturating_sub(lead.len() + range_end));
        context.panes.diff().reword(&mut hints);
        if let Some(attempts) = context.session.attempts()
            && let Some([keys, _]) = hints.chunks_mut(2).find(|hint| hint[1].content == " attempt")
        {
            let last = context.keymap.key_for(Action::ShowAttempt, attempts.all.len());
            keys.content = format!("{}-{last}", keys.content).into();
        }
        let is_live = focus == Focus::Diff && context.guard.is_live(self.subject(), context.now);
        if !is_live || !context.panes.is_change_in_view() {
            for hint in &mut hints {
                hint.style = theme::DIM;
            }
        }
        hints.insert(0, span(lead, theme::WARNING));
        hints
    }
}

/// The likeliest first.
fn hinted_actions(context: &Context) -> Vec<Action> {
    use Action::*;
    let mut actions = vec![Resolve, Apply, ShowAttempt, KeepAttempt];
    // Checking again would remove the other attempts.
    if context.panes.standing(context.session) != Standing::Verified && context.session.attempts().is_none() {
        actions.push(CheckAgain);
    }
    if context.session.review().is_some_and(|review| !review.diffs.is_empty()) {
        actions.extend([DropHunk, Comment]);
        if context.panes.diff().is_picking() {
            actions.extend([Down, PickBelow, PickLines, NextHunk]);
        } else {
            actions.extend([DropFile, NextHunk, PickLines, SplitHunk, NextFile, ZoomPane, SideBySide, NextScope]);
        }
    }
    actions.retain(|&action| applies(action, context));
    actions
}

/// Carries out one of the table's actions.
pub fn choose_attempt(action: Action, context: &mut Context) {
    let Some(attempts) = context.session.attempts() else { return };
    let command = match context.panes.diff().named_attempt() {
        _ if action == Action::KeepAttempt => AttemptsCommand::Keep,
        Some(number) if number != attempts.chosen => AttemptsCommand::Choose(number),
        _ => return,
    };
    context.outbox.send(Command::Attempts(command));
}

/// Carries out one of the review's own actions.
pub fn answer(action: Action, context: &mut Context) {
    let Some(reviewed) = context.panes.reviewed(context.session) else { return };
    let command = match action {
        Action::Apply if !context.panes.is_change_in_view() => return context.panes.bring_change_into_view(),
        Action::Apply => DraftCommand::Apply(Some(reviewed)),
        Action::CheckAgain => DraftCommand::CheckAgain(reviewed),
        Action::Resolve => DraftCommand::Resolve(reviewed),
        _ => return,
    };
    context.outbox.send(Command::Draft(command));
    context.session.mark_review_answered();
}
