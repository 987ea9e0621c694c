//! Takes a call through every step. Each call gets exactly one result, whatever happens to it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::approvals::Approvals;
use super::caller::Caller;
use super::case::Refusal;
use super::connection_call::Referee;
use super::early::EarlyQuestion;
use super::execute::{Executed, execute};
use super::gate::{self, Cleared, Gate};
use super::hooks::{CallHooks, HookState, Hooks, Host, Printed, listed_call};
use super::once::Spent;
use super::rules::FactSource;
use super::{after_edit, call_log, landing};
use crate::change::Change;
use crate::config::Config;
use crate::journal::{Journal, OnceKey};
use crate::protocol::{
    CallState, CallView, Decision, Notice, Origin, Outcome, QuestionId, Risk, Status, ToolResult, USERS_SHELL,
};
use crate::tools::{self, Audience, Prepared, Rejection, Role, Toolbox, run_tests};
use crate::view::{Fork, blocking};

/// One serves all of a session's agents. Clones are the same pipeline.
#[derive(Clone)]
pub struct Pipeline {
    config: Arc<Config>,
    toolbox: Arc<Toolbox>,
    journal: Arc<Journal>,
    approvals: Arc<Approvals>,
    spent: Arc<Spent>,
    /// `None` where no hook is set up.
    hook_state: Option<Arc<HookState>>,
}

/// A call that has its result, which is masked.
pub struct Finished {
    pub call: CallView,
    pub outcome: Outcome,
    /// The names in the project that it has worked on.
    pub reached: Vec<PathBuf>,
    /// Why a hook ends the task.
    pub halt: Option<String>,
    refusal: Option<Refusal>,
    printed: Option<Printed>,
    answer: Option<String>,
}

impl Finished {
    pub fn into_result(self) -> ToolResult {
        ToolResult {
            user_said: self.user_said().map(String::from),
            text: self.outcome.for_model(),
            status: self.outcome.status,
            id: self.call.id,
            tool: self.call.tool,
            images: self.outcome.images,
        }
    }

    /// The reason that the user gave for denying it, or their answer to its question.
    pub(super) fn user_said(&self) -> Option<&str> {
        if let Some(Refusal::User(said)) = &self.refusal { said.as_deref() } else { self.answer.as_deref() }
    }

    /// Why it did not succeed, or `None` if it did.
    pub fn problem(&self) -> Option<String> {
        let in_outcome =
            || format!("{} {}", self.outcome.output.trim(), self.outcome.notes.join(" ")).trim().to_owned();
        (self.outcome.status != Status::Ok).then(|| self.refusal.as_ref().map_or_else(in_outcome, Refusal::reason))
    }
}

impl Pipeline {
    pub fn new(config: Arc<Config>, toolbox: Arc<Toolbox>, journal: Arc<Journal>, spent: Vec<OnceKey>) -> Self {
        let has_hooks = !config.settings.hooks.is_empty();
        let hook_state = has_hooks.then(|| Arc::new(HookState::new(config.clone(), journal.clone())));
        Self { config, toolbox, journal, approvals: Arc::default(), spent: Arc::new(Spent::new(spent)), hook_state }
    }

    /// `None` where no hook is set up, and then `caller` is not called.
    pub fn hooks(&self, caller: impl FnOnce() -> Caller) -> Option<Hooks> {
        Some(Hooks::new(self.hook_state.clone()?, Arc::new(self.clone()), caller()))
    }

    pub fn answer(&self, question: QuestionId, decision: Decision) {
        self.approvals.answer(question, decision);
    }

    /// Opens a question about what a call will change once its turn has come.
    pub fn ask_early(&self, call: &str, changes: Vec<Change>) -> EarlyQuestion {
        self.approvals.ask_early(call, changes)
    }

    /// Gives the answer back if its question no longer stands.
    pub fn answer_inquiry(&self, question: QuestionId, answer: String) -> Result<(), String> {
        self.approvals.inquiries.answer(question, answer)
    }

    /// Has every waiting call judged again, as after a change of mode.
    pub fn reconsider(&self) {
        self.approvals.reconsider();
    }

    /// For a call that has not started.
    pub fn show(&self, caller: &Caller, call: &mut CallView, state: CallState) {
        call_log::show(&caller.events, call, state);
    }

    /// The first step, apart from the rest because the order of a reply's calls depends on it.
    pub async fn prepare(&self, caller: &Caller, call: &CallView) -> Result<Prepared, Rejection> {
        gate::prepare(&self.toolbox, caller, &call.tool, &call.sent).await
    }

