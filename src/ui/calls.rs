//! The calls pane: every proposed call, and beside the list the details of one.

use std::time::Instant;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};

use super::paint::{self, Row, Spans, span};
use super::{details, theme};
use crate::protocol::{CallState, CallView, Question, QuestionId, Status, TaskId};
use crate::text;

/// Below this, the details have the pane to themselves.
const NARROWEST_SPLIT: u16 = 52;

pub struct Call {
    pub view: CallView,
    /// The newest output, while it runs.
    pub output: String,
    since: Instant,
    pub background: Option<Background>,
}

#[derive(Clone, PartialEq)]
pub enum Background {
    Running,
    Ended(String),
}

#[derive(Default)]
pub struct Calls {
    list: Vec<Call>,
    /// The user's choice; without one, the call that matters most is shown.
    chosen: Option<usize>,
    /// The questions that the user chose to review as one.
    together: Vec<QuestionId>,
    /// How many commands run in the background.
    pub in_background: usize,
    /// Where the list was last drawn, and its first call.
    drawn: (Rect, usize),
    details_top: usize,
    /// The call and the width that the details were laid out for.
    details: Option<((usize, u16), Vec<Row>)>,
}

/// A call's state, tool and main argument.
pub fn label(view: &CallView) -> Spans {
    let (symbol, style) = match &view.state {
        CallState::Proposed | CallState::WaitsFor(_) => ("·", theme::DIM),
        CallState::Asking(_) => ("?", theme::WARNING.patch(theme::BOLD)),
        CallState::Running => ("▶", theme::ACCENT),
        CallState::Done(outcome, _) => (outcome.status.symbol(), theme::of_status(outcome.status)),
    };
    let summary = text::clip(&view.summary, 200).split_whitespace().collect::<Vec<_>>().join(" ");
    vec![span(format!("{symbol} "), style), span(format!("{} ", view.tool), theme::BOLD), span(summary, theme::PLAIN)]
}

pub fn counts((added, removed): (usize, usize)) -> Spans {
    vec![span(format!("+{added}"), theme::GOOD), span(format!(" −{removed}"), theme::ERROR)]
}

impl Call {
    fn aside(&self, now: Instant) -> Spans {
        let words = match (&self.view.state, self.view.line_counts) {
            _ if self.background == Some(Background::Running) => return vec![span("▶ background", theme::ACCENT)],
            (CallState::Done(outcome, _), _) if outcome.status != Status::Ok => {
                let words = outcome.exit_code.map_or(outcome.status.name().into(), |code| format!("exit {code}"));
                return vec![span(words, theme::of_status(outcome.status))];
            }
            (CallState::Asking(_) | CallState::Done(..), Some(lines)) => return counts(lines),
            (CallState::Done(_, took), None) => format!("{:>6}", text::duration(*took)),
            (CallState::Running, _) => text::clock(now.saturating_duration_since(self.since)),
            (CallState::WaitsFor(_), _) => "waits".into(),
            _ => String::new(),
        };
        vec![span(words, theme::DIM)]
    }
}

impl Calls {
    pub fn len(&self) -> usize {
        self.list.len()
    }

    fn find(&mut self, id: &str) -> Option<&mut Call> {
        self.details = None;
        self.list.iter_mut().rfind(|call| call.view.id == id)
    }

    pub fn update(&mut self, view: CallView) {
        let is_new = matches!(view.state, CallState::Proposed);
        if view.question().is_some() {
            self.follow();
        }
        match if is_new { None } else { self.find(&view.id) } {
            Some(known) => {
                if known.background.is_none() {
                    known.output.clear();
                }
                (known.view, known.since) = (view, Instant::now());
            }
            None => self.list.push(Call { view, output: String::new(), since: Instant::now(), background: None }),
        }
    }

    pub fn set_background(&mut self, id: &str, ended: Option<String>) {
        self.in_background = self.in_background.saturating_add_signed(if ended.is_some() { -1 } else { 1 });
        if let Some(call) = self.find(id) {
            call.background = Some(ended.map_or(Background::Running, Background::Ended));
        }
    }

    pub fn set_output(&mut self, id: &str, output: String) {
        self.find(id).into_iter().for_each(|call| call.output.clone_from(&output));
    }

    /// The question is over as far as the screen goes, even before the agent has said so.
    pub fn mark_answered(&mut self, id: &str) {
        self.find(id).into_iter().for_each(|call| call.view.state = CallState::Proposed);
    }

    pub fn rewind(&mut self, task: TaskId) {
        self.list.retain(|call| call.view.task < task || call.background == Some(Background::Running));
        (self.chosen, self.details) = (None, None);
    }

    /// The calls that may still be open: no reply has more.
    fn recent(&self) -> impl DoubleEndedIterator<Item = (usize, &CallView)> {
        self.list.iter().map(|call| &call.view).enumerate().skip(self.list.len().saturating_sub(256))
    }

    pub fn asking(&self) -> impl Iterator<Item = (usize, &CallView, &Question)> {
        self.recent().filter_map(|(at, view)| Some((at, view, view.question()?)))
    }

    pub fn running(&self) -> impl Iterator<Item = (usize, &CallView)> {
        self.recent().filter(|(_, view)| matches!(view.state, CallState::Running))
    }

    /// The question that the keys answer: always that of the call on show.
    pub fn pending(&self) -> Option<(&CallView, &Question)> {
        self.selected().and_then(|view| Some((view, view.question()?)))
    }

