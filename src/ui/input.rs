//! Decides who gets a key or a paste.

use std::time::Instant;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseEvent, MouseEventKind};

use super::app::App;
use super::approval::{Meaning, Subject};
use super::keymap::{self, Action, Place};
use super::layout::Focus;
use super::overlay::{Choice, Reaction};
use super::review::Purpose;
use crate::protocol::{Command, RuleOrigin, Tone};

const MOST_PASTE_BYTES: usize = 1 << 20;

impl App {
    pub fn input(&mut self, event: Event, now: Instant) {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => {
                self.remark = None;
                self.key(key, now);
                self.guard.heard(false, now);
            }
            Event::Paste(text) => self.paste(&text, now),
            Event::Mouse(mouse) => self.mouse(mouse),
            Event::FocusGained | Event::FocusLost => self.attention.has_focus = event == Event::FocusGained,
            _ => {}
        }
        self.notice_question();
    }

    fn mouse(&mut self, MouseEvent { kind, column, row, .. }: MouseEvent) {
        let panes =
            [(self.areas.calls, Focus::Calls), (self.areas.diff, Focus::Diff), (self.areas.composer, Focus::Composer)];
        let pane = panes
            .into_iter()
            .find(|(area, _)| area.contains((column, row).into()))
            .map_or(Focus::Conversation, |(_, pane)| pane);
        let rows = match kind {
            MouseEventKind::ScrollDown => 3,
            MouseEventKind::ScrollUp => -3,
            MouseEventKind::Down(_) if self.overlay.is_none() && self.prompt().is_none() => {
                self.calls.click(column, row);
                self.focus = pane;
                return;
            }
            _ => return,
        };
        match (&mut self.overlay, pane) {
            (Some(overlay), _) => overlay.scroll(rows),
            (_, Focus::Calls)
                if self.review.is_none() && column < self.areas.calls.x + self.areas.calls.width * 2 / 5 =>
            {
                self.calls.select(rows.signum())
            }
            (_, Focus::Calls) => self.calls.scroll_details(rows),
            (_, Focus::Diff) => self.viewer().scroll(rows),
            _ => self.conversation.scroll(rows),
        }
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
        if let Some(finder) = &mut self.finder {
            finder.insert(text);
        } else if let Some(prompt) = self.prompt() {
            prompt.editor.insert(text);
        } else {
            self.composer.paste(text);
            self.type_text("", now);
        }
    }

    pub fn type_text(&mut self, text: &str, now: Instant) {
        self.focus = Focus::Composer;
        self.composer.editor.insert(text);
        self.composer.offer();
        self.guard.heard(true, now);
    }

    fn key(&mut self, key: KeyEvent, now: Instant) {
        if keymap::typed(key).is_none() {
            self.burst.end().into_iter().for_each(|action| self.act(action));
        }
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
                Reaction::Chosen(Choice::Draft(text)) => {
                    self.overlay = None;
                    self.composer.set_aside(&self.session.redactor);
                    self.composer.replace(&text);
                }
                Reaction::Chosen(Choice::Send(command)) => {
                    self.overlay = None;
                    self.send(command);
                }
            }
            return;
        }
        if self.finder.is_some() {
            return self.finder_key(key);
        }
        if self.prompt().is_some() {
            return self.prompt_key(key);
        }
        match key.code {
            _ if self.focus != Focus::Composer || self.composer.offers.is_empty() => {}
            KeyCode::Tab => {
                self.composer.complete();
                return;
            }
            KeyCode::Esc => return self.composer.offers.clear(),
            _ => {}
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

    fn finder_key(&mut self, key: KeyEvent) {
        let Some(mut finder) = self.finder.take() else { return };
        match self.keymap.find(&[Place::Anywhere, Place::Composer], key) {
            Some(Action::Send) => self.find(Some(&finder.text()), false),
            Some(Action::Stop | Action::Interrupt) => {}
            _ => {
                finder.input(key);
                self.finder = Some(finder);
            }
        }
        // Its keys must not reach a question that came while it was open.
        if self.subject().is_some() {
            self.focus = Focus::Conversation;
        }
    }

    fn prompt_key(&mut self, key: KeyEvent) {
        let action = self.keymap.find(&[Place::Anywhere, Place::Composer, Place::Rule], key);
        let Some(review) = &mut self.review else { return };
        match (action, &mut review.prompt) {
            (Some(Action::Send), _) => self.accept_prompt(RuleOrigin::Session),
            (Some(Action::SaveRule), Some(prompt)) if prompt.purpose == Purpose::Rule => self.act(Action::SaveRule),
            (Some(Action::Stop | Action::Interrupt), _) => self.leave_prompt(),
            (Some(Action::NewLine), Some(prompt)) => prompt.editor.insert("\n"),
            (None, Some(prompt)) => prompt.editor.input(key),
            _ => {}
        }
    }

    fn composer_key(&mut self, key: KeyEvent, now: Instant) {
        self.guard.heard(true, now);
        match self.keymap.find(&[Place::Composer], key) {
            None if self.composer.is_empty()
                && !self.is_busy()
                && key == KeyEvent::new(KeyCode::Char('d'), KeyModifiers::CONTROL) =>
            {
                self.act(Action::Interrupt)
            }
            None if self.composer.is_empty() && !self.queued.is_empty() && key.code == KeyCode::Up => {
                return self.send(Command::Unsay);
            }
            Some(action) => self.act(action),
            None => self.composer.input(key),
        }
        if keymap::typed(key) == Some('@') {
            self.send(Command::ListFiles);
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
        let answers = self.answers();
        let applies = |action: &Action| {
            use Action::*;
            let is_answer = matches!(action, Preview | Edit | Always | RunForReal | ReviewAll | DropHunk | DropFile);
            (!is_answer || answers.contains(action))
                && !matches!(
                    action,
                    RevertHunk
                        | RevertFile
                        | RevertAll
                        | UndoRevert
                        | NextScope
                        | ShowDiff
                        | OpenFile
                        | WholeOutput
                        | StopBackground
                )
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
            _ => &[Place::Panes, Place::Conversation],
        };
        match (self.keymap.find(places, key), keymap::typed(key)) {
            (Some(action), letter) => {
                self.burst.press(letter, action, now).into_iter().for_each(|action| self.act(action))
            }
            // A letter that means nothing here is the start of a message.
            (None, Some(letter)) => {
                self.zoomed = false;
                let text = format!("{}{letter}", self.burst.take_text());
                self.type_text(&text, now);
            }
            (None, None) => {}
        }
    }
}
