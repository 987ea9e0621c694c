//! Routes events to the session's state and the panes, and input to the modes, the panes and the actions.

use std::time::{Duration, Instant};

use crossterm::event::{self as terminal, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseEvent, MouseEventKind};
use ratatui::Frame;
use ratatui::layout::Position;
use tokio::sync::mpsc;

use super::actions::Actions;
use super::approval::{self, Guard, Meaning, Subject};
use super::keymap::{self, Action, Keymap, Place};
use super::modes::{Context, Mode, Modes, Overlay, Reaction, RevertList, menus, question};
use super::outbox::{Effect, Outbox};
use super::panes::{Composer, Cover, Focus, Panes};
use super::slash::{self, Request};
use super::state::{SessionState, Update};
use super::stray::{Met, Strays};
use super::typing::Burst;
use super::{alphabets, farewell, focus};
use crate::config::{Config, Theme, prompts};
use crate::protocol::{AgentId, AttemptsCommand, Command, Event, Notice, PlanCommand, SessionInfo, Tone};

const MOST_PASTE_BYTES: usize = 1 << 20;
const WHEEL_ROWS: isize = 3;
const END_OF_INPUT: KeyEvent = KeyEvent::new(KeyCode::Char('d'), KeyModifiers::CONTROL);

#[derive(Default)]
pub struct Start {
    /// Sent at once.
    pub task: Option<String>,
    /// Put in the composer.
    pub draft: Option<String>,
    /// The session cannot be resumed.
    pub is_throwaway: bool,
    pub picks_session: bool,
}

/// How often to see whether a large diff is ready.
const LOOK_AT_LOADING: Duration = Duration::from_millis(20);

pub struct App {
    session: SessionState,
    panes: Panes,
    modes: Modes,
    outbox: Outbox,
    keymap: Keymap,
    guard: Guard,
    burst: Burst,
    strays: Strays,
    actions: Actions,
}

impl App {
    pub fn new(commands: mpsc::UnboundedSender<Command>, config: &Config, keymap: Keymap, start: Start) -> Self {
        let outbox = Outbox::new(commands);
        if start.picks_session {
            outbox.send(Command::ListSessions);
        }
        // The session tells of the files that cannot be read.
        let prompts = prompts::all(config, &mut Vec::new());
        if let Some(task) = start.task {
            outbox.send(match slash::interpret(&task, false, &prompts) {
                Ok(Some(Request::Plan(task))) => Command::Plan(PlanCommand::Start(task)),
                Ok(Some(Request::Attempts(lineup, task))) => Command::Attempts(AttemptsCommand::Start(lineup, task)),
                _ => Command::Say(task),
            });
        }
        let info = SessionInfo { root: config.root.clone(), mode: config.mode(), ..SessionInfo::default() };
        let draft = start.draft.unwrap_or_default();
        let composer = Composer::new(&draft, config.typed_history(), slash::all(&prompts));
        Self {
            session: SessionState::new(info, config.limits().unused()),
            panes: Panes::new(composer, Theme::default()),
            modes: Modes::default(),
            outbox,
            keymap,
            guard: Guard::default(),
            burst: Burst::default(),
            strays: Strays::default(),
            actions: Actions::new(prompts, config.settings.mouse.unwrap_or(true)),
        }
    }

    pub fn session(&self) -> &SessionState {
        &self.session
    }

    pub fn composer(&mut self) -> &mut Composer {
        self.panes.composer()
    }

    pub fn set_theme(&mut self, theme: Theme) {
        self.panes.set_theme(theme);
    }

    pub fn has_mouse(&self) -> bool {
        self.actions.has_mouse()
    }

    pub fn pop_effect(&mut self) -> Option<Effect> {
        self.outbox.pop_effect()
    }

    pub fn report_own_command(&mut self, line: String, code: i32) {
        if self.session.is_in_pending_draft() {
            self.session.note(Tone::Warning, "That ran on your own files, without the draft. One ! runs in the draft.");
        }
        self.outbox.send(Command::RanOnTerminal { line, code });
    }

    pub fn replace_plan(&mut self, plan: &str, edited: String) {
        if edited.trim().is_empty() || edited.trim() == plan.trim() {
            self.panes.composer().set_remark("the plan stays as it was");
        } else {
            self.outbox.send(Command::Plan(PlanCommand::Replace(edited)));
        }
    }

