//! Which pane has the focus, and where the panes go. The room follows the moment, unless the user has set a size.

use std::time::{Duration, Instant};

use ratatui::layout::{Constraint, Layout, Position, Rect};

use crate::ui::keymap::Action;

/// The conversation's share of the width, in per cent.
const READING_SPLIT: u16 = 66;
const DECIDING_SPLIT: u16 = 36;
/// After an answer the panes stay as they are for this long, because the next question often follows at once.
const LINGER: Duration = Duration::from_secs(2);
/// The height of a pane that shows only its title.
const TITLE: u16 = 1;
/// From this height, stacked panes have room for the changes while the user reads.
const TALL: u16 = 36;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Focus {
    #[default]
    Composer,
    Calls,
    Diff,
    Conversation,
}

/// An empty area is a pane that is not shown.
#[derive(Clone, Copy, Default)]
pub struct Areas {
    pub conversation: Rect,
    pub calls: Rect,
    pub diff: Rect,
    pub status: Rect,
    /// Inside the conversation pane; known once that is drawn.
    pub composer: Rect,
    /// The line above the composer; likewise.
    pub composer_rule: Rect,
    /// The rows of the calls pane that are left to the modes; known once that is drawn.
    pub calls_footer: Rect,
}

impl Areas {
    pub fn pane_at(&self, point: Position) -> Focus {
        if self.calls.contains(point) {
            Focus::Calls
        } else if self.diff.contains(point) {
            Focus::Diff
        } else if self.composer.contains(point) {
            Focus::Composer
        } else {
            Focus::Conversation
        }
    }
}

/// What the panes have to show.
#[derive(Clone, Copy, Default)]
pub struct Needs {
    pub has_calls: bool,
    /// The height at which the calls pane shows all of the question, if there is one.
    pub question: Option<u16>,
    /// Further rows, for the calls around the one that asks.
    pub neighbours: u16,
    pub has_diff: bool,
    /// The diff pane shows a draft, to be read beside the report.
    pub has_review: bool,
    /// The height at which the diff pane shows all of the proposal, if there is one. Only stacked panes go by it.
    pub proposal: Option<u16>,
    pub composer_rows: u16,
}

impl Needs {
    fn calls_rows(&self) -> u16 {
        self.question.unwrap_or_default() + self.neighbours
    }
}

