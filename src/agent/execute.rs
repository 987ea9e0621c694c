//! Carries out a call that the gate has cleared.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::command::{self, Job, Ran};
use super::gate::{self, Case, Cleared};
use super::harness::Harness;
use super::recording::{self, Recording};
use super::{evidence, rules};
use crate::change::Change;
use crate::checkpoint::{ApplyError, Cause};
use crate::policy::Assessment;
use crate::protocol::{CallState, CallView, Outcome, Risk, Status, Tone};
use crate::sandbox::{Contained, Grants, Reach};
use crate::tools::{Action, Prepared, Rejection, Role, Shell};
use crate::workspace::repository::Repository;
use crate::{shell, text};

const AFTER_EDIT_TIMEOUT: Duration = Duration::from_secs(120);

/// Takes one call from its preparation to its result.
pub async fn see_through(
    harness: Arc<Harness>,
    mut view: CallView,
    prepared: Result<Prepared, Rejection>,
    cancel: CancellationToken,
) -> CallView {
    match gate::clear(&harness, &mut view, prepared, &cancel).await {
        Ok(cleared) => carry_out(&harness, cleared, &cancel).await,
        Err(refusal) => {
            view.once = None;
            conclude(&harness, &mut view, refusal, Duration::ZERO);
            view
        }
    }
}

pub async fn carry_out(harness: &Arc<Harness>, cleared: Cleared, cancel: &CancellationToken) -> CallView {
    let (mut case, started) = (cleared.into_case(), Instant::now());
    harness.show(&mut case.view, CallState::Running);
    let (mut view, notes) = (case.view.clone(), std::mem::take(&mut case.notes));
    let logged = if case.plan.risk > Risk::Read || view.once.is_some() { harness.log(&view) } else { Ok(()) };
    // What may happen only once must be known to have started, even after a power cut.
    let mut outcome =
        match logged.and_then(|()| if view.once.is_some() { harness.journal.lock().sync() } else { Ok(()) }) {
            Ok(()) => execute(harness, case, cancel).await,
            Err(error) => {
                Outcome::noted(Status::Failed, format!("Not run, because the session cannot be recorded: {error}."))
            }
        };
    outcome.notes.extend(notes);
    rules::settle(harness, &mut view, &outcome);
    conclude(harness, &mut view, outcome, started.elapsed());
    view
}

pub fn conclude(harness: &Harness, view: &mut CallView, mut outcome: Outcome, took: Duration) {
    harness.mask_outcome(&mut outcome);
    harness.show(view, CallState::Done(outcome, took));
    // If the journal cannot be written, the task stops when it comes to keep the results.
    let _ = harness.log(view);
}

fn unapplied(error: ApplyError) -> Outcome {
    let advice = if matches!(error, ApplyError::Moved(_)) { " Read it again." } else { "" };
    Outcome::noted(Status::Failed, format!("Nothing was written: {error}.{advice}"))
}

/// One call at work.
struct Work<'a> {
    harness: &'a Harness,
    id: &'a str,
    cause: Cause,
    /// A rule needs the output whole and unmasked.
    is_fact: bool,
    cancel: &'a CancellationToken,
}

