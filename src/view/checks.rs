//! The checks that have run in a view, and what they say of its files as they are now.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::policy::checks::{Found, Kind, TestRun, Tested};
use crate::process::Written;
use crate::protocol::{CheckRun, CheckStatus, Standing};
use crate::shell;
use crate::workspace::Workspace;

/// The status of a program that was ended because its reader had had enough.
const BROKEN_PIPE: i32 = 141;

#[derive(Clone)]
pub struct CheckResult {
    pub check: Found,
    /// Its own, where that is known.
    pub exit_code: Option<i32>,
    /// When it began within its command, where that is known.
    pub started_at: Option<SystemTime>,
    /// When it ended, where that is known and a later part of its command may write.
    pub ended_at: Option<SystemTime>,
    pub tests: TestRun,
}

impl CheckResult {
    /// Whether it ran to its end, with a status that is known.
    pub fn has_ended(&self) -> bool {
        self.exit_code.is_some_and(|code| code != BROKEN_PIPE)
    }

    /// `None` where it is not known how the check went.
    pub fn has_passed(&self) -> Option<bool> {
        let has_succeeded = self.exit_code.filter(|_| self.has_ended())? == 0;
        match self.tests.tested {
            Tested::Elsewhere => None,
            Tested::WithFailures => Some(false),
            tested if has_succeeded && tested.is_inconclusive() => None,
            _ => Some(has_succeeded),
        }
    }
}

/// Those of one command.
#[derive(Clone, Default)]
pub struct CheckResults {
    pub results: Vec<CheckResult>,
    pub took: Duration,
    pub own_writes: OwnWrites,
}

/// Which of the changes that came while a command ran are its own.
#[derive(Clone, Default)]
pub enum OwnWrites {
    #[default]
    Unknown,
    These(Arc<Written>),
    /// It ran in a fork, where nobody else writes.
    All,
}

impl CheckResults {
    /// For checks that may have seen other files than the view has: a failure is still a warning.
    pub fn forget_passes(&mut self) {
        for result in &mut self.results {
            result.exit_code = result.exit_code.filter(|_| result.has_passed() == Some(false));
        }
    }
}

#[derive(Clone)]
struct Run {
    result: CheckResult,
    took: Duration,
    /// Of the files that it checked; `None` where they changed under it.
    digest: Option<u64>,
}

impl Run {
    fn check(&self) -> &Found {
        &self.result.check
    }

    fn mends(&self, failure: &Self) -> bool {
        let outranks =
            self.check().kind == Kind::Whole && failure.check().kind != Kind::Whole && failure.digest != self.digest;
        // `make test-deps` proves nothing of the tests, but it does show that it fails no more.
        let is_chore_done = self.result.exit_code == Some(0)
            && self.result.tests.counts == failure.result.tests.counts
            && self.check().command == failure.check().command
            && [self, failure].iter().all(|run| run.result.tests.tested.is_inconclusive());
        let has_passed = self.result.has_passed() == Some(true);
        let outranks = outranks && (self.bears_on(Kind::Test) || !failure.bears_on(Kind::Test));
        (has_passed || is_chore_done) && self.digest.is_some() && (outranks || self.check().covers(failure.check()))
    }

    /// As between `git stash` and `git stash pop`: it passed on files that the view may never have had.
    fn has_passed_on_other_files(&self) -> bool {
        let is_between_writers = self.check().follows_writer && self.check().precedes_writer;
        is_between_writers && self.digest.is_none() && self.result.has_passed() == Some(true)
    }

    /// In words that follow its command.
    fn why_no_evidence(&self) -> Option<&'static str> {
        if self.has_passed_on_other_files() {
            return Some("is no pass: the commands around it may have changed the files that it saw");
        }
        self.result.tests.tested.why_no_evidence()
    }

    fn bears_on(&self, claimed: Kind) -> bool {
        match claimed {
            Kind::Test => !matches!(self.result.tests.tested, Tested::NotMeantTo | Tested::Idle),
            _ => self.check().kind == claimed || self.check().kind == Kind::Whole,
        }
    }
}

#[derive(Clone, Default)]
pub struct Checks {
    runs: Vec<Run>,
    task_start: usize,
    /// Of the files as they are now, where that is known.
    digest: Option<u64>,
}

impl Checks {
    pub(super) fn start_task(&mut self) {
        self.task_start = self.runs.len();
    }

    pub(super) fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    pub(super) fn set_digest(&mut self, digest: Option<u64>) {
        self.digest = digest;
    }

    /// `digest_of` gives that of the files which a check has seen, where that is known.
    pub(super) fn add(&mut self, checked: CheckResults, mut digest_of: impl FnMut(&CheckResult) -> Option<u64>) {
        for result in checked.results {
            self.runs.push(Run { digest: digest_of(&result), result, took: checked.took });
        }
    }

    /// A fork's work has landed here. What its checks said of the files with the `old` digest holds, and a failure
    /// that it has not mended stands, whichever files that was on.
    pub(super) fn take_over(&mut self, forks: &Self, old: Option<u64>, new: Option<u64>) {
        for run in &forks.runs {
            if old.is_some() && run.digest == old {
                self.runs.push(Run { digest: new, ..run.clone() });
            } else if forks.is_failing(run) {
                self.runs.push(Run { digest: None, ..run.clone() });
            }
        }
    }

