//! A key that was meant for a question, and has landed in the composer because it came too soon or is not offered.
//!
//! It may yet be the first letter of a message, so it is typed. If nothing follows, it is taken out again.

use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent};

use super::approval::Subject;
use super::keymap::{self, Action, Place};
use super::modes::{Context, draft};
use super::panes::Focus;

/// After this long, a letter by itself is not the start of a message.
const ALONE_AFTER: Duration = Duration::from_secs(1);
/// For this long after a question, a `y` is one too many of a run.
const RUN_LASTS: Duration = Duration::from_secs(3);
/// The places whose keys someone may try at a question.
const PLACES: [Place; 5] = [Place::Pending, Place::Draft, Place::Diff, Place::Calls, Place::Budget];

/// What a key met when it was pressed.
#[derive(Clone, Copy)]
pub enum Met {
    LiveQuestion,
    QuestionNotYetLive,
    /// Calls or Diff, with no question.
    Pane,
    /// The composer, or a box.
    Text,
}

#[derive(Default)]
pub struct Strays {
    /// The letter in the composer, and when it is taken out.
    waiting: Option<(char, Instant)>,
    run_ends: Option<Instant>,
}

impl Met {
    pub fn now(subject: Option<Subject>, context: &Context) -> Self {
        match (context.panes.focus(), subject) {
            (Focus::Composer | Focus::Conversation, _) => Self::Text,
            (_, None) => Self::Pane,
            (_, Some(subject)) if context.guard.is_live(subject, context.now) => Self::LiveQuestion,
            (_, Some(_)) => Self::QuestionNotYetLive,
        }
    }
}

impl Strays {
    /// A question has gone, answered or not.
    pub fn question_ended(&mut self, now: Instant) {
        self.run_ends = Some(now + RUN_LASTS);
    }

    /// Call it after the key has had its effect.
    pub fn notice(&mut self, key: KeyEvent, met: Met, subject: Option<Subject>, context: &mut Context) {
        self.waiting = None;
        let Some(letter) = keymap::typed(key) else { return };
        let Some(text) = context.panes.composer().short_text() else { return };
        if text.is_empty() || text.chars().any(|each| each != letter) {
            return;
        }
        let of_attempt = draft::attempt_of(key, context).map(|_| Action::ShowAttempt);
        let Some(action) = context.keymap.find(&PLACES, key).or(of_attempt) else { return };
        let is_in_run = subject.is_some() || self.run_ends.is_some_and(|end| context.now < end);
        let is_approval = is_in_run && matches!(action, Action::Approve | Action::Apply);
        let is_alone = text.chars().count() == 1;
        let remark = match met {
            _ if !is_alone && !is_approval => return,
            Met::LiveQuestion | Met::Pane if is_alone => context.keymap.refusal(action),
            Met::Text if !is_approval => return,
            _ if subject.is_none() => format!("{letter} did nothing: no call waits"),
            _ => keymap::too_soon(letter),
        };
        if !is_alone {
            self.take_out(subject, context);
        } else if is_approval || subject.is_some() {
            self.waiting = Some((letter, context.now + ALONE_AFTER));
        }
        context.panes.composer().set_remark(remark);
    }

    /// The guard was holding this letter when its question went.
    pub fn notice_late(&mut self, letter: char, subject: Option<Subject>, context: &mut Context) {
        self.notice(KeyCode::Char(letter).into(), Met::QuestionNotYetLive, subject, context);
    }

    pub fn due(&self) -> Option<Instant> {
        self.waiting.map(|(_, due)| due)
    }

    pub fn tick(&mut self, subject: Option<Subject>, context: &mut Context) {
        let Some((letter, _)) = self.waiting.take_if(|(_, due)| context.now >= *due) else { return };
        if context.panes.focus() == Focus::Composer && context.panes.composer().short_text() == Some(letter.into()) {
            self.take_out(subject, context);
        }
    }

    fn take_out(&mut self, subject: Option<Subject>, context: &mut Context) {
        context.panes.composer().replace("");
        self.question_ended(context.now);
        match subject {
            Some(Subject::Draft(_)) => context.panes.set_focus(Focus::Diff),
            Some(_) => context.panes.set_focus(Focus::Calls),
            None => {}
        }
    }
}
