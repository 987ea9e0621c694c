//! Hooks: commands that run at fixed points of a session.

mod hook;
mod matcher;
mod read;

pub use hook::{Hook, HookEvent};
pub use read::{Reading, in_own_settings, read};
