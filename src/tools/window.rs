//! A run of numbered lines that fits in one result.

use std::fmt::Write;

use super::MOST_READ_CHARS;
use crate::protocol::{Outcome, Status};
use crate::text::{self, lines};

pub const MOST_LINE_CHARS: usize = 8000;

#[derive(Default)]
pub struct Window {
    pub first: usize,
    pub limit: usize,
    text: String,
    pub shown: usize,
    pub cut_lines: usize,
}

impl Window {
    pub fn new(first: usize, limit: usize) -> Self {
        Self { first, limit, ..Self::default() }
    }

    /// Returns whether the line still had room.
    pub fn add(&mut self, line: &str) -> bool {
        let clipped = text::clip(lines::part(line).0, MOST_LINE_CHARS);
        if self.shown >= self.limit || (self.shown > 0 && self.text.len() + clipped.len() > MOST_READ_CHARS) {
            return false;
        }
        self.cut_lines += usize::from(clipped != lines::part(line).0);
        let _ = writeln!(self.text, "{}\t{clipped}", self.first + self.shown);
        self.shown += 1;
        true
    }

    pub fn finish(self, has_more: bool, extent: &str) -> Outcome {
        if self.shown == 0 {
            return Outcome::noted(
                Status::Failed,
                format!("`offset` {} is past the end: it has {extent}.", self.first),
            );
        }
        let (next, mut outcome) = (self.first + self.shown, Outcome::output(self.text));
        if self.cut_lines > 0 {
            let cut = text::count(self.cut_lines, "line");
            outcome = outcome
                .note(format!("{cut} cut at {MOST_LINE_CHARS} characters; a command such as cut can show the rest."));
        }
        if has_more {
            outcome = outcome.note(format!(
                "Lines {}-{} of {extent}. For more, call again with offset {next}.",
                self.first,
                next - 1
            ));
        }
        outcome
    }
}
