//! Finds out what a process has changed in the user's own files.

mod authors;
pub mod controls;
mod copies;
mod git;
pub mod git_folders;
pub mod git_settings;
mod indexes;
mod observer;
mod peers;
mod scan;
mod survey;
mod tracker;
mod unrecorded;
mod unseen;
mod watch;

pub use authors::{Writer, WriterId};
pub use git::IndexVersion;
pub use indexes::Indexes;
pub use observer::{Alarm, Observed, Observer, Uncovered};
pub use peers::Peers;
pub use tracker::Tracker;
pub use unrecorded::Unrecorded;
