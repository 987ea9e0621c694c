//! The one place where changes enter a view, and so the one place for each safeguard.
//!
//! Everything here blocks. Where several locks are held, the order is: observer, draft, record, checks.
//! The observer's lock is held for each whole step, and that of a draft before its parent's.

mod standing;
mod writing;

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, MutexGuard};
use tokio_util::sync::CancellationToken;

use super::apply::restore::{Resolve, restore};
use super::apply::{Reverted, choose, revert};
use super::checks::{Checks, OwnWrites};
use super::creations::Creations;
use super::draft::DraftTracker;
use super::files::Tree;
use super::fork_diff::{ForkDiff, ForkPoint};
use super::guard::{self, Authorship};
use super::secrets::Secrets;
use super::store::{Cause, Record, Step, Undoable};
use super::track::{Observed, Observer, Uncovered, Writer, WriterId};
use super::work::{CommitError, Committed, Work};
use crate::change::{Change, ContentId, Node};
use crate::policy::Assessment;
use crate::protocol::{Activity, Event, Events, Extent, Notice, Scope, Standing, TakenBack};
use crate::sandbox::Contained;

/// How a view learns what its processes write.
pub enum Base {
    /// The user's own files, which have to be watched.
    Direct,
    /// An overlay catches every write, so nothing is scanned.
    Fork { parent: Arc<Contents>, point: ForkPoint },
    /// An overlay that lasts. Its upper folders are looked at after each command.
    Draft { parent: Arc<Contents>, tracker: Box<Mutex<DraftTracker>> },
}

/// A view's files, and all that is known about them.
pub struct Contents {
    tree: Tree,
    base: Base,
    secrets: Secrets,
    events: Events,
    observer: Mutex<Observer>,
    record: Mutex<Record>,
    /// The record's version when it was opened.
    opened_at: usize,
    evidence: Mutex<Evidence>,
    /// It is another agent's draft, whose checks say nothing of the session's files.
    is_apart: AtomicBool,
}

#[derive(Default)]
struct Evidence {
    checks: Checks,
    record_version: usize,
    /// What the status bar shows.
    standing: Standing,
    /// What each path that Belay itself has written was at first, and is now.
    written: BTreeMap<PathBuf, (Node<ContentId>, Node<ContentId>)>,
    /// In a fork, any of these may have changed anything.
    unwatched: Vec<Writer>,
    /// What background commands changed and were not allowed to.
    taken_back: Vec<TakenBack>,
    /// The newest of those changes, to know one that is merely made again.
    last_forbidden: Vec<(PathBuf, Node<ContentId>)>,
    /// What earlier checks are taken to have made.
    check_outputs: HashSet<PathBuf>,
}

impl Contents {
    pub fn new(tree: Tree, base: Base, secrets: Secrets, observer: Observer, record: Record, events: Events) -> Self {
        let evidence = Evidence { record_version: record.version(), ..Evidence::default() };
        Self {
            tree,
            base,
            secrets,
            events,
            observer: Mutex::new(observer),
            opened_at: record.version(),
            record: Mutex::new(record),
            evidence: Mutex::new(evidence),
            is_apart: AtomicBool::new(false),
        }
    }

    pub fn set_apart(&self, is_apart: bool) {
        self.is_apart.store(is_apart, Ordering::Relaxed);
    }

    /// `cancel` only stops a first scan, which a check may need. A change is never left half made.
    pub fn commit(&self, work: Work, cancel: &CancellationToken) -> Result<Committed, CommitError> {
        let observer = &mut *self.observer.lock();
        if let Work::Process { writer: Some(writer), .. } = &work {
            match self.draft() {
                Some(mut draft) => draft.end(*writer),
                None => observer.end(*writer),
            }
        }
        // What processes have changed so far comes first, so that each change has one author.
        let observed = self.take_in(observer);
        let mut checked = None;
        // What a writer did has just been looked at. Looking again would let a later save pass as checked.
        let mut digest = None;
        let committed = match work {
            Work::Background => Ok(observed),
            Work::Process { checks, digest_before, .. } if self.is_draft() => {
                self.add_draft_checks(checks, &observed, digest_before);
                Ok(observed)
            }
            Work::Process { writer: Some(_), checks, .. } => {
                checked = Some(checks);
                digest = Some(self.with_own_writes(observer, observer.digest()));
                Ok(observed)
            }
            Work::Process { writer: None, checks, digest_before } => {
                checked = Some(checks);
                digest = digest_before;
                Ok(Committed::default())
            }
            Work::Edit { cause, edit } => {
                let is_overlay = !matches!(self.base, Base::Direct);
                self.land(observer, |record| writing::apply_edit(&self.tree, record, cause, edit, is_overlay))
            }
            Work::Fork { cause, mut diff, mut checks, folder } => {
                diff.leave_out_forbidden(self.tree.workspace());
                if diff.base_digest().is_none() || diff.base_digest() != self.digest(observer, cancel) {
                    checks.forget_passes();
                }
                checks.own_writes = OwnWrites::All;
                checked = Some(checks);
                if !self.is_draft() {
                    diff.forget_deleted_caches();
                }
                self.land(observer, |record| writing::apply_fork(&self.tree, record, cause, &diff, folder.as_ref()))
            }
            Work::Revert(wanted) => {
                let draft = self.draft().filter(|_| matches!(wanted.extent, Extent::Everything));
                let installs_kept = draft.map(|draft| draft.installs()).unwrap_or_default();
                self.take_back_wanted(observer, |record| Reverted {
                    installs_kept,
                    ..revert::revert(record, &self.tree, &wanted)
                })
            }
            Work::Drop(reversals) => self.take_back_wanted(observer, |record| {
                restore(record, &self.tree, Cause::Revert(Scope::Session), &reversals, Resolve::Firm)
            }),
            Work::UndoRevert => {
                self.land(observer, |record| Ok(revert::undo_revert(record, &self.tree, Undoable::UsersReverts).into()))
            }
        };
        if let (Ok(committed), Some(checks)) = (&committed, checked.filter(|checks| !checks.results.is_empty())) {
            let digest = digest.or_else(|| self.digest(observer, cancel));
            self.add_checks(observer, checks, committed, digest);
        }
        committed
    }

