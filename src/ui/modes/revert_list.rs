//! What a rewind or a wide revert would do to each path, for the user to tick and confirm.

use std::collections::HashMap;
use std::time::Instant;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Flex, Layout, Rect};
use ratatui::widgets::{Clear, Widget};

use super::context::{Context, Reaction};
use super::ticks::{Entry, Ticks};
use crate::change::Status;
use crate::protocol::{Extent, PlannedRevert, Scope, WideRevert};
use crate::text;
use crate::ui::approval::{self, QUIET};
use crate::ui::keymap::{self, Action, Place};
use crate::ui::paint::{self, PaneFrame, Row, Spans, span};
use crate::ui::theme;

const MOST_COLUMNS: u16 = 96;
/// The two borders, the totals and the blank row under them.
const ROWS_AROUND_ENTRIES: u16 = 4;

pub struct RevertList {
    revert: WideRevert,
    ticks: Ticks,
    selected: usize,
    top: usize,
    /// How many entries the last frame had room for.
    page: usize,
    /// When the keys that tick and confirm go live. `None` until the list can be read.
    live_at: Option<Instant>,
    /// By entry. Counting reads the file, so it is done only for those that come on screen, and once.
    line_counts: HashMap<usize, String>,
}

impl RevertList {
    pub fn new(revert: WideRevert, plan: Vec<PlannedRevert>) -> Self {
        let ticks = Ticks::new(plan);
        Self { revert, ticks, selected: 0, top: 0, page: 1, live_at: None, line_counts: HashMap::new() }
    }

    pub fn key(&mut self, key: KeyEvent, context: &mut Context) -> Reaction {
        if key.code == KeyCode::Esc {
            return Reaction::Close;
        }
        let is_live = self.is_live(context.now);
        match context.keymap.find(&[Place::RevertList, Place::Anywhere, Place::Panes], key) {
            Some(Action::Stop | Action::Interrupt) => return Reaction::Close,
            Some(Action::Suspend) => return Reaction::Act(Action::Suspend),
            Some(Action::Down) => self.step(1),
            Some(Action::Up) => self.step(-1),
            Some(Action::PageDown) => self.step(self.page as isize),
            Some(Action::PageUp) => self.step(-(self.page as isize)),
            Some(Action::Top) => self.step(isize::MIN),
            Some(Action::Bottom) => self.step(isize::MAX),
            Some(Action::Tick) if is_live => self.ticks.toggle(self.selected),
            Some(Action::TickAll) if is_live => self.ticks.toggle_all(),
            Some(Action::RevertTicked) if is_live => {
                self.confirm(context);
                return Reaction::Close;
            }
            // Keys that were typed ahead, or a sentence meant for the composer, must not end in a confirmation.
            _ if !is_live || keymap::typed(key).is_some() => self.live_at = self.live_at.map(|_| context.now + QUIET),
            _ => {}
        }
        Reaction::Taken
    }

    /// It names the paths even if all are ticked, so that a file saved while the list was open is not among them.
    fn confirm(&self, context: &Context) {
        let paths = self.ticks.ticked().map(|diff| diff.path().to_owned()).collect();
        context.outbox.send(self.revert.command(Extent::Paths(paths)));
    }

    pub fn step(&mut self, rows: isize) {
        let last = self.ticks.entries().len().saturating_sub(1);
        self.selected = self.selected.saturating_add_signed(rows).min(last);
    }

    fn is_live(&self, now: Instant) -> bool {
        self.live_at.is_some_and(|live_at| now >= live_at)
    }

    pub fn next_wake(&self, now: Instant) -> Option<Instant> {
        self.live_at.filter(|&live_at| now < live_at)
    }

