//! Finds out what a process has changed in the user's own files.

pub mod controls;
mod git;
mod observer;
mod scan;
mod tracker;
mod watch;

pub use observer::{Observed, Observer, Uncovered, Writer, WriterId};
pub use tracker::Tracker;