    pub fn report_error(&mut self, error: &anyhow::Error) {
        self.session.note(Tone::Error, error.to_string());
    }

    /// The modes, and all else for them to reach.
    fn split(&mut self, now: Instant) -> (&mut Modes, Context<'_>) {
        let Self { session, panes, modes, outbox, keymap, guard, .. } = self;
        (modes, Context { session, panes, guard, outbox, keymap, now })
    }

    /// The same for the stray keys, with the question on show.
    fn split_strays(&mut self, now: Instant) -> (&mut Strays, Option<Subject>, Context<'_>) {
        let Self { session, panes, modes, outbox, keymap, guard, strays, .. } = self;
        (strays, modes.subject(), Context { session, panes, guard, outbox, keymap, now })
    }

    fn type_text(&mut self, text: &str, now: Instant) {
        let (_, mut context) = self.split(now);
        context.type_text(text);
    }

    fn open_overlay(&mut self, overlay: Overlay) {
        self.modes.open(Mode::Overlay(overlay));
    }

    pub fn apply(&mut self, agent: AgentId, event: Event) {
        for update in self.session.apply(agent, event) {
            match update {
                Update::NewSession => self.start_session(),
                Update::TaskStarted => self.panes.start_task(&self.outbox),
                Update::Asked => self.panes.follow_calls(),
                Update::Unsaid(text) => self.panes.composer().insert_line(&text),
                Update::Rewound(message) => self.panes.rewind(message),
                Update::Changes(scope, changes) => self.panes.show_changes(&scope, changes),
                Update::Review { is_first } => {
                    self.panes.take_review(is_first, &self.session, &self.outbox);
                    focus::follow_review(&self.modes, &self.session, &mut self.panes);
                }
                Update::DraftEnded => self.panes.forget_review(),
                Update::RevertPlan(revert, plan) => self.modes.open(Mode::RevertList(RevertList::new(revert, plan))),
                Update::Reverted(notice) => self.note_revert(&notice),
                Update::Files(files) => self.panes.composer().set_files(files),
                Update::WholeOutput(text) => self.open_overlay(Overlay::text("Output", text)),
                Update::Choices(listed) => self.open_overlay(menus::commands(listed.title, listed.choices)),
                Update::Page(page) => self.open_overlay(Overlay::page(page.title, page.rows)),
            }
        }
        self.sync();
    }

    fn start_session(&mut self) {
        self.panes.start_session();
        self.modes.start_session();
        for notice in self.actions.unreachable_prompts() {
            self.session.note(notice.tone(), notice.to_string());
        }
    }

    fn note_revert(&mut self, notice: &Notice) {
        let undo = match self.keymap.key(Action::UndoRevert) {
            "" => "quit and run `belay revert --undo`".into(),
            key => format!("press {key} in the Diff pane (/diff)"),
        };
        self.session.note(notice.tone(), format!("{notice}\nTo bring the changes back, {undo}."));
    }

    /// Keeps the modes, the panes and the focus in step with what there is to decide.
    fn sync(&mut self) {
        let subject = self.panes.subject(&self.session);
        let earlier = self.modes.subject();
        if subject != earlier {
            if earlier.is_some() {
                self.strays.question_ended(Instant::now());
            }
            self.modes.set_subject(subject);
            self.panes.show_proposal(&self.session);
            focus::follow_subject(earlier, &self.modes, &self.session, &mut self.panes);
        }
        if self.panes.follow_options(&self.session) {
            focus::follow_options(&self.modes, &self.session, &mut self.panes);
        }
    }

    /// Carries out the keys that were held back, once their time has come.
    pub fn tick(&mut self, now: Instant) {
        if self.burst.due().is_some_and(|due| now >= due) {
            self.end_burst(now);
        }
        if let Some((subject, action)) = self.guard.release(now)
            && Some(subject) == self.modes.subject()
        {
            self.act(action, now);
        }
        if self.panes.options().is_due(now) {
            self.act(Action::Send, now);
        }
        let (strays, subject, mut context) = self.split_strays(now);
        strays.tick(subject, &mut context);
    }

