//! The conversation pane. Only the entries in view are ever laid out.

use std::collections::HashMap;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::markdown::Markdown;
use super::paint::{self, Row, span};
use super::{calls, theme};
use crate::protocol::{CallId, CallView, TaskId, Tone};
use crate::text;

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
}

impl Entry {
    fn rows(&mut self, width: usize) -> &[Row] {
        let is_stale = self.made_for.replace((width, self.text.len())) != Some((width, self.text.len()));
        match &mut self.voice {
            Voice::Model(markdown) => {
                markdown.update(&self.text, width);
                return &markdown.rows;
            }
            _ if !is_stale => {}
            Voice::User(_) => self.rows = paint::hang(span("› ", theme::KEY), &self.text, theme::BOLD, width),
            Voice::Harness(tone) => {
                let style = theme::of_tone(*tone);
                self.rows = paint::hang(span(format!("{} ", tone.symbol()), style), &self.text, style, width);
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
        self.entries.push(Entry { voice, text, rows: Vec::new(), made_for: None });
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
                self.push(Voice::Call(spans), String::new());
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
        self.gap(at) + self.entries[at].rows(self.size.0).len()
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
        self.anchor = (!to_end).then_some((0, 0));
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
            let rows = self.entries[at].rows(self.size.0);
            paint::draw_rows(buffer, rest, std::iter::repeat_n(&blank, gap).chain(rows).skip(skipped));
            let used = (gap + rows.len()).saturating_sub(std::mem::take(&mut skipped)).min(rest.height.into()) as u16;
            (rest.y, rest.height) = (rest.y + used, rest.height - used);
        }
    }
}
