//! The steps by which a session has changed files, each with what was there before and after.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use super::log::{Log, StoredPath, Syncing};
use super::net::Net;
use super::quota;
use super::reserve::Reserve;
use super::step::{Cause, Entry, Step, StoredChange};
use crate::change::{Certainty, Change, Content, Node};
use crate::journal::CHANGES;
use crate::protocol::{Scope, TaskId};

/// Format 1 differs only in what it lacks: shared chunks, and some optional fields.
const FORMAT: u32 = 2;
/// Content up to this size is kept for as long as there is any room.
const SMALL: usize = 16 << 10;

/// How much of a step's content has to be kept.
#[derive(Clone, Copy, PartialEq)]
pub enum Keeping {
    /// For a change that is yet to be made: both sides, within the quota.
    BothSides,
    /// For a revert, which a full store must not stop: what is there now, whatever the quota.
    WhatIsReplaced,
    /// For what has happened already. The old comes first, and what does not fit is not captured.
    WhatFits,
}

/// What an undo may reverse.
#[derive(Clone, Copy, PartialEq)]
pub enum Undoable {
    /// For a key press, which must not plant a hook again because that was taken back a moment earlier.
    UsersReverts,
    TakeBacksToo,
}

pub struct Record {
    folder: PathBuf,
    /// The session's folder, so that what is kept outlasts a draft.
    kept_in: PathBuf,
    quota: u64,
    syncing: Syncing,
    /// Made with the first change.
    log: Option<Log>,
    /// The newest format that the file declares.
    format: Option<u32>,
    reserve: Reserve,
    steps: Vec<Step>,
    /// How many of the steps are on disk. The rest wait for room there.
    saved: usize,
    /// The untouched paths of the last saved step, while they wait too. No later step may come before them.
    unsaved_settlement: Option<Vec<PathBuf>>,
    /// All the steps, folded.
    session: Net,
    folded: usize,
}

impl Record {
    /// For a draft, which must not lose work for want of room in the store.
    pub const NO_QUOTA: u64 = u64::MAX;

    pub fn new(folder: &Path, quota: u64) -> Self {
        Self {
            folder: folder.into(),
            kept_in: folder.into(),
            quota,
            syncing: Syncing::AtOnce,
            log: None,
            format: None,
            reserve: Reserve::new(folder),
            steps: Vec::new(),
            saved: 0,
            unsaved_settlement: None,
            session: Net::default(),
            folded: 0,
        }
    }

    /// None of the user's files depends on a draft's steps, so the model need not wait while they are synced.
    pub fn of_a_draft(self, session: &Path) -> Self {
        Self { syncing: Syncing::Behind, kept_in: session.into(), ..self }
    }

    /// With the last step, if a crash kept that from being settled.
    pub(in crate::view) fn open(folder: &Path, quota: u64) -> io::Result<(Self, Option<Step>)> {
        let mut record = Self::new(folder, quota);
        record.reserve.adopt();
        let unsettled = record.load(true)?;
        Ok((record, unsettled))
    }

    /// For looking at a session that another process is writing.
    pub fn peek(folder: &Path) -> io::Result<Self> {
        let mut record = Self::new(folder, 0);
        record.load(false)?;
        Ok(record)
    }

