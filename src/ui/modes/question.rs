//! The answers that a call's question takes, and what each does.

use super::context::Context;
use super::prompt::{Prompt, Purpose};
use crate::protocol::{Decision, Effects};
use crate::ui::keymap::Action;
use crate::ui::panes::Focus;
use crate::ui::state::offers;

/// Those worth a hint. A fresh preview can be made again, but to offer that would suggest that there is none.
pub fn hinted_answers(context: &Context) -> Vec<Action> {
    let pending = context.panes.calls().pending(context.session.calls());
    let is_previewed = pending.is_some_and(|asking| matches!(asking.question.effects, Effects::Previewed { .. }));
    let mut answers = offered_answers(context);
    answers.retain(|&answer| answer != Action::Preview || !is_previewed);
    answers
}

/// The likeliest first.
pub fn offered_answers(context: &Context) -> Vec<Action> {
    let log = context.session.calls();
    let Some(pending) = context.panes.calls().pending(log) else { return Vec::new() };
    let effects = &pending.question.effects;
    let is_alone = context.panes.calls().under_review(log).len() == 1;
    let has_proposal = context.panes.diff().has_proposal();
    let is_fresh = matches!(effects, Effects::Previewed { .. });
    let is_doubtful = effects.involves_preview() && !matches!(effects, Effects::Previewed { doubt: None, .. });
    // A real run would do all that the user has just left out.
    let may_run = is_alone && context.panes.diff().dropped().is_empty();
    let offered = [
        (Action::Approve, effects.can_be_approved()),
        (Action::Deny, true),
        (Action::Preview, is_alone && effects.can_be_previewed() && !is_fresh),
        (Action::RunForReal, may_run && is_doubtful),
        (Action::ReviewAll, offers::beside(log, pending.view).len() > 1),
        (Action::Edit, is_alone && !pending.question.editable_name.is_empty()),
        (Action::Always, is_alone && !pending.question.rules.is_empty() && effects.can_be_approved()),
        (Action::DropHunk, has_proposal),
        (Action::RunForReal, may_run && is_fresh && !is_doubtful),
        (Action::Preview, is_alone && is_fresh),
        (Action::DropFile, has_proposal),
    ];
    offered.into_iter().filter_map(|(action, is_offered)| is_offered.then_some(action)).collect()
}

/// No key approves a change of which no changed line is on the screen.
pub fn hides_change(context: &Context) -> bool {
    context.panes.diff().has_proposal() && !context.panes.is_change_in_view()
}

/// Does nothing unless the answer is offered. Returns the box to open for an answer that takes text.
pub fn answer(action: Action, context: &mut Context) -> Option<Prompt> {
    if !offered_answers(context).contains(&action) {
        context.panes.composer().set_remark(context.keymap.refusal(action));
        return None;
    }
    match action {
        Action::Approve | Action::Always if hides_change(context) => context.panes.bring_change_into_view(),
        Action::Deny | Action::Edit | Action::Always => return prompt_for(action, context),
        Action::Approve => context.decide(&Decision::Approve(Vec::new())),
        Action::Preview => context.decide(&Decision::Preview),
        Action::RunForReal => context.decide(&Decision::RunForReal),
        Action::ReviewAll => {
            context.panes.act(action, context.session, context.outbox);
            // Other calls are on show now, so the keys have to come live again.
            context.guard.show(None, context.now);
        }
        _ => context.panes.act(action, context.session, context.outbox),
    }
    None
}

fn prompt_for(action: Action, context: &mut Context) -> Option<Prompt> {
    let question = context.panes.calls().pending(context.session.calls())?.question;
    let key = context.keymap.key(action);
    context.panes.set_focus(Focus::Calls);
    Some(match action {
        Action::Edit => {
            let name = question.editable_name.to_owned();
            let text = question.editable_text.clone();
            Prompt::new(Purpose::Argument(name), text, key)
        }
        Action::Always => Prompt::new(Purpose::Rule, question.rules.clone(), key),
        _ => Prompt::new(Purpose::Reason, String::new(), key),
    })
}
