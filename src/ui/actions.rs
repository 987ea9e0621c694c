//! What each action and each request from the composer does, once the keys have been read.

use std::collections::BTreeMap;

use super::keymap::{Action, Place};
use super::modes::{AgentPage, CommentBox, Context, Finder, Mode, Modes, Overlay, draft, menus, question};
use super::outbox::{Borrower, Effect};
use super::panes::Focus;
use super::slash::{self, Request};
use super::state::Chosen;
use super::{drafts, farewell};
use crate::config::prompts::Page;
use crate::protocol::{self, AttemptsCommand, Command, DraftCommand, DraftNotice, Lineup, Notice, PlanCommand, Tone};

pub struct Actions {
    /// The user's own slash commands.
    prompts: BTreeMap<String, Page>,
    has_mouse: bool,
    /// The last key asked to quit, and was told what that would stop or leave.
    is_warned_of_quitting: bool,
}

impl Actions {
    pub fn new(prompts: BTreeMap<String, Page>, has_mouse: bool) -> Self {
        Self { prompts, has_mouse, is_warned_of_quitting: false }
    }

    pub fn has_mouse(&self) -> bool {
        self.has_mouse
    }

    pub fn unreachable_prompts(&self) -> Vec<Notice> {
        slash::unreachable(&self.prompts)
    }

    /// Another key has come, so the next request to quit is the first again.
    pub fn forget_warning(&mut self) {
        self.is_warned_of_quitting = false;
    }

    pub fn act(&mut self, action: Action, modes: &mut Modes, context: &mut Context) {
        match action {
            Action::Stop if context.panes.stop_picking() => {}
            Action::Stop => stop(context),
            Action::Interrupt => self.interrupt(context),
            Action::Help => modes.open(Mode::Overlay(menus::help(context.keymap))),
            // Passing through a mode would answer the call that is waiting, or drop the plan.
            Action::NextMode if context.session.is_busy() || context.session.info().is_planning => {
                modes.open(Mode::Overlay(permission_modes(context)));
            }
            Action::NextMode => set_permission_mode(drafts::next_mode(context.session.info()), modes, context),
            Action::Send => self.submit(modes, context),
            Action::Suspend => context.outbox.push_effect(Effect::Lend(Borrower::Shell)),
            Action::EditDraft => context.outbox.push_effect(Effect::Lend(Borrower::DraftEditor)),
            Action::Find => modes.open(Mode::Finder(Finder::default())),
            Action::Comment | Action::EditComments => {
                if let Some(comment) = CommentBox::open(action, context) {
                    modes.open(Mode::Comment(comment));
                }
            }
            Action::SearchHistory => modes.open(Mode::Overlay(menus::history(context.panes.composer().history()))),
            Action::Continue => {
                context.session.mark_budget_extended();
                context.outbox.send(Command::ExtendBudget);
            }
            Action::OpenAgent => {
                if let Some(branch) = context.panes.calls().selected_branch(context.session.calls()) {
                    modes.open(Mode::AgentPage(AgentPage::new(branch.info.id)));
                }
            }
            _ if action.place() == Place::Attempts => draft::choose_attempt(action, context),
            _ if action.place() == Place::Draft => draft::answer(action, context),
            _ if action.place() == Place::Pending && !context.panes.diff().is_reviewing() => {
                if let Some(prompt) = question::answer(action, context) {
                    modes.open(Mode::Prompt(prompt));
                }
            }
            _ => context.panes.act(action, context.session, context.outbox),
        }
    }

    fn interrupt(&mut self, context: &mut Context) {
        if context.session.is_busy() {
            context.outbox.send(Command::Cancel);
        } else if !context.panes.composer().is_empty() {
            context.panes.composer().move_to_history(context.outbox);
        } else if let Some(caution) = farewell::caution(context.session).filter(|_| !self.is_warned_of_quitting) {
            self.is_warned_of_quitting = true;
            let again = format!("{} again quits", context.keymap.key(Action::Interrupt));
            context.session.note(Tone::Warning, format!("{caution} {again}."));
            context.panes.jump_to_end();
            context.panes.composer().set_remark(again);
        } else {
            context.outbox.push_effect(Effect::Quit);
        }
    }

    fn submit(&mut self, modes: &mut Modes, context: &mut Context) {
        if let Some(chosen) = context.panes.take_pick(context.session) {
            return choose(chosen, context);
        }
        let has_comments = context.panes.diff().comments().count() > 0;
        let composer = context.panes.composer();
        let has_completed = composer.complete();
        let text = composer.text();
        // Enter runs a completed command, but after a file's name there is more to write. A slip must not apply a draft.
        let runs_at_once = text.starts_with('/') && text.trim() != "/apply";
        if (has_completed && !runs_at_once) || (text.trim().is_empty() && !has_comments) {
            return;
        }
        if composer.has_broken_paste() {
            let advice = "A paste's label has been changed, so the paste would be lost. Undo that with Ctrl-_, or delete the label.";
            return context.session.note(Tone::Warning, advice);
        }
        context.panes.jump_to_end();
        match slash::interpret(&text, context.session.is_busy(), &self.prompts) {
            // The session would refuse too, but could give back only the task.
            Ok(Some(Request::Attempts(..))) if context.session.draft().is_pending => {
                context
                    .session
                    .note(Tone::Warning, "Attempts start from your own files: /apply or /discard the draft.");
            }
            Ok(Some(request)) => {
                self.carry_out(request, modes, context);
                context.panes.composer().move_to_history(context.outbox);
            }
            Ok(None) => {}
            Err(refusal) => context.session.note(Tone::Warning, refusal),
        }
    }

