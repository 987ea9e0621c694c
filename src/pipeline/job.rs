//! One process in a view, from its containment to the commit of what it changed.
//!
//! A command in the foreground, the background or a fork, and a declared tool's program, are all jobs.

use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::sync::Notify;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::changed::Namer;
use super::connections::Connections;
use super::digest::digest;
use crate::change::{self, Certainty, Change};
use crate::process::{Exit, Finished, Launch, MOST_EXCERPT_BYTES, Output, QUIET, Terminal, Written};
use crate::protocol::{CallId, Ending, Event, Events, Notice, Outcome, Status};
use crate::sandbox::{self, Hint};
use crate::text::{self, routine};
use crate::view::{CheckResults, Committed, Printed, Process, ProcessRequest, View, blocking};

/// How soon a hook that a background command plants is taken back.
const GUARD_EVERY: Duration = Duration::from_millis(500);

const MOST_SEARCHED_BYTES: u64 = 4 << 20;
/// A file's time lags the clock by up to a tick.
const CLOCK_TICK: Duration = Duration::from_millis(10);

const CROSS_DEVICE_SIGNS: [&str; 3] = ["cross-device link", "Cross-device link", "EXDEV"];
const CROSS_DEVICE_ADVICE: &str = "In a draft, a program cannot rename a folder that the project had before (EXDEV). \
    Use move_file or `mv`, which copy it; after that, it can be renamed as usual.";

/// The words for `EOVERFLOW`.
const FOREIGN_OWNER_SIGN: &str = "too large for defined data type";

pub struct Job {
    view: View,
    events: Events,
    /// `None` where nobody watches its output, or can ask for more of it.
    id: Option<CallId>,
    process: Process,
    is_background: bool,
    started_at: SystemTime,
    output: Arc<Output>,
}

/// How a job's process went, before anything is committed.
pub struct Exited {
    pub ending: Ending,
    /// What came on its side channel.
    pub side: String,
    /// What it wrote itself, where that is known.
    pub written: Option<Written>,
    pub left_behind: Vec<String>,
}

/// An error is the outcome of a call that did not come to run.
pub async fn prepare(view: &View, request: ProcessRequest, cancel: &CancellationToken) -> Result<Process, Outcome> {
    view.prepare(request, cancel).await.map_err(|error| {
        if cancel.is_cancelled() { Outcome::not_run() } else { Outcome::noted(Status::Failed, error.to_string()) }
    })
}

impl Job {
    pub async fn prepare(
        view: &View,
        events: &Events,
        id: Option<CallId>,
        request: ProcessRequest,
        cancel: &CancellationToken,
    ) -> Result<Self, Outcome> {
        let is_background = request.is_background;
        let process = prepare(view, request, cancel).await?;
        if cancel.is_cancelled() {
            view.commit_process(process, CheckResults::default(), cancel).await;
            return Err(Outcome::not_run());
        }
        let started_at = SystemTime::now() - CLOCK_TICK;
        Ok(Self {
            view: view.clone(),
            events: events.clone(),
            id,
            process,
            is_background,
            started_at,
            output: Arc::default(),
        })
    }

    pub fn on_terminal(self, terminal: Terminal) -> Self {
        Self { output: Arc::new(Output::on_terminal(terminal)), ..self }
    }

    pub fn output(&self) -> &Arc<Output> {
        &self.output
    }

    pub fn view(&self) -> &View {
        &self.view
    }

    pub async fn run(
        &self,
        launch: Launch,
        timeout: Duration,
        connections: &Connections,
        cancel: &CancellationToken,
    ) -> Exited {
        let has_more = Notify::new();
        let finished = async {
            let mut started = self.view.start(&self.process, launch).await?;
            let watched = self.watch(started.watcher.take(), connections);
            let time_runs_out = connections.time_runs_out(timeout, self.is_background);
            tokio::select! {
                finished = started.finish(time_runs_out, &self.output, cancel, || has_more.notify_one()) => finished,
                never = watched => match never {},
                never = self.decide_logins(connections) => match never {},
            }
        };
        let finished = tokio::select! {
            finished = finished => finished,
            never = self.show_progress(&has_more) => match never {},
            never = self.guard(), if self.is_background => match never {},
        };
        self.output.note_exit();
        let Finished { exit, side, written, mut left_behind } = match finished {
            Ok(finished) => finished,
            Err(error) => {
                let ending = Ending::NotStarted(error.to_string());
                return Exited { ending, side: String::new(), written: None, left_behind: Vec::new() };
            }
        };
        let ending = match exit {
            Exit::Code(code) => Ending::Exited(code),
            Exit::TimedOut => Ending::TimedOut(timeout),
            Exit::Cancelled => Ending::Stopped,
        };
        // Whoever stops a command expects all of it to end.
        if ending.exit_code().is_none() {
            left_behind.clear();
        }
        Exited { ending, side, written, left_behind }
    }

