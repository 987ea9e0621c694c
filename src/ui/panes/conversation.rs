//! The conversation pane. Only the entries in view are ever laid out.

use std::collections::HashMap;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::context::DrawContext;
use super::entries;
use super::layout::Focus;
use crate::protocol::Mode;
use crate::text;
use crate::ui::keymap::Action;
use crate::ui::markdown::{self, Markdown};
use crate::ui::paint::{self, PaneFrame, Row, span};
use crate::ui::state::{Entry, EntryId, Transcript, Voice};
use crate::ui::theme;

/// A row within an entry.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    entry: usize,
    row: usize,
}

/// The message that the keys act on.
#[derive(Clone, Copy)]
struct Selection {
    entry: usize,
    copied_blocks: usize,
}

impl Selection {
    fn of(entry: usize) -> Self {
        Self { entry, copied_blocks: 0 }
    }
}

#[derive(PartialEq)]
struct LayoutKey {
    width: usize,
    revision: u64,
    is_unfolded: bool,
}

#[derive(Default)]
struct EntryLayout {
    rows: Vec<Row>,
    made_for: Option<LayoutKey>,
    /// In place of `rows` for the model's prose, which is laid out as it grows.
    markdown: Option<Box<Markdown>>,
    /// A search has found something in the entry, so nothing of it is folded away.
    is_found: bool,
}

impl EntryLayout {
    fn rows(&mut self, entry: &Entry, width: usize, is_unfolded: bool) -> &[Row] {
        let is_unfolded = is_unfolded || self.is_found;
        let key = Some(LayoutKey { width, revision: entry.revision, is_unfolded });
        self.rows = match &entry.voice {
            Voice::Model => {
                let markdown = self.markdown.get_or_insert_default();
                markdown.update(&entry.text, width);
                return &markdown.rows;
            }
            _ if self.made_for == key => return &self.rows,
            Voice::User(_) => entries::user_rows(&entry.text, width, is_unfolded),
            Voice::Harness(tone) => {
                let style = theme::of_tone(*tone);
                paint::hang(span(format!("{} ", tone.symbol()), style), &entry.text, style, width)
            }
            Voice::Reasoning if is_unfolded => {
                paint::hang(span("▾ ", theme::DIM), entry.text.trim(), theme::DIM, width)
            }
            Voice::Reasoning => {
                let words = text::count(entry.text.split_whitespace().count(), "word");
                vec![paint::clip(&[span(format!("▸ reasoning, {words}"), theme::DIM)], width)]
            }
            Voice::Report(lines) => entries::report_rows(lines, width),
            Voice::Call(label, excerpt) => entries::call_rows(label, excerpt, width),
        };
        self.made_for = key;
        &self.rows
    }
}

/// A blank row sets an entry off, except within a run of calls or of notes.
fn gap_above(entries: &[Entry], index: usize) -> usize {
    if index == 0 {
        return 0;
    }
    match (&entries[index - 1].voice, &entries[index].voice) {
        (Voice::Call(..) | Voice::Model | Voice::Reasoning, Voice::Call(..)) => 0,
        (Voice::Harness(_), Voice::Harness(_)) => 0,
        _ => 1,
    }
}

#[derive(Default)]
pub struct ConversationPane {
    layouts: HashMap<EntryId, EntryLayout>,
    /// The top row while the user has scrolled up; otherwise the view follows the end.
    anchor: Option<Position>,
    /// As last drawn.
    width: usize,
    height: usize,
    selected: Option<Selection>,
    /// In lower case.
    sought: String,
    found: Option<Position>,
    is_unfolded: bool,
}

impl ConversationPane {
    pub fn act(&mut self, action: Action, transcript: &Transcript) {
        match action {
            Action::NextMessage => self.step_message(transcript.entries(), true),
            Action::PreviousMessage => self.step_message(transcript.entries(), false),
            Action::Unfold => {
                self.is_unfolded = !self.is_unfolded;
                for layout in self.layouts.values_mut() {
                    layout.is_found = false;
                }
            }
            _ => {}
        }
    }

    pub fn is_scrolled(&self) -> bool {
        self.anchor.is_some()
    }

