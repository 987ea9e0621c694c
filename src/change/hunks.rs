//! The lines that differ between two contents, and a change with some of them left out.

use std::io;
use std::ops::Range;

use similar::DiffTag;

use super::{Change, Content, Node};
use crate::text::encoding::{self, ByteOrder};
use crate::text::lines;

/// Unchanged lines shown around a hunk. Edits whose context would touch belong to one hunk.
pub const CONTEXT: usize = 3;
const BYTE_ORDER_MARKS: [&[u8]; 3] = [b"\xEF\xBB\xBF", b"\xFF\xFE", b"\xFE\xFF"];

/// The lines `old` became the lines `new`; both count from 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// Each line with its ending, in the file's own encoding.
pub fn split(bytes: &[u8]) -> Vec<&[u8]> {
    lines::ranges(bytes, encoding::utf16_order(bytes)).into_iter().map(|range| &bytes[range]).collect()
}

pub fn edits(old: &[&[u8]], new: &[&[u8]]) -> Vec<Edit> {
    let mut found: Vec<Edit> = Vec::new();
    let mut old_at = 0;
    let mut new_at = 0;
    for op in lines::compare(old, new) {
        let edit = Edit { old: old_at..old_at + op.old_range().len(), new: new_at..new_at + op.new_range().len() };
        old_at = edit.old.end;
        new_at = edit.new.end;
        match found.last_mut() {
            _ if op.tag() == DiffTag::Equal => {}
            Some(last) if last.old.end == edit.old.start => {
                last.old.end = old_at;
                last.new.end = new_at;
            }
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
    let first = hunk.first()?;
    let last = hunk.last()?;
    Some(Edit { old: first.old.start..last.old.end, new: first.new.start..last.new.end })
}

/// A last line without an ending gets the file's own, where it is no longer the last.
fn join(lines: &[&[u8]], utf16: Option<ByteOrder>) -> Vec<u8> {
    let endings = ["\r\n", "\n", "\r"].map(|ending| match utf16 {
        None => ending.as_bytes().to_vec(),
        Some(order) => order.encode(ending),
    });
    let ending_of = |line: &[u8]| endings.iter().find(|ending| line.ends_with(ending));
    let usual = lines.iter().find_map(|line| ending_of(line)).unwrap_or(&endings[1]);
    let mut joined = Vec::new();
    for (at, line) in lines.iter().enumerate() {
        joined.extend_from_slice(line);
        if at + 1 < lines.len() && ending_of(line).is_none() {
            joined.extend_from_slice(usual);
        }
    }
    joined
}

impl Change {
    /// This change, had it left the lines of `dropped` alone. The edits travel as ranges rather
    /// than numbers, because a diff that meets its deadline need not come out the same twice.
    pub fn without(&self, dropped: &[Edit]) -> io::Result<Self> {
        let (Node::File { .. } | Node::Absent, Node::File { content: new, mode }) = (&self.before, &self.after) else {
            return Ok(Self { after: self.before.clone(), ..self.clone() });
        };
        let old_bytes = self.before.content().map(Content::bytes).transpose()?.unwrap_or_default();
        let new_bytes = new.bytes()?;
        let mut old = split(&old_bytes);
        let mut new = split(&new_bytes);
        // The mark belongs to the file, and not to whichever line comes first.
        let is_shared = |mark: &&[u8]| new_bytes.starts_with(mark) && (old.is_empty() || old_bytes.starts_with(mark));
        let mark = BYTE_ORDER_MARKS.into_iter().find(is_shared).unwrap_or_default();
        for first in old.first_mut().into_iter().chain(new.first_mut()) {
            *first = &first[mark.len()..];
        }

        let mut dropped = dropped.to_vec();
        dropped.sort_by_key(|edit| (edit.new.start, edit.old.start));
        let foreign = || io::Error::other("the hunk is not part of this change");
        let mut kept = Vec::new();
        let mut done = 0;
        for edit in dropped {
            kept.extend_from_slice(new.get(done..edit.new.start).ok_or_else(foreign)?);
            kept.extend_from_slice(old.get(edit.old).ok_or_else(foreign)?);
            done = edit.new.end;
        }
        kept.extend_from_slice(new.get(done..).ok_or_else(foreign)?);
        let order = encoding::utf16_order(&new_bytes);
        let old_order = encoding::utf16_order(&old_bytes);
        let bytes = if kept == new {
            new_bytes.to_vec()
        } else if kept == old {
            old_bytes.to_vec()
        } else if order == old_order || old.is_empty() || new.is_empty() {
            [mark, &join(&kept, order.or(old_order))].concat()
        } else {
            return Err(io::Error::other("the file's encoding changes, so take all of its change or none"));
        };
        Ok(Self { after: Node::file(*mode, bytes), ..self.clone() })
    }

    /// Lines added and removed; `None` where either side is not text.
    pub fn line_counts(&self) -> Option<(usize, usize)> {
        let text = |node: &Node| match node.content() {
            Some(content) => content.bytes().ok().filter(|bytes| !encoding::is_binary(bytes)),
            None => node.is_captured().then(Default::default),
        };
        let old = text(&self.before)?;
        let new = text(&self.after)?;
        let edits = edits(&split(&old), &split(&new));
        Some((edits.iter().map(|edit| edit.new.len()).sum(), edits.iter().map(|edit| edit.old.len()).sum()))
    }
}
