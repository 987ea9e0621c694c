//! The one path from a proposed call to one that may run.

use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::desk::Answer;
use super::harness::Harness;
use crate::change::{self, Change};
use crate::policy::{Subject, Verdict};
use crate::protocol::{
    CallState, CallView, Check, Decision, Dropped, Mark, Mode, Outcome, Question, Status, ToolCall, Validated,
};
use crate::text;
use crate::tools::{Action, Plan, Prepared, Rejection};
use crate::workspace::Access;

/// A plan that has passed every check and been allowed. Only this module can make one.
pub struct Cleared {
    plan: Plan,
    /// What the model has to know about how it differs from the call that it made.
    notes: Vec<String>,
}

impl Cleared {
    pub fn into_parts(self) -> (Plan, Vec<String>) {
        (self.plan, self.notes)
    }
}

/// Something to list a call by before it has been validated.
pub fn rough_summary(call: &ToolCall) -> String {
    let arguments = call.object();
    let main = ["command", "pattern", "path", "from"].into_iter().find_map(|field| arguments[field].as_str());
    text::clip(main.unwrap_or(&call.arguments), 200)
}

/// The tool exists, the arguments fit and the paths are inside the project. No side effects.
pub fn prepare(harness: &Harness, view: &CallView) -> Result<Prepared, Rejection> {
    let mode = harness.policy.lock().mode;
    let Some(tool) = harness.tools.iter().find(|tool| tool.spec.name == view.tool) else {
        let names = text::list_some(harness.offered(mode).into_iter().map(|spec| spec.name), 60);
        return Err(Rejection::invalid(format!(
            "There is no tool `{}`. The tools are: {names}.",
            text::clip(&view.tool, 80)
        )));
    };
    if tool.always_writes && mode == Mode::ReadOnly {
        return Err(Rejection::denied("Read-only mode allows no change."));
    }
    tool.prepare(&view.sent, &harness.context)
}

fn refuse(view: &mut CallView, by: &str, status: Status, message: String) -> Outcome {
    view.decided_by = Some(by.into());
    let word = if status == Status::Invalid { "Invalid call" } else { "Denied" };
    Outcome::noted(status, format!("{word}, not run. {message}"))
}

pub async fn clear(
    harness: &Harness,
    view: &mut CallView,
    prepared: Result<Prepared, Rejection>,
    cancel: &CancellationToken,
) -> Result<Cleared, Outcome> {
    let Prepared { arguments, mut plan } =
        prepared.map_err(|Rejection { status, message }| refuse(view, "gate", status, message))?;
    view.validated = Some(Validated { arguments, risk: plan.risk });
    (view.summary, view.checks) = (plan.summary.clone(), plan.checks.clone());
    view.sent.clear();
    block_in_place(|| describe_changes(view, plan.changes()));
    let mut notes = Vec::new();
    loop {
        let verdict = harness.policy.lock().judge(&Subject { tool: &view.tool, risk: plan.risk, paths: &plan.paths });
        let (why, flags) = match verdict {
            Verdict::Allow { by } => {
                view.decided_by = Some(by);
                return Ok(Cleared { plan, notes });
            }
            Verdict::Deny { by, why } => return Err(refuse(view, &by, Status::Denied, format!("Reason: {why}."))),
            Verdict::Ask { why, flags } => (why, flags),
        };
        if let Action::Run { line, .. } = &plan.action {
            let gap = block_in_place(|| uncovered(harness, line, cancel));
            view.checks = plan.checks.iter().cloned().chain(gap).collect();
        }
        let proposal = change::listed(plan.changes());
        let question = |id| CallState::Asking(Question { id, why: why.clone(), flags: flags.clone(), proposal });
        match harness.desk.ask(cancel, |id| harness.show(view, question(id))).await {
            Answer::Reconsider => {}
            Answer::Cancelled => return Err(Outcome::noted(Status::Cancelled, "Not run: the task was stopped.")),
            Answer::Decided(Decision::Unattended) => {
                let message = format!("It needs approval ({why}), and nobody is here to give it.");
                return Err(refuse(view, "nobody to ask", Status::Denied, message));
            }
            Answer::Decided(Decision::Deny(reason)) => {
                let message = if reason.trim().is_empty() {
                    "The user said no.".into()
                } else {
                    format!("The user said: {reason}")
                };
                return Err(refuse(view, "user", Status::Denied, message));
            }
            Answer::Decided(Decision::Approve(dropped)) => {
                if !dropped.is_empty() {
                    notes
                        .push(keep_part(&mut plan, &dropped).map_err(|why| refuse(view, "user", Status::Denied, why))?);
                    view.line_counts = line_counts(plan.changes());
                }
                view.decided_by = Some("user".into());
                return Ok(Cleared { plan, notes });
            }
        }
    }
}

