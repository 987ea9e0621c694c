//! The panes together: which one an action is meant for, and what passes between them.

use std::time::Instant;

use crossterm::event::KeyCode;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Position, Rect};

use super::calls::CallsPane;
use super::composer::Composer;
use super::context::{DrawContext, FRAME_WIDTH};
use super::conversation::ConversationPane;
use super::diff::DiffPane;
use super::layout::{self, Areas, Arrangement, Focus, Needs};
use super::options::OptionsBox;
use super::status;
use crate::config::Theme;
use crate::protocol::{Command, Diff, DraftCommand, ReviewId, Reviewed, Scope, Standing};
use crate::text;
use crate::ui::approval::Subject;
use crate::ui::attention::{self, MOST_COPIED_BYTES};
use crate::ui::keymap::{Action, Keymap, Place};
use crate::ui::outbox::{Effect, Outbox};
use crate::ui::state::offers::{self, Offer};
use crate::ui::state::{Chosen, SessionState};

/// More rows than any pane has.
const FAR: isize = isize::MAX / 2;
const BORDER_ROWS: u16 = 2;

/// What the modes take from the panes.
pub trait Cover {
    /// The rows that they need at the bottom of the calls pane, at this inner width.
    fn footer_height(&self, width: u16) -> u16;
    /// Whether typing would go to them, and not to the composer.
    fn takes_typing(&self) -> bool;
}

pub struct Panes {
    conversation: ConversationPane,
    options: OptionsBox,
    composer: Composer,
    calls: CallsPane,
    diff: DiffPane,
    arrangement: Arrangement,
    areas: Areas,
}

impl Panes {
    pub fn new(composer: Composer, theme: Theme) -> Self {
        Self {
            conversation: ConversationPane::default(),
            options: OptionsBox::default(),
            composer,
            calls: CallsPane::default(),
            diff: DiffPane::new(theme),
            arrangement: Arrangement::default(),
            areas: Areas::default(),
        }
    }

    pub fn composer(&mut self) -> &mut Composer {
        &mut self.composer
    }

    pub fn calls(&self) -> &CallsPane {
        &self.calls
    }

    pub fn options(&self) -> &OptionsBox {
        &self.options
    }

    /// Returns whether new options have come.
    pub fn follow_options(&mut self, session: &SessionState) -> bool {
        self.options.follow(session.options(), &self.composer)
    }

    /// The key of this letter has just been pressed, with the composer empty.
    pub fn notice_first_letter(&mut self, letter: char, session: &SessionState, now: Instant) {
        if let Some(options) = session.options().filter(|_| self.composer.short_text() == Some(letter.into())) {
            self.options.notice_letter(letter, options, &mut self.composer, now);
        }
    }

    /// Returns whether the key has moved among the options.
    pub fn step_pick(&mut self, key: KeyCode, session: &SessionState) -> bool {
        let options = session.options().filter(|_| matches!(key, KeyCode::Up | KeyCode::Down));
        options.is_some_and(|options| self.options.step(key == KeyCode::Down, options, &mut self.composer))
    }

    pub fn hold_pick(&mut self) {
        self.options.hold();
    }

    pub fn take_pick(&mut self, session: &SessionState) -> Option<Chosen> {
        self.options.take_pick(session.options(), &mut self.composer)
    }

    pub fn set_theme(&mut self, theme: Theme) {
        self.diff.set_theme(theme);
    }

    pub fn catch_up(&mut self) {
        self.diff.catch_up();
    }

    pub fn diff(&self) -> &DiffPane {
        &self.diff
    }

    pub fn diff_mut(&mut self) -> &mut DiffPane {
        &mut self.diff
    }

    /// As last drawn.
    pub fn areas(&self) -> Areas {
        self.areas
    }

    pub fn focus(&self) -> Focus {
        self.arrangement.focus()
    }

    pub fn set_focus(&mut self, focus: Focus) {
        self.arrangement.set_focus(focus);
    }

