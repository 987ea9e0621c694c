//! Finds out what a process has changed in the user's own files.

pub mod controls;
mod git;
mod git_config;
mod git_folders;
mod git_settings;
mod observer;
mod scan;
mod tracker;
mod watch;

pub use observer::{Observed, Observer, Uncovered, Writer, WriterId};
pub use tracker::Tracker;