/// Warns of what a command names, but a revert could not bring back.
fn uncovered(harness: &Harness, line: &str, cancel: &CancellationToken) -> Option<Check> {
    super::execute::cover_project(harness, cancel).ok()?;
    let tracker = harness.tracker.lock();
    if tracker.is_too_big() {
        return Some(Mark::Caution.says("cannot be reverted: the folder is too big to cover"));
    }
    let names =
        line.split_whitespace().skip(1).filter_map(|word| harness.context.workspace.resolve(word, Access::Read).ok());
    let gaps: Vec<_> = names.filter(|name| !name.as_os_str().is_empty()).flat_map(|name| tracker.gaps(&name)).collect();
    let names = text::list_some(gaps.iter().map(|gap| gap.display()), 5);
    (!gaps.is_empty()).then(|| Mark::Caution.says(format!("cannot be reverted, if it changes: {names}")))
}

fn line_counts(changes: &[Change]) -> Option<(usize, usize)> {
    changes.iter().take(200).filter_map(Change::line_counts).reduce(|sum, each| (sum.0 + each.0, sum.1 + each.1))
}

fn describe_changes(view: &mut CallView, changes: &[Change]) {
    view.line_counts = line_counts(changes);
    let lost: Vec<_> = changes.iter().filter(|change| !change.is_revertible()).map(Change::name).collect();
    if !lost.is_empty() {
        view.checks.push(Mark::Caution.says(format!("cannot be reverted: {}", text::list_some(lost, 5))));
    }
}

/// Takes out of the plan what the user dropped, and returns the words for the model.
fn keep_part(plan: &mut Plan, dropped: &[Dropped]) -> Result<String, String> {
    let Action::Apply { changes, whole, .. } = &mut plan.action else {
        return Err("The user left part of it out, and it cannot be done in part.".into());
    };
    let mut left_out = Vec::new();
    for change in changes.iter_mut() {
        let own = dropped.iter().filter(|each| each.path == change.path);
        match own.map(|each| each.lines.clone()).collect::<Option<Vec<_>>>() {
            Some(edits) if edits.is_empty() => {}
            Some(edits) => {
                let spans =
                    edits.iter().map(|edit| format!("{}-{}", edit.old.start + 1, edit.old.end.max(edit.old.start + 1)));
                left_out.push(format!("{} at its old lines {}", change.name(), text::list_some(spans, 10)));
                *change = change.without(&edits).map_err(|error| error.to_string())?;
            }
            None => {
                left_out.push(change.name());
                change.after = change.before.clone();
            }
        }
    }
    let (kept, gone): (Vec<_>, Vec<_>) =
        std::mem::take(changes).into_iter().partition(|change| change.before != change.after);
    // A folder that was only to come or go for a dropped file stays as it is.
    let is_needless = |folder: &Change| {
        let holds = |changes: &[Change]| {
            changes.iter().any(|each| !each.is_folder_only() && each.path.starts_with(&folder.path))
        };
        folder.is_folder_only() && holds(&gone) && (folder.after.is_absent() || !holds(&kept))
    };
    (*changes, *whole) = (kept.iter().filter(|change| !is_needless(change)).cloned().collect(), false);
    if changes.is_empty() {
        return Err("The user dropped every part of it.".into());
    }
    Ok(format!(
        "The user approved only part. Dropped, and not applied: the change to {}.",
        text::list_some(left_out, 20)
    ))
}