    async fn watch(&self, watcher: Option<UnixStream>, connections: &Connections) -> std::convert::Infallible {
        let (Some(watch), Some(watcher)) = (self.process.watch(self.is_background), watcher) else {
            return std::future::pending().await;
        };
        connections.keep_notes_in(&self.output);
        watch.run(watcher, connections).await
    }

    async fn decide_logins(&self, connections: &Connections) -> std::convert::Infallible {
        let Some(questions) = self.process.take_login_questions() else { return std::future::pending().await };
        questions.answer(connections).await
    }

    async fn show_progress(&self, has_more: &Notify) -> std::convert::Infallible {
        let mut may_hold_back = false;
        loop {
            // The last word of a prompt is shown only once the terminal has fallen quiet.
            may_hold_back = tokio::select! {
                () = has_more.notified() => self.output.terminal().is_some(),
                () = sleep(QUIET), if may_hold_back => false,
            };
            let Some(id) = self.id.clone() else { continue };
            self.view.refresh_secrets().await;
            self.events.emit(Event::Output { id, text: self.output.excerpt(self.view.redactor()) });
        }
    }

    async fn guard(&self) -> std::convert::Infallible {
        loop {
            sleep(GUARD_EVERY).await;
            self.view.guard_controls().await;
        }
    }

    /// Of the output that the excerpt leaves out.
    async fn refusals_in_the_middle(&self) -> String {
        if !(1..=MOST_SEARCHED_BYTES).contains(&self.output.left_out()) {
            return String::new();
        }
        let output = self.output.clone();
        let redactor = self.view.redactor().clone();
        blocking(move || sandbox::refusals_in(&output.raw(&redactor))).await
    }

    /// Commits what the process changed. Only then is its output put into words, because the
    /// process may have written the very secret that it printed.
    pub async fn finish(
        self,
        exited: &Exited,
        checks: CheckResults,
        connections: &Connections,
        cancel: &CancellationToken,
    ) -> Done {
        let Exited { ending, side, left_behind, .. } = exited;
        let redactor = self.view.redactor();
        let printed = self.output.unmasked_excerpt(redactor) + side;
        let mut notes = connections.notes(&printed);
        notes.extend(self.process.blame(&printed, ending.status() == Status::Failed, connections.can_ask()));
        let output = &(printed.clone() + &self.refusals_in_the_middle().await);
        let has_failed = ending.status() != Status::Ok;
        let hints = self.view.hints(&self.process, Printed { output, has_failed, started_at: self.started_at });
        for remedy in hints.iter().filter_map(Hint::for_user) {
            self.events.notify(Notice::Remedy(remedy));
        }
        if self.view.is_draft() && CROSS_DEVICE_SIGNS.iter().any(|sign| printed.contains(sign)) {
            notes.push(CROSS_DEVICE_ADVICE.into());
        }
        if self.view.is_draft() && printed.contains(FOREIGN_OWNER_SIGN) {
            notes.push(sandbox::FOREIGN_OWNER_ADVICE.into());
        }
        let committed = self.view.commit_process(self.process, checks, cancel).await;
        self.output.end(ending.clone());
        if !left_behind.is_empty() {
            let lines = left_behind.iter().map(|line| format!("`{}`", text::clip(&redactor.mask(line), 60)));
            notes.push(format!("It left {} running, which was ended with it.", text::list_some(lines, 3)));
        }
        let outcome = Outcome {
            status: ending.status(),
            exit_code: ending.exit_code(),
            truncated: self.output.is_long(),
            kept_as: None,
            effect: ending.effect(),
            is_ongoing: false,
            images: Vec::new(),
            notes: notes.into_iter().chain(hints.iter().map(|hint| hint.for_model(connections.can_ask()))).collect(),
            output: self.output.excerpt(redactor),
        };
        Done { outcome, committed, view: self.view, id: self.id, output: self.output }
    }
}

/// A job that is over. The outcome does not yet say how it ended, what is left out or what changed.
pub struct Done {
    pub outcome: Outcome,
    committed: Committed,
    view: View,
    id: Option<CallId>,
    output: Arc<Output>,
}

