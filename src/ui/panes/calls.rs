//! The calls pane: every proposed call, and beside or under the list the details of one.

use std::time::Instant;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};

use super::context::DrawContext;
use super::details::Details;
use super::layout::Focus;
use crate::protocol::{CallState, Command, Origin, QuestionId};
use crate::text;
use crate::ui::keymap::Action;
use crate::ui::outbox::Outbox;
use crate::ui::paint::{self, PaneFrame, Spans, span};
use crate::ui::state::offers::{self, Offer};
use crate::ui::state::{Asking, Background, Call, CallLabel, CallLog, Phase};
use crate::ui::{labels, theme};

/// Below this, the details go under the list.
const NARROWEST_SPLIT: u16 = 110;
/// A lower pane that is not in use shows only the list.
const LEAST_ROWS_FOR_BOTH: u16 = 10;
const LEAST_OUTPUT_ROWS: usize = 3;
const MOST_OUTPUT_ROWS_OVER_DIFF: usize = 6;
const MOST_NEIGHBOURS: usize = 3;
/// More rows than any pane has.
const MOST_ROWS: usize = 1000;

#[derive(PartialEq)]
struct DetailsKey {
    call: usize,
    width: u16,
    is_brief: bool,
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
    details: Details,
    details_made_for: Option<DetailsKey>,
    /// `None` until the user scrolls.
    details_top: Option<usize>,
    drawn_top: usize,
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
        self.chosen.or_else(|| log.asking().next().map(|asking| asking.index)).or_else(|| log.running().next()).or_else(
            || log.all().iter().rposition(|call| call.view.origin != Origin::Connection && !call.view.is_hook()),
        )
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
        let mut indices: Vec<_> = self.under_review(log).iter().map(|offer| offer.index).collect();
        indices.sort_unstable();
        if indices.is_empty() { self.position(log).into_iter().collect() } else { indices }
    }

    /// All that one answer would decide.
    pub fn under_review<'a>(&self, log: &'a CallLog) -> Vec<Offer<'a>> {
        match self.pending(log) {
            Some(pending) if self.together.contains(&pending.question.id) => {
                offers::all(log).into_iter().filter(|offer| self.together.contains(&offer.id)).collect()
            }
            pending => pending.into_iter().map(Offer::from).collect(),
        }
    }

    pub fn toggle_together(&mut self, log: &CallLog) {
        if self.under_review(log).len() == 1 {
            self.together = offers::all(log).iter().map(|offer| offer.id).collect();
        } else {
            self.together.clear();
        }
        self.details_made_for = None;
        self.details_top = None;
    }

    pub fn select(&mut self, log: &CallLog, step: isize) {
        self.chosen = self.position(log).map(|index| index.saturating_add_signed(step).min(log.all().len() - 1));
        self.details_top = None;
    }

    pub fn click(&mut self, log: &CallLog, point: Position) {
        if !self.is_in_list(point) {
            return;
        }
        let index = self.list_top + usize::from(point.y - self.list_area.y);
        if index < log.all().len() {
            self.chosen = Some(index);
            self.details_top = None;
        }
    }

    /// Goes back to showing the call that matters most.
    pub fn follow(&mut self) {
        self.forget_choice();
        self.details_top = None;
    }

    pub fn forget_choice(&mut self) {
        self.chosen = None;
    }

    pub fn scroll_details(&mut self, rows: isize) {
        self.details_top = Some(self.details_top.unwrap_or(self.drawn_top).saturating_add_signed(rows));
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

    /// The list, the rule and the details, in a pane that has them side by side.
    fn columns(area: Rect) -> Option<[Rect; 3]> {
        let widths = [Constraint::Length((area.width * 2 / 5).min(56)), Constraint::Length(3), Constraint::Fill(1)];
        (area.width >= NARROWEST_SPLIT).then(|| Layout::horizontal(widths).areas(area))
    }

    /// The same, one above the other. A question has first call on the room, and otherwise the list keeps a share.
    fn bands(&mut self, log: &CallLog, area: Rect, is_brief: bool) -> [Rect; 3] {
        let calls = log.all().len().min(MOST_ROWS) as u16;
        let details = self.details(log, area.width, is_brief).height().min(MOST_ROWS) as u16;
        let spare = area.height.saturating_sub(details + 1);
        let list = match self.under_review(log).len() {
            0 if is_brief && area.height < LEAST_ROWS_FOR_BOTH => area.height,
            0 if is_brief => calls.min(spare.max(area.height / 2)),
            0 => calls.min(area.height * 2 / 5),
            1 if calls > 1 => calls.min(spare),
            _ => 0,
        };
        Layout::vertical([
            Constraint::Length(list),
            Constraint::Length(list.min(1).min(area.height - list)),
            Constraint::Fill(1),
        ])
        .areas(area)
    }

    fn details(&mut self, log: &CallLog, width: u16, is_brief: bool) -> &Details {
        let key = self.position(log).map(|call| DetailsKey { call, width, is_brief, revision: log.revision() });
        if self.details_made_for != key {
            self.details = match self.on_show(log)[..] {
                [index] => Details::of(&log.all()[index], width.into(), is_brief),
                ref several => Details::of_several(several.iter().map(|&index| &log.all()[index]), width.into()),
            };
            self.details_made_for = key;
        }
        &self.details
    }

    /// The rows that the shown call's details take in a pane of this inner width.
    pub fn details_height(&mut self, log: &CallLog, width: u16, has_proposal: bool) -> u16 {
        let width = Self::columns(Rect::new(0, 0, width, 1)).map_or(width, |[_, _, details]| details.width);
        let Details { facts, output } = self.details(log, width, false);
        let most_output = if has_proposal { MOST_OUTPUT_ROWS_OVER_DIFF } else { MOST_ROWS };
        (facts.len() + output.len().min(most_output)).min(MOST_ROWS) as u16
    }

    /// The rows that the calls around a question would take, with their rule.
    pub fn neighbours_height(&self, log: &CallLog, width: u16) -> u16 {
        let is_above_details = width < NARROWEST_SPLIT && self.under_review(log).len() == 1;
        if is_above_details && log.all().len() > 1 { log.all().len().min(MOST_NEIGHBOURS) as u16 + 1 } else { 0 }
    }

    pub fn is_in_list(&self, point: Position) -> bool {
        self.list_area.contains(point)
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
        } else if self.selected(log).and_then(|call| call.view.outcome()).is_some_and(|done| done.kept_as.is_some()) {
            &[Down, Up, WholeOutput, DetailsUp, ShowDiff, Copy, ZoomPane]
        } else {
            &[Down, Up, DetailsDown, ShowDiff, Copy, WholeOutput, ZoomPane]
        }
    }

    /// Leaves up to `footer_height` rows free, and returns them. They end the first `filled` rows, or else the pane.
    pub fn draw(
        &mut self,
        buffer: &mut Buffer,
        area: Rect,
        filled: Option<u16>,
        footer_height: u16,
        context: &DrawContext,
    ) -> Rect {
        let log = context.session.calls();
        let frame = PaneFrame {
            name: "Calls",
            detail: self.title_detail(log),
            focused: context.focus == Focus::Calls,
            hints: context.hints(self.hinted_actions(context), area),
        };
        let mut inner = frame.draw(buffer, area);
        self.list_area = Rect::default();
        if inner.is_empty() {
            return inner;
        }
        if let Some(filled) = filled {
            inner.height = inner.height.saturating_sub(area.height.saturating_sub(filled));
        }
        let footer_height = footer_height.min(inner.height.saturating_sub(1));
        let [body, footer] = Layout::vertical([Constraint::Fill(1), Constraint::Length(footer_height)]).areas(inner);
        let Some(position) = self.position(log) else {
            let words = "Each call that the model proposes appears here, with its validated arguments.";
            paint::draw_rows(buffer, body, &paint::hang("".into(), words, theme::DIM, body.width.into()));
            return footer;
        };
        let is_brief = context.focus != Focus::Calls && !context.is_asking;
        // The details of several calls are a list themselves.
        let columns = Self::columns(body).filter(|_| self.under_review(log).len() < 2);
        let [list, details] = if let Some([list, rule, details]) = columns {
            paint::draw_rows(buffer, rule, std::iter::repeat(&span(" │ ", theme::DIM).into()));
            [list, details]
        } else {
            let [list, rule, details] = self.bands(log, body, is_brief);
            paint::draw_rule(buffer, rule, "");
            [list, details]
        };
        self.draw_list(buffer, list, position, context);
        self.details(log, details.width, is_brief);
        self.draw_details(buffer, details, context);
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
            let label = CallLabel::of(&call.view);
            let mut spans = labels::call(&label);
            if !on_show.contains(&index) {
                spans[1].style = theme::DIM;
            } else if context.focus == Focus::Calls {
                spans[1] = span(&call.view.tool, theme::BOLD.patch(theme::SELECTED));
                spans.insert(2, " ".into());
            }
            rows.push(paint::spread(&spans, &aside(call, &label, context.now), area.width.into()));
        }
        paint::draw_rows(buffer, area, &rows);
    }

    /// Where there is room for both, the facts stay in view above the output, which rests at its end.
    fn draw_details(&mut self, buffer: &mut Buffer, area: Rect, context: &DrawContext) {
        let Details { facts, output } = &self.details;
        let height = usize::from(area.height);
        let pins_facts = !output.is_empty() && facts.len() + LEAST_OUTPUT_ROWS <= height;
        let pinned = if pins_facts { facts.len() } else { 0 };
        let last_top = self.details.height().saturating_sub(height);
        let top = self.details_top.unwrap_or(if pins_facts { last_top } else { 0 }).min(last_top);
        self.drawn_top = top;
        if pins_facts && top == last_top {
            self.details_top = None;
        }
        let scrolled = facts.iter().chain(output).skip(pinned + top);
        let mut rows: Vec<_> = facts[..pinned].iter().chain(scrolled).take(height).cloned().collect();
        let more = |arrow: &str, count: usize, action| {
            let keymap = context.keymap;
            let advice = if context.focus == Focus::Calls {
                format!("{} scrolls, {} zooms", keymap.key(action), keymap.key(Action::ZoomPane))
            } else {
                format!("{} to read", keymap.key(Action::NextPane))
            };
            let style = if context.is_asking { theme::WARNING } else { theme::DIM };
            paint::clip(&[span(format!("{arrow} {count} more · {advice}"), style)], area.width.into())
        };
        if pins_facts && top > 0 {
            rows[pinned] = more("↑", top + 1, Action::DetailsUp);
        }
        if top < last_top && height > 1 {
            rows[height - 1] = more("↓", last_top - top + 1, Action::DetailsDown);
        }
        paint::draw_rows(buffer, area, &rows);
    }
}

/// What stands at the right end of a call's row.
fn aside(call: &Call, label: &CallLabel, now: Instant) -> Spans {
    if call.background == Some(Background::Running) {
        let served = call.served.iter().find(|served| served.problem.is_none());
        let words = served.map_or("▶ background".into(), |served| format!("▶ localhost:{}", served.port));
        return vec![span(words, theme::ACCENT)];
    }
    match call.view.state {
        CallState::Running if matches!(label.phase, Phase::Asking) => Vec::new(),
        CallState::Running => vec![span(text::clock(now.saturating_duration_since(call.since)), theme::DIM)],
        CallState::WaitsFor(_) => vec![span("waits", theme::DIM)],
        _ => labels::result(label),
    }
}
