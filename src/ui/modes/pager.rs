//! Any amount of plain text, to scroll through and search.

use crossterm::event::{KeyCode, KeyEvent};

use crate::text;
use crate::ui::keymap;
use crate::ui::paint::{self, Row};

pub struct Pager {
    text: String,
    line_starts: Vec<usize>,
    top: usize,
    /// In lower case.
    sought: String,
    search: Search,
}

#[derive(PartialEq)]
enum Search {
    Resting,
    Typing,
    Failed,
}

impl Pager {
    pub const HINT: &str = "↑ ↓ PageUp PageDown Home End scroll  / search  n N next  Esc close";

    pub fn new(text: String) -> Self {
        let line_starts = std::iter::once(0).chain(text.trim_end().match_indices('\n').map(|(at, _)| at + 1)).collect();
        Self { text, line_starts, top: 0, sought: String::new(), search: Search::Resting }
    }

    pub fn sought(&self) -> &str {
        &self.sought
    }

    fn reset_search(&mut self, search: Search) {
        self.search = search;
        self.sought.clear();
    }

    fn lines_from(&self, line: usize) -> std::str::Lines<'_> {
        self.text[self.line_starts[line]..].lines()
    }

    pub fn scroll(&mut self, step: isize) {
        self.top = self.top.saturating_add_signed(step).min(self.line_starts.len() - 1);
    }

    /// Returns whether the key was part of a search.
    pub fn search_key(&mut self, key: KeyEvent) -> bool {
        let all = self.line_starts.len();
        let top = self.top;
        match (self.search == Search::Typing, key.code, keymap::typed(key)) {
            (true, KeyCode::Enter, _) => self.find((top..all).chain(0..top)),
            (true, KeyCode::Esc, _) => self.reset_search(Search::Resting),
            (true, KeyCode::Backspace, _) => _ = self.sought.pop(),
            (true, _, letter) => self.sought.extend(letter.into_iter().flat_map(char::to_lowercase)),
            (false, _, Some('/')) => self.reset_search(Search::Typing),
            (false, _, Some('n')) => self.find((top + 1..all).chain(0..=top)),
            (false, _, Some('N')) => self.find((top..all).chain(0..top).rev()),
            _ => return false,
        }
        true
    }

    fn find(&mut self, mut order: impl Iterator<Item = usize>) {
        let holds = |line: &str| line.to_lowercase().contains(&self.sought);
        match order.find(|&line| self.lines_from(line).next().is_some_and(holds)) {
            Some(line) => {
                self.top = line;
                self.search = Search::Resting;
            }
            None => self.search = Search::Failed,
        }
    }

    /// Keeps a page that was scrolled past the end half full. A match may be on any line, so it stays on top.
    pub fn rows(&mut self, width: usize, height: usize) -> Vec<Row> {
        if self.sought.is_empty() {
            self.top = self.top.min(self.line_starts.len().saturating_sub(height.div_ceil(2)));
        }
        let wrapped = |line| paint::wrap_exactly(&[text::clip(line, width * height).into()], width, &[], &[]);
        self.lines_from(self.top).flat_map(wrapped).chain(std::iter::repeat(Row::default())).take(height).collect()
    }

    pub fn detail(&self) -> String {
        match self.search {
            Search::Resting => format!("line {} of {}", self.top + 1, self.line_starts.len()),
            Search::Typing => format!("search: {}", self.sought),
            Search::Failed => format!("not found: {}", self.sought),
        }
    }
}