    pub fn unzoom(&mut self) {
        self.arrangement.unzoom();
    }

    /// The question on show.
    pub fn subject(&self, session: &SessionState) -> Option<Subject> {
        match self.calls.pending(session.calls()) {
            Some(asking) => Some(Subject::Call(asking.question.id)),
            None if session.is_at_budget() => Some(Subject::Budget),
            None if *self.diff.scope() != Scope::Session => None,
            None if let Some(review) = session.review() => Some(Subject::Draft(review.id)),
            // An attempt that changed nothing has no review, and the table has to stay.
            None => session.attempts_under_review().map(|_| Subject::Draft(ReviewId::default())),
        }
    }

    /// Whether the calls pane holds the question on show.
    fn is_asking(&self, session: &SessionState) -> bool {
        matches!(self.subject(session), Some(Subject::Call(_) | Subject::Budget))
    }

    /// The draft's review, and what the user has dropped from it.
    pub fn reviewed(&self, session: &SessionState) -> Option<Reviewed> {
        Some(Reviewed { id: session.review()?.id, dropped: self.diff.review().dropped().to_vec() })
    }

    /// What the checks say of what would be applied.
    pub fn standing(&self, session: &SessionState) -> Standing {
        let has_dropped = session.is_in_pending_draft() && !self.diff.review().dropped().is_empty();
        match session.standing() {
            Standing::Verified if has_dropped && session.review().is_some() => Standing::Stale,
            standing => standing,
        }
    }

    /// Whether the last frame had a changed line of the proposal or the draft in it.
    pub fn is_change_in_view(&self) -> bool {
        !self.areas.diff.is_empty() && self.diff.shows_change()
    }

    /// In place of approving a change of which no line is on the screen.
    pub fn bring_change_into_view(&mut self) {
        self.diff.show_current_hunk();
        if self.areas.diff.height <= BORDER_ROWS {
            self.set_focus(Focus::Diff);
        }
        self.composer.set_remark("nothing approved: no change in view");
    }

    /// Returns whether lines were being picked, with the keys that the user has now.
    pub fn stop_picking(&mut self) -> bool {
        let has_keys = self.focus() == Focus::Diff || (self.focus() == Focus::Calls && self.diff.has_proposal());
        let was_picking = has_keys && self.diff.is_picking();
        self.diff.stop_picking();
        was_picking
    }

    pub fn remember_diff(&mut self) {
        self.diff.remember();
    }

    pub fn restore_diff(&mut self) {
        self.diff.restore();
    }

    /// Takes in the session's review. The first after a task is shown from its start, whatever was on show.
    pub fn take_review(&mut self, is_first: bool, session: &SessionState, outbox: &Outbox) {
        let Some(review) = session.newest_review() else { return };
        self.diff.take_review(review);
        if is_first {
            self.diff.set_scope(Scope::Session, outbox);
            self.diff.start_review_at_top();
        }
    }

    pub fn forget_review(&mut self) {
        self.diff.forget_review();
    }

    /// Turns to the review, and asks for one if the screen has none.
    fn return_to_review(&mut self, session: &SessionState, outbox: &Outbox) {
        if session.review().is_none() && session.draft().is_pending {
            outbox.send(Command::Draft(DraftCommand::Review));
        }
        self.diff.set_scope(Scope::Session, outbox);
        self.set_focus(Focus::Diff);
    }

    /// Whether the focus is on a pane that shows the question, if there is one.
    pub fn is_focus_on_question(&self) -> bool {
        self.focus() == Focus::Calls || (self.focus() == Focus::Diff && self.diff.has_proposal())
    }

    pub fn start_session(&mut self) {
        self.conversation = ConversationPane::default();
        self.calls = CallsPane::default();
        self.diff.start_session();
    }

    pub fn start_task(&mut self, outbox: &Outbox) {
        self.calls.follow();
        self.diff.set_scope(Scope::Session, outbox);
    }

