//! A call as the journal keeps it, apart from how the screen shows it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::protocol::{
    AgentId, CallId, CallState, CallView, Check, Decider, Origin, Outcome, Status, TaskId, Validated,
};

/// A tool, and the value for which it may succeed only once.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OnceKey {
    pub tool: String,
    pub value: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallRecord {
    id: CallId,
    task: TaskId,
    #[serde(default, skip_serializing_if = "AgentId::is_main")]
    agent: AgentId,
    tool: String,
    summary: String,
    sent: String,
    validated: Option<Validated>,
    checks: Vec<Check>,
    decided_by: Option<String>,
    line_counts: Option<(usize, usize)>,
    state: State,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    once: Option<String>,
    /// It is not in the model's history.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    by_harness: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Running,
    Done(OutcomeRecord, Duration),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct OutcomeRecord {
    status: Status,
    output: String,
    notes: Vec<String>,
    exit_code: Option<i32>,
}

impl CallRecord {
    /// `view` is masked already. `once` is the value that the call has spent.
    pub fn new(view: CallView, once: Option<&OnceKey>) -> Self {
        let state = match view.state {
            CallState::Done(Outcome { status, output, notes, exit_code, .. }, took) => {
                State::Done(OutcomeRecord { status, output, notes, exit_code }, took)
            }
            _ => State::Running,
        };
        Self {
            id: view.id,
            task: view.task,
            agent: view.agent,
            tool: view.tool,
            summary: view.summary,
            sent: view.sent,
            validated: view.validated,
            checks: view.checks,
            decided_by: view.decided_by.map(|decider| decider.to_string()),
            line_counts: view.line_counts,
            state,
            once: once.map(|key| key.value.clone()),
            by_harness: view.origin != Origin::Model,
        }
    }

    pub fn id(&self) -> &CallId {
        &self.id
    }

    pub fn once(&self) -> Option<OnceKey> {
        Some(OnceKey { tool: self.tool.clone(), value: self.once.clone()? })
    }

    pub fn into_view(self) -> CallView {
        let state = match self.state {
            State::Running => CallState::Running,
            State::Done(OutcomeRecord { status, output, notes, exit_code }, took) => {
                CallState::Done(Outcome { status, notes, exit_code, ..Outcome::output(output) }, took)
            }
        };
        CallView {
            id: self.id,
            task: self.task,
            agent: self.agent,
            // The record does not say which of the user's own it was, and nothing later depends on that.
            origin: if self.by_harness { Origin::UserCommand } else { Origin::Model },
            tool: self.tool,
            summary: self.summary,
            sent: self.sent,
            validated: self.validated,
            checks: self.checks,
            decided_by: self.decided_by.map(Decider::Recorded),
            line_counts: self.line_counts,
            state,
            foreseen: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::journal::Entry;

    #[test]
    fn a_call_of_format_1_is_written_back_as_it_was_read() {
        let journal = include_str!("../../tests/fixtures/format-1/journal.jsonl");
        let calls: Vec<_> = journal.lines().filter(|line| line.starts_with("{\"call\"")).collect();
        assert_eq!(calls.len(), 5);
        for line in calls {
            let Ok(Entry::Call(record)) = serde_json::from_str(line) else { panic!("not a call: {line}") };
            let again = Entry::Call(Box::new(CallRecord::new(record.into_view(), None)));
            assert_eq!(serde_json::to_string(&again).unwrap(), line);
        }
    }
}
