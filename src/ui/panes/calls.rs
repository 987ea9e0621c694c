//! The calls pane: every proposed call, and beside the list the details of one.

use std::time::Instant;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};

use super::context::DrawContext;
use super::details;
use super::layout::Focus;
use crate::protocol::{CallState, Command, Origin, QuestionId, Status};
use crate::text;
use crate::ui::keymap::Action;
use crate::ui::outbox::Outbox;
use crate::ui::paint::{self, PaneFrame, Row, Spans, span};
use crate::ui::state::{Asking, Background, Call, CallLabel, CallLog};
use crate::ui::{labels, theme};

/// Below this, the details have the pane to themselves.
const NARROWEST_SPLIT: u16 = 52;

#[derive(PartialEq)]
struct DetailsKey {
    call: usize,
    width: u16,
    revision: u64,
}

#[derive(Default)]
pub struct CallsPane {
    /// The user's choice; without one, the call that matters most is shown.
    chosen: Option<usize>,
    /// The questions that the user chose to review as one.
    together: Vec<QuestionId>,
    /// Where the list was last drawn, and its first call then.
    list_area: Rect,
    list_top: usize,
    details: Vec<Row>,
    details_made_for: Option<DetailsKey>,
    details_top: usize,
}

impl CallsPane {
    pub fn act(&mut self, action: Action, log: &CallLog, outbox: &Outbox) {
        let selected = self.selected(log).map(|call| call.view.id.clone());
        match (action, selected) {
            (Action::NextCall, _) => self.select(log, 1),
            (Action::PreviousCall, _) => self.select(log, -1),
            (Action::DetailsDown, _) => self.scroll_details(3),
            (Action::DetailsUp, _) => self.scroll_details(-3),
            (Action::WholeOutput, Some(id)) => outbox.send(Command::ShowOutput(id)),
            (Action::StopBackground, Some(id)) => outbox.send(Command::StopBackground(id)),
            _ => {}
        }
    }

    fn position(&self, log: &CallLog) -> Option<usize> {
        self.chosen
            .or_else(|| log.asking().next().map(|asking| asking.index))
            .or_else(|| log.running().next())
            .or_else(|| log.all().iter().rposition(|call| call.view.origin != Origin::Connection))
    }

