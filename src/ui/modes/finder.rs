//! The box for searching the conversation, in the composer's place.

use crossterm::event::KeyEvent;
use ratatui::Frame;
use ratatui::widgets::Clear;

use super::context::{Context, Reaction};
use crate::ui::editor::Editor;
use crate::ui::keymap::{Action, Place};
use crate::ui::paint;
use crate::ui::panes::Focus;

#[derive(Default)]
pub struct Finder {
    editor: Editor,
}

impl Finder {
    pub fn key(&mut self, key: KeyEvent, context: &mut Context) -> Reaction {
        // The keys that follow must not reach a question that came while the box was open.
        if context.panes.subject(context.session).is_some() {
            context.panes.set_focus(Focus::Conversation);
        }
        match context.keymap.find(&[Place::Anywhere, Place::Composer], key) {
            Some(Action::Send) => {
                context.panes.search(&self.editor.text(), context.session);
                Reaction::Close
            }
            Some(Action::Stop | Action::Interrupt) => Reaction::Close,
            _ => {
                self.editor.input(key);
                Reaction::Taken
            }
        }
    }

    pub fn paste(&mut self, text: &str) {
        self.editor.insert(text);
    }

    pub fn draw(&mut self, frame: &mut Frame, context: &Context) {
        let areas = context.panes.areas();
        frame.render_widget(Clear, areas.composer_rule);
        frame.render_widget(Clear, areas.composer);
        paint::draw_rule(frame.buffer_mut(), areas.composer_rule, "search: Enter finds, Esc goes back ");
        self.editor.draw(frame, areas.composer, true, "Text to find");
    }
}