    fn load(&mut self, to_write: bool) -> io::Result<Option<Step>> {
        let Some((log, entries)) = Log::open(&self.folder.join(CHANGES), to_write)? else { return Ok(None) };
        let mut unsettled = None;
        for entry in entries {
            match entry {
                Entry::Format(known @ ..=FORMAT) => self.format = Some(known),
                Entry::Format(newer) => {
                    let why = format!("its changes are in format {newer}; upgrade Belay to open it");
                    return Err(io::Error::other(why));
                }
                Entry::Step { cause, changes, at, may_copy_uncaptured } => {
                    let changes = changes.into_iter().map(|stored| stored.into_change(&log)).collect();
                    if let Some(earlier) = unsettled.replace(Step { cause, changes, at, may_copy_uncaptured }) {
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
        self.saved = self.steps.len();
        self.log = Some(log);
        Ok(unsettled)
    }

    /// The session's own, which no command can reach.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Whether earlier changes of the session are no longer in it.
    pub fn is_incomplete(&self) -> bool {
        quota::was_removed(&self.folder)
    }

    /// Where a file goes that a revert replaces, and that is too large to store.
    pub fn kept_folder(&self) -> PathBuf {
        self.kept_in.join(quota::KEPT)
    }

    pub fn reserve(&mut self) -> &mut Reserve {
        &mut self.reserve
    }

    /// Grows with every recorded change.
    pub fn version(&self) -> usize {
        self.steps.len()
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// All that was recorded after that version.
    pub fn changes_since(&self, version: usize) -> Vec<Change> {
        self.steps.iter().skip(version).flat_map(|step| step.changes.iter().cloned()).collect()
    }

    /// Whether every step is on disk.
    pub fn is_durable(&self) -> bool {
        self.saved == self.steps.len()
    }

    /// Takes in what has happened already. It counts even if this fails, and a later `flush` writes it.
    pub fn observe(&mut self, step: Step) -> io::Result<()> {
        if !step.changes.is_empty() {
            self.steps.push(step);
        }
        self.flush()
    }

    /// Writes the steps that are not on disk yet.
    pub fn flush(&mut self) -> io::Result<()> {
        let mut written = self.save_settlement();
        let first = self.saved;
        while written.is_ok() && !self.is_durable() {
            let mut step = self.steps[self.saved].clone();
            written = self.write(&mut step, Keeping::WhatFits);
            if written.is_ok() {
                // A step that lacks this line counts as whole.
                let _ = self.write_settled(&[]);
                self.steps[self.saved] = step;
                self.saved += 1;
            }
        }
        self.refold(first);
        written
    }

    /// Brings the session's net up to date with the steps from `first` on.
    fn refold(&mut self, first: usize) {
        if self.folded > first {
            self.session = Net::default();
            self.folded = 0;
        }
        for step in &self.steps[self.folded..] {
            for change in &step.changes {
                if step.cause == Cause::NewBase { self.session.rebase(change) } else { self.session.add(change) }
            }
        }
        self.folded = self.steps.len();
    }

    /// Makes a step durable, with its content, before it is made.
    pub fn begin(&mut self, cause: Cause, changes: &[Change], keeping: Keeping) -> io::Result<Step> {
        self.flush()?;
        let mut step = Step::new(cause, changes.to_vec());
        self.write(&mut step, keeping)?;
        Ok(step)
    }

    /// Ends a step that has begun. It counts from now on, even if this fails.
    pub fn settle(&mut self, mut step: Step, is_untouched: impl Fn(&Change) -> bool) -> io::Result<()> {
        let untouched = step.changes.extract_if(.., |change| is_untouched(change));
        self.unsaved_settlement = Some(untouched.map(|change| change.path).collect());
        self.push(step);
        self.saved = self.steps.len();
        self.save_settlement()
    }

    fn save_settlement(&mut self) -> io::Result<()> {
        let Some(untouched) = self.unsaved_settlement.take() else { return Ok(()) };
        self.write_settled(&untouched).inspect_err(|_| self.unsaved_settlement = Some(untouched))
    }

    fn write_settled(&mut self, untouched: &[PathBuf]) -> io::Result<()> {
        let untouched = untouched.iter().map(|path| StoredPath::from(path.as_path())).collect();
        self.log.as_mut().map_or(Ok(()), |log| log.append([Entry::Settled { untouched }]))
    }

    fn push(&mut self, step: Step) {
        if !step.changes.is_empty() {
            self.steps.push(step);
            self.refold(self.folded);
        }
    }

    /// Afterwards the step's content is read from the store.
    fn write(&mut self, step: &mut Step, keeping: Keeping) -> io::Result<()> {
        match self.try_write(step, keeping) {
            Err(error) if self.reserve.release_for(&error) => self.try_write(step, keeping),
            written => written,
        }
    }

    fn try_write(&mut self, step: &mut Step, keeping: Keeping) -> io::Result<()> {
        let log = match &mut self.log {
            Some(log) => log,
            None => self.log.insert(Log::create(&self.folder.join(CHANGES))?),
        };
        // Also in a store that an older release began, so that it refuses the store instead of misreading it.
        if self.format != Some(FORMAT) {
            log.append([Entry::Format(FORMAT)])?;
            self.format = Some(FORMAT);
        }
        let quota = self.quota;
        let smallest_first = |side: fn(&Change) -> &Node| {
            let mut contents: Vec<&Content> = step.changes.iter().filter_map(|change| side(change).content()).collect();
            contents.sort_by_key(|content| content.size());
            contents
        };
        let old = smallest_first(|change| &change.before);
        let new = smallest_first(|change| &change.after);
        match keeping {
            Keeping::BothSides => old.iter().chain(&new).try_for_each(|content| log.put(content, quota).map(drop))?,
            Keeping::WhatIsReplaced => {
                old.iter().chain(&new).try_for_each(|content| log.put(content, u64::MAX).map(drop))?
            }
            Keeping::WhatFits => {
                for content in old {
                    // The old is held in the baseline's share of the quota already, and only moves here.
                    match log.put(content, quota.saturating_add(quota::baseline_share(quota))) {
                        Err(error) if error.kind() != io::ErrorKind::QuotaExceeded => return Err(error),
                        _ => {}
                    }
                }
            }
        }
        // Room is left for later edits, and on a full disk for later lines.
        let limit_for_large = if self.reserve.is_released() { 0 } else { quota / 4 * 3 };
        let put_new = |log: &mut Log| {
            for content in new {
                let _ = log.put(content, if content.size() <= SMALL { quota } else { limit_for_large });
            }
        };
        let changes = step.changes.iter().map(StoredChange::of).collect();
        let Step { at, may_copy_uncaptured, .. } = *step;
        let entry = Entry::Step { cause: step.cause.clone(), changes, at, may_copy_uncaptured };
        log.append_durably(entry, self.syncing, put_new)?;
        for change in &mut step.changes {
            change.before = change.before.map(|content| log.get(content.id()));
            change.after = change.after.map(|content| log.get(content.id()));
        }
        Ok(())
    }

    /// The newest step of these that has not been undone, with its number.
    pub fn last_revert(&self, undoable: Undoable) -> Option<(usize, &Step)> {
        let mut undone = HashSet::new();
        self.steps.iter().enumerate().rev().find(|(number, step)| match step.cause {
            Cause::Undo(revert) => {
                undone.insert(revert);
                false
            }
            Cause::Revert(_) => !undone.contains(number),
            Cause::TakeBack(_) => undoable == Undoable::TakeBacksToo && !undone.contains(number),
            Cause::Call { .. } | Cause::NewBase => false,
        })
    }

    /// What the scope's calls changed and is still changed, without the user's own edits.
    pub fn changes(&self, scope: &Scope) -> Vec<Change> {
        self.net(scope).changes()
    }

    pub fn has_call(&self, id: &str) -> bool {
        self.task_of(id).is_some()
    }

    /// That of the newest call, or else the first.
    pub fn last_task(&self) -> TaskId {
        let task = |step: &Step| if let Cause::Call { task, .. } = step.cause { Some(task) } else { None };
        self.steps.iter().rev().find_map(task).unwrap_or(1)
    }

    fn task_of(&self, call: &str) -> Option<TaskId> {
        self.steps.iter().find_map(|step| match &step.cause {
            Cause::Call { task, id } if id == call => Some(*task),
            _ => None,
        })
    }

    pub(in crate::view) fn net(&self, scope: &Scope) -> Cow<'_, Net> {
        if *scope == Scope::Session { Cow::Borrowed(&self.session) } else { Cow::Owned(self.fold(scope, |_| true)) }
    }

    /// Like `net`, but it takes what nothing ties to the agent for the user's own edits.
    pub(in crate::view) fn attributed_net(&self, scope: &Scope) -> Net {
        self.fold(scope, |change| change.certainty != Certainty::Unattributed)
    }

    fn fold(&self, scope: &Scope, counts: impl Fn(&Change) -> bool) -> Net {
        let mut net = Net::default();
        let mut changed_outside = HashSet::new();
        for step in &self.steps {
            let belongs = *scope == Scope::Session || self.belongs(&step.cause, scope);
            for change in step.changes.iter().filter(|change| counts(change)) {
                match step.cause {
                    Cause::NewBase if changed_outside.contains(&change.path) => {}
                    Cause::NewBase => net.rebase(change),
                    _ if belongs => net.add(change),
                    Cause::Call { .. } => _ = changed_outside.insert(&change.path),
                    _ => net.follow_outside_revert(change, matches!(step.cause, Cause::Undo(_))),
                }
            }
        }
        net
    }

    fn belongs(&self, cause: &Cause, scope: &Scope) -> bool {
        let holds = |task: TaskId| {
            matches!(scope, Scope::Task(own) if task == *own) || matches!(scope, Scope::Since(first) if task >= *first)
        };
        match cause {
            Cause::Call { task, id } => holds(*task) || matches!(scope, Scope::Call(own) if own == id),
            Cause::TakeBack(id) => self.belongs(&Cause::Revert(Scope::Call(id.clone())), scope),
            Cause::Revert(made_in) if made_in == scope => true,
            Cause::Revert(Scope::Call(id)) => self.task_of(id).is_some_and(holds),
            Cause::Revert(Scope::Task(task)) => holds(*task),
            Cause::Revert(Scope::Since(task)) => matches!(scope, Scope::Since(_)) && holds(*task),
            Cause::Revert(Scope::Session) | Cause::NewBase => false,
            Cause::Undo(step) => self.steps.get(*step).is_some_and(|revert| self.belongs(&revert.cause, scope)),
        }
    }
}
