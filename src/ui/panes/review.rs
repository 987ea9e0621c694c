//! A draft under review, in the diff pane: all its files in one scroll, and under them what to know before the key.

use std::path::PathBuf;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};

use super::context::DrawContext;
use crate::protocol::{Check, DraftReview, Mark};
use crate::text;
use crate::ui::diff::{Comments, Drops, Viewer};
use crate::ui::keymap::Action;
use crate::ui::paint::{self, Row, span};
use crate::ui::theme;

/// It outlasts one review, so that what was dropped stays dropped when the model has worked on.
#[derive(Default)]
pub struct ReviewPage {
    viewer: Viewer,
}

impl ReviewPage {
    pub fn show(&mut self, review: &DraftReview) {
        self.viewer.show_revised(review.diffs.clone(), review.conflicts.clone());
    }

    /// Goes on from the draft as a question has shown it.
    pub fn take_over(&mut self, proposal: &Viewer) {
        self.viewer.show(proposal.files().to_vec(), false);
        self.viewer.drop_as_in(proposal);
    }

    pub fn viewer(&self) -> &Viewer {
        &self.viewer
    }

    pub fn viewer_mut(&mut self) -> &mut Viewer {
        &mut self.viewer
    }

    pub fn dropped(&self) -> &Drops {
        self.viewer.dropped()
    }

    /// Those that stand in the way of applying: a dropped file does not.
    pub fn open_conflicts<'a>(&'a self, review: &'a DraftReview) -> impl Iterator<Item = &'a PathBuf> {
        review.conflicts.iter().filter(|path| !self.dropped().has_file(path))
    }

    /// The gravest first.
    fn remarks(&self, review: &DraftReview, context: &DrawContext) -> Vec<Check> {
        let key = |action| context.keymap.key(action);
        let mut remarks = Vec::new();
        let conflicts: Vec<_> = self.open_conflicts(review).map(|path| path.display().to_string()).collect();
        if !conflicts.is_empty() {
            remarks.push(Mark::Failed.says(format!(
                "Your own changes conflict in {}. Press {} to have the model resolve that, or {} to drop a file.",
                text::list_some(conflicts, 4),
                key(Action::Resolve),
                key(Action::DropFile)
            )));
        }
        if !self.dropped().is_empty() && !review.checks.is_empty() {
            remarks.push(Mark::Caution.says(format!(
                "The checks are stale. Press {} to run {} on what is left.",
                key(Action::CheckAgain),
                text::list_some(review.checks.iter().map(|command| text::clip(command, 40)), 3)
            )));
        }
        // The session's own word on the conflicts knows neither the keys nor what has been dropped.
        let is_told = |remark: &&Check| remark.mark == Mark::Failed && !review.conflicts.is_empty();
        remarks.extend(review.remarks.iter().filter(|remark| !is_told(remark)).cloned());
        remarks.sort_by_key(|remark| (remark.mark != Mark::Failed, remark.mark == Mark::Passed));
        remarks
    }

    fn remark_rows(&self, review: &DraftReview, area: Rect, context: &DrawContext) -> Vec<Row> {
        let width = usize::from(area.width);
        let mut rows = Vec::new();
        for Check { mark, text } in self.remarks(review, context) {
            let style = if mark == Mark::Passed { theme::PLAIN } else { theme::of_mark(mark) };
            let symbol = span(format!("{} ", mark.symbol()), theme::of_mark(mark));
            rows.extend(paint::hang(symbol, &text, style, width));
        }
        let room = usize::from(if self.viewer.is_empty() { area.height } else { area.height / 2 }).max(2);
        if rows.len() > room {
            let words = format!("↓ {} more · {} zooms", rows.len() - room + 1, context.keymap.key(Action::ZoomPane));
            rows.truncate(room - 1);
            rows.push(paint::clip(&[span(words, theme::WARNING)], width));
        }
        rows
    }

    pub fn draw(
        &mut self,
        buffer: &mut Buffer,
        area: Rect,
        review: &DraftReview,
        comments: &Comments,
        context: &DrawContext,
    ) {
        let rows = self.remark_rows(review, area, context);
        let has_rule = !rows.is_empty() && area.height > 14;
        let heights = [Constraint::Fill(1), Constraint::Length(has_rule.into()), Constraint::Length(rows.len() as u16)];
        let [diffs, rule, remarks] = Layout::vertical(heights).areas(area);
        if self.viewer.is_empty() {
            let words = "The draft changes no listed file.";
            paint::draw_rows(buffer, diffs, [&paint::clip(&[span(words, theme::DIM)], diffs.width.into())]);
        }
        self.viewer.draw(buffer, diffs, comments, true);
        paint::draw_rule(buffer, rule, "");
        paint::draw_rows(buffer, remarks, &rows);
    }
}
