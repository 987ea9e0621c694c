//! What the calls of one reply share while they run side by side.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use tokio::sync::mpsc;

use super::desk::Desk;
use super::evidence::Checks;
use super::recording::Window;
use crate::checkpoint::{Record, Tracker};
use crate::config::Config;
use crate::journal::{Entry, Journal};
use crate::policy::Policy;
use crate::process::Wardens;
use crate::protocol::{CallState, CallView, Effects, Event, Mode, Outcome, SandboxLevel, Tone, ToolSpec};
use crate::redact::Redactor;
use crate::sandbox::{Compartment, Contained, Grants, Reach, Sandbox};
use crate::tools::{self, Context, Tool};
use crate::workspace::Workspace;
use crate::workspace::secrets::Secrets;

/// Where several are locked, the order is: window, tracker, record.
pub struct Harness {
    pub config: Arc<Config>,
    pub context: Context,
    /// Grows as servers connect.
    pub tools: RwLock<Vec<Arc<Tool>>>,
    pub sandbox: Arc<Sandbox>,
    pub compartment: Compartment,
    pub wardens: Wardens,
    pub desk: Desk,
    /// Held while a call writes, so that each change has one author.
    pub pen: tokio::sync::Mutex<()>,
    pub window: Mutex<Window>,
    pub tracker: Mutex<Tracker>,
    pub record: Mutex<Record>,
    pub journal: Mutex<Journal>,
    pub checks: Mutex<Checks>,
    /// Each tool and `once` value that has succeeded, or may have.
    pub spent: Mutex<HashSet<(String, String)>>,
    /// The paths that calls have worked on since the last request.
    pub reached: Mutex<Vec<PathBuf>>,
    pub events: mpsc::UnboundedSender<Event>,
}

impl Harness {
    pub fn new(config: Arc<Config>, journal: Journal, events: mpsc::UnboundedSender<Event>) -> anyhow::Result<Self> {
        let (workspace, folder) = (Arc::new(Workspace::new(&config)), &journal.session.folder);
        let tools = tools::declared::all(&config, &workspace)?.into_iter().map(Arc::new).collect();
        let sandbox = Arc::new(Sandbox::probe(&config, &workspace));
        let policy = Policy::new(&config, workspace.clone(), sandbox.level() > SandboxLevel::None);
        Ok(Self {
            tools: RwLock::new(tools),
            compartment: Compartment::new(sandbox.clone()),
            sandbox,
            wardens: Wardens::default(),
            desk: Desk::default(),
            pen: Default::default(),
            window: Mutex::default(),
            tracker: Mutex::new(Tracker::new(workspace.clone(), folder, config.store_quota() / 4)),
            record: Mutex::new(Record::open(workspace.clone(), folder, config.store_quota())?),
            journal: Mutex::new(journal),
            checks: Mutex::default(),
            spent: Mutex::default(),
            reached: Mutex::default(),
            context: Context {
                secrets: Arc::new(Secrets::new(&config)),
                policy: Arc::new(Mutex::new(policy)),
                test_command: config.settings.test_command.clone(),
                workspace,
                seen: Arc::default(),
                outputs: Arc::default(),
            },
            config,
            events,
        })
    }

    pub fn contain(&self, compartment: &Compartment, reach: Reach, grants: &Grants) -> io::Result<Contained> {
        let contained = compartment.contain(&self.context.workspace, reach, grants)?;
        for warning in contained.warnings() {
            self.tell(Tone::Warning, warning);
        }
        Ok(contained)
    }

    /// What the user has to know when the level is lower than they may expect.
    pub fn sandbox_notice(&self) -> Option<String> {
        let level = self.sandbox.level();
        let effect = if level == SandboxLevel::None {
            "commands are not contained, and each one asks"
        } else {
            "commands have no loopback and no previews"
        };
        let why = self.sandbox.shortfall()?;
        Some(format!("Sandbox level {}: {effect} ({why}). `belay doctor` says more.", level.name()))
    }

    pub fn redactor(&self) -> &Redactor {
        self.context.redactor()
    }

    pub fn mode(&self) -> Mode {
        self.context.policy.lock().mode
    }

    pub fn tool(&self, name: &str) -> Option<Arc<Tool>> {
        self.tools.read().iter().find(|tool| tool.spec.name == name).cloned()
    }

    pub fn offered(&self) -> Vec<ToolSpec> {
        let (tools, mode) = (self.tools.read(), self.mode());
        tools
            .iter()
            .filter(|tool| mode != Mode::ReadOnly || !tool.always_writes)
            .map(|tool| tool.spec.clone())
            .collect()
    }

    pub fn emit(&self, event: Event) {
        // With the front end gone, the agent is about to stop anyway.
        let _ = self.events.send(event);
    }

    pub fn tell(&self, tone: Tone, words: impl AsRef<str>) {
        self.emit(Event::Note(tone, self.redactor().mask(words.as_ref()).into()));
    }

    pub fn show(&self, view: &mut CallView, state: CallState) {
        view.state = state;
        self.emit(Event::Call(self.masked(view)));
    }

    pub fn log(&self, view: &CallView) -> io::Result<()> {
        self.journal.lock().append(&Entry::Call(self.masked(view)))
    }

    pub fn mask_outcome(&self, outcome: &mut Outcome) {
        outcome.notes.iter_mut().chain([&mut outcome.output]).for_each(|text| self.redactor().mask_in_place(text));
    }

    /// The call as it may leave the agent. Its outcome is masked when it ends.
    fn masked(&self, view: &CallView) -> Box<CallView> {
        let (mut view, mask) = (view.clone(), |text: &mut String| self.redactor().mask_in_place(text));
        view.checks
            .iter_mut()
            .map(|check| &mut check.text)
            .chain([&mut view.summary, &mut view.sent])
            .chain(&mut view.decided_by)
            .for_each(mask);
        view.validated.iter_mut().for_each(|validated| self.redactor().mask_json(&mut validated.arguments));
        match &mut view.state {
            CallState::Asking(question) => {
                [&mut question.why, &mut question.flags, &mut question.rules, &mut question.editable.1]
                    .into_iter()
                    .for_each(mask);
                if let Effects::Previewed { outcome, .. } = &mut question.effects {
                    self.mask_outcome(outcome);
                }
            }
            CallState::WaitsFor(other) => mask(other),
            _ => {}
        }
        Box::new(view)
    }
}
