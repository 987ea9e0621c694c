//! Opens, resumes, forks and exports sessions.

use std::fmt::Write as _;
use std::io::Write as _;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::sync::mpsc;

use super::harness::Harness;
use super::history::History;
use super::{Agent, context, recording};
use crate::checkpoint::quota;
use crate::config::Config;
use crate::journal::replay::Replay;
use crate::journal::{Journal, Session};
use crate::protocol::{Command, Event, Opening, Tone};

/// `current` is the session that a fork copies.
pub fn open(
    config: Arc<Config>,
    opening: &Opening,
    current: Option<&Session>,
    events: mpsc::UnboundedSender<Event>,
) -> Result<(Arc<Harness>, Replay)> {
    let existing = match opening {
        Opening::New => None,
        Opening::Resume(id) => Some(Session::find(&config.project_state(), id.as_deref())?),
        Opening::Fork => current
            .filter(|session| session.last_used().is_some())
            .map(Session::fork)
            .transpose()
            .context("cannot copy the session")?,
    };
    let Some(session) = existing else {
        let journal = Journal::new(Session::fresh(&config.project_state()));
        return Ok((Arc::new(Harness::new(config, journal, events)?), Replay::default()));
    };
    let id = session.id.clone();
    let reopen = || {
        let lock = session.lock_soon()?.context("another Belay has it open. Quit that one, or use /fork there")?;
        let replay = Replay::of(session.entries()?);
        anyhow::Ok((Arc::new(Harness::new(config, Journal::reopen(session, lock)?, events)?), replay))
    };
    reopen().with_context(|| format!("cannot resume session {id}"))
}

impl Agent {
    /// Goes on from where the session's journal ends.
    pub(super) fn take_up(&mut self, replay: Replay) {
        self.announce();
        self.system = context::system_prompt(&self.harness, replay.system.as_deref());
        self.is_system_kept = replay.system.as_ref() == Some(&self.system);
        self.history = History::of(replay.steps, replay.call_ids);
        if !self.is_system_kept {
            self.history.prefix_changed();
        }
        self.harness.spent.lock().extend(replay.spent);
        let limits = context::limits(&self.harness.config, self.harness.mode());
        self.notes = replay.system.map(|_| limits).into_iter().chain(replay.notes).collect();
        self.task = replay.last_task;
        self.offer_new_tools();
        if self.task > 0 {
            self.emit(Event::Past(replay.events));
            self.show_changes();
        }
        self.start_budget();
    }

    pub(super) async fn switch_session(&mut self, opening: Opening) {
        let current = self.harness.journal.lock().session.clone();
        if opening == Opening::Resume(Some(current.id.clone())) {
            return;
        }
        match open(self.harness.config.clone(), &opening, Some(&current), self.harness.events.clone()) {
            Ok((harness, replay)) => {
                self.close_session().await;
                let (mode, rules) = (self.harness.mode(), self.harness.context.policy.lock().clone());
                // A fork goes on as it was. Elsewhere, the rules for one session end with it.
                if opening == Opening::Fork {
                    *harness.context.policy.lock() = rules;
                }
                harness.context.policy.lock().mode = mode;
                self.servers = super::Servers::start(&harness);
                (self.harness, self.offered, self.guided, self.shown_scope) =
                    (harness, Vec::new(), Default::default(), Default::default());
                self.take_up(replay);
                if current.last_used().is_some() {
                    let what =
                        if opening == Opening::Fork { "This is a fork. The original" } else { "The earlier session" };
                    self.harness.tell(Tone::Info, format!("{what} is kept as {}.", current.id));
                }
            }
            Err(error) => self.harness.tell(Tone::Error, format!("{error:#}")),
        }
    }

    pub(super) async fn close_session(&mut self) {
        let running = self.harness.context.outputs.running();
        running.iter().for_each(|(_, output)| output.stop.cancel());
        for (_, output) in running {
            output.ended.cancelled().await;
        }
        self.harness.window.lock().writers.clear();
        drop(recording::close_window(&self.harness));
        if self.harness.record.lock().version() > 0 {
            quota::enforce(&self.harness.config.dirs.projects(), self.harness.config.store_quota());
        }
    }

    pub(super) fn list_sessions(&self) {
        let own = self.harness.journal.lock().session.id.clone();
        let others = Session::all(&self.harness.config.project_state())
            .into_iter()
            .filter(|session| session.id != own)
            .take(200);
        match others
            .map(|session| (session.line(), Command::Open(Opening::Resume(Some(session.id)))))
            .collect::<Vec<_>>()
        {
            choices if choices.is_empty() => self.harness.tell(Tone::Info, "This project has no other session."),
            choices => self.emit(Event::Choices("Resume".into(), choices)),
        }
    }

    pub(super) fn replay(&self) -> std::io::Result<Replay> {
        self.harness.journal.lock().session.entries().map(Replay::of)
    }

    pub(super) fn export(&self, name: &str) {
        let (config, id) = (&self.harness.config, self.harness.journal.lock().session.id.clone());
        let name = if name.is_empty() { format!("belay-{id}.md") } else { name.into() };
        if self.task == 0 {
            return self.harness.tell(Tone::Info, "There is nothing to export yet.");
        }
        let written = self.replay().and_then(|replay| {
            let mut file = std::fs::File::create_new(config.root.join(config.dirs.expand(name.as_ref())))?;
            write!(file, "# Belay session {id}\n{}", as_markdown(&replay.events))
        });
        match written {
            Ok(()) => self.harness.tell(Tone::Good, format!("Exported to {name}")),
            Err(error) => {
                self.harness.tell(Tone::Error, format!("Cannot write {name}: {error}. /export FILE names another."))
            }
        }
    }
}

fn as_markdown(events: &[Event]) -> String {
    let fenced = |text: &str| {
        let fence = "`".repeat(text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
        if text.trim().is_empty() { String::new() } else { format!("\n{fence}\n{}\n{fence}\n", text.trim_end()) }
    };
    let mut out = String::new();
    for event in events {
        let _ = match event {
            Event::TaskStarted { text, .. } | Event::Steered(text) => writeln!(out, "\n## You\n\n{text}"),
            Event::Text(text) if !text.trim().is_empty() => writeln!(out, "\n## Model\n\n{}", text.trim()),
            Event::Call(view) => view.outcome().map_or(Ok(()), |outcome| {
                let arguments =
                    view.validated.as_ref().map_or(view.sent.clone(), |validated| format!("{:#}", validated.arguments));
                write!(
                    out,
                    "\n### {}: {}\n{}{}",
                    view.tool,
                    outcome.status.name(),
                    fenced(&arguments),
                    fenced(&outcome.for_model())
                )
            }),
            Event::End(end) => write!(
                out,
                "\n### Report\n\n{}",
                end.lines().iter().map(|(_, line)| format!("- {line}\n")).collect::<String>()
            ),
            _ => Ok(()),
        };
    }
    out
}
