//! The calls pane: every proposed call, and beside or under the list the details of one.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};

use super::context::DrawContext;
use super::details::Details;
use super::layout::Focus;
use super::outline::{Emphasis, Outline};
use crate::protocol::{CallView, Command, Origin, QuestionId};
use crate::text;
use crate::ui::keymap::Action;
use crate::ui::outbox::Outbox;
use crate::ui::paint::{self, PaneFrame, Spans, span};
use crate::ui::state::offers::{self, Offer};
use crate::ui::state::{Asking, Branch, Call, CallLog, Node};
use crate::ui::theme;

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
    node: Node,
    width: u16,
    is_brief: bool,
    revision: u64,
}

#[derive(Default)]
pub struct CallsPane {
    /// The user's choice; without one, the call that matters most is shown.
    chosen: Option<Node>,
    outline: Outline,
    /// The questions that the user chose to review as one.
    together: Vec<QuestionId>,
    /// Where the list was last drawn, and its rows then.
    list_area: Rect,
    listed: Vec<Node>,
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
            (Action::Fold, _) => self.fold(log),
            (Action::StopAgent, _) if let Some(branch) = self.selected_branch(log) => {
                outbox.send(Command::StopAgent(branch.info.id));
            }
            _ => {}
        }
    }

    /// The selection leaves a call that is folded away, unless that asks.
    fn fold(&mut self, log: &CallLog) {
        let Some(agent) = self.selected_branch(log).map(|branch| branch.info.id) else { return };
        self.outline.toggle(agent);
        if !self.outline.is_unfolded(agent) && self.pending(log).is_none() {
            self.chosen = Some(Node::Branch(agent));
        }
    }

    fn position(&self, log: &CallLog) -> Option<Node> {
        let asking = || log.asking().next().map(|asking| Node::Call(asking.index));
        self.chosen.or_else(asking).or_else(|| under_way(log)).or_else(|| newest(log))
    }

    fn nodes(&self, log: &CallLog) -> Vec<Node> {
        self.outline.nodes(log, self.position(log))
    }

    /// For a delegate's branch, the call that started it.
    pub fn selected<'a>(&self, log: &'a CallLog) -> Option<&'a Call> {
        match self.position(log)? {
            Node::Call(index) => log.all().get(index),
            Node::Branch(agent) => log.find(log.branch(agent)?.info.call.as_ref()?),
        }
    }

    /// The delegate or attempt that is selected, or that the selected call has started or belongs to.
    pub fn selected_branch<'a>(&self, log: &'a CallLog) -> Option<&'a Branch> {
        match self.position(log)? {
            Node::Branch(agent) => log.branch(agent),
            Node::Call(index) => {
                let view = &log.all().get(index)?.view;
                log.branch(view.agent).or_else(|| log.branch_under(view))
            }
        }
    }

    /// The keys for a branch mean nothing elsewhere.
    pub fn offers(&self, action: Action, log: &CallLog) -> bool {
        match action {
            Action::Fold | Action::OpenAgent => self.selected_branch(log).is_some(),
            Action::StopAgent => self.selected_branch(log).is_some_and(|branch| branch.is_working()),
            _ => true,
        }
    }

    /// The question that the keys answer: always that of the call on show.
    pub fn pending<'a>(&self, log: &'a CallLog) -> Option<Asking<'a>> {
        match self.position(log)? {
            Node::Call(index) => log.asking_at(index),
            Node::Branch(_) => None,
        }
    }

    /// Those whose details are on show.
    fn on_show(&self, log: &CallLog) -> Vec<Node> {
        let mut indices: Vec<_> = self.under_review(log).iter().map(|offer| offer.index).collect();
        indices.sort_unstable();
        if indices.is_empty() {
            self.position(log).into_iter().collect()
        } else {
            indices.into_iter().map(Node::Call).collect()
        }
    }

    /// All that one answer would decide.
    pub fn under_review<'a>(&self, log: &'a CallLog) -> Vec<Offer<'a>> {
        match self.pending(log) {
            Some(pending) if self.together.contains(&pending.question.id) => {
                let offers = offers::beside(log, pending.view);
                offers.into_iter().filter(|offer| self.together.contains(&offer.id)).collect()
            }
            pending => pending.into_iter().map(Offer::from).collect(),
        }
    }

    pub fn toggle_together(&mut self, log: &CallLog) {
        if let Some(pending) = self.pending(log).filter(|_| self.under_review(log).len() == 1) {
            self.together = offers::beside(log, pending.view).iter().map(|offer| offer.id).collect();
        } else {
            self.together.clear();
        }
        self.details_made_for = None;
        self.details_top = None;
    }

    pub fn select(&mut self, log: &CallLog, step: isize) {
        let nodes = self.nodes(log);
        let at = self.position(log).and_then(|position| nodes.iter().position(|&node| node == position));
        self.chosen = at.map(|at| nodes[at.saturating_add_signed(step).min(nodes.len() - 1)]);
        self.details_top = None;
    }

    pub fn click(&mut self, point: Position) {
        if !self.is_in_list(point) {
            return;
        }
        if let Some(&node) = self.listed.get(usize::from(point.y - self.list_area.y)) {
            self.chosen = Some(node);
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
        self.listed.clear();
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
        let calls = self.nodes(log).len().min(MOST_ROWS) as u16;
        let details = self.details(log, area.width, is_brief).height().min(MOST_ROWS) as u16;
        let spare = area.height.saturating_sub(details + 1);
        let list = match self.under_review(log).len() {
            0 if is_brief && area.height < LEAST_ROWS_FOR_BOTH => area.height,
            0 if is_brief => calls.min(spare.max(area.height / 2)),
            0 if self.selected_branch(log).is_some() => calls.min(area.height * 3 / 5),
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
        let key = self.position(log).map(|node| DetailsKey { node, width, is_brief, revision: log.revision() });
        if self.details_made_for != key {
            self.details = match self.on_show(log)[..] {
                [Node::Call(index)] => Details::of(&log.all()[index], log, width.into(), is_brief),
                [Node::Branch(agent)] if let Some(branch) = log.branch(agent) => {
                    Details::of_branch(branch, log, width.into(), is_brief)
                }
                ref several => {
                    let calls = several.iter().filter_map(|node| match node {
                        Node::Call(index) => log.all().get(*index),
                        Node::Branch(_) => None,
                    });
                    Details::of_several(calls, log, width.into())
                }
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
        let rows = if is_above_details { self.nodes(log).len() } else { 0 };
        if rows > 1 { rows.min(MOST_NEIGHBOURS) as u16 + 1 } else { 0 }
    }

    pub fn is_in_list(&self, point: Position) -> bool {
        self.list_area.contains(point)
    }

    fn title_detail(&self, log: &CallLog) -> String {
        let total = log.all().len();
        let asking = log.asking().count();
        let running = log.running().count();
        let together = self.under_review(log).len();
        let agents = log.branches().iter().filter(|branch| branch.is_working()).count();
        if asking > 0 && together > 1 {
            format!("{together} under review together")
        } else if asking > 0 {
            format!("{asking} waiting for you")
        } else if agents > 0 {
            text::count(agents, "agent")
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
        let branch = self.selected_branch(log);
        let is_in_background = self.selected(log).is_some_and(|call| call.background.is_some());
        if context.focus != Focus::Calls {
            &[]
        } else if let Some(branch) = branch.filter(|_| !is_in_background && !context.session.is_at_budget()) {
            match (context.is_asking, log.is_asking(), branch.is_working()) {
                (true, _, true) => &[OpenAgent, StopAgent, PreviousCall, DetailsDown, ZoomPane],
                (true, _, false) => &[OpenAgent, PreviousCall, DetailsDown, ZoomPane],
                (false, true, _) => &[NextCall, PreviousCall, Fold, OpenAgent],
                (false, false, true) => &[Fold, OpenAgent, StopAgent, Down, Up, DetailsDown, ZoomPane],
                (false, false, false) => &[Fold, OpenAgent, Down, Up, ShowDiff, DetailsDown, ZoomPane],
            }
        } else if context.is_asking {
            if log.is_asking() && log.all().len() > 1 { &[PreviousCall, DetailsDown, ZoomPane] } else { &[] }
        } else if log.is_asking() {
            &[NextCall, PreviousCall, DetailsDown, WholeOutput]
        } else if is_in_background {
            &[Down, Up, StopBackground, WholeOutput, DetailsDown, ZoomPane]
        } else if self.selected(log).and_then(|call| call.view.outcome()).is_some_and(|done| done.kept_as.is_some()) {
            &[Down, Up, WholeOutput, DetailsUp, ShowDiff, Copy, ZoomPane]
        } else {
            &[Down, Up, DetailsDown, ShowDiff, Copy, WholeOutput, ZoomPane]
        }
    }

    fn hints(&self, area: Rect, context: &DrawContext) -> Spans {
        let mut hints = context.hints(self.hinted_actions(context), area);
        let branch = self.selected_branch(context.session.calls());
        if branch.is_some_and(|branch| self.outline.is_unfolded(branch.info.id))
            && let Some(hint) = hints.iter_mut().find(|hint| hint.content == " unfold")
        {
            hint.content = " fold".into();
        }
        hints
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
            hints: self.hints(area, context),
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

    fn draw_list(&mut self, buffer: &mut Buffer, area: Rect, position: Node, context: &DrawContext) {
        let log = context.session.calls();
        let height = usize::from(area.height);
        let nodes = self.nodes(log);
        let at = nodes.iter().position(|&node| node == position).unwrap_or_default();
        // Agents at work stand below the call that is followed, and matter more than the calls above it.
        let is_following_agents = self.chosen.is_none() && log.branches().iter().any(|branch| branch.is_working());
        let end = if is_following_agents && !log.is_asking() { at + height } else { at + height / 2 + 1 };
        let top = end.min(nodes.len()).saturating_sub(height);
        self.list_area = area;
        self.listed = nodes.into_iter().skip(top).take(height).collect();
        let on_show = self.on_show(log);
        let row = |&node: &Node| {
            let emphasis = match (on_show.contains(&node), context.focus) {
                (false, _) => Emphasis::None,
                (true, Focus::Calls) => Emphasis::Selected,
                (true, _) => Emphasis::Shown,
            };
            self.outline.row(log, node, emphasis, area.width.into(), context.now)
        };
        paint::draw_rows(buffer, area, &self.listed.iter().map(row).collect::<Vec<_>>());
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

/// The first attempt that works, or else the first of the main agent's calls that runs.
fn under_way(log: &CallLog) -> Option<Node> {
    let attempt = log.branches().iter().find(|branch| branch.is_attempt() && branch.is_working());
    let call = || log.running().find(|&index| log.all()[index].view.agent.is_main());
    attempt.map(|branch| Node::Branch(branch.info.id)).or_else(|| call().map(Node::Call))
}

fn newest(log: &CallLog) -> Option<Node> {
    let is_telling = |view: &CallView| view.agent.is_main() && view.origin != Origin::Connection && !view.is_hook();
    let call = log.all().iter().rposition(|call| is_telling(&call.view));
    let is_later = |branch: &&Branch| branch.is_attempt() && call.is_none_or(|index| index < branch.place);
    let attempt = log.branches().last().filter(is_later);
    attempt.map(|branch| Node::Branch(branch.info.id)).or(call.map(Node::Call))
}