async fn execute(
    harness: &Arc<Harness>,
    Case { view, plan, grants, preview, .. }: Case,
    cancel: &CancellationToken,
) -> Outcome {
    let work = Work {
        harness,
        id: &view.id,
        cause: Cause::Call { task: view.task, id: view.id.clone() },
        is_fact: false,
        cancel,
    };
    let steps = plan.shell().into_iter().flat_map(|shell| &shell.command.steps);
    harness.reached.lock().extend(plan.paths.iter().chain(steps.flat_map(|step| &step.inside)).cloned());

    let writes = plan.risk > Risk::Read && !matches!(plan.action, Action::Remote { may_write: false, .. });
    let _alone = if writes {
        Some((harness.pen.lock().await, block_in_place(|| recording::close_window(harness))))
    } else {
        None
    };
    let done = match (preview, plan.action) {
        (Some(preview), _) => block_in_place(|| preview.apply(harness, work.cause.clone())).map_err(unapplied).map(
            |(mut ran, changes)| {
                recording::note_changes(&mut ran.outcome, &changes);
                work.weigh(ran, &changes)
            },
        ),
        (None, Action::Shell(shell)) if shell.role == Role::Background => {
            let covered = if writes { block_in_place(|| recording::cover_project(harness, cancel)) } else { Ok(()) };
            match covered.map_err(unstarted).and_then(|()| work.contain(reach_of(&shell), &grants)) {
                Ok(contained) => {
                    drop(_alone);
                    return command::start_in_background(
                        harness,
                        work.id,
                        shell,
                        contained,
                        writes.then_some(work.cause),
                    )
                    .await;
                }
                Err(refusal) => Err(refusal),
            }
        }
        (None, action) => work.perform(action, &grants).await,
    };
    done.unwrap_or_else(|refusal| refusal)
}

/// Runs a tool that only reads, for a business rule. It leaves no trace in the pane or the record.
pub async fn fetch_fact(harness: &Harness, cleared: Cleared, cancel: &CancellationToken) -> Outcome {
    let Case { plan, grants, .. } = cleared.into_case();
    let work = Work { harness, id: "", cause: Cause::Call { task: 0, id: String::new() }, is_fact: true, cancel };
    work.perform(plan.action, &grants).await.unwrap_or_else(|refusal| refusal)
}

fn unstarted(error: std::io::Error) -> Outcome {
    Outcome::noted(Status::Failed, format!("It could not be started: {error}."))
}

fn reach_of(shell: &Shell) -> Reach {
    if shell.command.only_reads() { Reach::ReadOnly } else { Reach::Project }
}

