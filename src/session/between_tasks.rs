//! What a user can ask only while no task runs, because it needs the agent or changes what that works on.

use super::open::open;
use super::planning;
use super::reverter::Outcome;
use super::serve::{Commands, Job, Session};
use crate::agent::{self, Agent};
use crate::pipeline::{EndReason, StartSource};
use crate::protocol::{
    AttemptsCommand, DraftCommand, DraftNotice, DraftStatus, Effort, EffortInUse, Event, Extent, Lineup, Mode, Notice,
    Opening, PlanCommand, TaskId, WideRevert,
};
use crate::provider::{Client, Endpoint, Model};
use crate::view::blocking;

impl Session {
    pub(super) async fn handle_draft(&mut self, agent: Agent, command: DraftCommand, commands: &mut Commands) -> Agent {
        self.requests.drained().await;
        let drafts = self.drafts.clone();
        let mut job = None;
        match command {
            DraftCommand::Review => drafts.review().await,
            DraftCommand::Apply(reviewed) => drafts.apply(self.last_task, reviewed).await,
            DraftCommand::Discard => drafts.discard().await,
            DraftCommand::CheckAgain(reviewed) => job = drafts.checks_to_repeat(reviewed).await.map(Job::CheckAgain),
            DraftCommand::Resolve(reviewed) => job = drafts.hand_over_conflicts(reviewed).await.map(Job::Task),
        }
        let Some(job) = job else { return agent };
        let agent = self.run(agent, job, commands).await;
        self.requests.offer_draft(&self.drafts);
        agent
    }

    pub(super) async fn handle_plan(&mut self, agent: Agent, command: PlanCommand, commands: &mut Commands) -> Agent {
        let policy = self.services.policy.clone();
        let mut task = String::new();
        match command {
            PlanCommand::Start(text) => {
                // The view stays, so that a plan is made for the draft as it stands.
                policy.start_planning();
                self.drafts.withdraw();
                self.inbox.add_note(agent::mode_note(&self.services.config, &policy));
                self.announce();
                task = self.masked(text);
            }
            PlanCommand::Replace(text) => {
                let edited = self.masked(text);
                self.proposal.replace(edited);
            }
            PlanCommand::Approve(mode) => {
                let Some(note) = self.proposal.plan().map(agent::approved_plan::note) else { return agent };
                self.set_mode(mode).await;
                // A draft may have been refused, and then the plan is still on offer.
                if !policy.is_planning() {
                    self.inbox.add_note(note);
                    task = planning::GO_AHEAD.into();
                }
            }
            PlanCommand::Drop if policy.is_planning() => {
                self.inbox.add_note("The user dropped the plan.");
                self.set_mode(policy.chosen_mode()).await;
            }
            PlanCommand::Drop => {}
        }
        if task.trim().is_empty() { agent } else { self.run(agent, Job::Task(task), commands).await }
    }

    pub(super) async fn handle_attempts(
        &mut self,
        agent: Agent,
        command: AttemptsCommand,
        commands: &mut Commands,
    ) -> Agent {
        self.requests.drained().await;
        match command {
            AttemptsCommand::Choose(number) => self.drafts.choose_attempt(number).await,
            AttemptsCommand::Keep => self.drafts.keep_attempt().await,
            // The lineup waits for the plan to be approved.
            AttemptsCommand::Start(lineup, text) if text.trim().is_empty() && self.services.policy.is_planning() => {
                self.expect_attempts(lineup)
            }
            AttemptsCommand::Start(lineup, text) => {
                if self.views.was_pending() {
                    self.events.notify(Notice::Failed(agent::attempts::DRAFT_IS_PENDING.into()));
                } else if self.services.policy.mode() != Mode::Draft {
                    self.set_mode(Mode::Draft).await;
                }
                let is_possible = !self.views.was_pending() && self.services.policy.mode() == Mode::Draft;
                match (is_possible, text.trim().is_empty()) {
                    (true, true) => self.expect_attempts(lineup),
                    (true, false) => {
                        self.lineup = Some(lineup);
                        return self.run(agent, Job::Task(self.masked(text)), commands).await;
                    }
                    (false, true) => {}
                    (false, false) => self.events.emit(Event::Unsaid(text)),
                }
            }
        }
        agent
    }

