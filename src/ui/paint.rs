//! Wrapping and clipping. All text reaches the screen through here, with its controls made visible.

use std::ops::RangeInclusive;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Widget};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::theme;
use crate::text::visible::mark;

const OPERATORS: &str = "<>&|=!:-+*";
const LONGEST_OPERATOR: usize = 4;
/// A row gives up no more than this to end on a whole part of a path.
const LONGEST_PART: usize = 20;
const UNITS: &str = "s ms µs min h B kB MB GB KiB MiB GiB file files line lines turn turns call calls token tokens";
const LONGEST_UNIT: usize = 6;

pub type Row = Line<'static>;
pub type Spans = Vec<Span<'static>>;

pub fn span(text: impl Into<String>, style: Style) -> Span<'static> {
    Span::styled(text.into(), style)
}

/// How a grapheme is drawn, if not as itself.
pub fn stand_in(grapheme: &str) -> Option<String> {
    match grapheme.as_bytes() {
        [b' '..=b'~'] => None,
        b"\t" => Some("    ".into()),
        _ if grapheme.chars().any(|letter| mark(letter).is_some()) => {
            Some(grapheme.chars().map(|letter| mark(letter).unwrap_or_else(|| letter.into())).collect())
        }
        _ => (grapheme.width() == 0).then(|| format!("◌{grapheme}")),
    }
}

struct Cell<'a> {
    text: std::borrow::Cow<'a, str>,
    style: Style,
    width: usize,
}

impl Cell<'_> {
    fn is_space(&self) -> bool {
        self.text == " "
    }

    fn is_letter(&self) -> bool {
        self.text.chars().all(char::is_alphabetic)
    }

    fn is_one_of(&self, letters: &str) -> bool {
        self.text.len() == 1 && letters.contains(&*self.text)
    }
}

/// Most text is ASCII, for which Unicode's rules are a slow way to take one byte.
fn graphemes(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let length = match rest.as_bytes() {
            [b' '..=b'~'] | [b' '..=b'~', 0..=0x7f, ..] => 1,
            _ => rest.graphemes(true).next()?.len(),
        };
        let (grapheme, after) = rest.split_at(length);
        rest = after;
        Some(grapheme)
    })
}

