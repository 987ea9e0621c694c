//! The delegates and attempts that are at work, so that the user can reach each one.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::process::Output;
use crate::protocol::AgentId;
use crate::view::View;

pub struct Crew {
    last_delegate: AtomicU32,
    members: Mutex<HashMap<AgentId, Member>>,
}

struct Member {
    cancel: CancellationToken,
    view: View,
}

impl Crew {
    pub fn new(last_delegate: u32) -> Self {
        Self { last_delegate: last_delegate.into(), members: Mutex::default() }
    }

    pub(super) fn next_delegate(&self) -> AgentId {
        AgentId::Delegate(self.last_delegate.fetch_add(1, Ordering::Relaxed) + 1)
    }

    pub(super) fn join(&self, id: AgentId, cancel: CancellationToken, view: View) {
        self.members.lock().insert(id, Member { cancel, view });
    }

    pub(super) fn leave(&self, id: AgentId) {
        self.members.lock().remove(&id);
    }

    /// The others go on.
    pub fn stop(&self, id: AgentId) {
        if let Some(member) = self.members.lock().get(&id) {
            member.cancel.cancel();
        }
    }

    /// Of a command that one of them has run.
    pub fn output(&self, call: &str) -> Option<Arc<Output>> {
        self.members.lock().values().find_map(|member| member.view.outputs().find(call))
    }
}
