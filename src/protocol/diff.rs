//! A change as a front end gets it.

use std::borrow::Cow;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::change::hunks::{self, Edit};
use crate::change::{Change, Content, ContentId, Node, Status, merge};
use crate::redact::Redactor;
use crate::text;
use crate::text::encoding::Document;

/// Starts each line of a diff that a message quotes. The user did not write those, so they attach nothing.
pub const QUOTE_MARK: &str = "│ ";

/// Gives a change's text only with its secrets masked. The text is read when it is asked for,
/// because a session can change thousands of files, of which a screen shows one.
#[derive(Clone)]
pub struct Diff {
    change: Change,
    redactor: Arc<Redactor>,
}

/// What is known of some content without reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Blob {
    pub id: ContentId,
    pub size: usize,
}

#[derive(Default)]
pub struct DiffSide {
    /// Masked line by line, so that the edits still fit it.
    pub text: String,
    pub encoding: String,
}

#[derive(Default)]
pub struct DiffText {
    pub old: DiffSide,
    pub new: DiffSide,
    pub edits: Vec<Edit>,
}

impl Diff {
    pub fn new(change: Change, redactor: &Arc<Redactor>) -> Self {
        Self { change, redactor: redactor.clone() }
    }

    /// The changes that are worth listing.
    pub fn listed(changes: &[Change], redactor: &Arc<Redactor>) -> Vec<Self> {
        let listed = crate::change::listed(changes);
        listed.into_iter().map(|change| Self::new(change, redactor)).collect()
    }

    pub fn path(&self) -> &Path {
        &self.change.path
    }

    pub fn name(&self) -> String {
        self.change.name()
    }

    pub fn status(&self) -> Status {
        self.change.status()
    }

    pub fn is_revertible(&self) -> bool {
        self.change.is_revertible()
    }

    pub fn is_uncertain(&self) -> bool {
        self.change.is_uncertain()
    }

    pub fn before(&self) -> Node<Blob> {
        outline(&self.change.before)
    }

    pub fn after(&self) -> Node<Blob> {
        outline(&self.change.after)
    }

    /// The bytes of both sides together.
    pub fn size(&self) -> usize {
        [&self.change.before, &self.change.after].into_iter().filter_map(Node::content).map(Content::size).sum()
    }

    /// Lines added and removed; `None` where either side is not text.
    pub fn line_counts(&self) -> Option<(usize, usize)> {
        self.change.line_counts()
    }

    /// Where a link on either side leads.
    pub fn link_target(&self, blob: Blob) -> String {
        let mut contents = [&self.change.before, &self.change.after].into_iter().filter_map(Node::content);
        let bytes = contents.find(|content| content.id() == blob.id).and_then(|content| content.bytes().ok());
        self.redactor.mask(&String::from_utf8_lossy(&bytes.unwrap_or_default())).into()
    }

    /// `None` where either side is binary or was not captured, and if it was cancelled.
    pub fn text(&self, is_cancelled: &dyn Fn() -> bool) -> Option<DiffText> {
        let old = file_bytes(&self.change.before)?;
        let new = file_bytes(&self.change.after)?;
        Some(DiffText {
            old: self.side(&old, is_cancelled)?,
            new: self.side(&new, is_cancelled)?,
            edits: hunks::edits(&hunks::split(&old), &hunks::split(&new)),
        })
    }

    fn side(&self, bytes: &[u8], is_cancelled: &dyn Fn() -> bool) -> Option<DiffSide> {
        let Document { mut text, encoding } = Document::decode(bytes)?;
        if let Cow::Owned(masked) = self.redactor.mask_unless(&text, is_cancelled)? {
            text = masked;
        }
        Some(DiffSide { text, encoding: encoding.name() })
    }

    /// Some of its lines, for a revert.
    pub fn hunk(&self, lines: Vec<Edit>, portion: Portion) -> Hunk {
        Hunk { change: Box::new(self.change.clone()), lines, portion }
    }

    /// The two as one, where `later` starts from what this leaves.
    pub fn followed_by(&self, later: &Self) -> Self {
        Self::new(Change { after: later.change.after.clone(), ..self.change.clone() }, &self.redactor)
    }

    /// What is left of `step` without these lines of this diff. `step` is all of the diff, or one of its edits.
    pub fn step_without(&self, step: &Change, dropped: &[Edit]) -> std::io::Result<Change> {
        merge::step_without(&self.change, step, dropped)
    }
}

/// Empty for what is no file.
fn file_bytes(node: &Node) -> Option<Arc<Vec<u8>>> {
    match node {
        Node::File { content, .. } => content.bytes().ok(),
        Node::NotCaptured => None,
        _ => Some(Arc::default()),
    }
}

fn outline(node: &Node) -> Node<Blob> {
    node.map(|content| Some(Blob { id: content.id(), size: content.size() }))
}

impl PartialEq for Diff {
    fn eq(&self, other: &Self) -> bool {
        self.change == other.change
    }
}

impl fmt::Debug for Diff {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.change.fmt(out)
    }
}

/// How much of a file's diff the user has chosen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Portion {
    Hunks(usize),
    Lines(usize),
}

impl fmt::Display for Portion {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Hunks(count) => out.write_str(&text::count(count, "hunk")),
            Self::Lines(count) => out.write_str(&text::count(count, "line")),
        }
    }
}

/// Part of a diff. It keeps the change as it was shown, so that it means the same after other hunks are reverted.
#[derive(Clone, Debug)]
pub struct Hunk {
    change: Box<Change>,
    lines: Vec<Edit>,
    portion: Portion,
}

impl Hunk {
    pub fn path(&self) -> &Path {
        &self.change.path
    }

    pub fn portion(&self) -> Portion {
        self.portion
    }

    /// The change that takes these lines back.
    pub fn reversal(&self) -> std::io::Result<Change> {
        let rest = self.change.without(&self.lines)?;
        Ok(Change { before: self.change.after.clone(), ..rest })
    }
}
