//! Turns a session's events into the editor's updates.

use std::path::PathBuf;

use tokio::sync::mpsc;

use super::calls::{self, Calls};
use super::markdown::{self, quoted};
use super::questions::Questions;
use super::sent::{Cost, Text, ToolCall, ToolCallStatus, ToolKind, Update};
use super::wire::Outbox;
use super::{cards, diffs};
use crate::protocol::{
    Activity, AgentId, CallView, Command, Diff, End, Event, Gauge, Inquiry, Notice, Reason, Scope, TaskId, Tone,
};
use crate::text;

/// When a session is loaded, only so many of its newest calls get their diffs.
const MOST_REPLAYED_CHANGES: usize = 50;
const MOST_TITLE_CHARS: usize = 100;

pub struct Feed {
    pub calls: Calls,
    pub questions: Questions,
    outbox: Outbox,
    commands: mpsc::UnboundedSender<Command>,
    /// The project as the editor names it.
    folder: PathBuf,
    /// Not every editor shows a message that comes between prompts, so notes wait here. `None` during one.
    held_notes: Option<Vec<String>>,
    /// An editor joins all the text of a turn, so a note after the model's words needs a gap.
    ends_in_models_words: bool,
    /// The reply that the model is writing has shown some text.
    has_streamed: bool,
    /// The task was stopped so that the user can answer the model's question in a message.
    awaits_words: bool,
    last_task: TaskId,
    /// In US dollars, where the price is known.
    cost_of_earlier_jobs: Option<f64>,
    cost_of_this_job: Option<f64>,
}

impl Feed {
    pub fn new(outbox: Outbox, commands: mpsc::UnboundedSender<Command>, folder: PathBuf) -> Self {
        Self {
            calls: Calls::new(outbox.clone(), folder.clone()),
            questions: Questions::new(outbox.clone()),
            outbox,
            commands,
            folder,
            held_notes: Some(Vec::new()),
            ends_in_models_words: false,
            has_streamed: false,
            awaits_words: false,
            last_task: 0,
            cost_of_earlier_jobs: None,
            cost_of_this_job: None,
        }
    }

    pub fn last_task(&self) -> TaskId {
        self.last_task
    }

    pub fn awaits_words(&self) -> bool {
        self.awaits_words
    }

    /// An editor sends no message while a turn lasts.
    pub fn stop_for_words(&mut self) {
        self.awaits_words = true;
        let _ = self.commands.send(Command::Cancel);
    }

    pub fn start_turn(&mut self) {
        self.awaits_words = false;
        self.ends_in_models_words = false;
        for note in self.held_notes.take().unwrap_or_default() {
            self.tell(note);
        }
    }

    pub fn end_turn(&mut self) {
        self.calls.send_output();
        self.held_notes = Some(Vec::new());
    }

    pub fn take(&mut self, event: Event) {
        match event {
            Event::TaskStarted { task, text } => self.start_task(task, &text),
            Event::Text(text) => self.stream(text),
            Event::Reasoning(text) => self.outbox.update(Update::AgentThoughtChunk { content: Text { text } }),
            // The protocol cannot take text back.
            Event::ReplyDiscarded if self.has_streamed => {
                self.has_streamed = false;
                self.note(Tone::Warning, "That reply broke off, and does not count.");
            }
            Event::Call(view) => self.take_call(*view, true),
            Event::Agent(info) => self.calls.show_agent(*info),
            Event::Inquiry(Some(inquiry)) if inquiry.options.is_empty() => self.ask_in_words(inquiry),
            Event::Inquiry(inquiry) => self.questions.set_inquiry(inquiry.as_ref().map(cards::for_inquiry)),
            Event::Output { id, text } => self.calls.take_output(id, text),
            Event::Changes(Scope::Call(id), changes) => self.calls.take_changes(&id, &changes),
            // The editor's own picker has made this change, and shows it.
            Event::Notice(Notice::ModelChanged(_) | Notice::Effort(_)) if self.held_notes.is_some() => {}
            Event::Notice(notice) => self.note(notice.tone(), &notice.to_string()),
            Event::Activity(Activity::AwaitingModel) => self.has_streamed = false,
            Event::Activity(Activity::BudgetReached(limit)) => self.questions.ask_own(cards::for_budget(limit)),
            Event::Activity(Activity::Idle) => {
                self.questions.withdraw_own();
                self.cost_of_earlier_jobs = sum(self.cost_of_earlier_jobs, self.cost_of_this_job.take());
            }
            Event::Meter(meter) => self.cost_of_this_job = meter.cost,
            Event::Context(Gauge { used, limit: Some(window) }) => {
                let cost = sum(self.cost_of_earlier_jobs, self.cost_of_this_job);
                let cost = cost.map(|amount| Cost { amount, currency: "USD" });
                self.outbox.update(Update::Usage { used, size: window, cost });
            }
            Event::End(end) => self.report(&end),
            _ => {}
        }
    }

    /// A delegate's or an attempt's words are no part of the answer, and its use is in the task's.
    pub fn take_from(&mut self, agent: AgentId, event: Event) {
        match event {
            Event::Inquiry(Some(inquiry)) if inquiry.options.is_empty() => {
                self.tell(inquiry.asked_by(agent).question);
                self.stop_for_words();
            }
            Event::Inquiry(inquiry) => self.take(Event::Inquiry(inquiry.map(|inquiry| inquiry.asked_by(agent)))),
            Event::Notice(notice) => self.note(notice.tone(), &agent.label(&notice)),
            Event::Call(_) | Event::Output { .. } => self.take(event),
            _ => {}
        }
    }

