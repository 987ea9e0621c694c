//! The screen's state, and how the agent's events change it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use tokio::sync::mpsc;

use super::Start;
use super::approval::{Guard, Subject};
use super::attention::Attention;
use super::calls::Calls;
use super::composer::Composer;
use super::conversation::Conversation;
use super::diff::{Form, Viewer};
use super::editor::Editor;
use super::keymap::Keymap;
use super::layout::{Areas, Focus};
use super::overlay::{Choice, Overlay};
use super::review::{Prompt, Review};
use super::typing::Burst;
use super::{slash, theme};
use crate::budget::Budget;
use crate::config::Config;
use crate::config::prompts::{self, Page};
use crate::protocol::{Activity, Command, Event, Gauge, Meter, Scope, SessionInfo, Standing, TaskId, Tone};
use crate::text;

/// What only the loop that owns the terminal can do.
pub enum Effect {
    Quit,
    Open(PathBuf, usize),
    EditDraft,
    Suspend,
    Mouse(bool),
    /// Escape sequences of Belay's own.
    Send(String),
}

pub struct App {
    commands: mpsc::UnboundedSender<Command>,
    pub effects: Vec<Effect>,
    pub keymap: Keymap,
    pub session: SessionInfo,
    pub activity: Activity,
    pub is_streaming: bool,
    pub meter: Meter,
    pub context: Gauge,
    pub task: TaskId,
    pub conversation: Conversation,
    /// The box for searching the conversation, while it is open.
    pub finder: Option<Editor>,
    pub composer: Composer,
    pub prompts: BTreeMap<String, Page>,
    pub standing: Standing,
    pub attention: Attention,
    pub has_mouse: bool,
    /// A short remark above the composer, until the next key.
    pub remark: Option<String>,
    /// Messages that the model has not had yet.
    pub queued: Vec<String>,
    pub calls: Calls,
    pub review: Option<Review>,
    pub guard: Guard,
    pub burst: Burst,
    pub changes: Viewer,
    pub scope: Scope,
    pub form: Form,
    pub overlay: Option<Overlay>,
    pub focus: Focus,
    pub zoomed: bool,
    pub split: u16,
    /// Rows that the user has given to Calls, or taken from it.
    pub calls_bias: i16,
    pub areas: Areas,
    /// The question that the focus was last arranged for.
    noticed: Option<Subject>,
}

impl App {
    pub fn new(commands: mpsc::UnboundedSender<Command>, config: &Config, keymap: Keymap, start: Start) -> Self {
        let mut app = Self {
            commands,
            effects: Vec::new(),
            keymap,
            session: SessionInfo { root: config.root.clone(), mode: config.mode(), ..SessionInfo::default() },
            activity: Activity::Idle,
            is_streaming: false,
            meter: Budget::new(config.limits()).meter(),
            context: Gauge::default(),
            task: 0,
            conversation: Conversation::default(),
            finder: None,
            composer: Composer::new(&start.draft.unwrap_or_default(), config.project_state().join("history")),
            prompts: prompts::all(config),
            standing: Standing::Unchecked,
            attention: Attention::new(config.settings.notify.unwrap_or_default()),
            has_mouse: config.settings.mouse.unwrap_or(true),
            remark: None,
            queued: Vec::new(),
            calls: Calls::default(),
            review: None,
            guard: Guard::default(),
            burst: Burst::default(),
            changes: Viewer::default(),
            scope: Scope::Session,
            form: Form::new(theme::usable(config.settings.theme.unwrap_or_default())),
            overlay: None,
            focus: Focus::Composer,
            zoomed: false,
            split: 40,
            calls_bias: 0,
            areas: Areas::default(),
            noticed: None,
        };
        let built_in = slash::COMMANDS.iter().map(|&(name, help)| (name.into(), help.into()));
        app.composer.commands =
            built_in.chain(app.prompts.iter().map(|(name, page)| (name.clone(), page.description.clone()))).collect();
        start.picks_session.then(|| app.send(Command::ListSessions));
        start.task.into_iter().for_each(|task| app.send(Command::Say(task)));
        app
    }

    pub fn send(&self, command: Command) {
        // If the agent has gone, its event channel says so.
        let _ = self.commands.send(command);
    }

    pub fn is_busy(&self) -> bool {
        self.activity != Activity::Idle
    }

    pub fn subject(&self) -> Option<Subject> {
        let budget = matches!(self.activity, Activity::BudgetReached(_)).then_some(Subject::Budget);
        self.calls.pending().map(|(_, question)| Subject::Call(question.id)).or(budget)
    }

    pub fn has_proposal(&self) -> bool {
        self.review.as_ref().is_some_and(|review| !review.proposal.is_empty())
    }

    /// The viewer that the diff pane shows.
    pub fn viewer(&mut self) -> &mut Viewer {
        match &mut self.review {
            Some(review) if !review.proposal.is_empty() => &mut review.proposal,
            _ => &mut self.changes,
        }
    }

    pub fn prompt(&mut self) -> Option<&mut Prompt> {
        self.review.as_mut()?.prompt.as_mut()
    }

