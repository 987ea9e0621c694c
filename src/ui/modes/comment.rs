//! The box in which a comment on the diff is written, changed or removed.

use crossterm::event::KeyEvent;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::widgets::Clear;

use super::context::{Context, Reaction};
use crate::ui::diff::Spot;
use crate::ui::editor::Editor;
use crate::ui::keymap::{Action, Place};
use crate::ui::paint::{self, PaneFrame, Row, Spans, span};
use crate::ui::panes::FRAME_WIDTH;
use crate::ui::theme;

const BORDER_ROWS: u16 = 2;
const MOST_EDITOR_ROWS: u16 = 6;
const MOST_QUOTED_ROWS: usize = 4;
/// Where the diff pane is narrower or lower, the box stands at the bottom of the screen.
const LEAST_PANE_COLUMNS: u16 = 50;
const LEAST_PANE_ROWS: u16 = 6;

pub struct CommentBox {
    spot: Spot,
    editor: Editor,
}

impl CommentBox {
    /// For the hunk or the picked lines, or with `Action::EditComments` for the first comment that waits.
    pub fn open(action: Action, context: &mut Context) -> Option<Self> {
        let diff = context.panes.diff_mut();
        let (spot, remark_if_none) = match action {
            Action::EditComments => (diff.comments().spot_after(None), "no comment is waiting"),
            _ => (diff.spot(), "there is no change to comment on"),
        };
        if spot.is_none() {
            context.panes.composer().set_remark(remark_if_none);
        }
        spot.map(|spot| Self::at(spot, context))
    }

    fn at(spot: Spot, context: &Context) -> Self {
        Self { editor: Editor::with(context.panes.diff().comments().text_at(&spot)), spot }
    }

    pub fn key(&mut self, key: KeyEvent, context: &mut Context) -> Reaction {
        match context.keymap.find(&[Place::Anywhere, Place::Composer], key) {
            Some(Action::Send) => {
                self.keep(context);
                return Reaction::Close;
            }
            Some(Action::NextPane) => {
                let next = context.panes.diff().comments().spot_after(Some(&self.spot));
                self.keep(context);
                if let Some(next) = next {
                    *self = Self::at(next, context);
                }
            }
            Some(Action::Stop | Action::Interrupt) => return Reaction::Close,
            Some(Action::NewLine) => self.editor.insert("\n"),
            Some(_) => {}
            None => self.editor.input(key),
        }
        Reaction::Taken
    }

    fn keep(&self, context: &mut Context) {
        context.panes.diff_mut().comments_mut().set(&self.spot, &self.editor.text());
    }

    pub fn paste(&mut self, text: &str) {
        self.editor.insert(text);
    }

    fn hints(&self, context: &Context) -> Spans {
        let comments = context.panes.diff().comments();
        let is_kept = !comments.text_at(&self.spot).is_empty();
        let accept = if is_kept && self.editor.is_empty() { "remove" } else { "keep" };
        let mut keys = vec![(Action::Send, accept), (Action::Stop, "cancel")];
        if comments.count() > usize::from(is_kept) {
            keys.push((Action::NextPane, "next comment"));
        }
        let mut hints = Vec::new();
        for (action, words) in keys {
            let gap = if hints.is_empty() { "" } else { "  " };
            hints.push(span(format!("{gap}{}", context.keymap.key(action)), theme::KEY));
            hints.push(span(format!(" {words}"), theme::PLAIN));
        }
        if is_kept && !self.editor.is_empty() {
            hints.push(span("  empty it to remove it", theme::DIM));
        }
        hints
    }

    /// The box may hide the lines, or they may be in no diff any more.
    fn quoted_rows(&self, most: usize, width: usize) -> Vec<Row> {
        let row = |line: &String| paint::clip(&[span(line, theme::DIM)], width);
        self.spot.quote().iter().take(most.min(MOST_QUOTED_ROWS)).map(row).collect()
    }

    pub fn draw(&mut self, frame: &mut Frame, context: &Context) {
        let areas = context.panes.areas();
        let is_in_pane = areas.diff.width >= LEAST_PANE_COLUMNS && areas.diff.height >= LEAST_PANE_ROWS;
        let screen = Rect { height: areas.status.y, ..frame.area() };
        let room = if is_in_pane { areas.diff } else { screen };
        let width = room.width.saturating_sub(FRAME_WIDTH);
        let least_height = self.editor.height(width).min(MOST_EDITOR_ROWS) + BORDER_ROWS;
        let quote = self.quoted_rows((room.height / 2).saturating_sub(least_height).into(), width.into());
        let height = Constraint::Length(least_height + quote.len() as u16);
        let [_, area] = Layout::vertical([Constraint::Fill(1), height]).areas(room);

        frame.render_widget(Clear, area);
        let detail = self.spot.place().into();
        let pane = PaneFrame { name: "Comment", detail, focused: true, hints: self.hints(context) };
        let inner = pane.draw(frame.buffer_mut(), area);
        let [quoted, editor] =
            Layout::vertical([Constraint::Length(quote.len() as u16), Constraint::Fill(1)]).areas(inner);
        paint::draw_rows(frame.buffer_mut(), quoted, &quote);
        self.editor.draw(frame, editor, true, "It goes with your next message or denial");
    }
}