    pub fn approvable(&self) -> impl Iterator<Item = &Question> {
        self.asking().map(|(_, _, question)| question).filter(|question| question.effects.can_be_approved())
    }

    pub fn toggle_together(&mut self) {
        let all = self.approvable().map(|question| question.id).filter(|_| self.under_review().len() == 1).collect();
        (self.together, self.details, self.details_top) = (all, None, 0);
    }

    /// The places of the calls whose details are on show.
    fn on_show(&self) -> Vec<usize> {
        if !self.pending().is_some_and(|(_, question)| self.together.contains(&question.id)) {
            return self.position().into_iter().collect();
        }
        self.asking().filter(|(_, _, question)| self.together.contains(&question.id)).map(|(at, ..)| at).collect()
    }

    pub fn under_review(&self) -> Vec<(&CallView, &Question)> {
        self.on_show()
            .into_iter()
            .map(|at| &self.list[at].view)
            .filter_map(|view| Some((view, view.question()?)))
            .collect()
    }

    pub fn selected_call(&self) -> Option<&Call> {
        self.list.get(self.position()?)
    }

    fn position(&self) -> Option<usize> {
        let asking = || self.asking().map(|(at, ..)| at).next();
        self.chosen
            .or_else(asking)
            .or_else(|| self.running().map(|(at, _)| at).next())
            .or(self.list.len().checked_sub(1))
    }

    pub fn selected(&self) -> Option<&CallView> {
        self.selected_call().map(|call| &call.view)
    }

    pub fn select(&mut self, step: isize) {
        self.chosen = self.position().map(|at| at.saturating_add_signed(step).min(self.list.len() - 1));
        self.details_top = 0;
    }

    pub fn click(&mut self, column: u16, row: u16) {
        let (list, first) = self.drawn;
        if let Some(at) = list
            .contains((column, row).into())
            .then(|| first + usize::from(row - list.y))
            .filter(|&at| at < self.list.len())
        {
            (self.chosen, self.details_top) = (Some(at), 0);
        }
    }

    pub fn follow(&mut self) {
        (self.chosen, self.details_top) = (None, 0);
    }

    pub fn scroll_details(&mut self, rows: isize) {
        self.details_top = self.details_top.saturating_add_signed(rows);
    }

    fn columns(&self, area: Rect) -> [Rect; 3] {
        // A command that waits needs the room; an edit has the diff pane.
        let share = if self.pending().is_some_and(|(view, _)| view.line_counts.is_none()) { 34 } else { 46 };
        let list = if area.width < NARROWEST_SPLIT { 0 } else { (area.width.min(120) * share / 100).max(22) };
        Layout::horizontal([Constraint::Length(list), Constraint::Length(list.min(3)), Constraint::Fill(1)]).areas(area)
    }

    fn details(&mut self, width: u16) -> &[Row] {
        let Some(at) = self.position() else { return &[] };
        self.details.take_if(|(made_for, _)| *made_for != (at, width));
        let (list, shown) = (&self.list, self.on_show());
        let rows =
            || shown.iter().map(|&at| details::rows(&list[at], width.into())).collect::<Vec<_>>().join(&Row::default());
        &self.details.get_or_insert_with(|| ((at, width), rows())).1
    }

    /// The rows that the shown call's details take in a pane of this inner width.
    pub fn details_height(&mut self, width: u16) -> u16 {
        let [_, _, area] = self.columns(Rect::new(0, 0, width, 1));
        self.details(area.width).len().min(1000) as u16
    }

    /// `more` says how to reach details that do not fit.
    pub fn draw(&mut self, buffer: &mut Buffer, area: Rect, more: &str, now: Instant) {
        let Some(position) = self.position() else {
            let words = "Each call that the model proposes appears here, beside its validated arguments.";
            return paint::draw_rows(buffer, area, &paint::hang("".into(), words, theme::DIM, area.width.into()));
        };
        let ([list, rule, beside], height) = (self.columns(area), usize::from(area.height));
        let first = (position + height / 2 + 1).min(self.list.len()).saturating_sub(height);
        self.drawn = (list, first);
        let on_show = self.on_show();
        let row = |(at, call): (usize, &Call)| {
            let mut label = label(&call.view);
            if on_show.contains(&at) {
                label[1] = span(&call.view.tool, theme::BOLD.patch(theme::SELECTED));
                label.insert(2, " ".into());
            }
            paint::spread(&label, &call.aside(now), list.width.into())
        };
        paint::draw_rows(
            buffer,
            list,
            &self.list.iter().enumerate().skip(first).take(height).map(row).collect::<Vec<_>>(),
        );
        paint::draw_rows(buffer, rule, std::iter::repeat(&span(" │ ", theme::DIM).into()));

        let (total, is_running) =
            (self.details(beside.width).len(), matches!(self.list[position].view.state, CallState::Running));
        let last_top = total.saturating_sub(height);
        self.details_top = self.details_top.min(last_top);
        let top = if is_running && self.chosen.is_none() { last_top } else { self.details_top };
        let mut rows: Vec<_> = self.details(beside.width).iter().skip(top).take(height).cloned().collect();
        if top < last_top && height > 1 {
            let words = format!("↓ {} more · {more}", last_top - top + 1);
            rows[height - 1] = paint::clip(&[span(words, theme::WARNING)], beside.width.into());
        }
        paint::draw_rows(buffer, beside, &rows);
    }
}
