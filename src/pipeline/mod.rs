//! The only way from a call to its result, whoever asked for it. Start at `run`.
//!
//! ```text
//! origin → schema → prepare → rules → hooks → policy → approval → execute → commit → mask
//! ```

mod after_edit;
mod apply_first;
mod approvals;
mod asking;
mod call_log;
mod caller;
mod case;
mod changed;
mod command;
mod connection_call;
mod connections;
mod digest;
mod early;
mod execute;
mod gate;
mod hooks;
mod inquiries;
mod job;
mod landing;
mod once;
mod partial;
mod preview;
mod rules;
mod run;
mod staging;
#[cfg(test)]
mod tests;

pub use caller::{Caller, Delegator, Returned};
pub use early::EarlyQuestion;
#[cfg(test)]
pub use hooks::fuzz::ANSWERS as HOOK_ANSWERS;
pub use hooks::{Answers, EndReason, Hooks, Occasion, StartSource};
pub use landing::{notice_of_kept_work, offer_kept_work};
pub use run::{Finished, Pipeline};
