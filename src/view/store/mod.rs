//! The record of every change. Each session has a store of its own, so two Belays share no file.

mod log;
mod net;
pub mod quota;
mod record;

pub use log::{Log, StoredPath};
pub use record::{Cause, Keeping, Record, Step};
