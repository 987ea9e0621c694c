//! The agent: one task that reads commands from a channel and writes events to another.

mod context;
mod desk;
mod evidence;
mod execute;
mod gate;
mod harness;
mod history;
mod repeats;
mod request;
mod reverting;
mod schedule;
mod turn;

use std::pin::pin;
use std::sync::Arc;

use harness::Harness;
use history::History;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use crate::budget::{Budget, Limit};
use crate::checkpoint::quota;
use crate::config::Config;
use crate::protocol::{Activity, Command, Event, Link, Mode, Scope, SessionInfo, TaskId, Tone, ToolSpec};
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
    config: Config,
    harness: Arc<Harness>,
    model: Model,
    commands: mpsc::UnboundedReceiver<Command>,
    system: String,
    offered: Vec<ToolSpec>,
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
pub fn spawn(config: Config, model: Model) -> (Link, JoinHandle<()>) {
    let (command_sender, commands) = mpsc::unbounded_channel();
    let (event_sender, events) = mpsc::unbounded_channel();
    let harness = Arc::new(Harness::new(&config, event_sender));
    let agent = Agent {
        system: context::system_prompt(&harness.context.workspace),
        offered: harness.offered(config.mode()),
        history: History::default(),
        task: 0,
        budget: Budget::new(config.limits()),
        in_flight: 0,
        typed: Vec::new(),
        notes: vec![context::limits(&config, config.mode())],
        shown_scope: Scope::Session,
        config,
        harness,
        model,
        commands,
    };
    (Link { commands: command_sender, events }, tokio::spawn(agent.run()))
}

impl Agent {
    async fn run(mut self) {
        self.announce();
        self.emit(Event::Meter(self.budget.meter()));
        for notice in std::mem::take(&mut self.config.notices) {
            self.emit(Event::Note(Tone::Warning, notice));
        }
        while let Some(command) = self.commands.recv().await {
            match command {
                Command::Say(text) => self.run_task(text).await,
                Command::Rewind { task, files, conversation } => self.rewind(task, files, conversation),
                other => self.handle(other),
            }
        }
        if self.harness.record.lock().version() > 0 {
            quota::enforce(&self.config.dirs.projects(), self.config.store_quota());
        }
    }

    fn emit(&self, event: Event) {
        self.harness.emit(event);
    }

    fn announce(&self) {
        let (id, mode) = (self.harness.journal.lock().session.id.clone(), self.harness.policy.lock().mode);
        let (model, root) = (self.model.label(), self.config.root.clone());
        self.emit(Event::Session(SessionInfo { id, model, root, mode, sandbox: Default::default() }));
    }

    /// The commands that mean the same whether or not a task is running.
    fn handle(&mut self, command: Command) {
        match command {
            Command::Say(text) => self.typed.push(text),
            Command::Decide(question, decision) => self.harness.desk.answer(question, decision),
            Command::SetMode(mode) => self.set_mode(mode),
            Command::ShowChanges(scope) => {
                self.shown_scope = scope;
                self.show_changes();
            }
            Command::Revert(revert) => self.take_back("Reverted", |record| record.revert(&revert)),
            Command::UndoRevert => self.take_back("Brought back the changes to", |record| record.undo_revert()),
            Command::Rewind { .. } => self.emit(Event::Note(Tone::Warning, "Stop the task first, with Esc.".into())),
            Command::Cancel | Command::ExtendBudget => {}
        }
    }

    fn set_mode(&mut self, mode: Mode) {
        self.harness.policy.lock().mode = mode;
        // The list only ever grows, because any change to it loses the provider's cache.
        let offered = self.harness.offered(mode);
        if offered.len() > self.offered.len() {
            self.offered = offered;
            self.history.prefix_changed();
        }
        self.notes.push(context::mode_note(mode).into());
        self.harness.desk.reconsider();
        self.announce();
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
