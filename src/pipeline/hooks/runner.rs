//! Finds the hooks for an occasion, and runs them.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::answer::{Answer, Answers, Printed, Ruling};
use super::launch::Setting;
use super::occasion::Occasion;
use super::transcript::Transcript;
use crate::config::{Config, Hook, HookEvent};
use crate::journal::Journal;
use crate::pipeline::caller::Caller;
use crate::protocol::{AgentId, CallView, Notice, Origin, TaskId};
use crate::tools::{Prepared, Rejection};
use crate::view::blocking;

const MOST_IN_BACKGROUND: usize = 4;
/// For background hooks to finish when the session ends.
const GRACE: Duration = Duration::from_secs(5);

/// The pipeline, which a hook takes like any other call.
pub trait Host: Send + Sync {
    /// An error says why it did not run.
    fn run_hook<'a>(
        &'a self,
        caller: &'a Caller,
        call: CallView,
        prepared: Result<Prepared, Rejection>,
        cancel: &'a CancellationToken,
    ) -> BoxFuture<'a, Result<Printed, String>>;
}

/// What lasts from one hook to the next, for a whole session.
pub struct HookState {
    config: Arc<Config>,
    journal: Arc<Journal>,
    transcript: Mutex<Transcript>,
    background: Mutex<JoinSet<()>>,
    background_places: Semaphore,
    /// What background hooks have for each agent's model.
    late_notes: Mutex<Vec<(AgentId, String)>>,
    /// A hook that fails at every call is mentioned once in a task.
    mentioned: Mutex<HashSet<(TaskId, String)>>,
}

impl HookState {
    pub fn new(config: Arc<Config>, journal: Arc<Journal>) -> Self {
        Self {
            config,
            journal,
            transcript: Mutex::default(),
            background: Mutex::default(),
            background_places: Semaphore::new(MOST_IN_BACKGROUND),
            late_notes: Mutex::default(),
            mentioned: Mutex::default(),
        }
    }
}

/// The hooks, as one agent runs them: in its view, for its task.
#[derive(Clone)]
pub struct Hooks {
    state: Arc<HookState>,
    host: Arc<dyn Host>,
    caller: Caller,
}

/// How a run of a hook appears in the list of calls.
pub fn listed_call(task: TaskId, origin: Origin, summary: String) -> CallView {
    let id = format!("{}-{:08x}", CallView::HOOK, fastrand::u32(..));
    CallView { id, task, origin, tool: CallView::HOOK.into(), summary, ..CallView::default() }
}

impl Hooks {
    pub fn new(state: Arc<HookState>, host: Arc<dyn Host>, caller: Caller) -> Self {
        Self { state, host, caller }
    }

    pub fn has(&self, event: HookEvent) -> bool {
        self.config().settings.hooks.iter().any(|hook| hook.event == event)
    }

    pub(super) fn config(&self) -> &Config {
        &self.state.config
    }

    pub(super) fn caller(&self) -> &Caller {
        &self.caller
    }

    pub async fn fire(&self, occasion: &Occasion, cancel: &CancellationToken) -> Answers {
        self.fire_some(occasion, |_| true, cancel).await
    }

    /// They run one after another, because each may write, and a change has to have one author.
    pub(super) async fn fire_some(
        &self,
        occasion: &Occasion,
        is_wanted: impl Fn(&Hook) -> bool,
        cancel: &CancellationToken,
    ) -> Answers {
        let mut answers = Vec::new();
        for hook in self.matching(occasion).into_iter().filter(|hook| is_wanted(hook)).collect::<Vec<_>>() {
            if cancel.is_cancelled() {
                break;
            }
            if hook.is_async {
                self.start_in_background(hook, occasion.clone());
            } else {
                let answer = self.run(&hook, occasion, cancel).await;
                answers.push((hook, answer));
            }
        }
        Answers(answers)
    }

    /// For an occasion whose hooks nothing waits for.
    pub fn announce(&self, occasion: &Occasion) {
        for hook in self.matching(occasion) {
            self.start_in_background(hook, occasion.clone());
        }
    }