    pub async fn run(
        &self,
        caller: &Caller,
        mut call: CallView,
        prepared: Result<Prepared, Rejection>,
        cancel: &CancellationToken,
    ) -> Finished {
        let gate = self.gate(caller, cancel);
        let hooks = if call.origin == Origin::Model { self.hooks(|| caller.clone()) } else { None };
        let mut hooks = hooks.map(|hooks| Box::new(CallHooks::new(hooks, cancel)));
        let cleared = gate.clear(&mut call, prepared, hooks.as_deref_mut()).await;
        if let Some(hooks) = &mut hooks {
            hooks.close_request().await;
        }
        let finished = match cleared {
            Ok(cleared) => self.carry_out(caller, cleared, hooks.as_deref_mut(), cancel).await,
            Err(refusal) => {
                call.decided_by = refusal.decider();
                let finished = self.skip(caller, call, refusal.outcome());
                Finished { refusal: Some(refusal), ..finished }
            }
        };
        Finished { halt: hooks.and_then(|hooks| hooks.into_halt()).or(finished.halt), ..finished }
    }

    fn gate<'a>(&'a self, caller: &'a Caller, cancel: &'a CancellationToken) -> Gate<'a> {
        let Self { config, toolbox, approvals, spent, .. } = self;
        Gate { config, toolbox, approvals, spent, facts: self, caller, cancel }
    }

    fn referee(&self) -> Referee {
        Referee { approvals: self.approvals.clone(), journal: self.journal.clone() }
    }

    /// Gives a call its result without running it.
    pub fn skip(&self, caller: &Caller, call: CallView, outcome: Outcome) -> Finished {
        self.conclude(caller, call, outcome, Duration::ZERO, None)
    }

    /// A call to a tool that does not come from the model.
    pub async fn run_tool(
        &self,
        caller: &Caller,
        origin: Origin,
        tool: &str,
        arguments: &Value,
        cancel: &CancellationToken,
    ) -> Finished {
        let call = CallView {
            task: caller.task,
            origin,
            tool: tool.into(),
            sent: arguments.to_string(),
            ..CallView::default()
        };
        let prepared = self.prepare(caller, &call).await;
        self.run(caller, call, prepared, cancel).await
    }

    /// The user's own command, or their check.
    pub async fn run_command(
        &self,
        caller: &Caller,
        origin: Origin,
        line: &str,
        cancel: &CancellationToken,
    ) -> Finished {
        let (tool, role) = match origin {
            Origin::Check => ("check", Role::Check),
            Origin::Recheck => ("check", Role::Plain),
            _ => (USERS_SHELL, Role::Plain),
        };
        let id = format!("{tool}-{:06x}", fastrand::u32(..1 << 24));
        let mut call =
            CallView { id, task: caller.task, origin, tool: tool.into(), summary: line.into(), ..CallView::default() };
        let prepared = prepare_command(caller, line, run_tests::TIMEOUT, role).await;
        self.show(caller, &mut call, CallState::Proposed);
        self.run(caller, call, Ok(prepared), cancel).await
    }

    async fn carry_out(
        &self,
        caller: &Caller,
        cleared: Cleared,
        hooks: Option<&mut CallHooks>,
        cancel: &CancellationToken,
    ) -> Finished {
        let started = Instant::now();
        let case = cleared.case();
        let mut call = case.view.clone();
        let mut once = case.once.clone();
        let notes = case.notes.clone();
        let reached = case.plan.target.names();
        let hooks = hooks.inspect(|hooks| hooks.announce_inquiry(case)).map(|hooks| (hooks.tool_use(case), hooks));
        let mut by_hook = None;
        self.show(caller, &mut call, CallState::Running);
        let mut answer = None;
        let mut halt = None;
        let mut kept = Ok(());
        if case.plan.risk > Risk::Read || once.is_some() {
            kept = call_log::keep_start(&self.journal, &caller.events, &call, once.as_ref()).await;
        }
        let mut outcome = match kept {
            Ok(()) => {
                let Executed { mut outcome, edited, printed, answer: said, fork, halt: in_delegate } =
                    execute(cleared, caller, self.referee(), cancel).await;
                halt = in_delegate;
                if let Some(fork) = fork {
                    let at_landing = Box::pin(self.land(caller, &mut call, fork, &mut outcome, cancel)).await;
                    halt = halt.or(at_landing);
                }
                answer = said;
                self.after_edit(caller, &call, &edited, &mut outcome, cancel).await;
                if let Some((tool_use, hooks)) = hooks {
                    hooks.after(&tool_use, &edited, &mut outcome).await;
                }
                by_hook = printed;
                outcome
            }
            Err(error) => {
                Outcome::noted(Status::Failed, format!("Not run, because the session cannot be recorded: {error}."))
            }
        };
        outcome.notes.extend(notes);
        self.spent.settle(&mut once, &outcome);
        let finished = self.conclude(caller, call, outcome, started.elapsed(), once.as_ref());
        Finished { reached, printed: by_hook, answer, halt, ..finished }
    }

    /// It has hooks of its own, because a hook's yes to starting a delegate is no yes to its work.
    /// Returns why one of them ends the task.
    async fn land(
        &self,
        caller: &Caller,
        call: &mut CallView,
        fork: Fork,
        outcome: &mut Outcome,
        cancel: &CancellationToken,
    ) -> Option<String> {
        let mut hooks = self.hooks(|| caller.clone()).map(|hooks| CallHooks::new(hooks, cancel));
        landing::settle(&self.gate(caller, cancel), self.referee(), hooks.as_mut(), call, fork, outcome).await;
        let mut hooks = hooks?;
        hooks.close_request().await;
        hooks.into_halt()
    }

    /// These hooks take the file as an argument, and all that they print is for the model.
    async fn after_edit(
        &self,
        caller: &Caller,
        edit: &CallView,
        edited: &[PathBuf],
        outcome: &mut Outcome,
        cancel: &CancellationToken,
    ) {
        for line in after_edit::lines(&self.config, caller.view().workspace(), edited) {
            let line = match line {
                Ok(line) => line,
                Err(refusal) => {
                    outcome.notes.push("after_edit did not run, because it cannot take this file's name.".into());
                    caller.events.notify(refusal);
                    continue;
                }
            };
            let caller = &Caller { part_of: Some(edit.id.clone()), ..caller.clone() };
            let call = listed_call(edit.task, Origin::AfterEdit, format!("after_edit: {line}"));
            let mut prepared = prepare_command(caller, &line, after_edit::TIMEOUT, Role::Plain).await;
            prepared.plan.summary.clone_from(&call.summary);
            let version = caller.view().version();
            let said = self.run_nested(caller, call, prepared, cancel).await.outcome;
            if said.status != Status::Ok {
                caller.events.notify(Notice::AfterEditFailed { command: line.clone() });
            }
            if said.status != Status::Ok || !said.output.trim().is_empty() || caller.view().version() != version {
                outcome.output.push_str(&said.output);
                outcome.truncated |= said.truncated;
                outcome.kept_as = said.kept_as;
                outcome.notes.push(format!("after_edit then ran `{line}`. {}", said.notes.join(" ")));
            }
        }
    }

    fn run_nested<'a>(
        &'a self,
        caller: &'a Caller,
        call: CallView,
        prepared: Prepared,
        cancel: &'a CancellationToken,
    ) -> BoxFuture<'a, Finished> {
        Box::pin(self.run(caller, call, Ok(prepared), cancel))
    }

    fn conclude(
        &self,
        caller: &Caller,
        mut call: CallView,
        mut outcome: Outcome,
        took: Duration,
        once: Option<&OnceKey>,
    ) -> Finished {
        // A rule's fact never leaves the gate, and a mask would change what the rule makes of it.
        if call.origin != Origin::Fact {
            outcome.mask(caller.events.redactor());
        }
        self.show(caller, &mut call, CallState::Done(outcome.clone(), took));
        // If the journal cannot be written, the task stops when it comes to keep the results.
        let _ = call_log::keep(&self.journal, &caller.events, &call, once);
        Finished { call, outcome, reached: Vec::new(), halt: None, refusal: None, printed: None, answer: None }
    }
}

