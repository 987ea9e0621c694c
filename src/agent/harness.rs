//! What the calls of one reply share while they run side by side.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::desk::Desk;
use crate::checkpoint::{Record, Tracker};
use crate::config::Config;
use crate::journal::{Journal, Session};
use crate::policy::Policy;
use crate::protocol::{CallState, CallView, Event, Mode, ToolSpec};
use crate::tools::{self, Context, Tool};
use crate::workspace::Workspace;

/// Where both are locked, the tracker is locked before the record.
pub struct Harness {
    pub context: Context,
    pub tools: Vec<Tool>,
    pub policy: Mutex<Policy>,
    pub desk: Desk,
    pub tracker: Mutex<Tracker>,
    pub record: Mutex<Record>,
    pub journal: Mutex<Journal>,
    events: mpsc::UnboundedSender<Event>,
}

impl Harness {
    pub fn new(config: &Config, events: mpsc::UnboundedSender<Event>) -> Self {
        let (workspace, session) = (Arc::new(Workspace::new(config)), Session::fresh(&config.project_state()));
        Self {
            tools: tools::built_in(),
            policy: Mutex::new(Policy::new(config, workspace.clone())),
            desk: Desk::default(),
            tracker: Mutex::new(Tracker::new(workspace.clone(), &session.folder, config.store_quota() / 4)),
            record: Mutex::new(Record::new(workspace.clone(), &session.folder, config.store_quota())),
            journal: Mutex::new(Journal::new(session)),
            context: Context { workspace, seen: Arc::default() },
            events,
        }
    }

    pub fn emit(&self, event: Event) {
        // With the front end gone, the agent is about to stop anyway.
        let _ = self.events.send(event);
    }

    pub fn show(&self, view: &mut CallView, state: CallState) {
        view.state = state;
        self.emit(Event::Call(Box::new(view.clone())));
    }

    pub fn offered(&self, mode: Mode) -> Vec<ToolSpec> {
        let offered = self.tools.iter().filter(|tool| mode != Mode::ReadOnly || !tool.always_writes);
        offered.map(|tool| tool.spec.clone()).collect()
    }
}