fn cells<'a>(spans: &'a [Span<'a>]) -> impl Iterator<Item = Cell<'a>> {
    spans.iter().flat_map(|span| {
        graphemes(&span.content).map(|grapheme| match stand_in(grapheme) {
            None if grapheme.len() == 1 => Cell { width: 1, text: grapheme.into(), style: span.style },
            None => Cell { width: grapheme.width(), text: grapheme.into(), style: span.style },
            Some(text) => {
                let style = if grapheme == "\t" { span.style } else { span.style.patch(theme::WARNING) };
                Cell { width: text.width(), text: text.into(), style }
            }
        })
    })
}

fn join(mut spans: Spans, cells: &[Cell]) -> Row {
    for cell in cells {
        match spans.last_mut() {
            Some(last) if last.style == cell.style => last.content.to_mut().push_str(&cell.text),
            _ => spans.push(span(&*cell.text, cell.style)),
        }
    }
    Line::from(spans)
}

pub fn width_of(spans: &[Span]) -> usize {
    cells(spans).map(|cell| cell.width).sum()
}

/// Wraps one logical line between words. `first` and `rest` are the margins of its rows.
pub fn wrap(spans: &[Span], width: usize, first: &[Span<'static>], rest: &[Span<'static>]) -> Vec<Row> {
    fold(spans, width, [first, rest], true)
}

/// Wraps as suits code: between words where that wastes little, and with every space kept.
pub fn wrap_exactly(spans: &[Span], width: usize, first: &[Span<'static>], rest: &[Span<'static>]) -> Vec<Row> {
    fold(spans, width, [first, rest], false)
}

fn fold(spans: &[Span], width: usize, margins: [&[Span<'static>]; 2], is_prose: bool) -> Vec<Row> {
    let room = width.saturating_sub(width_of(margins[0])).max(1);
    let cells: Vec<_> = cells(spans).collect();
    let mut rest = &cells[..];
    let mut rows = Vec::<Row>::new();
    while !rest.is_empty() || rows.is_empty() {
        let fitting = fitting(rest, room);
        let shortest = if is_prose { 1 } else { fitting.div_ceil(2) };
        let end = if fitting == rest.len() { fitting } else { best_break(rest, shortest..=fitting) };
        rows.push(join(margins[rows.len().min(1)].to_vec(), &rest[..end]));
        rest = &rest[end..];
        while is_prose && rest.first().is_some_and(Cell::is_space) {
            rest = &rest[1..];
        }
    }
    rows
}

/// How many of the cells fit in `room`; one at least, if there is any.
fn fitting(cells: &[Cell], room: usize) -> usize {
    let mut used = 0;
    let overflows = |cell: &Cell| {
        used += cell.width;
        used > room
    };
    cells.iter().position(overflows).map_or(cells.len(), |index| index.max(1))
}

/// The last place at which a new row may begin: between words, else after a slash or comma, else between the parts of
/// a name, else outside an operator.
fn best_break(cells: &[Cell], places: RangeInclusive<usize>) -> usize {
    let is_between_words = |&at: &usize| {
        let is_gap = cells[at].is_space()
            && !cells[at - 1].is_space()
            && !is_before_unit(cells, at)
            && !is_after_status(cells, at);
        // Chinese and Japanese have no spaces.
        is_gap || (cells[at].width == 2 && cells[at - 1].width == 2)
    };
    let is_after_part = |&at: &usize| cells[at - 1].is_one_of("/,") && !cells[at].is_one_of("/ ");
    let is_within_name = |&at: &usize| cells[at - 1].is_one_of(":._-") && cells[at].is_letter();
    let is_outside_operator = |&at: &usize| !cells[at - 1].is_one_of(OPERATORS) || !cells[at].is_one_of(OPERATORS);
    let last_first = || places.clone().rev();
    last_first()
        .find(is_between_words)
        .or_else(|| last_first().take(LONGEST_PART).find(is_after_part))
        .or_else(|| last_first().take(LONGEST_PART).find(is_within_name))
        .or_else(|| last_first().take(LONGEST_OPERATOR).find(is_outside_operator))
        .unwrap_or(*places.end())
}

/// Whether the space at `at` stands between a number and its unit.
fn is_before_unit(cells: &[Cell], at: usize) -> bool {
    if !cells[at - 1].is_one_of("0123456789") {
        return false;
    }
    let letters = cells[at + 1..].iter().take(LONGEST_UNIT + 1).take_while(|cell| cell.is_letter());
    let word: String = letters.map(|cell| &*cell.text).collect();
    UNITS.split(' ').any(|unit| unit == word)
}

/// Whether it stands between a file's status and its name, as in `changed: M a.py, D b.py`.
fn is_after_status(cells: &[Cell], at: usize) -> bool {
    match &cells[..at] {
        [.., mark, gap, letter] => mark.is_one_of(":,") && gap.is_space() && letter.is_one_of("AMD"),
        [letter] => letter.is_one_of("MD"),
        _ => false,
    }
}

/// Text of several lines in one style, hanging from a symbol.
pub fn hang(symbol: Span<'static>, text: &str, style: Style, width: usize) -> Vec<Row> {
    let blank = [Span::raw(" ".repeat(symbol.width()))];
    let symbol = [symbol];
    let lines = text.trim_end_matches('\n').split('\n').enumerate();
    lines
        .flat_map(|(at, line)| {
            wrap(&[Span::styled(line, style)], width, if at == 0 { &symbol } else { &blank }, &blank)
        })
        .collect()
}

/// One row of at most `width` columns, ending in an ellipsis where something is cut.
pub fn clip(spans: &[Span], width: usize) -> Row {
    let mut row = Vec::<Cell>::new();
    let mut used = 0;
    for cell in cells(spans) {
        if used + cell.width > width {
            while used >= width
                && let Some(last) = row.pop()
            {
                used -= last.width;
            }
            row.extend((width > 0).then_some(Cell { text: "…".into(), style: cell.style, width: 1 }));
            break;
        }
        used += cell.width;
        row.push(cell);
    }
    join(Vec::new(), &row)
}

/// As opposed to a web address, a pattern for `sed`, or a count such as `1/3`.
fn is_path(word: &str) -> bool {
    let is_plain = |letter: char| letter.is_alphanumeric() || "/._-~@+[]()".contains(letter);
    let mut start = word.rsplit_once('/').into_iter().flat_map(|(folders, _)| folders.chars());
    start.clone().all(is_plain) && start.any(char::is_alphabetic)
}

/// Like `clip`, but the longest path first gives up its leading folders: a file is known by the end of its name.
pub fn shorten(spans: &[Span], width: usize) -> Row {
    let excess = width_of(spans).saturating_sub(width);
    if excess == 0 {
        return clip(spans, width);
    }
    let words = spans.iter().enumerate().flat_map(|(at, span)| span.content.split(' ').map(move |word| (at, word)));
    let Some((at, path)) = words.filter(|(_, word)| is_path(word)).max_by_key(|(_, word)| word.len()) else {
        return clip(spans, width);
    };
    let slashes = || path.trim_end_matches('/').match_indices('/').map(|(slash, _)| slash).filter(|&slash| slash > 1);
    let cut = slashes().find(|&slash| path[..slash].width() > excess).or_else(|| slashes().next_back());
    let mut shorter = spans.to_vec();
    if let Some(cut) = cut {
        shorter[at].content = spans[at].content.replacen(path, &format!("…{}", &path[cut..]), 1).into();
    }
    clip(&shorter, width)
}

/// `left` and `right` at the two ends of a row; `left` gives way.
pub fn spread(left: &[Span], right: &[Span], width: usize) -> Row {
    let right = clip(right, width / 2);
    let mut row = shorten(left, width.saturating_sub(right.width() + usize::from(right.width() > 0)));
    row.push_span(" ".repeat(width.saturating_sub(row.width() + right.width())));
    row.extend(right);
    row
}

pub fn draw_rows<'a>(buffer: &mut Buffer, area: Rect, rows: impl IntoIterator<Item = &'a Row>) {
    for (place, row) in area.intersection(buffer.area).rows().zip(rows) {
        buffer.set_style(place, row.style);
        buffer.set_line(place.x, place.y, row, place.width);
    }
}

/// Marks wherever `sought`, which is in lower case, stands in a row of the area.
pub fn light_up(buffer: &mut Buffer, area: Rect, sought: &str) {
    for row in area.intersection(buffer.area).rows().filter(|_| !sought.is_empty()) {
        let mut text = String::new();
        let mut starts = Vec::new();
        let mut x = row.x;
        while x < row.right() {
            let symbol = buffer[(x, row.y)].symbol();
            starts.push((text.len(), x));
            text.push_str(&symbol.to_lowercase());
            x += symbol.width().max(1) as u16;
        }
        for (at, _) in text.match_indices(sought) {
            let cells = starts.iter().filter(|(start, _)| (at..at + sought.len()).contains(start));
            for &(_, x) in cells {
                buffer[(x, row.y)].set_style(theme::WARNING.patch(theme::SELECTED));
            }
        }
    }
}

/// Short items share a row, with `gap` between them.
pub fn flow(items: impl IntoIterator<Item = Vec<Row>>, gap: &Span<'static>, width: usize) -> Vec<Row> {
    let mut rows = Vec::<Row>::new();
    let mut is_open = false;
    for item in items {
        let is_short = item.len() == 1;
        let fits = |last: &&mut Row| is_open && is_short && last.width() + gap.width() + item[0].width() <= width;
        match rows.last_mut().filter(fits) {
            Some(last) => last.extend([gap.clone()].into_iter().chain(item.into_iter().flatten())),
            None => rows.extend(item),
        }
        is_open = is_short;
    }
    rows
}

/// A line across the area, after some words.
pub fn draw_rule(buffer: &mut Buffer, area: Rect, words: &str) {
    let width = usize::from(area.width);
    let mut row = clip(&[span(words, theme::WARNING)], width);
    row.push_span(span("─".repeat(width), theme::DIM));
    draw_rows(buffer, area, [&row]);
}

pub struct PaneFrame<'a> {
    pub name: &'a str,
    pub detail: String,
    pub focused: bool,
    /// For the bottom border.
    pub hints: Spans,
}

impl PaneFrame<'_> {
    /// Draws the frame and returns the area inside it, less a margin.
    pub fn draw(self, buffer: &mut Buffer, area: Rect) -> Rect {
        let (border, title) = if self.focused { (theme::ACCENT, theme::KEY) } else { (theme::DIM, theme::BOLD) };
        let kind =
            if self.focused { ratatui::widgets::BorderType::Thick } else { ratatui::widgets::BorderType::Rounded };
        let sides = if area.height > 1 { Borders::ALL } else { Borders::TOP };
        Block::new().borders(sides).border_type(kind).border_style(border).render(area, buffer);
        let detail = if self.detail.is_empty() { String::new() } else { format!(" · {}", self.detail) };
        if area.height > 0 {
            draw_on_border(buffer, area, area.y, &[span(self.name, title), span(detail, theme::PLAIN)]);
        }
        draw_hints(buffer, area, &self.hints);
        Rect::new(area.x + 2, area.y + 1, area.width.saturating_sub(4), area.height.saturating_sub(2))
            .intersection(area)
    }
}

