//! What each key's action does.

use super::app::{App, Effect};
use super::attention::{self, MOST_COPIED_BYTES};
use super::editor::Editor;
use super::keymap::Action;
use super::layout::Focus;
use super::overlay::{Choice, Overlay};
use super::slash;
use crate::protocol::{Activity, Command, Extent, Mode, Revert, Scope, Tone};
use crate::text;

const SHIFT: isize = 24;
const FAR: isize = isize::MAX / 2;

impl App {
    pub fn act(&mut self, action: Action) {
        match action {
            Action::NextPane | Action::PreviousPane => {
                self.focus = self.focus.step(action == Action::NextPane);
                self.calls.follow();
            }
            Action::Stop if self.conversation.is_searching() => {
                self.conversation.jump(true);
                self.focus = Focus::Composer;
            }
            Action::Stop | Action::Interrupt if self.is_busy() => self.send(Command::Cancel),
            Action::Stop => {
                (self.focus, self.zoomed) = (Focus::Composer, false);
                self.calls.follow();
                self.conversation.jump(true);
            }
            Action::Interrupt if self.composer.is_empty() => self.effects.push(Effect::Quit),
            Action::Interrupt => self.composer.set_aside(&self.session.redactor),
            Action::Help => self.overlay = Some(Overlay::help(&self.keymap)),
            // Passing through a mode would answer the call that is waiting.
            Action::NextMode if self.is_busy() => _ = self.run_slash("mode", ""),
            Action::NextMode => self.send(Command::SetMode(match self.session.mode {
                Mode::Ask => Mode::ReadOnly,
                Mode::ReadOnly => Mode::Auto,
                Mode::Auto => Mode::Ask,
            })),
            Action::Zoom | Action::ZoomPane => self.zoomed = !self.zoomed,
            Action::Send => self.submit(),
            Action::NewLine => self.composer.editor.insert("\n"),
            Action::Suspend => self.effects.push(Effect::Suspend),
            Action::EditDraft => self.effects.push(Effect::EditDraft),
            Action::SearchHistory => {
                let earlier =
                    self.composer.history().iter().rev().map(|text| (text.clone(), Choice::Draft(text.clone())));
                self.overlay = Some(Overlay::list("History", earlier.collect()));
            }

            Action::Approve
            | Action::Deny
            | Action::Preview
            | Action::Edit
            | Action::Always
            | Action::RunForReal
            | Action::ReviewAll
            | Action::DropHunk
            | Action::DropFile => self.answer(action),
            Action::SaveRule => self.accept_prompt(crate::protocol::RuleOrigin::Project),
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
            Action::Copy | Action::CopyInner => self.copy(action == Action::CopyInner),
            Action::SplitLeft => self.split = self.split.saturating_sub(5).max(20),
            Action::SplitRight => self.split = (self.split + 5).min(70),
            Action::SplitUp => self.calls_bias = (self.calls_bias - 2).max(-30),
            Action::SplitDown => self.calls_bias = (self.calls_bias + 2).min(30),
            Action::NextMessage | Action::PreviousMessage => {
                self.conversation.step_message(action == Action::NextMessage)
            }
            Action::Find => self.finder = Some(Editor::default()),
            Action::FindOlder | Action::FindNewer => self.find(None, action == Action::FindNewer),
            Action::Unfold => self.conversation.toggle_folds(),
            Action::WholeOutput => {
                self.calls.selected().into_iter().for_each(|view| self.send(Command::ShowOutput(view.id.clone())))
            }
            Action::StopBackground => {
                self.calls.selected().into_iter().for_each(|view| self.send(Command::StopBackground(view.id.clone())))
            }
            Action::NextCall | Action::PreviousCall => {
                self.calls.select(if action == Action::NextCall { 1 } else { -1 })
            }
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

    pub fn find(&mut self, text: Option<&str>, is_down: bool) {
        self.focus = Focus::Conversation;
        if !self.conversation.find(text, is_down) {
            self.remark = Some(if text.is_some() { "no match" } else { "no further match" }.into());
        }
    }

    /// Logical lines, never the cells on screen, so no border or neighbouring pane comes along.
    pub fn copy(&mut self, inner: bool) {
        let copied = match (self.focus, self.calls.selected_call()) {
            (Focus::Diff, _) => self.viewer().hunk_text(),
            (Focus::Calls, Some(call)) if inner => {
                Some(call.view.outcome().map_or(&call.output, |outcome| &outcome.output).clone())
            }
            (Focus::Calls, call) => call.map(|call| call.view.summary.clone()),
            _ => self.conversation.copy(inner),
        };
        self.remark = Some(match copied.filter(|text| !text.is_empty()) {
            None => "nothing to copy".into(),
            Some(text) if text.len() > MOST_COPIED_BYTES => "too large for a terminal's clipboard".into(),
            Some(text) => {
                self.effects.push(Effect::Send(attention::copy_sequence(&text)));
                format!("copied {}", text::count(text.lines().count(), "line"))
            }
        });
    }

    fn submit(&mut self) {
        // Enter runs a completed command, but after a file's name there is more to write.
        if self.composer.complete() && !self.composer.text().starts_with('/') {
            return;
        }
        let text = self.composer.text();
        if text.trim().is_empty() {
            return;
        }
        if self.composer.has_broken_paste() {
            return self.conversation.note(Tone::Warning, "A paste's label has been changed, so the paste would be lost. Undo that with Ctrl-_, or delete the label.");
        }
        self.conversation.jump(true);
        match (slash::parse(&text), text.strip_prefix('!').map(str::trim)) {
            (Some((name, rest)), _) if !self.run_slash(name, rest) => return,
            (Some(_), _) => {}
            (_, Some("")) => return,
            (_, Some(_)) if self.is_busy() => {
                return self.conversation.note(Tone::Warning, "Your command has to wait until the task has ended.");
            }
            (_, Some(line)) => self.send(Command::Shell(line.into())),
            _ => self.say(text.clone()),
        }
        self.composer.finish(&self.session.redactor.mask(&text));
    }

    pub fn say(&mut self, text: String) {
        self.queued.extend(self.is_busy().then(|| self.session.redactor.mask(&text).into()));
        self.send(Command::Say(text));
    }
}