async fn prepare_command(caller: &Caller, line: &str, timeout: Duration, role: Role) -> Prepared {
    let context = caller.context.clone();
    let line = line.to_owned();
    blocking(move || {
        context.view.catch_up_now();
        tools::own_command(&line, timeout, role, &context)
    })
    .await
}

impl Host for Pipeline {
    fn run_hook<'a>(
        &'a self,
        caller: &'a Caller,
        call: CallView,
        prepared: Result<Prepared, Rejection>,
        cancel: &'a CancellationToken,
    ) -> BoxFuture<'a, Result<Printed, String>> {
        Box::pin(async move {
            let mut finished = self.run(caller, call, prepared, cancel).await;
            finished.printed.take().ok_or_else(|| finished.problem().unwrap_or_default())
        })
    }
}

impl FactSource for Pipeline {
    fn fetch<'a>(
        &'a self,
        caller: &'a Caller,
        tool: &'a str,
        arguments: Value,
        cancel: &'a CancellationToken,
    ) -> BoxFuture<'a, Result<Outcome, String>> {
        Box::pin(async move {
            let mut caller = caller.clone();
            caller.context.audience = Audience::Rule;
            let finished = self.run_tool(&caller, Origin::Fact, tool, &arguments, cancel).await;
            finished.problem().map_or(Ok(finished.outcome), Err)
        })
    }
}
