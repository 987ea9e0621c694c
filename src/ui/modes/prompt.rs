//! A text box that belongs to the pending call.

use crossterm::event::KeyEvent;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout};
use ratatui::widgets::Clear;

use super::context::{Context, Reaction};
use crate::config::Rule;
use crate::protocol::{Decision, RuleOrigin};
use crate::ui::editor::Editor;
use crate::ui::keymap::{Action, Place};
use crate::ui::paint::{self, span};
use crate::ui::theme;

const MOST_EDITOR_ROWS: u16 = 8;

#[derive(PartialEq)]
pub enum Purpose {
    Reason,
    /// With the argument's name.
    Argument(String),
    Rule,
}

pub struct Prompt {
    purpose: Purpose,
    editor: Editor,
    complaint: Option<String>,
    /// The name of the key that opened it.
    opening_key: String,
    opening_text: String,
}

impl Prompt {
    pub fn new(purpose: Purpose, text: String, opening_key: &str) -> Self {
        Self {
            purpose,
            editor: Editor::with(&text),
            complaint: None,
            opening_key: opening_key.into(),
            opening_text: text,
        }
    }

    pub fn key(&mut self, key: KeyEvent, context: &mut Context) -> Reaction {
        match context.keymap.find(&[Place::Anywhere, Place::Composer, Place::Rule], key) {
            Some(Action::Send) => return self.accept(RuleOrigin::Session, context),
            Some(Action::SaveRule) if self.purpose == Purpose::Rule => {
                return self.accept(RuleOrigin::Project, context);
            }
            Some(Action::Stop | Action::Interrupt) => return self.leave(context),
            Some(Action::NewLine) => self.editor.insert("\n"),
            Some(_) => {}
            None => self.editor.input(key),
        }
        Reaction::Taken
    }

    pub fn paste(&mut self, text: &str) {
        self.editor.insert(text);
    }

    /// `origin` is how long a rule is to last.
    fn accept(&mut self, origin: RuleOrigin, context: &mut Context) -> Reaction {
        let text = self.editor.text();
        let decision = match self.purpose {
            Purpose::Reason => Decision::Deny(text),
            Purpose::Argument(_) => Decision::Edit(text),
            Purpose::Rule => {
                self.complaint = text.lines().find_map(|line| line.parse::<Rule>().err());
                if self.complaint.is_some() {
                    return Reaction::Taken;
                }
                Decision::Always(text, origin, Vec::new())
            }
        };
        context.decide(&decision);
        Reaction::Close
    }

    /// The opening key may have been the first letter of a sentence, so what followed it goes to the composer.
    fn leave(&self, context: &mut Context) -> Reaction {
        let text = self.editor.text();
        if let Some(typed) = text.strip_prefix(&self.opening_text)
            && self.opening_key.len() == 1
            && typed.starts_with(char::is_alphabetic)
        {
            context.type_text(&format!("{}{typed}", self.opening_key));
        }
        Reaction::Close
    }

    /// With its label.
    pub fn height(&self, width: u16) -> u16 {
        1 + self.editor.height(width).min(MOST_EDITOR_ROWS)
    }

    pub fn draw(&mut self, frame: &mut Frame, context: &Context) {
        let footer = context.panes.areas().calls_footer;
        let (words, placeholder) = match (&self.complaint, &self.purpose) {
            (Some(complaint), _) => (complaint.clone(), ""),
            (None, Purpose::Reason) => ("Deny: Enter sends, Esc goes back".into(), "A reason for the model, or none"),
            (None, Purpose::Argument(name)) => (format!("Edit {name}: Enter asks again, Esc goes back"), ""),
            (None, Purpose::Rule) => {
                let save = context.keymap.key(Action::SaveRule);
                (format!("Allow: Enter this session, {save} this project, Esc back"), "tool(pattern)")
            }
        };
        let [label, editor] = Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(footer);
        frame.render_widget(Clear, footer);
        paint::draw_rows(
            frame.buffer_mut(),
            label,
            [&paint::clip(&[span(words, theme::WARNING)], footer.width.into())],
        );
        self.editor.draw(frame, editor, true, placeholder);
    }
}
