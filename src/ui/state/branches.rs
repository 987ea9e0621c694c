//! Delegates and attempts, as branches of the list of calls.

use crate::protocol::{AgentId, AgentInfo, CallId, End, Meter};

pub struct Branch {
    pub info: AgentInfo,
    /// By this agent alone.
    pub used: Meter,
    /// How many calls of the log come before it.
    pub place: usize,
}

/// One row of the list.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Node {
    /// With its index in the log.
    Call(usize),
    Branch(AgentId),
}

impl Branch {
    pub fn is_working(&self) -> bool {
        self.info.end.is_none()
    }

    pub fn is_attempt(&self) -> bool {
        self.info.call.is_none()
    }

    pub fn is_started_by(&self, call: &CallId) -> bool {
        self.info.call.as_ref() == Some(call)
    }

    pub fn end(&self) -> Option<&End> {
        self.info.end.as_ref()
    }
}
