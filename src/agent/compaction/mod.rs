//! Keeps the conversation inside the model's window: old output goes first, then a summary takes the place of the rest.

pub mod approved_plan;
mod compactor;
mod plan;
mod skills;

pub use compactor::{Compactor, Trigger, charge};
