//! A text box that belongs to the pending call.

use std::time::{Duration, Instant};

use crossterm::event::KeyEvent;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout};
use ratatui::widgets::Clear;

use super::context::{Context, Reaction};
use crate::config::Rule;
use crate::protocol::{Decision, RuleOrigin};
use crate::ui::editor::Editor;
use crate::ui::keymap::{self, Action, Place};
use crate::ui::paint::{self, span};
use crate::ui::theme;

const MOST_EDITOR_ROWS: u16 = 8;
/// Words that a reason may begin with, whose first letter is the key that opens the box.
const WORDS_OF_DENIAL: &str = "no not nope nah naw never nevermind nothing nobody nowhere now need needs needless \
    next new name nice note nonsense normally nearly negative narrow non nein nicht nee niet nej nei nie não";
/// Without their first letter these are words too, so they count only if they were typed in one go.
const WORDS_IF_UNBROKEN: &str = "none nor neither";
/// A longer pause after the opening key was a look at the box.
const WITHIN_A_WORD: Duration = Duration::from_millis(250);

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
    opened: Instant,
    /// The first key came too soon after the opening one to be a fresh start. `None` before that key.
    is_unbroken: Option<bool>,
    /// The opening key is part of the text.
    has_kept_key: bool,
}

impl Prompt {
    pub fn new(purpose: Purpose, text: String, opening_key: &str) -> Self {
        Self {
            purpose,
            editor: Editor::with(&text),
            complaint: None,
            opening_key: opening_key.into(),
            opening_text: text,
            opened: Instant::now(),
            is_unbroken: None,
            has_kept_key: false,
        }
    }

    pub fn key(&mut self, key: KeyEvent, context: &mut Context) -> Reaction {
        self.is_unbroken.get_or_insert(context.now < self.opened + WITHIN_A_WORD);
        if !keymap::typed(key).is_some_and(char::is_alphabetic) {
            self.complete_first_word();
        }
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

    /// "o" after `n` was "no".
    fn complete_first_word(&mut self) {
        let Some(typed) = self.editor.only_line().filter(|_| self.purpose == Purpose::Reason) else { return };
        let word = format!("{}{typed}", self.opening_key);
        let is_among = |words: &str| words.split(' ').any(|each| each == word);
        if is_among(WORDS_OF_DENIAL) || (self.is_unbroken == Some(true) && is_among(WORDS_IF_UNBROKEN)) {
            self.keep_opening_key();
        }
    }

    /// Puts the key that opened the box at the start of the text.
    pub fn keep_opening_key(&mut self) {
        if !std::mem::replace(&mut self.has_kept_key, true) {
            self.editor = Editor::with(&format!("{}{}", self.opening_key, self.editor.text()));
        }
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
            let key = if self.has_kept_key { "" } else { &self.opening_key };
            context.type_text(&format!("{key}{typed}"));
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
            (None, Purpose::Reason) if context.panes.diff().comments().count() > 0 => {
                ("Deny: Enter sends, with your comments; Esc goes back".into(), "A reason for the model, or none")
            }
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
