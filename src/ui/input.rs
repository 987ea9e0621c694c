//! Decides who gets a key or a paste.

use std::time::Instant;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind};

use super::app::App;
use super::approval::{Meaning, Subject};
use super::keymap::{self, Action, Place};
use super::layout::Focus;
use super::overlay::{Choice, Reaction};
use crate::protocol::Tone;

const MOST_PASTE_BYTES: usize = 1 << 20;

impl App {
    pub fn input(&mut self, event: Event, now: Instant) {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => {
                self.key(key, now);
                self.guard.heard(false, now);
            }
            Event::Paste(text) => self.paste(&text, now),
            _ => {}
        }
        self.notice_question();
    }

    fn paste(&mut self, text: &str, now: Instant) {
        if let Some(Meaning::Type(held)) = self.guard.interrupt(true) {
            self.type_text(&held, now);
        }
        if text.len() > MOST_PASTE_BYTES {
            return self
                .conversation
                .note(Tone::Warning, "That paste is over 1 MB. Save it as a file in the project and name the file.");
        }
        self.overlay = None;
        match self.prompt() {
            Some(prompt) => prompt.editor.insert(text),
            None => self.type_text(text, now),
        }
    }

    pub fn type_text(&mut self, text: &str, now: Instant) {
        self.focus = Focus::Composer;
        self.composer.insert(text);
        self.guard.heard(true, now);
    }

    fn key(&mut self, key: KeyEvent, now: Instant) {
        match self.guard.interrupt(keymap::typed(key).is_some()) {
            Some(Meaning::Act(action)) => self.act(action),
            Some(Meaning::Type(held)) => {
                self.type_text(&held, now);
                // Someone used to prompts that want y and Enter does not mean to send "y".
                if key.code == KeyCode::Enter {
                    return;
                }
            }
            _ => {}
        }
        if let Some(overlay) = &mut self.overlay {
            match overlay.input(key) {
                Reaction::Stay => {}
                Reaction::Close => self.overlay = None,
                Reaction::Chosen(Choice::Open(next)) => self.overlay = Some(*next),
                Reaction::Chosen(Choice::Send(command)) => {
                    self.overlay = None;
                    self.send(command);
                }
            }
            return;
        }
        if self.prompt().is_some() {
            return self.prompt_key(key);
        }
        if let Some(action) = self.keymap.find(&[Place::Anywhere], key) {
            return self.act(action);
        }
        if self.focus == Focus::Composer {
            return self.composer_key(key, now);
        }
        match self.subject().filter(|_| self.is_answering()) {
            Some(subject) => self.question_key(subject, key, now),
            None => self.pane_key(key, now),
        }
    }

    /// Whether the focus is on the question, so that its keys apply.
    pub fn is_answering(&self) -> bool {
        self.subject().is_some() && (self.focus == Focus::Calls || (self.focus == Focus::Diff && self.has_proposal()))
    }

    fn prompt_key(&mut self, key: KeyEvent) {
        let action = self.keymap.find(&[Place::Anywhere, Place::Composer], key);
        let Some(review) = &mut self.review else { return };
        match (action, &mut review.prompt) {
            (Some(Action::Send), _) => self.accept_prompt(),
            (Some(Action::Stop | Action::Interrupt), prompt) => *prompt = None,
            (Some(Action::NewLine), Some(prompt)) => prompt.editor.insert("\n"),
            (None, Some(prompt)) => prompt.editor.input(key),
            _ => {}
        }
    }

    fn composer_key(&mut self, key: KeyEvent, now: Instant) {
        self.guard.heard(true, now);
        match self.keymap.find(&[Place::Composer], key) {
            Some(action) => self.act(action),
            None => self.composer.input(key),
        }
        if self.composer.is_empty() && self.subject().is_some() && self.focus == Focus::Composer {
            self.focus = Focus::Calls;
        }
    }

    fn question_key(&mut self, subject: Subject, key: KeyEvent, now: Instant) {
        let places: &[_] = match subject {
            Subject::Budget => &[Place::Budget],
            Subject::Call(_) if self.has_proposal() => &[Place::Pending, Place::Panes, Place::Calls, Place::Diff],
            Subject::Call(_) => &[Place::Pending, Place::Panes, Place::Calls],
        };
        let applies = |action: &Action| {
            use Action::*;
            !matches!(action, RevertHunk | RevertFile | RevertAll | UndoRevert | NextScope | ShowDiff | OpenFile)
        };
        match self.guard.press(subject, keymap::typed(key), self.keymap.find(places, key).filter(applies), now) {
            Meaning::Act(action) => self.act(action),
            Meaning::Type(text) => self.type_text(&text, now),
            Meaning::Wait => {}
        }
    }

    fn pane_key(&mut self, key: KeyEvent, now: Instant) {
        let places: &[_] = match self.focus {
            Focus::Calls => &[Place::Panes, Place::Calls],
            Focus::Diff => &[Place::Panes, Place::Diff],
            _ => &[Place::Panes],
        };
        match (self.keymap.find(places, key), keymap::typed(key)) {
            (Some(action), _) => self.act(action),
            // A letter that means nothing here is the start of a message.
            (None, Some(letter)) => {
                self.zoomed = false;
                self.type_text(&letter.to_string(), now);
            }
            (None, None) => {}
        }
    }
}
