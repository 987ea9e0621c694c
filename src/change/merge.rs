//! Three-way merge: carries one change over to a path that has moved on since.

use std::io;

use super::hunks::{self, Edit};
use super::{Change, Content, Node};
use crate::text::encoding;

/// Whether two edits of one text cannot both be made.
type Clash = fn(&Edit, &Edit) -> bool;

/// `current` with the step from `base` to `wanted` applied; `None` is a conflict.
pub fn merge(base: &Node, wanted: &Node, current: &Node) -> Option<Node> {
    merge_unless(overlap, base, wanted, current)
}

/// The same for two authors, neither of whom has seen what the other wrote.
pub fn merge_unseen(base: &Node, wanted: &Node, current: &Node) -> Option<Node> {
    merge_unless(compete, base, wanted, current)
}

/// Edits may touch, but two insertions at one point have no right order.
fn overlap(one: &Edit, other: &Edit) -> bool {
    one.old == other.old || (one.old.start < other.old.end && other.old.start < one.old.end)
}

/// Also an insertion beside an edit that adds lines: both authors may have added the same thing there.
fn compete(one: &Edit, other: &Edit) -> bool {
    let inserts_beside = |insertion: &Edit, edit: &Edit| {
        let is_at_an_end = [edit.old.start, edit.old.end].contains(&insertion.old.start);
        insertion.old.is_empty() && is_at_an_end && edit.new.len() > edit.old.len()
    };
    overlap(one, other) || inserts_beside(one, other) || inserts_beside(other, one)
}

fn merge_unless(clash: Clash, base: &Node, wanted: &Node, current: &Node) -> Option<Node> {
    if ![base, wanted, current].iter().all(|node| node.is_captured()) {
        return None;
    }
    if let Some(settled) = unopposed(base, wanted, current) {
        return Some(settled.clone());
    }
    let (
        Node::File { mode: base_mode, content: base },
        Node::File { mode: wanted_mode, content: wanted },
        Node::File { mode: current_mode, content: current },
    ) = (base, wanted, current)
    else {
        return None;
    };
    let content = match unopposed(base, wanted, current) {
        Some(content) => content.clone(),
        None => Content::new(merge_lines(clash, &base.bytes().ok()?, &wanted.bytes().ok()?, &current.bytes().ok()?)?),
    };
    Some(Node::File { mode: *unopposed(base_mode, wanted_mode, current_mode)?, content })
}

/// The result where only one side differs from the base, or both agree.
fn unopposed<'a, T: PartialEq>(base: &T, wanted: &'a T, current: &'a T) -> Option<&'a T> {
    if current == base { Some(wanted) } else { (wanted == base || wanted == current).then_some(current) }
}

fn merge_lines(clash: Clash, base: &[u8], wanted: &[u8], current: &[u8]) -> Option<Vec<u8>> {
    let order = encoding::utf16_order(base);
    if [base, wanted, current].iter().any(|side| encoding::is_binary(side) || encoding::utf16_order(side) != order) {
        return None;
    }
    let [base, wanted, current] = [base, wanted, current].map(hunks::split);
    let mut steps = Vec::new();
    for side in [&wanted, &current] {
        for edit in hunks::edits(&base, side) {
            let new_lines = &side[edit.new.clone()];
            steps.push((edit, new_lines));
        }
    }
    steps.sort_by_key(|(edit, _)| (edit.old.start, edit.old.end));
    steps.dedup_by_key(|(edit, new_lines)| (edit.old.clone(), *new_lines));
    if steps.iter().zip(steps.iter().skip(1)).any(|((earlier, _), (later, _))| clash(earlier, later)) {
        return None;
    }
    let mut lines = Vec::new();
    let mut done = 0;
    for (Edit { old, .. }, new) in steps {
        lines.extend(base[done..old.start].iter().chain(new).copied());
        done = old.end;
    }
    lines.extend(&base[done..]);
    let merged = lines.concat();
    // A last line without an ending must not be glued to lines that the other side added.
    (hunks::split(&merged).len() == lines.len()).then_some(merged)
}

