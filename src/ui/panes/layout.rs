//! Which pane has the focus, and where the panes go.

use ratatui::layout::{Constraint, Layout, Position, Rect};

use crate::ui::keymap::Action;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Focus {
    #[default]
    Composer,
    Calls,
    Diff,
    Conversation,
}

/// An empty area is a pane that is not shown.
#[derive(Clone, Copy, Default)]
pub struct Areas {
    pub conversation: Rect,
    pub calls: Rect,
    pub diff: Rect,
    pub status: Rect,
    /// Inside the conversation pane; known once that is drawn.
    pub composer: Rect,
    /// The line above the composer; likewise.
    pub composer_rule: Rect,
    /// The rows of the calls pane that are left to the modes; known once that is drawn.
    pub calls_footer: Rect,
}

impl Areas {
    pub fn pane_at(&self, point: Position) -> Focus {
        if self.calls.contains(point) {
            Focus::Calls
        } else if self.diff.contains(point) {
            Focus::Diff
        } else if self.composer.contains(point) {
            Focus::Composer
        } else {
            Focus::Conversation
        }
    }
}

/// What the panes have to show.
pub struct Needs {
    pub is_asking: bool,
    /// The height at which the calls pane shows all of the pending call; 0 where it has no calls.
    pub calls: u16,
    pub has_diff: bool,
    /// The diff pane shows a draft, to be read beside the report.
    pub has_review: bool,
    /// The height at which the diff pane shows all of the proposal, if there is one. Only stacked panes go by it.
    pub proposal: Option<u16>,
}

pub fn is_wide(area: Rect) -> bool {
    area.width >= 100 && area.height >= 20
}

/// How the user has arranged the panes.
pub struct Arrangement {
    focus: Focus,
    is_zoomed: bool,
    /// The conversation's share of the width, in per cent.
    split: u16,
    /// Rows that the user has given to Calls, or taken from it.
    calls_bias: i16,
}

impl Default for Arrangement {
    fn default() -> Self {
        Self { focus: Focus::Composer, is_zoomed: false, split: 40, calls_bias: 0 }
    }
}

impl Arrangement {
    pub fn act(&mut self, action: Action) {
        match action {
            Action::Zoom | Action::ZoomPane => self.is_zoomed = !self.is_zoomed,
            Action::SplitLeft => self.split = self.split.saturating_sub(5).max(20),
            Action::SplitRight => self.split = (self.split + 5).min(70),
            Action::SplitUp => self.calls_bias = (self.calls_bias - 2).max(-30),
            Action::SplitDown => self.calls_bias = (self.calls_bias + 2).min(30),
            _ => {}
        }
    }

    /// A draft that waits for its review comes before the calls that made it.
    pub fn step_focus(&mut self, is_forward: bool, has_draft: bool) {
        let mut order = [Focus::Composer, Focus::Calls, Focus::Diff, Focus::Conversation];
        if has_draft {
            order.swap(1, 2);
        }
        let position = order.iter().position(|&focus| focus == self.focus).unwrap_or_default();
        let step = if is_forward { 1 } else { order.len() - 1 };
        self.focus = order[(position + step) % order.len()];
    }

    pub fn focus(&self) -> Focus {
        self.focus
    }

    pub fn set_focus(&mut self, focus: Focus) {
        self.focus = focus;
    }

    pub fn is_zoomed(&self) -> bool {
        self.is_zoomed
    }

    pub fn unzoom(&mut self) {
        self.is_zoomed = false;
    }

    fn fills_screen(&self, screen: Rect) -> bool {
        self.is_zoomed || screen.height.saturating_sub(1) < 16
    }

    /// The width of the calls pane beside or under the others.
    pub fn shared_calls_width(&self, screen: Rect) -> u16 {
        if !is_wide(screen) {
            return screen.width;
        }
        screen.width - (u32::from(screen.width) * u32::from(self.split) / 100) as u16
    }

    pub fn areas(&self, screen: Rect, needs: &Needs) -> Areas {
        let [body, status] = Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(screen);
        let mut areas = Areas { status, ..Areas::default() };
        if self.fills_screen(screen) {
            match self.focus {
                Focus::Calls => areas.calls = body,
                Focus::Diff => areas.diff = body,
                Focus::Composer | Focus::Conversation => areas.conversation = body,
            }
        } else if is_wide(screen) {
            let right_width = Constraint::Length(self.shared_calls_width(screen));
            let [left, right] = Layout::horizontal([Constraint::Fill(1), right_width]).areas(body);
            let calls_height = Constraint::Length(self.wide_calls_height(body.height, needs));
            areas.conversation = left;
            [areas.calls, areas.diff] = Layout::vertical([calls_height, Constraint::Fill(1)]).areas(right);
        } else {
            let [calls, diff] = self.stacked_heights(body.height, needs).map(Constraint::Length);
            [areas.conversation, areas.calls, areas.diff] =
                Layout::vertical([Constraint::Fill(1), calls, diff]).areas(body);
        }
        areas
    }

    fn wide_calls_height(&self, height: u16, needs: &Needs) -> u16 {
        let usual = height * 2 / 5;
        let calls = match self.focus {
            _ if needs.proposal.is_some() => needs.calls.clamp(7, height * 11 / 20),
            _ if needs.is_asking => needs.calls.clamp(usual, height - 5),
            Focus::Calls => height * 3 / 5,
            _ if needs.has_review => (height / 5).max(5),
            Focus::Diff => (height / 5).max(5),
            _ => usual,
        };
        if needs.is_asking { calls } else { calls.saturating_add_signed(self.calls_bias).clamp(4, height - 4) }
    }

    /// Of Calls and of Diff. A pane with nothing to show keeps only its title.
    fn stacked_heights(&self, height: u16, needs: &Needs) -> [u16; 2] {
        let small = height / 4 + 1;
        let rest = height - 6;
        match self.focus {
            _ if let Some(proposal) = needs.proposal => {
                let calls = needs.calls.min(rest.saturating_sub(proposal).max(rest / 2));
                [calls, proposal.min(rest - calls)]
            }
            _ if needs.is_asking => [needs.calls.min(rest - 1), 1],
            Focus::Calls => [rest - 1, 1],
            Focus::Diff if needs.has_review => [1, height - 1 - (height / 3).max(7)],
            Focus::Diff => [1, rest - 1],
            _ if needs.has_diff => [1, small + 2],
            _ if needs.calls > 0 => [small + 1, 1],
            _ => [1, 1],
        }
    }
}
