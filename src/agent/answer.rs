//! Whether a reply without calls is the model's answer.

use super::prose;
use super::task::Stop;
use crate::protocol::{ReplyProblem, ToolSpec};
use crate::provider::Finish;

/// How often in a row the model is asked again after a reply that cannot be used.
const MOST_NUDGES: usize = 2;

/// What has come since the last reply with calls.
#[derive(Default)]
pub struct Answering {
    nudges: usize,
    /// Of an answer that the output limit cut short.
    start: String,
}

pub enum Taken {
    Answer(String),
    /// The model has to go on, and `nudge` tells it why.
    Unusable {
        problem: ReplyProblem,
        nudge: &'static str,
    },
}

impl Answering {
    pub fn take(&mut self, text: &str, finish: &Finish, offered: &[ToolSpec]) -> Result<Taken, Stop> {
        let (problem, nudge) = if *finish == Finish::CutOff {
            self.start.push_str(text);
            (ReplyProblem::CutOff, "Your reply hit the output limit. Go on from there, in smaller steps.")
        } else if text.trim().is_empty() {
            (ReplyProblem::Empty, "Your reply was empty. Call a tool, or give your answer.")
        } else if prose::is_only_a_call(text, offered) {
            (ReplyProblem::CallAsText, prose::NUDGE)
        } else {
            return Ok(Taken::Answer(std::mem::take(&mut self.start) + text));
        };
        self.nudges += 1;
        if self.nudges > MOST_NUDGES {
            let advice = if problem == ReplyProblem::CallAsText { prose::ADVICE } else { "" };
            return Err(Stop::Error(format!("{problem}, three times in a row.{advice}")));
        }
        Ok(Taken::Unusable { problem, nudge })
    }
}