pub fn is_wide(area: Rect) -> bool {
    area.width >= 100 && area.height >= 20
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Moment {
    #[default]
    Reading,
    Deciding,
    /// The panes stay as they were for the last question, until then.
    Lingering(Instant),
}

#[derive(Default)]
pub struct Arrangement {
    focus: Focus,
    is_zoomed: bool,
    moment: Moment,
    /// What the last question needed. Within a run of questions it never shrinks, so the keys keep their row.
    asked: Option<Needs>,
    /// The sizes that the user has set.
    own_split: Option<u16>,
    own_calls_height: Option<u16>,
    /// As last drawn.
    calls_height: u16,
}

impl Arrangement {
    pub fn act(&mut self, action: Action) {
        let calls_height = self.calls_height;
        match action {
            Action::Zoom | Action::ZoomPane => self.is_zoomed = !self.is_zoomed,
            Action::SplitLeft => self.own_split = Some(self.split().saturating_sub(5).max(20)),
            Action::SplitRight => self.own_split = Some((self.split() + 5).min(75)),
            Action::SplitUp => self.own_calls_height = Some(calls_height.saturating_sub(2)),
            Action::SplitDown => self.own_calls_height = Some(calls_height + 2),
            Action::ResetSizes => {
                self.own_split = None;
                self.own_calls_height = None;
            }
            _ => {}
        }
    }

    /// A draft that waits for its review comes before the calls that made it.
    pub fn step_focus(&mut self, is_forward: bool, has_draft: bool) {
        let mut order = [Focus::Composer, Focus::Calls, Focus::Diff, Focus::Conversation];
        if has_draft {
            order.swap(1, 2);
        }
        let position = order.iter().position(|&focus| focus == self.focus).unwrap_or_default();
        let step = if is_forward { 1 } else { order.len() - 1 };
        self.focus = order[(position + step) % order.len()];
    }

    pub fn focus(&self) -> Focus {
        self.focus
    }

    pub fn set_focus(&mut self, focus: Focus) {
        self.focus = focus;
    }

    pub fn is_zoomed(&self) -> bool {
        self.is_zoomed
    }

    pub fn unzoom(&mut self) {
        self.is_zoomed = false;
    }

    /// Call it before each frame. A running task draws one every second, which is how lingering comes to an end.
    /// `is_engaged` says that a message is half written or a question waits, so that a key may come at any time.
    pub fn follow_moment(&mut self, is_engaged: bool, is_busy: bool, now: Instant) {
        self.moment = match (self.focus, self.moment) {
            (Focus::Calls | Focus::Diff, _) => Moment::Deciding,
            (Focus::Composer, moment) if is_engaged => moment,
            (Focus::Composer, Moment::Deciding) if is_busy && self.asked.is_some() => Moment::Lingering(now + LINGER),
            (Focus::Composer, Moment::Lingering(until)) if is_busy && now < until => self.moment,
            _ => Moment::Reading,
        };
    }

    fn split(&self) -> u16 {
        self.own_split.unwrap_or(if self.moment == Moment::Reading { READING_SPLIT } else { DECIDING_SPLIT })
    }

    fn fills_screen(&self, screen: Rect) -> bool {
        self.is_zoomed || screen.height.saturating_sub(1) < 16
    }

    /// The width of the calls pane beside or above the others.
    pub fn shared_calls_width(&self, screen: Rect) -> u16 {
        if !is_wide(screen) {
            return screen.width;
        }
        screen.width - (u32::from(screen.width) * u32::from(self.split()) / 100) as u16
    }

    /// The needs to go by: within a run of questions, those of the largest so far.
    fn steadied(&mut self, needs: Needs) -> Needs {
        let is_between_questions = self.focus == Focus::Composer && self.moment != Moment::Reading;
        self.asked = match self.asked {
            // A question without a diff has had the whole height, which the next one's diff cannot spare.
            Some(earlier) if needs.question.is_some() && needs.proposal.is_some() == earlier.proposal.is_some() => {
                let question = needs.question.max(earlier.question);
                let neighbours = needs.calls_rows().max(earlier.calls_rows()) - question.unwrap_or_default();
                Some(Needs { question, neighbours, ..needs })
            }
            _ if needs.question.is_some() => Some(needs),
            Some(earlier) if is_between_questions => Some(Needs { composer_rows: needs.composer_rows, ..earlier }),
            _ => None,
        };
        self.asked.unwrap_or(needs)
    }

    /// The rows of the calls pane that the question is to fill. An empty diff pane may have left it more.
    pub fn question_height(&self) -> Option<u16> {
        let needs = self.asked.filter(|_| !self.is_zoomed && self.own_calls_height.is_none())?;
        Some(needs.question? + needs.neighbours)
    }

    pub fn areas(&mut self, screen: Rect, needs: Needs) -> Areas {
        let needs = self.steadied(needs);
        let [body, status] = Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(screen);
        let mut areas = Areas { status, ..Areas::default() };
        if self.fills_screen(screen) {
            match self.focus {
                // A change cannot be approved unseen, so it shares even a low screen.
                Focus::Calls if needs.proposal.is_some() && !self.is_zoomed && body.height >= 8 => {
                    let diff_height = needs.proposal.unwrap_or_default().min(body.height.div_ceil(2));
                    let calls_height = Constraint::Length((body.height - diff_height).max(5));
                    [areas.calls, areas.diff] = Layout::vertical([calls_height, Constraint::Fill(1)]).areas(body);
                }
                Focus::Calls => areas.calls = body,
                Focus::Diff => areas.diff = body,
                Focus::Composer | Focus::Conversation => areas.conversation = body,
            }
            return areas;
        }
        if is_wide(screen) && !self.is_all_conversation(&needs) {
            let right_width = Constraint::Length(self.shared_calls_width(screen));
            let [left, right] = Layout::horizontal([Constraint::Fill(1), right_width]).areas(body);
            let calls_height = Constraint::Length(self.wide_calls_height(body.height, &needs));
            areas.conversation = left;
            [areas.calls, areas.diff] = Layout::vertical([calls_height, Constraint::Fill(1)]).areas(right);
        } else {
            // The conversation comes last, so that the composer keeps its row whatever opens above it.
            match self.stacked_heights(body.height, &needs) {
                [TITLE, TITLE] => {
                    let [titles, rest] = Layout::vertical([Constraint::Length(TITLE), Constraint::Fill(1)]).areas(body);
                    [areas.calls, areas.diff] =
                        Layout::horizontal([Constraint::Fill(1), Constraint::Fill(2)]).areas(titles);
                    areas.conversation = rest;
                }
                [calls, diff] => {
                    let heights = [Constraint::Length(calls), Constraint::Length(diff), Constraint::Fill(1)];
                    [areas.calls, areas.diff, areas.conversation] = Layout::vertical(heights).areas(body);
                }
            }
        }
        self.calls_height = areas.calls.height;
        areas
    }

    fn is_all_conversation(&self, needs: &Needs) -> bool {
        let has_own_size = self.own_split.is_some() || self.own_calls_height.is_some();
        let is_empty = !needs.has_calls && !needs.has_diff && needs.question.is_none();
        is_empty && !has_own_size && self.moment == Moment::Reading
    }

    /// The user's own height, within `room`. A question always keeps the rows for its keys and some of its details.
    fn own_height(&self, room: u16, needs: &Needs) -> Option<u16> {
        let least = if needs.question.is_some() { 6 } else { 3 };
        Some(self.own_calls_height?.max(least).min(room))
    }

    fn wide_calls_height(&self, height: u16, needs: &Needs) -> u16 {
        if let Some(own) = self.own_height(height - 6, needs) {
            return own;
        }
        let question = needs.question.map(|rows| rows + needs.neighbours);
        match (question, self.focus) {
            (Some(rows), _) if needs.proposal.is_some() => rows.min(height / 2),
            _ if !needs.has_diff && self.focus != Focus::Diff => height - TITLE,
            (Some(rows), _) => rows.min(height - 5),
            (None, Focus::Calls) => height * 2 / 3,
            _ if !needs.has_calls => TITLE,
            (None, Focus::Diff) => (height / 5).max(5),
            _ if needs.has_review => (height / 5).max(5),
            _ => height * 2 / 5,
        }
    }

    /// Of Calls and of Diff.
    fn stacked_heights(&self, height: u16, needs: &Needs) -> [u16; 2] {
        // The borders, the rule, the composer and, unless a change needs them, two rows of what was said.
        let said = if needs.proposal.is_some() { 0 } else { 2 };
        let least_conversation = needs.composer_rows.max(1).saturating_mul(2).saturating_add(2 + said).min(height / 2);
        let room = height - least_conversation;
        let is_reading = self.moment == Moment::Reading;
        let [calls, diff] = match (needs.question, needs.proposal) {
            (Some(question), Some(proposal)) => {
                let calls = question.min(room.saturating_sub(proposal).max(room / 2));
                [calls, proposal.min(room - calls)]
            }
            (Some(question), None) => [question.min(room - TITLE), TITLE],
            _ if self.focus == Focus::Calls => [room - TITLE, TITLE],
            _ if needs.has_review && !is_reading => [TITLE, (height - TITLE - (height / 3).max(7)).min(room - TITLE)],
            _ if self.focus == Focus::Diff => [TITLE, room - TITLE],
            _ if needs.has_diff && height >= TALL => [TITLE, height / 3],
            // Its keys are on its border.
            _ if needs.has_review => [TITLE, (height / 4).max(5)],
            _ => [TITLE, TITLE],
        };
        match self.own_height(room - if diff == TITLE { TITLE } else { 5 }, needs) {
            Some(own) => [own, diff.min(room - own)],
            None => [calls, diff],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SCREEN: Rect = Rect::new(0, 0, 120, 40);
    const WORKING: Needs = Needs {
        has_calls: true,
        question: None,
        neighbours: 0,
        has_diff: true,
        has_review: false,
        proposal: None,
        composer_rows: 1,
    };

    fn asking(rows: u16) -> Needs {
        Needs { question: Some(rows), proposal: Some(u16::MAX), ..WORKING }
    }

    fn frame(arrangement: &mut Arrangement, focus: Focus, needs: Needs, now: Instant) -> [Rect; 3] {
        arrangement.set_focus(focus);
        arrangement.follow_moment(false, true, now);
        let areas = arrangement.areas(SCREEN, needs);
        [areas.conversation, areas.calls, areas.diff]
    }

    #[test]
    fn nothing_moves_within_a_run_of_questions() {
        let mut arrangement = Arrangement::default();
        let start = Instant::now();
        let first = frame(&mut arrangement, Focus::Calls, asking(9), start);
        assert_eq!(frame(&mut arrangement, Focus::Composer, WORKING, start), first);
        assert_eq!(frame(&mut arrangement, Focus::Calls, asking(7), start), first);
        assert_eq!(frame(&mut arrangement, Focus::Calls, Needs { neighbours: 3, ..asking(6) }, start), first);
        assert_eq!(frame(&mut arrangement, Focus::Composer, WORKING, start), first);
        let [conversation, ..] = frame(&mut arrangement, Focus::Composer, WORKING, start + LINGER);
        assert_eq!((first[0].width, conversation.width), (43, 79));
    }

    #[test]
    fn a_diff_has_its_room_after_a_question_with_long_output() {
        let now = Instant::now();
        let by_itself = frame(&mut Arrangement::default(), Focus::Calls, asking(9), now);
        let mut arrangement = Arrangement::default();
        frame(&mut arrangement, Focus::Calls, Needs { proposal: None, ..asking(500) }, now);
        assert_eq!(frame(&mut arrangement, Focus::Calls, asking(9), now), by_itself);
    }

    #[test]
    fn a_size_that_the_user_has_set_stays() {
        let mut arrangement = Arrangement::default();
        let now = Instant::now();
        let usual = frame(&mut arrangement, Focus::Conversation, WORKING, now);
        arrangement.act(Action::SplitLeft);
        arrangement.act(Action::SplitUp);
        let own = frame(&mut arrangement, Focus::Conversation, WORKING, now);
        assert!(own[0].width < usual[0].width && own[1].height < usual[1].height);
        assert_eq!(frame(&mut arrangement, Focus::Calls, asking(9), now), own);
        arrangement.act(Action::ResetSizes);
        assert_eq!(frame(&mut arrangement, Focus::Conversation, WORKING, now), usual);
    }

    #[test]
    fn the_composer_keeps_its_row_and_every_pane_has_one_at_any_size() {
        let empty = Needs::default();
        let review = Needs { has_review: true, ..WORKING };
        let long_message = Needs { composer_rows: 500, ..asking(1000) };
        for screen in (17..60).flat_map(|height| [60, 100].map(|width| Rect::new(0, 0, width, height))) {
            for needs in [empty, WORKING, review, asking(7), long_message] {
                for focus in [Focus::Composer, Focus::Calls, Focus::Diff] {
                    for own_calls_height in [None, Some(0), Some(99)] {
                        let mut arrangement = Arrangement { focus, own_calls_height, ..Arrangement::default() };
                        arrangement.follow_moment(false, false, Instant::now());
                        let areas = arrangement.areas(screen, needs);
                        assert_eq!(areas.conversation.bottom(), areas.status.y);
                        assert!(areas.conversation.height >= 4 && !areas.calls.is_empty() && !areas.diff.is_empty());
                    }
                }
            }
        }
    }
}
