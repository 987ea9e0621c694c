//! What a session and a front end say to each other about a draft.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::call::Check;
use super::diff::Diff;
use crate::text;

/// The draft as it is offered for applying. The session sends it when a task ends with a draft
/// pending, and again whenever that changes while no task runs.
#[derive(Clone, Debug)]
pub struct DraftReview {
    pub id: ReviewId,
    /// Deletions first.
    pub diffs: Vec<Diff>,
    /// What applying does besides, and what of it could not be reverted.
    pub remarks: Vec<Check>,
    /// While there is one, the draft cannot be applied unless that file is dropped.
    pub conflicts: Vec<PathBuf>,
    /// The commands that checking again would run.
    pub checks: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ReviewId(pub u64);

/// What the status bar shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DraftStatus {
    pub files: usize,
    pub has_stash: bool,
    /// It holds work. That may be an install, which changes no listed file.
    pub is_pending: bool,
}

/// What a report says of the draft.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DraftState {
    Pending,
    Applied,
}

#[derive(Clone, Debug, PartialEq)]
pub enum DraftNotice {
    /// Another session of this project has one.
    PendingIn {
        session: String,
    },
    /// This session has one, and works on the real files.
    Kept,
    NonePending,
    /// The next task gets so many.
    AttemptsNext(u32),
    Applied {
        names: Vec<String>,
    },
    Discarded,
    Conflict {
        names: Vec<String>,
    },
    ChangedSinceReview,
    NothingToCheck,
    /// So many background commands worked in it.
    StoppedBackground(usize),
    /// Build folders in which the user's own newer files were kept.
    OutputNotCarried {
        names: Vec<String>,
    },
    /// A revert has left what was installed in these folders.
    InstallStays {
        names: Vec<String>,
    },
    /// Changes that were not applied with the rest.
    LeftOut {
        names: Vec<String>,
    },
}

impl DraftNotice {
    pub(super) fn texts(&mut self) -> Vec<&mut String> {
        match self {
            Self::Applied { names }
            | Self::Conflict { names }
            | Self::OutputNotCarried { names }
            | Self::InstallStays { names }
            | Self::LeftOut { names } => names.iter_mut().collect(),
            _ => Vec::new(),
        }
    }
}

impl fmt::Display for DraftNotice {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PendingIn { session } => write!(
                out,
                "Session {session} has a draft pending. `belay --resume {session} --mode draft` goes on with it, \
                 and `belay diff`, `apply` and `discard` take `--session {session}`."
            ),
            Self::Kept => write!(
                out,
                "This session has a draft pending, and now works on your real files. /mode draft goes back to the \
                 draft; /apply and /discard end it."
            ),
            Self::AttemptsNext(count) => {
                write!(out, "The next task in a draft gets {}.", text::count(*count as usize, "attempt"))
            }
            Self::NonePending => write!(out, "No draft is pending."),
            Self::Applied { names } if names.is_empty() => {
                write!(out, "Applied the draft, which held only build output.")
            }
            Self::Applied { names } => write!(out, "Applied the draft: {}", text::list_some(names, 20)),
            Self::Discarded => write!(out, "Discarded the draft. Your files are as they were."),
            Self::Conflict { names } => write!(
                out,
                "Nothing was applied, because your own changes conflict with the draft's in {}. The draft is kept.",
                text::list_some(names, 20)
            ),
            Self::ChangedSinceReview => {
                write!(out, "Nothing was applied, because the draft has changed since it was shown. Read it again.")
            }
            Self::NothingToCheck => write!(out, "No check has run in this session, so there is none to run again."),
            Self::StoppedBackground(number) => {
                write!(out, "Stopped {}, which worked in the draft.", text::count(*number, "background command"))
            }
            Self::InstallStays { names } => write!(
                out,
                "What was installed in {} stays in the draft, and would be applied with it. Discarding the draft removes it.",
                text::list_some(names, 8)
            ),
            Self::LeftOut { names } => write!(
                out,
                "Left as it was, because it may not change or would have been lost: {}.",
                text::list_some(names, 8)
            ),
            Self::OutputNotCarried { names } => write!(
                out,
                "Your own newer files in {} were kept in place of the draft's, so build or install again.",
                text::list_some(names, 8)
            ),
        }
    }
}
