//! A run of numbered lines that fits in one result.

use std::fmt::Write;
use std::ops::Range;

use crate::protocol::{Outcome, Status};
use crate::text::{self, lines};

/// The most that a read, a listing or a search returns.
pub const MOST_READ_CHARS: usize = 48_000;
pub const MOST_LINE_CHARS: usize = 8000;
pub const USUAL_LINES: usize = 2000;

#[derive(Default)]
pub struct Window {
    /// From 1.
    first: usize,
    limit: usize,
    text: String,
    shown: usize,
    cut_lines: usize,
    has_more: bool,
}

impl Window {
    pub fn new(first: usize, limit: usize) -> Self {
        Self { first: first.max(1), limit, ..Self::default() }
    }

    /// How many lines come before it.
    pub fn skipped(&self) -> usize {
        self.first - 1
    }

    /// The lines that it shows whole, counted from 0.
    pub fn seen(&self) -> Range<usize> {
        if self.cut_lines == 0 { self.skipped()..self.skipped() + self.shown } else { 0..0 }
    }

    /// Returns whether the line still had room.
    pub fn add(&mut self, line: &str) -> bool {
        let (body, _) = lines::part(line);
        let clipped = text::clip(body, MOST_LINE_CHARS);
        self.has_more =
            self.shown >= self.limit || (self.shown > 0 && self.text.len() + clipped.len() > MOST_READ_CHARS);
        if !self.has_more {
            self.cut_lines += usize::from(clipped != body);
            let _ = writeln!(self.text, "{}\t{clipped}", self.first + self.shown);
            self.shown += 1;
        }
        !self.has_more
    }

    /// Takes its part of all the lines that there are.
    pub fn fill(&mut self, all: &[&str]) {
        for line in all.iter().skip(self.skipped()) {
            if !self.add(line) {
                break;
            }
        }
    }

    /// Its part of a text that is held whole.
    pub fn over(mut self, all: &[&str]) -> Outcome {
        self.fill(all);
        if all.is_empty() { Outcome::output("") } else { self.finish(&text::count(all.len(), "line")) }
    }

    /// `extent` says how much there is in all.
    pub fn finish(self, extent: &str) -> Outcome {
        let Self { first, shown, cut_lines, has_more, .. } = self;
        if shown == 0 {
            return Outcome::noted(Status::Failed, format!("`offset` {first} is past the end: it has {extent}."));
        }
        let mut outcome = Outcome::output(self.text);
        if cut_lines > 0 {
            let cut = text::count(cut_lines, "line");
            let note = format!("{cut} cut at {MOST_LINE_CHARS} characters; a command such as cut can show the rest.");
            outcome = outcome.cut_short(note);
        }
        if has_more {
            let next = first + shown;
            let last = next - 1;
            outcome = outcome
                .cut_short(format!("Lines {first}-{last} of {extent}. For more, call again with offset {next}."));
        }
        outcome
    }
}
