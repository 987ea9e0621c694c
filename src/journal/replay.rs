//! Makes a session's state from its entries. However they were cut short, every call gets a result.

use std::collections::HashMap;
use std::time::Duration;

use super::call::{CallRecord, OnceKey};
use super::entry::{Compaction, Entry};
use crate::protocol::{
    Activity, AgentId, AgentInfo, CallId, CallState, CallView, End, Event, Message, Mode, Notice, Origin, Outcome,
    Reason, Status, TaskId, ToolCall, ToolResult, UserTurn,
};

const INTERRUPTED: &str = "Interrupted, outcome unknown: Belay ended before this call's result was kept. \
    Check what it did before you repeat it.";

pub enum HistoryEdit {
    Add(Message),
    Compact(Compaction),
}

#[derive(Default)]
pub struct Replay {
    /// What makes the model's history.
    pub history: Vec<HistoryEdit>,
    /// What the user saw.
    pub events: Vec<Event>,
    pub instructions: Option<String>,
    /// What the model has yet to hear.
    pub notes: Vec<String>,
    /// These five outlast a rewind.
    pub last_task: TaskId,
    pub last_delegate: u32,
    pub last_mode: Option<Mode>,
    pub call_ids: Vec<CallId>,
    pub spent: Vec<OnceKey>,
}

/// Each call's last known state, in the order in which they first appear.
pub fn calls(entries: &[Entry]) -> Vec<&CallRecord> {
    let mut records = Vec::new();
    let mut places = HashMap::new();
    for entry in entries {
        let Entry::Call(record) = entry else { continue };
        let at = *places.entry(record.id()).or_insert(records.len());
        if at == records.len() {
            records.push(&**record);
        } else {
            records[at] = record;
        }
    }
    records
}

impl Replay {
    pub fn of(entries: Vec<Entry>) -> Self {
        let mut replay = Self::default();
        for record in calls(&entries) {
            replay.spent.extend(record.once());
            replay.call_ids.push(record.id().clone());
        }
        let mut kept = Vec::new();
        for entry in entries {
            if let Entry::Agent(info) = &entry
                && let AgentId::Delegate(number) = info.id
            {
                replay.last_delegate = replay.last_delegate.max(number);
            }
            match entry {
                Entry::System(instructions) => replay.instructions = Some(instructions),
                Entry::Rewind(to) => {
                    let start = kept.iter().position(|each| matches!(each, Entry::Task { task, .. } if *task == to));
                    kept.truncate(start.unwrap_or(kept.len()));
                }
                Entry::Task { task, mode, .. } => {
                    replay.last_mode = mode;
                    replay.last_task = replay.last_task.max(task);
                    kept.push(entry);
                }
                _ => kept.push(entry),
            }
        }
        let mut reader = Reader { replay, ..Reader::default() };
        for entry in kept {
            reader.take(entry);
        }
        reader.finish()
    }
}

#[derive(Default)]
struct Reader {
    replay: Replay,
    task: TaskId,
    /// The words of a task, until its first message has come.
    unsent: Option<String>,
    /// The calls of the last reply, until their results have come, and what is known of each.
    open_calls: Vec<ToolCall>,
    views: HashMap<CallId, CallView>,
    /// The other agents since the last reply, and their calls. They are shown after the calls that started them.
    agents: Vec<AgentInfo>,
    calls_of_agents: Vec<CallView>,
}

impl Reader {
    fn finish(mut self) -> Replay {
        self.close_calls(&[]);
        self.send_unsent();
        self.replay.events.push(Event::Activity(Activity::Idle));
        self.replay
    }

    fn take(&mut self, entry: Entry) {
        match entry {
            Entry::Call(record) => self.take_call(record.into_view()),
            Entry::Agent(info) => match self.agents.iter_mut().find(|known| known.id == info.id) {
                Some(known) => *known = *info,
                None => self.agents.push(*info),
            },
            Entry::Message(Message::Results(results)) => self.close_calls(&results),
            // A note that is still unsent is written again each time the session closes.
            Entry::Note(note) if self.replay.notes.contains(&note) => {}
            Entry::Note(note) => self.replay.notes.push(note),
            other => {
                self.close_calls(&[]);
                self.take_between_calls(other);
            }
        }
    }

    fn take_call(&mut self, view: CallView) {
        if !view.agent.is_main() {
            // Only a call that has started is written again.
            let is_its_start = |known: &&mut CallView| known.outcome().is_none() && known.id == view.id;
            match self.calls_of_agents.iter_mut().rfind(is_its_start) {
                Some(known) => *known = view,
                None => self.calls_of_agents.push(view),
            }
        } else if view.origin == Origin::Model {
            self.views.insert(view.id.clone(), view);
        } else if view.outcome().is_some() {
            self.replay.events.push(Event::Call(Box::new(view)));
        }
    }