    fn take_back_wanted(
        &self,
        observer: &mut Observer,
        revert: impl FnOnce(&mut Record) -> Reverted,
    ) -> Result<Committed, CommitError> {
        let mut committed = self.land(observer, |record| Ok(revert(record).into()))?;
        if let Some(mut draft) = self.draft() {
            draft.uncover(&mut self.record.lock(), &mut committed.reverted);
        }
        Ok(committed)
    }

    /// Changes that Belay makes itself.
    fn land(
        &self,
        observer: &mut Observer,
        make: impl FnOnce(&mut Record) -> Result<Committed, CommitError>,
    ) -> Result<Committed, CommitError> {
        let mut record = self.record.lock();
        let version = record.version();
        observer.announce_own_writes();
        let committed = make(&mut record);
        // From the record, because a failure can leave some of them made.
        let made = record.changes_since(version);
        self.secrets.learn_from(&made);
        observer.note_own_writes(&made);
        if made.iter().any(|change| self.tree.workspace().why_unwritable(&change.path).is_some()) {
            observer.accept_controls();
        }
        self.resume(observer, &mut record);
        let written = &mut self.evidence.lock().written;
        for change in made {
            let first = written.remove(&change.path).map_or_else(|| change.before.ids(), |(first, _)| first);
            written.insert(change.path, (first, change.after.ids()));
        }
        committed
    }

    /// Records what processes have changed, and takes back what they were not allowed to.
    fn take_in(&self, observer: &mut Observer) -> Committed {
        let observed = self.draft().map_or_else(|| observer.look(), |mut draft| draft.look());
        self.pass_on_notices(observer);
        let Some(Observed { mut step, logs, is_doubtful, controls, uncovered_edits, rewritten }) = observed else {
            return Committed::default();
        };
        let mut changes = step.changes().to_vec();
        let unseen: Vec<_> =
            controls.into_iter().filter(|each| changes.iter().all(|seen| seen.path != each.path)).collect();
        self.secrets.learn_from(&changes);
        self.secrets.learn_from(&unseen);
        self.secrets.refresh();
        let authorship = if is_doubtful { Authorship::Doubtful } else { Authorship::Certain };
        let mut forbidden = guard::take_forbidden(self.tree.workspace(), &mut changes, authorship);
        forbidden.extend(unseen);
        let count = changes.len();
        let logged: Vec<_> = changes.extract_if(.., |change| logs.contains_key(&change.path)).collect();
        *step.changes_mut() = [&changes[..], &forbidden].concat();

        let mut record = self.record.lock();
        let cause = step.cause().clone();
        let version = record.version();
        for change in logged {
            // Should it have to wait for room, so does the next step, which says so.
            let _ = record.observe(Step::new(logs[&change.path].clone(), vec![change]));
        }
        let unrecorded = record.observe(step).err();
        // From the record, which knows what it had room for.
        let mut changes: Vec<_> = record.changes_since(version).into_iter().take(count).collect();
        let taken_back = writing::take_back(&self.tree, observer, &mut record, cause, &forbidden);
        self.resume(observer, &mut record);
        // What was taken back may have been the only copy.
        if let Some(mut draft) = self.draft().filter(|_| forbidden.iter().any(|change| !change.after.is_absent())) {
            let spared = changes.extract_if(.., |change| change.loses_uncaptured());
            draft.release(&mut record, spared.map(|change| change.path).collect());
        }
        drop(record);
        let others_logs = logs.into_keys().collect();
        let committed = Committed {
            changes,
            others_logs,
            taken_back,
            uncovered_edits,
            rewritten,
            unrecorded,
            ..Committed::default()
        };
        self.announce(&committed, &forbidden, authorship);
        committed
    }

