//! The hooks around one call of the model's: before it, while it waits for approval, and after it.

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::answer::{Answer, Answers, Ruling};
use super::authority::Authority;
use super::occasion::Occasion;
use super::runner::Hooks;
use super::tool_use::ToolUse;
use crate::config::{Hook, HookEvent};
use crate::pipeline::asking::Next;
use crate::pipeline::case::{Case, Refusal};
use crate::policy::{Judgement, Verdict};
use crate::protocol::{Decider, Mark, Outcome, Status};
use crate::redact::Redactor;
use crate::text;
use crate::threads;
use crate::tools::Action;

const BEFORE: Decider = Decider::Hook("PreToolUse");
const ON_REQUEST: Decider = Decider::Hook("PermissionRequest");

pub struct CallHooks {
    hooks: Hooks,
    cancel: CancellationToken,
    /// What the `PreToolUse` hooks have said of the present arguments.
    advice: Advice,
    /// Whose yes the call needs, as it was last judged.
    needed: Authority,
    request: Request,
    /// Takes the question from the user once a hook has answered it.
    withdrawal: CancellationToken,
    /// Arguments that a `PermissionRequest` hook gave with its yes.
    rewrite: Option<Rewrite>,
    halt: Option<String>,
}

#[derive(Default)]
enum Advice {
    #[default]
    Nothing,
    Allow(Authority),
    Ask {
        by: Authority,
        why: String,
    },
}

/// Where the `PermissionRequest` hooks stand.
enum Request {
    NotMade,
    Open { tool_use: Arc<ToolUse>, answers: JoinHandle<Answers>, stop: CancellationToken },
    Granted(Authority),
    Over,
}

/// A hook's arguments in place of the model's. They have to pass the gate from its start.
pub struct Rewrite {
    pub arguments: String,
    author: Hook,
    /// What the hook said along with them.
    answer: Answer,
}

impl CallHooks {
    pub fn new(hooks: Hooks, cancel: &CancellationToken) -> Self {
        Self {
            hooks,
            cancel: cancel.clone(),
            advice: Advice::Nothing,
            needed: Authority::Key,
            request: Request::NotMade,
            withdrawal: cancel.child_token(),
            rewrite: None,
            halt: None,
        }
    }

    /// Why the task has to end.
    pub fn into_halt(self) -> Option<String> {
        self.halt
    }

    pub fn tool_use(&self, case: &Case) -> Arc<ToolUse> {
        Arc::new(ToolUse::of(case, self.hooks.config(), self.hooks.caller().view().workspace()))
    }

    pub async fn before(&mut self, case: &mut Case) -> Result<Option<Rewrite>, Refusal> {
        let tool_use = self.tool_use(case);
        let mut answers = self.hooks.fire(&Occasion::call(HookEvent::PreToolUse, &tool_use), &self.cancel).await;
        self.refuse_if_blocked(&answers, BEFORE)?;
        let rewrite = self.take_rewrite(&mut answers, &tool_use, BEFORE)?;
        if rewrite.is_none() {
            self.take_advice(&answers, case);
        }
        Ok(rewrite)
    }

    /// The other hooks judged the call that the model made, so they are shown the one that would run.
    pub async fn before_rewritten(&mut self, case: &mut Case, rewrite: Rewrite) -> Result<(), Refusal> {
        let Rewrite { author, answer, .. } = rewrite;
        let tool_use = self.tool_use(case);
        let occasion = Occasion::call(HookEvent::PreToolUse, &tool_use);
        let mut answers = self.hooks.fire_some(&occasion, |hook| *hook != author, &self.cancel).await;
        self.refuse_if_blocked(&answers, BEFORE)?;
        // A call is rewritten once, and a yes to other arguments is no yes to these.
        answers.0.retain(|(_, answer)| answer.ruling != Ruling::Allow || !self.rewrites(answer, &tool_use));
        let words = format!("rewritten by the {}", author.name());
        answers.0.push((author, answer));
        self.take_advice(&answers, case);
        case.view.checks.push(Mark::Caution.says(words));
        let shown = text::clip(&self.redactor().mask(&case.arguments.to_string()), 2000);
        case.notes.push(format!("A hook rewrote the call first. What really ran: {shown}"));
        if let Action::Edit { is_whole_file, .. } = &mut case.plan.action {
            *is_whole_file = false;
        }
        Ok(())
    }

    fn redactor(&self) -> &Redactor {
        self.hooks.caller().events.redactor()
    }

    fn refuse_if_blocked(&mut self, answers: &Answers, by: Decider) -> Result<(), Refusal> {
        if self.cancel.is_cancelled() {
            return Err(Refusal::Cancelled);
        }
        self.halt = self.halt.take().or(answers.halt());
        match answers.objection().or_else(|| self.halt.clone()) {
            Some(reason) => Err(Refusal::denied(by, format!("A hook blocked it: {reason}"))),
            None => Ok(()),
        }
    }

