//! The agent: one task that reads commands from a channel and writes events to another.

mod asking;
mod attach;
mod claims;
mod command;
mod compaction;
mod context;
mod desk;
mod evidence;
mod execute;
mod gate;
mod guides;
mod harness;
mod history;
mod keeping;
mod own_calls;
mod partial;
mod preview;
mod prose;
mod recording;
mod repeats;
mod request;
mod requests;
mod reverting;
mod rules;
mod schedule;
mod sentinels;
mod servers;
mod sessions;
mod turn;

use std::collections::HashSet;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use compaction::{Fill, Urge};
use harness::Harness;
use history::History;
use servers::Servers;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use crate::budget::{Budget, Limit};
use crate::config::Config;
use crate::journal::replay::Replay;
use crate::protocol::{Activity, Command, Event, Link, Opening, Scope, SessionInfo, TaskId, Tone, ToolSpec};
use crate::provider::Model;

/// Why a task ends without an answer.
#[derive(Debug)]
enum Stop {
    Cancelled,
    Budget(Limit),
    Loop(String),
    Error(String),
}

struct Agent {
    harness: Arc<Harness>,
    servers: Servers,
    model: Model,
    commands: mpsc::UnboundedReceiver<Command>,
    system: String,
    /// Whether the journal has these instructions.
    is_system_kept: bool,
    offered: Vec<ToolSpec>,
    offered_bytes: usize,
    /// The folders whose guidance the model has.
    guided: HashSet<PathBuf>,
    fill: Fill,
    history: History,
    task: TaskId,
    budget: Budget,
    /// Calls that have started and not ended.
    in_flight: usize,
    /// What the user typed during the task, and what the harness has to say, for the next request.
    typed: Vec<String>,
    notes: Vec<String>,
    shown_scope: Scope,
}

/// The agent ends, after stopping whatever it runs, when the link's command sender is dropped.
pub fn spawn(config: Config, model: Model, opening: &Opening) -> anyhow::Result<(Link, JoinHandle<()>)> {
    let (command_sender, commands) = mpsc::unbounded_channel();
    let (event_sender, events) = mpsc::unbounded_channel();
    let (harness, replay) = sessions::open(Arc::new(config), opening, None, event_sender)?;
    let agent = Agent {
        system: String::new(),
        is_system_kept: false,
        offered_bytes: 0,
        guided: HashSet::new(),
        fill: Fill::default(),
        servers: Servers::start(&harness),
        offered: Vec::new(),
        history: History::default(),
        task: 0,
        budget: Budget::new(harness.config.limits()),
        in_flight: 0,
        typed: Vec::new(),
        notes: Vec::new(),
        shown_scope: Scope::Session,
        harness,
        model,
        commands,
    };
    Ok((Link { commands: command_sender, events }, tokio::spawn(agent.run(replay))))
}

/// A burst of saves is looked at once.
const SAVES_SETTLE: Duration = Duration::from_millis(200);

impl Agent {
    async fn run(mut self, replay: Replay) {
        self.take_up(replay);
        for notice in self.harness.config.notices.iter().chain(&self.harness.sandbox_notice()) {
            self.harness.tell(Tone::Warning, notice);
        }
        while let Some(command) = self.next_when_idle().await {
            match command {
                Command::Say(text) => self.run_task(text).await,
                Command::Shell(line) => self.run_users_command(&line).await,
                Command::Rewind { task, files, conversation } => self.rewind(task, files, conversation),
                Command::Open(opening) => self.switch_session(opening).await,
                Command::SetModel(name) => self.set_model(&name).await,
                Command::Compact(focus) => self.compact_now(&focus).await,
                other => self.handle(other),
            }
            // It was typed while something other than a task ran.
            if !self.typed.is_empty() {
                let text = std::mem::take(&mut self.typed).join("\n\n");
                self.run_task(text).await;
            }
        }
        self.close_session().await;
    }

    async fn compact_now(&mut self, focus: &str) {
        self.start_budget();
        match self.make_room(Urge::Asked(focus)).await {
            Ok(false) => self.harness.tell(Tone::Info, "There is nothing to compact."),
            Err(Stop::Error(why)) => self.harness.tell(Tone::Error, why),
            _ => {}
        }
        self.run_clock(false);
        self.emit(Event::Activity(Activity::Idle));
    }

    fn start_budget(&mut self) {
        self.budget = Budget::new(self.harness.config.limits());
        self.budget.count_cost(self.price().map(|_| 0.0));
        self.emit(Event::Meter(self.budget.meter()));
    }

    /// While it waits, a file that the user saves makes the checks stale.
    async fn next_when_idle(&mut self) -> Option<Command> {
        loop {
            let has_checks = self.harness.checks.lock().has_any();
            let alarm = has_checks.then(|| self.harness.tracker.lock().alarm()).flatten();
            // SAFETY: the descriptor is owned, so it stays open and the same for as long as it is registered.
            let register = |alarm| unsafe { AsyncFd::register_with_interest(alarm, Interest::READABLE) }.ok();
            let Some(alarm) = alarm.and_then(register) else { return self.commands.recv().await };
            tokio::select! {
                command = self.commands.recv() => return command,
                _ = async { (alarm.readable().await.is_ok(), tokio::time::sleep(SAVES_SETTLE).await) } => {
                    evidence::show_standing(&self.harness);
                }
            }
        }
    }

    fn emit(&self, event: Event) {
        self.harness.emit(event);
    }

    fn announce(&self) {
        let harness = &self.harness;
        self.emit(Event::Session(SessionInfo {
            id: harness.journal.lock().session.id.clone(),
            model: self.model.label(),
            root: harness.config.root.clone(),
            mode: harness.mode(),
            sandbox: harness.sandbox.level(),
            redactor: harness.context.secrets.redactor.clone(),
        }));
    }

    /// Waits for `work` while serving the user and watching the clock.
    async fn attend<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Stop> {
        let (mut work, harness) = (pin!(work), self.harness.clone());
        loop {
            self.run_clock(self.in_flight == 0 || harness.desk.waiting() < self.in_flight);
            let deadline = self.budget.deadline();
            tokio::select! {
                biased;
                command = self.commands.recv() => match command {
                    None | Some(Command::Cancel) => return Err(Stop::Cancelled),
                    Some(other) => self.handle(other),
                },
                () = async { tokio::time::sleep_until(deadline.unwrap_or_else(std::time::Instant::now).into()).await },
                    if deadline.is_some() => return Err(Stop::Budget(Limit::Time)),
                () = harness.desk.changed() => {}
                done = &mut work => return Ok(done),
            }
        }
    }

    fn run_clock(&mut self, running: bool) {
        if self.budget.run_clock(running) {
            self.emit(Event::Meter(self.budget.meter()));
        }
    }

    /// Pauses at a reached limit until the user extends it or stops.
    async fn pause_at(&mut self, limit: Limit) -> Result<(), Stop> {
        self.run_clock(false);
        self.emit(Event::Activity(Activity::BudgetReached(self.budget.describe(limit))));
        loop {
            match self.commands.recv().await {
                None | Some(Command::Cancel) => return Err(Stop::Budget(limit)),
                Some(Command::ExtendBudget) => break,
                Some(other) => self.handle(other),
            }
        }
        self.budget.extend(limit);
        self.run_clock(true);
        self.emit(Event::Activity(Activity::Working));
        Ok(())
    }
}
