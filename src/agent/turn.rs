//! The loop: ask the model, run what it proposes, hand back the results, and stop.

use tokio::task::block_in_place;

use super::evidence::Evidence;
use super::repeats::Repeats;
use super::{Agent, Stop, guides, prose};
use crate::journal::Entry;
use crate::protocol::{Activity, End, Event, Message, Reason, Reply, Scope, Tone, UserTurn};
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
        self.model.update_facts().await;
        self.start_budget();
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
            let _ = self.deliver_messages(&mut progress);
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
        if !std::mem::replace(&mut self.is_system_kept, true) {
            self.write(&Entry::System(self.system.clone()))?;
        }
        self.tell_model(text)?;
        loop {
            self.deliver_messages(progress)?;
            match self.get_ready().await {
                Ok(()) | Err(Stop::Budget(_)) => {}
                Err(stop) => return Err(stop),
            }

            while let Some(limit) = self.budget.bars_request() {
                self.pause_at(limit).await?;
            }
            self.deliver_messages(progress)?;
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
            self.show_context();
            if finish == Finish::CutOff {
                self.refuse_calls(&reply, "Not run: the reply was cut off by the output limit.", progress)?;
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
    fn deliver_messages(&mut self, progress: &mut Progress) -> Result<(), Stop> {
        let typed = std::mem::take(&mut self.typed);
        if !typed.is_empty() {
            progress.repeats = Repeats::default();
        }
        typed.iter().for_each(|text| self.emit(Event::Steered(text.clone())));
        self.tell_model(typed.join("\n\n"))
    }

    fn tell_model(&mut self, text: String) -> Result<(), Stop> {
        let mut turn = UserTurn { notes: std::mem::take(&mut self.notes), text, images: Vec::new() };
        if !turn.text.is_empty() {
            turn = block_in_place(|| self.with_attachments(turn));
        }
        for name in std::mem::take(&mut *self.harness.reached.lock()) {
            turn.notes.extend(guides::on_reaching(&self.harness.context.workspace, &name, &mut self.guided));
        }
        if turn.notes.is_empty() && turn.text.is_empty() { Ok(()) } else { self.remember(Message::User(turn)) }
    }
}
