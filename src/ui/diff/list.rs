//! The list of a diff's files, above or beside their lines.

use std::collections::HashMap;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};

use super::files::Files;
use super::notes::{Notes, seen_mark};
use crate::change::{ContentId, Status};
use crate::protocol::Diff;
use crate::text;
use crate::ui::paint::{self, Row, Spans, span};
use crate::ui::{labels, theme};

/// Larger files are not diffed just to be listed.
const MOST_COUNTED_BYTES: usize = 1 << 20;
const LEAST_COLUMNS_BESIDE: u16 = 130;
const COLUMNS_BESIDE: u16 = 36;
/// In a lower pane the lines need all the room, and the headings name the files.
const LEAST_ROWS_ABOVE: u16 = 16;

#[derive(Default)]
pub struct List {
    counts: HashMap<[Option<ContentId>; 2], Option<(usize, usize)>>,
    /// For the last row, where not all files fit.
    totals: Spans,
}

/// The areas of the list and of the lines.
pub fn divide(area: Rect, files: usize) -> [Rect; 2] {
    if files > 1 && area.width >= LEAST_COLUMNS_BESIDE {
        Layout::horizontal([Constraint::Length(COLUMNS_BESIDE), Constraint::Fill(1)]).spacing(2).areas(area)
    } else if files > 1 && area.height >= LEAST_ROWS_ABOVE {
        let height = files.min(usize::from(area.height / 4)) as u16;
        Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]).areas(area)
    } else {
        [Rect::default(), area]
    }
}

impl List {
    pub fn count(&mut self, files: &[Diff]) {
        self.totals.clear();
        for (status, word) in [(Status::Deleted, "deleted"), (Status::Modified, "modified"), (Status::Added, "added")] {
            let total = files.iter().filter(|change| change.status() == status).count();
            if total > 0 {
                let gap = if self.totals.is_empty() { "  " } else { ", " };
                let style = if status == Status::Deleted { theme::ERROR } else { theme::DIM };
                self.totals.push(span(format!("{gap}{total} {word}"), style));
            }
        }
        self.totals.push(span(" in all", theme::DIM));
    }

    pub fn draw(&mut self, buffer: &mut Buffer, area: Rect, files: &Files, selected: usize, notes: &Notes) {
        let width = usize::from(area.width);
        let count = files.list().len();
        let overflows = count > usize::from(area.height);
        let height = usize::from(area.height).saturating_sub(usize::from(overflows));
        let first = (selected + height / 2 + 1).min(count).saturating_sub(height);
        let mut rows = Vec::new();
        for (at, change) in files.list().iter().enumerate().skip(first).take(height) {
            let aside = notes.warning(change).map_or_else(|| self.aside(change, files), |warning| vec![warning]);
            let mut row = row(change, at == selected, &aside, width.saturating_sub(seen_mark(false).width()));
            row.push_span(seen_mark(notes.seen.has_file(change)));
            rows.push(row);
        }
        if overflows {
            rows.push(paint::clip(&self.totals, width));
        }
        paint::draw_rows(buffer, area, &rows);
    }

    fn aside(&mut self, change: &Diff, files: &Files) -> Spans {
        if change.before().content() == change.after().content() {
            return vec![span(if change.status() == Status::Modified { "mode" } else { "" }, theme::DIM)];
        }
        if let Some(other_end) = files.other_end(change.path()) {
            let way = if change.after().is_absent() { "moved to" } else { "from" };
            return vec![span(format!("{way} {}", other_end.display()), theme::DIM)];
        }
        let size = change.size();
        let ids = [change.before(), change.after()].map(|node| node.content().map(|content| content.id));
        let count = || (size <= MOST_COUNTED_BYTES).then(|| change.line_counts()).flatten();
        let counts = self.counts.entry(ids).or_insert_with(count);
        counts.map_or_else(|| vec![span(text::byte_size(size as u64), theme::DIM)], labels::line_counts)
    }
}

fn row(change: &Diff, is_selected: bool, aside: &Spans, width: usize) -> Row {
    let letter = span(format!("{} ", change.status().letter()), theme::of_change(change.status()));
    let doubt = span(if change.is_uncertain() { " uncertain" } else { "" }, theme::WARNING);
    let name = span(change.name(), if is_selected { theme::SELECTED } else { theme::PLAIN });
    paint::spread(&[letter, name, doubt], aside, width)
}