const USER_MARKER: &str = ">>>>>>> the user\n";
const DRAFT_MARKER: &str = "<<<<<<< the draft\n";

/// The parts of a file that stand between markers, with them.
pub fn marked_parts(node: &Node) -> String {
    let bytes = node.content().and_then(|content| content.bytes().ok()).unwrap_or_default();
    let mut parts = String::new();
    let mut is_inside = false;
    for line in String::from_utf8_lossy(&bytes).split_inclusive('\n') {
        is_inside |= line == DRAFT_MARKER;
        if is_inside {
            parts.push_str(line);
        }
        is_inside &= line != USER_MARKER;
    }
    parts
}

/// Like `merge_unseen`, but where the two sides clash, both stand between markers. Without a base, they
/// clash wherever they differ. `None` where they are not both plain text.
pub fn marked(base: Option<&Node>, wanted: &Node, current: &Node) -> Option<Node> {
    let text = |node: &Node| match node {
        Node::File { content, .. } => {
            content.bytes().ok().filter(|bytes| !encoding::is_binary(bytes) && encoding::utf16_order(bytes).is_none())
        }
        _ => None,
    };
    let Node::File { mode, .. } = wanted else { return None };
    let base = base.and_then(text);
    let wanted = text(wanted)?;
    let current = text(current)?;
    // With what does not clash merged into each side, the two differ only where they do.
    let (wanted, current) = match base {
        Some(base) => (favouring(&base, &wanted, &current), favouring(&base, &current, &wanted)),
        None => (wanted.to_vec(), current.to_vec()),
    };
    let wanted = hunks::split(&wanted);
    let current = hunks::split(&current);
    let mut marked = Vec::new();
    let mut done = 0;
    for Edit { old, new } in hunks::edits(&wanted, &current) {
        marked.extend(wanted[done..old.start].concat());
        done = old.end;
        for (marker, lines) in [(DRAFT_MARKER, &wanted[old]), ("=======\n", &current[new]), (USER_MARKER, &[])] {
            if marked.last().is_some_and(|last| *last != b'\n') {
                marked.push(b'\n');
            }
            marked.extend(marker.bytes().chain(lines.concat()));
        }
    }
    marked.extend(wanted[done..].concat());
    Some(Node::file(*mode, marked))
}

/// `favoured`, with those edits of `other` that clash with none of its own.
fn favouring(base: &[u8], favoured: &[u8], other: &[u8]) -> Vec<u8> {
    let [base, favoured, other] = [base, favoured, other].map(hunks::split);
    let own = hunks::edits(&base, &favoured);
    let clashes = |edit: &Edit| {
        let nearby = own[own.partition_point(|each| each.old.end < edit.old.start)..].iter();
        let mut nearby = nearby.take_while(|each| each.old.start <= edit.old.end);
        nearby.any(|each| compete(each, edit))
    };
    let others = hunks::edits(&base, &other).into_iter().filter(|edit| !clashes(edit));
    let mut steps: Vec<_> = others.map(|Edit { old, new }| (old, &other[new])).collect();
    steps.extend(own.iter().map(|Edit { old, new }| (old.clone(), &favoured[new.clone()])));
    steps.sort_by_key(|(old, _)| (old.start, old.end));
    let mut merged = Vec::new();
    let mut done = 0;
    for (old, new) in steps {
        merged.extend(base[done..old.start].concat().into_iter().chain(new.concat()));
        done = old.end;
    }
    merged.extend(base[done..].concat());
    merged
}