impl Work<'_> {
    /// An error is a call that did not come to run.
    async fn perform(&self, action: Action, grants: &Grants) -> Result<Outcome, Outcome> {
        let (harness, cause, seen) = (self.harness, self.cause.clone(), &self.harness.context.seen);
        match action {
            Action::Read(read) => match block_in_place(|| read(self.cancel)) {
                _ if self.cancel.is_cancelled() => {
                    Err(Outcome::noted(Status::Cancelled, "Stopped before it had finished."))
                }
                outcome => Ok(outcome),
            },
            Action::Apply { changes, says, whole } => {
                block_in_place(|| harness.record.lock().apply(cause, &changes)).map_err(unapplied)?;
                changes.iter().for_each(|change| seen.wrote(change, whole));
                Ok(self.after_edit(&changes, Outcome::noted(Status::Ok, says)).await)
            }
            Action::Rename { from, to, changes } => {
                block_in_place(|| harness.record.lock().rename(cause, &from, &to, &changes)).map_err(unapplied)?;
                seen.moved(&from, &to);
                Ok(Outcome::noted(Status::Ok, format!("Moved {} to {}.", from.display(), to.display())))
            }
            Action::Shell(shell) => self.shell(&shell, grants).await.map(|(ran, changes)| self.weigh(ran, &changes)),
            Action::Program { launch, timeout, reach, grants } => {
                let mut contained = self.contain(reach, &grants)?;
                let recording = self.record(reach == Reach::Project, "", &grants)?;
                contained.protect(recording.iter().flat_map(Recording::beyond_recall).collect());
                let job = Job { harness, id: self.id, contained: &contained, timeout, output: Arc::default() };
                let (mut outcome, errors) = job.run(launch, self.cancel).await;
                if self.is_fact {
                    outcome.output = job.output.capture.lock().whole(harness.redactor());
                }
                if outcome.status == Status::Ok {
                    outcome.notes.remove(0);
                } else {
                    outcome.output.push_str(&errors);
                }
                recording.map(|recording| recording.finish(&mut outcome));
                Ok(outcome)
            }
            Action::Remote { start, timeout, may_write } => {
                let recording = self.record(may_write, "", grants)?;
                let mut outcome =
                    match self.cancel.run_until_cancelled(tokio::time::timeout(timeout, start(self.is_fact))).await {
                        Some(Ok(outcome)) => outcome,
                        Some(Err(_)) => Outcome::noted(
                            Status::Timeout,
                            format!("No answer came within {}.", text::duration(timeout)),
                        ),
                        None => Outcome::noted(Status::Cancelled, "Stopped before it had answered."),
                    };
                recording.map(|recording| recording.finish(&mut outcome));
                Ok(outcome)
            }
        }
    }

    fn contain(&self, reach: Reach, grants: &Grants) -> Result<Contained, Outcome> {
        self.harness.contain(&self.harness.compartment, reach, grants).map_err(unstarted)
    }

    fn record<'a>(
        &'a self,
        may_write: bool,
        line: &'a str,
        grants: &'a Grants,
    ) -> Result<Option<Recording<'a>>, Outcome> {
        may_write.then(|| Recording::begin(self.harness, self.cause.clone(), line, grants, self.cancel)).transpose()
    }

    async fn shell(&self, shell: &Shell, grants: &Grants) -> Result<(Ran, Vec<Change>), Outcome> {
        let mut grants = grants.clone();
        // From a subfolder, git still looks at the whole work tree.
        grants.read.extend(
            shell
                .command
                .uses_git()
                .then(|| Repository::around(&self.harness.config.root))
                .flatten()
                .map(|found| found.top),
        );
        let (mut contained, grants) = (self.contain(reach_of(shell), &grants)?, &grants);
        let may_write = reach_of(shell) == Reach::Project || !contained.is_confined();
        let mut recording = self.record(may_write, &shell.command.line, grants)?;
        recording.iter_mut().for_each(|recording| recording.heed(&shell.command));
        contained.protect(recording.iter().flat_map(Recording::beyond_recall).collect());
        let mut ran = command::run_shell(self.harness, self.id, shell, &contained, self.cancel).await;
        let changes = recording.map(|recording| recording.finish(&mut ran.outcome));
        self.harness.wardens.expect_another(&contained);
        Ok((ran, changes.unwrap_or_default()))
    }

    fn weigh(&self, ran: Ran, changes: &[Change]) -> Outcome {
        evidence::note_checks(self.harness, &ran, changes);
        ran.outcome
    }

    /// Runs the project's formatter or linter. Its complaints go back, but the edit stands.
    async fn after_edit(&self, changes: &[Change], mut outcome: Outcome) -> Outcome {
        let workspace = &self.harness.context.workspace;
        let written = changes.iter().filter(|change| change.after.content().is_some());
        for (change, (_, command)) in written
            .flat_map(|change| {
                let hooks = self.harness.config.settings.after_edit.iter().flat_map(|hooks| &hooks.0);
                hooks.filter(|(pattern, _)| workspace.matches(pattern, &change.path)).map(move |hook| (change, hook))
            })
            .collect::<Vec<_>>()
        {
            let name = change.path.to_string_lossy();
            let file = shell::quote(&if name.starts_with('-') { format!("./{name}") } else { name.into() });
            let line =
                if command.contains("{file}") { command.replace("{file}", &file) } else { format!("{command} {file}") };
            let hook = Shell {
                command: Assessment::of(&line, false, workspace),
                timeout: AFTER_EDIT_TIMEOUT,
                role: Role::Plain,
            };
            let (said, changed) = match self.shell(&hook, &Grants::default()).await {
                Ok((ran, changed)) => (ran.outcome, changed),
                Err(refusal) => (refusal, Vec::new()),
            };
            if said.status != Status::Ok {
                self.harness.tell(Tone::Warning, format!("after_edit: `{line}` failed; the model has its output."));
            }
            if said.status != Status::Ok || !changed.is_empty() || !said.output.trim().is_empty() {
                outcome.output.push_str(&said.output);
                outcome.notes.push(format!("after_edit then ran `{line}`. {}", said.notes.join(" ")));
            }
        }
        outcome
    }
}