/// Writes on the bottom border of the pane in `area`.
pub fn draw_hints(buffer: &mut Buffer, area: Rect, hints: &[Span]) {
    if area.height > 1 && !hints.is_empty() {
        draw_on_border(buffer, area, area.bottom() - 1, hints);
    }
}

fn draw_on_border(buffer: &mut Buffer, pane: Rect, y: u16, spans: &[Span]) {
    let mut row = shorten(spans, pane.width.saturating_sub(4).into());
    row.spans.insert(0, " ".into());
    row.push_span(" ");
    draw_rows(buffer, Rect::new(pane.x + 1, y, pane.width.saturating_sub(2), 1), [&unstyled_under(row)]);
}

/// Keeps the style of the border beneath from showing through.
fn unstyled_under(row: Row) -> Row {
    row.spans.into_iter().map(|each| Span { style: Style::reset().patch(each.style), ..each }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wrapped(text: &str, width: usize) -> Vec<String> {
        hang("› ".into(), text, theme::PLAIN, width).iter().map(Row::to_string).collect()
    }

    #[test]
    fn the_short_way_cuts_text_as_unicode_does() {
        let text = "ab e\u{301}\r\n1\u{fe0f}\u{20e3}\u{600}x🇫🇷🇩🇪🇮 👩\u{200d}💻\tz";
        assert_eq!(graphemes(text).collect::<Vec<_>>(), text.graphemes(true).collect::<Vec<_>>());
    }

    #[test]
    fn text_wraps_between_words_and_by_width() {
        assert_eq!(wrapped("one two three\nfour", 9), ["› one two", "  three", "  four"]);
        assert_eq!(wrapped("日本語です", 7), ["› 日本", "  語で", "  す"]);
    }

    #[test]
    fn a_row_never_ends_inside_an_operator_or_before_a_unit() {
        assert_eq!(wrapped("it took 2.1 s in all", 14), ["› it took", "  2.1 s in all"]);
        assert_eq!(wrapped("see src/deep/cart.py", 14), ["› see", "  src/deep/", "  cart.py"]);
        assert_eq!(wrapped("all of 3 files", 11), ["› all of", "  3 files"]);
        assert_eq!(wrapped("changed: M a.py, D b.py", 22), ["› changed: M a.py,", "  D b.py"]);
        assert_eq!(wrapped("TestCart::test_total", 18), ["› TestCart::test_", "  total"]);
        let code =
            |line: &str| -> Vec<_> { wrap_exactly(&[line.into()], 10, &[], &[]).iter().map(Row::to_string).collect() };
        assert_eq!(code("echo word >> log"), ["echo word", " >> log"]);
        assert_eq!(code("abcdefghi>>log"), ["abcdefghi", ">>log"]);
        assert_eq!(code("=============="), ["==========", "===="]);
    }

    #[test]
    fn a_path_is_shortened_from_its_start() {
        let shortened = |width| shorten(&["M ".into(), "src/shop/cart/total.py (1/3)".into()], width).to_string();
        assert_eq!(shortened(30), "M src/shop/cart/total.py (1/3)");
        assert_eq!(shortened(26), "M …/cart/total.py (1/3)");
        assert_eq!(shortened(14), "M …/total.py …");
    }

    #[test]
    fn nothing_invisible_gets_through() {
        assert_eq!(clip(&["a\x1b]\n\u{202e}\r\n".into()], 40).to_string(), "a␛]␊‹U+202E›␍␊");
        assert_eq!(clip(&["日本語".into()], 4).to_string(), "日…");
    }
}
