//! Runs a contained process and puts its result into words, in the foreground or the background.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::harness::Harness;
use super::{evidence, recording};
use crate::checkpoint::Cause;
use crate::policy::checks::{self, Found, Kind};
use crate::process::{self, Exit, Finished, Launch, Output, SIDE_DESCRIPTOR, Side};
use crate::protocol::{Event, Outcome, Status};
use crate::sandbox::Contained;
use crate::text;
use crate::tools::{Role, Shell, run_tests};

/// Long enough for a server to say that it listens, or why it cannot.
const SETTLING: Duration = Duration::from_millis(1000);

pub struct Ran {
    pub outcome: Outcome,
    /// Each check in it, with its own exit status where that is known.
    pub checks: Vec<(Found, Option<i32>)>,
    pub took: Duration,
}

fn ending(finished: &io::Result<Finished>, limit: Duration) -> (Status, String) {
    match finished.as_ref().map(|finished| finished.exit) {
        Ok(Exit::Code(code)) => (if code == 0 { Status::Ok } else { Status::Failed }, format!("Exit status {code}.")),
        Ok(Exit::TimedOut) => (
            Status::Timeout,
            format!("Timed out after {} and was ended; `timeout_s` sets the limit.", text::duration(limit)),
        ),
        Ok(Exit::Cancelled) => (Status::Cancelled, "Stopped before it had finished.".into()),
        Err(error) => (Status::Failed, format!("It could not be started: {error}.")),
    }
}

pub struct Job<'a> {
    pub harness: &'a Harness,
    pub id: &'a str,
    pub contained: &'a Contained,
    pub timeout: Duration,
    pub output: Arc<Output>,
}

impl Job<'_> {
    fn text(&self, is_growing: bool) -> String {
        self.output.capture.lock().text(self.harness.redactor(), is_growing)
    }

    /// The result, and what came on the side channel.
    pub async fn run(&self, launch: Launch, cancel: &CancellationToken) -> (Outcome, String) {
        if cancel.is_cancelled() {
            return (Outcome::noted(Status::Cancelled, "Not run: the task was stopped."), String::new());
        }
        let Self { harness, id, contained, timeout, output } = self;
        let progress = || harness.emit(Event::Output { id: (*id).into(), text: self.text(true) });
        let finished = match harness.wardens.start(launch, &harness.config.root, contained).await {
            Ok(started) => started.finish(*timeout, output, cancel, progress).await,
            Err(error) => Err(error),
        };
        // The command may itself have written the secret that it printed.
        harness.context.secrets.refresh();
        let (status, words) = ending(&finished, *timeout);
        let (exit, side) = finished.map_or((None, String::new()), |Finished { exit, side }| (Some(exit), side));
        let exit_code = if let Some(Exit::Code(code)) = exit { Some(code) } else { None };
        let mut outcome = Outcome { status, exit_code, ..Outcome::output(self.text(false)) }.note(&words);
        outcome.notes.extend(contained.blame(&[&outcome.output, side.as_str()].concat(), status == Status::Failed));
        if output.capture.lock().omitted() > 0 {
            self.keep_whole(&mut outcome, "The middle of the output is left out");
        }
        output.end(&words);
        (outcome, side)
    }

    fn keep_whole(&self, outcome: &mut Outcome, why: &str) {
        if self.id.is_empty() {
            return;
        }
        self.harness.context.outputs.keep(self.id, self.output.clone());
        outcome.notes.retain(|note| !note.contains("command_output"));
        outcome.notes.push(format!("{why}. command_output reads all of it, with id \"{}\" and an `offset`.", self.id));
    }
}

