//! The record of every change. Each session has a store of its own, so two Belays share no file.

mod git;
pub mod layer;
mod log;
mod net;
#[cfg(test)]
mod properties;
pub mod quota;
mod revert;
mod scan;
mod tracker;
mod watch;
mod write;

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use log::{Log, StoredPath};
pub use revert::Reverted;
use serde::{Deserialize, Serialize};
pub use tracker::Tracker;
pub use write::with_parents;

use crate::change::{Change, Content, ContentId, Node};
use crate::journal::CHANGES;
use crate::protocol::{CallId, Scope, TaskId};
use crate::text;
use crate::workspace::{Workspace, disk};

const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Call {
        task: TaskId,
        id: CallId,
    },
    Revert(Scope),
    /// Reverses the revert that is this step.
    Undo(usize),
}

struct Step {
    cause: Cause,
    changes: Vec<Change>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    Format(u32),
    /// Written before Belay changes a file itself, and after a command has.
    Step {
        cause: Cause,
        changes: Vec<StoredChange>,
    },
    /// The step before is over; these of its paths stayed as they were.
    Settled {
        untouched: Vec<StoredPath>,
    },
}

#[derive(Serialize, Deserialize)]
struct StoredChange {
    path: StoredPath,
    before: Node<ContentId>,
    after: Node<ContentId>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    uncertain: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    apart: bool,
}

#[derive(Debug)]
pub enum ApplyError {
    /// These paths are no longer as the change expects them.
    Moved(Vec<PathBuf>),
    Store(io::Error),
    Write(PathBuf, io::Error),
}

impl std::fmt::Display for ApplyError {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Moved(paths) => {
                write!(out, "{} changed in the meantime", text::list_some(paths.iter().map(|path| path.display()), 5))
            }
            Self::Store(error) => write!(out, "the change could not be recorded first: {error}"),
            Self::Write(path, error) => write!(out, "{} could not be written: {error}", path.display()),
        }
    }
}

pub struct Record {
    workspace: Arc<Workspace>,
    folder: PathBuf,
    quota: u64,
    /// Made with the first change.
    log: Option<Log>,
    steps: Vec<Step>,
    session: net::Net,
}

impl Record {
    pub fn new(workspace: Arc<Workspace>, folder: &Path, quota: u64) -> Self {
        Self { workspace, folder: folder.into(), quota, log: None, steps: Vec::new(), session: net::Net::default() }
    }

    /// Opens a session's record and completes whatever a crash cut short. The caller holds its lock.
    pub fn open(workspace: Arc<Workspace>, folder: &Path, quota: u64) -> io::Result<Self> {
        let mut record = Self::new(workspace.clone(), folder, quota);
        if let Some(step) = record.load(Some(quota))? {
            for change in &step.changes {
                let path = workspace.root.join(&change.path);
                change.after.content().inspect(|content| disk::discard_temporary(&path, content));
                // A new folder gets its mode last.
                if !change.before.is_folder() && stands(&workspace.root, &change.path, &disk::UNFINISHED_FOLDER) {
                    let _ = write::finish_folder(&path, change);
                }
            }
            record.settle(step, true)?;
        }
        Tracker::recover(workspace, folder, &mut record)?;
        Ok(record)
    }

    /// For looking at a session that another process is writing.
    pub fn peek(workspace: Arc<Workspace>, folder: &Path) -> io::Result<Self> {
        let mut record = Self::new(workspace, folder, 0);
        record.load(None)?;
        Ok(record)
    }

