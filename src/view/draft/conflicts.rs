//! Brings the user's side of each conflict into the draft, for the model to resolve.

use std::io;
use std::path::Path;

use crate::change::merge::marked;
use crate::change::{Change, Node};
use crate::view::apply::write_all;
use crate::view::files::Tree;

/// `base` is `None` where it is not known. Returns the new base with what the draft now has, and words for the model.
pub fn take_in_conflict(
    draft: &Tree,
    real: &Tree,
    name: &Path,
    base: Option<&Node>,
    now: &Node,
) -> io::Result<(Change, String)> {
    let saved = real.read(name)?;
    if let Some(both) = marked(base, now, &saved) {
        let step = Change { apart: true, ..Change::new(name, now.clone(), both.clone()) };
        if let Some((_, error)) = write_all(draft, &[step]).pop_first() {
            return Err(error);
        }
        return Ok((Change::new(name, saved, both), "has conflict markers".into()));
    }
    // The user's work is what cannot be had again, so that is what the model gets to look at.
    let (kept, words) = match (now, &saved) {
        (_, Node::Absent) => (now.clone(), "was deleted by the user; your version is still there"),
        (Node::Folder { .. }, _) | (_, Node::NotCaptured | Node::Folder { .. }) => {
            (now.clone(), "was replaced by the user; yours is still there, and would replace theirs")
        }
        (Node::Absent, _) => (saved.clone(), "was changed by the user after you deleted it; their version is back"),
        _ => (saved.clone(), "cannot be merged by lines; it now holds the user's version in place of yours"),
    };
    if kept != *now {
        let step = Change { apart: true, ..Change::new(name, now.clone(), kept.clone()) };
        if let Some((_, error)) = write_all(draft, &draft.with_parents(vec![step])).pop_first() {
            return Err(error);
        }
    }
    Ok((Change::new(name, saved, kept), words.into()))
}
