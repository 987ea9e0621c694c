//! The diff pane: the proposal or the draft under review if there is one, and otherwise the changes of one scope.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::attempts;
use super::context::{DrawContext, FRAME_WIDTH};
use super::layout::Focus;
use super::review::ReviewPage;
use crate::config::Theme;
use crate::protocol::{Command, Diff, DraftReview, Extent, Revert, Scope, WideRevert};
use crate::text;
use crate::ui::diff::{Comments, Drops, Form, Marks, Spot, Viewer};
use crate::ui::keymap::Action;
use crate::ui::outbox::{Borrower, Effect, Outbox};
use crate::ui::paint::{self, PaneFrame, Spans, span};
use crate::ui::state::SessionState;
use crate::ui::theme;

/// How far one key moves along long lines.
const SHIFT_COLUMNS: isize = 24;

pub struct DiffPane {
    scope: Scope,
    changes: Viewer,
    /// Empty while no change waits for an answer.
    proposal: Viewer,
    /// The proposal is the draft, so the two share what is dropped.
    proposes_draft: bool,
    review: ReviewPage,
    /// The review is on show, in place of the session's changes.
    is_reviewing: bool,
    /// The attempt that the last key in the review stands for. The key acts only once it has proved to be no text.
    named_attempt: Option<u32>,
    form: Form,
    remembered: Option<Remembered>,
    /// They outlast the diff that they were made on, and the session too.
    comments: Comments,
}

/// The pane as it was before some keys that may prove to be text.
struct Remembered {
    form: Form,
    marks: Marks,
}

/// As much of a title as fits. Its path is shortened first, and then its last parts go whole.
fn whole_parts(title: &str, width: usize) -> String {
    let fitted = paint::shorten(&[title.into()], width).to_string();
    match title.rfind(" · hunk").or_else(|| title.rfind(" (")) {
        Some(end) if fitted.ends_with('…') => whole_parts(&title[..end], width),
        _ => title.into(),
    }
}

impl DiffPane {
    pub fn new(theme: Theme) -> Self {
        Self {
            scope: Scope::Session,
            changes: Viewer::default(),
            proposal: Viewer::default(),
            proposes_draft: false,
            review: ReviewPage::default(),
            is_reviewing: false,
            named_attempt: None,
            form: Form::new(theme),
            remembered: None,
            comments: Comments::default(),
        }
    }

    pub fn set_theme(&mut self, theme: Theme) {
        self.form.theme = theme;
    }

    pub fn start_session(&mut self) {
        self.scope = Scope::Session;
        self.changes = Viewer::default();
        self.forget_review();
    }

