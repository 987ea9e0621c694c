//! The one value behind a proposed diff, the write, the record and the revert.

mod content;
#[cfg(test)]
pub mod fuzz;
pub mod hunks;
pub mod merge;
pub mod patch;
mod picked;

use std::path::PathBuf;

pub use content::{Content, ContentId};
pub use picked::LineSet;
use serde::{Deserialize, Serialize};

/// What stands at a path.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Node<C = Content> {
    Absent,
    File {
        mode: u32,
        content: C,
    },
    Link {
        target: C,
    },
    Folder {
        mode: u32,
    },
    /// Something is there, but no copy of it is held. This never means "delete it".
    NotCaptured,
}

impl<C> Node<C> {
    /// Content that `convert` cannot supply makes the node not captured.
    pub fn map<D>(&self, convert: impl FnOnce(&C) -> Option<D>) -> Node<D> {
        let converted = match self {
            Self::Absent => Some(Node::Absent),
            Self::File { mode, content } => convert(content).map(|content| Node::File { mode: *mode, content }),
            Self::Link { target } => convert(target).map(|target| Node::Link { target }),
            Self::Folder { mode } => Some(Node::Folder { mode: *mode }),
            Self::NotCaptured => None,
        };
        converted.unwrap_or(Node::NotCaptured)
    }

    pub fn content(&self) -> Option<&C> {
        match self {
            Self::File { content, .. } | Self::Link { target: content } => Some(content),
            _ => None,
        }
    }

    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Absent)
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    pub fn is_captured(&self) -> bool {
        !matches!(self, Self::NotCaptured)
    }
}

impl Node {
    pub fn file(mode: u32, bytes: impl Into<Vec<u8>>) -> Self {
        Self::File { mode, content: Content::new(bytes.into()) }
    }

    pub fn ids(&self) -> Node<ContentId> {
        self.map(|content| Some(content.id()))
    }
}

/// How sure it is that the agent made a change, rather than the user.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    Sure,
    /// It came during a call that left the user time to save. A revert takes it back, and says so.
    Uncertain,
    /// Nothing ties it to the agent, as when only a server was running. A revert leaves it, unless it is named.
    Unattributed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// Relative to the project; absolute in a further folder.
    pub path: PathBuf,
    pub before: Node,
    pub after: Node,
    pub certainty: Certainty,
    /// The path's other hard links are no part of the change, so it must not be written through them.
    pub apart: bool,
    /// A program that was not told its name wrote it, as a build does, and no file tool or plain command.
    pub is_generated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Added,
    Modified,
    Deleted,
}

impl Status {
    pub fn letter(self) -> char {
        match self {
            Self::Added => 'A',
            Self::Modified => 'M',
            Self::Deleted => 'D',
        }
    }
}

impl Change {
    pub fn new(path: impl Into<PathBuf>, before: Node, after: Node) -> Self {
        Self { path: path.into(), before, after, certainty: Certainty::Sure, apart: false, is_generated: false }
    }

    pub fn inverse(&self) -> Self {
        Self { before: self.after.clone(), after: self.before.clone(), ..self.clone() }
    }

    pub fn status(&self) -> Status {
        let is_nothing = |node: &Node| node.is_absent() || (node.is_folder() && !self.is_folder_only());
        match (is_nothing(&self.before), is_nothing(&self.after)) {
            (true, _) => Status::Added,
            (_, true) => Status::Deleted,
            _ => Status::Modified,
        }
    }

    pub fn is_uncertain(&self) -> bool {
        self.certainty != Certainty::Sure
    }

    /// Whether a copy of both sides is held.
    pub fn is_captured(&self) -> bool {
        self.before.is_captured() && self.after.is_captured()
    }

    /// A file of which no copy is held may be replaced by its old content. It is never deleted outright.
    pub fn is_revertible(&self) -> bool {
        self.is_captured() || self.before.content().is_some()
    }

    /// Whether it deletes or replaces something of which no copy is held.
    pub fn loses_uncaptured(&self) -> bool {
        !self.before.is_captured()
    }

    /// Two nodes that were not captured may well differ.
    pub fn is_empty(&self) -> bool {
        self.before == self.after && self.before.is_captured()
    }

    pub fn is_folder_only(&self) -> bool {
        [&self.before, &self.after].iter().all(|node| node.is_absent() || node.is_folder())
    }

    pub fn name(&self) -> String {
        format!("{}{}", self.path.display(), if self.is_folder_only() { "/" } else { "" })
    }
}

/// The changes worth listing: a folder that is added or deleted with its files is left out.
pub fn listed(changes: &[Change]) -> Vec<Change> {
    let parents: std::collections::HashSet<_> = changes.iter().filter_map(|change| change.path.parent()).collect();
    let implied = |change: &Change| {
        change.is_folder_only() && change.status() != Status::Modified && parents.contains(change.path.as_path())
    };
    changes.iter().filter(|change| !implied(change)).cloned().collect()
}
