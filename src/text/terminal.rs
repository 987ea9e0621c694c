//! Turns what a program wrote to a terminal into the text that a person would have read there.
//!
//! It is no full emulator: a long line stays whole, so that a secret in it is recognised, and what a program clears
//! away stays above.

use std::collections::BTreeMap;

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};

/// So tall that a debugger seldom stops to page.
pub const ROWS: u16 = 500;
pub const COLUMNS: u16 = 160;
/// Shifting the rest of a longer line for each key would take quadratic time.
const MOST_EDITED_CHARS: usize = 4096;

pub fn render(bytes: &[u8]) -> String {
    let mut parser = Parser::<DefaultCharAccumulator>::new();
    let mut screen = Screen::default();
    for &byte in bytes {
        parser.advance(&mut screen, byte);
    }
    screen.finish()
}

#[derive(Clone, Copy, Default)]
struct Cursor {
    row: usize,
    column: usize,
}

#[derive(Default)]
struct Screen {
    /// The lines that the cursor can no longer reach.
    history: String,
    /// Rows count from the start of the output. One that the cursor has only jumped over has no entry.
    rows: BTreeMap<usize, Vec<char>>,
    top: usize,
    cursor: Cursor,
    saved: Cursor,
}

impl Screen {
    fn line(&mut self) -> &mut Vec<char> {
        self.rows.entry(self.cursor.row).or_default()
    }

    fn scroll_to(&mut self, top: usize) {
        while let Some(first) = self.rows.first_entry().filter(|first| *first.key() < top) {
            let line: String = first.remove().into_iter().collect();
            self.history.push_str(line.trim_end_matches(' '));
            self.history.push('\n');
        }
        self.top = top;
    }

    fn start_line(&mut self) {
        self.line();
        self.cursor = Cursor { row: self.cursor.row + 1, column: 0 };
        self.scroll_to(self.top.max((self.cursor.row + 1).saturating_sub(ROWS.into())));
    }

    fn move_to(&mut self, row: usize, column: usize) {
        self.cursor.row = row.clamp(self.top, self.top + usize::from(ROWS) - 1);
        let length = self.rows.get(&self.cursor.row).map_or(0, Vec::len);
        self.cursor.column = column.min(length.max(COLUMNS.into()));
    }

    fn clear(&mut self) {
        let from_top = self.cursor.row - self.top;
        self.scroll_to(self.top + usize::from(ROWS));
        self.cursor.row = self.top + from_top;
    }

    fn edit_line(&mut self, action: u8, mode: usize) {
        let column = self.cursor.column;
        let line = self.line();
        let start = column.min(line.len());
        let end = (start + mode.max(1)).min(line.len());
        match (action, mode) {
            (b'K', 0) => line.truncate(start),
            (b'K', 2) => line.clear(),
            _ if line.len() > MOST_EDITED_CHARS => {}
            (b'K', _) => line[..end].fill(' '),
            (b'X', _) => line[start..end].fill(' '),
            (b'P', _) => drop(line.drain(start..end)),
            _ => drop(line.splice(start..start, std::iter::repeat_n(' ', mode.clamp(1, COLUMNS.into())))),
        }
    }

    /// The last line keeps its spaces and gets no line ending, as a prompt has none.
    fn finish(mut self) -> String {
        self.line();
        let Some((row, last)) = self.rows.pop_last() else { return self.history };
        self.scroll_to(row);
        self.history.extend(last);
        self.history
    }
}

impl Perform for Screen {
    fn print(&mut self, letter: char) {
        if letter == '\x7f' {
            return;
        }
        let column = self.cursor.column;
        let line = self.line();
        if line.len() <= column {
            line.resize(column + 1, ' ');
        }
        line[column] = letter;
        self.cursor.column += 1;
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\n' => self.start_line(),
            b'\r' => self.cursor.column = 0,
            b'\t' => self.print('\t'),
            b'\x08' => self.cursor.column = self.cursor.column.saturating_sub(1),
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], _ignore: bool, action: u8) {
        if !intermediates.is_empty() {
            return;
        }
        let mut numbers = params.iter().map(|param| param.first().map_or(0, |&number| usize::from(number)));
        let first = numbers.next().unwrap_or(0);
        let second = numbers.next().unwrap_or(0);
        let count = first.max(1);
        let Cursor { row, column } = self.cursor;
        match action {
            b'A' => self.move_to(row.saturating_sub(count), column),
            b'B' => self.move_to(row + count, column),
            b'C' => self.move_to(row, column + count),
            b'D' => self.move_to(row, column.saturating_sub(count)),
            b'E' => self.move_to(row + count, 0),
            b'F' => self.move_to(row.saturating_sub(count), 0),
            b'G' => self.move_to(row, count - 1),
            b'H' | b'f' => self.move_to(self.top + count - 1, second.saturating_sub(1)),
            b'd' => self.move_to(self.top + count - 1, column),
            b'J' if first == 2 => self.clear(),
            b'J' if first == 0 => {
                self.rows.split_off(&(row + 1));
                self.edit_line(b'K', 0);
            }
            b'K' | b'X' | b'P' | b'@' => self.edit_line(action, first),
            b's' => self.saved = self.cursor,
            b'u' => self.move_to(self.saved.row, self.saved.column),
            _ => {}
        }
    }

    fn esc_dispatch(&mut self, intermediates: &[u8], _ignore: bool, byte: u8) {
        match (intermediates, byte) {
            ([], b'7') => self.saved = self.cursor,
            ([], b'8') => self.move_to(self.saved.row, self.saved.column),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn it_reads_as_it_looked() {
        for (written, read) in [
            ("\x1b]0;title\x07\x1b[?2004h\x1b[1;32m>>> \x1b[0m", ">>> "),
            ("één\r\n\r\n\ttwo  \r\n", "één\n\n\ttwo\n"),
            ("10%\r50%\r\x1b[Kok\r\n", "ok\n"),
            ("prnt\x08\x08\x1b[@i\r\nab\x08 \x08c", "print\nac"),
            ("Pick\r\n> a\r\n  b\x1b[1A\x1b[G\x1b[J  a\r\n> b", "Pick\n  a\n> b"),
            ("old\r\n\x1b[2J\x1b[Hnew\x1b[3;3Hfar", "old\nnew\n  far"),
            ("\x1b(B\x1b=a\x1b7bc\x1b8\x1b[Pd\x07", "ad"),
        ] {
            assert_eq!(render(written.as_bytes()), read, "{written:?}");
        }
    }

    #[test]
    fn nothing_scrolls_away_and_no_line_is_broken() {
        let text = format!("{}\n", "word ".repeat(100).trim_end()).repeat(2000);
        assert_eq!(render(text.replace('\n', "\r\n").as_bytes()), text);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]
        #[test]
        fn no_control_character_is_left(written in "(\x1b\\[[0-9;]{0,4}[@-Z]|\x1b[78\\]]|[a\r\n\x07\x08é]){0,60}") {
            prop_assert!(!render(written.as_bytes()).contains(|letter: char| letter.is_control() && letter != '\n'));
        }
    }
}
