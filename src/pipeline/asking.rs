//! Puts one call before the user, and takes their edits, rules and previews until they decide.

use tokio_util::sync::CancellationToken;

use super::approvals::{Answer, Approvals};
use super::caller::Caller;
use super::case::{Case, Refusal, describe_changes};
use super::preview::{self, Preview};
use super::{apply_first, call_log, partial};
use crate::config::{Config, Previewing};
use crate::policy::{Judgement, Verdict};
use crate::protocol::{
    CallState, CallView, Check, Decider, Decision, Diff, Dropped, Effects, Mark, Notice, Question, Risk, RuleOrigin,
};
use crate::text;
use crate::tools::Action;
use crate::view::Uncovered;

pub enum Next {
    Approved(Decider),
    JudgeAgain,
    /// The user has typed this in place of the main argument.
    Edit(String),
    /// A `PermissionRequest` hook has said yes in the user's place.
    GrantedByHook,
}

pub struct Asking<'a> {
    config: &'a Config,
    approvals: &'a Approvals,
    caller: &'a Caller,
    cancel: &'a CancellationToken,
    /// `None` until the first question about these arguments.
    effects: Option<Effects>,
    /// The user has taken the call in hand, so only they let it go.
    is_held: bool,
    has_waited: bool,
    complaint: Option<String>,
    /// What the user last typed, so that a complaint does not lose it.
    typed_argument: Option<String>,
    typed_rules: Option<String>,
}

impl<'a> Asking<'a> {
    pub fn new(
        config: &'a Config,
        approvals: &'a Approvals,
        caller: &'a Caller,
        cancel: &'a CancellationToken,
    ) -> Self {
        Self {
            config,
            approvals,
            caller,
            cancel,
            effects: None,
            is_held: false,
            has_waited: false,
            complaint: None,
            typed_argument: None,
            typed_rules: None,
        }
    }

    /// A command that has a preview never runs for real just because the mode has changed.
    pub fn needs_key(&self) -> bool {
        self.is_held || self.effects.as_ref().is_some_and(Effects::involves_preview)
    }

    pub fn has_waited(&self) -> bool {
        self.has_waited
    }

    pub fn accept_edit(&mut self) {
        self.effects = None;
        self.is_held = true;
    }

    /// Somebody else has answered, so no key is needed any more.
    pub fn step_back(&mut self) {
        self.effects = None;
        self.is_held = false;
        self.has_waited = true;
    }

    pub fn reject_edit(&mut self, typed: String, why: &str) {
        self.complaint = Some(format!("Your edit was not taken: {why}"));
        self.typed_argument = Some(typed);
    }

    pub async fn ask(&mut self, case: &mut Case, shown: &mut CallView, judgement: &Judgement) -> Result<Next, Refusal> {
        self.has_waited = true;
        shown.checks.extend(self.warning_of_gaps(case).await);
        if let Some(preview) = &case.preview {
            shown.checks.extend(preview.remarks());
            describe_changes(shown, preview.changes()).await;
        }
        let effects = self.effects.take().unwrap_or_else(|| self.first_effects(case, judgement));
        self.effects = Some(effects.clone());
        let is_previewing = matches!(effects, Effects::Previewing);
        let question = self.question(case, judgement, effects);
        let events = &self.caller.events;
        let show = |id| call_log::show(events, shown, CallState::Asking(Box::new(Question { id, ..question })));
        let waiting = self.caller.budget.start_question();
        let answer = match case.plan.shell().filter(|_| is_previewing) {
            None => self.approvals.ask(self.cancel, show).await,
            Some(shell) => {
                // Whichever ends first ends the other. The preview is never dropped: its processes have to end first.
                let first_over = self.cancel.child_token();
                let asked = async {
                    let _guard = first_over.drop_guard_ref();
                    self.approvals.ask(&first_over, show).await
                };
                let previewed = async {
                    let _guard = first_over.drop_guard_ref();
                    Preview::take(self.config, self.caller, &case.view.id, shell, &first_over).await
                };
                match tokio::join!(asked, previewed) {
                    (Answer::Cancelled, previewed) if !self.cancel.is_cancelled() => {
                        return Ok(self.keep_preview(case, previewed).await);
                    }
                    (answer, _) => answer,
                }
            }
        };
        drop(waiting);
        match answer {
            Answer::Reconsider => Ok(Next::JudgeAgain),
            Answer::Cancelled => Err(Refusal::Cancelled),
            Answer::Decided(decision) => self.follow(decision, case, shown, judgement).await,
        }
    }

