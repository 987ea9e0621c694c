//! A session: one task that reads commands from a channel, writes events to another, and runs its agent.

mod between_tasks;
mod drafts;
mod export;
#[cfg(test)]
pub mod fuzz;
mod inert;
mod open;
mod planning;
mod requests;
mod reverter;
mod serve;
mod typed;

pub use drafts::refusal as draft_refusal;
pub use serve::spawn;
