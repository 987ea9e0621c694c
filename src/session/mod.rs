//! A session: one task that reads commands from a channel, writes events to another, and runs its agent.

mod export;
mod inert;
mod open;
mod requests;
mod reverter;
mod serve;
mod typed;

pub use serve::spawn;