    pub fn is_searching(&self) -> bool {
        !self.sought.is_empty()
    }

    pub fn follow(&mut self) {
        self.anchor = None;
    }

    /// Also ends the search and the selection.
    pub fn jump_to_end(&mut self) {
        self.anchor = None;
        self.selected = None;
        self.sought.clear();
    }

    pub fn jump_to_start(&mut self) {
        self.jump_to_end();
        self.anchor = Some(Position::default());
    }

    pub fn scroll(&mut self, transcript: &Transcript, rows: isize) {
        let entries = transcript.entries();
        let last_page = self.last_page(entries);
        let mut top = self.anchor.unwrap_or(last_page).min(last_page);
        if rows < 0 {
            top = self.above(entries, top, rows.unsigned_abs());
        } else {
            top.row += rows.unsigned_abs();
            while top.entry < last_page.entry && top.row >= self.entry_height(entries, top.entry) {
                top.row -= self.entry_height(entries, top.entry);
                top.entry += 1;
            }
        }
        self.anchor = (top < last_page).then_some(top);
    }

    fn rows(&mut self, entry: &Entry) -> &[Row] {
        self.layouts.entry(entry.id).or_default().rows(entry, self.width, self.is_unfolded)
    }

    fn entry_height(&mut self, entries: &[Entry], index: usize) -> usize {
        gap_above(entries, index) + self.rows(&entries[index]).len()
    }

    fn above(&mut self, entries: &[Entry], mut position: Position, mut rows: usize) -> Position {
        while rows > position.row && position.entry > 0 {
            rows -= position.row;
            position.entry -= 1;
            position.row = self.entry_height(entries, position.entry);
        }
        position.row = position.row.saturating_sub(rows);
        position
    }

    fn last_page(&mut self, entries: &[Entry]) -> Position {
        self.above(entries, Position { entry: entries.len(), row: 0 }, self.height)
    }

    fn step_message(&mut self, entries: &[Entry], is_down: bool) {
        let is_message = |index: &usize| matches!(entries[*index].voice, Voice::User(_) | Voice::Model);
        let from = self.selected.map_or(entries.len(), |selection| selection.entry.min(entries.len()));
        let next = if is_down { (from + 1..entries.len()).find(is_message) } else { (0..from).rfind(is_message) };
        if let Some(entry) = next {
            self.selected = Some(Selection::of(entry));
            self.anchor = Some(Position { entry, row: 0 });
        }
    }

    /// The selected message or else the newest answer, as it was written; or its next code block.
    pub fn copy(&mut self, transcript: &Transcript, only_code: bool) -> Option<String> {
        let entries = transcript.entries();
        let newest_answer = || entries.iter().rposition(|entry| matches!(entry.voice, Voice::Model));
        let selection = self.selected.or_else(|| newest_answer().map(Selection::of))?;
        let text = &entries.get(selection.entry)?.text;
        if !only_code {
            return Some(text.trim().into());
        }
        self.selected = Some(Selection { copied_blocks: selection.copied_blocks + 1, ..selection });
        let mut blocks = markdown::code_blocks(text);
        let next = selection.copied_blocks.checked_rem(blocks.len())?;
        Some(blocks.swap_remove(next))
    }

    pub fn start_search(&mut self, text: &str) {
        self.sought = text.to_lowercase();
        self.found = None;
    }

    /// Goes to the next match, and returns whether there was one.
    pub fn find_next(&mut self, transcript: &Transcript, is_down: bool) -> bool {
        let entries = transcript.entries();
        let end = Position { entry: entries.len(), row: 0 };
        let from = self.found.filter(|&found| found < end).unwrap_or(end);
        let found = if is_down {
            let mut later = from.entry..entries.len();
            later.find_map(|index| self.matches(entries, index).into_iter().find(|&place| place > from))
        } else {
            let mut earlier = (0..entries.len().min(from.entry + 1)).rev();
            earlier.find_map(|index| self.matches(entries, index).into_iter().rfind(|&place| place < from))
        };
        let Some(found) = found else { return false };
        self.found = Some(found);
        self.selected = Some(Selection::of(found.entry));
        self.anchor = Some(self.above(entries, found, self.height / 3));
        true
    }

