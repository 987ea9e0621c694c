//! The loop: ask the model, run what it proposes, hand back the results, and stop.

use tokio::task::block_in_place;

use super::evidence::Evidence;
use super::repeats::Repeats;
use super::{Agent, Stop, prose};
use crate::budget::Budget;
use crate::journal::{Entry, Journal};
use crate::protocol::{Activity, End, Event, Message, Part, Reason, Reply, Scope, Tone, UserTurn};
use crate::provider::{Completion, Finish};

/// How often in a row the model is asked again after a reply that cannot be used.
const MOST_NUDGES: usize = 2;

/// The state of one task.
#[derive(Default)]
pub struct Progress {
    pub evidence: Evidence,
    pub repeats: Repeats,
    pub hand_backs: usize,
    nudges: usize,
    /// The start of an answer that the output limit cut short.
    answer: String,
}

impl Agent {
    pub(super) async fn run_task(&mut self, text: String) {
        self.task += 1;
        self.budget = Budget::new(self.harness.config.limits());
        self.harness.checks.lock().start_task();
        let text = self.masked_words(text);
        self.run_clock(true);
        self.emit(Event::TaskStarted { task: self.task, text: text.clone() });
        let mut progress = Progress::default();
        let (reason, text) = match self.converse(text, &mut progress).await {
            Ok(answer) => (Reason::Answer, answer),
            Err(Stop::Cancelled) => (Reason::Cancelled, "Stopped.".into()),
            Err(Stop::Budget(limit)) => (Reason::Budget, self.budget.describe(limit)),
            Err(Stop::Loop(why)) => (Reason::Loop, why),
            Err(Stop::Error(why)) => (Reason::Error, why),
        };
        // What the user typed is never lost, even when the task ended before it could be sent.
        if !self.typed.is_empty() {
            let _ = self.deliver_messages();
        }
        self.run_clock(false);
        let answer = if reason == Reason::Answer { text.as_str() } else { "" };
        let report = block_in_place(|| self.report(&Scope::Task(self.task), &progress.evidence, answer));
        let end = Box::new(End { report, reason, text: self.harness.redactor().mask(&text).into() });
        self.show_changes();
        let _ = self.write(&Entry::End(end.clone()));
        self.emit(Event::Activity(Activity::Idle));
        self.emit(Event::End(end));
    }

    async fn converse(&mut self, text: String, progress: &mut Progress) -> Result<String, Stop> {
        self.write(&Entry::Task { task: self.task, text: text.clone() })?;
        self.history.start_task(self.task);
        let notes = std::mem::take(&mut self.notes);
        self.remember(Message::User(UserTurn { notes, text }))?;
        loop {
            while let Some(limit) = self.budget.bars_request() {
                self.pause_at(limit).await?;
            }
            if !self.typed.is_empty() {
                progress.repeats = Repeats::default();
            }
            self.deliver_messages()?;
            let Completion { mut reply, finish, .. } = match self.request().await {
                // The check above pauses, and may be given more time.
                Err(Stop::Budget(_)) => continue,
                completion => completion?,
            };
            if let Finish::Refused(why) = finish {
                return Err(Stop::Error(format!("The provider refused to answer: {why}")));
            }
            self.history.name_calls(&mut reply);
            self.remember(Message::Assistant(reply.clone()))?;
            if finish == Finish::CutOff {
                self.refuse_calls(&reply, progress)?;
            } else if reply.calls().next().is_some() {
                (progress.nudges, progress.answer) = (0, String::new());
                self.run_calls(&reply, progress).await?;
                continue;
            }
            let Some(answer) = self.take_as_answer(&reply, &finish, progress)? else { continue };
            match self.passes_check(progress).await {
                Ok(true) => return Ok(answer),
                Ok(false) | Err(Stop::Budget(_)) => {}
                Err(stop) => return Err(stop),
            }
        }
    }

    /// `None` when the model has been told why it has to go on.
    fn take_as_answer(
        &mut self,
        reply: &Reply,
        finish: &Finish,
        progress: &mut Progress,
    ) -> Result<Option<String>, Stop> {
        let text = reply.text();
        let (nudge, problem) = match finish {
            Finish::Paused => return Ok(None),
            Finish::CutOff => {
                progress.answer.push_str(&text);
                (
                    "Your reply hit the output limit. Go on from there, in smaller steps.",
                    "The model's reply was cut off by its output limit",
                )
            }
            _ if !self.typed.is_empty() => return Ok(None),
            _ if text.trim().is_empty() => {
                ("Your reply was empty. Call a tool, or give your answer.", "The model's reply was empty")
            }
            _ if prose::is_only_a_call(&text, &self.offered) => (prose::NUDGE, "The model wrote its call as text"),
            _ => return Ok(Some(std::mem::take(&mut progress.answer) + &text)),
        };
        progress.nudges += 1;
        if progress.nudges > MOST_NUDGES {
            let advice = if nudge == prose::NUDGE { prose::ADVICE } else { "" };
            return Err(Stop::Error(format!("{problem}, three times in a row.{advice}")));
        }
        self.emit(Event::Note(Tone::Warning, format!("{problem}; asking again.")));
        self.notes.push(nudge.into());
        Ok(None)
    }

    /// Adds what the user typed and what the harness has to say to the conversation.
    fn deliver_messages(&mut self) -> Result<(), Stop> {
        let (typed, notes) = (std::mem::take(&mut self.typed), std::mem::take(&mut self.notes));
        if typed.is_empty() && notes.is_empty() {
            return Ok(());
        }
        typed.iter().for_each(|text| self.emit(Event::Steered(text.clone())));
        self.remember(Message::User(UserTurn { notes, text: typed.join("\n\n") }))
    }

    pub(super) fn masked_words(&self, text: String) -> String {
        let masked = self.harness.redactor().mask(&text);
        if masked != text {
            self.harness.tell(Tone::Warning, "Your message holds a secret. The model gets a mask in its place.");
        }
        masked.into()
    }

    pub(super) fn remember(&mut self, mut message: Message) -> Result<(), Stop> {
        let mask = |text: &mut String| self.harness.redactor().mask_in_place(text);
        match &mut message {
            Message::User(turn) => turn.notes.iter_mut().for_each(mask),
            Message::Assistant(reply) => reply.parts.iter_mut().for_each(|part| match part {
                Part::Text(text) => mask(text),
                Part::Call(call) => mask(&mut call.arguments),
                Part::Opaque(opaque) => self.harness.redactor().mask_json(opaque),
            }),
            Message::Results(_) => {}
        }
        let written = self.write(&Entry::Message(message.clone()));
        // Calls that are not kept will not run, and must not be left without results.
        if written.is_ok() || !matches!(message, Message::Assistant(_)) {
            self.history.push(message);
        }
        written
    }

    pub(super) fn write(&self, entry: &Entry) -> Result<(), Stop> {
        self.with_journal(|journal| journal.append(entry))
    }

    pub(super) fn open_journal(&self) -> Result<(), Stop> {
        self.with_journal(Journal::open)
    }

    fn with_journal(&self, work: impl FnOnce(&mut Journal) -> std::io::Result<()>) -> Result<(), Stop> {
        let mut journal = self.harness.journal.lock();
        work(&mut journal).map_err(|error| {
            let folder = journal.session.folder.display();
            Stop::Error(format!(
                "Cannot keep the session in {folder}: {error}. Make room there, or set XDG_STATE_HOME."
            ))
        })
    }
}
