//! The lines that differ between two contents, and a change with some of them left out.

use std::io;
use std::ops::Range;

use similar::DiffTag;

use super::{Change, Node};
use crate::text::{encoding, lines};

/// Unchanged lines shown around a hunk. Edits whose context would touch belong to one hunk.
pub const CONTEXT: usize = 3;

/// The lines `old` became the lines `new`; both count from 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// Each line with its ending, in the file's own encoding.
pub fn split(bytes: &[u8]) -> Vec<&[u8]> {
    let order = encoding::utf16_order(bytes);
    let ranges = lines::ranges(bytes, if order.is_some() { 2 } else { 1 }, order == Some(true));
    ranges.into_iter().map(|range| &bytes[range]).collect()
}

pub fn edits(old: &[&[u8]], new: &[&[u8]]) -> Vec<Edit> {
    let mut found: Vec<Edit> = Vec::new();
    let (mut old_at, mut new_at) = (0, 0);
    for op in lines::compare(old, new) {
        let edit = Edit { old: old_at..old_at + op.old_range().len(), new: new_at..new_at + op.new_range().len() };
        (old_at, new_at) = (edit.old.end, edit.new.end);
        match found.last_mut() {
            _ if op.tag() == DiffTag::Equal => {}
            Some(last) if last.old.end == edit.old.start => (last.old.end, last.new.end) = (old_at, new_at),
            _ => found.push(edit),
        }
    }
    found
}

pub fn group(edits: &[Edit]) -> impl Iterator<Item = &[Edit]> {
    edits.chunk_by(|earlier, later| later.old.start - earlier.old.end <= 2 * CONTEXT)
}

/// One edit that spans a whole hunk, with the unchanged lines inside it.
pub fn span(hunk: &[Edit]) -> Option<Edit> {
    let (first, last) = (hunk.first()?, hunk.last()?);
    Some(Edit { old: first.old.start..last.old.end, new: first.new.start..last.new.end })
}

impl Change {
    /// This change, had it left the lines of `dropped` alone. The edits travel as ranges rather
    /// than numbers, because a diff that meets its deadline need not come out the same twice.
    pub fn without(&self, dropped: &[Edit]) -> io::Result<Self> {
        let (Node::File { content: old, .. }, Node::File { content: new, mode }) = (&self.before, &self.after) else {
            return Ok(Self { after: self.before.clone(), ..self.clone() });
        };
        let (old, new) = (old.bytes()?, new.bytes()?);
        let (old, mut new) = (split(&old), split(&new));
        let mut dropped = dropped.to_vec();
        dropped.sort_by_key(|edit| std::cmp::Reverse(edit.new.start));
        for edit in dropped {
            let lines = old.get(edit.old).filter(|_| new.get(edit.new.clone()).is_some());
            let lines = lines.ok_or_else(|| io::Error::other("the hunk is not part of this change"))?;
            new.splice(edit.new, lines.iter().copied());
        }
        Ok(Self { after: Node::file(*mode, new.concat()), ..self.clone() })
    }

    /// Lines added and removed; `None` where either side is not text.
    pub fn line_counts(&self) -> Option<(usize, usize)> {
        let text = |node: &Node| match node.content() {
            Some(content) => content.bytes().ok().filter(|bytes| !encoding::is_binary(bytes)),
            None => node.is_captured().then(Default::default),
        };
        let (old, new) = (text(&self.before)?, text(&self.after)?);
        let edits = edits(&split(&old), &split(&new));
        Some((edits.iter().map(|edit| edit.new.len()).sum(), edits.iter().map(|edit| edit.old.len()).sum()))
    }
}