    pub fn draw(&mut self, buffer: &mut Buffer, screen: Rect, context: &Context) {
        if approval::is_readable(screen) {
            self.live_at.get_or_insert(context.now + QUIET);
        } else {
            self.live_at = None;
        }
        let count = self.ticks.entries().len();
        self.page = count.min(screen.height.saturating_sub(ROWS_AROUND_ENTRIES).into()).max(1);
        let lowest_top = self.selected.min(count.saturating_sub(self.page));
        self.top = self.top.min(lowest_top).max((self.selected + 1).saturating_sub(self.page));

        let height = self.page as u16 + ROWS_AROUND_ENTRIES;
        let [area] = Layout::horizontal([Constraint::Length(MOST_COLUMNS)]).flex(Flex::Center).areas(screen);
        let [area] = Layout::vertical([Constraint::Length(height)]).flex(Flex::Center).areas(area);
        Clear.render(area, buffer);
        let detail = format!("{}/{count}", self.selected + 1);
        let frame = PaneFrame { name: &self.title(), detail, focused: true, hints: self.hints(context) };
        let inner = frame.draw(buffer, area);
        let width = usize::from(inner.width);
        let mut rows = vec![paint::clip(&self.totals(), width), Row::default()];
        for (index, entry) in self.ticks.entries().iter().enumerate().skip(self.top).take(self.page) {
            let lines = self.line_counts.entry(index).or_insert_with(|| line_counts(entry));
            let style = if index == self.selected { theme::SELECTED } else { theme::PLAIN };
            rows.push(entry_row(entry, lines, width).style(style));
        }
        paint::draw_rows(buffer, inner, &rows);
    }

    fn title(&self) -> String {
        match &self.revert {
            WideRevert::Rewind { conversation: true, .. } => "Rewind files and conversation".into(),
            WideRevert::Rewind { conversation: false, .. } => "Rewind files".into(),
            WideRevert::All(Scope::Session) => "Revert the session".into(),
            WideRevert::All(Scope::Task(task) | Scope::Since(task)) => format!("Revert task {task}"),
            WideRevert::All(Scope::Call(id)) => format!("Revert call {}", text::clip(id, 12)),
        }
    }

    fn totals(&self) -> Spans {
        let mut parts = Vec::new();
        for status in [Status::Modified, Status::Added, Status::Deleted] {
            let count = self.ticks.ticked().filter(|diff| diff.status() == status).count();
            if count > 0 {
                parts.push(format!("{} {count}", verb(status)));
            }
        }
        let left = self.ticks.entries().len() - self.ticks.ticked().count();
        if left > 0 {
            parts.push(format!("leave {left}"));
        }
        vec![span(format!("This will {}.", parts.join(", ")), theme::BOLD)]
    }

    /// The keys that are not live yet are dimmed.
    fn hints(&self, context: &Context) -> Spans {
        let mut hints = context.keymap.hints(&[Action::RevertTicked, Action::Tick, Action::TickAll], usize::MAX);
        if !self.is_live(context.now) {
            for hint in &mut hints {
                hint.style = theme::DIM;
            }
        }
        hints.extend([span("  Esc", theme::KEY), span(" cancel", theme::PLAIN)]);
        hints
    }
}

/// What taking back a change of this kind does to its path.
fn verb(status: Status) -> &'static str {
    match status {
        Status::Added => "delete",
        Status::Modified => "restore",
        Status::Deleted => "bring back",
    }
}

/// The lines that the revert adds and removes, which are those that the change removed and added.
fn line_counts(entry: &Entry) -> String {
    match entry.diff.line_counts() {
        None | Some((0, 0)) => String::new(),
        Some((added, removed)) => format!("+{removed} −{added}"),
    }
}

fn entry_row(entry: &Entry, line_counts: &str, width: usize) -> Row {
    let Entry { diff, is_advised, is_ticked } = entry;
    if !diff.is_revertible() {
        let left = [span(format!(" ✗  {:11}", "leave"), theme::DIM), span(diff.name(), theme::PLAIN)];
        return paint::spread(&left, &[span("cannot be reverted", theme::ERROR)], width);
    }
    let tick = if *is_ticked { "[x] " } else { "[ ] " };
    let verb_style = match diff.status() {
        _ if !is_ticked => theme::DIM,
        Status::Added => theme::ERROR,
        Status::Modified => theme::WARNING,
        Status::Deleted => theme::GOOD,
    };
    let left = [
        span(tick, theme::PLAIN),
        span(format!("{:11}", verb(diff.status())), verb_style),
        span(diff.name(), theme::PLAIN),
    ];
    let doubt = if *is_advised { "" } else { "may be your own save  " };
    paint::spread(&left, &[span(doubt, theme::WARNING), span(line_counts, theme::DIM)], width)
}
