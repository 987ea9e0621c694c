//! An agent's two views, the user's own files and the draft of them, and which one it works in.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::apply::Reverted;
use super::blocking;
use super::draft::{AttemptFolders, DraftFolder};
use super::drafting::{Applied, Draft, NotApplied, Review};
use super::handle::View;
use crate::change::Change;
use crate::protocol::{DraftNotice, DraftStatus, Dropped, Event, Events, Extent, Notice, Revert, Scope, TaskId};

pub struct Views {
    direct: View,
    session: PathBuf,
    /// Opened when it is first wanted. Applying or discarding only empties it.
    draft: Mutex<Option<Draft>>,
    is_drafting: AtomicBool,
    /// They are another agent's, whose draft is never applied to make way for a call.
    is_fork: bool,
    /// `Some` while other attempts than the draft can be chosen. It has those that are open.
    attempts: Mutex<Option<BTreeMap<u32, Draft>>>,
    events: Events,
    shown_status: Mutex<DraftStatus>,
    /// Where the last revert was made, and so where it is undone.
    last_reverted: Mutex<Vec<View>>,
    /// The task during which the draft was last applied.
    applied_in: Mutex<Option<TaskId>>,
}

impl Views {
    /// `session` is the session's folder, whose lock the caller holds. It blocks.
    pub fn new(direct: View, session: &Path, events: Events) -> Self {
        DraftFolder::adopt_interrupted_attempts(session);
        let attempts = AttemptFolders::in_session(session).has_unchosen().then(BTreeMap::new);
        Self { attempts: Mutex::new(attempts), ..Self::of(direct, session, events) }
    }

    fn of(direct: View, session: &Path, events: Events) -> Self {
        Self {
            direct,
            session: session.into(),
            draft: Mutex::default(),
            is_drafting: AtomicBool::new(false),
            is_fork: false,
            attempts: Mutex::default(),
            events,
            shown_status: Mutex::default(),
            last_reverted: Mutex::default(),
            applied_in: Mutex::default(),
        }
    }

    pub(super) fn for_fork(&self, draft: Draft, events: Events) -> Self {
        let views = Self::of(self.direct.clone(), &self.session, events);
        Self { draft: Mutex::new(Some(draft)), is_drafting: AtomicBool::new(true), is_fork: true, ..views }
    }

    /// For an agent that only reads `view`, which is one of these.
    pub fn for_reader(&self, view: &View, events: Events) -> Self {
        Self::of(view.for_other_agent(), &self.session, events)
    }

    pub fn is_fork(&self) -> bool {
        self.is_fork
    }

    pub(super) fn session(&self) -> &Path {
        &self.session
    }

    pub fn direct(&self) -> &View {
        &self.direct
    }

    /// The one that calls work in from now on.
    pub fn current(&self) -> View {
        self.current_draft().as_ref().map_or(&self.direct, Draft::view).clone()
    }

    pub fn current_draft(&self) -> Option<Draft> {
        self.draft().filter(|_| self.is_drafting.load(Ordering::Relaxed))
    }

    /// It may be empty, or kept aside.
    pub fn draft(&self) -> Option<Draft> {
        self.draft.lock().clone()
    }

    /// It blocks.
    pub fn pending_draft(&self) -> Option<Draft> {
        self.draft().filter(|draft| draft.status().is_pending)
    }

    /// It blocks. Only one caller at a time may open the draft.
    pub fn open_draft(&self) -> io::Result<Draft> {
        if let Some(draft) = self.draft() {
            return Ok(draft);
        }
        let folder = DraftFolder::in_session(&self.session);
        let opened = Draft::open(&self.direct, folder).inspect_err(|_| self.remove_unused_folder())?;
        Ok(self.draft.lock().insert(opened).clone())
    }

    /// It blocks.
    pub fn open_draft_if_kept(&self) -> io::Result<Option<Draft>> {
        DraftFolder::in_session(&self.session).may_hold_work().then(|| self.open_draft()).transpose()
    }

    /// The views for one attempt at a task. It blocks.
    pub fn open_attempt(&self, task: TaskId, number: u32, events: Events) -> io::Result<Self> {
        self.attempts.lock().get_or_insert_default();
        let folder = DraftFolder::at(AttemptFolders::in_session(&self.session).path(task, number));
        let draft = Draft::open_apart(&self.direct, folder)?;
        self.attempts.lock().get_or_insert_default().insert(number, draft.clone());
        Ok(self.for_fork(draft, events))
    }

