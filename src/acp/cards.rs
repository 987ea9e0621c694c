//! Each question that the screen can ask, as a permission request: what it shows, and what each answer sends.
//!
//! A client that answers by itself takes the first option of a kind, so the plainest of each kind comes first.

use std::collections::HashSet;
use std::path::Path;

use super::markdown::{fenced, quoted, report};
use super::sent::PermissionKind::{self, AllowAlways, AllowOnce, RejectAlways, RejectOnce};
use super::sent::{CallContent, PermissionOption, ToolCall, ToolCallStatus, ToolKind};
use super::{calls, diffs};
use crate::protocol::{
    AgentInfo, CallView, Check, Command, Decision, Diff, DraftCommand, DraftReview, DraftStatus, Effects, Exhausted,
    Extent, Inquiry, Mark, Mode, Origin, PlanCommand, PlannedRevert, Question, Reviewed, RuleOrigin, Standing,
    WideRevert,
};
use crate::text::visible::visible;
use crate::text::{self, count};

pub struct Card {
    pub call: ToolCall,
    pub choices: Vec<Choice>,
    /// What to send if the editor gives no usable answer.
    pub fallback: Option<Command>,
    /// Stopping the task does not end the question, as with a background command's.
    pub outlasts_task: bool,
}

impl Card {
    pub fn options(&self) -> Vec<&PermissionOption> {
        self.choices.iter().map(|choice| &choice.option).collect()
    }
}

pub struct Choice {
    pub option: PermissionOption,
    pub command: Option<Command>,
}

fn choice(id: &str, name: &str, kind: PermissionKind, command: impl Into<Option<Command>>) -> Choice {
    Choice { option: PermissionOption { id: id.into(), name: visible(name).into(), kind }, command: command.into() }
}

fn line(check: &Check) -> String {
    format!("{} {}", check.mark.symbol(), check.text)
}

/// With `delegate`, the call has started that one already, so the question is about its work.
pub fn for_call(view: &CallView, question: &Question, delegate: Option<&AgentInfo>, folder: &Path) -> Card {
    let kind = if delegate.is_some() { ToolKind::Edit } else { calls::kind(view) };
    let title = match delegate {
        Some(info) => format!("Take in the work of {}: {}", info.id, calls::one_line(&view.summary)),
        None => calls::title(view),
    };
    let arguments = view.validated.as_ref().map(|validated| validated.arguments.clone());
    let mut content = Vec::new();
    // The title may be cut short.
    if let Some(info) = delegate {
        content.extend(info.end.iter().map(|end| quoted(&report(end)).into()));
    } else if view.origin == Origin::Connection {
        content.extend(arguments.as_ref().and_then(|all| all["command"].as_str()).map(|line| fenced(line).into()));
    } else if kind == ToolKind::Execute || question.proposal.is_empty() || question.applies_draft {
        content.push(fenced(&question.editable_text).into());
    }
    content.push(quoted(&reasons(view, question).join("\n")).into());
    if let Effects::Previewed { outcome, .. } = &question.effects
        && !outcome.output.trim().is_empty()
    {
        content.push(calls::output(&outcome.output));
    }
    let mut proposal = diffs::show(&question.proposal, folder);
    content.append(&mut proposal.content);
    if proposal.locations.is_empty() {
        proposal.locations = calls::locations(view, folder);
    }
    let call = ToolCall {
        content: Some(content),
        locations: Some(proposal.locations),
        raw_input: arguments,
        ..ToolCall::new(&view.id, title, kind, ToolCallStatus::Pending)
    };
    Card {
        call,
        choices: answers(question),
        fallback: Some(Command::Decide(question.id, Decision::Unattended)),
        outlasts_task: view.origin == Origin::Connection,
    }
}

