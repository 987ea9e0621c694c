//! A draft is a fork that lasts: its upper folders and its record lie in the session's folder.
//! Start at `tracker`.

mod attempts;
mod conflicts;
mod folder;
mod follow;
mod freshen;
mod git;
mod index_base;
mod large;
mod look;
mod mark;
mod offer;
mod packages;
mod reveal;
mod staged;
mod stamp;
mod touched;
mod tracker;

pub use attempts::AttemptFolders;
pub use folder::{DraftFolder, sessions_with_drafts};
pub use offer::{Offer, reversals};
pub use staged::Staged;
pub use tracker::{DraftTracker, peek};