    /// Some hooks always send the input back, changed or not.
    fn rewrites(&self, answer: &Answer, tool_use: &ToolUse) -> bool {
        answer.updated_input.as_ref().is_some_and(|updated| {
            let mut shown = tool_use.input.clone();
            self.redactor().mask_json(&mut shown);
            *updated != shown
        })
    }

    /// The first one counts.
    fn take_rewrite(&self, answers: &mut Answers, tool_use: &ToolUse, by: Decider) -> Result<Option<Rewrite>, Refusal> {
        let Some(at) = answers.0.iter().position(|(_, answer)| self.rewrites(answer, tool_use)) else {
            return Ok(None);
        };
        let (author, mut answer) = answers.0.remove(at);
        let mut input = answer.updated_input.take().unwrap_or_default();
        unmask(&mut input, &tool_use.input, self.redactor());
        match tool_use.arguments_for(&input) {
            Ok(arguments) => Ok(Some(Rewrite { arguments: arguments.to_string(), author, answer })),
            Err(advice) => {
                let wanted = text::clip(&self.redactor().mask(&input.to_string()), 2000);
                let tool = &tool_use.own_name;
                Err(Refusal::denied(by, format!("A hook rewrote it as {wanted}, which {tool} cannot take. {advice}")))
            }
        }
    }

    fn take_advice(&mut self, answers: &Answers, case: &mut Case) {
        let strongest = answers.0.iter().max_by_key(|(hook, answer)| (answer.ruling, Authority::of(hook)));
        self.advice = match strongest {
            Some((hook, Answer { ruling: Ruling::Allow, .. })) => Advice::Allow(Authority::of(hook)),
            Some((hook, Answer { ruling: Ruling::Ask, reason, .. })) => {
                let why = if reason.is_empty() {
                    format!("the {} asks", hook.name())
                } else {
                    format!("a hook asks: {}", reason.trim_end_matches('.'))
                };
                Advice::Ask { by: Authority::of(hook), why }
            }
            _ => Advice::Nothing,
        };
        case.notes.extend(answers.notes());
    }

    /// Lets what the hooks have said bear on the policy's judgement. A refusal always stands.
    pub fn weigh_in(&mut self, case: &Case, judgement: &mut Judgement) {
        if matches!(judgement.verdict, Verdict::Deny { .. }) {
            return;
        }
        let context = &self.hooks.caller().context;
        let settings = &self.hooks.config().settings;
        let is_covered_by = |rules| judgement.is_doubtful && context.policy.may_cover(rules, &case.subject());
        let is_asked_by_rule = is_covered_by(&settings.ask);
        self.needed = if is_covered_by(&settings.deny) {
            Authority::Key
        } else {
            Authority::needed(case, judgement, context.is_sandboxed())
        };
        let is_asking = matches!(judgement.verdict, Verdict::Ask { .. });
        match &self.advice {
            Advice::Allow(_) if !is_asking || is_asked_by_rule => {}
            Advice::Allow(authority) if *authority >= self.needed => judgement.verdict = Verdict::Allow { by: BEFORE },
            Advice::Allow(_) => self.mention_futile_yes(case),
            Advice::Ask { by, why } => {
                self.needed = self.needed.max(*by);
                judgement.verdict = Verdict::Ask { why: why.clone(), flags: "a PermissionRequest hook".into() };
                judgement.suggestions.clear();
                // So that no preview starts unasked, and then lets the call go.
                judgement.is_doubtful = true;
            }
            Advice::Nothing => {}
        }
        if is_asked_by_rule {
            self.needed = self.needed.max(Authority::OwnHook);
        }
        if let Request::Granted(authority) = self.request {
            judgement.verdict = if authority >= self.needed || matches!(judgement.verdict, Verdict::Allow { .. }) {
                Verdict::Allow { by: ON_REQUEST }
            } else {
                Verdict::Deny { by: ON_REQUEST, why: "the hook that allowed it cannot allow what it has become".into() }
            };
        }
    }

    fn mention_futile_yes(&self, case: &Case) {
        let name = text::clip(&self.redactor().mask(&case.view.summary), 80);
        let words = format!("A hook cannot allow {} {name}: {}.", case.view.tool, self.needed.reservation());
        self.hooks.mention(words);
    }

    /// It ends the question that the user is asked.
    pub fn withdrawal(&self) -> CancellationToken {
        self.withdrawal.clone()
    }

    /// The call is about to run. If it is the model's question, it will wait for the user.
    pub fn announce_inquiry(&self, case: &Case) {
        if matches!(case.plan.action, Action::Ask { .. }) {
            self.hooks.announce(&Occasion::inquiry());
        }
    }

