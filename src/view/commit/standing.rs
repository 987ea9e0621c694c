//! Whether a view's checks still stand. A check holds for a digest of the files, and is stale under any other.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use tokio_util::sync::CancellationToken;

use super::{Base, Contents, Evidence};
use crate::protocol::{Event, Standing};
use crate::view::checks::{CheckResults, Checks};
use crate::view::files::ignored;
use crate::view::track::{Alarm, Observer};
use crate::view::undercut::Surroundings;
use crate::view::work::Committed;

impl Contents {
    /// The checks, held against the files as they are now. The status bar hears when their standing changes.
    pub fn checks(&self) -> Checks {
        if self.shared_evidence().checks.is_empty() {
            return Checks::default();
        }
        let observer = &mut *self.observer.lock();
        self.take_in(observer);
        // Without a scan no check has a digest, so there is nothing to scan for.
        let has_digests = !matches!(self.base, Base::Direct) || observer.is_scanned();
        let digest = has_digests.then(|| self.digest(observer, &CancellationToken::new())).flatten();
        let mut evidence = self.shared_evidence();
        evidence.checks.set_digest(digest);
        let standing = evidence.checks.standing();
        let is_sessions = !self.keeper().is_draft();
        if std::mem::replace(&mut evidence.standing, standing) != standing && is_sessions {
            self.events.emit(Event::Standing(standing));
        }
        evidence.checks.clone()
    }

    pub(super) fn add_checks(
        &self,
        observer: &Observer,
        checked: CheckResults,
        committed: &Committed,
        digest: Option<u64>,
    ) {
        let digest = digest.filter(|_| committed.taken_back.is_none());
        let Evidence { checks, check_outputs, .. } = &mut *self.evidence.lock();
        let own_writes = checked.own_writes.clone();
        let tracker = observer.tracker();
        let around = Surroundings { tree: &self.tree, tracker, committed, own_writes, outputs: check_outputs };
        checks.add(checked, around.digests(digest));
        let outputs = around.new_outputs();
        check_outputs.extend(outputs);
    }

    /// `saves` is the digest of the user's files from before the checks began.
    pub(super) fn add_draft_checks(&self, checked: CheckResults, committed: &Committed, saves: Option<u64>) {
        let Some(mut draft) = self.draft().filter(|_| !checked.results.is_empty()) else { return };
        let digest = saves.filter(|_| committed.taken_back.is_none()).map(|saves| saves ^ draft.digest());
        let writes = draft.writes(&self.tree, &committed.changes, &checked.own_writes);
        self.shared_evidence().checks.add(checked, |result| writes.digest_for(result, digest?));
    }

    /// The draft has been applied. With `old`, the files are now what it was when it had that digest.
    pub fn carry_checks(&self, draft: &Self, old: Option<u64>) {
        let new = old.and_then(|_| self.current_digest(&CancellationToken::new()));
        if !std::ptr::eq(draft.keeper(), self.keeper()) {
            let forks = draft.shared_evidence().checks.clone();
            self.shared_evidence().checks.take_over(&forks, old, new);
        } else if let Some(old) = old {
            self.shared_evidence().checks.rename_digest(old, new);
        }
    }

    /// For another agent's draft that has changed nothing.
    pub fn carry_failures(&self, draft: &Self) {
        let forks = draft.checks();
        self.shared_evidence().checks.take_over_failures(&forks);
    }

    /// An attempt becomes the session's draft, and its checks those of the task.
    pub fn join_session(&self) {
        let own = self.evidence.lock().checks.clone();
        self.set_apart(false);
        self.shared_evidence().checks.replace_task(&own);
    }

    pub fn start_task(&self) {
        self.shared_evidence().checks.start_task();
    }

    /// Only a check has a use for this, so it waits for the first.
    pub fn watch_dependencies(&self) {
        match self.parent() {
            Some(parent) => parent.watch_dependencies(),
            None => self.observer.lock().watch_dependencies(),
        }
    }

    /// For while no task runs. `None` where no save could change the checks' standing.
    pub fn alarm(&self) -> Option<Alarm> {
        let mut observer = self.keeper().observer.lock();
        observer.note_time_has_passed();
        let evidence = self.shared_evidence();
        // Looking at every file again and again is worth it only to withdraw a pass.
        let is_worth_it =
            |alarm: &Alarm| matches!(alarm, Alarm::WhenReadable(_)) || evidence.standing == Standing::Verified;
        (!evidence.checks.is_empty()).then(|| observer.alarm()).filter(is_worth_it)
    }

    pub fn current_digest(&self, cancel: &CancellationToken) -> Option<u64> {
        let observer = &mut *self.observer.lock();
        self.take_in(observer);
        self.digest(observer, cancel)
    }

    /// What a check that is about to start is held against, where its own command is not watched for that.
    pub fn digest_before_check(&self, may_write: bool, cancel: &CancellationToken) -> Option<u64> {
        if self.is_draft() {
            return self.saves_digest(&mut self.observer.lock(), cancel);
        }
        if may_write { None } else { self.current_digest(cancel) }
    }

    /// `None` where no check has run, so that nothing is scanned for it.
    pub fn digest_if_checked(&self) -> Option<u64> {
        let has_checks = !self.shared_evidence().checks.is_empty();
        has_checks.then(|| self.current_digest(&CancellationToken::new()))?
    }

    /// Equal for equal files. `None` where the files could not be looked at.
    pub(super) fn digest(&self, observer: &mut Observer, cancel: &CancellationToken) -> Option<u64> {
        let digest = match &self.base {
            Base::Direct => self.cover(observer, cancel).ok().map(|()| observer.digest())?,
            Base::Fork { parent, .. } => parent.current_digest(cancel)?,
            Base::Draft { tracker, .. } => return Some(self.saves_digest(observer, cancel)? ^ tracker.lock().digest()),
        };
        Some(self.with_own_writes(observer, digest))
    }

    /// The tracker does not look into build folders, but an edit there counts all the same.
    pub(super) fn with_own_writes(&self, observer: &Observer, mut digest: u64) -> u64 {
        let evidence = self.evidence.lock();
        for (name, (first, last)) in &evidence.written {
            if first != last && !observer.covers(name) && !ignored::has_output_ending(name) {
                digest ^= BuildHasherDefault::<DefaultHasher>::new().hash_one((name, last));
            }
        }
        digest.wrapping_add(evidence.unwatched.len() as u64)
    }

    /// Of the user's files under a draft, which has taken them all in by then.
    fn saves_digest(&self, observer: &mut Observer, cancel: &CancellationToken) -> Option<u64> {
        let digest = self.parent()?.current_digest(cancel);
        self.follow(observer);
        digest
    }
}