fn reasons(view: &CallView, question: &Question) -> Vec<String> {
    let who = if view.agent.is_main() { "Needs".into() } else { format!("{} needs", view.agent) };
    let mut lines = vec![format!("{who} approval: {}.", question.why)];
    // A lone reason is in the first line already.
    let has_several = view.checks.iter().filter(|check| check.mark == Mark::Asks).count() > 1;
    let says_more = |check: &&Check| check.mark != Mark::Passed && (check.mark != Mark::Asks || has_several);
    lines.extend(view.checks.iter().filter(says_more).map(line));
    match &question.effects {
        Effects::Evident | Effects::Unseen | Effects::Previewing => {}
        Effects::Unknown(why) => lines.push(format!("No preview: {why}.")),
        Effects::Stale(why) => lines.push(format!("! {why}.")),
        Effects::Previewed { outcome, doubt } => {
            let changed = count(question.proposal.len(), "file");
            lines.push(format!("The preview changed {changed}. {}", outcome.notes.join(" ")));
            lines.extend(doubt.iter().map(|doubt| format!("! A real run may go differently: {doubt}.")));
        }
    }
    lines.extend(question.complaint.clone());
    lines
}

fn answers(question: &Question) -> Vec<Choice> {
    let decide = |decision| Command::Decide(question.id, decision);
    let effects = &question.effects;
    let is_previewed = matches!(effects, Effects::Previewed { .. });
    let mut choices = Vec::new();
    if effects.can_be_approved() {
        let name = match (question.applies_draft, is_previewed) {
            (true, _) => "Apply the draft, and run it",
            (_, true) => "Apply these changes",
            _ => "Allow",
        };
        choices.push(choice("allow", name, AllowOnce, decide(Decision::Approve(Vec::new()))));
    }
    if effects.can_be_previewed() && !is_previewed {
        choices.push(choice("preview", "Preview its changes", AllowOnce, decide(Decision::Preview)));
    }
    if effects.involves_preview() {
        choices.push(choice("run", "Run it for real", AllowOnce, decide(Decision::RunForReal)));
    }
    // A rule that was refused would be refused again, and cannot be edited here.
    if effects.can_be_approved() && !question.rules.is_empty() && question.complaint.is_none() {
        let rules = question.rules.replace('\n', ", ");
        for (id, origin) in [("session", RuleOrigin::Session), ("project", RuleOrigin::Project)] {
            let always = Decision::Always(question.rules.clone(), origin, Vec::new());
            choices.push(choice(id, &format!("Always in this {id}: {rules}"), AllowAlways, decide(always)));
        }
    }
    choices.push(choice("deny", "Deny", RejectOnce, decide(Decision::Deny(String::new()))));
    choices
}

/// The model's own question. A permission request takes no words, so its last option leaves them to the next message.
pub fn for_inquiry(inquiry: &Inquiry) -> Card {
    let answer = |(at, option): (usize, &String)| {
        choice(&(at + 1).to_string(), option, AllowOnce, Command::Answer(inquiry.id, option.clone()))
    };
    let mut choices: Vec<_> = inquiry.options.iter().enumerate().map(answer).collect();
    choices.push(choice("other", "Answer in a message", RejectOnce, None));
    let call = ToolCall {
        content: Some(vec![visible(&inquiry.question).to_string().into()]),
        ..ToolCall::new(&inquiry.call, calls::one_line(&inquiry.question), ToolKind::Other, ToolCallStatus::Pending)
    };
    Card { call, choices, fallback: None, outlasts_task: false }
}

/// The protocol asks only about calls, so a question of Belay's own comes as one.
fn own(title: String, kind: ToolKind, words: &[String], shown: diffs::Shown, choices: Vec<Choice>) -> Card {
    let words = (!words.is_empty()).then(|| CallContent::from(quoted(&words.join("\n"))));
    let call = ToolCall {
        content: Some(words.into_iter().chain(shown.content).collect()),
        locations: Some(shown.locations),
        ..ToolCall::new(&own_id(), title, kind, ToolCallStatus::Pending)
    };
    Card { call, choices, fallback: None, outlasts_task: false }
}

pub fn own_id() -> String {
    format!("belay-{:012x}", fastrand::u64(..1 << 48))
}

pub fn for_budget(limit: Exhausted) -> Card {
    let choices = vec![
        choice("continue", "Go on with as much again", AllowOnce, Command::ExtendBudget),
        choice("stop", "Stop", RejectOnce, Command::Cancel),
    ];
    let card = own(limit.to_string(), ToolKind::Other, &[], diffs::Shown::default(), choices);
    Card { fallback: Some(Command::Cancel), ..card }
}

