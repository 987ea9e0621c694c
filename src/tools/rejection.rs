//! Why a tool will not take a call.

use crate::protocol::Status;

/// The message says which field, why, and what would work.
#[derive(Debug)]
pub struct Rejection {
    pub status: Status,
    pub message: String,
}

impl Rejection {
    pub fn invalid(message: impl Into<String>) -> Self {
        Self { status: Status::Invalid, message: message.into() }
    }

    pub fn denied(message: impl Into<String>) -> Self {
        Self { status: Status::Denied, message: message.into() }
    }
}
