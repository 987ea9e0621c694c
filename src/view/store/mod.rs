//! The record of every change. Each session has a store of its own, so two Belays share no file.

mod log;
mod net;
pub mod quota;
mod record;
mod reserve;
mod step;

pub use log::{Log, StoredPath, Syncing};
pub use record::{Keeping, Record, Undoable};
pub use step::{Cause, Step};
