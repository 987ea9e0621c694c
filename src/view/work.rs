//! What can be committed to a view, and what comes of it.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

use super::apply::ApplyError;
use super::apply::Reverted;
use super::checks::CheckResults;
use super::draft::DraftFolder;
use super::fork_diff::ForkDiff;
use super::store::Cause;
use super::track::WriterId;
use crate::change::Change;
use crate::protocol::{Revert, TakenBack};

/// Changes that a file tool proposes.
#[derive(Clone)]
pub struct Edit {
    pub changes: Vec<Change>,
    /// The old name and the new, where the changes describe one rename.
    pub rename: Option<(PathBuf, PathBuf)>,
}

pub enum Work {
    Edit {
        cause: Cause,
        edit: Edit,
    },
    Fork {
        cause: Cause,
        diff: Box<ForkDiff>,
        checks: CheckResults,
        /// Of a draft, which has to know whether it was applied, whenever Belay is killed.
        folder: Option<DraftFolder>,
    },
    /// A process has ended. It has no `writer` if it could not write.
    Process {
        writer: Option<WriterId>,
        /// For checks that could not write: the digest of the files when they began.
        digest_before: Option<u64>,
        checks: CheckResults,
    },
    /// Whatever the background commands have done so far.
    Background,
    Revert(Revert),
    UndoRevert,
    /// Takes out of a draft what the user has dropped from its review.
    Drop(Vec<Change>),
}

#[derive(Debug, Default)]
pub struct Committed {
    /// Those that stand.
    pub changes: Vec<Change>,
    /// A change to one of these is recorded as that of another command, which writes its output there.
    pub others_logs: BTreeSet<PathBuf>,
    /// What a process changed, and was not allowed to.
    pub taken_back: Option<TakenBack>,
    /// Source and text files that a process's run has seen touched in folders which are not covered.
    pub uncovered_edits: BTreeSet<PathBuf>,
    /// Files that were written while a process ran, and hold what they held before.
    pub rewritten: BTreeSet<PathBuf>,
    pub reverted: Reverted,
    /// Why a process's changes are not in the record.
    pub unrecorded: Option<io::Error>,
    /// Why a fork's `/tmp` was not carried over.
    pub tmp_failure: Option<io::Error>,
}

impl From<Reverted> for Committed {
    fn from(reverted: Reverted) -> Self {
        Self { reverted, ..Self::default() }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum CommitError {
    #[error("{} may not change: {why}", name.display())]
    Forbidden { name: PathBuf, why: String },
    #[error(transparent)]
    Apply(#[from] ApplyError),
}

impl CommitError {
    /// Whether a file is no longer as the change expected it.
    pub fn is_stale(&self) -> bool {
        matches!(self, Self::Apply(ApplyError::Moved(_)))
    }

    /// What is not as it was, in spite of the error.
    pub fn still_changed(&self) -> &[PathBuf] {
        if let Self::Apply(ApplyError::Write { still_changed, .. }) = self { still_changed } else { &[] }
    }
}
