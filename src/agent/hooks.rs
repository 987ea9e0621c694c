//! The hooks around a session, a message, an answer and a compaction. Those around a call are the pipeline's.

use std::time::Duration;

use tokio_util::sync::{CancellationToken, DropGuard};

use super::inbox::Inbox;
use super::task::{Stop, Task};
use crate::config::HookEvent;
use crate::pipeline::{Answers, EndReason, Hooks, Occasion, StartSource};
use crate::protocol::{Activity, Event, Events, Notice};
use crate::threads;

/// How often in one task the `Stop` hooks can send the model back to work.
const MOST_SEND_BACKS: usize = 8;
/// For all the `SessionEnd` hooks together, because somebody is waiting for Belay to end.
const TIME_AT_END: Duration = Duration::from_secs(10);
const IDLE_AFTER: Duration = Duration::from_secs(60);

/// Where a session stands, as far as its hooks know.
pub enum Life {
    /// It starts with its first message, so that opening Belay to look around runs nothing.
    Unstarted(StartSource),
    /// With its newest task, under which a later hook's changes are recorded.
    Started(Task),
}

pub struct TaskHooks {
    hooks: Hooks,
    task: Task,
    events: Events,
}

enum Submitted {
    /// With notes for the model.
    Passed(Vec<String>),
    /// With words for the user.
    Blocked(String),
}

pub enum Release {
    LetGo,
    /// With a note for the model.
    SentBack(String),
    /// They still object, and have had their turns. With a warning for the report.
    Overruled(String),
}

impl TaskHooks {
    pub fn new(hooks: Hooks, task: Task, events: Events) -> Self {
        Self { hooks, task, events }
    }

    async fn fire(&self, occasion: Occasion) -> Result<Answers, Stop> {
        if !self.hooks.has(occasion.event) {
            return Ok(Answers::default());
        }
        self.events.emit(Event::Activity(Activity::Working));
        let cancel = CancellationToken::new();
        self.task.see_through(&cancel, self.hooks.fire(&occasion, &cancel)).await
    }

    async fn fire_unless_halted(&self, occasion: Occasion) -> Result<Answers, Stop> {
        let answers = self.fire(occasion).await?;
        answers.halt().map_or(Ok(answers), |why| Err(Stop::Error(why)))
    }

    /// Returns notes for the model.
    pub async fn start_session(&self, source: StartSource) -> Result<Vec<String>, Stop> {
        Ok(self.fire_unless_halted(Occasion::session_start(source)).await?.notes())
    }

    /// An error means that the task's message does not go to the model.
    pub async fn begin_task(&self, life: &mut Life, text: &str, inbox: &Inbox) -> Result<(), Stop> {
        if let Life::Unstarted(source) = std::mem::replace(life, Life::Started(self.task.clone())) {
            self.start_session(source).await?.into_iter().for_each(|note| inbox.add_note(note));
        }
        match self.submit(text).await? {
            Submitted::Passed(notes) => notes.into_iter().for_each(|note| inbox.add_note(note)),
            Submitted::Blocked(why) => return Err(Stop::Error(why)),
        }
        Ok(())
    }

    async fn submit(&self, text: &str) -> Result<Submitted, Stop> {
        let answers = self.fire(Occasion::prompt(text)).await?;
        let objection = answers.objection().map(|reason| format!("A hook blocked your message: {reason}"));
        Ok(answers.halt().or(objection).map_or_else(|| Submitted::Passed(answers.notes()), Submitted::Blocked))
    }

    /// Keeps those of `typed` that the hooks let through. The others go back to the user, so that nothing typed is lost.
    pub async fn sift(&self, typed: &mut Vec<String>, inbox: &Inbox) {
        let mut notes = self.hooks.take_late_notes();
        for text in std::mem::take(typed) {
            match self.submit(&text).await {
                Ok(Submitted::Passed(more)) => {
                    notes.extend(more);
                    typed.push(text);
                    continue;
                }
                Ok(Submitted::Blocked(why)) => self.events.notify(Notice::Hook(why)),
                Err(_) => {}
            }
            self.events.emit(Event::Unsaid(text));
        }
        notes.into_iter().for_each(|note| inbox.add_note(note));
    }

    /// The model has answered. `send_backs` counts how often the hooks have not let it go.
    pub async fn release(&self, answer: &str, send_backs: &mut usize) -> Result<Release, Stop> {
        let answers = self.fire(Occasion::stop(answer, *send_backs > 0)).await?;
        if let Some(why) = answers.halt() {
            self.events.notify(Notice::Hook(why));
            return Ok(Release::LetGo);
        }
        let Some(reason) = answers.objection() else { return Ok(Release::LetGo) };
        if *send_backs == MOST_SEND_BACKS {
            return Ok(Release::Overruled(format!(
                "A Stop hook still objects after {MOST_SEND_BACKS} tries: {reason}"
            )));
        }
        *send_backs += 1;
        let first_line = crate::text::clip(reason.lines().next().unwrap_or_default(), 200);
        let words = format!("A Stop hook sent the model back ({send_backs} of {MOST_SEND_BACKS}): {first_line}");
        self.events.notify(Notice::Hook(words));
        let mut notes = vec![format!("You are not done. A Stop hook says:\n{reason}")];
        notes.extend(answers.notes());
        Ok(Release::SentBack(notes.join("\n")))
    }

    /// `focus` is there if the user asked for it.
    pub async fn before_compaction(&self, focus: Option<&str>) -> Result<(), Stop> {
        self.fire_unless_halted(Occasion::compaction(focus)).await.map(drop)
    }

    /// Dropping the guard calls it off.
    pub fn announce_when_idle(self) -> Option<DropGuard> {
        if !self.hooks.has(HookEvent::Notification) {
            return None;
        }
        let is_busy = CancellationToken::new();
        let guard = is_busy.clone().drop_guard();
        threads::spawn_task(async move {
            if is_busy.run_until_cancelled(tokio::time::sleep(IDLE_AFTER)).await.is_some() {
                self.hooks.announce(&Occasion::idle());
            }
        });
        Some(guard)
    }

    pub async fn end_session(self, reason: EndReason) {
        let occasion = Occasion::session_end(reason);
        let cancel = CancellationToken::new();
        let mut fired = std::pin::pin!(self.hooks.fire(&occasion, &cancel));
        if tokio::time::timeout(TIME_AT_END, &mut fired).await.is_err() {
            cancel.cancel();
            fired.await;
        }
        self.hooks.close().await;
    }
}
