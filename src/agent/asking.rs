//! Puts one call before the user, and takes their edits, rules and previews until they decide.

use serde_json::Value;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::desk::Answer;
use super::gate::{self, Case, refuse};
use super::harness::Harness;
use super::{partial, preview, recording};
use crate::change;
use crate::config::Previewing;
use crate::policy::{Judgement, Verdict};
use crate::protocol::{
    CallState, CallView, Decision, Dropped, Effects, Outcome, Question, Risk, RuleOrigin, Status, Tone,
};
use crate::text;
use crate::tools::Action;

/// In order of preference. A tool with none of them has all its arguments edited, as JSON.
const MAIN_FIELDS: [&str; 8] = ["command", "new_text", "content", "to", "url", "pattern", "filter", "path"];

pub enum Next {
    Approved(&'static str),
    JudgeAgain,
}

pub struct Asking<'a> {
    harness: &'a Harness,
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

fn arguments_of(view: &CallView) -> Value {
    view.validated.as_ref().map(|validated| validated.arguments.clone()).unwrap_or_default()
}

/// The field's name, or none for all the arguments, and its text.
fn main_argument(case: &Case) -> (Option<&'static str>, String) {
    let arguments = arguments_of(&case.view);
    let is_built_in = !matches!(case.plan.action, Action::Program { .. }) && !case.view.tool.contains("__");
    match MAIN_FIELDS.into_iter().find(|field| is_built_in && arguments[field].is_string()) {
        Some(field) => (Some(field), arguments[field].as_str().unwrap_or_default().into()),
        None => (None, arguments.to_string()),
    }
}

impl<'a> Asking<'a> {
    pub fn new(harness: &'a Harness, cancel: &'a CancellationToken) -> Self {
        Self {
            harness,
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

    pub async fn ask(&mut self, case: &mut Case, view: &mut CallView, judgement: &Judgement) -> Result<Next, Outcome> {
        let harness = self.harness;
        self.has_waited = true;
        if let Some(shell) = case.plan.shell() {
            view.checks.extend(block_in_place(|| recording::uncovered(harness, &shell.command, self.cancel)));
        }
        if let Some(preview) = &case.preview {
            view.checks.extend(preview.remarks.iter().cloned());
            block_in_place(|| gate::describe_changes(view, &preview.caught.changes));
        }
        let effects = self.effects.get_or_insert_with(|| first_effects(harness, case, judgement)).clone();
        let question = self.question(case, judgement, effects.clone());
        let show = |id| harness.show(view, CallState::Asking(Box::new(Question { id, ..question })));
        let answer = match (case.plan.shell(), &effects) {
            (Some(shell), Effects::Previewing) => {
                // The preview is never dropped: its processes have to end before its layer can go.
                let (stop, withdraw) = (self.cancel.child_token(), self.cancel.child_token());
                let asked = async { (harness.desk.ask(&withdraw, show).await, stop.cancel()).0 };
                let previewed =
                    async { (preview::take(harness, &case.view.id, shell, &stop).await, withdraw.cancel()).0 };
                match tokio::join!(asked, previewed) {
                    (Answer::Cancelled, previewed) if !self.cancel.is_cancelled() => {
                        return Ok(self.keep_preview(case, previewed));
                    }
                    (answer, _) => answer,
                }
            }
            _ => harness.desk.ask(self.cancel, show).await,
        };
        match answer {
            Answer::Reconsider => Ok(Next::JudgeAgain),
            Answer::Cancelled => Err(Outcome::noted(Status::Cancelled, "Not run: the task was stopped.")),
            Answer::Decided(decision) => self.follow(decision, case, view, judgement).await,
        }
    }

    fn question(&mut self, case: &Case, judgement: &Judgement, effects: Effects) -> Question {
        let (why, flags) = match &judgement.verdict {
            Verdict::Ask { why, flags } => (why.clone(), flags.clone()),
            _ => ("you have edited or previewed it".into(), String::new()),
        };
        let ((field, text), suggested) = (main_argument(case), judgement.suggestions.iter().map(ToString::to_string));
        let changes = case.preview.as_ref().map_or(case.plan.changes(), |preview| &preview.caught.changes);
        Question {
            id: 0,
            why,
            flags,
            proposal: change::listed(changes),
            effects,
            editable: (field.unwrap_or("arguments").into(), self.typed_argument.take().unwrap_or(text)),
            rules: self.typed_rules.take().unwrap_or_else(|| suggested.collect::<Vec<_>>().join("\n")),
            complaint: self.complaint.take(),
        }
    }

    fn keep_preview(&mut self, case: &mut Case, previewed: Result<preview::Preview, String>) -> Next {
        let preview = match previewed {
            Ok(preview) => case.preview.insert(preview),
            Err(why) => {
                self.effects = Some(Effects::Unknown(why));
                return Next::JudgeAgain;
            }
        };
        self.effects = Some(preview.effects(self.harness));
        let is_enough = self.harness.config.settings.preview == Some(Previewing::Effects)
            && !self.is_held
            && case.plan.risk < Risk::Consequential;
        if is_enough && preview.has_no_real_effect() { Next::Approved("preview") } else { Next::JudgeAgain }
    }

    async fn follow(
        &mut self,
        decision: Decision,
        case: &mut Case,
        view: &mut CallView,
        judgement: &Judgement,
    ) -> Result<Next, Outcome> {
        match decision {
            Decision::Approve(dropped) => return self.approve(case, view, &dropped),
            Decision::RunForReal => {
                (case.preview, view.line_counts) = (None, None);
                return Ok(Next::Approved("user"));
            }
            Decision::Unattended => {
                let why = if let Verdict::Ask { why, .. } = &judgement.verdict { why } else { "it was previewed" };
                return Err(refuse(
                    view,
                    "nobody to ask",
                    Status::Denied,
                    &format!("It needs approval ({why}), and nobody is here to give it."),
                ));
            }
            Decision::Deny(reason) => {
                let message = if reason.trim().is_empty() {
                    "The user said no.".into()
                } else {
                    format!("The user said: {reason}")
                };
                return Err(refuse(view, "user", Status::Denied, &message));
            }
            Decision::Preview if self.effects.as_ref().is_some_and(Effects::can_be_previewed) => {
                (self.effects, self.is_held, case.preview) = (Some(Effects::Previewing), true, None);
            }
            Decision::Preview => {}
            Decision::Edit(text) => match self.edited(case, &text).await {
                Ok(edited) => (*case, self.effects, self.is_held) = (edited, None, true),
                Err(why) => {
                    (self.complaint, self.typed_argument) =
                        (Some(format!("Your edit was not taken: {why}")), Some(text))
                }
            },
            Decision::Always(text, origin, dropped) if self.remember(case, &text, origin) => {
                return self.approve(case, view, &dropped);
            }
            Decision::Always(text, ..) => self.typed_rules = Some(text),
        }
        Ok(Next::JudgeAgain)
    }

    fn approve(&mut self, case: &mut Case, view: &mut CallView, dropped: &[Dropped]) -> Result<Next, Outcome> {
        if let Some(preview) = &case.preview {
            self.effects = Some(block_in_place(|| preview.effects(self.harness)));
        }
        if !self.effects.as_ref().is_some_and(Effects::can_be_approved) {
            return Ok(Next::JudgeAgain);
        }
        if dropped.is_empty() {
            return Ok(Next::Approved("user"));
        }
        let changes = match (&mut case.preview, &mut case.plan.action) {
            (Some(preview), _) => preview.in_part(),
            (_, Action::Apply { changes, whole, .. }) => {
                *whole = false;
                changes
            }
            _ => {
                return Err(refuse(
                    view,
                    "user",
                    Status::Denied,
                    "The user left part of it out, and it cannot be done in part.",
                ));
            }
        };
        case.notes
            .push(partial::keep_part(changes, dropped).map_err(|why| refuse(view, "user", Status::Denied, &why))?);
        gate::describe_changes(view, changes);
        Ok(Next::Approved("user"))
    }

    /// Returns whether the rules were added.
    fn remember(&mut self, case: &Case, text: &str, origin: RuleOrigin) -> bool {
        let remembered = self.harness.context.policy.lock().remember(text, origin, &case.subject());
        match &remembered {
            Ok(rules) => {
                let span = if origin == RuleOrigin::Project { "in this project" } else { "for this session" };
                self.harness
                    .tell(Tone::Info, format!("Allowed {span}: {}. /rules removes it.", text::list_some(rules, 5)));
                self.harness.desk.reconsider();
            }
            Err(why) => self.complaint = Some(format!("The rule was not added: {why}.")),
        }
        remembered.is_ok()
    }

    /// The edited arguments pass the whole gate again.
    async fn edited(&self, case: &Case, text: &str) -> Result<Case, String> {
        let ((field, original), mut arguments) = (main_argument(case), arguments_of(&case.view));
        let text = self.harness.redactor().unmask(text, &original).unwrap_or_else(|_| text.into());
        let sent = field.map_or(text.clone(), |field| {
            arguments[field] = text.as_str().into();
            arguments.to_string()
        });
        let prepared = block_in_place(|| gate::prepare(self.harness, &case.view.tool, &sent));
        let admitted = Case::admit(self.harness, &mut case.view.clone(), prepared, self.cancel).await;
        let mut edited = admitted.map_err(|refusal| refusal.notes.join(" "))?;
        if let Verdict::Deny { why, .. } = edited.judge(self.harness).verdict {
            return Err(why);
        }
        edited.notes = vec![format!(
            "The user edited the call first. What really ran had `{}`: {text}",
            field.unwrap_or("arguments")
        )];
        if let Action::Apply { whole, .. } = &mut edited.plan.action {
            *whole = false;
        }
        Ok(edited)
    }
}

fn first_effects(harness: &Harness, case: &Case, judgement: &Judgement) -> Effects {
    let starts_itself =
        harness.config.settings.preview.unwrap_or_default() != Previewing::Key && !judgement.is_doubtful;
    match case.plan.shell().map(|shell| preview::obstacle(harness, shell)) {
        None => Effects::Evident,
        Some(Some(why)) => Effects::Unknown(why),
        Some(None) if starts_itself => Effects::Previewing,
        Some(None) => Effects::Unseen,
    }
}
