//! From a prepared call to one that may run: business rules, hooks, policy and approval.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::apply_first;
use super::approvals::Approvals;
use super::asking::{Asking, Next};
use super::caller::Caller;
use super::case::{Case, Refusal, describe_changes};
use super::hooks::{CallHooks, Rewrite};
use super::once::Spent;
use super::rules::{self, FactSource};
use super::staging;
use crate::config::Config;
use crate::journal::OnceKey;
use crate::policy::{Judgement, Place, Target, Verdict, judge_work};
use crate::protocol::{CallView, Decider, Mark, Origin, Validated};
use crate::sandbox::Grants;
use crate::tools::{Action, Prepared, Rejection, Toolbox};
use crate::view::blocking;

/// A case that has been allowed too. Only `Gate` can make one, and nothing runs without one.
pub struct Cleared(Case);

impl Cleared {
    pub fn case(&self) -> &Case {
        &self.0
    }

    pub fn into_case(self) -> Case {
        self.0
    }
}

/// One call's way through the gate.
pub struct Gate<'a> {
    pub config: &'a Config,
    pub toolbox: &'a Arc<Toolbox>,
    pub approvals: &'a Approvals,
    pub spent: &'a Spent,
    pub facts: &'a dyn FactSource,
    pub caller: &'a Caller,
    pub cancel: &'a CancellationToken,
}

/// The schema, the boundaries and the tool's own planning. It has no side effects of its own.
pub async fn prepare(toolbox: &Arc<Toolbox>, caller: &Caller, tool: &str, sent: &str) -> Result<Prepared, Rejection> {
    let toolbox = toolbox.clone();
    let context = caller.context.clone();
    let tool = tool.to_owned();
    let sent = sent.to_owned();
    blocking(move || {
        context.view.catch_up_now();
        toolbox.prepare(&tool, &sent, &context)
    })
    .await
}