    /// `None` while nothing on the screen changes by itself.
    pub fn next_wake(&self, now: Instant) -> Option<Instant> {
        let meter = self.session.meter();
        let into_second = Duration::from_nanos(meter.elapsed().subsec_nanos().into());
        let clock = meter.running_since.map(|_| now + Duration::from_secs(1) - into_second);
        let loading = self.panes.diff().is_unfinished().then(|| now + LOOK_AT_LOADING);
        let held_keys = [self.guard.next_wake(now), self.burst.due(), self.strays.due()];
        let looks = [self.modes.next_wake(now), self.panes.options().next_wake(now), clock, loading];
        held_keys.into_iter().chain(looks).flatten().min()
    }

    pub fn draw(&mut self, frame: &mut Frame, now: Instant) {
        let screen = frame.area();
        self.panes.catch_up();
        self.panes.arrange(screen, &self.session, &self.modes, now);
        let is_loading = self.panes.diff().has_proposal() && self.panes.diff().is_loading();
        let is_readable = approval::is_readable(screen) && !self.modes.hides_panes() && !is_loading;
        let shown = if is_readable { self.modes.subject() } else { None };
        if let Some(letter) = self.guard.show(shown, now) {
            self.type_text(&letter.to_string(), now);
            let (strays, subject, mut context) = self.split_strays(now);
            strays.notice_late(letter, subject, &mut context);
        }
        self.panes.draw(frame, &self.session, &self.keymap, &self.modes, now);
        let (modes, context) = self.split(now);
        modes.draw(frame, &context);
    }

    /// What stays in the terminal afterwards.
    pub fn farewell(&self) -> Option<String> {
        let diff = self.panes.diff();
        let unsent = (diff.comments().count() > 0).then(|| diff.comments().added_to("Not sent:"));
        let words = farewell::words(&self.session, diff.session_files());
        unsent.into_iter().chain(words).reduce(|unsent, words| format!("{unsent}\n\n{words}"))
    }

    pub fn input(&mut self, event: terminal::Event, now: Instant) {
        match event {
            terminal::Event::Key(key) if key.kind != KeyEventKind::Release => {
                self.take_key(alphabets::in_latin(key), now);
            }
            terminal::Event::Paste(text) => self.paste(&text, now),
            terminal::Event::Mouse(mouse) => self.mouse(mouse),
            _ => {}
        }
        self.sync();
    }

    fn take_key(&mut self, key: KeyEvent, now: Instant) {
        self.panes.composer().clear_remark();
        self.panes.hold_pick();
        if key != END_OF_INPUT && self.keymap.find(&[Place::Anywhere], key) != Some(Action::Interrupt) {
            self.actions.forget_warning();
        }
        let was_empty = self.panes.composer().is_empty();
        let (_, subject, context) = self.split_strays(now);
        let met = Met::now(subject, &context);
        self.key(key, now);
        self.guard.heard(false, now);
        if let Some(letter) = keymap::typed(key).filter(|_| was_empty) {
            self.panes.notice_first_letter(letter, &self.session, now);
        }
        if !self.modes.takes_typing() {
            let (strays, subject, mut context) = self.split_strays(now);
            strays.notice(key, met, subject, &mut context);
        }
    }

    fn mouse(&mut self, mouse: MouseEvent) {
        let point = Position::new(mouse.column, mouse.row);
        let rows = match mouse.kind {
            MouseEventKind::ScrollDown => WHEEL_ROWS,
            MouseEventKind::ScrollUp => -WHEEL_ROWS,
            MouseEventKind::Down(_) if !self.modes.blocks_clicks() => return self.panes.click(point),
            _ => return,
        };
        if !self.modes.wheel(rows, &self.session) {
            self.panes.wheel(point, rows, &self.session);
        }
    }

    fn paste(&mut self, text: &str, now: Instant) {
        if let Some(Meaning::Type(held)) = self.guard.interrupt(true) {
            self.type_text(&held, now);
        }
        if text.len() > MOST_PASTE_BYTES {
            let advice = "That paste is over 1 MB. Save it as a file in the project and name the file.";
            self.session.note(Tone::Warning, advice);
        } else if !self.modes.paste(text) {
            self.panes.composer().paste(text);
            self.type_text("", now);
        }
    }