    /// A command that several files or matchers give runs once.
    fn matching(&self, occasion: &Occasion) -> Vec<Hook> {
        let policy = &self.caller.context.policy;
        let mut lines = HashSet::new();
        let all = self.config().settings.hooks.iter();
        all.filter(|hook| occasion.calls_for(hook, policy) && lines.insert(hook.line())).cloned().collect()
    }

    async fn run(&self, hook: &Hook, occasion: &Occasion, cancel: &CancellationToken) -> Answer {
        let mut caller = self.caller.clone();
        // A formatter's work is taken back with the edit that it formats.
        if matches!(hook.event, HookEvent::PostToolUse | HookEvent::PostToolUseFailure) {
            caller.part_of = occasion.tool_use().map(|tool_use| tool_use.id.clone());
        }
        let call = listed_call(caller.task, Origin::Hook, format!("{}: {}", hook.event, hook.line()));
        let prepared = self.prepare(hook.clone(), occasion.clone()).await;
        let printed = self.host.run_hook(&caller, call, prepared, cancel).await;
        if cancel.is_cancelled() {
            return Answer::default();
        }
        let answer = match printed.and_then(|printed| Answer::of(hook.event, &printed, caller.events.redactor())) {
            Ok(answer) => answer,
            Err(why) if hook.blocks_on_failure => Answer::blocking(format!("The {} failed. {why}", hook.name())),
            Err(why) => {
                self.mention(format!("The {} failed, and so decided nothing. {why}", hook.name()));
                return Answer::default();
            }
        };
        if let Some(message) = &answer.message {
            caller.events.notify(Notice::Hook(format!("{} hook: {message}", hook.event)));
        }
        let has_nothing_to_block =
            matches!(hook.event, HookEvent::SessionStart | HookEvent::PreCompact | HookEvent::SessionEnd);
        if answer.ruling == Ruling::Block && (hook.is_async || has_nothing_to_block) {
            self.mention(format!("The {} cannot block anything. It said: {}", hook.name(), answer.reason));
        }
        answer
    }

    async fn prepare(&self, hook: Hook, occasion: Occasion) -> Result<Prepared, Rejection> {
        let state = self.state.clone();
        let context = self.caller.context.clone();
        blocking(move || {
            context.view.catch_up_now();
            let session = state.journal.session();
            // Few hooks read it, so a guard must not fail for want of it.
            let transcript = state.transcript.lock().update(session, context.workspace()).ok();
            let setting = Setting {
                config: &state.config,
                context: &context,
                session: &session.id,
                transcript: transcript.as_deref(),
            };
            setting.prepare(&hook, &occasion)
        })
        .await
    }

    pub(super) fn mention(&self, words: String) {
        if self.state.mentioned.lock().insert((self.caller.task, words.clone())) {
            self.caller.events.notify(Notice::Hook(words));
        }
    }

    fn start_in_background(&self, hook: Hook, occasion: Occasion) {
        let hooks = self.clone();
        let mut running = self.state.background.lock();
        while running.try_join_next().is_some() {}
        running.spawn(async move {
            let Ok(_place) = hooks.state.background_places.acquire().await else { return };
            let answer = hooks.run(&hook, &occasion, &CancellationToken::new()).await;
            let agent = hooks.caller.events.agent();
            let notes = Answers(vec![(hook, answer)]).notes();
            hooks.state.late_notes.lock().extend(notes.into_iter().map(|note| (agent, note)));
        });
    }

    /// What background hooks have had to say since the last time.
    pub fn take_late_notes(&self) -> Vec<String> {
        let own = self.caller.events.agent();
        self.state.late_notes.lock().extract_if(.., |(agent, _)| *agent == own).map(|(_, note)| note).collect()
    }

    /// Gives the background hooks a moment. Those that outlast it end with the view's other background work.
    pub async fn close(&self) {
        let mut running = std::mem::take(&mut *self.state.background.lock());
        let _ = tokio::time::timeout(GRACE, async { while running.join_next().await.is_some() {} }).await;
        self.state.background_places.close();
        running.detach_all();
    }
}