    /// A match that wraps over two rows counts for the entry's first.
    fn matches(&mut self, entries: &[Entry], index: usize) -> Vec<Position> {
        let entry = &entries[index];
        if !self.is_searching() || !entry.text.to_lowercase().contains(&self.sought) {
            return Vec::new();
        }
        let layout = self.layouts.entry(entry.id).or_default();
        layout.is_found = true;
        let mut places = Vec::new();
        for (row, line) in layout.rows(entry, self.width, self.is_unfolded).iter().enumerate() {
            if line.to_string().to_lowercase().contains(&self.sought) {
                places.push(Position { entry: index, row });
            }
        }
        if places.is_empty() {
            places.push(Position { entry: index, row: 0 });
        }
        places
    }

    /// Draws the frame that it shares with the composer, and returns the area inside.
    pub fn draw_frame(&self, buffer: &mut Buffer, area: Rect, context: &DrawContext) -> Rect {
        use Action::*;
        let actions: &[_] = match context.focus {
            Focus::Calls | Focus::Diff => &[],
            Focus::Composer if context.session.is_busy() => &[Stop, Send, NextPane],
            Focus::Composer if context.session.options().is_some() => &[Send, NewLine, PageUp, PageDown, NextPane],
            Focus::Composer => &[Send, NewLine, NextPane, SearchHistory, EditDraft],
            Focus::Conversation if self.is_searching() => &[FindOlder, FindNewer, Find, Copy, CopyInner],
            Focus::Conversation => &[PreviousMessage, NextMessage, Copy, CopyInner, Find, FindOlder, Unfold, ZoomPane],
        };
        let frame = PaneFrame {
            name: "Conversation",
            detail: context.session.info().model_and_effort(),
            focused: matches!(context.focus, Focus::Composer | Focus::Conversation),
            hints: context.hints(actions, area),
        };
        frame.draw(buffer, area)
    }

    pub fn draw(&mut self, buffer: &mut Buffer, area: Rect, context: &DrawContext) {
        let transcript = context.session.transcript();
        if transcript.entries().is_empty() {
            let info = context.session.info();
            let promise = match info.mode {
                Mode::Draft => "The model works on a draft, and your files stay as they are until you apply it.",
                _ => "You see each change before it is made, and can take it back afterwards.",
            };
            let words =
                format!("{}\n\nDescribe a task. {promise}\n\nFor a plan first, start with /plan.", info.root.display());
            paint::draw_rows(buffer, area, &paint::hang("".into(), &words, theme::DIM, area.width.into()));
        }
        self.draw_entries(buffer, area, transcript);
    }

    pub fn draw_entries(&mut self, buffer: &mut Buffer, area: Rect, transcript: &Transcript) {
        let entries = transcript.entries();
        self.width = area.width.into();
        self.height = area.height.into();
        let last_page = self.last_page(entries);
        self.anchor = self.anchor.filter(|&anchor| anchor < last_page);
        let top = self.anchor.unwrap_or(last_page);
        let blank = Row::default();
        let mut rest = area;
        for (index, entry) in entries.iter().enumerate().skip(top.entry) {
            if rest.is_empty() {
                break;
            }
            let skipped = if index == top.entry { top.row } else { 0 };
            let gap = gap_above(entries, index);
            let rows = self.rows(entry);
            paint::draw_rows(buffer, rest, std::iter::repeat_n(&blank, gap).chain(rows).skip(skipped));
            let used = (gap + rows.len()).saturating_sub(skipped).min(rest.height.into()) as u16;
            if self.selected.is_some_and(|selection| selection.entry == index) {
                let lead = gap.saturating_sub(skipped) as u16;
                let margin = Rect::new(rest.x.saturating_sub(1), rest.y + lead, 1, used.saturating_sub(lead));
                paint::draw_rows(buffer, margin, std::iter::repeat(&span("▌", theme::ACCENT).into()));
            }
            rest.y += used;
            rest.height -= used;
        }
        paint::light_up(buffer, area, &self.sought);
    }
}
