//! What an agent's part in the session takes from its freedom, or adds to it. The rules are the same for all.

use super::judgement::{Subject, Target};
use super::rules::Rules;
use crate::protocol::{Mode, Risk};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Main,
    Reader,
    Writer,
    Attempt,
}

impl Role {
    /// The mode that the agent is told of, and offered tools for.
    pub(super) fn mode(self, sessions: Mode) -> Mode {
        match (self, sessions) {
            (Self::Main, _) | (_, Mode::ReadOnly) => sessions,
            (Self::Reader, _) => Mode::ReadOnly,
            (Self::Writer | Self::Attempt, _) => Mode::Draft,
        }
    }

    /// The mode in which one call is judged.
    pub(super) fn mode_for(self, rules: &Rules, call: &Subject) -> Mode {
        let follows_session = match (self, call.target) {
            (Self::Reader, Target::Typing(_)) => false,
            // Where the session would ask about a page or a path, so does its reader.
            (Self::Reader, target) => call.risk == Risk::Read || matches!(target, Target::Host(_)),
            // A fork holds back what a command writes, but not what it sends.
            (Self::Writer, Target::Command(_) | Target::Typing(_)) => {
                rules.mode == Mode::Ask && rules.network.is_open()
            }
            _ => false,
        };
        if follows_session { rules.mode } else { self.mode(rules.mode) }
    }
}