    /// Returns the last step if it was never settled.
    fn load(&mut self, quota: Option<u64>) -> io::Result<Option<Step>> {
        let Some((log, entries)) = Log::open(&self.folder.join(CHANGES), quota)? else { return Ok(None) };
        let mut open = None;
        for entry in entries {
            match entry {
                Entry::Format(FORMAT) => {}
                Entry::Format(newer) => {
                    return Err(io::Error::other(format!(
                        "its changes are in format {newer}; upgrade Belay to open it"
                    )));
                }
                Entry::Step { cause, changes } => {
                    let node = |stored: &Node<ContentId>| stored.map(|&id| log.get(id));
                    let restore = |StoredChange { path, before, after, uncertain, apart }| Change {
                        path: path.into(),
                        before: node(&before),
                        after: node(&after),
                        uncertain,
                        apart,
                    };
                    let step = Step { cause, changes: changes.into_iter().map(restore).collect() };
                    open.replace(step).into_iter().for_each(|earlier| self.push(earlier, &HashSet::new()));
                }
                Entry::Settled { untouched } => {
                    let untouched = untouched.into_iter().map(PathBuf::from).collect();
                    open.take().into_iter().for_each(|step| self.push(step, &untouched));
                }
            }
        }
        self.log = Some(log);
        Ok(open)
    }

    /// Grows with every recorded change.
    pub fn version(&self) -> usize {
        self.steps.len()
    }

    /// Records the changes and then makes them: all of them, or none.
    pub fn apply(&mut self, cause: Cause, changes: &[Change]) -> Result<(), ApplyError> {
        self.apply_with(cause, changes, |root| {
            let Some((path, error)) = write::write_all(root, changes).into_iter().next() else { return Ok(()) };
            let written = changes.iter().filter(|change| stands(root, &change.path, &change.after));
            write::write_all(root, &written.map(Change::inverse).collect::<Vec<_>>());
            Err(ApplyError::Write(path, error))
        })
    }

    /// A true rename keeps hard links, times and files too large to copy; `changes` describes it.
    pub fn rename(&mut self, cause: Cause, from: &Path, to: &Path, changes: &[Change]) -> Result<(), ApplyError> {
        let parents: Vec<_> =
            changes.iter().filter(|each| to.starts_with(&each.path) && each.path != to).cloned().collect();
        self.apply_with(cause, changes, |root| {
            write::write_all(root, &parents);
            disk::rename(&root.join(from), &root.join(to)).map_err(|error| {
                write::write_all(root, &parents.iter().map(Change::inverse).collect::<Vec<_>>());
                ApplyError::Write(to.into(), error)
            })
        })
    }

    fn apply_with(
        &mut self,
        cause: Cause,
        changes: &[Change],
        make: impl FnOnce(&Path) -> Result<(), ApplyError>,
    ) -> Result<(), ApplyError> {
        let step = self.begin(cause, changes, true).map_err(ApplyError::Store)?;
        // Checked last, to leave the least time in which a save could slip through.
        let root = self.workspace.root.clone();
        let is_moved = |change: &&Change| {
            // Another call of the same reply may have made the same folder.
            let is_made = change.after.is_folder() && stands(&root, &change.path, &change.after);
            !is_made && !stands(&root, &change.path, &change.before)
        };
        let moved: Vec<_> = changes.iter().filter(is_moved).map(|change| change.path.clone()).collect();
        if !moved.is_empty() {
            let _ = self.close(step, changes.iter().map(|change| change.path.clone()).collect());
            return Err(ApplyError::Moved(moved));
        }
        let made = make(&root);
        // Should this line be lost, opening the record settles the step from the disk.
        let _ = self.settle(step, made.is_err());
        made
    }

    /// Records what a command has done. Content that cannot be kept becomes "not captured".
    pub fn observe(&mut self, cause: Cause, changes: &[Change]) -> io::Result<Vec<Change>> {
        if changes.is_empty() {
            return Ok(Vec::new());
        }
        let step = self.begin(cause, changes, false)?;
        let recorded = step.changes.clone();
        self.settle(step, false).map(|()| recorded)
    }

