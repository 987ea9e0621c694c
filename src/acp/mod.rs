//! `belay acp`: the Agent Client Protocol, version 1, on the standard streams.
//!
//! `server` routes the editor's messages, each `session` answers those that are for it, and its `feed` turns events
//! into updates. The editor's own files and terminals are never used: they are outside the sandbox and the record.

mod calls;
mod cards;
mod commands;
mod diffs;
mod feed;
#[cfg(test)]
pub mod fuzz;
mod host;
mod markdown;
mod options;
mod prompt;
mod questions;
mod received;
mod sent;
mod server;
mod session;
mod wire;

pub use host::Host;
pub use server::run;
