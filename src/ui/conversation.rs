//! The conversation pane. Only the entries in view are ever laid out.

use std::collections::HashMap;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::markdown::{self, Markdown};
use super::paint::{self, Row, span};
use super::{calls, theme};
use crate::protocol::{CallId, CallView, TaskId, Tone};
use crate::text;

/// Of a message with more rows, such as one with a paste in it, only the two ends are shown.
const MOST_UNFOLDED_ROWS: usize = 24;
const ROWS_AT_EACH_END: usize = 5;

enum Voice {
    User(Option<TaskId>),
    Model(Box<Markdown>),
    Reasoning,
    Harness(Tone),
    Call(paint::Spans),
}

struct Entry {
    voice: Voice,
    text: String,
    /// The rows, and the width and length of text that they were made for.
    rows: Vec<Row>,
    made_for: Option<(usize, usize)>,
    /// A search has found something in it, so nothing of it is folded away.
    is_found: bool,
}

/// An entry, and a row within it.
type Position = (usize, usize);

#[derive(Default)]
pub struct Conversation {
    entries: Vec<Entry>,
    calls: HashMap<CallId, usize>,
    /// Where the reply that is streaming began.
    reply_start: usize,
    /// The top row while the user has scrolled up; otherwise the view follows the end.
    anchor: Option<Position>,
    /// As last drawn.
    size: (usize, usize),
    /// The message that the keys act on, and how many of its code blocks have been copied.
    selected: Option<(usize, usize)>,
    /// In lower case.
    sought: String,
    found: Option<Position>,
    is_unfolded: bool,
}

impl Entry {
    fn rows(&mut self, width: usize, is_unfolded: bool) -> &[Row] {
        let is_unfolded = is_unfolded || self.is_found;
        let is_stale = self.made_for.replace((width, self.text.len())) != Some((width, self.text.len()));
        match &mut self.voice {
            Voice::Model(markdown) => {
                markdown.update(&self.text, width);
                return &markdown.rows;
            }
            _ if !is_stale => {}
            Voice::User(_) => {
                self.rows = paint::hang(span("› ", theme::KEY), &self.text, theme::BOLD, width);
                if !is_unfolded && self.rows.len() > MOST_UNFOLDED_ROWS {
                    let middle = ROWS_AT_EACH_END..self.rows.len() - ROWS_AT_EACH_END;
                    let fold = paint::clip(&[span(format!("▸ {} more rows", middle.len()), theme::DIM)], width);
                    self.rows.splice(middle, [fold]);
                }
            }
            Voice::Harness(tone) => {
                let style = theme::of_tone(*tone);
                self.rows = paint::hang(span(format!("{} ", tone.symbol()), style), &self.text, style, width);
            }
            Voice::Reasoning if is_unfolded => {
                self.rows = paint::hang(span("▾ ", theme::DIM), self.text.trim(), theme::DIM, width)
            }
            Voice::Reasoning => {
                let words = text::count(self.text.split_whitespace().count(), "word");
                self.rows = vec![paint::clip(&[span(format!("▸ reasoning, {words}"), theme::DIM)], width)];
            }
            Voice::Call(spans) => self.rows = vec![paint::clip(spans, width)],
        }
        &self.rows
    }
}

