//! The session's own task. It never blocks: the agent works on a task of its own, and so does each request.

use std::sync::Arc;
use std::time::Duration;

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::drafts::{self, Drafts};
use super::open::{Opened, open, preview_notice};
use super::planning::Proposal;
use super::requests::Requests;
use crate::agent::{self, Agent, Dispatcher, Inbox, Services, Task};
use crate::budget::Budget;
use crate::config::Config;
use crate::journal::Entry;
use crate::pipeline::{Delegator, EndReason};
use crate::protocol::{
    Activity, AgentId, AttemptsCommand, Command, Detail, DraftNotice, EffortInUse, End, Event, Events, Lineup, Link,
    Mode, Notice, Opening, Reason, Scope, SessionInfo, TaskId, WideRevert,
};
use crate::provider::{Endpoint, Model};
use crate::sandbox::Sandbox;
use crate::threads;
use crate::view::{self, Alarm, View, Views, blocking, quota};

/// A burst of saves is looked at once.
const SAVES_SETTLE: Duration = Duration::from_millis(200);

/// It blocks while the session is opened. The session ends, after stopping whatever it runs, when
/// the link's command sender is dropped.
pub fn spawn(
    config: Config,
    model: Model,
    opening: &Opening,
    detail: Detail,
) -> anyhow::Result<(Link, JoinHandle<()>)> {
    let (command_sender, commands) = mpsc::unbounded_channel();
    let (event_sender, event_receiver) = mpsc::unbounded_channel();
    let events = Events::new(AgentId::Main, event_sender, view::redactor_for(&config)).in_detail(detail);
    let mode = config.mode();
    let lineup = config.lineup();
    let mut opened = open(&Arc::new(config), opening, mode, None, &events)?;
    let notices = std::mem::take(&mut opened.notices);
    let (mut session, agent) = Session::start(opened, model, events);
    session.lineup = lineup;
    for notice in notices {
        session.events.notify(notice);
    }
    Ok((Link { commands: command_sender, events: event_receiver }, threads::spawn_task(session.serve(agent, commands))))
}

pub(super) type Commands = mpsc::UnboundedReceiver<Command>;

pub(super) struct Session {
    pub(super) services: Arc<Services>,
    pub(super) views: Arc<Views>,
    sandbox: Arc<Sandbox>,
    pub(super) drafts: Arc<Drafts>,
    pub(super) inbox: Arc<Inbox>,
    pub(super) requests: Requests,
    pub(super) proposal: Proposal,
    pub(super) events: Events,
    /// What is needed of the model while the agent has it.
    pub(super) model_label: String,
    pub(super) endpoint: Option<Endpoint>,
    /// What the user was last told of the effort.
    pub(super) told_effort: EffortInUse,
    pub(super) last_task: TaskId,
    /// For the next task in a draft.
    pub(super) lineup: Option<Lineup>,
    /// While it is held, the hooks will hear that the user has stayed away.
    idle_announcement: Option<DropGuard>,
    /// The front end waits for `Event::Settled`.
    is_awaited: bool,
}

/// What an agent can be set to work on.
pub(super) enum Job {
    Task(String),
    UsersCommand(String),
    Compact(String),
    CheckAgain(Vec<String>),
}

impl Session {
    /// Goes on from where the journal ends.
    pub(super) fn start(
        Opened { services, views, sandbox, mut replay, .. }: Opened,
        model: Model,
        events: Events,
    ) -> (Self, Agent) {
        let mut notices = Vec::new();
        let agent = Agent::new(services.clone(), model, views.clone(), events.clone(), &mut replay, &mut notices);
        let inbox = agent.inbox().clone();
        let mut session = Self {
            requests: Requests::new(services.clone(), views.clone(), inbox.clone(), events.clone()),
            proposal: Proposal::new(inbox.clone(), events.clone()),
            drafts: Arc::new(Drafts::new(&services.config, views.clone(), inbox.clone(), events.clone())),
            services,
            views,
            sandbox,
            inbox,
            events,
            model_label: String::new(),
            endpoint: None,
            told_effort: EffortInUse::default(),
            last_task: replay.last_task,
            lineup: None,
            idle_announcement: None,
            is_awaited: false,
        };
        session.take_model(agent.model());
        if session.last_task > 0 {
            session.events.emit(Event::Past(replay.events));
            if let Some(number) = session.views.chosen_attempt() {
                session.events.emit(Event::ChosenAttempt(Some(number)));
            }
            session.requests.show_changes(Scope::Session);
            session.requests.offer_draft(&session.drafts);
        }
        for notice in notices {
            session.events.notify(notice);
        }
        (session, agent)
    }

