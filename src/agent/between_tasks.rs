//! How an agent is made, and what a session asks of one that has no task.

use std::sync::Arc;

use tokio_util::sync::DropGuard;

use super::briefing::Briefing;
use super::compaction::Trigger;
use super::conversation::Conversation;
use super::hooks::{Life, TaskHooks};
use super::inbox::Inbox;
use super::instructions;
use super::reporter::Reporter;
use super::task::{Services, Stop, Task};
use super::turn::Agent;
use super::window::{Window, listed_limit};
use crate::journal::Entry;
use crate::journal::replay::Replay;
use crate::pipeline::{EndReason, StartSource};
use crate::protocol::{Effort, Event, Events, Notice, Origin, Scope, Status, TaskId};
use crate::provider::Model;
use crate::view::{Views, blocking};

impl Agent {
    /// Goes on from where `replay` ends. It blocks, to read the project's guidance.
    /// `notices` gets word of what was cut from that.
    pub fn new(
        services: Arc<Services>,
        model: Model,
        views: Arc<Views>,
        events: Events,
        replay: &mut Replay,
        notices: &mut Vec<Notice>,
    ) -> Self {
        let config = &services.config;
        let instructions =
            instructions::at_start(config, &views.current(), &services.policy, replay.instructions.as_deref(), notices);
        let window = Window::of(&model);
        let mut conversation =
            Conversation::new(services.journal.clone(), events.redactor().clone(), instructions, window, replay);
        conversation.limit_tools(model.most_tools());
        conversation.offer_new_tools(&services.toolbox, &services.policy);
        let inbox = Arc::<Inbox>::default();
        if replay.instructions.is_some() {
            // The earlier instructions may name another mode or budget.
            inbox.add_note(instructions::limits(config, &services.policy));
        }
        for note in replay.notes.drain(..) {
            inbox.add_note(note);
        }
        inbox.set_context_use(conversation.context_use());
        Self {
            briefing: Briefing::new(&views.current()),
            reporter: Reporter::new(&views.current()),
            services,
            model,
            conversation,
            views,
            inbox,
            events,
            life: Life::Unstarted(if replay.last_task > 0 { StartSource::Resume } else { StartSource::Startup }),
        }
    }

    /// For the hooks, where the session has taken another's place.
    pub fn set_start_source(&mut self, source: StartSource) {
        self.life = Life::Unstarted(source);
    }

    fn hooks_after_task(&self) -> Option<TaskHooks> {
        if let Life::Started(task) = &self.life { self.hooks(task) } else { None }
    }

    /// Tells the hooks if the user stays away. Dropping the guard calls that off.
    pub fn announce_when_idle(&self) -> Option<DropGuard> {
        self.hooks_after_task()?.announce_when_idle()
    }

    pub async fn end_session(&mut self, reason: EndReason) {
        if let Some(hooks) = self.hooks_after_task() {
            hooks.end_session(reason).await;
        }
    }

    pub fn inbox(&self) -> &Arc<Inbox> {
        &self.inbox
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    pub fn into_model(self) -> Model {
        self.model
    }

    pub fn set_model(&mut self, model: Model) {
        *self.conversation.window_mut() = Window::of(&model);
        self.model = model;
        self.inbox.set_context_use(self.conversation.context_use());
    }

    pub fn set_effort(&mut self, effort: Option<Effort>) {
        self.model.set_effort(effort);
    }

    /// Takes in what the server has said of the model, such as its window.
    pub async fn update_model_facts(&mut self) {
        self.model.update_facts().await;
        self.conversation.window_mut().set_listed_limit(listed_limit(&self.model));
    }

    /// The model sees its output with the next message.
    pub async fn run_users_command(&mut self, task: &Task, line: &str) {
        let journal = &self.services.journal;
        // What it changes is recorded in the session's folder.
        if let Err(error) = journal.open() {
            return self.events.notify(Notice::Failed(journal.explain(&error)));
        }
        task.budget.start_clock();
        if let Ok(outcome) = self.run_own_command(task, Origin::UserCommand, line).await {
            self.inbox.add_note(format!("The user ran `{line}` themselves. Its output:\n{}", outcome.for_model()));
        }
        task.budget.stop_clock();
    }

    /// Runs checks again, on the draft as it is now. The model sees the output of one that fails.
    pub async fn check_again(&mut self, task: &Task, lines: &[String]) {
        task.budget.start_clock();
        self.views.current().start_task();
        let is_own = self.services.config.settings.check.is_some();
        for line in lines {
            let origin = if is_own { Origin::Check } else { Origin::Recheck };
            let Ok(outcome) = self.run_own_command(task, origin, line).await else { break };
            if outcome.status != Status::Ok {
                self.inbox.add_note(format!("The user ran `{line}` again. Its output:\n{}", outcome.for_model()));
            }
        }
        task.budget.stop_clock();
    }

    /// `focus` is what the summary should dwell on.
    pub async fn compact(&mut self, task: &Task, focus: &str) {
        task.budget.start_clock();
        match self.make_room(task, Trigger::Asked(focus)).await {
            Ok(false) => self.events.notify(Notice::NothingToCompact),
            Err(Stop::Error(why)) => self.events.notify(Notice::Failed(why)),
            _ => {}
        }
        task.budget.stop_clock();
    }

    /// Makes the conversation end before this task. Returns whether it could.
    pub async fn rewind(&mut self, task: TaskId) -> bool {
        let journal = self.services.journal.clone();
        let views = self.views.clone();
        let reread = blocking(move || {
            journal.append(&Entry::Rewind(task))?;
            let replay = Replay::of(journal.session().entries()?);
            std::io::Result::Ok((replay, views.changes(&Scope::Since(task))))
        });
        let Ok((mut replay, changed_since)) = reread.await else {
            let why = "The conversation cannot go back: its journal cannot be written or read.";
            self.events.notify(Notice::Failed(why.into()));
            return false;
        };
        self.conversation.rewind(&mut replay);
        self.show_context();
        self.inbox.add_note(instructions::limits(&self.services.config, &self.services.policy));
        if !changed_since.is_empty() {
            self.inbox.add_note("The user went back in the conversation. Files may differ from what you last saw.");
        }
        self.events.emit(Event::Rewound(task));
        true
    }
}
