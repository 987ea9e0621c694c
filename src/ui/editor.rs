//! A text box. tui-textarea holds the text, the cursor and the undo history; this draws it wrapped.

use std::ops::Range;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Span;
use tui_textarea::{CursorMove, TextArea};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::{paint, theme};
use crate::text::lines;

const PROMPT: &str = "› ";

#[derive(Default)]
pub struct Editor {
    area: TextArea<'static>,
    /// Of the text, as last drawn.
    width: usize,
    top: usize,
}

/// Part of a line that fills one row.
struct Piece {
    /// Of its line.
    number: usize,
    /// In bytes.
    range: Range<usize>,
}

fn cell_width(grapheme: &str) -> usize {
    paint::stand_in(grapheme).map_or(grapheme.width(), |text| text.width())
}

impl Editor {
    pub fn with(text: &str) -> Self {
        let mut editor = Self::default();
        editor.insert(text);
        editor
    }

    pub fn text(&self) -> String {
        self.area.lines().join("\n")
    }

    pub fn is_empty(&self) -> bool {
        self.area.is_empty()
    }

    /// `None` for more than one line.
    pub fn only_line(&self) -> Option<&str> {
        if let [line] = self.area.lines() { Some(line) } else { None }
    }

    /// One step for undo, so a draft that was replaced by accident can be had back.
    pub fn replace(&mut self, text: &str) {
        self.area.select_all();
        self.area.cut();
        self.insert(text);
    }

    pub fn insert(&mut self, text: &str) {
        self.area.insert_str(lines::to_lf(text));
    }

    /// Of its line.
    pub fn before_cursor(&self) -> &str {
        let (number, letters) = self.area.cursor();
        let line = &self.area.lines()[number];
        &line[..line.char_indices().nth(letters).map_or(line.len(), |(at, _)| at)]
    }

    /// The word that ends at the cursor.
    pub fn word(&self) -> &str {
        self.before_cursor().rsplit(' ').next().unwrap_or_default()
    }

    pub fn delete_back(&mut self, letters: usize) {
        for _ in 0..letters {
            self.area.delete_char();
        }
    }

    pub fn replace_word(&mut self, text: &str) {
        self.delete_back(self.word().chars().count());
        self.insert(text);
    }

    pub fn input(&mut self, key: KeyEvent) {
        match (key.code, key.modifiers) {
            (KeyCode::Up, _) => _ = self.move_row(false),
            (KeyCode::Down, _) => _ = self.move_row(true),
            (KeyCode::Char('u'), KeyModifiers::CONTROL) => _ = self.area.delete_line_by_head(),
            (KeyCode::Char('_' | '7'), KeyModifiers::CONTROL) => _ = self.area.undo(),
            // Shift with an arrow would select, and a selection is not drawn.
            _ => _ = self.area.input(KeyEvent { modifiers: key.modifiers - KeyModifiers::SHIFT, ..key }),
        }
    }

    fn pieces(&self, width: usize) -> Vec<Piece> {
        let mut pieces = Vec::new();
        for (number, line) in self.area.lines().iter().enumerate() {
            let mut start = 0;
            let mut used = 0;
            let mut gap = None;
            for (at, grapheme) in line.grapheme_indices(true) {
                if used + cell_width(grapheme) > width && at > start {
                    let end = gap.take().unwrap_or(at);
                    pieces.push(Piece { number, range: start..end });
                    start = end;
                    used = line[end..at].graphemes(true).map(cell_width).sum();
                }
                used += cell_width(grapheme);
                if grapheme == " " {
                    gap = Some(at + 1);
                }
            }
            pieces.push(Piece { number, range: start..line.len() });
        }
        pieces
    }

    /// The cursor's row and column.
    fn cursor(&self, pieces: &[Piece]) -> (usize, usize) {
        let number = self.area.cursor().0;
        let offset = self.before_cursor().len();
        let line = &self.area.lines()[number];
        let row = pieces.iter().rposition(|piece| piece.number == number && piece.range.start <= offset).unwrap_or(0);
        (row, line[pieces[row].range.start..offset].graphemes(true).map(cell_width).sum())
    }

    /// Returns whether there was a row to move to.
    pub fn move_row(&mut self, down: bool) -> bool {
        let pieces = self.pieces(if self.width == 0 { usize::MAX } else { self.width });
        let (row, column) = self.cursor(&pieces);
        let Some(Piece { number, range }) =
            row.checked_add_signed(if down { 1 } else { -1 }).and_then(|row| pieces.get(row))
        else {
            return false;
        };
        let line = &self.area.lines()[*number];
        let mut used = 0;
        let is_past = |(_, grapheme): &(usize, &str)| {
            used += cell_width(grapheme);
            used > column
        };
        let end = if range.end == line.len() { range.end } else { line.floor_char_boundary(range.end - 1) };
        let offset = line[range.clone()].grapheme_indices(true).find(is_past).map_or(end, |(at, _)| range.start + at);
        let [number, letters] =
            [*number, line[..offset].chars().count()].map(|each| each.try_into().unwrap_or(u16::MAX));
        self.area.move_cursor(CursorMove::Jump(number, letters));
        true
    }

    /// One column is kept free for the cursor.
    fn text_width(width: u16) -> usize {
        usize::from(width).saturating_sub(PROMPT.width() + 1).max(1)
    }

    pub fn height(&self, width: u16) -> u16 {
        self.pieces(Self::text_width(width)).len().try_into().unwrap_or(u16::MAX)
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, focused: bool, placeholder: &str) {
        if area.is_empty() {
            return;
        }
        self.width = Self::text_width(area.width);
        let pieces = self.pieces(self.width);
        let height = usize::from(area.height);
        let (row, column) = self.cursor(&pieces);
        self.top = self.top.min(pieces.len().saturating_sub(height)).clamp((row + 1).saturating_sub(height), row);
        let draw = |(at, Piece { number, range }): (usize, &Piece)| {
            let margin = match at {
                0 => PROMPT,
                _ if at == self.top => "↑ ",
                _ if at + 1 == self.top + height && at + 1 < pieces.len() => "↓ ",
                _ => "  ",
            };
            let text = if self.is_empty() {
                Span::styled(placeholder, theme::DIM)
            } else {
                Span::raw(&self.area.lines()[*number][range.clone()])
            };
            paint::clip(&[Span::styled(margin, if focused { theme::KEY } else { theme::DIM }), text], area.width.into())
        };
        let rows: Vec<_> = pieces.iter().enumerate().skip(self.top).take(height).map(draw).collect();
        paint::draw_rows(frame.buffer_mut(), area, &rows);
        if focused {
            let x = (PROMPT.width() + column).min(usize::from(area.width) - 1);
            frame.set_cursor_position((area.x + x as u16, area.y + (row - self.top) as u16));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cursor_counts_cells_and_moves_by_drawn_rows() {
        let mut editor = Editor { width: 8, ..Editor::with("one two 日本🙂") };
        assert_eq!(editor.cursor(&editor.pieces(8)), (1, 6));
        assert!(editor.move_row(false) && !editor.move_row(false));
        editor.insert("!");
        assert_eq!(editor.text(), "one tw!o 日本🙂");
    }
}