    fn send_unsent(&mut self) {
        if let Some(text) = self.unsent.take() {
            self.replay.history.push(HistoryEdit::Add(Message::User(UserTurn { text, ..UserTurn::default() })));
        }
    }

    fn take_between_calls(&mut self, entry: Entry) {
        match entry {
            Entry::Task { task, text, .. } => {
                self.send_unsent();
                self.task = task;
                self.unsent = Some(text.clone());
                self.replay.events.push(Event::TaskStarted { task, text });
            }
            Entry::Message(message) => self.take_message(message),
            Entry::Compacted(compaction) => {
                if !matches!(compaction, Compaction::RemoveImages { .. }) {
                    self.replay.events.push(Event::Notice(Notice::CompactedEarlier));
                }
                self.replay.history.push(HistoryEdit::Compact(compaction));
            }
            Entry::End(end) => self.replay.events.push(Event::End(end)),
            _ => {}
        }
    }

    fn take_message(&mut self, message: Message) {
        let replay = &mut self.replay;
        match &message {
            Message::User(turn) => {
                replay.notes.clear();
                let opens_task = self.unsent.take().is_some();
                if !opens_task && !turn.text.is_empty() {
                    replay.events.push(Event::Steered(turn.text.clone()));
                }
            }
            // A history cannot open with a reply.
            Message::Assistant(_) if replay.history.is_empty() => return,
            Message::Assistant(reply) => {
                self.open_calls = reply.calls().cloned().collect();
                replay.call_ids.extend(reply.calls().map(|call| call.id.clone()));
                replay.events.extend([Event::Activity(Activity::AwaitingModel), Event::Text(reply.text())]);
            }
            Message::Results(_) => {}
        }
        replay.history.push(HistoryEdit::Add(message));
    }

    fn close_calls(&mut self, kept: &[ToolResult]) {
        let mut results = Vec::new();
        for ToolCall { id, name, arguments, .. } in std::mem::take(&mut self.open_calls) {
            let mut view = self.views.remove(&id).unwrap_or_else(|| CallView {
                id: id.clone(),
                task: self.task,
                tool: name.clone(),
                summary: arguments.clone(),
                sent: arguments,
                ..CallView::default()
            });
            let outcome = ensure_outcome(&mut view);
            let rebuilt = || ToolResult {
                id: id.clone(),
                tool: name,
                text: outcome.for_model(),
                status: outcome.status,
                user_said: None,
                images: Vec::new(),
            };
            results.push(match kept.iter().find(|result| result.id == id) {
                Some(result) => migrated(result),
                None => migrated(&rebuilt()),
            });
            self.replay.events.push(Event::Call(Box::new(view)));
        }
        if !results.is_empty() {
            self.replay.history.push(HistoryEdit::Add(Message::Results(results)));
        }
        self.close_agents();
    }

    fn close_agents(&mut self) {
        for mut info in self.agents.drain(..) {
            let text = "Interrupted: Belay ended while it worked.".into();
            info.end.get_or_insert(End { reason: Reason::Cancelled, text, report: Default::default() });
            self.replay.events.push(Event::Agent(Box::new(info)));
        }
        for mut view in self.calls_of_agents.drain(..) {
            ensure_outcome(&mut view);
            self.replay.events.push(Event::Call(Box::new(view)));
        }
    }
}

/// A call that has no outcome is marked as interrupted.
fn ensure_outcome(view: &mut CallView) -> Outcome {
    view.outcome().cloned().unwrap_or_else(|| {
        let outcome = Outcome::noted(Status::Cancelled, INTERRUPTED).with_unknown_effect();
        view.state = CallState::Done(outcome.clone(), Duration::ZERO);
        outcome
    })
}

/// Belay 0.1.0 kept the user's reason for a denial only inside the result's words.
fn migrated(result: &ToolResult) -> ToolResult {
    let in_words = || result.text.strip_prefix("[belay] Denied, not run. The user said: ").map(String::from);
    ToolResult { user_said: result.user_said.clone().or_else(in_words), ..result.clone() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_reason_is_recovered_from_a_result_that_has_only_its_words() {
        let text = "[belay] Denied, not run. The user said: use tabs".to_owned();
        let kept = ToolResult {
            id: "a".into(),
            tool: "edit_file".into(),
            text,
            status: Status::Denied,
            user_said: None,
            images: Vec::new(),
        };
        assert_eq!(migrated(&kept).user_said.as_deref(), Some("use tabs"));
    }
}
