//! Records what processes change, and takes back what they were not allowed to.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::harness::Harness;
use crate::change::{self, Change, Node};
use crate::checkpoint::Cause;
use crate::policy::{Assessment, Step};
use crate::protocol::{Activity, Check, Event, Mark, Outcome, Scope, Status, Tone};
use crate::sandbox::{self, Grants};
use crate::shell::Part;
use crate::text;
use crate::workspace::repository::Repository;
use crate::workspace::{Workspace, disk, ignored};

/// A command that ran this long left a person time to save a file of their own.
const TIME_TO_SAVE: Duration = Duration::from_millis(700);

/// While a background command runs and nothing else writes, every change may be its doing.
#[derive(Default)]
pub struct Window {
    /// The background commands that may write.
    pub writers: Vec<Cause>,
    open_for: Option<Cause>,
    closers: usize,
}

/// Keeps the window closed while it lives.
pub struct Closed<'a>(&'a Harness);

pub fn close_window(harness: &Harness) -> Closed<'_> {
    let mut window = harness.window.lock();
    window.closers += 1;
    if let Some(cause) = window.open_for.take()
        && let Err(error) = harness.tracker.lock().finish(cause, &mut harness.record.lock(), |_| true)
    {
        harness.tell(Tone::Warning, format!("What a background command changed could not be recorded: {error}."));
    }
    Closed(harness)
}

impl Drop for Closed<'_> {
    fn drop(&mut self) {
        let mut window = self.0.window.lock();
        window.closers -= 1;
        if let Some(cause) = window.writers.last().filter(|_| window.closers == 0).cloned() {
            let mut tracker = self.0.tracker.lock();
            let begun =
                tracker.catch_up(&CancellationToken::new()).and_then(|()| tracker.begin(&cause, &self.0.record.lock()));
            window.open_for = begun.is_ok().then_some(cause);
        }
    }
}

/// Brings the baseline up to date, telling the user about the first scan.
pub fn cover_project(harness: &Harness, cancel: &CancellationToken) -> io::Result<()> {
    let _closed = close_window(harness);
    let mut tracker = harness.tracker.lock();
    if tracker.is_in_command() {
        return Ok(());
    }
    if tracker.is_scanned() {
        return tracker.catch_up(cancel);
    }
    harness.emit(Event::Activity(Activity::Recording));
    let scanned = tracker.catch_up(cancel);
    harness.emit(Event::Activity(Activity::Working));
    if tracker.is_too_big() {
        harness.tell(Tone::Warning, "This folder is too big to cover: what commands change in it is not recorded and cannot be reverted. Edits by the file tools still are.");
    }
    scanned
}

/// Equal for equal files. In a tree too big to cover, it differs after every edit and command.
pub fn digest(harness: &Harness) -> u64 {
    let _ = cover_project(harness, &CancellationToken::new());
    let tracker = harness.tracker.lock();
    if tracker.is_too_big() {
        tracker.digest().wrapping_add(harness.record.lock().version() as u64)
    } else {
        tracker.digest()
    }
}

/// Warns of what a command names, but a revert could not bring back.
pub fn uncovered(harness: &Harness, command: &Assessment, cancel: &CancellationToken) -> Option<Check> {
    cover_project(harness, cancel).ok()?;
    let tracker = harness.tracker.lock();
    if tracker.is_too_big() {
        return Some(Mark::Caution.says("cannot be reverted: the folder is too big to cover"));
    }
    let names =
        command.steps.iter().filter(|step| step.risk() > crate::protocol::Risk::Read).flat_map(|step| &step.inside);
    let gaps: Vec<_> = names.filter(|name| !name.as_os_str().is_empty()).flat_map(|name| tracker.gaps(name)).collect();
    let names = text::list_some(gaps.iter().map(|gap| gap.display()), 5);
    (!gaps.is_empty()).then(|| Mark::Caution.says(format!("cannot be reverted, if it changes: {names}")))
}

/// Removes and returns the changes that may not be made.
pub fn take_forbidden(workspace: &Workspace, changes: &mut Vec<Change>) -> Vec<Change> {
    // A hidden file that was moved would be in plain sight under its new name.
    if changes.iter().any(|change| workspace.is_hidden(&change.path)) {
        return std::mem::take(changes);
    }
    let is_allowed =
        |change: &Change| workspace.why_unwritable(&change.path).is_none() || change.path.ends_with(".git");
    let allowed: Vec<PathBuf> =
        changes.iter().filter(|change| is_allowed(change)).map(|change| change.path.clone()).collect();
    let holds_allowed =
        |change: &Change| change.is_folder_only() && allowed.iter().any(|path| path.starts_with(&change.path));
    changes.extract_if(.., |change| !is_allowed(change) && !holds_allowed(change)).collect()
}

/// From just before a process starts until its changes are recorded.
pub struct Recording<'a> {
    harness: &'a Harness,
    cause: Cause,
    line: &'a str,
    grants: &'a Grants,
    had_git: bool,
    sentinels: Vec<(PathBuf, Node)>,
    started: Instant,
    /// It moves something of which no copy is held, so any file that it leaves may be the only one.
    moves_unheld: bool,
    _closed: Closed<'a>,
}