impl Gate<'_> {
    /// `shown` follows the call as the user sees it, so that on a refusal it shows why.
    pub async fn clear(
        &self,
        shown: &mut CallView,
        prepared: Result<Prepared, Rejection>,
        mut hooks: Option<&mut CallHooks>,
    ) -> Result<Cleared, Refusal> {
        let mut case = self.admit(shown, prepared).await?;
        if let Some(hooks) = &mut hooks {
            case = self.pass_hooks(hooks, case, shown).await?;
        }
        let (mut case, has_waited) = self.decide(case, shown, hooks).await?;
        if has_waited {
            // The world may have moved while the user was thinking.
            case.once = self.enforce_rules(shown, &case.arguments).await?;
        }
        if let Some(key) = case.once.as_ref().filter(|key| !self.spent.take(key)) {
            return Err(rules::refusal(&rules::already_spent(key)));
        }
        case.view = shown.clone();
        Ok(Cleared(case))
    }

    /// For a delegate's work. Its call has passed the business rules and the hooks before the delegate started.
    pub async fn clear_landing(
        &self,
        shown: &mut CallView,
        case: Case,
        hooks: Option<&mut CallHooks>,
    ) -> Result<Cleared, Refusal> {
        self.decide(case, shown, hooks).await.map(|(case, _)| Cleared(case))
    }

    /// The policy, and the user where it asks. Returns the case as it was allowed, and whether that took a question.
    async fn decide(
        &self,
        mut case: Case,
        shown: &mut CallView,
        mut hooks: Option<&mut CallHooks>,
    ) -> Result<(Case, bool), Refusal> {
        let withdrawal = hooks.as_ref().map(|hooks| hooks.withdrawal());
        let mut asking =
            Asking::new(self.config, self.approvals, self.caller, withdrawal.as_ref().unwrap_or(self.cancel));
        let decider = loop {
            case.leaves_draft = apply_first::leaves_draft(self.caller, &case);
            if case.leaves_draft && self.caller.views.is_fork() {
                return Err(Refusal::denied(Decider::Gate, apply_first::NOT_FROM_A_FORK));
            }
            let mut judgement = self.judge(&case);
            case.awaited_draft = if case.leaves_draft { apply_first::review(self.caller).await } else { None };
            if case.awaited_draft.as_ref().is_some_and(|review| review.has_stash) {
                return Err(Refusal::denied(Decider::Gate, apply_first::NOT_WITH_A_STASH));
            }
            if let Some(review) = &case.awaited_draft {
                apply_first::ask_first(&mut judgement, review);
            }
            if let Some(hooks) = &mut hooks {
                hooks.weigh_in(&case, &mut judgement);
            }
            case.staged = apply_first::staged(self.caller, &case).await;
            judgement.parts.extend(staging::remarks(&case.staged));
            *shown = case.view.clone();
            shown.checks.extend(judgement.parts.iter().cloned());
            shown
                .checks
                .extend(judgement.grants.names().iter().map(|grant| Mark::Caution.says(format!("opens {grant}"))));
            case.grants = judgement.grants.clone();
            match &judgement.verdict {
                Verdict::Deny { by, why } => return Err(Refusal::denied(by.clone(), format!("Reason: {why}."))),
                // No rule overturns what the user has said to this very change, ahead of its turn.
                _ if asking.follow_early_answer(&mut case, shown).await? => break Decider::User,
                Verdict::Allow { by } if !asking.needs_key() => break by.clone(),
                _ => {}
            }
            let next = match &mut hooks {
                Some(hooks) => {
                    hooks.open_request(&case);
                    hooks.race(Box::pin(asking.ask(&mut case, shown, &judgement))).await?
                }
                None => asking.ask(&mut case, shown, &judgement).await?,
            };
            match next {
                Next::Approved(decider) => break decider,
                Next::JudgeAgain => {}
                Next::GrantedByHook => {
                    asking.step_back();
                    case.preview = None;
                    if let Some(hooks) = &mut hooks
                        && let Some(rewrite) = hooks.take_granted_rewrite().filter(|_| !case.is_landing())
                    {
                        case = self.rewritten(hooks, rewrite, shown).await?;
                    }
                }
                Next::Edit(_) if case.is_landing() => {}
                Next::Edit(text) => match self.edited(&case, &text, hooks.as_deref_mut()).await {
                    Ok(edited) => {
                        case = edited;
                        asking.accept_edit();
                    }
                    Err(why) => asking.reject_edit(text, &why),
                },
            }
        };
        shown.decided_by = Some(decider);
        Ok((case, asking.has_waited()))
    }

    async fn admit(&self, shown: &mut CallView, prepared: Result<Prepared, Rejection>) -> Result<Case, Refusal> {
        let Prepared { arguments, main_argument, plan } = prepared
            .map_err(|Rejection { status, message }| Refusal::By { decider: Decider::Gate, status, reason: message })?;
        shown.summary = plan.summary.clone();
        shown.checks = plan.checks.clone();
        let once = self.enforce_rules(shown, &arguments).await?;
        shown.validated = Some(Validated { arguments: arguments.clone(), risk: plan.risk });
        shown.sent.clear();
        if !plan.changes().is_empty() {
            describe_changes(shown, plan.changes()).await;
        }
        Ok(Case { main_argument, once, ..Case::new(shown.clone(), arguments, plan) })
    }

    async fn pass_hooks(&self, hooks: &mut CallHooks, mut case: Case, shown: &mut CallView) -> Result<Case, Refusal> {
        match hooks.before(&mut case).await? {
            Some(rewrite) => self.rewritten(hooks, rewrite, shown).await,
            None => Ok(case),
        }
    }

    /// A hook's arguments pass the whole gate again.
    async fn rewritten(&self, hooks: &mut CallHooks, rewrite: Rewrite, shown: &mut CallView) -> Result<Case, Refusal> {
        let prepared = prepare(self.toolbox, self.caller, &shown.tool, &rewrite.arguments).await;
        let mut case = self.admit(shown, prepared).await.map_err(Refusal::after_rewrite)?;
        hooks.before_rewritten(&mut case, rewrite).await?;
        Ok(case)
    }

    /// Adds each business rule's verdict to the call's checks, and returns its `once` value.
    async fn enforce_rules(
        &self,
        shown: &mut CallView,
        arguments: &serde_json::Value,
    ) -> Result<Option<OnceKey>, Refusal> {
        let table = self.config.settings.tools.get(&shown.tool).filter(|_| standing_approval(shown.origin).is_none());
        let Some(table) = table else { return Ok(None) };
        let mut scope = rules::Scope::new(arguments, &self.config.settings.vars, self.caller.events.redactor());
        let fetched = scope.fetch_facts(table, self.facts, self.caller, self.cancel).await;
        if self.cancel.is_cancelled() {
            return Err(Refusal::Cancelled);
        }
        let mut checks = fetched.map_or_else(|why| vec![Mark::Failed.says(why)], |()| scope.verdicts(table));
        let mut once = None;
        if let Some(expression) = &table.once {
            checks.push(match scope.once_key(&shown.tool, expression) {
                Ok(key) if self.spent.contains(&key) => Mark::Failed.says(rules::already_spent(&key)),
                Ok(key) => Mark::Passed.says(format!("once: the first for {}", once.insert(key).value)),
                Err(why) => Mark::Failed.says(why),
            });
        }
        let broken: Vec<_> =
            checks.iter().filter(|check| check.mark == Mark::Failed).map(|check| &*check.text).collect();
        let broken = broken.join("; ");
        checks.retain(|check| !shown.checks.contains(check));
        shown.checks.extend(checks);
        if broken.is_empty() { Ok(once) } else { Err(rules::refusal(&broken)) }
    }

    fn judge(&self, case: &Case) -> Judgement {
        let policy = &self.caller.context.policy;
        let origin = case.view.origin;
        let place = if self.caller.view().is_draft() && !case.leaves_draft { Place::Draft } else { Place::RealFiles };
        if let Action::Land(landing) = &case.plan.action {
            return judge_work(policy, place, &case.subject(), &landing.review.changes, landing.installs);
        }
        let has_grants = matches!(&case.plan.action, Action::Program(program) if !program.grants.names().is_empty());
        match (standing_approval(origin), &case.plan.target) {
            (None, _) if has_grants => policy.judge_granted(place, &case.subject()),
            (None, _) => policy.judge_at(place, &case.subject()),
            // The model's edit sets it off, and nobody sees it first, so nothing is opened for it.
            (Some(by), Target::Command(command)) if origin == Origin::AfterEdit => {
                Judgement { grants: Grants::default(), ..policy.judge_own(command, by) }
            }
            (Some(by), Target::Command(command)) => policy.judge_own(command, by),
            (Some(by), _) => Judgement::plain(Verdict::Allow { by }),
        }
    }

    /// The edited arguments pass the whole gate again.
    async fn edited(&self, case: &Case, typed: &str, hooks: Option<&mut CallHooks>) -> Result<Case, String> {
        let (name, original) = case.editable();
        let text = self.caller.events.redactor().unmask(typed, &original).unwrap_or_else(|_| typed.into());
        let prepared = prepare(self.toolbox, self.caller, &case.view.tool, &case.edited(&text)).await;
        let admitted = self.admit(&mut case.view.clone(), prepared).await;
        let mut edited = admitted.map_err(|refusal| refusal.outcome().notes.join(" "))?;
        if let Verdict::Deny { why, .. } = self.judge(&edited).verdict {
            return Err(why);
        }
        if let Some(hooks) = hooks {
            // They were asked about other arguments.
            hooks.close_request().await;
            edited =
                self.pass_hooks(hooks, edited, &mut case.view.clone()).await.map_err(|refusal| refusal.reason())?;
        }
        edited.notes.push(format!("The user edited the call first. What really ran had `{name}`: {text}"));
        if let Action::Edit { is_whole_file, .. } = &mut edited.plan.action {
            *is_whole_file = false;
        }
        Ok(edited)
    }
}

/// Who has approved a call already, by typing it or by setting it up. Such a call asks nobody, and
/// the rules that bind the model's own use of a tool do not bind it. Everything else does.
///
/// An attachment has none: it is a read that the model gets to see.
fn standing_approval(origin: Origin) -> Option<Decider> {
    match origin {
        Origin::Model | Origin::Attachment | Origin::Connection | Origin::Recheck => None,
        Origin::UserCommand => Some(Decider::User),
        Origin::Check => Some(Decider::Setting("check")),
        Origin::AfterEdit => Some(Decider::Setting("after_edit")),
        Origin::Hook => Some(Decider::Setting("hooks")),
        Origin::Fact => Some(Decider::Setting("facts")),
    }
}
