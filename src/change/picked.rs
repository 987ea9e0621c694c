//! Some of the changed lines of one file, and the edits that they come to.

use std::collections::BTreeSet;
use std::ops::Range;

use super::hunks::Edit;

/// Removed lines go by their old number, and added ones by their new number; both count from 0.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LineSet {
    pub removed: BTreeSet<usize>,
    pub added: BTreeSet<usize>,
}

impl LineSet {
    pub fn of(edits: &[Edit]) -> Self {
        Self {
            removed: edits.iter().flat_map(|edit| edit.old.clone()).collect(),
            added: edits.iter().flat_map(|edit| edit.new.clone()).collect(),
        }
    }

    pub fn len(&self) -> usize {
        self.removed.len() + self.added.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn has(&self, is_added: bool, line: usize) -> bool {
        if is_added { self.added.contains(&line) } else { self.removed.contains(&line) }
    }

    pub fn includes(&self, other: &Self) -> bool {
        self.removed.is_superset(&other.removed) && self.added.is_superset(&other.added)
    }

    /// Whether it has every line of these edits.
    pub fn covers(&self, edits: &[Edit]) -> bool {
        let has_all = |lines: &BTreeSet<usize>, range: &Range<usize>| lines.range(range.clone()).count() == range.len();
        edits.iter().all(|edit| has_all(&self.removed, &edit.old) && has_all(&self.added, &edit.new))
    }

    /// Whether it has any line of these edits.
    pub fn touches(&self, edits: &[Edit]) -> bool {
        let has_any = |lines: &BTreeSet<usize>, range: &Range<usize>| lines.range(range.clone()).next().is_some();
        edits.iter().any(|edit| has_any(&self.removed, &edit.old) || has_any(&self.added, &edit.new))
    }

    pub fn add(&mut self, other: &Self) {
        self.removed.extend(&other.removed);
        self.added.extend(&other.added);
    }

    pub fn remove(&mut self, other: &Self) {
        self.removed.retain(|line| !other.removed.contains(line));
        self.added.retain(|line| !other.added.contains(line));
    }

    /// Where an edit replaces its lines one for one, each goes with the line in whose place it stands.
    pub fn with_partners(&self, edits: &[Edit]) -> Self {
        let mut paired = self.clone();
        let is_one_for_one = |edit: &&Edit| edit.old.len() == edit.new.len();
        for &line in &self.removed {
            if let Some(edit) = edits.get(edits.partition_point(|edit| edit.old.end <= line)).filter(is_one_for_one) {
                paired.added.insert(edit.new.start + line - edit.old.start);
            }
        }
        for &line in &self.added {
            if let Some(edit) = edits.get(edits.partition_point(|edit| edit.new.end <= line)).filter(is_one_for_one) {
                paired.removed.insert(edit.old.start + line - edit.new.start);
            }
        }
        paired
    }

    /// The parts of the file's edits that these lines make up, for `Change::without`. Partners have to be complete.
    ///
    /// In any other edit, removed lines that stay come before the added ones, as the diff shows them.
    pub fn parts(&self, edits: &[Edit]) -> Vec<Edit> {
        let mut parts = Vec::new();
        for edit in edits {
            let removed = runs(&self.removed, &edit.old);
            let added = runs(&self.added, &edit.new);
            if edit.old.len() == edit.new.len() {
                parts.extend(removed.into_iter().zip(added).map(|(old, new)| Edit { old, new }));
            } else if self.covers(std::slice::from_ref(edit)) {
                parts.push(edit.clone());
            } else {
                parts.extend(removed.into_iter().map(|old| Edit { old, new: edit.new.start..edit.new.start }));
                parts.extend(added.into_iter().map(|new| Edit { old: edit.old.end..edit.old.end, new }));
            }
        }
        parts
    }
}

fn runs(lines: &BTreeSet<usize>, within: &Range<usize>) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for &line in lines.range(within.clone()) {
        match runs.last_mut() {
            Some(last) if last.end == line => last.end += 1,
            _ => runs.push(line..line + 1),
        }
    }
    runs
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::{Change, Node, hunks};

    /// What is left of the change from `old` to `new`, without these removals and additions.
    fn less(old: &[u8], new: &[u8], removed: &[usize], added: &[usize]) -> Vec<u8> {
        let before = if old.is_empty() { Node::Absent } else { Node::file(0o644, old) };
        let change = Change::new("a", before, Node::file(0o644, new));
        let edits = hunks::edits(&hunks::split(old), &hunks::split(new));
        let lines = LineSet { removed: removed.iter().copied().collect(), added: added.iter().copied().collect() };
        let rest = change.without(&lines.with_partners(&edits).parts(&edits)).unwrap();
        rest.after.content().unwrap().bytes().unwrap().to_vec()
    }

    #[test]
    fn a_replaced_line_goes_with_its_partner() {
        assert_eq!(less(b"a\nb\nc\n", b"A\nB\nC\n", &[], &[1]), b"A\nb\nC\n");
        assert_eq!(less(b"a\nb\nc\n", b"A\nB\nC\n", &[0, 2], &[]), b"a\nB\nc\n");
    }

    #[test]
    fn other_lines_go_alone_and_keep_the_order_of_the_diff() {
        assert_eq!(less(b"a\nb\nc\nz\n", b"X\nY\nz\n", &[0, 2], &[0]), b"a\nc\nY\nz\n");
        assert_eq!(less(b"", b"a\nb\nc\n", &[], &[1]), b"a\nc\n");
    }

    #[test]
    fn a_last_line_that_stays_is_not_glued_to_the_next() {
        assert_eq!(less(b"a\r\nb", b"a\r\nX\r\nY", &[1], &[]), b"a\r\nb\r\nX\r\nY");
        let wide = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
        assert_eq!(less(&wide("\u{feff}b"), &wide("\u{feff}X\nY"), &[0], &[]), wide("\u{feff}b\nX\nY"));
    }

    #[test]
    fn a_change_of_encoding_goes_whole_or_not_at_all() {
        let wide: Vec<_> = "\u{feff}a\nb\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(less(b"a\nb\n", &wide, &[0, 1], &[]), b"a\nb\n");
        assert_eq!(less(&wide, b"a\nb\n", &[0, 1], &[]), wide);
        assert_eq!(less(&wide, b"a\nb\n", &[], &[]), b"a\nb\n");
        let change = Change::new("a", Node::file(0o644, "a\nb\n"), Node::file(0o644, wide));
        assert!(change.without(&[Edit { old: 0..1, new: 0..1 }]).is_err());
    }

    #[test]
    fn the_byte_order_mark_stays_first_and_single() {
        let [old, new] = ["\u{feff}a\n", "\u{feff}X\nY\n"].map(str::as_bytes);
        assert_eq!(less(old, new, &[0], &[]), "\u{feff}a\nX\nY\n".as_bytes());
        assert_eq!(less(old, new, &[], &[0]), "\u{feff}Y\n".as_bytes());
    }
}