pub async fn run_shell(
    harness: &Harness,
    id: &str,
    shell: &Shell,
    contained: &Contained,
    cancel: &CancellationToken,
) -> Ran {
    let (line, started, is_whole) =
        (&shell.command.line, Instant::now(), matches!(shell.role, Role::Tests | Role::Check));
    let found = checks::find(&shell.command, is_whole);
    let is_instrumented = !found.is_empty() && process::bash().is_some();
    let launch = match is_instrumented {
        true => {
            Launch { side: Side::Descriptor, ..Launch::shell(&checks::instrumented(line, &found, SIDE_DESCRIPTOR)) }
        }
        false => Launch::shell(line),
    };
    let job = Job { harness, id, contained, timeout: shell.timeout, output: Arc::default() };
    let (mut outcome, reported) = job.run(launch, cancel).await;
    let mut checks = checks::results(found, &reported);
    for (check, code) in &mut checks {
        let is_alone = shell.command.steps.len() == 1 && !line.contains(['&', '!']);
        let is_missing = |code: &i32| *code == 127 && outcome.output.lines().any(|said| check.is_not_found_in(said));
        *code = code
            .or(outcome.exit_code.filter(|_| is_alone))
            .filter(|code| harness.context.workspace.contains(&check.folder) && !is_missing(code));
    }

    let hidden_failure = checks.iter().find_map(|(check, code)| {
        Some((check, code.filter(|&code| !matches!(code, 0 | 141) && outcome.exit_code == Some(0))?))
    });
    outcome.notes.extend(
        hidden_failure.map(|(check, code)| format!("Within it, `{}` failed with exit status {code}.", check.command)),
    );
    if is_whole {
        let is_hidden = checks.iter().any(|(_, code)| matches!(code, None | Some(141)));
        let code = hidden_failure.map(|(_, code)| code).or(outcome.exit_code).filter(|&code| code != 0 || !is_hidden);
        outcome.status = if hidden_failure.is_some() { Status::Failed } else { outcome.status };
        checks = vec![(
            Found::whole(
                &shell.command,
                if shell.role == Role::Tests { Kind::Test } else { Kind::Whole },
                &harness.config.root,
            ),
            code,
        )];
        let log = job.output.capture.lock().whole(harness.redactor());
        if let Some(digest) = run_tests::digest(&harness.redactor().mask(&log), code != Some(0)) {
            outcome.output = digest;
            job.keep_whole(&mut outcome, "This is only part of the log");
        }
    }
    Ran { outcome, checks, took: started.elapsed() }
}

/// `cause` is there for a command that can write.
pub async fn start_in_background(
    harness: &Arc<Harness>,
    id: &str,
    shell: Shell,
    contained: Contained,
    cause: Option<Cause>,
) -> Outcome {
    let output = Arc::<Output>::default();
    harness.context.outputs.keep(id, output.clone());
    harness.emit(Event::Background { id: id.into(), ended: None });
    harness.window.lock().writers.extend(cause.clone());
    let (shared, own_id, kept, started) = (harness.clone(), id.to_owned(), output.clone(), Instant::now());
    let running = tokio::spawn(async move {
        let job = Job { harness: &shared, id: &own_id, contained: &contained, timeout: shell.timeout, output: kept };
        let (outcome, _) = job.run(Launch::shell(&shell.command.line), &job.output.stop).await;
        // Files may have changed under it, so only a failure counts.
        if outcome.status == Status::Failed {
            let checks = checks::find(&shell.command, false)
                .into_iter()
                .filter(|_| shell.command.steps.len() == 1)
                .map(|check| (check, outcome.exit_code));
            let ran = Ran { outcome: outcome.clone(), checks: checks.collect(), took: started.elapsed() };
            evidence::note_checks(&shared, &ran, &[]);
        }
        shared.window.lock().writers.retain(|writer| Some(writer) != cause.as_ref());
        block_in_place(|| drop(recording::close_window(&shared)));
        shared.emit(Event::Output { id: own_id.clone(), text: outcome.output.clone() });
        shared.emit(Event::Background { id: own_id, ended: outcome.notes.first().cloned() });
        outcome
    });
    match tokio::time::timeout(SETTLING, running).await {
        Ok(Ok(outcome)) => outcome,
        _ => Outcome::output(output.capture.lock().text(harness.redactor(), true))
            .note(format!("It is running in the background. command_output, with id \"{id}\", reads or stops it.")),
    }
}