    fn pass_on_notices(&self, observer: &mut Observer) {
        for notice in observer.take_notices() {
            self.events.notify(notice);
        }
    }

    /// A foreground command's result says all this. A background command has given its result already.
    fn announce(&self, committed: &Committed, forbidden: &[Change], authorship: Authorship) {
        let is_background = authorship == Authorship::Doubtful;
        if let Some(error) = committed.unrecorded.as_ref().filter(|_| is_background) {
            self.events.notify(Notice::BackgroundNotRecorded(error.to_string()));
        }
        let Some(taken_back) = &committed.taken_back else { return };
        if is_background {
            let mut evidence = self.shared_evidence();
            let states: Vec<_> = forbidden.iter().map(|change| (change.path.clone(), change.after.ids())).collect();
            // A command that keeps at it is not worth a note each time.
            if std::mem::replace(&mut evidence.last_forbidden, states) == evidence.last_forbidden {
                return;
            }
            evidence.taken_back.push(taken_back.clone());
        }
        self.events.notify(Notice::TakenBack(taken_back.clone()));
    }

    /// Ends every commit.
    fn resume(&self, observer: &mut Observer, record: &mut Record) {
        self.evidence.lock().record_version = record.version();
        if let Some(mut draft) = self.draft() {
            draft.resume(record);
        } else if let Err(error) = observer.resume(record) {
            self.events.notify(Notice::BackgroundNotRecorded(error.to_string()));
        }
    }

    /// Registers a process that is about to start, and protects what it could destroy for good.
    /// `None` in a fork, where there is nothing to watch.
    pub fn start(
        &self,
        mut writer: Writer,
        contained: &mut Contained,
        on_protected: impl FnOnce(&Contained),
        cancel: &CancellationToken,
    ) -> io::Result<Option<WriterId>> {
        if self.is_fork() {
            self.evidence.lock().unwatched.push(writer);
            return Ok(None);
        }
        let observer = &mut *self.observer.lock();
        self.take_in(observer);
        if writer.runs_programs() {
            self.freshen_edits();
        }
        if let Some(mut draft) = self.draft() {
            on_protected(contained);
            return draft.start(writer).map(Some);
        }
        self.cover(observer, cancel)?;
        contained.protect(observer.paths_to_protect(writer.may_write_git));
        writer.guarded = contained.guarded();
        on_protected(contained);
        writer.overwrites = writer.command.iter().flat_map(|command| observer.unheld_targets(command)).collect();
        if !writer.overwrites.is_empty() {
            let creations = Creations::of(&self.record.lock(), self.opened_at, observer.unrecorded());
            writer.overwrites.retain(|name| !creations.include_anywhere(&self.tree, name));
        }
        observer.start(writer, &mut self.record.lock()).map(Some)
    }

    /// Those of a draft, and of the draft that it lies over.
    fn freshen_edits(&self) {
        if let Some(parent) = self.parent().filter(|parent| parent.is_draft()) {
            parent.with_draft(|draft, _| draft.freshen_edits());
        }
        if let Some(mut draft) = self.draft() {
            draft.freshen_edits();
        }
    }

    /// From now on, the user works beside the background commands.
    pub fn detach(&self) {
        let observer = &mut *self.observer.lock();
        observer.detach();
        // The baseline on disk has to say so, should Belay be killed.
        self.take_in(observer);
    }

    /// Brings the baseline up to date, telling the user about the first scan.
    fn cover(&self, observer: &mut Observer, cancel: &CancellationToken) -> io::Result<()> {
        if observer.is_scanned() {
            return observer.catch_up(cancel);
        }
        self.events.emit(Event::Activity(Activity::Recording));
        let scanned = self.scan(observer, cancel);
        self.events.emit(Event::Activity(Activity::Working));
        scanned
    }

    /// Should it fail, so does the scan of the first command, which says why.
    pub fn scan_ahead(&self, cancel: &CancellationToken) {
        let observer = &mut *self.observer.lock();
        if !observer.is_scanned() && !cancel.is_cancelled() {
            let _ = self.scan(observer, cancel);
        }
    }

    fn scan(&self, observer: &mut Observer, cancel: &CancellationToken) -> io::Result<()> {
        // It replaces an earlier baseline, which may be all that holds a recovered step.
        self.record.lock().flush()?;
        let scanned = observer.catch_up(cancel);
        if observer.is_too_big() {
            self.events.notify(Notice::TooBigToCover);
        }
        scanned
    }

    /// Makes a draft show all that the user has saved.
    pub fn follow_saves(&self) {
        self.follow(&mut self.observer.lock());
    }

