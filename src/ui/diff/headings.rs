//! The rows that stand above a file and above a hunk.

use ratatui::text::Span;

use super::file::FileDiff;
use super::notes::{Notes, seen_mark};
use crate::ui::paint::{self, Row, span};
use crate::ui::{labels, theme};

/// Of a longer hunk, nobody is told that only its whitespace changes.
const MOST_COMPARED_LINES: usize = 500;
/// A space and a stretch of rule.
const LEAST_GAP: usize = 3;

/// `within` is the function in which the view begins, once the header that names it has scrolled away.
pub fn file(diff: &FileDiff, within: Option<&str>, notes: &Notes, width: usize) -> Row {
    let change = &diff.change;
    let mut aside = vec![Span::raw(" ")];
    match notes.warning(change) {
        Some(warning) => aside.push(warning),
        None if diff.edits.is_empty() => aside.clear(),
        None => aside.extend(labels::line_counts(diff.line_counts)),
    }
    aside.push(seen_mark(notes.seen.has_file(change)));
    let letter = span(format!("{} ", change.status().letter()), theme::of_change(change.status()).patch(theme::BOLD));
    let room = width.saturating_sub(letter.width() + paint::width_of(&aside) + LEAST_GAP);
    let mut label = vec![letter];
    label.extend(paint::shorten(&[span(change.name(), theme::BOLD)], room));
    label.extend(within.map(|name| span(format!(" · {name}"), theme::PLAIN)));
    ruled(&label, "═", &aside, width)
}

pub fn hunk(diff: &FileDiff, at: usize, is_current: bool, notes: &Notes, width: usize) -> Row {
    let (symbol, style) = if is_current { ("▶", theme::KEY) } else { ("─", theme::DIM) };
    let edits = &diff.hunks[at];
    let is_only = |same: fn(&str, &str) -> bool| {
        let pairs = || edits.iter().flat_map(|edit| edit.old.clone().zip(edit.new.clone()));
        pairs().nth(MOST_COMPARED_LINES).is_none()
            && edits.iter().all(|edit| edit.old.len() == edit.new.len())
            && pairs().all(|(old, new)| same(diff.old.line(old).0, diff.new.line(new).0))
    };
    let remark = match notes.drops.of(diff.change.path()) {
        Some(dropped) if dropped.covers(edits) => " · dropped",
        Some(dropped) if dropped.touches(edits) => " · partly dropped",
        _ if is_only(|old, new| old == new) => " · line endings only",
        _ if is_only(|old, new| old.split_whitespace().eq(new.split_whitespace())) => " · whitespace only",
        _ => "",
    };
    let mut label =
        vec![span(format!("{symbol} hunk {}/{}", at + 1, diff.hunks.len()), style), span(remark, theme::WARNING)];
    if let Some(name) = diff.enclosing(at) {
        label.extend([span(" · ", theme::DIM), span(name, theme::PLAIN)]);
    }
    ruled(&label, "─", &[seen_mark(notes.seen.has_hunk(&diff.change, edits))], width)
}

fn ruled(label: &[Span], rule: &str, aside: &[Span<'static>], width: usize) -> Row {
    let room = width.saturating_sub(paint::width_of(aside));
    let mut row = paint::clip(label, room.saturating_sub(LEAST_GAP));
    row.push_span(span(format!(" {}", rule.repeat(room.saturating_sub(row.width() + 1))), theme::DIM));
    row.extend(aside.iter().cloned());
    row
}
