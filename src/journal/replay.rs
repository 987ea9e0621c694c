//! Makes a session's state from its entries. However they were cut short, every call gets a result.

use std::collections::HashMap;
use std::time::Duration;

use super::{Compaction, Entry};
use crate::protocol::{
    Activity, CallId, CallState, CallView, Event, Message, Outcome, Status, TaskId, Tone, ToolCall, ToolResult,
    UserTurn,
};

const UNKNOWN: &str = "Interrupted, outcome unknown: Belay ended before this call's result was kept. Check what it did before you repeat it.";

pub enum Step {
    Add(Message),
    Compact(Compaction),
}

#[derive(Default)]
pub struct Replay {
    /// What makes the model's history.
    pub steps: Vec<Step>,
    /// What the user saw.
    pub events: Vec<Event>,
    pub system: Option<String>,
    /// What the model has yet to hear.
    pub notes: Vec<String>,
    /// These three outlast a rewind.
    pub last_task: TaskId,
    pub call_ids: Vec<CallId>,
    pub spent: Vec<(String, String)>,
    task: TaskId,
    /// The words of a task, until its first message has come.
    unsent: Option<String>,
    open_calls: Vec<ToolCall>,
    views: HashMap<CallId, CallView>,
}

/// Each call's last known state, in the order in which they first appear.
pub fn calls(entries: &[Entry]) -> Vec<&CallView> {
    let (mut views, mut places) = (Vec::new(), HashMap::new());
    for entry in entries {
        if let Entry::Call(view) = entry {
            let at = *places.entry(&view.id).or_insert(views.len());
            if at == views.len() { views.push(&**view) } else { views[at] = view }
        }
    }
    views
}

impl Replay {
    pub fn of(entries: Vec<Entry>) -> Self {
        let (mut replay, mut kept) = (Self::default(), Vec::new());
        for view in calls(&entries) {
            replay.spent.extend(view.once.clone().map(|key| (view.tool.clone(), key)));
            replay.call_ids.push(view.id.clone());
        }
        for entry in entries {
            match entry {
                Entry::System(system) => replay.system = Some(system),
                Entry::Rewind(task) => kept.truncate(
                    kept.iter()
                        .position(|each| matches!(each, Entry::Task { task: own, .. } if *own == task))
                        .unwrap_or(kept.len()),
                ),
                other => {
                    if let Entry::Task { task, .. } = other {
                        replay.last_task = replay.last_task.max(task);
                    }
                    kept.push(other);
                }
            }
        }
        kept.into_iter().for_each(|entry| replay.take(entry));
        replay.close_calls(&[]);
        replay.send_unsent();
        replay.events.push(Event::Activity(Activity::Idle));
        replay
    }

    fn take(&mut self, entry: Entry) {
        match entry {
            Entry::Call(view) if view.by_harness => {
                self.events.extend(view.outcome().is_some().then_some(Event::Call(view)))
            }
            Entry::Call(view) => _ = self.views.insert(view.id.clone(), *view),
            Entry::Message(Message::Results(results)) => self.close_calls(&results),
            Entry::Note(note) => self.notes.push(note),
            other => {
                self.close_calls(&[]);
                self.take_between_calls(other);
            }
        }
    }

    fn send_unsent(&mut self) {
        self.steps
            .extend(self.unsent.take().map(|text| Step::Add(Message::User(UserTurn { text, ..UserTurn::default() }))));
    }

    fn take_between_calls(&mut self, entry: Entry) {
        match entry {
            Entry::Task { task, text } => {
                self.send_unsent();
                (self.task, self.unsent) = (task, Some(text.clone()));
                self.events.push(Event::TaskStarted { task, text });
            }
            Entry::Message(message) => {
                match &message {
                    Message::User(turn) => {
                        self.notes.clear();
                        self.events.extend(
                            (self.unsent.take().is_none() && !turn.text.is_empty())
                                .then(|| Event::Steered(turn.text.clone())),
                        );
                    }
                    // A history cannot open with a reply.
                    Message::Assistant(_) if self.steps.is_empty() => return,
                    Message::Assistant(reply) => {
                        self.open_calls = reply.calls().cloned().collect();
                        self.call_ids.extend(reply.calls().map(|call| call.id.clone()));
                        self.events.extend([Event::Activity(Activity::AwaitingModel), Event::Text(reply.text())]);
                    }
                    Message::Results(_) => {}
                }
                self.steps.push(Step::Add(message));
            }
            Entry::Compacted(compaction) => {
                self.events.push(Event::Note(Tone::Info, "The context was compacted here.".into()));
                self.steps.push(Step::Compact(compaction));
            }
            Entry::End(end) => self.events.push(Event::End(end)),
            _ => {}
        }
    }

    fn close_calls(&mut self, kept: &[ToolResult]) {
        let mut results = Vec::new();
        for ToolCall { id, name, arguments, .. } in std::mem::take(&mut self.open_calls) {
            let unseen = || CallView {
                id: id.clone(),
                task: self.task,
                tool: name.clone(),
                summary: arguments.clone(),
                sent: arguments.clone(),
                ..CallView::default()
            };
            let mut view = self.views.remove(&id).unwrap_or_else(unseen);
            let outcome = view.outcome().cloned().unwrap_or_else(|| Outcome::noted(Status::Cancelled, UNKNOWN));
            results.push(kept.iter().find(|result| result.id == id).cloned().unwrap_or_else(|| ToolResult {
                id,
                tool: name,
                text: outcome.for_model(),
                status: outcome.status,
            }));
            if view.outcome().is_none() {
                view.state = CallState::Done(outcome, Duration::ZERO);
            }
            self.events.push(Event::Call(Box::new(view)));
        }
        self.steps.extend((!results.is_empty()).then_some(Step::Add(Message::Results(results))));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_any_journal_pairs_every_call_with_its_result() {
        let compacted = "{\"compacted\":{\"trim\":{\"before\":3,\"most\":0}}}\n{\"rewind\":1}\n{\"note\":\"n\"}\n";
        crate::fuzz::each_case(
            &[include_str!("../../tests/fixtures/format-1/journal.jsonl"), compacted],
            |bytes, random| {
                let mut entries = Vec::new();
                let _ = crate::journal::parse(bytes, |entry| {
                    entries.insert(
                        if random.u8(..20) == 0 { random.usize(..=entries.len()) } else { entries.len() },
                        entry,
                    );
                    true
                });
                let mut open: Vec<CallId> = Vec::new();
                for step in Replay::of(entries).steps {
                    let (calls, results) = match step {
                        Step::Add(Message::Assistant(reply)) => {
                            (reply.calls().map(|call| call.id.clone()).collect(), Vec::new())
                        }
                        Step::Add(Message::Results(results)) => {
                            (Vec::new(), results.into_iter().map(|result| result.id).collect())
                        }
                        _ => Default::default(),
                    };
                    assert_eq!(std::mem::replace(&mut open, calls), results);
                }
                assert!(open.is_empty());
            },
        );
    }
}