    /// The one that is the draft, while there are others to choose. It blocks.
    pub fn chosen_attempt(&self) -> Option<u32> {
        let (_, number) = self.has_attempts().then(|| AttemptFolders::in_session(&self.session).chosen())??;
        Some(number)
    }

    pub fn has_attempts(&self) -> bool {
        self.attempts.lock().is_some()
    }

    /// Makes it the session's draft. It blocks.
    pub fn choose_attempt(&self, number: u32) -> io::Result<()> {
        let mut open = self.attempts.lock().clone().ok_or_else(|| io::Error::other("the other attempts are gone"))?;
        let folders = AttemptFolders::in_session(&self.session);
        let task = folders.task_with(number).ok_or_else(|| io::Error::other("there is no such attempt"))?;
        // After a restart, the chosen one is open as the session's draft, and may not be mounted again.
        if let (Some((_, chosen)), Some(draft)) = (folders.chosen().filter(|(of, _)| *of == task), self.draft()) {
            open.entry(chosen).or_insert(draft);
        }
        let draft = match open.get(&number) {
            Some(draft) => draft.clone(),
            None => Draft::open_apart(&self.direct, DraftFolder::at(folders.path(task, number)))?,
        };
        open.insert(number, draft.clone());
        *self.attempts.lock() = Some(open);
        DraftFolder::choose_attempt(&self.session, number)?;
        *self.draft.lock() = Some(draft.joining_session());
        self.last_reverted.lock().clear();
        self.events.emit(Event::ChosenAttempt(Some(number)));
        Ok(())
    }

    /// Removes the attempts that are not the draft. It blocks.
    pub fn settle_attempts(&self) {
        let open = self.attempts.lock().take();
        if let Some(open) = open {
            drop(open);
            AttemptFolders::in_session(&self.session).remove_unchosen();
            self.events.emit(Event::ChosenAttempt(None));
        }
    }

    /// The draft has to be open.
    pub fn set_drafting(&self, is_drafting: bool) {
        self.is_drafting.store(is_drafting, Ordering::Relaxed);
    }

    /// Tells the status bar, if that has changed. It blocks.
    pub fn show_status(&self) {
        let status = self.draft().as_ref().map(Draft::status).unwrap_or_default();
        if std::mem::replace(&mut *self.shown_status.lock(), status) != status {
            self.events.emit(Event::Draft(status));
        }
    }

    /// As the status bar was last told. It never waits for the disk.
    pub fn was_pending(&self) -> bool {
        self.shown_status.lock().is_pending
    }

    /// Those whose records have a say in the scope, the newest first. While a draft has changes, they are the session's.
    fn holders(&self, scope: &Scope) -> Vec<View> {
        let view = self.current();
        match scope {
            _ if self.is_fork => vec![view],
            _ if !view.is_draft() || view.version() == 0 => vec![self.direct.clone()],
            Scope::Session => vec![view],
            _ => vec![view, self.direct.clone()],
        }
    }

    /// What the scope's calls changed and is still changed. It blocks.
    pub fn changes(&self, scope: &Scope) -> Vec<Change> {
        let mut holders = self.holders(scope);
        if let [only] = &holders[..] {
            return only.changes(scope);
        }
        let mut by_path: BTreeMap<_, Change> = BTreeMap::new();
        holders.reverse();
        for mut change in holders.into_iter().flat_map(|view| view.changes(scope)) {
            if let Some(earlier) = by_path.remove(&change.path) {
                change.before = earlier.before;
            }
            by_path.insert(change.path.clone(), change);
        }
        by_path.into_values().filter(|change| !change.is_empty()).collect()
    }

    /// The scope's listed changes, each with whether it is advisable to take it back. It blocks.
    pub fn revert_plan(&self, scope: &Scope) -> Vec<(Change, bool)> {
        let mut plan = BTreeMap::new();
        for view in self.holders(scope) {
            view.catch_up_now();
            plan.extend(view.revert_plan(scope).into_iter().map(|planned| (planned.0.path.clone(), planned)));
        }
        plan.into_values().collect()
    }

    /// Without `revert`, it undoes the last one. `None` while a command runs.
    pub async fn revert(self: &Arc<Self>, revert: Option<Revert>) -> Option<Vec<Reverted>> {
        let views = self.clone();
        let shares = blocking(move || views.shares_of(revert)).await;
        let mut outcomes = Vec::new();
        for (view, revert) in shares {
            outcomes.push(view.revert(revert).await?);
        }
        Some(outcomes)
    }