impl<'a> Recording<'a> {
    pub fn begin(
        harness: &'a Harness,
        cause: Cause,
        line: &'a str,
        grants: &'a Grants,
        cancel: &CancellationToken,
    ) -> Result<Self, Outcome> {
        let begun = block_in_place(|| {
            let closed = close_window(harness);
            cover_project(harness, cancel)?;
            let mut tracker = harness.tracker.lock();
            if tracker.is_too_big() && harness.context.workspace.limits_writes() {
                return Err(io::Error::other("the folder is too big to hold a command to --writable"));
            }
            if line
                .split(|letter: char| !letter.is_alphanumeric() && letter != '.')
                .any(|word| matches!(word, ".git" | "gc" | "prune"))
            {
                tracker.stop_relying_on_git();
            }
            tracker.begin(&cause, &harness.record.lock())?;
            Ok(closed)
        });
        let closed = begun.map_err(|error| {
            Outcome::noted(Status::Failed, format!("Not run, because its changes could not be recorded: {error}."))
        })?;
        let had_git = Repository::around(&harness.config.root).is_some();
        let sentinels = super::sentinels::list(harness.sandbox.level(), &harness.config.root, grants, had_git)
            .into_iter()
            .filter_map(|path| Some((path.clone(), disk::read(&path).ok()?)))
            .collect();
        Ok(Self {
            harness,
            cause,
            line,
            grants,
            had_git,
            sentinels,
            started: Instant::now(),
            moves_unheld: false,
            _closed: closed,
        })
    }

    pub fn heed(&mut self, command: &Assessment) {
        let is_move = |step: &&Step| matches!(&step.part, Part::Command(simple) if simple.base_name() == "mv");
        let sources = command.steps.iter().filter(is_move).flat_map(|step| step.inside.iter().rev().skip(1));
        let tracker = self.harness.tracker.lock();
        self.moves_unheld = sources.into_iter().any(|name| !tracker.gaps(name).is_empty());
    }

    /// What must not change, and could not be taken back if it did: nested repositories, and what
    /// lies outside `--writable` with no copy held.
    pub fn beyond_recall(&self) -> Vec<PathBuf> {
        let (workspace, mut paths) = (&self.harness.context.workspace, Vec::new());
        for name in self
            .harness
            .tracker
            .lock()
            .uncaptured()
            .filter(|name| !workspace.is_hidden(name) && *name != Path::new(".git"))
            .take(1000)
        {
            let path = workspace.root.join(name);
            match name.ends_with(".git") {
                true if self.grants.git => paths.extend(sandbox::git_controls(path)),
                false
                    if workspace.may_hold_writable(name)
                        || ignored::has_build_name(name)
                        || ignored::is_cache(&path) => {}
                _ => paths.push(path),
            }
        }
        paths
    }

    fn tripped_sentinels(&self) -> Vec<Change> {
        let mut known: std::collections::BTreeMap<_, _> = self.sentinels.iter().cloned().collect();
        super::sentinels::list(self.harness.sandbox.level(), &self.harness.config.root, self.grants, self.had_git)
            .into_iter()
            .for_each(|path| _ = known.entry(path).or_insert(Node::Absent));
        let change = |(path, before): (PathBuf, Node)| {
            Some(Change::new(self.harness.context.workspace.name(&path), before, disk::read(&path).ok()?))
        };
        known.into_iter().filter_map(change).filter(|change| change.before != change.after).collect()
    }

    /// Returns the changes that stand, and tells the model of them.
    pub fn finish(self, outcome: &mut Outcome) -> Vec<Change> {
        let (harness, was_slow) = (self.harness, self.started.elapsed() > TIME_TO_SAVE);
        let is_uncertain = |path: &Path| {
            self.moves_unheld || (was_slow && !path.iter().any(|part| self.line.contains(&*part.to_string_lossy())))
        };
        block_in_place(|| {
            let finished = harness.tracker.lock().finish(self.cause.clone(), &mut harness.record.lock(), is_uncertain);
            let mut changes = finished.unwrap_or_else(|error| {
                outcome.notes.push(format!("What it changed could not be recorded: {error}."));
                Vec::new()
            });
            changes.iter().for_each(|change| harness.context.secrets.consider(&harness.config.root.join(&change.path)));
            let mut forbidden = take_forbidden(&harness.context.workspace, &mut changes);
            let tripped = self.tripped_sentinels();
            forbidden.extend(harness.record.lock().observe(self.cause.clone(), &tripped).unwrap_or(tripped));
            self.take_back(&forbidden, outcome);
            note_changes(outcome, &changes);
            changes
        })
    }

    fn take_back(&self, forbidden: &[Change], outcome: &mut Outcome) {
        let (Cause::Call { id, .. }, Some(first)) = (&self.cause, change::listed(forbidden).into_iter().next()) else {
            return;
        };
        let inverses: Vec<_> = forbidden.iter().map(Change::inverse).collect();
        let reverted = self.harness.record.lock().restore(Cause::Revert(Scope::Call(id.clone())), &inverses);
        let why = match self.harness.context.workspace.why_unwritable(&first.path) {
            _ if first.path.iter().any(|part| part == ".git") => "git's hooks and settings are the user's alone".into(),
            why => why.unwrap_or("it touched a hidden path".into()),
        };
        let names = text::list_some(change::listed(forbidden).iter().map(Change::name), 12);
        let done = if reverted.restored.is_empty() { "could not take back" } else { "took back" };
        let mut words = format!("The sandbox {done} the change to {names}: {why}.");
        reverted
            .refused
            .iter()
            .for_each(|(path, why)| words += &format!(" {} could not be restored: {why}.", path.display()));
        self.harness.tell(Tone::Warning, &words);
        outcome.notes.push(words);
        outcome.status = Status::Denied;
    }
}

pub fn note_changes(outcome: &mut Outcome, changes: &[Change]) {
    let listed = change::listed(changes);
    let all =
        text::list_some(listed.iter().map(|change| format!("{} {}", change.status().letter(), change.name())), 12);
    let lost = text::list_some(listed.iter().filter(|change| !change.is_revertible()).map(Change::name), 12);
    let notes = [("Changed", all), ("Cannot be reverted", lost)].into_iter().filter(|(_, names)| !names.is_empty());
    outcome.notes.extend(notes.map(|(what, names)| format!("{what}: {names}.")));
}