    async fn serve(mut self, mut agent: Agent, mut commands: Commands) {
        while let Some(command) = self.next_when_idle(&mut commands).await {
            let mut may_change_draft = may_change_files(&command);
            match command {
                Command::Draft(command) => agent = self.handle_draft(agent, command, &mut commands).await,
                Command::Plan(command) => agent = self.handle_plan(agent, command, &mut commands).await,
                Command::Attempts(command) => agent = self.handle_attempts(agent, command, &mut commands).await,
                Command::SetMode(mode) => {
                    self.set_mode(mode).await;
                    may_change_draft = mode == Mode::Draft;
                }
                Command::Say(text) => agent = self.run(agent, Job::Task(self.masked(text)), &mut commands).await,
                Command::Shell(line) => agent = self.run(agent, Job::UsersCommand(line), &mut commands).await,
                Command::Compact(focus) => agent = self.run(agent, Job::Compact(focus), &mut commands).await,
                Command::PlanRevert(WideRevert::Rewind { task, conversation }) => {
                    self.plan_rewind(&mut agent, task, conversation).await
                }
                Command::Rewind { task, files, conversation } => {
                    self.rewind(&mut agent, task, files, conversation).await
                }
                Command::SetModel(name) => self.set_model(&mut agent, &name).await,
                Command::ListEfforts => self.list_efforts(&mut agent).await,
                Command::SetEffort(effort) => self.set_effort(&mut agent, effort).await,
                Command::Open(opening) => agent = self.switch(agent, opening).await,
                other => self.handle(other),
            }
            // It was typed while something other than a task ran, or just as one ended.
            while self.inbox.has_messages() && !commands.is_closed() {
                let text = self.inbox.take_messages().join("\n\n");
                agent = self.run(agent, Job::Task(text), &mut commands).await;
            }
            if may_change_draft && !self.services.policy.is_planning() && !commands.is_closed() {
                self.requests.offer_draft(&self.drafts);
            }
            if std::mem::take(&mut self.is_awaited) {
                self.requests.tell_when_settled();
            }
        }
        let is_attended = self.services.config.is_attended;
        agent.end_session(if is_attended { EndReason::UserQuit } else { EndReason::Other }).await;
        self.close().await;
    }

    /// While it waits, a file that the user saves makes the checks stale.
    async fn next_when_idle(&mut self, commands: &mut Commands) -> Option<Command> {
        loop {
            tokio::select! {
                biased;
                command = commands.recv() => return command,
                () = next_save(self.views.direct()) => self.requests.show_standing(),
            }
        }
    }

    /// Sets the agent to work, and serves the user until it is done.
    pub(super) async fn run(&mut self, mut agent: Agent, job: Job, commands: &mut Commands) -> Agent {
        self.idle_announcement = None;
        let cancel = CancellationToken::new();
        let lineup = self.lineup.take_if(|_| matches!(job, Job::Task(_)) && self.services.policy.mode() == Mode::Draft);
        // What runs in the draft builds on the attempt that it is. New attempts may yet be refused.
        if !matches!(job, Job::Compact(_)) && lineup.is_none() {
            self.drafts.keep_attempt().await;
        }
        if let Job::Task(text) = &job {
            self.last_task += 1;
            self.proposal.prepare_for_comment();
            self.events.emit(Event::TaskStarted { task: self.last_task, text: text.clone() });
            self.serve_during(cancel.run_until_cancelled(agent.update_model_facts()), &cancel, None, commands).await;
            self.tell_of_rounding(agent.model().effort());
        }
        let delegator: Arc<dyn Delegator> = Arc::new(Dispatcher::of(&agent));
        let budget = self.new_budget(agent.model());
        let task = Task { id: self.last_task, budget, cancel, delegator: Some(delegator) };
        // A revert that was asked for just before has to be in the files and the notes.
        let earlier_requests = self.requests.drained();
        let working = threads::spawn_task(work(agent, job, lineup, task.clone(), earlier_requests));
        let done = self.serve_during(working, &task.cancel, Some(&task.budget), commands).await;
        let (agent, end) = done.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        if end.is_none() && task.cancel.is_cancelled() {
            // Stopping a command must not start a task, so what was typed meanwhile goes back to the user.
            for text in self.inbox.take_messages() {
                self.events.emit(Event::Unsaid(text));
            }
        }
        // Only now, so that whatever the front end sends on hearing this finds the session idle.
        self.events.emit(Event::Activity(Activity::Idle));
        if let Some(end) = end {
            self.idle_announcement = agent.announce_when_idle();
            let is_plan = end.reason == Reason::Answer && self.services.policy.is_planning();
            let plan = is_plan.then(|| end.text.clone());
            self.events.emit(Event::End(Box::new(end)));
            if let Some(plan) = plan {
                self.proposal.offer(plan);
            }
        }
        agent
    }

