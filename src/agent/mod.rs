//! An agent: one conversation, one view, and the loop between them. Start at `turn`.

mod answer;
mod assertions;
mod attach;
pub mod attempts;
mod batch;
mod between_tasks;
mod briefing;
mod claims;
mod compaction;
mod conversation;
mod crew;
mod delegates;
mod foresight;
#[cfg(test)]
pub mod fuzz;
pub mod guides;
mod helper;
mod history;
mod hooks;
mod images;
mod inbox;
mod instructions;
mod mentions;
mod prose;
mod repeats;
mod report;
mod reporter;
mod request;
mod scan_ahead;
mod schedule;
mod task;
mod turn;
mod window;

pub use compaction::approved_plan;
pub use crew::Crew;
pub use delegates::Dispatcher;
pub use inbox::Inbox;
pub use instructions::mode_note;
pub use report::show_changes;
pub use task::{Services, Task};
pub use turn::Agent;
