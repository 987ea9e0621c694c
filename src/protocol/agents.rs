//! What a session and a front end say to each other about delegates and attempts.

use serde::{Deserialize, Serialize};

use super::ids::{AgentId, CallId, TaskId};
use super::report::End;
use crate::redact::Redactor;

/// The most that run side by side.
pub const MOST_AGENTS: u32 = 8;

/// A delegate or an attempt. It is sent when the agent starts and when it ends; between the two, that agent's events
/// come under its own id.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AgentInfo {
    pub id: AgentId,
    pub task: TaskId,
    /// The call that started a delegate.
    pub call: Option<CallId>,
    pub kind: Option<String>,
    pub model: String,
    /// Its first message.
    pub prompt: String,
    pub writes: bool,
    /// The report is on its own work, and counts what it alone has used.
    pub end: Option<End>,
}

impl AgentInfo {
    pub fn mask(&mut self, redactor: &Redactor) {
        redactor.mask_in_place(&mut self.prompt);
        if let Some(end) = &mut self.end {
            end.mask(redactor);
        }
    }
}

/// How a task is to be attempted.
#[derive(Clone, Debug, PartialEq)]
pub struct Lineup {
    pub count: u32,
    /// The attempts take these in turn. Without any, all have the session's model.
    pub models: Vec<String>,
}

impl Lineup {
    /// What follows `/attempts`: a number or a list of models, and then the task. An error says what to type.
    pub fn with_task(words: &str) -> Result<(Self, String), String> {
        let (first, task) = words.split_once(char::is_whitespace).unwrap_or((words, ""));
        let models: Vec<String> = first.split(',').map(Into::into).collect();
        let lineup = match first.parse() {
            Ok(count) => Some(Self { count, models: Vec::new() }),
            Err(_) if models.len() < 2 || models.iter().any(String::is_empty) => None,
            Err(_) => Some(Self { count: models.len() as u32, models }),
        };
        match lineup.filter(|lineup| (1..=MOST_AGENTS).contains(&lineup.count)) {
            Some(lineup) => Ok((lineup, task.trim().into())),
            None => Err(Self::usage()),
        }
    }

    pub fn usage() -> String {
        format!(
            "Type /attempts N TASK, with N from 1 to {MOST_AGENTS}, or /attempts MODEL,MODEL TASK, with up to \
             {MOST_AGENTS} models and no space among them."
        )
    }
}

/// While a task runs, each of these is refused.
#[derive(Clone, Debug)]
pub enum AttemptsCommand {
    /// With the task, unless that is still to come. The mode becomes `draft`.
    Start(Lineup, String),
    /// Makes the attempt with this number the draft. The others stay until the draft is kept, applied or discarded, or
    /// anything runs in it.
    Choose(u32),
    /// Removes all attempts but the one that is the draft.
    Keep,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lineup_is_a_number_or_a_list_of_models() {
        let three = Lineup { count: 3, models: Vec::new() };
        assert_eq!(Lineup::with_task("3"), Ok((three.clone(), String::new())));
        assert_eq!(Lineup::with_task("3\nfix a, b"), Ok((three, "fix a, b".into())));
        let two = Lineup { count: 2, models: vec!["a/b".into(), "c".into()] };
        assert_eq!(Lineup::with_task("a/b,c fix it"), Ok((two, "fix it".into())));
        for bad in ["", "0 fix", "9 fix", "-1", "fix it", "a, b fix", "a,,b", "a,a,a,a,a,a,a,a,a"] {
            assert!(Lineup::with_task(bad).is_err(), "{bad}");
        }
    }
}