    /// Returns whether the user has approved it already, as a later edit of its reply.
    pub async fn follow_early_answer(&mut self, case: &mut Case, shown: &mut CallView) -> Result<bool, Refusal> {
        match self.approvals.early_decision(&case.view.id, case.plan.changes()) {
            Some(Decision::Approve(dropped)) => {
                self.effects = Some(Effects::Evident);
                Ok(matches!(self.approve(case, shown, &dropped).await?, Next::Approved(_)))
            }
            Some(Decision::Deny(reason)) => Err(Refusal::by_user(reason)),
            _ => Ok(false),
        }
    }

    /// What a command names, but a revert could not bring back.
    async fn warning_of_gaps(&self, case: &Case) -> Option<Check> {
        let words = match self.caller.view().uncovered(case.plan.shell()?.command.clone(), self.cancel).await? {
            Uncovered::Everything => "cannot be reverted: the folder is too big to cover".into(),
            Uncovered::Paths(gaps) => {
                format!(
                    "cannot be reverted, if it changes: {}",
                    text::list_some(gaps.iter().map(|gap| gap.display()), 5)
                )
            }
        };
        Some(Mark::Caution.says(words))
    }

    fn first_effects(&self, case: &Case, judgement: &Judgement) -> Effects {
        let Some(shell) = case.plan.shell().filter(|_| case.awaited_draft.is_none()) else { return Effects::Evident };
        let starts_itself =
            self.config.settings.preview.unwrap_or_default() != Previewing::Key && !judgement.is_doubtful;
        match preview::obstacle(self.caller.view(), shell) {
            Some(why) => Effects::Unknown(why.into()),
            None if starts_itself => Effects::Previewing,
            None => Effects::Unseen,
        }
    }

    fn question(&mut self, case: &Case, judgement: &Judgement, effects: Effects) -> Question {
        let (why, flags) = match &judgement.verdict {
            Verdict::Ask { why, flags } => (why.clone(), flags.clone()),
            _ => ("you have edited or previewed it".into(), String::new()),
        };
        let (editable_name, text) = case.editable();
        let suggested: Vec<_> = judgement.suggestions.iter().map(ToString::to_string).collect();
        let changes = match (&case.awaited_draft, &case.preview) {
            (Some(review), _) => &review.changes[..],
            (None, Some(preview)) => preview.changes(),
            (None, None) => case.plan.changes(),
        };
        Question {
            id: 0,
            why,
            flags,
            proposal: Diff::listed(changes, self.caller.events.redactor()),
            applies_draft: case.awaited_draft.is_some(),
            effects,
            editable_name,
            editable_text: self.typed_argument.take().unwrap_or(text),
            rules: self.typed_rules.take().unwrap_or_else(|| suggested.join("\n")),
            complaint: self.complaint.take(),
        }
    }

    async fn keep_preview(&mut self, case: &mut Case, previewed: Result<Preview, String>) -> Next {
        let preview = match previewed {
            Ok(preview) => case.preview.insert(preview),
            Err(why) => {
                self.effects = Some(Effects::Unknown(why));
                return Next::JudgeAgain;
            }
        };
        self.effects = Some(preview.effects(self.caller.view()).await);
        let may_go_unasked = self.config.settings.preview == Some(Previewing::Effects)
            && !self.is_held
            && case.plan.risk < Risk::Consequential;
        if may_go_unasked && preview.has_no_real_effect() { Next::Approved(Decider::Preview) } else { Next::JudgeAgain }
    }

