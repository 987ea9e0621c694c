//! Runs a shell command as a job, and finds out how the checks in it went.

use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::job::{Exited, Job, MIDDLE_IS_CUT};
use crate::policy::checks::{self, Found, Kind};
use crate::process::{self, Launch, SIDE_DESCRIPTOR, Side};
use crate::protocol::{CallId, Ending, Event, Events, Outcome, SandboxLevel, Status};
use crate::sandbox::{Grants, Reach};
use crate::tools::{Role, Shell, run_tests};
use crate::view::{Cause, CheckResult, CheckResults, ProcessRequest, View};

/// Long enough for a server to say that it listens, or why it cannot.
const SETTLING: Duration = Duration::from_millis(1000);
/// The shell's status for a program that is not there.
const NOT_FOUND: i32 = 127;

/// A command that is ready to start.
pub struct Command {
    job: Job,
    shell: Shell,
    id: CallId,
    events: Events,
}

pub struct Ran {
    pub outcome: Outcome,
    pub ending: Ending,
    pub checks: CheckResults,
}

impl Command {
    /// An error is the outcome of a call that did not come to run.
    pub async fn prepare(
        view: &View,
        events: &Events,
        cause: Cause,
        id: &CallId,
        shell: Shell,
        grants: Grants,
        cancel: &CancellationToken,
    ) -> Result<Self, Outcome> {
        let only_reads = shell.command.only_reads();
        let request = ProcessRequest {
            cause,
            command: Some(shell.command.clone()),
            reach: Some(if only_reads { Reach::ReadOnly } else { Reach::Project }),
            grants,
            may_write: !only_reads || view.sandbox_level() == SandboxLevel::None,
            is_background: shell.role == Role::Background,
        };
        let job = Job::prepare(view, events, Some(id.clone()), request, cancel).await?;
        Ok(Self { job, shell, id: id.clone(), events: events.clone() })
    }

    pub async fn run(self, cancel: &CancellationToken) -> Ran {
        let started = Instant::now();
        // The user or the project has named the whole line as a check.
        let is_one_check = matches!(self.shell.role, Role::Tests | Role::Check);
        let found = checks::find(&self.shell.command, is_one_check);
        let exited = self.job.run(self.launch(&found), self.shell.timeout, cancel).await;
        let parts = self.results(found, &exited);
        let has_succeeded = exited.ending == Ending::Exited(0);
        let hidden_failure = parts.iter().find(|part| has_succeeded && part.has_passed() == Some(false)).cloned();
        let results = match self.shell.role {
            Role::Plain => parts,
            Role::Tests | Role::Check => vec![self.whole_result(&parts, hidden_failure.as_ref(), &exited.ending)],
            // Files may have changed under it, so only a failure counts, and only if nobody stopped it.
            Role::Background => {
                let counts =
                    |part: &CheckResult| exited.ending.exit_code().is_some() && part.has_passed() == Some(false);
                parts.into_iter().filter(counts).collect()
            }
        };
        let checks = CheckResults { results, took: started.elapsed() };

        let redactor = self.job.view().redactor().clone();
        let mut done = self.job.finish(&exited, checks.clone(), cancel).await;
        done.outcome.notes.insert(0, exited.ending.to_string());
        if let Some(CheckResult { check, exit_code: Some(code), .. }) = &hidden_failure {
            done.outcome.notes.push(format!("Within it, `{}` failed with exit status {code}.", check.command));
        }
        let mut what_is_cut = MIDDLE_IS_CUT;
        if is_one_check {
            if hidden_failure.is_some() {
                done.outcome.status = Status::Failed;
            }
            let has_failed = checks.results.iter().any(|result| result.exit_code != Some(0));
            if let Some(digest) = run_tests::digest(&redactor.mask(&done.raw_output()), has_failed) {
                done.outcome.output = digest;
                done.outcome.truncated = true;
                what_is_cut = "This is only part of the log.";
            }
        }
        Ran { outcome: done.into_outcome(what_is_cut), ending: exited.ending, checks }
    }

    /// Returns when the command has ended, or has had a moment to get going.
    pub async fn run_in_background(self) -> Outcome {
        let id = self.id.clone();
        let view = self.job.view().clone();
        let output = self.job.output().clone();
        let stop = output.stop_token().clone();
        view.outputs().keep(&id, output.clone());
        self.events.emit(Event::Background { id: id.clone(), ended: None });
        let running = tokio::spawn(async move {
            let id = self.id.clone();
            let events = self.events.clone();
            let Ran { outcome, ending, .. } = self.run(&stop).await;
            events.emit(Event::Output { id: id.clone(), text: outcome.output.clone() });
            events.emit(Event::Background { id, ended: Some(ending) });
            outcome
        });
        if let Ok(Ok(outcome)) = tokio::time::timeout(SETTLING, running).await {
            return outcome;
        }
        let so_far = output.excerpt(view.redactor());
        // After the output is taken, so that a secret which it shows is known when the result is masked.
        view.catch_up().await;
        Outcome::output(so_far)
            .note(format!("It is running in the background. command_output, with id \"{id}\", reads or stops it."))
    }

    /// With bash, each check reports its own status on the side channel.
    fn launch(&self, found: &[Found]) -> Launch {
        let line = &self.shell.command.line;
        if found.is_empty() || process::bash().is_none() {
            return Launch::shell(line);
        }
        Launch { side: Side::Descriptor, ..Launch::shell(&checks::instrumented(line, found, SIDE_DESCRIPTOR)) }
    }

    fn results(&self, found: Vec<Found>, exited: &Exited) -> Vec<CheckResult> {
        let command = &self.shell.command;
        let view = self.job.view();
        let is_alone = command.steps.len() == 1 && !command.line.contains(['&', '!']);
        let result = |(check, reported): (Found, Option<i32>)| {
            let is_missing = |code: i32| {
                code == NOT_FOUND
                    && self.job.output().raw(view.redactor()).lines().any(|said| check.is_not_found_in(said))
            };
            let code = reported.or(exited.ending.exit_code().filter(|_| is_alone));
            let exit_code = code.filter(|&code| view.workspace().contains(&check.folder) && !is_missing(code));
            CheckResult { check, exit_code, started_at: None }
        };
        checks::results(found, &exited.side).into_iter().map(result).collect()
    }

    /// A success counts only if no part's own status is hidden.
    fn whole_result(
        &self,
        parts: &[CheckResult],
        hidden_failure: Option<&CheckResult>,
        ending: &Ending,
    ) -> CheckResult {
        let has_unknown_part = parts.iter().any(|part| part.has_passed().is_none());
        let code = hidden_failure.and_then(|part| part.exit_code).or(ending.exit_code());
        let kind = if self.shell.role == Role::Tests { Kind::Test } else { Kind::Whole };
        CheckResult {
            check: Found::whole(&self.shell.command, kind),
            exit_code: code.filter(|&code| code != 0 || !has_unknown_part),
            started_at: None,
        }
    }
}
