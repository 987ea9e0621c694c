//! One frame's rows of diff, gathered until the area is full.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::file::{FileDiff, Item};
use super::form::Form;
use super::rows;
use crate::protocol::Dropped;
use crate::ui::paint::{self, Row, span};
use crate::ui::theme;

pub struct Page<'a> {
    area: Rect,
    form: Form,
    /// Characters skipped at the start of every line.
    left: usize,
    dropped: &'a [Dropped],
    rows: Vec<Row>,
    /// The row of the first changed line.
    first_change: Option<usize>,
}

impl<'a> Page<'a> {
    pub fn new(area: Rect, form: Form, left: usize, dropped: &'a [Dropped]) -> Self {
        Self { area, form, left, dropped, rows: Vec::new(), first_change: None }
    }

    pub fn overflows(&self) -> bool {
        self.rows.len() > usize::from(self.area.height)
    }

    pub fn add_row(&mut self, row: Row) {
        self.rows.push(row);
    }

    /// Adds the file's items from `top` on, and returns how many of them fit whole.
    pub fn add_file(&mut self, diff: &mut FileDiff, top: usize, current_hunk: Option<usize>) -> usize {
        for at in top..diff.items.len() {
            let hunk = diff.headers.partition_point(|&header| header <= at).saturating_sub(1);
            let lines = diff.separable(hunk);
            let covers =
                |part: &Dropped| part.path == diff.change.path() && (part.lines.is_none() || part.lines == lines);
            let look = rows::Look {
                theme: self.form.theme,
                side_by_side: self.form.side_by_side,
                width: self.area.width.into(),
                left: self.left,
                is_current: current_hunk == Some(hunk),
                is_dropped: self.dropped.iter().any(covers),
            };
            let item = diff.items[at];
            if !diff.is_loading() && !matches!(item, Item::Same { .. } | Item::Header(_)) {
                self.first_change.get_or_insert(self.rows.len());
            }
            self.rows.extend(rows::draw(diff, item, &look));
            if self.overflows() {
                return at - top;
            }
        }
        diff.items.len().saturating_sub(top)
    }

    /// `more` stands in the last row if not all fits. Returns whether a changed line is in view.
    pub fn draw(mut self, buffer: &mut Buffer, more: &str) -> bool {
        let mut shown = usize::from(self.area.height);
        if self.overflows() && shown > 3 {
            shown -= 1;
            self.rows[shown] = paint::clip(&[span(more, theme::WARNING)], self.area.width.into());
        }
        paint::draw_rows(buffer, self.area, &self.rows);
        self.first_change.is_some_and(|row| row < shown)
    }
}
