//! The steps by which a session has changed files, each with what was there before and after.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::log::{Log, StoredPath};
use super::net::Net;
use crate::change::{Change, Content, ContentId, Node};
use crate::journal::CHANGES;
use crate::protocol::{CallId, Scope, TaskId};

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

/// Changes that were made together. One that has begun has to be settled.
pub struct Step {
    cause: Cause,
    changes: Vec<Change>,
}

impl Step {
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }
}

/// What to do about content for which the store has no room.
#[derive(Clone, Copy, PartialEq)]
pub enum Keeping {
    /// Fail.
    Everything,
    /// Record it as not captured.
    WhatFits,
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

impl StoredChange {
    fn of(change: &Change) -> Self {
        Self {
            path: change.path.as_path().into(),
            before: change.before.ids(),
            after: change.after.ids(),
            uncertain: change.uncertain,
            apart: change.apart,
        }
    }

    fn into_change(self, log: &Log) -> Change {
        Change {
            path: self.path.into(),
            before: self.before.map(|&id| log.get(id)),
            after: self.after.map(|&id| log.get(id)),
            uncertain: self.uncertain,
            apart: self.apart,
        }
    }
}

pub struct Record {
    folder: PathBuf,
    quota: u64,
    /// Made with the first change.
    log: Option<Log>,
    steps: Vec<Step>,
    session: Net,
}

impl Record {
    pub fn new(folder: &Path, quota: u64) -> Self {
        Self { folder: folder.into(), quota, log: None, steps: Vec::new(), session: Net::default() }
    }

    /// With the last step, if a crash kept that from being settled.
    pub(in crate::view) fn open(folder: &Path, quota: u64) -> io::Result<(Self, Option<Step>)> {
        let mut record = Self::new(folder, quota);
        let unsettled = record.load(Some(quota))?;
        Ok((record, unsettled))
    }

    /// For looking at a session that another process is writing.
    pub fn peek(folder: &Path) -> io::Result<Self> {
        let mut record = Self::new(folder, 0);
        record.load(None)?;
        Ok(record)
    }

    fn load(&mut self, quota: Option<u64>) -> io::Result<Option<Step>> {
        let Some((log, entries)) = Log::open(&self.folder.join(CHANGES), quota)? else { return Ok(None) };
        let mut unsettled = None;
        for entry in entries {
            match entry {
                Entry::Format(FORMAT) => {}
                Entry::Format(newer) => {
                    let why = format!("its changes are in format {newer}; upgrade Belay to open it");
                    return Err(io::Error::other(why));
                }
                Entry::Step { cause, changes } => {
                    let changes = changes.into_iter().map(|stored| stored.into_change(&log)).collect();
                    if let Some(earlier) = unsettled.replace(Step { cause, changes }) {
                        self.push(earlier);
                    }
                }
                Entry::Settled { untouched } => {
                    let Some(mut step) = unsettled.take() else { continue };
                    let untouched: HashSet<_> = untouched.into_iter().map(PathBuf::from).collect();
                    step.changes.retain(|change| !untouched.contains(&change.path));
                    self.push(step);
                }
            }
        }
        self.log = Some(log);
        Ok(unsettled)
    }

    /// The session's own, which no command can reach.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Grows with every recorded change.
    pub fn version(&self) -> usize {
        self.steps.len()
    }

    /// All that was recorded after that version.
    pub fn changes_since(&self, version: usize) -> Vec<Change> {
        self.steps[version..].iter().flat_map(|step| step.changes.iter().cloned()).collect()
    }

    /// Records what a process has done, and returns it as it could be kept.
    pub fn observe(&mut self, cause: Cause, changes: &[Change]) -> io::Result<Vec<Change>> {
        if changes.is_empty() {
            return Ok(Vec::new());
        }
        let step = self.begin(cause, changes, Keeping::WhatFits)?;
        let recorded = step.changes.clone();
        // A step that lacks this line counts as whole.
        let _ = self.settle(step, |_| false);
        Ok(recorded)
    }

    /// Makes the changes durable, with their content.
    pub fn begin(&mut self, cause: Cause, changes: &[Change], keeping: Keeping) -> io::Result<Step> {
        let log = match &mut self.log {
            Some(log) => log,
            None => {
                let mut log = Log::create(&self.folder.join(CHANGES), self.quota)?;
                log.append([Entry::Format(FORMAT)])?;
                self.log.insert(log)
            }
        };
        let mut changes = changes.to_vec();
        let mut failure = None;
        let mut keep = |content: &Content| log.put(content).map_err(|error| failure = Some(error)).ok();
        // What was there comes first: if room runs out, that is what must not be lost.
        for change in &mut changes {
            change.before = change.before.map(&mut keep);
        }
        for change in &mut changes {
            change.after = change.after.map(&mut keep);
        }
        if let (Some(error), Keeping::Everything) = (failure, keeping) {
            return Err(error);
        }
        let stored = changes.iter().map(StoredChange::of).collect();
        log.append_durably(Entry::Step { cause: cause.clone(), changes: stored })?;
        Ok(Step { cause, changes })
    }

    /// Ends a step. It counts from now on, even if this fails.
    pub fn settle(&mut self, mut step: Step, is_untouched: impl Fn(&Change) -> bool) -> io::Result<()> {
        let untouched = step.changes.extract_if(.., |change| is_untouched(change));
        let untouched = untouched.map(|change| change.path.as_path().into()).collect();
        self.push(step);
        self.log.as_mut().map_or(Ok(()), |log| log.append([Entry::Settled { untouched }]))
    }

    fn push(&mut self, step: Step) {
        for change in &step.changes {
            self.session.add(change);
        }
        if !step.changes.is_empty() {
            self.steps.push(step);
        }
    }

    /// The newest revert that has not been undone, with its number.
    pub fn last_revert(&self) -> Option<(usize, &Step)> {
        let mut undone = HashSet::new();
        self.steps.iter().enumerate().rev().find(|(number, step)| match step.cause {
            Cause::Undo(revert) => {
                undone.insert(revert);
                false
            }
            Cause::Revert(_) => !undone.contains(number),
            Cause::Call { .. } => false,
        })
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

    pub(in crate::view) fn net(&self, scope: &Scope) -> Cow<'_, Net> {
        if *scope == Scope::Session {
            return Cow::Borrowed(&self.session);
        }
        let mut net = Net::default();
        for step in &self.steps {
            for change in &step.changes {
                if self.belongs(&step.cause, scope) {
                    net.add(change);
                } else if !matches!(step.cause, Cause::Call { .. }) {
                    net.follow_outside_revert(change, matches!(step.cause, Cause::Undo(_)));
                }
            }
        }
        Cow::Owned(net)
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