    fn carry_out(&mut self, request: Request, modes: &mut Modes, context: &mut Context) {
        match request {
            Request::Say(text) => {
                let is_answer = context.panes.options().takes_answer() && !text.trim().is_empty();
                let text = with_comments(&text, context);
                if is_answer { choose(Chosen::Answer(text), context) } else { context.outbox.send(Command::Say(text)) }
            }
            Request::Plan(task) => {
                let task = if task.is_empty() { task } else { with_comments(&task, context) };
                context.outbox.send(Command::Plan(PlanCommand::Start(task)));
            }
            Request::Attempts(lineup, task) => {
                let task = if task.is_empty() { task } else { with_comments(&task, context) };
                context.outbox.send(Command::Attempts(AttemptsCommand::Start(lineup, task)));
            }
            Request::ShowAttempts => show_attempts(context),
            Request::Send(command) => context.outbox.send(command),
            Request::Act(action) => self.act(action, modes, context),
            Request::Search(text) => context.panes.search(&text, context.session),
            Request::OnTerminal(line) => {
                let folder = context.session.info().root.clone();
                context.outbox.push_effect(Effect::Lend(Borrower::Command { line, folder }));
            }
            Request::BrowseChanges => {
                // A fresh review knows of what the user has saved since the last one.
                if context.session.is_in_pending_draft() && !context.session.is_busy() {
                    context.outbox.send(Command::Draft(DraftCommand::Review));
                }
                context.panes.browse_session_changes(context.outbox);
            }
            Request::ApplyDraft => {
                context.outbox.send(Command::Draft(drafts::apply_command(context.session, context.panes)));
            }
            Request::DiscardDraft if context.session.draft().is_pending => {
                modes.open(Mode::Overlay(menus::confirm_discard(context.session.draft())));
            }
            Request::DiscardDraft => context.session.note(Tone::Info, DraftNotice::NonePending.to_string()),
            Request::SetMode(mode) => set_permission_mode(mode, modes, context),
            Request::PickMode => modes.open(Mode::Overlay(permission_modes(context))),
            Request::PickRewind => match menus::rewind(context.session.transcript()) {
                Some(menu) => modes.open(Mode::Overlay(menu)),
                None => context.session.note(Tone::Info, "There is no message to go back to."),
            },
            Request::ToggleMouse => {
                self.has_mouse = !self.has_mouse;
                context.outbox.push_effect(Effect::Mouse(self.has_mouse));
                context.panes.composer().set_remark(if self.has_mouse { "mouse on" } else { "mouse off" });
            }
            Request::Quit => context.outbox.push_effect(Effect::Quit),
        }
    }
}

fn with_comments(text: &str, context: &mut Context) -> String {
    context.panes.diff_mut().comments_mut().send_with(text)
}

/// Their table stands over the draft's review.
fn show_attempts(context: &mut Context) {
    if context.session.attempts().is_none() {
        return context.session.note(Tone::Info, Lineup::usage());
    }
    if context.session.attempts_under_review().is_none() {
        context.outbox.send(Command::SetMode(protocol::Mode::Draft));
    }
    context.panes.browse_session_changes(context.outbox);
}

fn choose(chosen: Chosen, context: &mut Context) {
    context.panes.jump_to_end();
    match chosen {
        Chosen::Answer(text) => {
            if let Some(question) = context.session.take_inquiry() {
                context.outbox.send(Command::Answer(question, text));
            }
        }
        Chosen::ApprovePlan(mode) => context.outbox.send(Command::Plan(PlanCommand::Approve(mode))),
        Chosen::EditPlan(plan) => context.outbox.push_effect(Effect::Lend(Borrower::PlanEditor(plan))),
        Chosen::DropPlan => context.outbox.send(Command::Plan(PlanCommand::Drop)),
    }
}

fn stop(context: &mut Context) {
    let Context { session, panes, outbox, .. } = context;
    if panes.is_searching() {
        panes.jump_to_end();
        panes.set_focus(Focus::Composer);
    } else if session.is_busy() {
        outbox.send(Command::Cancel);
    } else {
        panes.jump_to_end();
        panes.set_focus(Focus::Composer);
        panes.unzoom();
        panes.follow_calls();
    }
}

fn permission_modes(context: &Context) -> Overlay {
    menus::permission_modes(|mode| drafts::question_on_leaving(mode, context.session, context.panes))
}

fn set_permission_mode(mode: protocol::Mode, modes: &mut Modes, context: &mut Context) {
    match drafts::question_on_leaving(mode, context.session, context.panes) {
        Some(question) => modes.open(Mode::Overlay(question)),
        None => context.outbox.send(Command::SetMode(mode)),
    }
}