    fn key(&mut self, key: KeyEvent, now: Instant) {
        let is_text = keymap::typed(key).is_some();
        if !is_text {
            self.end_burst(now);
        }
        match self.guard.interrupt(is_text) {
            Some(Meaning::Act(action)) => self.act(action, now),
            Some(Meaning::Type(held)) if is_text && self.opens_reason(&held) => {
                let (modes, mut context) = self.split(now);
                if let Some(mut prompt) = question::answer(Action::Deny, &mut context) {
                    prompt.keep_opening_key();
                    modes.open(Mode::Prompt(prompt));
                }
            }
            Some(Meaning::Type(held)) => {
                self.type_text(&held, now);
                // Someone used to prompts that want y and Enter does not mean to send "y".
                if key.code == KeyCode::Enter {
                    return;
                }
            }
            Some(Meaning::Wait) | None => {}
        }
        let (modes, mut context) = self.split(now);
        match modes.key(key, &mut context) {
            Reaction::Pass => self.key_for_panes(key, now),
            Reaction::Act(action) => self.act(action, now),
            Reaction::Taken | Reaction::Close => {}
        }
    }

    /// Whether a held letter is the key that denies the call on show. What follows it, however fast, is the reason.
    fn opens_reason(&self, held: &str) -> bool {
        matches!(self.modes.subject(), Some(Subject::Call(_))) && held == self.keymap.key(Action::Deny)
    }

    fn key_for_panes(&mut self, key: KeyEvent, now: Instant) {
        let focus = self.panes.focus();
        if focus == Focus::Composer && self.panes.composer().completion_key(key) {
            return;
        }
        if let Some(action) = self.keymap.find(&[Place::Anywhere], key) {
            return self.act(action, now);
        }
        match focus {
            Focus::Composer => self.composer_key(key, now),
            Focus::Conversation => self.pane_key(Place::Conversation, key, now),
            Focus::Calls => self.pane_key(Place::Calls, key, now),
            Focus::Diff => self.pane_key(Place::Diff, key, now),
        }
    }

    fn composer_key(&mut self, key: KeyEvent, now: Instant) {
        self.guard.heard(true, now);
        let was_empty = self.panes.composer().is_empty();
        match self.keymap.find(&[Place::Composer], key) {
            Some(action) => self.act(action, now),
            None if was_empty && key == END_OF_INPUT && !self.session.is_busy() => self.act(Action::Interrupt, now),
            None if was_empty && key.code == KeyCode::Up && self.session.newest_queued().is_some() => {
                return self.outbox.send(Command::Unsay);
            }
            None if self.panes.step_pick(key.code, &self.session) => {}
            None => self.panes.composer().input(key),
        }
        if keymap::typed(key) == Some('@') {
            self.outbox.send(Command::ListFiles);
        }
        if self.panes.composer().is_empty() && self.panes.focus() == Focus::Composer {
            match self.modes.subject() {
                // The user may have left a review on purpose, so only rubbing out a stray letter goes back to it.
                Some(Subject::Draft(_)) if was_empty || key.code != KeyCode::Backspace => {}
                Some(Subject::Draft(_)) => self.panes.set_focus(Focus::Diff),
                Some(_) => self.panes.set_focus(Focus::Calls),
                None => {}
            }
        }
    }

    fn pane_key(&mut self, place: Place, key: KeyEvent, now: Instant) {
        let letter = keymap::typed(key);
        let action = self.keymap.find(&[Place::Panes, place], key);
        if let Some(action) = action.filter(|&action| self.panes.calls().offers(action, self.session.calls())) {
            for action in self.burst.press(letter, action, now) {
                self.act(action, now);
            }
        } else if let Some(letter) = letter {
            // A letter that means nothing here is the start of a message.
            self.panes.unzoom();
            let text = format!("{}{letter}", self.burst.take_text());
            self.type_text(&text, now);
        }
    }

    fn end_burst(&mut self, now: Instant) {
        for action in self.burst.end() {
            self.act(action, now);
        }
    }

    fn act(&mut self, action: Action, now: Instant) {
        let Self { session, panes, modes, outbox, keymap, guard, actions, .. } = self;
        actions.act(action, modes, &mut Context { session, panes, guard, outbox, keymap, now });
        self.sync();
    }
}