/// One of the steps that make up `whole`, had `whole` left the lines of `dropped` alone.
///
/// The steps still follow one another, none writes a dropped line, and the last ends where `whole` then would.
pub fn step_without(whole: &Change, step: &Change, dropped: &[Edit]) -> io::Result<Change> {
    let kept = whole.without(dropped)?.after;
    let less = |node: &Node| -> io::Result<Node> {
        Ok(match (whole.after.content(), kept.content(), node) {
            _ if *node == whole.before => node.clone(),
            _ if *node == whole.after => kept.clone(),
            (Some(last), Some(kept), Node::File { mode, content }) => {
                Node::file(*mode, favouring(&last.bytes()?, &kept.bytes()?, &content.bytes()?))
            }
            _ => node.clone(),
        })
    };
    Ok(Change { before: less(&step.before)?, after: less(&step.after)?, ..step.clone() })
}

/// Whether the change brings in a marker that `marked` has left.
pub fn gains_markers(change: &Change) -> bool {
    let has_marker = |node: &Node| {
        let bytes = node.content().and_then(|content| content.bytes().ok()).unwrap_or_default();
        bytes.split_inclusive(|&byte| byte == b'\n').any(|line| line == DRAFT_MARKER.as_bytes())
    };
    has_marker(&change.after) && !has_marker(&change.before)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(base: &str, wanted: &str, current: &str) -> Option<String> {
        let [base, wanted, current] = [base, wanted, current].map(|text| Node::file(0o644, text));
        let bytes = merge(&base, &wanted, &current)?.content()?.bytes().unwrap();
        Some(String::from_utf8(bytes.to_vec()).unwrap())
    }

    #[test]
    fn edits_to_other_lines_survive() {
        assert_eq!(merged("a\nB\nc\n", "a\nb\nc\n", "mine\na\nB\nC\n").unwrap(), "mine\na\nb\nC\n");
    }

    #[test]
    fn edits_to_the_same_line_conflict() {
        assert_eq!(merged("a\nB\n", "a\nb\n", "a\nB!\n"), None);
        assert_eq!(merged("a\n", "a\nb\n", "a\nc\n"), None);
        assert_eq!(merged("a\nB\n", "a\nb", "a\nB\nmine\n"), None);
    }

    #[test]
    fn two_authors_who_add_lines_at_one_place_conflict_even_if_one_edits_the_line_beside_it() {
        let file = |text: &str| Node::file(0o644, text);
        let base = file("a\nb\n");
        let inserted = file("a\ntheirs\nb\n");
        for grown in [file("A\nmine\nb\n"), file("a\nmine\nB\n")] {
            assert_eq!(merge_unseen(&base, &inserted, &grown), None);
            assert_eq!(merge_unseen(&base, &grown, &inserted), None);
            assert!(merge(&base, &inserted, &grown).is_some());
        }
        assert_eq!(merge_unseen(&base, &inserted, &file("A\nb\n")), Some(file("A\ntheirs\nb\n")));
        let expected = "<<<<<<< the draft\na\ntheirs\n=======\nA\nmine\n>>>>>>> the user\nb\n";
        assert_eq!(marked(Some(&base), &inserted, &file("A\nmine\nb\n")), Some(file(expected)));
    }

    #[test]
    fn only_the_lines_that_clash_are_marked() {
        let [base, wanted, current] =
            ["a\nb\nc\nd\ne", "A\nb\nC\nd\ne", "a\nb\nmine\nd\nE"].map(|text| Node::file(0o644, text));
        let expected = "A\nb\n<<<<<<< the draft\nC\n=======\nmine\n>>>>>>> the user\nd\nE";
        let found = marked(Some(&base), &wanted, &current).unwrap();
        assert_eq!(found, Node::file(0o644, expected));
        assert!(gains_markers(&Change::new("a", current, found)));
    }

    #[test]
    fn mode_and_content_merge_apart() {
        let found = merge(&Node::file(0o755, "a"), &Node::file(0o644, "a"), &Node::file(0o755, "b"));
        assert_eq!(found, Some(Node::file(0o644, "b")));
    }

    #[test]
    fn what_was_not_captured_is_never_merged() {
        assert_eq!(merge(&Node::NotCaptured, &Node::Absent, &Node::NotCaptured), None);
    }
}
