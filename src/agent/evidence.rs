//! The report, written from what really ran.

use std::path::Path;
use std::time::Duration;

use tokio::task::block_in_place;

use super::command::Ran;
use super::harness::Harness;
use super::{Agent, claims, prose, recording};
use crate::change::{self, Change};
use crate::policy::checks::{Found, Kind};
use crate::policy::programs::is_in;
use crate::protocol::{CallView, Changed, CheckRun, CheckStatus, Event, Report, Scope, Standing, Status};
use crate::text::{self, encoding};
use crate::workspace::ignored;

const SOURCE_ENDINGS: &str = "rs py js jsx ts tsx mjs go java kt c h cc cpp hpp cs rb php swift sh ex hs scala zig";

struct Run {
    check: Found,
    exit_code: Option<i32>,
    took: Duration,
    /// Of the files that it checked; `None` where they changed under it.
    digest: Option<u64>,
}

/// Every check of this session, in order.
#[derive(Default)]
pub struct Checks {
    runs: Vec<Run>,
    task_start: usize,
    shown: Standing,
}

impl Run {
    fn status(&self, now: u64) -> CheckStatus {
        match self.exit_code {
            // 141: it was ended because its reader had had enough.
            None | Some(141) => CheckStatus::Unknown,
            Some(0) if self.digest == Some(now) => CheckStatus::Passed,
            Some(0) => CheckStatus::Stale,
            Some(_) => CheckStatus::Failed,
        }
    }

    fn covers(&self, earlier: &Self) -> bool {
        self.check.covers(&earlier.check)
            || (self.check.kind == Kind::Whole && earlier.check.kind != Kind::Whole && earlier.digest != self.digest)
    }
}

impl Checks {
    pub fn start_task(&mut self) {
        self.task_start = self.runs.len();
    }

    /// A failure stands until a check at least as broad has passed. One from an earlier task lapses with its files.
    fn failing(&self, now: u64) -> impl Iterator<Item = &Run> {
        let stands = move |(at, run): &(usize, &Run)| {
            let is_mended = self.runs[at + 1..]
                .iter()
                .any(|later| later.exit_code == Some(0) && later.digest.is_some() && later.covers(run));
            run.status(now) == CheckStatus::Failed && !is_mended && (*at >= self.task_start || run.digest == Some(now))
        };
        self.runs.iter().enumerate().filter(stands).map(|(_, run)| run)
    }

    fn standing(&self, now: u64) -> Standing {
        let has = |status| self.runs.iter().any(|run| run.status(now) == status);
        match () {
            () if self.failing(now).next().is_some() => Standing::Failing,
            () if has(CheckStatus::Passed) => Standing::Verified,
            () if has(CheckStatus::Stale) => Standing::Stale,
            () => Standing::Unchecked,
        }
    }

    /// Why the record does not back a claim of this kind.
    fn objection(&self, claimed: Kind, now: u64) -> Option<String> {
        let bears_on = |run: &&Run| run.check.kind == claimed || run.check.kind == Kind::Whole;
        let backs = |run: &&Run| bears_on(run) || (claimed == Kind::Build && run.check.kind == Kind::Test);
        let newest = |status| {
            self.runs.iter().filter(backs).rfind(|run| run.status(now) == status).map(|run| &run.check.command)
        };
        Some(match (self.failing(now).find(bears_on), newest(CheckStatus::Stale), newest(CheckStatus::Unknown)) {
            (Some(run), ..) => format!("`{}` failed", run.check.command),
            _ if newest(CheckStatus::Passed).is_some() => return None,
            (_, Some(command), _) => format!("files changed after `{command}` ran"),
            (_, _, Some(command)) => format!("the result of `{command}` is unknown"),
            _ => "no such check ran".into(),
        })
    }

    pub fn has_any(&self) -> bool {
        !self.runs.is_empty()
    }
}

/// `changes` are those of the command that held the checks.
pub fn note_checks(harness: &Harness, ran: &Ran, changes: &[Change]) {
    if ran.checks.is_empty() {
        return;
    }
    let now = block_in_place(|| recording::digest(harness));
    let may_have_changed = !changes.is_empty() || harness.tracker.lock().is_too_big();
    let is_source = |change: &Change| {
        change.path.extension().is_some_and(|ending| is_in(SOURCE_ENDINGS, &ending.to_string_lossy()))
    };
    // What a check rebuilds, logs or locks is no edit.
    let is_text = |change: &Change| {
        change.after.content().is_none_or(|content| content.bytes().is_ok_and(|bytes| !encoding::is_binary(&bytes)))
    };
    let may_be_saved = |change: &Change| {
        change.uncertain
            && !ignored::has_output_ending(&change.path)
            && !change.name().contains("lock")
            && is_text(change)
    };
    let has_edit = changes.iter().any(|change| {
        change.status() != change::Status::Added
            && !change.is_folder_only()
            && (is_source(change) || may_be_saved(change))
    });
    let run = |(check, exit_code): &(Found, Option<i32>)| {
        // With a writer on both sides, as around `git stash`, it may have seen other files although none has changed.
        let is_followed = check.precedes_writer && (check.follows_writer || may_have_changed);
        let is_undercut = is_followed
            || (has_edit && !check.follows_writer && check.kind != Kind::Whole)
            || ran.outcome.status == Status::Denied;
        Run { check: check.clone(), exit_code: *exit_code, took: ran.took, digest: (!is_undercut).then_some(now) }
    };
    harness.checks.lock().runs.extend(ran.checks.iter().map(run));
}