    /// A task that began before the draft was applied has changes in both views.
    fn shares_of(&self, revert: Option<Revert>) -> Vec<(View, Option<Revert>)> {
        let mut last_reverted = self.last_reverted.lock();
        let Some(Revert { scope, extent }) = revert else {
            let shown = self.holders(&Scope::Session).remove(0);
            let mut views = std::mem::take(&mut *last_reverted);
            views.retain(|view| !view.is_draft() || shown.is_draft());
            if views.is_empty() {
                views.push(shown);
            }
            return views.into_iter().rev().map(|view| (view, None)).collect();
        };
        let holders = self.holders(&scope);
        let mut shares = Vec::new();
        for view in holders.iter().filter(|_| holders.len() > 1) {
            let changes = view.changes(&scope);
            let has = |path: &Path| changes.iter().any(|change| change.path.starts_with(path));
            let extent = match &extent {
                Extent::Paths(paths) => Extent::Paths(paths.iter().filter(|path| has(path)).cloned().collect()),
                Extent::Hunk(hunk) if !shares.is_empty() || !has(hunk.path()) => continue,
                whole => whole.clone(),
            };
            if !changes.is_empty() && !matches!(&extent, Extent::Paths(paths) if paths.is_empty()) {
                shares.push((view.clone(), Some(Revert { scope: scope.clone(), extent })));
            }
        }
        if shares.is_empty() {
            shares.push((holders[0].clone(), Some(Revert { scope, extent })));
        }
        *last_reverted = shares.iter().map(|(view, _)| view.clone()).collect();
        shares
    }

    /// Applies the draft less what was dropped, and tells the user what came of it.
    pub async fn apply(
        self: &Arc<Self>,
        task: TaskId,
        review: Option<Review>,
        dropped: Vec<Dropped>,
    ) -> Result<(), NotApplied> {
        let applied = self.try_to_apply(task, review, dropped).await;
        let notices = applied.as_ref().map_or_else(|error| vec![error.notice()], Applied::notices);
        for notice in notices {
            self.events.notify(notice);
        }
        applied?;
        *self.applied_in.lock() = Some(task);
        let views = self.clone();
        blocking(move || views.settle_attempts()).await;
        Ok(())
    }

    async fn try_to_apply(
        &self,
        task: TaskId,
        review: Option<Review>,
        dropped: Vec<Dropped>,
    ) -> Result<Applied, NotApplied> {
        let draft = self.draft().ok_or_else(|| NotApplied::Failed("there is none".into()))?;
        let (draft, review) = blocking(move || {
            review.iter().try_for_each(|review| draft.drop_parts(review, &dropped))?;
            // Before anything is stopped for nothing.
            let conflicts = draft.conflicts();
            if conflicts.is_empty() { Ok((draft, review)) } else { Err(NotApplied::Conflict(conflicts)) }
        })
        .await?;
        self.stop_background_in(&draft).await;
        blocking(move || draft.apply(task, review.as_ref(), None)).await
    }

    pub fn was_applied_in(&self, task: TaskId) -> bool {
        *self.applied_in.lock() == Some(task)
    }

    /// Tells the user what came of it, and returns whether it is gone.
    pub async fn discard(&self) -> bool {
        let Some(draft) = self.draft() else { return true };
        self.stop_background_in(&draft).await;
        let discarded = blocking(move || draft.discard()).await;
        self.events
            .notify(discarded.as_ref().map_or_else(NotApplied::notice, |()| Notice::Draft(DraftNotice::Discarded)));
        discarded.is_ok()
    }

    /// They hold files of the draft open, and would go on writing while it is applied.
    async fn stop_background_in(&self, draft: &Draft) {
        let count = draft.view().background_count();
        if count > 0 {
            draft.view().stop_own_background().await;
            self.events.notify(Notice::Draft(DraftNotice::StoppedBackground(count)));
        }
    }

    /// For when the session closes, and nothing runs. It blocks.
    pub fn close(&self) {
        // An empty attempt stays beside the others, so that each keeps its number.
        if let Some(draft) = self.draft().filter(|_| !self.has_attempts()) {
            draft.remove_unless_pending();
            self.remove_unused_folder();
        }
    }

    /// A session that never had a task leaves nothing behind.
    fn remove_unused_folder(&self) {
        let folder = DraftFolder::in_session(&self.session);
        if !folder.may_hold_work() {
            folder.remove();
            let _ = std::fs::remove_dir(&self.session);
        }
    }
}