    fn begin(&mut self, cause: Cause, changes: &[Change], must_keep: bool) -> io::Result<Step> {
        let log = match &mut self.log {
            Some(log) => log,
            None => {
                let mut log = Log::create(&self.folder.join(CHANGES), self.quota)?;
                log.append([Entry::Format(FORMAT)])?;
                self.log.insert(log)
            }
        };
        let (mut changes, mut failure) = (changes.to_vec(), None);
        let mut keep = |content: &Content| log.put(content).map_err(|error| failure = Some(error)).ok();
        // What was there comes first: if room runs out, that is what must not be lost.
        changes.iter_mut().for_each(|change| change.before = change.before.map(&mut keep));
        changes.iter_mut().for_each(|change| change.after = change.after.map(&mut keep));
        failure.filter(|_| must_keep).map_or(Ok(()), Err)?;
        let store = |change: &Change| StoredChange {
            path: change.path.as_path().into(),
            before: change.before.ids(),
            after: change.after.ids(),
            uncertain: change.uncertain,
            apart: change.apart,
        };
        log.append([Entry::Step { cause: cause.clone(), changes: changes.iter().map(store).collect() }])?;
        log.sync()?;
        Ok(Step { cause, changes })
    }

    /// `in_doubt`: some of it may not have been written, so the disk decides.
    fn settle(&mut self, step: Step, in_doubt: bool) -> io::Result<()> {
        let is_untouched = |change: &&Change| in_doubt && stands(&self.workspace.root, &change.path, &change.before);
        let untouched = step.changes.iter().filter(is_untouched).map(|change| change.path.clone()).collect();
        self.close(step, untouched)
    }

    fn close(&mut self, step: Step, untouched: HashSet<PathBuf>) -> io::Result<()> {
        self.push(step, &untouched);
        let entry = Entry::Settled { untouched: untouched.iter().map(|path| path.as_path().into()).collect() };
        self.log.as_mut().map_or(Ok(()), |log| log.append([entry]))
    }

    fn push(&mut self, mut step: Step, untouched: &HashSet<PathBuf>) {
        step.changes.retain(|change| !untouched.contains(&change.path));
        if !step.changes.is_empty() {
            step.changes.iter().for_each(|change| self.session.add(change));
            self.steps.push(step);
        }
    }

    /// What the scope's calls changed and is still changed, without the user's own edits.
    pub fn changes(&self, scope: &Scope) -> Vec<Change> {
        self.net(scope).changes()
    }

    pub fn has_call(&self, id: &str) -> bool {
        self.task_of(id).is_some()
    }

    fn task_of(&self, call: &str) -> Option<TaskId> {
        self.steps.iter().find_map(|step| match &step.cause {
            Cause::Call { task, id } if id == call => Some(*task),
            _ => None,
        })
    }

    fn net(&self, scope: &Scope) -> std::borrow::Cow<'_, net::Net> {
        if *scope == Scope::Session {
            return std::borrow::Cow::Borrowed(&self.session);
        }
        let mut net = net::Net::default();
        for step in &self.steps {
            for change in &step.changes {
                if self.belongs(&step.cause, scope) {
                    net.add(change);
                } else if !matches!(step.cause, Cause::Call { .. }) {
                    net.follow_outside_revert(change, matches!(step.cause, Cause::Undo(_)));
                }
            }
        }
        std::borrow::Cow::Owned(net)
    }

    fn belongs(&self, cause: &Cause, scope: &Scope) -> bool {
        let holds = |task: TaskId| {
            matches!(scope, Scope::Task(own) if task == *own) || matches!(scope, Scope::Since(first) if task >= *first)
        };
        match cause {
            Cause::Call { task, id } => holds(*task) || matches!(scope, Scope::Call(own) if own == id),
            Cause::Revert(made_in) if made_in == scope => true,
            Cause::Revert(Scope::Call(id)) => self.task_of(id).is_some_and(holds),
            Cause::Revert(Scope::Task(task)) => holds(*task),
            Cause::Revert(Scope::Since(task)) => matches!(scope, Scope::Since(_)) && holds(*task),
            Cause::Revert(Scope::Session) => false,
            Cause::Undo(step) => self.steps.get(*step).is_some_and(|revert| self.belongs(&revert.cause, scope)),
        }
    }
}

pub fn stands(root: &Path, path: &Path, node: &Node) -> bool {
    disk::read(&root.join(path)).is_ok_and(|found| found == *node)
}
