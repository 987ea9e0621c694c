//! What a change of mode, `/apply` and `/discard` come to, given the state of the draft.

use super::modes::{Overlay, menus};
use super::panes::Panes;
use super::state::SessionState;
use crate::protocol::{DraftCommand, Mode, SandboxLevel, SessionInfo};

/// The mode after this one. Where a draft would be refused, it is passed over.
pub fn next_mode(info: &SessionInfo) -> Mode {
    match info.mode {
        Mode::Ask => Mode::ReadOnly,
        Mode::ReadOnly => Mode::Auto,
        Mode::Auto if info.sandbox == SandboxLevel::Full => Mode::Draft,
        Mode::Auto | Mode::Draft => Mode::Ask,
    }
}

/// It never applies what the user has dropped. If that cannot be named for want of a review, it asks for one.
pub fn apply_command(session: &SessionState, panes: &Panes) -> DraftCommand {
    match panes.reviewed(session) {
        None if !panes.diff().review().dropped().is_empty() => DraftCommand::Review,
        reviewed => DraftCommand::Apply(reviewed),
    }
}

/// What to ask before going to `mode`. While a task runs the draft can only be kept, so there is nothing to ask.
pub fn question_on_leaving(mode: Mode, session: &SessionState, panes: &Panes) -> Option<Overlay> {
    if mode == Mode::Draft || !session.is_in_pending_draft() || session.is_busy() {
        return None;
    }
    Some(menus::leave_draft(session.draft(), apply_command(session, panes), mode))
}
