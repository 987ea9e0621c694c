//! The report, written from what really ran.

use std::collections::HashSet;
use std::sync::Arc;

use super::{assertions, claims};
use crate::change::{self, Change};
use crate::pipeline::Finished;
use crate::policy::{self, checks::Kind};
use crate::protocol::{
    CallView, Changed, Diff, DraftState, Event, Events, Meter, Report, Scope, Standing, Status, TaskId,
};
use crate::redact::Redactor;
use crate::text;
use crate::view::{Checks, Draft, View, Views, blocking};

/// What a task has to add to what its view knows.
#[derive(Default)]
pub struct Evidence {
    /// Calls that were denied or cut short.
    undone: Vec<Undone>,
    pub check_failed: bool,
    pub warnings: Vec<String>,
    /// A delegate's, after its last call. What others change while it writes its answer is not held against that.
    checks: Option<KeptChecks>,
}

struct KeptChecks {
    checks: Checks,
    /// Of the view then. A later one means that the delegate's own background command has changed something.
    version: usize,
}

struct Undone {
    words: String,
    /// A later call with the same aim has done it after all.
    aim: Option<String>,
}

fn aim_of(call: &CallView) -> Option<String> {
    let arguments = &call.validated.as_ref()?.arguments;
    let line = arguments["command"].as_str().filter(|_| call.tool == "run_command");
    Some(format!("{} {}", call.tool, line.map_or_else(|| arguments.to_string(), policy::gist)))
}

impl Evidence {
    pub async fn keep_checks(&mut self, view: View) {
        self.checks = Some(blocking(move || KeptChecks { checks: view.checks(), version: view.version() }).await);
    }

    pub fn note_call(&mut self, Finished { call, outcome, .. }: &Finished, redactor: &Redactor) {
        if outcome.status == Status::Ok && !self.undone.is_empty() {
            let aim = aim_of(call);
            self.undone.retain(|undone| undone.aim.is_none() || undone.aim != aim);
        }
        if !matches!(outcome.status, Status::Denied | Status::Cancelled | Status::Timeout) {
            return;
        }
        let summary = text::one_line(&redactor.mask(&call.summary), 80);
        let words = format!("{} {summary} ({})", call.tool, outcome.status.name());
        self.undone.push(Undone { words, aim: aim_of(call) });
    }
}

/// Sends the diff pane its changes, and the status bar the checks' standing.
pub async fn show_changes(views: &Arc<Views>, scope: Scope, events: &Events) {
    if !events.shows_progress() {
        return;
    }
    let views = views.clone();
    let events = events.clone();
    blocking(move || {
        // First, because it takes in what background commands have done.
        views.current().checks();
        views.show_status();
        let mut diffs = Diff::listed(&views.changes(&scope), events.redactor());
        // As in the report, which names them apart.
        let contested = views.current().contested(&scope);
        diffs.retain(|diff| !contested.contains(diff.path()));
        events.emit(Event::Changes(scope, diffs));
    })
    .await;
}

/// It blocks. `answer` is the model's, if it gave one.
pub fn write(views: &Views, task: TaskId, evidence: Evidence, answer: &str, used: Meter) -> Report {
    let view = views.current();
    view.catch_up_now();
    let kept = evidence.checks.filter(|kept| kept.version == view.version());
    let checks = kept.map_or_else(|| view.checks(), |kept| kept.checks);
    let scope = Scope::Task(task);
    let contested = view.contested(&scope);
    let (contested, changes): (Vec<_>, Vec<_>) =
        change::listed(&views.changes(&scope)).into_iter().partition(|change| contested.contains(&change.path));
    let mut warnings = unbacked_claims(answer, &checks);
    warnings.extend(evidence.warnings);
    // One key applies the whole draft, also what earlier tasks did in it.
    let drafted = view.is_draft().then(|| change::listed(&view.changes(&Scope::Session))).filter(|all| !all.is_empty());
    warnings.extend(warnings_about(drafted.as_ref().unwrap_or(&changes)));
    if view.is_too_big() {
        warnings.push("The folder is too big to cover, so what commands changed is not listed.".into());
    } else if view.has_outgrown_cover() {
        warnings.push("The folder has grown too big to cover whole, so some new files are not listed.".into());
    }
    if !contested.is_empty() {
        let names = text::list_some(contested.iter().map(Change::name), 12);
        warnings.push(format!("Changed while another Belay ran a command too, so perhaps by that one: {names}"));
    }
    let pending = views.pending_draft();
    let conflicts = pending.as_ref().map(|draft| draft.conflicts()).unwrap_or_default();
    if !conflicts.is_empty() && !views.is_fork() {
        let names = text::list_some(conflicts.iter().map(|name| name.display()), 12);
        warnings.push(format!("The draft conflicts with your own changes to {names}"));
    }
    let mut verified = checks.standing() == Standing::Verified;
    let to_apply = pending.as_ref().filter(|_| verified && view.is_draft());
    let not_applicable = to_apply.map(Draft::not_applicable).unwrap_or_default();
    if !not_applicable.is_empty() {
        verified = false;
        let names = text::list_some(not_applicable, 12);
        warnings.push(format!("The checks passed with changes that applying the draft would leave out: {names}"));
    }
    let draft = match pending.filter(|_| view.is_draft()) {
        Some(_) => Some(DraftState::Pending),
        None => views.was_applied_in(task).then_some(DraftState::Applied),
    };
    Report {
        changed: changes.iter().map(|change| Changed { path: change.name(), status: change.status() }).collect(),
        checks: checks.of_task(),
        verified,
        check_failed: evidence.check_failed,
        warnings,
        undone: words_of(evidence.undone),
        used,
        draft,
        attempts: Vec::new(),
    }
}

/// A reader shares its view, whose changes and checks are not its doing.
pub fn of_reader(evidence: Evidence, used: Meter) -> Report {
    Report { warnings: evidence.warnings, undone: words_of(evidence.undone), used, ..Report::default() }
}

fn words_of(undone: Vec<Undone>) -> Vec<String> {
    let mut seen = HashSet::new();
    undone.into_iter().map(|each| each.words).filter(|words| seen.insert(words.clone())).collect()
}

fn unbacked_claims(answer: &str, checks: &Checks) -> Vec<String> {
    let objection = |kind| {
        let claim = match kind {
            Kind::Build => "it builds",
            Kind::Lint => "the lints pass",
            _ => "the tests pass",
        };
        checks.objection(kind).map(|why| format!("The answer says that {claim}, but {why}."))
    };
    claims::claims(answer).into_iter().filter_map(objection).collect()
}

fn warnings_about(changes: &[Change]) -> Vec<String> {
    let (deleted, changed) =
        assertions::weakened(changes).into_iter().partition(|change| change.status() == change::Status::Deleted);
    let lost = changes.iter().filter(|change| !change.is_revertible()).collect();
    let lists: [(&str, Vec<&Change>); 3] = [
        ("Assertions were changed, removed or skipped", changed),
        ("Test files were deleted", deleted),
        ("Cannot be reverted", lost),
    ];
    let mut warnings = Vec::new();
    for (what, files) in lists {
        if !files.is_empty() {
            warnings.push(format!("{what}: {}", text::list_some(files.into_iter().map(Change::name), 12)));
        }
    }
    warnings
}
