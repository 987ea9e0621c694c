//! Brings a delegate's work into its parent's view, as one change through the gate. Work that cannot land is kept.

use super::call_log;
use super::caller::Caller;
use super::case::{Case, describe_changes};
use super::connection_call::Referee;
use super::execute::execute;
use super::gate::Gate;
use super::hooks::CallHooks;
use crate::policy::{Target, risk_of_work};
use crate::protocol::{CallState, CallView, Notice, Outcome, Standing, Status};
use crate::text;
use crate::tools::{Action, Landing, Plan};
use crate::view::{Draft, Fork, KeptWork, View, blocking};

const MOST_CLASH_CHARS: usize = 6000;
const NOT_LANDED: &str = "None of its changes reached your files.";

/// `outcome` is the delegate's own, and becomes that of the whole call.
pub async fn settle(
    gate: &Gate<'_>,
    referee: Referee,
    hooks: Option<&mut CallHooks>,
    call: &mut CallView,
    fork: Fork,
    outcome: &mut Outcome,
) {
    let draft = fork.draft().clone();
    let has_work = blocking(move || draft.has_work()).await;
    if has_work && outcome.status == Status::Ok {
        let landed = land(gate, referee, hooks, call, fork.draft().clone()).await;
        outcome.status = landed.status;
        outcome.notes.splice(0..0, landed.notes);
    } else if has_work {
        outcome.notes.push(NOT_LANDED.into());
    } else {
        let draft = fork.draft().clone();
        let built = blocking(move || {
            draft.pass_on_failures();
            draft.built()
        })
        .await;
        if !built.is_empty() {
            outcome
                .notes
                .push(format!("It wrote only build output, which is not kept: {}.", text::list_some(built, 8)));
        }
    }
    if outcome.status == Status::Ok {
        return blocking(move || fork.remove()).await;
    }
    // A patch of what was denied would invite the model to try another way.
    let is_for_model = outcome.status != Status::Denied;
    let caller = gate.caller.clone();
    let Some((kept, offer)) = blocking(move || keep(fork, &caller, is_for_model)).await else { return };
    outcome.notes.push(offer);
    if !kept.clashes.is_empty() {
        let clashes = text::clip(&gate.caller.events.redactor().mask(&kept.clashes), MOST_CLASH_CHARS);
        outcome.output += &format!("\n\n{clashes}");
        outcome
            .notes
            .push("That leaves the conflicts shown above for you to edit. `the draft` is the delegate's side.".into());
    }
}

async fn land(
    gate: &Gate<'_>,
    referee: Referee,
    hooks: Option<&mut CallHooks>,
    call: &mut CallView,
    draft: Draft,
) -> Outcome {
    let caller = gate.caller;
    // One at a time, so that each is merged with all before it, and is shown as it would land.
    call_log::show(&caller.events, call, CallState::WaitsFor("another delegate's work".into()));
    let waiting = caller.budget.start_waiting_for_others();
    let Some(_turn) = gate.cancel.run_until_cancelled(gate.approvals.landing_turn.lock()).await else {
        return Outcome::noted(Status::Cancelled, format!("Stopped. {NOT_LANDED}"));
    };
    drop(waiting);
    let (landing, standing) = blocking(move || {
        let review = draft.review();
        let standing = draft.view().checks().standing();
        (Landing { installs: draft.has_install(), draft, review, dropped: Vec::new() }, standing)
    })
    .await;
    if !landing.review.conflicts.is_empty() {
        return Landing::conflict(&landing.review.conflicts);
    }
    let mut case = case_of(call, landing).await;
    if standing == Standing::Stale {
        case.notes.push("Its checks have not seen the merged files, so run them again.".into());
    }
    let cleared = match gate.clear_landing(call, case, hooks).await {
        Ok(cleared) => cleared,
        Err(refusal) => {
            call.decided_by = refusal.decider();
            return Outcome::noted(refusal.outcome().status, format!("{NOT_LANDED} {}", refusal.reason()));
        }
    };
    call_log::show(&caller.events, call, CallState::Running);
    let notes = cleared.case().notes.clone();
    let mut outcome = execute(cleared, caller, referee, gate.cancel).await.outcome;
    outcome.notes.extend(notes);
    outcome
}

async fn case_of(call: &CallView, landing: Landing) -> Case {
    let changes = landing.review.changes.clone();
    let risk = risk_of_work(&changes, landing.installs);
    let mut view = call.clone();
    view.checks.extend(landing.review.remarks.iter().cloned());
    let revertible: Vec<_> = changes.iter().filter(|change| change.is_revertible()).cloned().collect();
    // The remarks name the others already.
    describe_changes(&mut view, &revertible).await;
    let mut arguments = serde_json::Value::Null;
    if let Some(validated) = &mut view.validated {
        validated.risk = risk;
        arguments = validated.arguments.clone();
    }
    let files = changes.iter().filter(|change| !change.is_folder_only());
    let target = Target::Paths(files.map(|change| change.path.clone()).collect());
    let plan = Plan { target, ..Plan::new(view.summary.clone(), risk, Action::Land(Box::new(landing))) };
    Case::new(view, arguments, plan)
}

/// It blocks. Returns it with words for the model, if that is to have it.
fn keep(fork: Fork, caller: &Caller, is_for_model: bool) -> Option<(KeptWork, String)> {
    let kept = match fork.keep_as_patch() {
        Ok(kept) => kept?,
        Err(error) => {
            let words = format!("A delegate's work cannot be written as a patch: {error}. The next start tries again.");
            caller.events.notify(Notice::Failed(words));
            return None;
        }
    };
    caller.events.notify(notice_of_kept_work(&kept));
    let offer = is_for_model.then(|| offer_kept_work(&kept, caller.view()))??;
    Some((kept, offer))
}

pub fn notice_of_kept_work(kept: &KeptWork) -> Notice {
    let mut words = format!("A delegate's work has not landed. It is kept as a patch: {}", kept.file.display());
    if let Some(file) = &kept.outside_file {
        words += &format!(", and outside the project, with paths from /, as {}", file.display());
    }
    if !kept.left_out.is_empty() {
        words += &format!(" (without {})", text::list_some(&kept.left_out, 8));
    }
    Notice::Remedy(words)
}

/// It blocks. Returns words for the model.
pub fn offer_kept_work(kept: &KeptWork, view: &View) -> Option<String> {
    let path = kept.share_with(view)?;
    let path = path.display();
    let mut words =
        format!("The delegate's work is kept in {path}. `patch -p1 --no-backup-if-mismatch < {path}` takes it in.");
    if !kept.not_shared.is_empty() {
        words += &format!(" It lacks the changes to {}.", text::list_some(&kept.not_shared, 8));
    }
    Some(words)
}
