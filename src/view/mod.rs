//! A view is the project as one agent sees it: its files, its record of changes, its checks, its
//! `/tmp` and its loopback. Start at `handle`; `commit` is where every change enters.

mod apply;
mod build_times;
mod checks;
mod commit;
mod creations;
mod disposable;
mod draft;
#[cfg(test)]
mod draft_output_tests;
#[cfg(test)]
mod draft_tests;
mod drafting;
mod files;
mod fork_diff;
mod fork_reader;
#[cfg(test)]
mod fork_tests;
mod forks;
#[cfg(test)]
pub mod fuzz;
mod git_equipment;
mod guard;
mod handle;
mod hints;
mod output;
#[cfg(test)]
mod properties;
mod secrets;
#[cfg(test)]
mod simulation;
mod store;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod tmp;
mod track;
mod undercut;
mod views;
mod work;
mod writes;

pub use apply::Reverted;
pub use apply::recovery::open_record;
pub use apply::revert::{revert, undo_revert};
pub use checks::{CheckResult, CheckResults, Checks, OwnWrites};
pub use disposable::Disposable;
pub use draft::{AttemptFolders, DraftFolder, Staged, peek as peek_draft, sessions_with_drafts};
pub use drafting::{Draft, NotApplied, Review};
pub use files::ignored::is_made_by_tools;
pub use files::{Tree, new_file_mode};
pub use fork_diff::ForkDiff;
pub use forks::{Fork, KeptWork, salvage_forks};
pub use handle::View;
pub use handle::process::{Process, ProcessRequest};
pub use hints::Printed;
pub use secrets::redactor_for;
pub use store::{Cause, Record, Undoable, quota};
pub use tmp::write_unrecorded;
pub use track::{Alarm, Uncovered};
pub use views::Views;
pub use work::{CommitError, Committed, Edit};

pub use crate::threads::blocking;
