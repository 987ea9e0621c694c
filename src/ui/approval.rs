//! Keeps typing from answering a question.
//!
//! A question's keys go live only after it has been on screen, without input, for a moment. Even
//! then a letter is held back briefly, in case it is the start of a sentence.

use std::time::{Duration, Instant};

use ratatui::layout::Rect;

use super::keymap::Action;
use crate::protocol::{QuestionId, ReviewId};

pub const QUIET: Duration = Duration::from_millis(500);
/// For keys that start something.
const HOLD: Duration = Duration::from_millis(300);
/// For keys that only open a text box.
const SHORT_HOLD: Duration = Duration::from_millis(100);
/// Keys that a message may start with, as a list or a quotation does.
const OPENING_MARKS: &str = "-+(>";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Call(QuestionId),
    Budget,
    Draft(ReviewId),
}

#[derive(Default)]
pub struct Guard {
    /// What is on screen, and when its keys go live.
    shown: Option<(Subject, Instant)>,
    held: Option<Held>,
    /// Letters that have just moved the view, and until when they may still open a sentence.
    recent: Option<(String, Instant)>,
}

struct Held {
    letter: char,
    action: Action,
    due: Instant,
}

#[derive(Debug, PartialEq)]
pub enum Meaning {
    Act(Action),
    /// This is text for the composer.
    Type(String),
    /// Not yet known.
    Wait,
}

/// On a smaller screen a question cannot be read, so it cannot be answered.
pub fn is_readable(screen: Rect) -> bool {
    screen.width >= 30 && screen.height >= 7
}

fn only_opens_a_box(action: Action) -> bool {
    matches!(action, Action::Deny | Action::Edit | Action::Always)
}

fn answers(action: Action) -> bool {
    only_opens_a_box(action)
        || matches!(
            action,
            Action::Approve
                | Action::Continue
                | Action::Preview
                | Action::RunForReal
                | Action::ReviewAll
                | Action::Copy
                | Action::CopyInner
                | Action::Apply
                | Action::CheckAgain
                | Action::Resolve
                | Action::ShowAttempt
                | Action::KeepAttempt
                | Action::StopAgent
                | Action::RevertHunk
                | Action::RevertFile
                | Action::UndoRevert
                | Action::NextScope
                | Action::Comment
                | Action::EditComments
        )
}

impl Guard {
    /// Called with every frame. Returns a held letter whose question has gone.
    pub fn show(&mut self, subject: Option<Subject>, now: Instant) -> Option<char> {
        if self.shown.map(|(shown, _)| shown) == subject {
            return None;
        }
        self.shown = subject.map(|subject| (subject, now + QUIET));
        self.held.take().map(|held| held.letter)
    }

    pub fn is_live(&self, subject: Subject, now: Instant) -> bool {
        self.shown.is_some_and(|(shown, live_at)| shown == subject && now >= live_at)
    }

    /// Input before the keys are live puts that moment off; typing puts it off even afterwards.
    pub fn heard(&mut self, is_typing: bool, now: Instant) {
        if let Some((_, live_at)) = self.shown.as_mut().filter(|(_, live_at)| is_typing || now < *live_at) {
            *live_at = now + QUIET;
        }
    }

    /// What a held letter means, now that more input has come. `is_text` describes that input.
    pub fn interrupt(&mut self, is_text: bool) -> Option<Meaning> {
        if !is_text {
            self.recent = None;
        }
        let Held { letter, action, .. } = self.held.take()?;
        Some(if !is_text && only_opens_a_box(action) { Meaning::Act(action) } else { Meaning::Type(letter.into()) })
    }

    /// Whether the last keys may still turn out to have started a message.
    pub fn may_be_in_sentence(&self, now: Instant) -> bool {
        self.recent.as_ref().is_some_and(|(_, until)| now < *until)
    }

