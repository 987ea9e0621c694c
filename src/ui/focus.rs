//! Where the focus goes when something comes up for the user to decide, or goes away.

use super::approval::Subject;
use super::modes::Modes;
use super::panes::{Focus, Panes};
use super::state::SessionState;

/// The question on show has changed from `earlier`.
pub fn follow_subject(earlier: Option<Subject>, modes: &Modes, session: &SessionState, panes: &mut Panes) {
    match modes.subject() {
        // A background command's question had come before the review.
        Some(Subject::Draft(_)) if matches!(earlier, Some(Subject::Call(_))) && panes.focus() == Focus::Calls => {
            panes.set_focus(Focus::Diff);
        }
        Some(Subject::Draft(_)) => {}
        Some(_) if modes.holds_focus() => {}
        Some(_) if panes.composer().is_empty() => turn_to(Focus::Calls, panes),
        Some(_) if earlier.is_none() => panes.set_focus(Focus::Composer),
        Some(_) => {}
        // The user is looking at another call while this one waits.
        None if session.calls().is_asking() => {}
        // Or at one task's or call's part of the draft.
        None if session.review().is_some() => {}
        None => {
            panes.unzoom();
            panes.set_focus(Focus::Composer);
        }
    }
}

/// A draft's review takes the focus unless the user is writing or searching, or a call waits.
pub fn follow_review(modes: &Modes, session: &SessionState, panes: &mut Panes) {
    let is_engaged = session.is_busy() || modes.holds_focus() || !panes.composer().is_empty();
    if !is_engaged && !session.calls().is_asking() {
        turn_to(Focus::Diff, panes);
    }
}

/// The model's question and its plan stand in the conversation, which may be out of view from another pane.
pub fn follow_options(modes: &Modes, session: &SessionState, panes: &mut Panes) {
    let is_elsewhere = matches!(panes.focus(), Focus::Calls | Focus::Diff);
    if is_elsewhere && !modes.holds_focus() && !session.calls().is_asking() {
        turn_to(Focus::Composer, panes);
    }
}

fn turn_to(focus: Focus, panes: &mut Panes) {
    if panes.focus() != focus {
        panes.unzoom();
        panes.set_focus(focus);
    }
}