/// The plan itself is the reply just above. `modes` are those in which it can be carried out.
pub fn for_plan(modes: &[Mode]) -> Card {
    let approve = |mode: &Mode| {
        let name = format!("Carry it out in {} mode", mode.name());
        choice(mode.name(), &name, AllowOnce, Command::Plan(PlanCommand::Approve(*mode)))
    };
    let mut choices: Vec<_> = modes.iter().map(approve).collect();
    choices.push(choice("keep", "Keep planning", RejectOnce, None));
    choices.push(choice("drop", "Drop the plan", RejectAlways, Command::Plan(PlanCommand::Drop)));
    own("Carry out this plan?".into(), ToolKind::SwitchMode, &[], diffs::Shown::default(), choices)
}

pub fn for_draft(review: &DraftReview, standing: Standing, folder: &Path) -> Card {
    let reviewed = || Reviewed { id: review.id, dropped: Vec::new() };
    let mut words: Vec<_> = review.remarks.iter().map(line).collect();
    let mut choices = Vec::new();
    if review.conflicts.is_empty() {
        choices.push(choice("apply", "Apply it", AllowOnce, Command::Draft(DraftCommand::Apply(Some(reviewed())))));
    } else {
        let names = text::list_some(review.conflicts.iter().map(|name| name.display()), 20);
        words.insert(0, format!("✗ Your own changes conflict with the draft's in {names}."));
        let resolve = Command::Draft(DraftCommand::Resolve(reviewed()));
        choices.push(choice("resolve", "Have the model resolve the conflicts", AllowOnce, resolve));
    }
    if standing != Standing::Verified && !review.checks.is_empty() {
        choices.push(choice("check", "Check again", AllowOnce, Command::Draft(DraftCommand::CheckAgain(reviewed()))));
    }
    choices.push(choice("keep", "Keep it as a draft", RejectOnce, None));
    choices.push(choice("discard", "Discard it", RejectAlways, Command::Draft(DraftCommand::Discard)));
    let standing = match standing {
        Standing::Verified => "verified",
        Standing::Unchecked => "not checked",
        Standing::Stale => "changed since its checks",
        Standing::Failing => "a check fails",
    };
    let title = format!("Review the draft: {}, {standing}", count(review.diffs.len(), "file"));
    own(title, ToolKind::Edit, &words, diffs::show(&review.diffs, folder), choices)
}

pub fn for_discarding(draft: DraftStatus) -> Card {
    let choices = vec![
        choice("discard", "Discard it", AllowOnce, Command::Draft(DraftCommand::Discard)),
        choice("keep", "Keep it", RejectOnce, None),
    ];
    let title = format!("Discard the draft, with {}? It cannot be brought back.", count(draft.files, "changed file"));
    own(title, ToolKind::Delete, &[], diffs::Shown::default(), choices)
}

/// It offers only the changes that the screen would tick. Where there is none, the error says what is left.
pub fn for_revert(revert: &WideRevert, plan: &[PlannedRevert], folder: &Path) -> Result<Card, String> {
    // Reverting a folder reverts all that is under it.
    let doubtful = plan.iter().filter(|planned| !planned.is_advised);
    let kept: HashSet<_> = doubtful.flat_map(|planned| planned.diff.path().ancestors()).collect();
    let (left, taken): (Vec<Diff>, Vec<Diff>) =
        plan.iter().map(|planned| planned.diff.clone()).partition(|diff| kept.contains(diff.path()));
    let mut words = Vec::new();
    if !left.is_empty() {
        let names = text::list_some(left.iter().map(Diff::name), 20);
        words.push(format!("! Left as they are, since they may hold your own work or have no copy: {names}."));
        words.push("`/revert PATH` takes one back.".into());
    }
    if taken.is_empty() {
        return Err(words.join("\n"));
    }
    let paths = taken.iter().map(|diff| diff.path().to_owned()).collect();
    let choices = vec![
        choice("revert", "Take them back", AllowOnce, revert.command(Extent::Paths(paths))),
        choice("keep", "Keep them", RejectOnce, None),
    ];
    let title = format!("Take back these changes to {}", count(taken.len(), "file"));
    Ok(own(title, ToolKind::Edit, &words, diffs::show(&taken, folder), choices))
}
