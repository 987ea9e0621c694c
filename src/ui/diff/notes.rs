//! What is noted beside the files of a diff: what has been seen, what is dropped, and what conflicts.

use std::collections::HashMap;
use std::path::PathBuf;

use ratatui::text::Span;

use super::drops::Drops;
use super::file::{FileDiff, Item};
use crate::change::LineSet;
use crate::change::hunks::Edit;
use crate::protocol::Diff;
use crate::ui::paint::span;
use crate::ui::theme;

#[derive(Default)]
pub struct Notes {
    pub seen: Seen,
    pub drops: Drops,
    pub conflicts: Vec<PathBuf>,
}

impl Notes {
    /// What matters more about the file than how many of its lines change.
    pub fn warning(&self, change: &Diff) -> Option<Span<'static>> {
        let path = change.path();
        if self.drops.has_file(path) {
            Some(span("dropped", theme::WARNING))
        } else if self.conflicts.iter().any(|each| each == path) {
            Some(span("✗ conflict", theme::ERROR))
        } else if !change.is_revertible() {
            Some(span("cannot be reverted", theme::ERROR))
        } else {
            Some(span(format!("{} dropped", self.drops.of(path)?.portion()?), theme::WARNING))
        }
    }
}

/// The changed lines that have been on the screen. A file that changes again is unseen again.
#[derive(Default)]
pub struct Seen(HashMap<PathBuf, Sight>);

struct Sight {
    change: Diff,
    lines: LineSet,
    is_whole: bool,
}

impl Seen {
    pub fn mark(&mut self, diff: &FileDiff, item: Item) {
        if self.of(&diff.change).is_none() {
            let sight = Sight { change: diff.change.clone(), lines: LineSet::default(), is_whole: false };
            self.0.insert(diff.change.path().into(), sight);
        }
        let Some(sight) = self.0.get_mut(diff.change.path()) else { return };
        sight.lines.removed.extend(item.removed());
        sight.lines.added.extend(item.added());
        let (added, removed) = diff.line_counts;
        sight.is_whole = sight.lines.len() == added + removed;
    }

    fn of(&self, change: &Diff) -> Option<&Sight> {
        self.0.get(change.path()).filter(|sight| sight.change == *change)
    }

    pub fn has_file(&self, change: &Diff) -> bool {
        self.of(change).is_some_and(|sight| sight.is_whole)
    }

    pub fn has_hunk(&self, change: &Diff, hunk: &[Edit]) -> bool {
        self.of(change).is_some_and(|sight| sight.is_whole || sight.lines.covers(hunk))
    }
}

/// It takes the same room either way, so that nothing moves when it appears.
pub fn seen_mark(is_seen: bool) -> Span<'static> {
    span(if is_seen { " ✓" } else { "  " }, theme::GOOD)
}