/// Tells the status bar when the standing has changed, and returns the digest of the files.
pub fn show_standing(harness: &Harness) -> u64 {
    if !harness.checks.lock().has_any() {
        return 0;
    }
    let now = block_in_place(|| recording::digest(harness));
    let mut checks = harness.checks.lock();
    let standing = checks.standing(now);
    if std::mem::replace(&mut checks.shown, standing) != standing {
        harness.emit(Event::Standing(standing));
    }
    now
}

fn is_test_file(path: &Path) -> bool {
    let name = path.to_string_lossy();
    let in_camel_case = path
        .file_stem()
        .and_then(|stem| stem.to_str())
        .is_some_and(|stem| stem.ends_with("Test") || stem.ends_with("Tests"));
    in_camel_case || name.split(['/', '_', '.', '-']).any(|word| is_in("test tests spec specs conftest", word))
}

/// What one task has to add to the checks.
#[derive(Default)]
pub struct Evidence {
    undone: Vec<String>,
    pub check_failed: bool,
}

impl Evidence {
    pub fn note_call(&mut self, view: &CallView, harness: &Harness) {
        if let Some(status @ (Status::Denied | Status::Cancelled | Status::Timeout)) =
            view.outcome().map(|outcome| outcome.status)
        {
            let words = format!(
                "{} {} ({})",
                view.tool,
                text::clip(&harness.redactor().mask(&view.summary), 80),
                status.name()
            );
            if !self.undone.contains(&words) {
                self.undone.push(words);
            }
        }
    }
}

impl Agent {
    pub(super) fn report(&self, scope: &Scope, evidence: &Evidence, answer: &str) -> Report {
        let harness = &self.harness;
        drop(recording::close_window(harness));
        let (now, changes) = (show_standing(harness), change::listed(&harness.record.lock().changes(scope)));
        let is_too_big = harness.tracker.lock().is_too_big();
        let checks = harness.checks.lock();
        let objection = |kind| {
            let claim = match kind {
                Kind::Build => "it builds",
                Kind::Lint => "the lints pass",
                _ => "the tests pass",
            };
            checks
                .objection(kind, now)
                .map(|why| format!("The answer says that {claim}, but {}.", harness.redactor().mask(&why)))
        };
        let mut warnings: Vec<_> = claims::claims(answer).into_iter().filter_map(objection).collect();
        if self.budget.meter().calls.used == 0 && prose::holds_a_call(answer, &self.offered) {
            warnings.push(
                "The answer holds a call written as text, and no call ran. `belay help troubleshooting` has the cure."
                    .into(),
            );
        }
        let mut point_out = |what: &str, is_meant: &dyn Fn(&Change) -> bool| {
            let names = text::list_some(changes.iter().filter(|change| is_meant(change)).map(Change::name), 12);
            warnings.extend((!names.is_empty()).then(|| format!("{what}: {names}")));
        };
        point_out("Test files were changed", &|change| {
            change.status() == change::Status::Modified && is_test_file(&change.path)
        });
        point_out("Test files were deleted", &|change| {
            change.status() == change::Status::Deleted && is_test_file(&change.path)
        });
        point_out("Cannot be reverted", &|change| !change.is_revertible());
        warnings.extend(
            is_too_big.then(|| "The folder is too big to cover, so what commands changed is not listed.".into()),
        );
        let listed = |run: &Run| CheckRun {
            command: harness.redactor().mask(&run.check.command).into(),
            status: run.status(now),
            exit_code: run.exit_code,
            duration_ms: run.took.as_millis() as u64,
        };
        Report {
            changed: changes.iter().map(|change| Changed { path: change.name(), status: change.status() }).collect(),
            checks: checks.runs[if *scope == Scope::Session { 0 } else { checks.task_start }..]
                .iter()
                .map(listed)
                .collect(),
            verified: checks.standing(now) == Standing::Verified,
            check_failed: evidence.check_failed,
            warnings,
            undone: evidence.undone.clone(),
            used: self.budget.meter(),
        }
    }
}
