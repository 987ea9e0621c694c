//! Runs the hooks for an event, each as a call of its own, and gathers their answers. Start at `runner`.

mod answer;
mod around_call;
mod authority;
#[cfg(test)]
pub mod fuzz;
mod launch;
mod occasion;
mod runner;
mod tool_use;
mod transcript;

pub use answer::{Answers, Printed};
pub use around_call::{CallHooks, Rewrite};
pub use occasion::{EndReason, Occasion, StartSource};
pub use runner::{HookState, Hooks, Host, listed_call};