    async fn follow(
        &mut self,
        decision: Decision,
        case: &mut Case,
        shown: &mut CallView,
        judgement: &Judgement,
    ) -> Result<Next, Refusal> {
        match decision {
            Decision::Approve(dropped) => self.approve(case, shown, &dropped).await,
            Decision::Always(rules, origin, dropped) if self.remember(case, &rules, origin) => {
                self.approve(case, shown, &dropped).await
            }
            Decision::Always(rules, ..) => {
                self.typed_rules = Some(rules);
                Ok(Next::JudgeAgain)
            }
            Decision::RunForReal if case.awaited_draft.is_some() => Ok(Next::JudgeAgain),
            Decision::RunForReal => {
                case.preview = None;
                shown.line_counts = None;
                Ok(Next::Approved(Decider::User))
            }
            Decision::Preview => {
                if self.effects.as_ref().is_some_and(Effects::can_be_previewed) {
                    self.effects = Some(Effects::Previewing);
                    self.is_held = true;
                    case.preview = None;
                }
                Ok(Next::JudgeAgain)
            }
            Decision::Edit(text) => Ok(Next::Edit(text)),
            Decision::Deny(reason) => Err(Refusal::by_user(reason)),
            Decision::Unattended => {
                let why = if let Verdict::Ask { why, .. } = &judgement.verdict { why } else { "it was previewed" };
                let reason = format!("It needs approval ({why}), and nobody is here to give it.");
                Err(Refusal::denied(Decider::NobodyToAsk, reason))
            }
        }
    }

    async fn approve(&mut self, case: &mut Case, shown: &mut CallView, dropped: &[Dropped]) -> Result<Next, Refusal> {
        if let Some(preview) = &case.preview {
            self.effects = Some(preview.effects(self.caller.view()).await);
        }
        if !self.effects.as_ref().is_some_and(Effects::can_be_approved) {
            return Ok(Next::JudgeAgain);
        }
        if let Some(review) = case.awaited_draft.take() {
            if !apply_first::apply(self.caller, review, dropped.to_vec()).await? {
                return Ok(Next::JudgeAgain);
            }
            let part = if dropped.is_empty() { "" } else { ", less some changes that they dropped," };
            case.notes.push(format!("The user applied the draft{part} first. You go on in a new one."));
            return Ok(Next::Approved(Decider::User));
        }
        if dropped.is_empty() {
            return Ok(Next::Approved(Decider::User));
        }
        let mut kept_of_landing;
        let changes = match (&mut case.preview, &mut case.plan.action) {
            (Some(preview), _) => preview.in_part(),
            (None, Action::Land(landing)) => {
                landing.dropped = dropped.to_vec();
                kept_of_landing = landing.review.changes.to_vec();
                &mut kept_of_landing
            }
            (None, Action::Edit { edit, is_whole_file, .. }) if edit.rename.is_none() => {
                *is_whole_file = false;
                &mut edit.changes
            }
            _ => {
                return Err(Refusal::denied(
                    Decider::User,
                    "The user left part of it out, and it cannot be done in part.",
                ));
            }
        };
        let note = partial::keep_part(changes, dropped).map_err(|why| Refusal::denied(Decider::User, why))?;
        case.notes.push(note);
        describe_changes(shown, changes).await;
        Ok(Next::Approved(Decider::User))
    }

    /// Returns whether the rules were added.
    fn remember(&mut self, case: &Case, text: &str, origin: RuleOrigin) -> bool {
        match self.caller.context.policy.remember(text, origin, &case.subject()) {
            Ok(rules) => {
                let rules = rules.iter().map(ToString::to_string).collect();
                self.caller.events.notify(Notice::RulesAdded { rules, origin });
                self.approvals.reconsider();
                true
            }
            Err(why) => {
                self.complaint = Some(format!("The rule was not added: {why}."));
                false
            }
        }
    }
}