    /// `message` is the one that was taken back.
    pub fn rewind(&mut self, message: Option<String>) {
        self.calls.forget_choice();
        let Some(message) = message else { return };
        self.conversation.follow();
        if self.composer.is_empty() {
            self.composer.replace(&message);
        }
    }

    pub fn follow_calls(&mut self) {
        self.calls.follow();
    }

    pub fn jump_to_end(&mut self) {
        self.conversation.jump_to_end();
    }

    pub fn show_changes(&mut self, scope: &Scope, changes: Vec<Diff>) {
        self.diff.show_changes(scope, changes, self.focus() != Focus::Diff);
    }

    pub fn browse_session_changes(&mut self, outbox: &Outbox) {
        self.diff.set_scope(Scope::Session, outbox);
        self.diff.select_first_file();
        self.set_focus(Focus::Diff);
    }

    /// Shows what the keys would now answer: one question's proposal, those of several together, or none.
    pub fn show_proposal(&mut self, session: &SessionState) {
        let under_review = self.calls.under_review(session.calls());
        self.diff.show_proposal(offers::combined(&under_review), under_review.iter().any(Offer::applies_draft));
        self.diff.set_reviewing(matches!(self.subject(session), Some(Subject::Draft(_))));
    }

    pub fn is_searching(&self) -> bool {
        self.conversation.is_searching()
    }

    pub fn search(&mut self, text: &str, session: &SessionState) {
        self.conversation.start_search(text);
        self.find_next(false, "no match", session);
    }

    fn find_next(&mut self, is_down: bool, remark_if_none: &str, session: &SessionState) {
        self.set_focus(Focus::Conversation);
        if !self.conversation.find_next(session.transcript(), is_down) {
            self.composer.set_remark(remark_if_none);
        }
    }

    pub fn act(&mut self, action: Action, session: &SessionState, outbox: &mut Outbox) {
        match action {
            Action::NextPane | Action::PreviousPane => {
                let has_draft_to_review =
                    (session.is_in_pending_draft() && !session.is_busy()) || session.attempts_under_review().is_some();
                let was_writing = self.focus() == Focus::Composer;
                self.arrangement.step_focus(action == Action::NextPane, has_draft_to_review);
                self.calls.follow();
                if has_draft_to_review && was_writing && self.focus() == Focus::Diff {
                    self.return_to_review(session, outbox);
                }
            }
            Action::Down => self.step(1, session),
            Action::Up => self.step(-1, session),
            Action::Top => self.step(-FAR, session),
            Action::Bottom => self.step(FAR, session),
            Action::PageDown => self.page(1, session),
            Action::PageUp => self.page(-1, session),
            Action::Copy | Action::CopyInner => self.copy(action == Action::CopyInner, session, outbox),
            Action::NewLine => self.composer.insert("\n"),
            Action::FindOlder | Action::FindNewer => {
                self.find_next(action == Action::FindNewer, "no further match", session);
            }
            Action::ReviewAll => {
                self.calls.toggle_together(session.calls());
                self.diff.regroup_proposal(offers::combined(&self.calls.under_review(session.calls())));
            }
            Action::DropHunk | Action::DropFile => self.act_on_diff(action, session, outbox),
            Action::ShowDiff => {
                self.diff.set_scope(self.selected_call_scope(session), outbox);
                self.set_focus(Focus::Diff);
            }
            Action::OpenFile if session.is_in_pending_draft() => {
                self.composer.set_remark("apply the draft to open its files");
            }
            Action::NextScope => self.diff.set_scope(self.next_scope(session), outbox),
            _ => match action.place() {
                Place::Conversation => self.conversation.act(action, session.transcript()),
                Place::Calls => self.calls.act(action, session.calls(), outbox),
                Place::Diff => self.act_on_diff(action, session, outbox),
                _ => self.arrangement.act(action),
            },
        }
    }