impl Done {
    /// Cuts a long test log down to its failures and its end. `None` for a short one, and when it is cancelled.
    pub async fn digest(&self, has_failed: bool, cancel: &CancellationToken) -> Option<String> {
        let output = self.output.clone();
        let redactor = self.view.redactor().clone();
        let cancel = cancel.clone();
        blocking(move || {
            let raw = output.raw(&redactor);
            let log = routine::condense(&raw, usize::MAX).unwrap_or(raw);
            digest(&redactor.mask_unless(&log, &|| cancel.is_cancelled())?, has_failed)
        })
        .await
    }

    /// Leaves out dots, progress and the like. Where that makes room, the middle of a long output comes back.
    /// Returns whether it left anything out.
    pub async fn condense(&mut self) -> bool {
        let mut condensed = None;
        if (1..=MOST_SEARCHED_BYTES).contains(&self.output.left_out()) {
            let output = self.output.clone();
            let redactor = self.view.redactor().clone();
            condensed = blocking(move || {
                let whole = routine::condense(&output.raw(&redactor), MOST_EXCERPT_BYTES)?;
                Some(redactor.mask(&whole).into_owned())
            })
            .await;
        }
        let Some(condensed) = condensed.or_else(|| routine::condense(&self.outcome.output, usize::MAX)) else {
            return false;
        };
        self.outcome.output = condensed;
        self.outcome.truncated = true;
        true
    }

    pub fn changed(&self) -> Vec<PathBuf> {
        self.committed.changes.iter().map(|change| change.path.clone()).collect()
    }

    /// For a rule, which needs all of it.
    pub fn give_raw_output(&mut self) {
        self.outcome.output = self.output.raw(self.view.redactor());
        self.outcome.truncated = !self.output.is_all_kept();
    }

    /// `what_is_cut` says what the output lacks, if it lacks anything.
    pub fn into_outcome(mut self, what_is_cut: &str) -> Outcome {
        note_commit(&mut self.outcome, &self.committed);
        self.output.close(self.outcome.notes.clone());
        if let Some(id) = self.id.filter(|_| self.outcome.truncated) {
            self.view.outputs().keep(&id, self.output);
            self.outcome.notes.push(what_is_cut.into());
            self.outcome.kept_as = Some(id);
        }
        self.outcome
    }
}

pub const MIDDLE_IS_CUT: &str = "The middle of the output is left out.";

/// Tells the model what came of a commit.
pub fn note_commit(outcome: &mut Outcome, committed: &Committed) {
    if let Some(error) = &committed.unrecorded {
        outcome.notes.push(format!("What it changed could not be recorded: {error}."));
    }
    if let Some(error) = &committed.tmp_failure {
        outcome.notes.push(format!("What it wrote to /tmp could not be kept: {error}."));
    }
    if let Some(taken_back) = &committed.taken_back {
        outcome.notes.push(taken_back.to_string());
        outcome.status = Status::Denied;
    }
    let is_contested = |change: &Change| change.certainty == Certainty::Unattributed;
    let own = change::listed(&committed.changes).into_iter().filter(|each| !committed.others_logs.contains(&each.path));
    let (contested, listed): (Vec<_>, Vec<_>) = own.partition(is_contested);
    let namer = Namer::new(&committed.changes);
    if !contested.is_empty() {
        let names = namer.list(&contested, false);
        outcome.notes.push(format!("Changed by it or by another program: {names}."));
    }
    if !listed.is_empty() {
        outcome.notes.push(format!("Changed: {}.", namer.list(&listed, true)));
    }
    let lost: Vec<_> = listed.into_iter().filter(|change| !change.is_revertible()).collect();
    if !lost.is_empty() {
        outcome.notes.push(format!("Cannot be reverted: {}.", namer.list(&lost, false)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Settings;
    use crate::view::testing::Project;

    #[tokio::test]
    async fn a_cancelled_digest_gives_nothing() {
        let project = Project::new(Settings::default(), "");
        let output = Arc::<Output>::default();
        output.push("one thing\na line\n".repeat(500).as_bytes());
        let outcome = Outcome::not_run();
        let done = Done { outcome, committed: Committed::default(), view: project.view.clone(), id: None, output };
        let cancel = CancellationToken::new();
        assert!(done.digest(false, &cancel).await.unwrap().ends_with("a line\n"));
        cancel.cancel();
        assert_eq!(done.digest(false, &cancel).await, None);
    }
}