    /// What happened before the session was opened.
    pub fn take_past(&mut self, events: Vec<Event>, is_shown: bool) {
        let is_change = |event: &Event| matches!(event, Event::Call(view) if calls::may_have_changed(view));
        let mut changes_to_come = events.iter().filter(|event| is_change(event)).count();
        let held_notes = self.held_notes.take();
        for event in with_messages_first(events) {
            changes_to_come -= usize::from(is_change(&event));
            match &event {
                Event::TaskStarted { task, .. } => self.last_task = *task,
                Event::End(end) => self.cost_of_earlier_jobs = sum(self.cost_of_earlier_jobs, end.report.used.cost),
                _ => {}
            }
            match event {
                _ if !is_shown => {}
                Event::TaskStarted { text, .. } | Event::Steered(text) => {
                    self.ends_in_models_words = false;
                    self.outbox.update(Update::UserMessageChunk { content: Text { text } });
                }
                Event::Call(view) => self.take_call(*view, changes_to_come < MOST_REPLAYED_CHANGES),
                other => self.take(other),
            }
        }
        self.held_notes = held_notes;
    }

    fn start_task(&mut self, task: TaskId, text: &str) {
        self.last_task = task;
        if task == 1 {
            let words: Vec<_> = text.split_whitespace().take(MOST_TITLE_CHARS).collect();
            let title = text::clip(&words.join(" "), MOST_TITLE_CHARS);
            self.outbox.update(Update::Title { title });
        }
    }

    fn take_call(&mut self, view: CallView, wants_changes: bool) {
        // A preview that is still running may yet make the question needless.
        if let Some(question) = view.waiting_question() {
            self.calls.show(&view);
            let card = cards::for_call(&view, question, self.calls.delegate_of(&view.id), &self.folder);
            return self.questions.ask_about_call(&view.id, question.proposal.clone(), card);
        }
        self.questions.withdraw_from_call(&view.id);
        if wants_changes && calls::may_have_changed(&view) {
            let _ = self.commands.send(Command::ShowChanges(Scope::Call(view.id.clone())));
            self.calls.await_changes(view);
        } else {
            self.calls.show(&view);
        }
    }

    fn ask_in_words(&mut self, inquiry: Inquiry) {
        let gap = if self.ends_in_models_words { "\n\n" } else { "" };
        self.stream(format!("{gap}{}", inquiry.question));
        self.stop_for_words();
    }

    fn stream(&mut self, text: String) {
        if !text.is_empty() {
            self.has_streamed = true;
            self.ends_in_models_words = true;
            self.outbox.update(Update::AgentMessageChunk { content: Text { text } });
        }
    }

    pub fn note(&mut self, tone: Tone, text: &str) {
        self.tell(format!("{} {text}", tone.symbol()));
    }

    /// Belay's own words.
    pub fn tell(&mut self, words: String) {
        if let Some(held) = &mut self.held_notes {
            return held.push(words);
        }
        let gap = if std::mem::take(&mut self.ends_in_models_words) { "\n\n" } else { "" };
        let text = format!("{gap}{}\n\n", quoted(&words));
        self.outbox.update(Update::AgentMessageChunk { content: Text { text } });
    }

    /// An answer to a mere question stands alone.
    fn report(&mut self, end: &End) {
        let report = &end.report;
        let is_uneventful = report.changed.is_empty()
            && report.attempts.is_empty()
            && report.checks.is_empty()
            && report.warnings.is_empty()
            && report.undone.is_empty();
        if self.awaits_words && end.reason == Reason::Cancelled {
            return self.report(&End { reason: Reason::Answer, ..end.clone() });
        }
        if end.reason != Reason::Answer || !is_uneventful {
            self.tell(markdown::report(end));
        }
    }

    /// Only a call can hold diffs.
    pub fn show_changes(&mut self, changes: &[Diff]) {
        if changes.is_empty() {
            return self.note(Tone::Info, "No file has changed in this session.");
        }
        let title = format!("This session's changes to {}", text::count(changes.len(), "file"));
        let shown = diffs::show(changes, &self.folder);
        let call = ToolCall {
            content: Some(shown.content),
            locations: Some(shown.locations),
            ..ToolCall::new(&cards::own_id(), title, ToolKind::Other, ToolCallStatus::Completed)
        };
        self.outbox.update(Update::ToolCall(call));
    }
}

/// A message is recorded only after its hooks have let it through.
fn with_messages_first(events: Vec<Event>) -> Vec<Event> {
    let mut ordered = Vec::with_capacity(events.len());
    for event in events {
        let is_its_hook = |earlier: &&Event| match (earlier, &event) {
            (Event::Call(view), Event::TaskStarted { task, .. }) => view.task == *task,
            _ => false,
        };
        let hooks = ordered.iter().rev().take_while(is_its_hook).count();
        ordered.insert(ordered.len() - hooks, event);
    }
    ordered
}

fn sum(one: Option<f64>, other: Option<f64>) -> Option<f64> {
    one.into_iter().chain(other).reduce(|all, more| all + more)
}
