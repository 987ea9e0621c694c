//! Keeps a sentence that is typed at a pane from reverting a file or stopping a command.

use std::time::{Duration, Instant};

use super::keymap::Action;

const PAUSE: Duration = Duration::from_millis(300);

/// The letters that have come with no pause between them, and the actions that wait for the pause.
#[derive(Default)]
pub struct Burst {
    letters: String,
    held: Vec<Action>,
    due: Option<Instant>,
}

fn is_weighty(action: Action) -> bool {
    use Action::*;
    matches!(action, RevertHunk | RevertFile | UndoRevert | StopBackground | OpenFile | Comment | EditComments)
}

impl Burst {
    /// Returns the actions to carry out now.
    pub fn press(&mut self, letter: Option<char>, action: Action, now: Instant) -> Vec<Action> {
        let Some(letter) = letter.filter(|letter| letter.is_alphabetic()) else {
            return [self.end(), vec![action]].concat();
        };
        // Scrolling is no word.
        if self.held.is_empty() && matches!(action, Action::Up | Action::Down) {
            self.letters.clear();
        } else {
            self.letters.push(letter);
        }
        self.due = Some(now + PAUSE);
        self.held.push(action);
        if self.held.iter().copied().any(is_weighty) { Vec::new() } else { std::mem::take(&mut self.held) }
    }

    /// A letter that means nothing in the pane has come: they were all the start of a message.
    pub fn take_text(&mut self) -> String {
        std::mem::take(self).letters
    }

    pub fn end(&mut self) -> Vec<Action> {
        std::mem::take(self).held
    }

    pub fn due(&self) -> Option<Instant> {
        self.due
    }
}