    /// An error says why the key does nothing here.
    pub fn act(&mut self, action: Action, session: &SessionState, outbox: &mut Outbox) -> Result<(), &'static str> {
        match action {
            Action::NextHunk => self.shown().step_hunk(1),
            Action::PreviousHunk => self.shown().step_hunk(-1),
            Action::NextFile => self.shown().step_file(1),
            Action::PreviousFile => self.shown().step_file(-1),
            Action::Right => self.shown().shift(SHIFT_COLUMNS),
            Action::Left => self.shown().shift(-SHIFT_COLUMNS),
            Action::SideBySide => self.form.side_by_side = !self.form.side_by_side,
            Action::MoreContext => self.form.widen(true),
            Action::LessContext => self.form.widen(false),
            Action::SplitHunk => self.shown().split_hunk(),
            Action::PickLines if self.is_picking() => self.stop_picking(),
            Action::PickLines => self.placed().start_picking(),
            Action::PickBelow => self.placed().extend_pick(1),
            Action::PickAbove => self.placed().extend_pick(-1),
            Action::DropHunk => self.shown().toggle_dropped_part()?,
            Action::DropFile => self.shown().toggle_dropped_file(),
            Action::RevertHunk => {
                let extent = self.shown().part_extent()?;
                self.revert(extent, outbox);
            }
            Action::RevertFile => {
                let extent = self.shown().file_extent()?;
                self.revert(extent, outbox);
            }
            Action::RevertAll => outbox.send(Command::PlanRevert(WideRevert::All(self.scope.clone()))),
            Action::UndoRevert => outbox.send(Command::UndoRevert),
            Action::OpenFile => {
                if let Some((path, line)) = self.shown().place() {
                    let path = session.info().root.join(path);
                    outbox.push_effect(Effect::Lend(Borrower::FileEditor { path, line }));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn revert(&self, extent: Extent, outbox: &Outbox) {
        outbox.send(Command::Revert(Revert { scope: self.scope.clone(), extent }));
    }

    fn shown(&mut self) -> &mut Viewer {
        let form = self.form;
        let (viewer, _) = self.shown_with_comments();
        viewer.set_form(form);
        viewer
    }

    /// The same, for a key that goes by the rows in view.
    fn placed(&mut self) -> &mut Viewer {
        let form = self.form;
        let (viewer, comments) = self.shown_with_comments();
        viewer.set_form(form);
        viewer.finish_jump(comments);
        viewer
    }

    fn shown_with_comments(&mut self) -> (&mut Viewer, &Comments) {
        let viewer = if self.has_proposal() {
            &mut self.proposal
        } else if self.is_reviewing {
            self.review.viewer_mut()
        } else {
            &mut self.changes
        };
        (viewer, &self.comments)
    }

    fn on_show(&self) -> &Viewer {
        if self.has_proposal() {
            &self.proposal
        } else if self.is_reviewing {
            self.review.viewer()
        } else {
            &self.changes
        }
    }

    pub fn comments(&self) -> &Comments {
        &self.comments
    }

    pub fn comments_mut(&mut self) -> &mut Comments {
        &mut self.comments
    }

    /// What a new comment would be about.
    pub fn spot(&mut self) -> Option<Spot> {
        self.shown().spot()
    }

    pub fn is_picking(&self) -> bool {
        self.on_show().is_picking()
    }

    pub fn stop_picking(&mut self) {
        self.shown().stop_picking();
    }

    /// While lines are picked, the keys for a hunk act on those.
    pub fn reword(&self, hints: &mut Spans) {
        for hint in hints.iter_mut().filter(|_| self.is_picking()) {
            match &*hint.content {
                " drop hunk" => hint.content = " drop line".into(),
                " revert hunk" => hint.content = " revert line".into(),
                " lines" => hint.content = " hunks".into(),
                _ => {}
            }
        }
    }

    /// Whether the last frame had a changed line in it. Where no file changes, there is none to ask for.
    pub fn shows_change(&self) -> bool {
        self.on_show().is_empty() || self.on_show().shows_change()
    }

    pub fn remember(&mut self) {
        self.remembered = Some(Remembered { form: self.form, marks: self.shown().marks() });
    }

    pub fn restore(&mut self) {
        if let Some(Remembered { form, marks }) = self.remembered.take() {
            self.form = form;
            self.shown().restore(marks);
        }
    }

    pub fn review(&self) -> &ReviewPage {
        &self.review
    }

    pub fn take_review(&mut self, review: &DraftReview) {
        self.return_drops_to_review();
        self.review.show(review);
        self.remembered = None;
    }

    pub fn forget_review(&mut self) {
        self.review = ReviewPage::default();
        self.proposes_draft = false;
    }

    /// For when a question that showed the draft has gone without applying it.
    fn return_drops_to_review(&mut self) {
        if std::mem::take(&mut self.proposes_draft) {
            self.review.take_over(&self.proposal);
        }
    }

    pub fn set_reviewing(&mut self, is_reviewing: bool) {
        self.is_reviewing = is_reviewing;
    }

    pub fn is_reviewing(&self) -> bool {
        self.is_reviewing
    }

    pub fn named_attempt(&self) -> Option<u32> {
        self.named_attempt
    }

    pub fn set_named_attempt(&mut self, number: Option<u32>) {
        self.named_attempt = number;
    }

    pub fn start_review_at_top(&mut self) {
        self.review.viewer_mut().select(0);
    }

    pub fn show_current_hunk(&mut self) {
        self.shown().show_current_hunk();
    }

    pub fn catch_up(&mut self) {
        self.shown().catch_up();
    }

    /// Whether the file in view has yet to show its lines.
    pub fn is_loading(&self) -> bool {
        self.on_show().is_loading()
    }

    /// Whether another frame would show more, with no input.
    pub fn is_unfinished(&self) -> bool {
        self.on_show().is_unfinished()
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    pub fn set_scope(&mut self, scope: Scope, outbox: &Outbox) {
        if scope != self.scope {
            self.scope = scope.clone();
            outbox.send(Command::ShowChanges(scope));
        }
    }

    /// With `follow`, it turns to the file that has just changed.
    pub fn show_changes(&mut self, scope: &Scope, changes: Vec<Diff>, follow: bool) {
        if *scope == self.scope {
            self.changes.show(changes, follow);
        }
    }

    pub fn has_changes(&self) -> bool {
        !self.changes.is_empty()
    }

    /// The files that the session has changed; `None` while another scope is on show.
    pub fn session_files(&self) -> Option<Vec<String>> {
        (self.scope == Scope::Session).then(|| self.changes.names().collect())
    }

    pub fn show_proposal(&mut self, changes: Vec<Diff>, is_draft: bool) {
        self.return_drops_to_review();
        self.remembered = None;
        self.proposal = Viewer::default();
        self.proposal.show(changes, false);
        self.proposes_draft = is_draft;
        if is_draft {
            self.proposal.drop_as_in(self.review.viewer());
        }
    }

    /// Shows more or fewer of the same calls. What was dropped stays so.
    pub fn regroup_proposal(&mut self, changes: Vec<Diff>) {
        self.remembered = None;
        self.proposal.show_revised(changes, Vec::new());
        self.proposal.select(0);
    }

    pub fn has_proposal(&self) -> bool {
        !self.proposal.is_empty()
    }

    /// What the user has left out of the proposal.
    pub fn dropped(&self) -> &Drops {
        self.proposal.dropped()
    }

    /// The rows that show all of the proposal, where that is one short diff.
    pub fn short_proposal_height(&mut self, width: u16) -> Option<u16> {
        self.proposal.set_form(self.form);
        self.proposal.short_height(width, &self.comments)
    }

    pub fn select_first_file(&mut self) {
        self.shown().select(0);
    }

    pub fn scroll(&mut self, rows: isize) {
        self.placed().scroll(rows);
    }

    pub fn copy(&mut self) -> Option<String> {
        self.shown().copy()
    }

    /// `has_keys` says that its keys apply, and so are hinted at.
    pub fn draw(&mut self, buffer: &mut Buffer, area: Rect, is_preview: bool, has_keys: bool, context: &DrawContext) {
        if area.is_empty() {
            return;
        }
        let attempts = context.session.attempts().filter(|_| self.is_reviewing);
        let source = match &self.scope {
            _ if self.has_proposal() && is_preview => "previewed".into(),
            _ if self.proposes_draft => "draft".into(),
            _ if self.has_proposal() => "proposed".into(),
            _ if let Some(attempts) = attempts => format!("attempt {}", attempts.chosen),
            _ if self.is_reviewing => "draft".into(),
            Scope::Session if context.session.is_in_pending_draft() => "draft".into(),
            Scope::Session if !self.has_changes() => "no changes".into(),
            Scope::Session => "session".into(),
            Scope::Task(task) | Scope::Since(task) => format!("task {task}"),
            Scope::Call(id) => format!("call {}", text::clip(id, 12)),
        };
        let mut hints = context.hints(if has_keys { self.hinted_actions() } else { &[] }, area);
        self.reword(&mut hints);
        let focused = context.focus == Focus::Diff;
        let room = usize::from(area.width.saturating_sub(FRAME_WIDTH)).saturating_sub("Diff · ".chars().count());
        let detail = whole_parts(&(source + &self.shown().whereabouts()), room);
        let frame = PaneFrame { name: "Diff", detail, focused, hints };
        let mut inner = frame.draw(buffer, area);
        if let Some(attempts) = attempts {
            inner = attempts::draw(buffer, inner, attempts);
        }
        if let Some(review) = context.session.review().filter(|_| self.is_reviewing) {
            return self.review.draw(buffer, inner, review, &self.comments, context);
        }
        // Changes that pass by while the model works have not been read.
        let is_read = focused || self.has_proposal();
        let (viewer, comments) = self.shown_with_comments();
        if viewer.is_empty() {
            paint::draw_rows(buffer, inner, [&paint::clip(&[span("No changes.", theme::DIM)], inner.width.into())]);
        }
        viewer.draw(buffer, inner, comments, is_read);
    }

    /// The likeliest first.
    fn hinted_actions(&self) -> &'static [Action] {
        use Action::*;
        match (self.has_proposal(), self.is_picking()) {
            (true, true) => &[Comment, Down, PickBelow, PickLines, NextHunk, Copy],
            (true, false) => &[Comment, Down, NextHunk, NextFile, PickLines, SplitHunk, SideBySide, MoreContext, Right],
            (false, true) => &[RevertHunk, Comment, Down, PickBelow, PickLines, UndoRevert, NextHunk, Copy],
            (false, false) => &[
                NextHunk,
                RevertHunk,
                RevertFile,
                Comment,
                UndoRevert,
                NextFile,
                PickLines,
                SplitHunk,
                NextScope,
                SideBySide,
                MoreContext,
                OpenFile,
                Copy,
            ],
        }
    }
}
