//! Runs a shell command as a job, and finds out how the checks in it went.

use std::time::{Duration, Instant, SystemTime};

use tokio_util::sync::CancellationToken;

use super::connections::Connections;
use super::job::{Exited, Job, MIDDLE_IS_CUT};
use crate::policy::checks::{self, Found, Kind, Reported, Tested};
use crate::process::{self, Input, Launch, SIDE_DESCRIPTOR, Side, Terminal};
use crate::protocol::{CallId, Ending, Event, Events, Notice, Outcome, SandboxLevel, Status};
use crate::sandbox::{Grants, Reach};
use crate::text::{lines, routine};
use crate::threads;
use crate::tools::{ProjectFiles, Role, Shell};
use crate::view::{Cause, CheckResult, CheckResults, OwnWrites, ProcessRequest, View, blocking};

/// Long enough for a server to say that it listens, or why it cannot.
pub const SETTLING: Duration = Duration::from_millis(1000);

const MOST_NOTES: usize = 3;

const HOW_TO_KEEP_RUNNING: &str =
    "To keep a process, give it a run_command of its own with `background` true, and do not let it detach.";

/// A command that is ready to start.
pub struct Command {
    job: Job,
    shell: Shell,
    found: Vec<Found>,
    id: CallId,
    events: Events,
    may_condense: bool,
}

pub struct Ran {
    pub outcome: Outcome,
    pub ending: Ending,
    pub checks: CheckResults,
}

