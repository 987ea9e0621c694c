//! Where the reader is in a diff: the file, the hunk, the first row in view, and the lines that are picked.

use std::ops::RangeInclusive;

use ratatui::layout::Size;

use super::files::Files;

/// A scroll of more rows means the start or the end, and compares none of the files on the way.
pub const MOST_SCROLLED_ROWS: usize = 10_000;

/// What has to be in view. Only a frame can tell how far that is, because lines wrap.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Aim {
    #[default]
    Hunk,
    End,
    Cursor,
    /// The user has scrolled.
    Free,
}

/// Both ends are items of the current file.
#[derive(Clone, Copy)]
pub struct Pick {
    anchor: usize,
    pub cursor: usize,
}

impl Pick {
    fn at(item: usize) -> Self {
        Self { anchor: item, cursor: item }
    }

    pub fn items(self) -> RangeInclusive<usize> {
        self.anchor.min(self.cursor)..=self.anchor.max(self.cursor)
    }
}

#[derive(Default)]
pub struct Position {
    /// The file at the top of the view, which is the one that keys act on.
    pub file: usize,
    pub hunk: usize,
    /// The first of its items that is in view.
    pub top: usize,
    pub aim: Aim,
    /// The size of the view for which `top` meets the aim.
    pub placed_for: Option<Size>,
    pub pick: Option<Pick>,
}

impl Position {
    fn aim_at(&mut self, aim: Aim) {
        self.aim = aim;
        self.placed_for = None;
    }

    /// Both are brought within bounds. Picking goes on at the hunk's first change.
    pub fn go_to(&mut self, files: &mut Files, file: usize, hunk: usize) {
        let Some(last) = files.list().len().checked_sub(1) else {
            *self = Self::default();
            return;
        };
        self.file = file.min(last);
        let diff = files.open(self.file);
        self.hunk = hunk.min(diff.hunks.len().saturating_sub(1));
        self.top = diff.start_of(self.hunk);
        self.pick = self.pick.and(diff.changes_of(self.hunk)).map(|items| Pick::at(*items.start()));
        self.aim_at(Aim::Hunk);
    }

    pub fn show_hunk(&mut self, files: &mut Files) {
        self.go_to(files, self.file, self.hunk);
    }

    fn neighbour(&self, files: &Files, step: isize) -> Option<usize> {
        self.file.checked_add_signed(step).filter(|&next| next < files.list().len())
    }

    pub fn step_file(&mut self, files: &mut Files, step: isize) {
        if let Some(next) = self.neighbour(files, step) {
            self.go_to(files, next, 0);
        }
    }

    pub fn step_hunk(&mut self, files: &mut Files, step: isize) {
        let hunks = files.open(self.file).hunks.len();
        if let Some(next) = self.hunk.checked_add_signed(step).filter(|&next| next < hunks) {
            self.go_to(files, self.file, next);
        } else if let Some(next) = self.neighbour(files, step) {
            self.go_to(files, next, if step < 0 { usize::MAX } else { 0 });
        }
    }

    /// `height` is that of the view. The current hunk stays the current one for as long as a change of it is in view.
    pub fn scroll(&mut self, files: &mut Files, rows: isize, height: usize) {
        self.pick = None;
        if rows.unsigned_abs() > MOST_SCROLLED_ROWS {
            let end = if rows < 0 { 0 } else { usize::MAX };
            self.go_to(files, end, end);
            return self.aim_at(if rows < 0 { Aim::Hunk } else { Aim::End });
        }
        let mut row = self.top as isize + rows;
        loop {
            let length = files.open(self.file).items.len() as isize;
            if let Some(next) = self.neighbour(files, 1).filter(|_| row >= length) {
                self.file = next;
                self.hunk = 0;
                row -= length;
            } else if let Some(previous) = self.neighbour(files, -1).filter(|_| row < 0) {
                self.file = previous;
                self.hunk = usize::MAX;
                row += files.open(previous).items.len() as isize;
            } else {
                break;
            }
        }
        let is_last_file = self.neighbour(files, 1).is_none();
        let diff = files.open(self.file);
        let last_hunk = diff.hunks.len().saturating_sub(1);
        let last_change = |hunk| diff.changes_of(hunk).map_or(0, |items| *items.end());
        self.top = row.max(0) as usize;
        if is_last_file {
            self.top = self.top.min(last_change(last_hunk).max(diff.items.len().saturating_sub(height.max(1))));
        }
        let at_top = diff.hunk_at(self.top);
        let first = if last_change(at_top) < self.top { (at_top + 1).min(last_hunk) } else { at_top };
        let last = diff.hunk_at(self.top + height.saturating_sub(1)).max(first);
        self.hunk = self.hunk.clamp(first, last);
        self.aim_at(Aim::Free);
    }

    /// Starts at the hunk's first change that is not above the view.
    pub fn start_picking(&mut self, files: &mut Files) {
        if let Some(items) = files.open(self.file).changes_of(self.hunk) {
            self.pick = Some(Pick::at(self.top.clamp(*items.start(), *items.end())));
            self.aim_at(Aim::Cursor);
        }
    }

    /// Moves the cursor by so many lines, within the file. With `extends`, the other end stays where it is.
    pub fn move_cursor(&mut self, files: &mut Files, lines: isize, extends: bool) {
        let Some(pick) = self.pick else { return };
        let diff = files.open(self.file);
        let is_line = |at: &usize| diff.items[*at].is_line();
        let reached = if lines < 0 {
            (0..pick.cursor).rev().filter(is_line).take(lines.unsigned_abs()).last()
        } else {
            (pick.cursor + 1..diff.items.len()).filter(is_line).take(lines.unsigned_abs()).last()
        };
        let cursor = reached.unwrap_or(pick.cursor);
        self.pick = Some(if extends { Pick { cursor, ..pick } } else { Pick::at(cursor) });
        self.hunk = diff.hunk_at(cursor);
        self.aim_at(Aim::Cursor);
    }
}