    /// A fork has ended without a change. What failed there in the end fails on these files too.
    pub(super) fn take_over_failures(&mut self, forks: &Self) {
        let failures = forks.failing().filter(|run| forks.is_current(run));
        self.runs.extend(failures.map(|run| Run { digest: None, ..run.clone() }));
    }

    /// Puts an attempt's checks in place of the task's.
    pub(super) fn replace_task(&mut self, attempts: &Self) {
        self.runs.truncate(self.task_start);
        self.runs.extend(attempts.runs.iter().cloned());
    }

    /// The files that had the one digest have come to have the other, without changing.
    pub(super) fn rename_digest(&mut self, old: u64, new: Option<u64>) {
        for run in self.runs.iter_mut().filter(|run| run.digest == Some(old)) {
            run.digest = new;
        }
    }

    /// A command line for each check that has passed or still fails, unless a later one covers it.
    pub fn lines_to_repeat(&self, workspace: &Workspace) -> Vec<String> {
        let mut repeated: Vec<&Found> = Vec::new();
        for run in self.runs.iter().rev().filter(|run| run.result.has_passed().is_some()) {
            let check = run.check();
            let is_wanted = run.result.has_passed() == Some(true) || self.is_failing(run);
            if is_wanted && !repeated.iter().any(|later| later.covers(check) || later.command == check.command) {
                repeated.push(check);
            }
        }
        let line = |check: &&Found| match workspace.name(&check.folder).to_string_lossy() {
            folder if folder.is_empty() => check.command.clone(),
            folder => format!("cd {} && {}", shell::quote(&folder), check.command),
        };
        repeated.iter().rev().map(line).collect()
    }

    fn is_current(&self, run: &Run) -> bool {
        run.digest.is_some() && run.digest == self.digest
    }

    fn status(&self, run: &Run) -> CheckStatus {
        match run.result.has_passed() {
            None => CheckStatus::Unknown,
            Some(true) if self.is_current(run) => CheckStatus::Passed,
            Some(true) if run.has_passed_on_other_files() => CheckStatus::Unknown,
            Some(true) => CheckStatus::Stale,
            Some(false) => CheckStatus::Failed,
        }
    }

    /// A failure stands until a check at least as broad has passed. One from an earlier task lapses with its files.
    fn failing(&self) -> impl Iterator<Item = &Run> {
        let stands = |(at, run): &(usize, &Run)| {
            let still_counts = *at >= self.task_start || self.is_current(run);
            let is_mended = || self.runs[at + 1..].iter().any(|later| later.mends(run));
            self.status(run) == CheckStatus::Failed && still_counts && !is_mended()
        };
        self.runs.iter().enumerate().filter(stands).map(|(_, run)| run)
    }

    fn is_failing(&self, run: &Run) -> bool {
        self.failing().any(|each| std::ptr::eq(each, run))
    }

    pub fn standing(&self) -> Standing {
        let has = |status| self.runs.iter().any(|run| self.status(run) == status);
        if self.failing().next().is_some() {
            Standing::Failing
        } else if has(CheckStatus::Passed) {
            Standing::Verified
        } else if has(CheckStatus::Stale) {
            Standing::Stale
        } else {
            Standing::Unchecked
        }
    }

    /// Why they do not back a claim of this kind.
    pub fn objection(&self, claimed: Kind) -> Option<String> {
        let bears_on = |run: &&Run| run.bears_on(claimed);
        if let Some(run) = self.failing().find(bears_on) {
            return Some(format!("`{}` failed", run.check().command));
        }
        let backs = |run: &&Run| bears_on(run) || (claimed == Kind::Build && run.check().kind == Kind::Test);
        let newest = |status| self.runs.iter().filter(backs).rfind(|run| self.status(run) == status);
        if newest(CheckStatus::Passed).is_some() {
            None
        } else if let Some(run) = newest(CheckStatus::Stale) {
            Some(format!("files changed after `{}` ran", run.check().command))
        } else if let Some(run) = newest(CheckStatus::Unknown) {
            let command = &run.check().command;
            Some(match run.why_no_evidence() {
                Some(why) => format!("`{command}` {why}"),
                None => format!("the result of `{command}` is unknown"),
            })
        } else {
            Some("no such check ran".into())
        }
    }

    pub fn of_session(&self) -> Vec<CheckRun> {
        self.listed(&self.runs)
    }

    pub fn of_task(&self) -> Vec<CheckRun> {
        self.listed(&self.runs[self.task_start..])
    }

    fn listed(&self, runs: &[Run]) -> Vec<CheckRun> {
        let failing: Vec<_> = self.failing().collect();
        let listed = |run: &Run| CheckRun {
            cleared: self.status(run) == CheckStatus::Failed && !failing.iter().any(|each| std::ptr::eq(*each, run)),
            command: run.check().command.clone(),
            status: self.status(run),
            exit_code: run.result.exit_code,
            duration_ms: run.took.as_millis() as u64,
            tests: run.result.tests.counts,
            note: run.why_no_evidence().filter(|_| self.status(run) == CheckStatus::Unknown).map(Into::into),
        };
        runs.iter().map(listed).collect()
    }
}