    fn act_on_diff(&mut self, action: Action, session: &SessionState, outbox: &mut Outbox) {
        if let Err(why) = self.diff.act(action, session, outbox) {
            self.composer.set_remark(why);
        }
    }

    fn selected_call_scope(&self, session: &SessionState) -> Scope {
        // What an agent changes is on its fork, and comes to the session with the call that started it.
        let call = match self.calls.selected_branch(session.calls()) {
            Some(branch) => branch.info.call.clone(),
            None => self.calls.selected(session.calls()).map(|call| call.view.id.clone()),
        };
        call.map_or(Scope::Session, Scope::Call)
    }

    fn next_scope(&self, session: &SessionState) -> Scope {
        match self.diff.scope() {
            Scope::Session => {
                let selected = self.calls.selected(session.calls());
                Scope::Task(selected.map_or(session.task(), |call| call.view.task))
            }
            Scope::Task(_) => self.selected_call_scope(session),
            _ => Scope::Session,
        }
    }

    fn step(&mut self, rows: isize, session: &SessionState) {
        match self.focus() {
            Focus::Calls if self.diff.has_proposal() => self.diff.scroll(rows),
            Focus::Calls if self.calls.pending(session.calls()).is_some() => self.calls.scroll_details(rows),
            Focus::Calls => self.calls.select(session.calls(), rows),
            Focus::Diff => self.diff.scroll(rows),
            _ if rows == FAR => self.conversation.jump_to_end(),
            _ if rows == -FAR => self.conversation.jump_to_start(),
            _ => self.conversation.scroll(session.transcript(), rows),
        }
    }

    fn page(&mut self, pages: isize, session: &SessionState) {
        let rows = |area: Rect| pages * (area.height as isize - 5).max(1);
        match self.focus() {
            Focus::Calls if !self.diff.has_proposal() || self.arrangement.is_zoomed() => {
                self.calls.scroll_details(rows(self.areas.calls));
            }
            Focus::Calls | Focus::Diff => self.diff.scroll(rows(self.areas.diff)),
            _ => self.conversation.scroll(session.transcript(), rows(self.areas.conversation)),
        }
    }

    pub fn click(&mut self, point: Position) {
        self.calls.click(point);
        self.set_focus(self.areas.pane_at(point));
    }

    pub fn wheel(&mut self, point: Position, rows: isize, session: &SessionState) {
        let log = session.calls();
        let is_over_list = self.calls.is_in_list(point);
        match self.areas.pane_at(point) {
            Focus::Calls if is_over_list && self.calls.pending(log).is_none() => self.calls.select(log, rows.signum()),
            Focus::Calls => self.calls.scroll_details(rows),
            Focus::Diff => self.diff.scroll(rows),
            Focus::Composer | Focus::Conversation => self.conversation.scroll(session.transcript(), rows),
        }
    }

    /// Copies logical lines, never the cells on screen, so no border or neighbouring pane comes along.
    fn copy(&mut self, inner: bool, session: &SessionState, outbox: &mut Outbox) {
        let copied = match self.focus() {
            Focus::Diff => self.diff.copy(),
            Focus::Calls => self.calls.copy(session.calls(), inner),
            Focus::Composer | Focus::Conversation => self.conversation.copy(session.transcript(), inner),
        };
        let copied = copied.unwrap_or_default();
        if copied.is_empty() {
            self.composer.set_remark("nothing to copy");
        } else if copied.len() > MOST_COPIED_BYTES {
            self.composer.set_remark("too large for a terminal's clipboard");
        } else {
            outbox.push_effect(Effect::Send(attention::copy_sequence(&copied)));
            self.composer.set_remark(format!("copied {}", text::count(copied.lines().count(), "line")));
        }
    }