impl Conversation {
    fn push(&mut self, voice: Voice, text: String) {
        self.entries.push(Entry { voice, text, rows: Vec::new(), made_for: None, is_found: false });
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn user(&mut self, task: Option<TaskId>, text: String) {
        self.push(Voice::User(task), text);
    }

    pub fn note(&mut self, tone: Tone, text: impl Into<String>) {
        self.push(Voice::Harness(tone), text.into());
    }

    pub fn start_reply(&mut self) {
        self.reply_start = self.entries.len();
    }

    pub fn stream(&mut self, is_reasoning: bool, more: &str) {
        let is_same_voice = |entry: &&mut Entry| match entry.voice {
            Voice::Model(_) => !is_reasoning,
            Voice::Reasoning => is_reasoning,
            _ => false,
        };
        match self.entries.iter_mut().skip(self.reply_start).rfind(is_same_voice) {
            Some(entry) => entry.text.push_str(more),
            None if more.trim().is_empty() => {}
            None => self.push(if is_reasoning { Voice::Reasoning } else { Voice::Model(Box::default()) }, more.into()),
        }
    }

    pub fn discard_reply(&mut self) {
        let start = self.reply_start.min(self.entries.len());
        self.entries
            .extract_if(start.., |entry| matches!(entry.voice, Voice::Model(_) | Voice::Reasoning))
            .for_each(drop);
    }

    pub fn call(&mut self, view: &CallView) {
        let mut spans = calls::label(view);
        spans.iter_mut().skip(1).for_each(|each| each.style = theme::DIM);
        match self.calls.get(&view.id).and_then(|&at| self.entries.get_mut(at)) {
            Some(entry) => (entry.voice, entry.made_for) = (Voice::Call(spans), None),
            None => {
                self.calls.insert(view.id.clone(), self.entries.len());
                self.push(Voice::Call(spans), format!("{} {}", view.tool, text::clip(&view.summary, 200)));
            }
        }
    }

    pub fn tasks(&self) -> impl DoubleEndedIterator<Item = (TaskId, &str)> {
        self.entries.iter().filter_map(|entry| {
            if let Voice::User(Some(task)) = entry.voice { Some((task, &*entry.text)) } else { None }
        })
    }

    /// Removes a task and all after it, and returns its text.
    pub fn rewind(&mut self, task: TaskId) -> Option<String> {
        let at =
            self.entries.iter().position(|entry| matches!(entry.voice, Voice::User(Some(each)) if each == task))?;
        self.calls.retain(|_, place| *place < at);
        self.anchor = None;
        self.entries.drain(at..).next().map(|entry| entry.text)
    }

    /// A blank row sets an entry off, except within a run of calls or of notes.
    fn gap(&self, at: usize) -> usize {
        let Some([earlier, entry]) = at.checked_sub(1).and_then(|before| self.entries.get(before..=at)) else {
            return 0;
        };
        usize::from(!matches!(
            (&earlier.voice, &entry.voice),
            (Voice::Call(_) | Voice::Model(_) | Voice::Reasoning, Voice::Call(_))
                | (Voice::Harness(_), Voice::Harness(_))
        ))
    }

    fn height(&mut self, at: usize) -> usize {
        self.gap(at) + self.entries[at].rows(self.size.0, self.is_unfolded).len()
    }

    fn above(&mut self, (mut at, mut row): Position, mut rows: usize) -> Position {
        while rows > row && at > 0 {
            rows -= row;
            at -= 1;
            row = self.height(at);
        }
        (at, row.saturating_sub(rows))
    }

    fn last_page(&mut self) -> Position {
        self.above((self.entries.len(), 0), self.size.1)
    }

    pub fn scroll(&mut self, rows: isize) {
        let last_page = self.last_page();
        let (mut at, mut row) = self.anchor.unwrap_or(last_page).min(last_page);
        if rows < 0 {
            (at, row) = self.above((at, row), rows.unsigned_abs());
        } else {
            row += rows.unsigned_abs();
            while at < last_page.0 && row >= self.height(at) {
                row -= self.height(at);
                at += 1;
            }
        }
        self.anchor = Some((at, row)).filter(|&position| position < last_page);
    }

    pub fn jump(&mut self, to_end: bool) {
        (self.anchor, self.selected) = ((!to_end).then_some((0, 0)), None);
        self.sought.clear();
    }

    pub fn toggle_folds(&mut self) {
        self.is_unfolded = !self.is_unfolded;
        self.entries.iter_mut().for_each(|entry| (entry.made_for, entry.is_found) = (None, false));
    }

    fn is_message(&self, at: usize) -> bool {
        matches!(self.entries[at].voice, Voice::User(_) | Voice::Model(_))
    }

    pub fn step_message(&mut self, is_down: bool) {
        let from = self.selected.map_or(self.entries.len(), |(at, _)| at.min(self.entries.len()));
        let next = if is_down {
            (from + 1..self.entries.len()).find(|&at| self.is_message(at))
        } else {
            (0..from).rfind(|&at| self.is_message(at))
        };
        next.into_iter().for_each(|at| (self.selected, self.anchor) = (Some((at, 0)), Some((at, 0))));
    }

    /// The selected message or else the newest answer, as it was written; or its next code block.
    pub fn copy(&mut self, only_code: bool) -> Option<String> {
        let newest = || Some((self.entries.iter().rposition(|entry| matches!(entry.voice, Voice::Model(_)))?, 0));
        let (at, copied) = self.selected.or_else(newest)?;
        let text = &self.entries.get(at)?.text;
        if !only_code {
            return Some(text.trim().into());
        }
        let mut blocks = markdown::code_blocks(text);
        self.selected = Some((at, copied + 1));
        Some(blocks.swap_remove(copied.checked_rem(blocks.len())?))
    }

    /// Goes to the next match of `text`, or of the last search, and returns whether there was one.
    pub fn find(&mut self, text: Option<&str>, is_down: bool) -> bool {
        if let Some(text) = text {
            (self.sought, self.found) = (text.to_lowercase(), None);
        }
        let from = self.found.filter(|found| found.0 < self.entries.len()).unwrap_or((self.entries.len(), 0));
        let mut entries: Box<dyn Iterator<Item = usize>> = if is_down {
            Box::new(from.0..self.entries.len())
        } else {
            Box::new((0..self.entries.len().min(from.0 + 1)).rev())
        };
        let Some(found) = entries.find_map(|at| {
            let mut places = self.matching_rows(at).into_iter().map(|row| (at, row));
            if is_down { places.find(|&place| place > from) } else { places.rfind(|&place| place < from) }
        }) else {
            return false;
        };
        (self.found, self.selected, self.anchor) =
            (Some(found), Some((found.0, 0)), Some(self.above(found, self.size.1 / 3)));
        true
    }

    pub fn is_searching(&self) -> bool {
        !self.sought.is_empty()
    }

    /// A match that wraps over two rows counts for the entry's first.
    fn matching_rows(&mut self, at: usize) -> Vec<usize> {
        if !self.is_searching() || !self.entries[at].text.to_lowercase().contains(&self.sought) {
            return Vec::new();
        }
        (self.entries[at].made_for, self.entries[at].is_found) = (None, true);
        let rows = self.entries[at].rows(self.size.0, self.is_unfolded);
        let matching: Vec<_> =
            (0..rows.len()).filter(|&row| rows[row].to_string().to_lowercase().contains(&self.sought)).collect();
        if matching.is_empty() { vec![0] } else { matching }
    }

    pub fn is_scrolled(&self) -> bool {
        self.anchor.is_some()
    }

    pub fn draw(&mut self, buffer: &mut Buffer, area: Rect) {
        self.size = (area.width.into(), area.height.into());
        let last_page = self.last_page();
        self.anchor = self.anchor.filter(|&anchor| anchor < last_page);
        let ((first, mut skipped), mut rest, blank) = (self.anchor.unwrap_or(last_page), area, Row::default());
        for at in first..self.entries.len() {
            if rest.is_empty() {
                break;
            }
            let gap = self.gap(at);
            let rows = self.entries[at].rows(self.size.0, self.is_unfolded);
            paint::draw_rows(buffer, rest, std::iter::repeat_n(&blank, gap).chain(rows).skip(skipped));
            let lead = gap.saturating_sub(skipped) as u16;
            let used = (gap + rows.len()).saturating_sub(std::mem::take(&mut skipped)).min(rest.height.into()) as u16;
            if self.selected.is_some_and(|(selected, _)| selected == at) {
                let margin = Rect::new(rest.x.saturating_sub(1), rest.y + lead, 1, used.saturating_sub(lead));
                paint::draw_rows(buffer, margin, std::iter::repeat(&span("▌", theme::ACCENT).into()));
            }
            (rest.y, rest.height) = (rest.y + used, rest.height - used);
        }
        paint::light_up(buffer, area, &self.sought);
    }
}
