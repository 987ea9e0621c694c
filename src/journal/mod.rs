//! The session record: an append-only file with one JSON entry a line.

mod call;
mod entry;
mod file;
mod folder;
mod lines;
pub mod replay;

pub use call::{CallRecord, OnceKey};
pub use entry::{Compaction, Entry};
pub use file::Journal;
pub use folder::{CHANGES, Lock, SessionFolder};
#[cfg(test)]
pub use lines::read as read_lines;
