//! The conversation of a delegate or an attempt, over the panes. It follows the end while the agent works.

use crossterm::event::KeyEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::widgets::{Clear, Widget};

use super::context::{Context, Reaction};
use crate::protocol::{AgentId, Command};
use crate::ui::keymap::{self, Action, Place};
use crate::ui::paint::{PaneFrame, Spans, span};
use crate::ui::panes::{ConversationPane, FRAME_WIDTH};
use crate::ui::state::SessionState;
use crate::ui::{labels, theme};

pub struct AgentPage {
    agent: AgentId,
    conversation: ConversationPane,
    /// The rows that a page key moves by, as last drawn.
    page: isize,
}

impl AgentPage {
    pub fn new(agent: AgentId) -> Self {
        Self { agent, conversation: ConversationPane::default(), page: 1 }
    }

    pub fn key(&mut self, key: KeyEvent, context: &mut Context) -> Reaction {
        let Some(transcript) = context.session.transcript_of(self.agent) else { return Reaction::Close };
        // The agent hears no message, so a letter starts one for the main agent, and scrolls nothing.
        if let Some(letter) = keymap::typed(key) {
            context.type_text(&letter.to_string());
            return Reaction::Close;
        }
        match context.keymap.find(&[Place::Anywhere, Place::Panes, Place::Calls], key) {
            Some(Action::Down) => self.conversation.scroll(transcript, 1),
            Some(Action::Up) => self.conversation.scroll(transcript, -1),
            Some(Action::PageDown) => self.conversation.scroll(transcript, self.page),
            Some(Action::PageUp) => self.conversation.scroll(transcript, -self.page),
            Some(Action::Top) => self.conversation.jump_to_start(),
            Some(Action::Bottom) => self.conversation.jump_to_end(),
            Some(Action::Zoom) => self.conversation.act(Action::Unfold, transcript),
            Some(Action::StopAgent) => context.outbox.send(Command::StopAgent(self.agent)),
            Some(Action::Suspend) => return Reaction::Act(Action::Suspend),
            _ => return Reaction::Close,
        }
        Reaction::Taken
    }

    pub fn scroll(&mut self, rows: isize, session: &SessionState) {
        if let Some(transcript) = session.transcript_of(self.agent) {
            self.conversation.scroll(transcript, rows);
        }
    }

    /// The status bar stays in view, to say when a question waits beneath.
    pub fn draw(&mut self, buffer: &mut Buffer, screen: Rect, context: &Context) {
        let log = context.session.calls();
        let (Some(branch), Some(transcript)) = (log.branch(self.agent), context.session.transcript_of(self.agent))
        else {
            return;
        };
        let area = Rect { height: screen.height.saturating_sub(1), ..screen };
        Clear.render(area, buffer);
        let state = labels::agent_state(branch, log).content;
        let detail = format!("{state} · {} · {}", branch.info.model, labels::cost(&branch.used));
        let hints = hints(branch.is_working(), area.width.saturating_sub(FRAME_WIDTH).into(), context);
        let inner = PaneFrame { name: &self.agent.to_string(), detail, focused: true, hints }.draw(buffer, area);
        self.page = (inner.height as isize - 2).max(1);
        self.conversation.draw_entries(buffer, inner, transcript);
    }
}

fn hints(is_working: bool, width: usize, context: &Context) -> Spans {
    let mut hints = vec![span("Esc", theme::KEY)];
    hints.push(match context.session.is_asking() {
        true => span(" to the question that waits  ", theme::WARNING),
        false => span(" close  ", theme::PLAIN),
    });
    hints.extend([span("↑ ↓", theme::KEY), span(" scroll  ", theme::PLAIN)]);
    hints.extend([span(context.keymap.key(Action::Zoom), theme::KEY), span(" unfold", theme::PLAIN)]);
    if is_working {
        hints.push("  ".into());
        hints.extend(context.keymap.hints(&[Action::StopAgent], width));
    }
    hints
}