#[derive(Default)]
struct Judged {
    results: Vec<CheckResult>,
    /// A check that failed in a command that succeeded.
    hidden_failure: Option<CheckResult>,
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
        let found = checks::find(&shell.command, is_one_check(&shell));
        let terminal = shell.has_terminal.then(|| Terminal::new(shell.command.clone(), grants.clone()));
        let request = ProcessRequest {
            cause,
            command: Some(shell.command.clone()),
            typing: None,
            reach: Some(if only_reads { Reach::ReadOnly } else { Reach::Project }),
            grants,
            may_write: !only_reads || view.sandbox_level() == SandboxLevel::None,
            is_background: shell.role == Role::Background,
            holds_check: can_pass(&shell, &found),
        };
        let mut job = Job::prepare(view, events, Some(id.clone()), request, cancel).await?;
        if let Some(terminal) = terminal {
            job = job.on_terminal(terminal);
        }
        // What `cat` or `grep` prints is a file's own text, from which the model may edit.
        Ok(Self { job, shell, found, id: id.clone(), events: events.clone(), may_condense: !only_reads })
    }

    /// For the user's own command, whose output they want as it is.
    pub fn keep_routine_output(&mut self) {
        self.may_condense = false;
    }

    pub async fn run(self, connections: &Connections, cancel: &CancellationToken) -> Ran {
        let started = Instant::now();
        let started_at = SystemTime::now();
        let is_one_check = is_one_check(&self.shell);
        let mut exited = self.job.run(self.launch(), self.shell.timeout, connections, cancel).await;
        let Judged { results, hidden_failure } = self.judge(&exited, started_at).await;
        let own_writes = exited.written.take().map_or(OwnWrites::Unknown, |written| OwnWrites::These(written.into()));
        let checks = CheckResults { results, took: started.elapsed(), own_writes };

        let mut done = self.job.finish(&exited, checks.clone(), connections, cancel).await;
        if !exited.left_behind.is_empty() {
            done.outcome.notes.push(HOW_TO_KEEP_RUNNING.into());
        }
        if let Some(CheckResult { check, exit_code: Some(code), .. }) = &hidden_failure {
            done.outcome.notes.push(format!("Within it, `{}` failed with exit status {code}.", check.command));
        }
        done.outcome.notes.extend(self.shell.notes);
        done.outcome.notes.extend(checks.results.iter().filter_map(note_of).take(MOST_NOTES));
        let mut what_is_cut = MIDDLE_IS_CUT;
        if self.may_condense && done.condense().await {
            what_is_cut = "Part of the output is left out.";
        }
        if is_one_check {
            if hidden_failure.is_some() {
                done.outcome.status = Status::Failed;
            }
            let has_failed = checks.results.iter().any(|result| result.exit_code != Some(0));
            if let Some(digest) = done.digest(has_failed, cancel).await {
                done.outcome.output = digest;
                done.outcome.truncated = true;
                what_is_cut = "This is only part of the log.";
                // A runner may print several summaries, of which the end of the log shows only the last.
                let counts = checks.results.iter().filter_map(|result| result.tests.counts);
                done.outcome.notes.extend(counts.map(|counts| format!("In all: {counts}.")));
            }
        }
        let mut outcome = done.into_outcome(what_is_cut);
        outcome.notes.insert(0, exited.ending.to_string());
        if matches!(exited.ending, Ending::TimedOut(_)) {
            outcome.notes[0] += " With run_command, `timeout_s` sets the limit.";
        }
        Ran { outcome, ending: exited.ending, checks }
    }

    /// Returns when the command has ended, or has had a moment to get going.
    pub async fn run_in_background(self, connections: Connections, ends_with_task: bool) -> Outcome {
        let id = self.id.clone();
        let view = self.job.view().clone();
        let output = self.job.output().clone();
        let stop = output.stop_token().clone();
        view.keep_background(&id, output.clone());
        self.events.emit(Event::Background { id: id.clone(), ended: None });
        let events = self.events.clone();
        let line = self.shell.command.line.clone();
        let running = threads::spawn_task(async move {
            let id = self.id.clone();
            let events = self.events.clone();
            let Ran { outcome, ending, .. } = self.run(&connections, &stop).await;
            events.emit(Event::Output { id: id.clone(), text: outcome.output.clone() });
            events.emit(Event::Background { id, ended: Some(ending) });
            outcome
        });
        if let Ok(Ok(outcome)) = tokio::time::timeout(SETTLING, running).await {
            return outcome;
        }
        output.set_awaited(true);
        let watched = output.clone();
        threads::spawn_task(async move {
            watched.ended().await;
            if let Some(ending) = watched.ending().filter(|ending| **ending != Ending::Stopped) {
                events.notify(Notice::BackgroundEnded { line, ending: ending.clone() });
            }
        });
        let mut so_far = output.excerpt(view.redactor());
        if !output.is_long() {
            output.advance_bookmark(&lines::split(&so_far));
        }
        let mut verbs = "waits for, reads or stops it";
        if let Some(terminal) = output.terminal() {
            terminal.mark_read();
            verbs = "types into it, waits for, reads or stops it";
        }
        so_far = routine::condense(&so_far, usize::MAX).unwrap_or(so_far);
        // After the output is taken, so that a secret which it shows is known when the result is masked.
        view.detach().await;
        let until = if ends_with_task { ", until you answer" } else { "" };
        Outcome { notes: output.take_notes(), ..Outcome::output(so_far) }
            .note(format!("It is running in the background{until}. command_output, with id \"{id}\", {verbs}."))
    }

    /// With bash, each check reports its own status on the side channel.
    fn launch(&self) -> Launch {
        let line = &self.shell.command.line;
        let (mut script, side) = if self.found.is_empty() || process::bash().is_none() {
            (line.clone(), Side::Nothing)
        } else {
            (checks::instrumented(line, &self.found, SIDE_DESCRIPTOR), Side::Descriptor)
        };
        let may_outlive = self.job.view().workspace().is_unconfined() && !self.shell.has_terminal;
        // `server &` with `background` says the same thing twice. The shell stays, so that the server does.
        if self.shell.role == Role::Background && line.trim_end().ends_with('&') && !may_outlive {
            script.insert_str(0, "trap wait EXIT; ");
        }
        let input = if self.shell.has_terminal { Input::Terminal } else { Input::Nothing };
        let mut launch = Launch { input, side, may_outlive, ..Launch::shell(&script) };
        // Nobody else writes in a draft, so there it is needed only to see a change that the line takes back.
        let is_between_writers = |check: &Found| check.follows_writer && check.precedes_writer;
        let needs_witness = !self.job.view().is_draft() || self.found.iter().any(is_between_writers);
        if can_pass(&self.shell, &self.found) && needs_witness {
            launch.witnessed = self.job.view().workspace().tops().map(Into::into).collect();
        }
        launch
    }

    async fn judge(&self, exited: &Exited, started_at: SystemTime) -> Judged {
        let found = self.found.clone();
        if found.is_empty() && matches!(self.shell.role, Role::Plain | Role::Background) {
            return Judged::default();
        }
        let view = self.job.view().clone();
        let output = self.job.output().clone();
        let shell = self.shell.clone();
        let exited =
            Exited { ending: exited.ending.clone(), side: exited.side.clone(), written: None, left_behind: Vec::new() };
        blocking(move || {
            let output = output.raw(view.redactor());
            let parts = parts_of(&shell, found, &exited, &output, &view);
            let has_succeeded = exited.ending == Ending::Exited(0);
            let has_failed = |part: &CheckResult| part.has_passed() == Some(false);
            let hidden_failure =
                parts.iter().find(|part| has_succeeded && has_failed(part) && part.exit_code != Some(0)).cloned();
            let results = match shell.role {
                Role::Plain => parts,
                Role::Tests | Role::Check => {
                    let code = hidden_failure.as_ref().and_then(|part| part.exit_code).or(exited.ending.exit_code());
                    vec![whole_of(&shell, &parts, code, &output, started_at)]
                }
                // Files may have changed under it, so only a failure counts, and only if nobody stopped it.
                Role::Background if exited.ending.exit_code().is_none() => Vec::new(),
                Role::Background => parts.into_iter().filter(has_failed).collect(),
            };
            Judged { results, hidden_failure }
        })
        .await
    }
}