    /// `work` has to end by itself once `cancel` says so.
    async fn serve_during<T>(
        &mut self,
        work: impl Future<Output = T>,
        cancel: &CancellationToken,
        budget: Option<&Arc<Budget>>,
        commands: &mut Commands,
    ) -> T {
        let mut work = std::pin::pin!(work);
        let mut is_open = true;
        loop {
            tokio::select! {
                biased;
                command = commands.recv(), if is_open => match (command, budget) {
                    (None, _) => {
                        is_open = false;
                        cancel.cancel();
                    }
                    (Some(Command::Cancel), _) => cancel.cancel(),
                    (Some(Command::ExtendBudget), Some(budget)) => budget.extend(),
                    (Some(Command::SetMode(mode)), _) => self.set_mode(mode).await,
                    (Some(other), _) => self.handle(other),
                },
                done = &mut work => return done,
            }
        }
    }

    /// What can be asked at any time.
    fn handle(&mut self, command: Command) {
        match command {
            Command::Say(text) => {
                let text = self.masked(text);
                self.events.emit(Event::Queued(text.clone()));
                self.inbox.add_message(text);
            }
            Command::Unsay => {
                if let Some(text) = self.inbox.take_newest_message() {
                    self.events.emit(Event::Unsaid(text));
                }
            }
            Command::Decide(question, decision) => self.services.pipeline.answer(question, decision),
            Command::Answer(question, text) => {
                if let Err(text) = self.services.pipeline.answer_inquiry(question, self.masked(text)) {
                    self.events.emit(Event::Unsaid(text));
                }
            }
            Command::ShowChanges(scope) => self.requests.show_changes(scope),
            Command::PlanRevert(WideRevert::All(scope)) => self.requests.plan_revert(scope),
            Command::Revert(revert) => self.requests.revert(Some(revert)),
            Command::UndoRevert => self.requests.revert(None),
            Command::Attach(attachments) => self.inbox.set_attachments(attachments),
            Command::Settle => self.is_awaited = true,
            Command::ListRules => self.requests.list_rules(),
            Command::ForgetRule(rule) => self.requests.forget_rule(rule),
            Command::ListServers => self.events.emit(Event::Servers(self.services.servers.list())),
            Command::ListFiles => self.requests.list_files(),
            Command::ListSessions => self.requests.list_sessions(),
            Command::ListModels => self.requests.list_models(self.endpoint.clone()),
            Command::ShowOutput(id) => self.requests.show_output(id),
            Command::ShowContext => self.events.emit(Event::ContextUse(self.inbox.context_use())),
            Command::StopBackground(id) => self.requests.stop_background(&id),
            Command::RanOnTerminal { line, code } => {
                let masked = self.events.redactor().mask(&line);
                self.inbox.add_note(format!("The user ran `{masked}` in their terminal. Exit status {code}."));
                self.events.notify(Notice::RanOnTerminal { line, code });
            }
            Command::KeepTyped(text) => self.requests.keep_typed(text),
            Command::Export(_) if self.last_task == 0 => self.events.notify(Notice::NothingToExport),
            Command::Export(name) => self.requests.export(name),
            Command::StopAgent(id) => self.services.crew.stop(id),
            Command::Cancel | Command::ExtendBudget | Command::SetMode(_) => {}
            Command::Shell(_)
            | Command::Draft(_)
            | Command::Plan(_)
            | Command::Attempts(_)
            | Command::Compact(_)
            | Command::PlanRevert(WideRevert::Rewind { .. })
            | Command::Rewind { .. }
            | Command::SetModel(_)
            | Command::ListEfforts
            | Command::SetEffort(_)
            | Command::Open(_) => {
                self.events.notify(Notice::Busy);
            }
        }
    }

    pub(super) fn masked(&self, text: String) -> String {
        let masked = self.events.redactor().mask(&text);
        if masked != text {
            self.events.notify(Notice::SecretInMessage);
        }
        masked.into()
    }

    fn new_budget(&self, model: &Model) -> Arc<Budget> {
        let has_price = model.endpoint().is_some_and(|endpoint| endpoint.facts().price.is_some());
        Budget::new(self.services.config.limits(), has_price, self.events.clone())
    }

    pub(super) fn announce(&self) {
        self.events.emit(Event::Session(SessionInfo {
            id: self.services.journal.session().id.clone(),
            model: self.model_label.clone(),
            effort: self.endpoint.as_ref().and_then(Endpoint::sent_effort),
            root: self.views.direct().workspace().project().into(),
            mode: self.services.policy.mode(),
            is_planning: self.services.policy.is_planning(),
            sandbox: self.sandbox.level(),
        }));
    }

