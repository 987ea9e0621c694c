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
use super::planning::{self, Proposal};
use super::requests::Requests;
use super::reverter::Outcome;
use crate::agent::{self, Agent, Dispatcher, Inbox, Services, Task};
use crate::budget::Budget;
use crate::config::Config;
use crate::journal::Entry;
use crate::pipeline::{Delegator, EndReason, StartSource};
use crate::protocol::{
    Activity, AgentId, AttemptsCommand, Command, Detail, DraftCommand, DraftNotice, DraftStatus, Effort, EffortInUse,
    End, Event, Events, Extent, Lineup, Link, Mode, Notice, Opening, PlanCommand, Reason, Scope, SessionInfo, TaskId,
    WideRevert,
};
use crate::provider::{Client, Endpoint, Model};
use crate::sandbox::Sandbox;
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
    Ok((Link { commands: command_sender, events: event_receiver }, tokio::spawn(session.serve(agent, commands))))
}

type Commands = mpsc::UnboundedReceiver<Command>;

struct Session {
    services: Arc<Services>,
    views: Arc<Views>,
    sandbox: Arc<Sandbox>,
    drafts: Arc<Drafts>,
    inbox: Arc<Inbox>,
    requests: Requests,
    proposal: Proposal,
    events: Events,
    /// What is needed of the model while the agent has it.
    model_label: String,
    endpoint: Option<Endpoint>,
    /// What the user was last told of the effort.
    told_effort: EffortInUse,
    last_task: TaskId,
    /// For the next task in a draft.
    lineup: Option<Lineup>,
    /// While it is held, the hooks will hear that the user has stayed away.
    idle_announcement: Option<DropGuard>,
    /// The front end waits for `Event::Settled`.
    is_awaited: bool,
}

/// What an agent can be set to work on.
enum Job {
    Task(String),
    UsersCommand(String),
    Compact(String),
    CheckAgain(Vec<String>),
}

impl Session {
    /// Goes on from where the journal ends.
    fn start(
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

    async fn handle_draft(&mut self, agent: Agent, command: DraftCommand, commands: &mut Commands) -> Agent {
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

    async fn handle_plan(&mut self, agent: Agent, command: PlanCommand, commands: &mut Commands) -> Agent {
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

    async fn handle_attempts(&mut self, agent: Agent, command: AttemptsCommand, commands: &mut Commands) -> Agent {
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
    async fn run(&mut self, mut agent: Agent, job: Job, commands: &mut Commands) -> Agent {
        self.idle_announcement = None;
        let cancel = CancellationToken::new();
        // What runs in the draft builds on the attempt that it is.
        if !matches!(job, Job::Compact(_)) {
            self.drafts.keep_attempt().await;
        }
        let mut lineup = None;
        if let Job::Task(text) = &job {
            lineup = self.lineup.take_if(|_| self.services.policy.mode() == Mode::Draft);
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
        let working = tokio::spawn(work(agent, job, lineup, task.clone(), earlier_requests));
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

    fn masked(&self, text: String) -> String {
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

    fn announce(&self) {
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
    fn take_model(&mut self, model: &Model) {
        self.model_label = model.label();
        self.endpoint = model.endpoint().cloned();
        self.announce();
        self.new_budget(model);
    }

    /// The calls of a reply that has come already stay in the view for which they were made.
    async fn set_mode(&mut self, mode: Mode) {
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

    async fn set_model(&mut self, agent: &mut Agent, name: &str) {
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

    async fn list_efforts(&self, agent: &mut Agent) {
        agent.update_model_facts().await;
        self.events.emit(Event::Efforts(agent.model().endpoint().map(Endpoint::efforts).unwrap_or_default()));
    }

    async fn set_effort(&mut self, agent: &mut Agent, effort: Option<Effort>) {
        agent.update_model_facts().await;
        agent.set_effort(effort);
        self.endpoint = agent.model().endpoint().cloned();
        self.announce();
        self.told_effort = EffortInUse { asked: effort, ..agent.model().effort() };
        self.events.notify(Notice::Effort(self.told_effort));
    }

    /// Says once that the model lacks the level that was asked for.
    fn tell_of_rounding(&mut self, effort: EffortInUse) {
        if effort.asked != effort.sent && effort != self.told_effort {
            self.events.notify(Notice::Effort(effort));
        }
        self.told_effort = effort;
    }

    async fn plan_rewind(&mut self, agent: &mut Agent, task: TaskId, conversation: bool) {
        self.requests.drained().await;
        if !self.requests.reverter().offer_plan(WideRevert::Rewind { task, conversation }).await {
            self.rewind(agent, task, Some(Extent::Everything), conversation).await;
        }
    }

    async fn rewind(&mut self, agent: &mut Agent, task: TaskId, files: Option<Extent>, conversation: bool) {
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

    async fn switch(&mut self, mut agent: Agent, opening: Opening) -> Agent {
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

    async fn close(&mut self) {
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