/// The user or the project has named the whole line as a check.
fn is_one_check(shell: &Shell) -> bool {
    matches!(shell.role, Role::Tests | Role::Check)
}

/// Whether it holds a check whose pass would count.
fn can_pass(shell: &Shell, found: &[Found]) -> bool {
    is_one_check(shell) || (shell.role == Role::Plain && !found.is_empty())
}

fn parts_of(shell: &Shell, found: Vec<Found>, exited: &Exited, output: &str, view: &View) -> Vec<CheckResult> {
    let command = &shell.command;
    let mut reported = checks::reported(found, &exited.side);
    if command.steps.len() == 1 && !command.line.contains(['&', '!']) {
        for only in &mut reported {
            only.exit_code = only.exit_code.or(exited.ending.exit_code());
        }
    }
    let runs = checks::judge(command, &mut reported, output, &ProjectFiles::new(view.tree()));
    let result = |(Reported { check, exit_code, started_at, ended_at, .. }, tests)| CheckResult {
        check,
        exit_code,
        started_at,
        ended_at,
        tests,
    };
    reported.into_iter().zip(runs).map(result).collect()
}

/// A success counts only if no part's own status is hidden.
fn whole_of(
    shell: &Shell,
    parts: &[CheckResult],
    code: Option<i32>,
    output: &str,
    started_at: SystemTime,
) -> CheckResult {
    let has_unknown_part = parts.iter().any(|part| !part.has_ended() || part.tests.tested == Tested::Elsewhere);
    let kind = if shell.role == Role::Tests { Kind::Test } else { Kind::Whole };
    let runs: Vec<_> = parts.iter().map(|part| (&part.check, part.tests)).collect();
    let (check, tests) = checks::judge_whole(&shell.command, kind, &runs, output);
    // A program that is only watched for its status may be what prepares the files.
    let recognised = parts.iter().filter(|part| part.check.kind != Kind::Whole);
    CheckResult {
        check,
        exit_code: code.filter(|&code| code != 0 || !has_unknown_part),
        started_at: recognised.filter_map(|part| part.started_at).min().or(Some(started_at)),
        ended_at: None,
        tests,
    }
}

/// Tells the model of a success that the report will not count.
fn note_of(result: &CheckResult) -> Option<String> {
    let why = match result.tests.tested {
        Tested::WithFailures => "reported failed tests",
        tested => tested.why_no_evidence()?,
    };
    let advice = if result.tests.tested == Tested::CutOff { " Run it without the pipe." } else { "" };
    let command = &result.check.command;
    (result.exit_code == Some(0)).then(|| format!("`{command}` {why}, so it does not count as a pass.{advice}"))
}