    /// Shows the model, and the budget that a task would have with it.
    pub(super) fn take_model(&mut self, model: &Model) {
        self.model_label = model.label();
        self.endpoint = model.endpoint().cloned();
        self.announce();
        self.new_budget(model);
    }

    /// The calls of a reply that has come already stay in the view for which they were made.
    pub(super) async fn set_mode(&mut self, mode: Mode) {
        self.idle_announcement = None;
        let views = self.views.clone();
        if mode == Mode::Draft
            && let Err(error) = blocking(move || views.open_draft().map(drop)).await
        {
            let refusal = drafts::refusal(self.sandbox.level(), self.sandbox.shortfall(), &error);
            self.events.notify(Notice::Failed(refusal));
            return self.announce();
        }
        let was_drafting = self.views.current_draft().is_some();
        self.views.set_drafting(mode == Mode::Draft);
        if let Some(notice) = preview_notice(&self.services.config, mode) {
            self.events.notify(notice);
        }
        self.services.policy.set_mode(mode);
        self.lineup.take_if(|_| mode != Mode::Draft);
        self.proposal.withdraw();
        self.inbox.add_note(agent::mode_note(&self.services.config, &self.services.policy));
        if was_drafting && mode != Mode::Draft && self.views.was_pending() {
            self.drafts.withdraw();
            self.inbox.add_note(drafts::KEPT_NOTE);
            self.events.notify(Notice::Draft(DraftNotice::Kept));
        }
        if was_drafting != (mode == Mode::Draft) && self.last_task > 0 {
            self.requests.show_changes(self.inbox.shown_scope());
        }
        self.services.pipeline.reconsider();
        self.announce();
    }

    /// Says once that the model lacks the level that was asked for.
    fn tell_of_rounding(&mut self, effort: EffortInUse) {
        if effort.asked != effort.sent && effort != self.told_effort {
            self.events.notify(Notice::Effort(effort));
        }
        self.told_effort = effort;
    }

    pub(super) async fn close(&mut self) {
        self.requests.drained().await;
        self.views.direct().stop_background().await;
        let views = self.views.clone();
        blocking(move || views.close()).await;
        // The model hears of the last reverts and commands when the session is resumed.
        for note in self.inbox.take_notes().into_iter().filter(|_| self.last_task > 0) {
            let _ = self.services.journal.append(&Entry::Note(self.masked(note)));
        }
        if self.views.direct().version() > 0 {
            let config = self.services.config.clone();
            blocking(move || quota::enforce(&config.dirs.projects(), config.store_quota())).await;
        }
    }
}

fn may_change_files(command: &Command) -> bool {
    use Command::{Attempts, Plan, PlanRevert, Revert, Rewind, Say, Shell, UndoRevert};
    matches!(
        command,
        Say(_)
            | Shell(_)
            | Plan(_)
            | Attempts(AttemptsCommand::Start(..))
            | PlanRevert(_)
            | Revert(_)
            | UndoRevert
            | Rewind { .. }
    )
}

async fn work(
    mut agent: Agent,
    job: Job,
    lineup: Option<Lineup>,
    task: Task,
    earlier_requests: impl Future<Output = ()>,
) -> (Agent, Option<End>) {
    earlier_requests.await;
    let mut end = None;
    match job {
        Job::Task(text) => {
            end = Some(match lineup {
                Some(lineup) => Box::pin(agent::attempts::run(&mut agent, &task, text, &lineup)).await,
                None => agent.run_task(&task, text).await,
            })
        }
        Job::UsersCommand(line) => agent.run_users_command(&task, &line).await,
        Job::Compact(focus) => agent.compact(&task, &focus).await,
        Job::CheckAgain(lines) => agent.check_again(&task, &lines).await,
    }
    (agent, end)
}

/// Never ends where there is no check for a save to make stale.
async fn next_save(view: &View) {
    // SAFETY: the descriptor is owned, so it stays open and the same for as long as it is registered.
    let register = |alarm| unsafe { AsyncFd::register_with_interest(alarm, Interest::READABLE) }.ok();
    let registered = match view.alarm().await {
        Some(Alarm::After(pause)) => return tokio::time::sleep(pause).await,
        Some(Alarm::WhenReadable(alarm)) => register(alarm),
        None => None,
    };
    let Some(alarm) = registered else { return std::future::pending().await };
    let _ = alarm.readable().await;
    tokio::time::sleep(SAVES_SETTLE).await;
}
