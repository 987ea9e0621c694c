//! The files that fill the pane under the selected one, where a diff is read in one scroll.

use super::file::FileDiff;
use super::moves::Moves;
use crate::protocol::Diff;
use crate::ui::paint::{self, Row, span};
use crate::ui::theme;

/// Those that were last in view, so that they are not compared again for every frame.
#[derive(Default)]
pub struct Following {
    files: Vec<FileDiff>,
}

impl Following {
    /// `position` counts from the file after the selected one, and is asked for in order.
    pub fn open(&mut self, position: usize, change: &Diff, moves: &Moves) -> &mut FileDiff {
        match self.files.iter().skip(position).position(|file| file.change == *change) {
            Some(distance) => drop(self.files.drain(position..position + distance)),
            None => self.files.insert(position, FileDiff::new_or_moved(change, moves.other_end(change.path()))),
        }
        self.files[position].catch_up();
        &mut self.files[position]
    }

    pub fn is_loading(&self) -> bool {
        self.files.iter().any(FileDiff::is_loading)
    }

    pub fn keep_first(&mut self, count: usize) {
        self.files.truncate(count);
    }
}

/// The row above a file's hunks.
pub fn heading(change: &Diff, width: usize) -> Row {
    let label = [
        span(format!("{} ", change.status().letter()), theme::of_change(change.status()).patch(theme::BOLD)),
        span(format!("{} ", change.name()), theme::BOLD),
    ];
    let mut row = paint::clip(&label, width);
    row.push_span(span("═".repeat(width.saturating_sub(row.width())), theme::DIM));
    row
}
