//! One frame of a diff's lines: from the reader's position on, file after file, until the area is full.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::{Rect, Size};

use super::comments::Comments;
use super::file::Item;
use super::files::Files;
use super::notes::Notes;
use super::position::{Aim, Position};
use super::{headings, rows};
use crate::change::LineSet;
use crate::text;
use crate::ui::highlight::Allowance;
use crate::ui::paint::{self, Row, span};
use crate::ui::theme;

/// In a lower view, the pane's title has to do for naming the file.
const LEAST_ROWS_FOR_HEADING: usize = 10;
const LEAST_ROWS_FOR_HEADING_AMONG_SEVERAL: usize = 6;
/// A lower view spends no row on saying that there is more.
const LEAST_ROWS_FOR_MORE: usize = 4;
const MOST_SHORT_ITEMS: usize = 20;

pub struct Page<'a> {
    pub files: &'a mut Files,
    pub position: &'a mut Position,
    pub notes: &'a mut Notes,
    pub comments: &'a Comments,
    /// The changed lines among those that are picked.
    pub picked: LineSet,
    /// Characters skipped at the start of every line.
    pub left: usize,
    pub width: usize,
}

/// What a frame has shown.
#[derive(Clone, Copy, Default)]
pub struct Shown {
    pub has_change: bool,
    pub has_end: bool,
    /// Some lines are still without their syntax colours.
    pub lacks_colours: bool,
    pub items: usize,
}

/// Headings are made last, because they say what has been seen, this frame included.
enum Slot {
    Row(Row),
    FileHeading(usize),
    HunkHeader { file: usize, hunk: usize },
}

struct Placed {
    file: usize,
    item: usize,
    rows: Range<usize>,
}