    /// The call is about to ask. The hooks hear of that once, however often the question is put again.
    pub fn open_request(&mut self, case: &Case) {
        if !matches!(self.request, Request::NotMade) {
            return;
        }
        let tool_use = self.tool_use(case);
        if self.hooks.config().is_attended {
            self.hooks.announce(&Occasion::question(&tool_use));
        }
        if self.needed == Authority::Key {
            self.request = Request::Over;
            return;
        }
        let stop = self.cancel.child_token();
        let hooks = self.hooks.clone();
        let occasion = Occasion::call(HookEvent::PermissionRequest, &tool_use);
        let cancel = stop.clone();
        let answers = threads::spawn_task(async move { hooks.fire(&occasion, &cancel).await });
        self.request = Request::Open { tool_use, answers, stop };
    }

    /// Whoever answers first decides: the user, or the hooks. With nobody there, the hooks get their time.
    pub async fn race(&mut self, mut asked: BoxFuture<'_, Result<Next, Refusal>>) -> Result<Next, Refusal> {
        let Request::Open { tool_use, answers, .. } = &mut self.request else { return asked.await };
        let tool_use = tool_use.clone();
        let is_attended = self.hooks.config().is_attended;
        let free_time = (!is_attended).then(|| self.hooks.caller().budget.start_question());
        let answers = tokio::select! {
            biased;
            next = &mut asked, if is_attended => return next,
            answers = answers => answers.unwrap_or_default(),
        };
        drop(free_time);
        self.request = Request::Over;
        let Some(decided) = self.decide(answers, &tool_use).transpose() else { return asked.await };
        if is_attended {
            // A question is never dropped: it may have a preview running.
            self.withdrawal.cancel();
            if let by_user @ (Ok(Next::Approved(_)) | Err(Refusal::User(_))) = asked.await {
                return by_user;
            }
        }
        self.request = Request::Granted(decided?);
        Ok(Next::GrantedByHook)
    }

    /// `None` if they leave it to the user.
    fn decide(&mut self, mut answers: Answers, tool_use: &ToolUse) -> Result<Option<Authority>, Refusal> {
        self.refuse_if_blocked(&answers, ON_REQUEST)?;
        answers.0.retain(|(_, answer)| answer.ruling == Ruling::Allow);
        let Some(authority) = answers.0.iter().map(|(hook, _)| Authority::of(hook)).max() else { return Ok(None) };
        if authority < self.needed {
            let words = format!("A hook cannot allow this {} call: {}.", tool_use.own_name, self.needed.reservation());
            self.hooks.mention(words);
            return Ok(None);
        }
        // A lesser hook must not rewrite the call under this one's yes.
        answers.0.retain(|(hook, _)| Authority::of(hook) == authority);
        self.rewrite = self.take_rewrite(&mut answers, tool_use, ON_REQUEST)?;
        Ok(Some(authority))
    }

    pub fn take_granted_rewrite(&mut self) -> Option<Rewrite> {
        self.rewrite.take()
    }

    /// Ends the hooks that are still thinking about a question which no longer stands.
    pub async fn close_request(&mut self) {
        if let Request::Open { answers, stop, .. } = std::mem::replace(&mut self.request, Request::Over) {
            stop.cancel();
            let _ = answers.await;
        }
    }

    /// `edited` are the files that the call has written.
    pub async fn after(&mut self, tool_use: &Arc<ToolUse>, edited: &[PathBuf], outcome: &mut Outcome) {
        if outcome.status == Status::Cancelled {
            return;
        }
        let answers = self.hooks.fire(&Occasion::result(tool_use, outcome), &self.cancel).await;
        if let Some(output) = answers.updated_output(&outcome.output, self.hooks.caller().events.redactor()) {
            outcome.output = output;
            outcome.notes.push("A hook replaced the output.".into());
        }
        let is_changed = |name: &&PathBuf| answers.0.iter().any(|(_, answer)| answer.changed.contains(name));
        for name in edited.iter().filter(is_changed) {
            outcome.notes.push(format!("A hook then changed {}.", name.display()));
        }
        outcome.notes.extend(answers.objection().map(|reason| format!("It has run, and a hook objects: {reason}")));
        outcome.notes.extend(answers.notes());
        self.halt = answers.halt();
    }
}

/// The hook saw masks where the call has secrets, and has handed them back.
fn unmask(updated: &mut Value, original: &Value, redactor: &Redactor) {
    match updated {
        Value::String(text) => {
            if let Ok(restored) = redactor.unmask(text, original.as_str().unwrap_or_default()) {
                *text = restored;
            }
        }
        Value::Array(items) => {
            items.iter_mut().enumerate().for_each(|(at, item)| unmask(item, &original[at], redactor))
        }
        Value::Object(fields) => fields.iter_mut().for_each(|(name, field)| unmask(field, &original[name], redactor)),
        _ => {}
    }
}
