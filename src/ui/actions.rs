//! What each key's action does.

use super::app::{App, Effect, Prompt, Purpose};
use super::editor::Editor;
use super::keymap::Action;
use super::layout::Focus;
use super::overlay::Overlay;
use super::slash;
use crate::protocol::{Activity, Command, Decision, Extent, Mode, Revert, Scope};

const SHIFT: isize = 24;
const FAR: isize = isize::MAX / 2;

impl App {
    pub fn act(&mut self, action: Action) {
        match action {
            Action::NextPane | Action::PreviousPane => {
                self.focus = self.focus.step(action == Action::NextPane);
                self.calls.follow();
            }
            Action::Stop | Action::Interrupt if self.is_busy() => self.send(Command::Cancel),
            Action::Stop => {
                (self.focus, self.zoomed) = (Focus::Composer, false);
                self.calls.follow();
                self.conversation.jump(true);
            }
            Action::Interrupt if self.composer.is_empty() => self.effects.push(Effect::Quit),
            Action::Interrupt => self.composer.replace(""),
            Action::Help => self.overlay = Some(Overlay::help(&self.keymap)),
            Action::NextMode => self.send(Command::SetMode(match self.session.mode {
                // Towards caution first: passing through auto would run a call that is waiting.
                Mode::Ask => Mode::ReadOnly,
                Mode::ReadOnly => Mode::Auto,
                Mode::Auto => Mode::Ask,
            })),
            Action::Zoom | Action::ZoomPane => self.zoomed = !self.zoomed,
            Action::Send => self.submit(),
            Action::NewLine => self.composer.insert("\n"),

            Action::Approve => {
                let dropped = self.review.as_ref().map(|review| review.proposal.dropped.clone());
                self.decide(Decision::Approve(dropped.unwrap_or_default()));
            }
            Action::Deny => self.open_prompt(Purpose::Reason, ""),
            Action::DropHunk | Action::DropFile => {
                self.review.iter_mut().for_each(|review| review.proposal.toggle_dropped(action == Action::DropFile));
            }
            Action::Continue => {
                self.activity = Activity::Working;
                self.send(Command::ExtendBudget);
            }

            Action::Down => self.step(1),
            Action::Up => self.step(-1),
            Action::Top => self.step(-FAR),
            Action::Bottom => self.step(FAR),
            Action::PageDown => self.page(1),
            Action::PageUp => self.page(-1),
            Action::DetailsDown => self.calls.scroll_details(3),
            Action::DetailsUp => self.calls.scroll_details(-3),
            Action::ShowDiff => {
                self.set_scope(self.call_scope());
                self.focus = Focus::Diff;
            }

            Action::NextHunk => self.viewer().step_hunk(1),
            Action::PreviousHunk => self.viewer().step_hunk(-1),
            Action::NextFile => _ = self.viewer().step_file(1),
            Action::PreviousFile => _ = self.viewer().step_file(-1),
            Action::Right => self.viewer().shift(SHIFT),
            Action::Left => self.viewer().shift(-SHIFT),
            Action::SideBySide => self.form.side_by_side = !self.form.side_by_side,
            Action::MoreContext | Action::LessContext => self.form.widen(action == Action::MoreContext),
            Action::RevertHunk => {
                let extent = self.changes.hunk_extent();
                self.revert(extent);
            }
            Action::RevertFile => {
                self.revert(self.changes.file().map(|change| Extent::Paths(vec![change.path.clone()])))
            }
            Action::RevertAll => self.revert(Some(Extent::Everything)),
            Action::UndoRevert => self.send(Command::UndoRevert),
            Action::NextScope => self.set_scope(match self.scope {
                Scope::Session => Scope::Task(self.calls.selected().map_or(self.task, |view| view.task)),
                Scope::Task(_) => self.call_scope(),
                _ => Scope::Session,
            }),
            Action::OpenFile => {
                let place = self.changes.place().map(|(path, line)| Effect::Open(self.session.root.join(path), line));
                self.effects.extend(place);
            }
        }
        self.notice_question();
    }

    fn call_scope(&self) -> Scope {
        self.calls.selected().map_or(Scope::Session, |view| Scope::Call(view.id.clone()))
    }

    fn revert(&self, extent: Option<Extent>) {
        extent.into_iter().for_each(|extent| self.send(Command::Revert(Revert { scope: self.scope.clone(), extent })));
    }

    fn step(&mut self, rows: isize) {
        match self.focus {
            Focus::Calls if self.has_proposal() => self.viewer().scroll(rows),
            Focus::Calls if self.review.is_some() => self.calls.scroll_details(rows),
            Focus::Calls => self.calls.select(rows),
            Focus::Diff => self.viewer().scroll(rows),
            _ if rows.abs() == FAR => self.conversation.jump(rows > 0),
            _ => self.conversation.scroll(rows),
        }
    }

    fn page(&mut self, pages: isize) {
        let rows = |height: u16| pages * (height as isize - 5).max(1);
        match self.focus {
            Focus::Calls if !self.has_proposal() || self.zoomed => {
                self.calls.scroll_details(rows(self.areas.calls.height))
            }
            Focus::Calls | Focus::Diff => self.step(rows(self.areas.diff.height)),
            _ => self.step(rows(self.areas.conversation.height)),
        }
    }

    fn submit(&mut self) {
        let text = self.composer.text();
        if text.trim().is_empty() {
            return;
        }
        match slash::parse(&text) {
            Some((name, rest)) if !self.run_slash(name, rest) => return,
            Some(_) => {}
            None => {
                self.queued += usize::from(self.is_busy());
                self.send(Command::Say(text));
            }
        }
        self.composer = Editor::default();
        self.conversation.jump(true);
    }

    fn open_prompt(&mut self, purpose: Purpose, text: &str) {
        self.focus = Focus::Calls;
        self.review.iter_mut().for_each(|review| review.prompt = Some(Prompt { purpose, editor: Editor::with(text) }));
    }

    pub fn accept_prompt(&mut self) {
        let Some(Prompt { purpose, editor }) = self.review.as_mut().and_then(|review| review.prompt.take()) else {
            return;
        };
        match purpose {
            Purpose::Reason => self.decide(Decision::Deny(editor.text())),
        }
    }

    fn decide(&mut self, decision: Decision) {
        if let (Some(review), Some(id)) = (&self.review, self.calls.pending().map(|(view, _)| view.id.clone())) {
            self.send(Command::Decide(review.question, decision));
            self.calls.mark_answered(&id);
            self.calls.follow();
        }
    }
}