impl Page<'_> {
    fn slots(&mut self, file: usize, at: usize, colouring: &Allowance) -> Vec<Slot> {
        let form = self.files.form;
        let diff = self.files.open(file);
        let item = diff.items[at];
        if let Item::Header(hunk) = item {
            return vec![Slot::HunkHeader { file, hunk }];
        }
        let pick = self.position.pick.filter(|_| file == self.position.file);
        let look = rows::Look {
            form,
            width: self.width,
            left: self.left,
            dropped: self.notes.drops.of(diff.change.path()),
            is_picked: pick.is_some_and(|pick| pick.items().contains(&at)),
            picked: pick.map(|_| &self.picked),
            colouring,
        };
        let mut drawn = rows::draw(diff, item, &look);
        drawn.extend(self.comments.under(diff, item).flat_map(|comment| rows::comment(comment, self.width)));
        drawn.into_iter().map(Slot::Row).collect()
    }

    fn height_of(&mut self, item: usize) -> usize {
        self.slots(self.position.file, item, &Allowance::none()).len()
    }

    /// The rows that show all of it, where that is one short diff.
    pub fn short_height(&mut self) -> Option<usize> {
        let items = self.files.open(self.position.file).items.len();
        if self.files.list().len() > 1 || items > MOST_SHORT_ITEMS {
            return None;
        }
        let rows: usize = (0..items).map(|item| self.height_of(item)).sum();
        Some(rows + usize::from(rows >= LEAST_ROWS_FOR_HEADING))
    }

    /// The highest item, from `highest` on, with which at the top `item` still fits in so many rows.
    fn top_to_show(&mut self, item: usize, highest: usize, rows: usize) -> usize {
        let mut top = item;
        let mut used = self.height_of(item);
        while top > highest {
            used += self.height_of(top - 1);
            if used > rows {
                break;
            }
            top -= 1;
        }
        top
    }

    fn meet_aim(&mut self, height: usize) {
        let Position { file, hunk, top, aim, pick, .. } = *self.position;
        let room = height - usize::from(height >= LEAST_ROWS_FOR_MORE);
        let diff = self.files.open(file);
        let start = diff.start_of(hunk);
        let last = diff.items.len().saturating_sub(1);
        let first_run = diff.first_run_of(hunk);
        let is_last_file = file + 1 == self.files.list().len();
        self.position.top = match (aim, pick, first_run) {
            (Aim::Free, ..) | (Aim::Cursor, None, _) => top.min(last),
            (Aim::Cursor, Some(pick), _) => self.top_to_show(pick.cursor, top.min(pick.cursor), room),
            (Aim::End, ..) => self.top_to_show(last, 0, height),
            // No row goes to saying that there is more.
            (Aim::Hunk, ..)
                if is_last_file && last - start < height && self.top_to_show(last, start, height) == start =>
            {
                start
            }
            // In a low pane, or with much context, the change matters more than the lines above it.
            (Aim::Hunk, _, Some(run)) => {
                let wanted = if run.len() < room { run.len() } else { (room / 2).max(1) };
                self.top_to_show(run.start + wanted - 1, start, room).min(run.start)
            }
            (Aim::Hunk, _, None) => start,
        };
    }

    fn gather(&mut self, height: usize, colouring: &Allowance) -> (Vec<Slot>, Vec<Placed>) {
        let mut slots = Vec::new();
        let mut placed = Vec::new();
        for file in self.position.file..self.files.list().len() {
            let mut first = self.position.top;
            if file != self.position.file {
                slots.push(Slot::FileHeading(file));
                first = 0;
            }
            for item in first..self.files.open(file).items.len() {
                if slots.len() > height {
                    break;
                }
                let start = slots.len();
                slots.extend(self.slots(file, item, colouring));
                placed.push(Placed { file, item, rows: start..slots.len() });
            }
            if slots.len() > height {
                break;
            }
        }
        (slots, placed)
    }

    fn has_heading(&self, view: Size) -> bool {
        let is_alone = self.files.list().len() == 1;
        let least = if is_alone { LEAST_ROWS_FOR_HEADING } else { LEAST_ROWS_FOR_HEADING_AMONG_SEVERAL };
        usize::from(view.height) >= least
    }

    /// Brings the position to where a view of this size shows what it aims at.
    pub fn place(&mut self, view: Size) {
        if self.position.placed_for.replace(view) != Some(view) {
            self.meet_aim(usize::from(view.height) - usize::from(self.has_heading(view)));
        }
    }

    /// With `is_read`, what it shows counts as seen.
    pub fn draw(mut self, buffer: &mut Buffer, area: Rect, is_read: bool, colouring: &Allowance) -> Shown {
        let has_heading = self.has_heading(area.as_size());
        let height = usize::from(area.height) - usize::from(has_heading);
        self.place(area.as_size());

        let (slots, mut placed) = self.gather(height, colouring);
        let has_end = slots.len() <= height;
        let has_more_row = !has_end && height >= LEAST_ROWS_FOR_MORE;
        let room = height - usize::from(has_more_row);
        placed.retain(|each| each.rows.start < room);
        let mut shown =
            Shown { has_change: false, has_end, lacks_colours: colouring.fell_short(), items: placed.len() };
        for Placed { file, item, rows } in &placed {
            let diff = self.files.open(*file);
            if diff.shows_change(*item) {
                shown.has_change = true;
                if is_read && rows.end <= room {
                    self.notes.seen.mark(diff, diff.items[*item]);
                }
            }
        }

        let mut rows = Vec::from_iter(has_heading.then(|| self.sticky_heading()));
        rows.extend(slots.into_iter().take(room).map(|slot| self.finish(slot)));
        if let Some(last) = placed.last() {
            let next = last.item + usize::from(last.rows.end <= room);
            rows.extend(has_more_row.then(|| self.more(last.file, next)));
            self.files.open(last.file).colour_ahead(next..next + height, colouring);
            self.files.close_outside(self.position.file.saturating_sub(1)..=last.file + 1);
        }
        paint::draw_rows(buffer, area, &rows);
        shown
    }

    fn sticky_heading(&mut self) -> Row {
        let top = self.position.top;
        let diff = self.files.open(self.position.file);
        let within = diff.items[top].is_line().then(|| diff.enclosing(diff.hunk_at(top))).flatten();
        headings::file(diff, within, self.notes, self.width)
    }

    fn finish(&mut self, slot: Slot) -> Row {
        match slot {
            Slot::Row(row) => row,
            Slot::FileHeading(file) => headings::file(self.files.open(file), None, self.notes, self.width),
            Slot::HunkHeader { file, hunk } => {
                let is_current = file == self.position.file && hunk == self.position.hunk;
                headings::hunk(self.files.open(file), hunk, is_current, self.notes, self.width)
            }
        }
    }

    /// `next` is the file's first item that is not wholly in view.
    fn more(&mut self, file: usize, next: usize) -> Row {
        let files = self.files.list().len() - file - 1;
        let words = match (self.files.open(file).items.len() - next, files) {
            (items, 0) => format!("↓ {items} more"),
            (0, _) => format!("↓ {}", text::count(files, "further file")),
            (items, _) => format!("↓ {items} more, and {}", text::count(files, "further file")),
        };
        paint::clip(&[span(words, theme::WARNING)], self.width)
    }
}
