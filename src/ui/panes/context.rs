//! What a pane may read while it draws.

use std::time::Instant;

use ratatui::layout::Rect;

use super::layout::Focus;
use crate::protocol::Standing;
use crate::ui::keymap::{Action, Keymap};
use crate::ui::paint::Spans;
use crate::ui::state::SessionState;

/// A pane's borders and margins.
pub const FRAME_WIDTH: u16 = 4;

pub struct DrawContext<'a> {
    pub session: &'a SessionState,
    pub keymap: &'a Keymap,
    pub focus: Focus,
    /// A question is on show.
    pub is_asking: bool,
    /// The session's, or stale where the user has dropped part of what was checked.
    pub standing: Standing,
    /// How many comments on the diff wait for the next message.
    pub comments: usize,
    pub now: Instant,
}

impl DrawContext<'_> {
    /// As many hints as fit in the bottom border of a pane in `area`.
    pub fn hints(&self, actions: &[Action], area: Rect) -> Spans {
        self.keymap.hints(actions, area.width.saturating_sub(FRAME_WIDTH + 1).into())
    }
}