    /// Gives each pane its area for the next frame.
    pub fn arrange(&mut self, screen: Rect, session: &SessionState, cover: &impl Cover, now: Instant) {
        let is_engaged = !self.composer.is_empty() || self.is_asking(session);
        let is_working = session.is_busy() && session.options().is_none();
        self.arrangement.follow_moment(is_engaged, is_working, now);
        let width = self.arrangement.shared_calls_width(screen).saturating_sub(FRAME_WIDTH);
        let log = session.calls();
        let question = self.is_asking(session).then(|| {
            self.calls.details_height(log, width, self.diff.has_proposal()) + cover.footer_height(width) + BORDER_ROWS
        });
        let mut proposal = None;
        if self.diff.has_proposal() {
            let rows = if layout::is_wide(screen) { None } else { self.diff.short_proposal_height(width) };
            proposal = Some(rows.map_or(u16::MAX, |rows| rows + BORDER_ROWS));
        }
        let has_review = self.diff.is_reviewing();
        let needs = Needs {
            has_calls: !log.all().is_empty() || !log.branches().is_empty(),
            question,
            neighbours: if layout::is_wide(screen) { self.calls.neighbours_height(log, width) } else { 0 },
            has_diff: self.diff.has_changes() || has_review || proposal.is_some(),
            has_review,
            proposal,
            composer_rows: if layout::is_wide(screen) { 1 } else { self.composer.height(width) },
        };
        self.areas = self.arrangement.areas(screen, needs);
    }

    pub fn draw(
        &mut self,
        frame: &mut Frame,
        session: &SessionState,
        keymap: &Keymap,
        cover: &impl Cover,
        now: Instant,
    ) {
        let is_asking = self.is_asking(session);
        let standing = self.standing(session);
        let comments = self.diff.comments().count();
        let context = DrawContext { session, keymap, focus: self.focus(), is_asking, standing, comments, now };
        self.draw_conversation(frame, cover, &context);

        let buffer = frame.buffer_mut();
        let footer_height = cover.footer_height(self.areas.calls.width.saturating_sub(FRAME_WIDTH));
        let filled = self.arrangement.question_height().filter(|_| is_asking);
        self.areas.calls_footer = self.calls.draw(buffer, self.areas.calls, filled, footer_height, &context);

        let pending = self.calls.pending(session.calls());
        let is_preview = pending.is_some_and(|asking| asking.question.effects.involves_preview());
        let has_keys = if self.diff.has_proposal() {
            // Without the calls pane, the diff's bottom border is left to the keys that answer.
            self.is_focus_on_question() && !self.areas.calls.is_empty()
        } else {
            self.focus() == Focus::Diff && !self.diff.is_reviewing()
        };
        self.diff.draw(buffer, self.areas.diff, is_preview, has_keys, &context);
        // A remark's own place is above the composer.
        match self.composer.remark().filter(|_| self.areas.conversation.is_empty()) {
            Some(remark) => status::draw_remark(buffer, self.areas.status, remark),
            None => status::draw(buffer, self.areas.status, &context),
        }
    }

    fn draw_conversation(&mut self, frame: &mut Frame, cover: &impl Cover, context: &DrawContext) {
        let inner = self.conversation.draw_frame(frame.buffer_mut(), self.areas.conversation, context);
        let composer_height = self.composer.height(inner.width).min((inner.height / 2).max(1));
        let heights = [Constraint::Fill(1), Constraint::Length(1), Constraint::Length(composer_height)];
        let [entries, rule, composer] = Layout::vertical(heights).areas(inner);
        self.areas.composer = composer;
        self.areas.composer_rule = rule;

        let said = self.options.draw(frame.buffer_mut(), entries, cover.takes_typing(), context);
        self.conversation.draw(frame.buffer_mut(), said, context);
        let is_writing = context.focus == Focus::Composer;
        if is_writing {
            self.composer.draw_completions(frame.buffer_mut(), entries);
        }
        self.composer.draw_rule(frame.buffer_mut(), rule, self.conversation.is_scrolled(), context);
        self.composer.draw(frame, composer, is_writing && !cover.takes_typing(), context);
    }
}