    pub fn set_scope(&mut self, scope: Scope) {
        if scope != self.scope {
            self.scope = scope.clone();
            self.send(Command::ShowChanges(scope));
        }
    }

    pub fn apply(&mut self, event: Event) {
        match event {
            Event::Session(session) => {
                if session.id != self.session.id {
                    (self.conversation, self.calls, self.scope, self.standing, self.task, self.context) =
                        Default::default();
                    self.changes = Viewer::new(session.redactor.clone());
                }
                self.session = session;
            }
            Event::TaskStarted { task, text } => {
                (self.task, self.activity, self.queued) = (task, Activity::Working, Vec::new());
                self.conversation.user(Some(task), text);
                self.calls.follow();
                self.set_scope(Scope::Session);
            }
            Event::Steered(text) => {
                self.queued.drain(..self.queued.len().min(1));
                self.conversation.user(None, text);
            }
            Event::Unsaid(text) => {
                self.queued.pop();
                self.composer.editor.insert(&text);
            }
            Event::Activity(activity) => {
                match &activity {
                    Activity::AwaitingModel => self.conversation.start_reply(),
                    Activity::BudgetReached(words) => self.conversation.note(Tone::Warning, words),
                    _ => {}
                }
                (self.activity, self.is_streaming) = (activity, false);
            }
            Event::Text(text) => {
                self.is_streaming = true;
                self.conversation.stream(false, &text);
            }
            Event::Reasoning(text) => self.conversation.stream(true, &text),
            Event::ReplyDiscarded => self.conversation.discard_reply(),
            Event::Call(view) => {
                self.conversation.call(&view);
                self.calls.update(*view);
            }
            Event::Output { id, text } => self.calls.set_output(&id, text),
            Event::Note(tone, text) => self.conversation.note(tone, text),
            Event::Context(context) => self.context = context,
            Event::Past(events) => events.into_iter().for_each(|event| self.apply(event)),
            Event::Meter(meter) => self.meter = meter,
            Event::Changes(scope, changes) if scope == self.scope => {
                self.changes.show(changes, self.focus != Focus::Diff)
            }
            Event::Changes(..) => {}
            Event::WholeOutput(text) => self.overlay = Some(Overlay::text("Output", text)),
            Event::Background { id, ended } => self.calls.set_background(&id, ended),
            Event::Standing(standing) => self.standing = standing,
            Event::Choices(title, choices) => {
                self.overlay = Some(Overlay::list(
                    &title,
                    choices.into_iter().map(|(label, command)| (label, Choice::Send(command))).collect(),
                ));
            }
            Event::Page(title, rows) => self.overlay = Some(Overlay::page(&title, rows)),
            Event::Files(files) => {
                self.composer.files = files;
                self.composer.offer();
            }
            Event::Rewound(task) => {
                self.calls.rewind(task);
                if let Some(text) = self.conversation.rewind(task).filter(|_| self.composer.is_empty()) {
                    self.composer.replace(&text);
                }
                self.conversation.note(Tone::Info, "Went back to before that message.");
            }
            Event::End(end) => end.lines().into_iter().for_each(|(tone, line)| self.conversation.note(tone, line)),
        }
        self.notice_question();
    }

    /// Keeps the proposal and the focus in step with the question on show.
    pub fn notice_question(&mut self) {
        let (subject, earlier) = (self.subject(), self.noticed);
        if subject == earlier {
            return;
        }
        self.noticed = subject;
        self.open_review();
        match subject {
            Some(_) if self.finder.is_some() => {}
            Some(_) if self.composer.is_empty() => {
                (self.focus, self.zoomed) = (Focus::Calls, self.zoomed && self.focus == Focus::Calls)
            }
            Some(_) if earlier.is_none() => self.focus = Focus::Composer,
            // The user is looking at another call while this one waits.
            None if self.calls.asking().next().is_some() => {}
            None => (self.focus, self.zoomed) = (Focus::Composer, false),
            Some(_) => {}
        }
    }

    /// What stays in the terminal afterwards.
    pub fn farewell(&self) -> Option<String> {
        let changed = match self.changes.names() {
            _ if self.scope != Scope::Session => String::new(),
            names if names.len() == 0 => ", no file changed".into(),
            names => format!(", {} changed: {}", text::count(names.len(), "file"), text::list_some(names, 6)),
        };
        let id = &self.session.id;
        (self.task > 0)
            .then(|| format!("Belay: {}{changed}\nResume with: belay --resume {id}", text::count(self.task, "task")))
    }

    pub fn tick(&mut self, now: Instant) {
        if self.burst.due().is_some_and(|due| now >= due) {
            self.burst.end().into_iter().for_each(|action| self.act(action));
        }
        if let Some((_, action)) = self.guard.release(now).filter(|&(subject, _)| Some(subject) == self.subject()) {
            self.act(action);
        }
    }

    /// `None` while nothing on the screen changes by itself.
    pub fn next_wake(&self, now: Instant) -> Option<Instant> {
        let into_second = Duration::from_nanos(self.meter.elapsed().subsec_nanos().into());
        let clock = self.meter.running_since.map(|_| now + Duration::from_secs(1) - into_second);
        self.guard.next_wake(now).into_iter().chain(clock).chain(self.burst.due()).min()
    }
}
