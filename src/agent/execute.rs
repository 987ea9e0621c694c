//! Carries out a call that the gate has cleared, and records what it changed.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::gate::{self, Cleared};
use super::harness::Harness;
use crate::change::{self, Change};
use crate::checkpoint::{ApplyError, Cause};
use crate::journal::Entry;
use crate::process::{self, Exit, Finished, Job};
use crate::protocol::{Activity, CallState, CallView, Event, Outcome, Risk, Status, Tone};
use crate::text;
use crate::tools::{Action, Prepared, Rejection};

/// A command that ran this long left a person time to save a file of their own.
const TIME_TO_SAVE: Duration = Duration::from_millis(700);

/// Takes one call from its preparation to its result.
pub async fn see_through(
    harness: Arc<Harness>,
    mut view: CallView,
    prepared: Result<Prepared, Rejection>,
    cancel: CancellationToken,
) -> CallView {
    let cleared = gate::clear(&harness, &mut view, prepared, &cancel).await;
    let started = Instant::now();
    let outcome = match cleared {
        Ok(cleared) => execute(&harness, &mut view, cleared, &cancel).await,
        Err(refusal) => refusal,
    };
    conclude(&harness, &mut view, outcome, started.elapsed());
    view
}

pub fn conclude(harness: &Harness, view: &mut CallView, outcome: Outcome, took: Duration) {
    harness.show(view, CallState::Done(outcome, took));
    // If the journal cannot be written, the task stops when it comes to keep the results.
    let _ = harness.journal.lock().append(&Entry::Call(Box::new(view.clone())));
}

async fn execute(harness: &Harness, view: &mut CallView, cleared: Cleared, cancel: &CancellationToken) -> Outcome {
    let (plan, notes) = cleared.into_parts();
    harness.show(view, CallState::Running);
    if plan.risk > Risk::Read
        && let Err(error) = harness.journal.lock().append(&Entry::Call(Box::new(view.clone())))
    {
        return Outcome::noted(Status::Failed, format!("Not run, because the session cannot be recorded: {error}."));
    }
    let (cause, seen) = (Cause::Call { task: view.task, id: view.id.clone() }, &harness.context.seen);
    let mut outcome = match plan.action {
        Action::Read(read) => match block_in_place(|| read(cancel)) {
            _ if cancel.is_cancelled() => Outcome::noted(Status::Cancelled, "Stopped before it had finished."),
            outcome => outcome,
        },
        Action::Apply { changes, says, whole } => {
            let applied = block_in_place(|| harness.record.lock().apply(cause, &changes));
            applied
                .map(|()| changes.iter().for_each(|change| seen.wrote(change, whole)))
                .map_or_else(unapplied, |()| Outcome::noted(Status::Ok, says))
        }
        Action::Rename { from, to, changes } => {
            let renamed = block_in_place(|| harness.record.lock().rename(cause, &from, &to, &changes));
            let says = format!("Moved {} to {}.", from.display(), to.display());
            renamed.map(|()| seen.moved(&from, &to)).map_or_else(unapplied, |()| Outcome::noted(Status::Ok, says))
        }
        Action::Run { job, line } => run_recorded(harness, view, cause, &job, &line, cancel).await,
    };
    outcome.notes.extend(notes);
    outcome
}

fn unapplied(error: ApplyError) -> Outcome {
    let advice = if matches!(error, ApplyError::Moved(_)) { " Read it again." } else { "" };
    Outcome::noted(Status::Failed, format!("Nothing was written: {error}.{advice}"))
}

/// Brings the baseline up to date, telling the user about the first scan.
pub fn cover_project(harness: &Harness, cancel: &CancellationToken) -> std::io::Result<()> {
    let mut tracker = harness.tracker.lock();
    if tracker.is_scanned() {
        return tracker.catch_up(cancel);
    }
    harness.emit(Event::Activity(Activity::Recording));
    let scanned = tracker.catch_up(cancel);
    harness.emit(Event::Activity(Activity::Working));
    if tracker.is_too_big() {
        let words = "This folder is too big to cover: what commands change in it is not recorded and cannot be reverted. Edits by the file tools still are.";
        harness.emit(Event::Note(Tone::Warning, words.into()));
    }
    scanned
}

async fn run_recorded(
    harness: &Harness,
    view: &mut CallView,
    cause: Cause,
    job: &Job,
    line: &str,
    cancel: &CancellationToken,
) -> Outcome {
    let ready = block_in_place(|| {
        cover_project(harness, cancel)?;
        let mut tracker = harness.tracker.lock();
        if line
            .split(|letter: char| !letter.is_alphanumeric() && letter != '.')
            .any(|word| matches!(word, ".git" | "gc" | "prune"))
        {
            tracker.stop_relying_on_git();
        }
        tracker.begin(&cause, &harness.record.lock())
    });
    if let Err(error) = ready {
        return Outcome::noted(Status::Failed, format!("Not run, because its changes could not be recorded: {error}."));
    }
    let started = Instant::now();
    let outcome = run(harness, &view.id, job, cancel).await;
    let was_slow = started.elapsed() > TIME_TO_SAVE;
    let is_uncertain = |path: &Path| was_slow && !path.iter().any(|part| line.contains(&*part.to_string_lossy()));
    match block_in_place(|| harness.tracker.lock().finish(cause, &mut harness.record.lock(), is_uncertain)) {
        Ok(changes) => note_changes(outcome, &changes),
        Err(error) => outcome.note(format!("What it changed could not be recorded: {error}.")),
    }
}

fn note_changes(mut outcome: Outcome, changes: &[Change]) -> Outcome {
    let listed = change::listed(changes);
    if !listed.is_empty() {
        let names = listed.iter().map(|change| format!("{} {}", change.status().letter(), change.name()));
        outcome = outcome.note(format!("Changed: {}.", text::list_some(names, 12)));
    }
    match text::list_some(listed.iter().filter(|change| !change.is_revertible()).map(Change::name), 12) {
        lost if lost.is_empty() => outcome,
        lost => outcome.note(format!("Cannot be reverted: {lost}.")),
    }
}

async fn run(harness: &Harness, id: &str, job: &Job, cancel: &CancellationToken) -> Outcome {
    if cancel.is_cancelled() {
        return Outcome::noted(Status::Cancelled, "Not run: the task was stopped.");
    }
    let progress = |output: &process::Capture| harness.emit(Event::Output { id: id.into(), text: output.text() });
    let Finished { exit, output } = match process::run(job, cancel, progress).await {
        Ok(finished) => finished,
        Err(error) => return Outcome::noted(Status::Failed, format!("It could not be started: {error}.")),
    };
    let (status, words) = match exit {
        Exit::Code(0) => (Status::Ok, "Exit status 0.".into()),
        Exit::Code(code) => (Status::Failed, format!("Exit status {code}.")),
        Exit::TimedOut => (
            Status::Timeout,
            format!("Timed out after {} and was ended; `timeout_s` sets the limit.", text::duration(job.timeout)),
        ),
        Exit::Cancelled => (Status::Cancelled, "Stopped before it had finished.".into()),
    };
    let exit_code = if let Exit::Code(code) = exit { Some(code) } else { None };
    let outcome = Outcome { status, exit_code, ..Outcome::output(output.text()) }.note(words);
    match output.omitted() {
        0 => outcome,
        _ => outcome.note(
            "The middle of the output is left out. To see it, write it to a file and use read_file with `offset`.",
        ),
    }
}