    /// What a key means while `subject` has the focus.
    pub fn press(&mut self, subject: Subject, letter: Option<char>, action: Option<Action>, now: Instant) -> Meaning {
        let mut recent = self.recent.take().filter(|(_, until)| now < *until).map(|(text, _)| text).unwrap_or_default();
        let is_in_sentence = !recent.is_empty();
        recent.extend(letter);
        match (action, letter) {
            (Some(action), _) if !answers(action) => {
                let may_be_text = |letter: char| {
                    letter.is_alphabetic() || OPENING_MARKS.contains(letter) || (letter == ' ' && is_in_sentence)
                };
                if letter.is_some_and(may_be_text) {
                    self.recent = Some((recent, now + HOLD));
                }
                Meaning::Act(action)
            }
            (Some(action), None) if self.is_live(subject, now) => Meaning::Act(action),
            (Some(action), Some(letter)) if self.is_live(subject, now) && !is_in_sentence => {
                self.held =
                    Some(Held { letter, action, due: now + if only_opens_a_box(action) { SHORT_HOLD } else { HOLD } });
                Meaning::Wait
            }
            (_, Some(_)) => Meaning::Type(recent),
            (_, None) => Meaning::Wait,
        }
    }

    /// The held key, once no other has followed it in time.
    pub fn release(&mut self, now: Instant) -> Option<(Subject, Action)> {
        Some((self.shown?.0, self.held.take_if(|held| now >= held.due)?.action))
    }

    pub fn next_wake(&self, now: Instant) -> Option<Instant> {
        self.held
            .as_ref()
            .map(|held| held.due)
            .or(self.shown.map(|(_, live_at)| live_at).filter(|&live_at| live_at > now))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CALL: Subject = Subject::Call(1);

    fn guard() -> (Guard, impl Fn(u64) -> Instant) {
        let mut guard = Guard::default();
        let start = Instant::now();
        guard.show(Some(CALL), start);
        (guard, move |milliseconds| start + Duration::from_millis(milliseconds))
    }

    #[test]
    fn a_lone_key_at_a_live_call_acts_after_its_hold() {
        let (mut guard, at) = guard();
        assert_eq!(guard.press(CALL, Some('y'), Some(Action::Approve), at(500)), Meaning::Wait);
        assert_eq!((guard.release(at(799)), guard.release(at(800))), (None, Some((CALL, Action::Approve))));
    }

    #[test]
    fn input_keeps_the_keys_from_going_live() {
        let (mut guard, at) = guard();
        guard.heard(false, at(400));
        assert_eq!(guard.press(CALL, Some('y'), Some(Action::Approve), at(800)), Meaning::Type("y".into()));
    }

    #[test]
    fn a_word_is_text_wherever_its_y_stands() {
        let (mut guard, at) = guard();
        guard.press(CALL, Some('y'), Some(Action::Approve), at(600));
        assert_eq!((guard.interrupt(false), guard.release(at(2000))), (Some(Meaning::Type("y".into())), None));
        assert_eq!(guard.press(CALL, Some('k'), Some(Action::Up), at(3000)), Meaning::Act(Action::Up));
        assert_eq!(guard.press(CALL, Some('y'), Some(Action::Approve), at(3100)), Meaning::Type("ky".into()));
    }

    #[test]
    fn a_key_that_types_nothing_ends_the_sentence() {
        let (mut guard, at) = guard();
        guard.press(CALL, Some('X'), Some(Action::DropFile), at(600));
        guard.interrupt(false);
        assert_eq!(guard.press(CALL, Some('/'), None, at(700)), Meaning::Type("/".into()));
    }

    #[test]
    fn a_key_meant_for_one_question_never_answers_the_next() {
        let (mut guard, at) = guard();
        guard.press(CALL, Some('y'), Some(Action::Approve), at(600));
        assert_eq!((guard.show(Some(Subject::Call(2)), at(700)), guard.release(at(2000))), (Some('y'), None));
    }
}