    fn expect_attempts(&mut self, lineup: Lineup) {
        self.events.notify(Notice::Draft(DraftNotice::AttemptsNext(lineup.count)));
        self.lineup = Some(lineup);
    }

    pub(super) async fn set_model(&mut self, agent: &mut Agent, name: &str) {
        let config = &self.services.config;
        let connected =
            async { Client::connect(config, Endpoint::switched(config, self.endpoint.as_ref(), name).await?).await };
        match connected.await {
            Ok(client) => {
                let effort = self.endpoint.as_ref().map_or(config.settings.effort, |earlier| earlier.effort);
                agent.set_model(Model::Remote(Box::new(client)));
                agent.set_effort(effort);
                self.take_model(agent.model());
                self.events.notify(Notice::ModelChanged(self.model_label.clone()));
            }
            Err(error) => self.events.notify(Notice::Failed(format!("{error:#}"))),
        }
    }

    pub(super) async fn list_efforts(&self, agent: &mut Agent) {
        agent.update_model_facts().await;
        self.events.emit(Event::Efforts(agent.model().endpoint().map(Endpoint::efforts).unwrap_or_default()));
    }

    pub(super) async fn set_effort(&mut self, agent: &mut Agent, effort: Option<Effort>) {
        agent.update_model_facts().await;
        agent.set_effort(effort);
        self.endpoint = agent.model().endpoint().cloned();
        self.announce();
        self.told_effort = EffortInUse { asked: effort, ..agent.model().effort() };
        self.events.notify(Notice::Effort(self.told_effort));
    }

    pub(super) async fn plan_rewind(&mut self, agent: &mut Agent, task: TaskId, conversation: bool) {
        self.requests.drained().await;
        if !self.requests.reverter().offer_plan(WideRevert::Rewind { task, conversation }).await {
            self.rewind(agent, task, Some(Extent::Everything), conversation).await;
        }
    }

    pub(super) async fn rewind(&mut self, agent: &mut Agent, task: TaskId, files: Option<Extent>, conversation: bool) {
        self.requests.drained().await;
        let mut outcome = Outcome::default();
        if let Some(extent) = files {
            outcome = self.requests.reverter().rewind(task, extent).await;
        }
        if conversation && agent.rewind(task).await {
            // A conversation that goes back too never saw those changes.
            outcome.for_model = None;
        }
        if conversation {
            self.proposal.withdraw();
        }
        // Only now, because a front end drops all that it has shown since the task began.
        self.requests.reverter().tell(outcome);
    }

    pub(super) async fn switch(&mut self, mut agent: Agent, opening: Opening) -> Agent {
        let current = self.services.journal.session().clone();
        if opening == Opening::Resume(Some(current.id.clone())) {
            return agent;
        }
        let is_fork = opening == Opening::Fork;
        let (reason, source) = match opening {
            Opening::New => (EndReason::Clear, StartSource::Clear),
            Opening::Resume(_) => (EndReason::Resume, StartSource::Resume),
            Opening::Fork => (EndReason::Other, StartSource::Fork),
        };
        let kept = current.last_used().map(|_| Notice::SessionKept { id: current.id.clone(), was_forked: is_fork });
        let config = self.services.config.clone();
        let events = self.events.clone();
        self.requests.drained().await;
        let mode = self.services.policy.chosen_mode();
        let was_pending = self.views.was_pending();
        let earlier = current.id.clone();
        let opened = match blocking(move || open(&config, &opening, mode, Some(&current), &events)).await {
            Ok(opened) => opened,
            Err(error) => {
                self.events.notify(Notice::Failed(format!("{error:#}")));
                return agent;
            }
        };
        agent.end_session(reason).await;
        self.close().await;
        self.events.emit(Event::Draft(DraftStatus::default()));
        self.events.emit(Event::DraftReview(None));
        // A fork goes on as it was. Elsewhere, the rules for one session end with it.
        if is_fork {
            opened.services.policy.adopt_rules(&self.services.policy);
        }
        let events = self.events.clone();
        let (session, mut agent) = blocking(move || Self::start(opened, agent.into_model(), events)).await;
        agent.set_start_source(source);
        *self = session;
        if let Some(notice) = kept {
            self.events.notify(notice);
        }
        if was_pending {
            self.events.notify(Notice::Draft(DraftNotice::PendingIn { session: earlier }));
        }
        agent
    }
}