    fn follow(&self, observer: &mut Observer) {
        self.take_in(observer);
        if let Some(parent) = self.parent().filter(|parent| parent.is_draft()) {
            parent.follow_saves();
        }
        if let Some(mut draft) = self.draft() {
            draft.follow_saves(&mut self.record.lock());
        }
        if self.draft().is_some_and(|mut draft| draft.reconsider_output(&self.record.lock())) {
            self.follow(observer);
        }
    }

    /// Only for a draft.
    pub fn with_draft<T>(&self, work: impl FnOnce(&mut DraftTracker, &mut Record) -> T) -> T {
        let _observer = self.observer.lock();
        let mut draft = self.draft().expect("only a draft's view is asked");
        let mut record = self.record.lock();
        let done = work(&mut draft, &mut record);
        self.evidence.lock().record_version = record.version();
        done
    }

    pub fn taken_back_in_background(&self) -> Vec<TakenBack> {
        self.shared_evidence().taken_back.clone()
    }

    /// What the user should know from the start.
    pub fn take_notices(&self) -> Vec<Notice> {
        self.observer.lock().take_notices()
    }

    pub fn have_controls_changed(&self) -> bool {
        let observer = self.observer.lock();
        !observer.has_foreground() && observer.have_controls_changed()
    }

    pub fn is_too_big(&self) -> bool {
        self.observer.lock().is_too_big()
    }

    pub fn has_outgrown_cover(&self) -> bool {
        self.observer.lock().has_outgrown_cover()
    }

    /// What the scope lists only because it changed while another Belay ran a command too.
    pub fn contested(&self, scope: &Scope) -> HashSet<PathBuf> {
        let mut contested = self.observer.lock().contested().clone();
        if !contested.is_empty() {
            for change in self.record.lock().attributed_net(scope).changes() {
                contested.remove(&change.path);
            }
        }
        contested
    }

    pub fn uncovered(&self, command: &Assessment, cancel: &CancellationToken) -> Option<Uncovered> {
        if !matches!(self.base, Base::Direct) {
            return None;
        }
        let observer = &mut *self.observer.lock();
        self.cover(observer, cancel).ok()?;
        observer.uncovered(command)
    }

    /// All that this fork has written.
    pub fn diff(&self) -> io::Result<ForkDiff> {
        let Base::Fork { parent, point } = &self.base else { return Err(io::Error::other("it is not a fork")) };
        let mut diff = ForkDiff::read(point.clone(), &self.tree, &parent.tree, &parent.observer.lock())?;
        if let Some(writer) = self.evidence.lock().unwatched.last() {
            writer.mark_generated(diff.all_changes_mut());
        }
        self.secrets.learn_from(&diff.all_changes());
        self.secrets.learn_from(diff.left_out());
        Ok(diff)
    }

    pub fn changes(&self, scope: &Scope) -> Vec<Change> {
        let _observer = self.is_draft().then(|| self.observer.lock());
        match self.draft() {
            Some(mut draft) if *scope == Scope::Session => draft.changes(),
            Some(mut draft) => draft.still_changed(self.record.lock().changes(scope)),
            None => self.record.lock().changes(scope),
        }
    }

    pub fn creations(&self) -> Creations {
        let unrecorded = self.observer.lock().unrecorded();
        Creations::of(&self.record.lock(), self.opened_at, unrecorded)
    }

    pub fn revert_plan(&self, scope: &Scope) -> Vec<(Change, bool)> {
        choose::plan(&self.record.lock(), scope)
    }

    /// It never waits for the disk.
    pub fn version(&self) -> usize {
        self.evidence.lock().record_version
    }

    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    pub fn is_draft(&self) -> bool {
        matches!(self.base, Base::Draft { .. })
    }

    fn draft(&self) -> Option<MutexGuard<'_, DraftTracker>> {
        if let Base::Draft { tracker, .. } = &self.base { Some(tracker.lock()) } else { None }
    }

    /// What a draft lies over.
    fn parent(&self) -> Option<&Self> {
        if let Base::Draft { parent, .. } = &self.base { Some(parent) } else { None }
    }

    /// The session's draft is the user's files as they may come to be, so one list of checks serves both.
    fn keeper(&self) -> &Self {
        self.parent().filter(|_| !self.is_apart.load(Ordering::Relaxed)).unwrap_or(self)
    }

    fn shared_evidence(&self) -> MutexGuard<'_, Evidence> {
        self.keeper().evidence.lock()
    }

    fn is_fork(&self) -> bool {
        matches!(self.base, Base::Fork { .. })
    }
}

impl Drop for Contents {
    /// The last chance for steps that found no room, and so for the baseline to go.
    fn drop(&mut self) {
        let _ = self.observer.get_mut().resume(self.record.get_mut());
    }
}
