//! Where the panes go.

use ratatui::layout::{Constraint, Layout, Rect};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Focus {
    #[default]
    Composer,
    Calls,
    Diff,
    Conversation,
}

impl Focus {
    pub fn step(self, forward: bool) -> Self {
        const ORDER: [Focus; 4] = [Focus::Composer, Focus::Calls, Focus::Diff, Focus::Conversation];
        ORDER[(self as usize + if forward { 1 } else { 3 }) % ORDER.len()]
    }
}

/// An empty area is a pane that is not shown.
#[derive(Clone, Copy, Default)]
pub struct Areas {
    pub conversation: Rect,
    /// Inside the conversation pane; known once that is drawn.
    pub composer: Rect,
    pub calls: Rect,
    pub diff: Rect,
    pub status: Rect,
}

pub struct Needs {
    pub focus: Focus,
    pub zoomed: bool,
    pub is_asking: bool,
    /// The height at which the calls pane shows all of the pending call; 0 where it has no calls.
    pub calls: u16,
    pub has_diff: bool,
    /// The height at which the diff pane shows all of the proposal, if there is one. Only stacked panes go by it.
    pub proposal: Option<u16>,
    /// The conversation's share of the width, in per cent.
    pub split: u16,
    pub calls_bias: i16,
}

pub fn is_wide(area: Rect) -> bool {
    area.width >= 100 && area.height >= 20
}

pub fn calls_width(area: Rect, split: u16) -> u16 {
    if is_wide(area) { area.width - (u32::from(area.width) * u32::from(split) / 100) as u16 } else { area.width }
}

pub fn arrange(area: Rect, needs: &Needs) -> Areas {
    let [body, status] = Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(area);
    let (height, mut areas) = (body.height, Areas { status, ..Areas::default() });
    if needs.zoomed || height < 16 {
        *match needs.focus {
            Focus::Calls => &mut areas.calls,
            Focus::Diff => &mut areas.diff,
            _ => &mut areas.conversation,
        } = body;
    } else if is_wide(area) {
        let [left, right] =
            Layout::horizontal([Constraint::Fill(1), Constraint::Length(calls_width(area, needs.split))]).areas(body);
        let usual = height * 2 / 5;
        let calls = match needs.focus {
            _ if needs.proposal.is_some() => needs.calls.clamp(7, height * 11 / 20),
            _ if needs.is_asking => needs.calls.clamp(usual, height - 5),
            Focus::Diff => (height / 5).max(5),
            Focus::Calls => height * 3 / 5,
            _ => usual,
        };
        let calls =
            if needs.is_asking { calls } else { calls.saturating_add_signed(needs.calls_bias).clamp(4, height - 4) };
        areas.conversation = left;
        [areas.calls, areas.diff] = Layout::vertical([Constraint::Length(calls), Constraint::Fill(1)]).areas(right);
    } else {
        // Stacked. A pane with nothing to show keeps only its title.
        let (small, rest) = (height / 4 + 1, height - 6);
        let [calls, diff] = match needs.focus {
            _ if let Some(proposal) = needs.proposal => {
                let calls = needs.calls.min(rest.saturating_sub(proposal).max(rest / 2));
                [calls, proposal.min(rest - calls)]
            }
            _ if needs.is_asking => [needs.calls.min(rest - 1), 1],
            Focus::Calls => [rest - 1, 1],
            Focus::Diff => [1, rest - 1],
            _ if needs.has_diff => [1, small + 2],
            _ => [if needs.calls > 0 { small + 1 } else { 1 }, 1],
        };
        [areas.conversation, areas.calls, areas.diff] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(calls), Constraint::Length(diff)]).areas(body);
    }
    areas
}