    pub fn selected<'a>(&self, log: &'a CallLog) -> Option<&'a Call> {
        log.all().get(self.position(log)?)
    }

    /// The question that the keys answer: always that of the call on show.
    pub fn pending<'a>(&self, log: &'a CallLog) -> Option<Asking<'a>> {
        log.asking_at(self.position(log)?)
    }

    /// The indices of the calls whose details are on show.
    fn on_show(&self, log: &CallLog) -> Vec<usize> {
        let is_together = |asking: &Asking| self.together.contains(&asking.question.id);
        if self.pending(log).as_ref().is_some_and(is_together) {
            log.asking().filter(is_together).map(|asking| asking.index).collect()
        } else {
            self.position(log).into_iter().collect()
        }
    }

    /// All that one answer would decide.
    pub fn under_review<'a>(&self, log: &'a CallLog) -> Vec<Asking<'a>> {
        self.on_show(log).into_iter().filter_map(|index| log.asking_at(index)).collect()
    }

    pub fn toggle_together(&mut self, log: &CallLog) {
        if self.under_review(log).len() == 1 {
            self.together = log.approvable().map(|question| question.id).collect();
        } else {
            self.together.clear();
        }
        self.details_made_for = None;
        self.details_top = 0;
    }

    pub fn select(&mut self, log: &CallLog, step: isize) {
        self.chosen = self.position(log).map(|index| index.saturating_add_signed(step).min(log.all().len() - 1));
        self.details_top = 0;
    }

    pub fn click(&mut self, log: &CallLog, point: Position) {
        if !self.list_area.contains(point) {
            return;
        }
        let index = self.list_top + usize::from(point.y - self.list_area.y);
        if index < log.all().len() {
            self.chosen = Some(index);
            self.details_top = 0;
        }
    }

    /// Goes back to showing the call that matters most.
    pub fn follow(&mut self) {
        self.forget_choice();
        self.details_top = 0;
    }

    pub fn forget_choice(&mut self) {
        self.chosen = None;
    }

    pub fn scroll_details(&mut self, rows: isize) {
        self.details_top = self.details_top.saturating_add_signed(rows);
    }

    /// The selected call's main argument, or its output.
    pub fn copy(&self, log: &CallLog, wants_output: bool) -> Option<String> {
        let call = self.selected(log)?;
        let text = match call.view.outcome() {
            _ if !wants_output => &call.view.summary,
            Some(outcome) => &outcome.output,
            None => &call.output,
        };
        Some(text.clone())
    }

    /// The list, the rule and the details.
    fn columns(&self, log: &CallLog, area: Rect) -> [Rect; 3] {
        // A command that waits needs the room; an edit has the diff pane.
        let is_command = self.pending(log).is_some_and(|asking| asking.view.line_counts.is_none());
        let share = if is_command { 34 } else { 46 };
        let list = if area.width < NARROWEST_SPLIT { 0 } else { (area.width.min(120) * share / 100).max(22) };
        Layout::horizontal([Constraint::Length(list), Constraint::Length(list.min(3)), Constraint::Fill(1)]).areas(area)
    }

    fn details(&mut self, log: &CallLog, width: u16) -> &[Row] {
        let Some(call) = self.position(log) else { return &[] };
        let key = Some(DetailsKey { call, width, revision: log.revision() });
        if self.details_made_for != key {
            let shown = self.on_show(log);
            let blocks: Vec<_> = shown.iter().map(|&index| details::rows(&log.all()[index], width.into())).collect();
            self.details = blocks.join(&Row::default());
            self.details_made_for = key;
        }
        &self.details
    }

    /// The rows that the shown call's details take in a pane of this inner width.
    pub fn details_height(&mut self, log: &CallLog, width: u16) -> u16 {
        let [_, _, area] = self.columns(log, Rect::new(0, 0, width, 1));
        self.details(log, area.width).len().min(1000) as u16
    }

    fn title_detail(&self, log: &CallLog) -> String {
        let total = log.all().len();
        let asking = log.asking().count();
        let running = log.running().count();
        let together = self.under_review(log).len();
        if asking > 0 && together > 1 {
            format!("{together} under review together")
        } else if asking > 0 {
            format!("{asking} waiting for you")
        } else if total == 0 {
            String::new()
        } else if log.in_background() > 0 {
            format!("{total} · {} in the background", log.in_background())
        } else if running > 1 {
            format!("{total} · {running} running together")
        } else {
            total.to_string()
        }
    }

    fn hinted_actions(&self, context: &DrawContext) -> &'static [Action] {
        use Action::*;
        let log = context.session.calls();
        if context.focus != Focus::Calls {
            &[]
        } else if context.is_asking {
            if log.is_asking() && log.all().len() > 1 { &[PreviousCall, DetailsDown, ZoomPane] } else { &[] }
        } else if log.is_asking() {
            &[NextCall, PreviousCall, DetailsDown, WholeOutput]
        } else if self.selected(log).is_some_and(|call| call.background.is_some()) {
            &[Down, Up, StopBackground, WholeOutput, DetailsDown, ZoomPane]
        } else {
            &[Down, Up, DetailsDown, ShowDiff, Copy, WholeOutput, ZoomPane]
        }
    }

    /// Leaves up to `footer_height` rows free at the bottom, and returns them.
    pub fn draw(&mut self, buffer: &mut Buffer, area: Rect, footer_height: u16, context: &DrawContext) -> Rect {
        let log = context.session.calls();
        let frame = PaneFrame {
            name: "Calls",
            detail: self.title_detail(log),
            focused: context.focus == Focus::Calls,
            hints: context.hints(self.hinted_actions(context), area),
        };
        let inner = frame.draw(buffer, area);
        let footer_height = footer_height.min(inner.height.saturating_sub(1));
        let [body, footer] = Layout::vertical([Constraint::Fill(1), Constraint::Length(footer_height)]).areas(inner);
        if let Some(position) = self.position(log) {
            let [list, rule, details] = self.columns(log, body);
            self.draw_list(buffer, list, position, context);
            paint::draw_rows(buffer, rule, std::iter::repeat(&span(" │ ", theme::DIM).into()));
            self.draw_details(buffer, details, position, context);
        } else {
            let words = "Each call that the model proposes appears here, beside its validated arguments.";
            paint::draw_rows(buffer, body, &paint::hang("".into(), words, theme::DIM, body.width.into()));
        }
        footer
    }

    fn draw_list(&mut self, buffer: &mut Buffer, area: Rect, position: usize, context: &DrawContext) {
        let log = context.session.calls();
        let height = usize::from(area.height);
        self.list_area = area;
        self.list_top = (position + height / 2 + 1).min(log.all().len()).saturating_sub(height);
        let on_show = self.on_show(log);
        let mut rows = Vec::new();
        for (index, call) in log.all().iter().enumerate().skip(self.list_top).take(height) {
            let mut label = labels::call(&CallLabel::of(&call.view));
            if on_show.contains(&index) {
                label[1] = span(&call.view.tool, theme::BOLD.patch(theme::SELECTED));
                label.insert(2, " ".into());
            }
            rows.push(paint::spread(&label, &aside(call, context.now), area.width.into()));
        }
        paint::draw_rows(buffer, area, &rows);
    }

    fn draw_details(&mut self, buffer: &mut Buffer, area: Rect, position: usize, context: &DrawContext) {
        let log = context.session.calls();
        let height = usize::from(area.height);
        let last_top = self.details(log, area.width).len().saturating_sub(height);
        self.details_top = self.details_top.min(last_top);
        let call = &log.all()[position];
        let is_running = matches!(call.view.state, CallState::Running);
        let has_terminal = call.view.validated.as_ref().is_some_and(|validated| validated.arguments["tty"] == true);
        let is_watched = has_terminal && call.background == Some(Background::Running) && self.details_top == 0;
        let top = if (is_running && self.chosen.is_none()) || is_watched { last_top } else { self.details_top };
        let mut rows: Vec<_> = self.details.iter().skip(top).take(height).cloned().collect();
        if top < last_top && height > 1 {
            let keymap = context.keymap;
            let advice = if context.focus == Focus::Calls {
                format!("{} scrolls, {} zooms", keymap.key(Action::DetailsDown), keymap.key(Action::ZoomPane))
            } else {
                format!("{} to read", keymap.key(Action::NextPane))
            };
            let words = format!("↓ {} more · {advice}", last_top - top + 1);
            rows[height - 1] = paint::clip(&[span(words, theme::WARNING)], area.width.into());
        }
        paint::draw_rows(buffer, area, &rows);
    }
}

/// What stands at the right end of a call's row.
fn aside(call: &Call, now: Instant) -> Spans {
    if call.background == Some(Background::Running) {
        let served = call.served.iter().find(|served| served.problem.is_none());
        let words = served.map_or("▶ background".into(), |served| format!("▶ localhost:{}", served.port));
        return vec![span(words, theme::ACCENT)];
    }
    let words = match (&call.view.state, call.view.line_counts) {
        (CallState::Done(outcome, _), _) if outcome.status != Status::Ok => {
            let words = outcome.exit_code.map_or(outcome.status.name().into(), |code| format!("exit {code}"));
            return vec![span(words, theme::of_status(outcome.status))];
        }
        (CallState::Asking(_) | CallState::Done(..), Some(lines)) => return labels::line_counts(lines),
        (CallState::Done(..), None) if call.view.origin == Origin::Connection => String::new(),
        (CallState::Done(_, took), None) => format!("{:>6}", text::duration(*took)),
        (CallState::Running, _) => text::clock(now.saturating_duration_since(call.since)),
        (CallState::WaitsFor(_), _) => "waits".into(),
        _ => String::new(),
    };
    vec![span(words, theme::DIM)]
}
