//! What can be done with a draft as a whole. Everything here blocks.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use super::apply::Reverted;
use super::build_times;
use super::draft::{DraftFolder, DraftTracker, Offer, Staged, reversals};
use super::files::ignored;
use super::fork_diff::ForkDiff;
use super::handle::View;
use super::store::{Cause, Record, Undoable};
use super::work::{CommitError, Committed, Work};
use crate::change::{self, Change, Status};
use crate::protocol::{CallId, Check, DraftNotice, DraftStatus, Dropped, Mark, Notice, Revert, TaskId};
use crate::text;

#[derive(Clone)]
pub struct Draft {
    view: View,
    /// What it is a draft of.
    parent: View,
    folder: DraftFolder,
}

/// The draft as the user is shown it.
#[derive(Clone)]
pub struct Review {
    /// Deletions first.
    pub changes: Arc<[Change]>,
    pub remarks: Vec<Check>,
    pub conflicts: Vec<PathBuf>,
    pub has_stash: bool,
    /// Of the draft's record then.
    version: usize,
}

pub struct Applied {
    changes: Vec<Change>,
    not_carried: Vec<PathBuf>,
    left_out: Vec<Change>,
}

#[derive(Debug, thiserror::Error)]
pub enum NotApplied {
    #[error("{}", DraftNotice::Conflict { names: names_of(.0) })]
    Conflict(Vec<PathBuf>),
    #[error("{}", DraftNotice::ChangedSinceReview)]
    ChangedSinceReview,
    #[error("{}", Notice::CommandRunning)]
    CommandRunning,
    #[error("Nothing was applied, because the draft has no change to {}.", text::list_some(names_of(.0), 8))]
    NoSuchChange(Vec<PathBuf>),
    #[error(
        "Nothing was applied, because {} could not be brought back, and the draft may have moved it to {}. Name both.",
        from.display(),
        to.display()
    )]
    HalfOfMove { from: PathBuf, to: PathBuf },
    #[error(
        "Nothing was applied, because what is stashed in the draft would be lost. Run `!git stash pop` or \
         `!git stash drop` in the draft first, or apply it from its review."
    )]
    HoldsStash,
    #[error("Nothing was applied, and the draft is kept: {0}.")]
    Failed(String),
    #[error("The draft is kept, but only part of it was applied: {why}. These could not be put back: {names}.")]
    Partly { why: String, names: String },
}

fn names_of(paths: &[PathBuf]) -> Vec<String> {
    paths.iter().map(|path| path.display().to_string()).collect()
}

impl From<io::Error> for NotApplied {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<CommitError> for NotApplied {
    fn from(error: CommitError) -> Self {
        match error.still_changed() {
            [] => Self::Failed(error.to_string()),
            names => Self::Partly { why: error.to_string(), names: text::list_some(names_of(names), 12) },
        }
    }
}

impl NotApplied {
    pub fn notice(&self) -> Notice {
        match self {
            Self::Conflict(paths) => Notice::Draft(DraftNotice::Conflict { names: names_of(paths) }),
            Self::ChangedSinceReview => Notice::Draft(DraftNotice::ChangedSinceReview),
            Self::CommandRunning => Notice::CommandRunning,
            _ => Notice::Failed(self.to_string()),
        }
    }
}

impl Applied {
    /// The build folders and files that have stayed as they were.
    pub fn left_behind(&self) -> Vec<String> {
        names_of(&self.not_carried).into_iter().chain(self.left_out.iter().map(Change::name)).collect()
    }

    pub fn notices(&self) -> Vec<Notice> {
        let names = change::listed(&self.changes).iter().map(Change::name).collect();
        let mut notices = vec![Notice::Draft(DraftNotice::Applied { names })];
        if !self.not_carried.is_empty() {
            notices.push(Notice::Draft(DraftNotice::OutputNotCarried { names: names_of(&self.not_carried) }));
        }
        if !self.left_out.is_empty() {
            notices
                .push(Notice::Draft(DraftNotice::LeftOut { names: self.left_out.iter().map(Change::name).collect() }));
        }
        notices
    }
}

impl Draft {
    /// Opens the one in `folder`, or begins one there.
    pub(super) fn open(direct: &View, folder: DraftFolder) -> io::Result<Self> {
        Ok(Self { view: direct.drafted(&folder)?, parent: direct.clone(), folder })
    }

    /// The same for another agent.
    pub(super) fn open_apart(parent: &View, folder: DraftFolder) -> io::Result<Self> {
        Ok(Self { view: parent.drafted_apart(&folder)?, parent: parent.clone(), folder })
    }

    /// For an attempt that becomes the session's draft.
    pub(super) fn joining_session(&self) -> Self {
        self.view.contents().join_session();
        Self { view: self.view.for_agent_of(&self.parent), ..self.clone() }
    }

    pub fn has_install(&self) -> bool {
        self.folder.has_install()
    }

    fn has_stash(&self) -> bool {
        self.view.contents().with_draft(|tracker, _| tracker.has_own_stash())
    }

    /// Whether applying it would change more than build output.
    pub fn has_work(&self) -> bool {
        self.view.catch_up_now();
        self.status().files > 0 || self.has_install()
    }

    /// What it has written in build folders, but for the caches of tools.
    pub fn built(&self) -> Vec<String> {
        let mut names =
            self.diff(&mut self.with_tracker(|tracker, _| tracker.offer(None))).build_output().names.clone();
        names.retain(|name| !name.ancestors().any(|part| ignored::is_cache(&self.view.tree().path(part))));
        names_of(&names)
    }

    pub fn view(&self) -> &View {
        &self.view
    }

    /// With all that commands have done and the user has saved.
    fn with_tracker<T>(&self, work: impl FnOnce(&mut DraftTracker, &mut Record) -> T) -> T {
        self.view.contents().follow_saves();
        self.view.contents().with_draft(work)
    }

    /// As it was last looked at.
    pub fn status(&self) -> DraftStatus {
        let (changes, has_stash) =
            self.view.contents().with_draft(|tracker, _| (tracker.changes(), tracker.has_own_stash()));
        let files = change::listed(&changes).len();
        DraftStatus { files, has_stash, is_pending: files > 0 || has_stash || self.folder.has_install() }
    }

    pub fn conflicts(&self) -> Vec<PathBuf> {
        self.with_tracker(|tracker, _| tracker.conflicts()).into_iter().map(|change| change.path).collect()
    }

    pub fn staged(&self) -> Staged {
        self.with_tracker(|tracker, _| tracker.staged()).unwrap_or_default()
    }

    /// `lines` are those that have run since the session was opened. Without any, it is those from before.
    pub fn checks_to_repeat(&self, lines: Vec<String>) -> Vec<String> {
        let kept = self.folder.kept_checks();
        if lines.is_empty() {
            return kept;
        }
        if lines != kept {
            self.folder.keep_checks(&lines);
        }
        lines
    }

    fn diff(&self, offer: &mut Offer) -> ForkDiff {
        let moved: Vec<_> = offer.halves_of_moves(self.parent.tree()).into_iter().map(|(from, _)| from).collect();
        let mut diff = self.view.diff_of_draft(std::mem::take(&mut offer.written), &self.parent);
        if !moved.is_empty() {
            diff.spare(&moved);
        }
        diff
    }

    /// What its checks have seen, but applying it would not give the user.
    pub fn not_applicable(&self) -> Vec<String> {
        let mut offer = self.with_tracker(|tracker, _| tracker.offer(None));
        let mut names: Vec<_> = self.diff(&mut offer).left_out().iter().map(Change::name).collect();
        names.extend(names_of(&offer.installs_not_carried));
        names.extend(self.has_stash().then(|| "what is stashed in the draft".into()));
        names
    }

    pub fn review(&self) -> Review {
        let (mut offer, has_own_stash, version) =
            self.with_tracker(|tracker, record| (tracker.offer(None), tracker.has_own_stash(), record.version()));
        let diff = self.diff(&mut offer);
        let conflicts: Vec<_> = offer.conflicts.iter().map(|change| change.path.clone()).collect();
        let mut remarks = Vec::new();
        let mut remark = |mark: Mark, words: &str, names: Vec<String>| {
            if !names.is_empty() {
                remarks.push(mark.says(format!("{words}: {}", text::list_some(names, 5))));
            }
        };
        remark(Mark::Failed, "conflicts with your own changes", names_of(&conflicts));
        let lost = diff.changes().iter().chain(&offer.within_output).filter(|change| !change.is_revertible());
        remark(Mark::Caution, "cannot be reverted", lost.map(Change::name).collect());
        remark(
            Mark::Caution,
            "left out, because it may not change or would be lost",
            diff.left_out().iter().map(Change::name).collect(),
        );
        remark(Mark::Caution, "your own newer files stay in", names_of(&offer.not_carried));
        remark(
            Mark::Failed,
            "the draft's install is not carried over whole, so install again in",
            names_of(&offer.installs_not_carried),
        );
        let marked = diff.changes().iter().filter(|change| change::merge::gains_markers(change));
        remark(Mark::Caution, "still has conflict markers", marked.map(Change::name).collect());
        remarks.extend(diff.remarks_as_draft());
        if has_own_stash {
            remarks.push(Mark::Caution.says("what was stashed in the draft is not applied, and goes with it"));
        }
        if self.view.background_count() > 0 {
            remarks.push(Mark::Caution.says("stops the background commands that work in the draft"));
        }
        let mut changes = [diff.changes(), &offer.conflicts, &offer.within_output].concat();
        changes.sort_by(|one, other| {
            let comes_later = |change: &Change| change.status() != Status::Deleted;
            (comes_later(one), &one.path).cmp(&(comes_later(other), &other.path))
        });
        Review { changes: changes.into(), remarks, conflicts, has_stash: has_own_stash, version }
    }

    /// Takes them out of the draft, as a revert that can be undone.
    pub fn drop_parts(&self, review: &Review, dropped: &[Dropped]) -> Result<(), NotApplied> {
        if dropped.is_empty() {
            return Ok(());
        }
        let work = Work::Drop(reversals(&review.changes, dropped)?);
        let reverted = self.view.commit_if_idle(work).ok_or(NotApplied::CommandRunning)??.reverted;
        match reverted.refused.first() {
            Some((name, why)) => Err(NotApplied::Failed(format!("{} cannot be dropped: {why}", name.display()))),
            None => Ok(()),
        }
    }

    /// Without `wanted`, it undoes the last revert. `None` where the draft has nothing of what is meant.
    pub fn revert_if_own(&self, wanted: Option<Revert>) -> Option<Reverted> {
        let work = match wanted {
            Some(wanted) if !self.view.changes(&wanted.scope).is_empty() => Work::Revert(wanted),
            None if self.with_tracker(|_, record| record.last_revert(Undoable::UsersReverts).is_some()) => {
                Work::UndoRevert
            }
            _ => return None,
        };
        Some(self.view.commit_if_idle(work)?.ok()?.reverted)
    }

    /// One commit to the user's files: all of it, or with `paths` those files. Stop its background commands first.
    pub fn apply(
        &self,
        task: TaskId,
        review: Option<&Review>,
        paths: Option<&[PathBuf]>,
    ) -> Result<Applied, NotApplied> {
        let id = format!("apply-{:06x}", fastrand::u32(..1 << 24));
        self.commit_to_parent(task, id, review, paths, |work| {
            Ok(self.parent.commit_if_idle(work).ok_or(NotApplied::CommandRunning)??)
        })
    }

    /// The same for a delegate's work, which is the change of the call that started it.
    pub fn land(
        &self,
        task: TaskId,
        call: CallId,
        review: &Review,
        dropped: &[Dropped],
    ) -> Result<Applied, NotApplied> {
        self.drop_parts(review, dropped)?;
        let installs = self.has_install();
        self.commit_to_parent(task, call, Some(review), None, |work| {
            let committed = self.parent.commit_when_idle(work)?;
            if self.parent.is_draft() {
                self.parent.contents().with_draft(|tracker, _| tracker.note_landing(installs));
            }
            Ok(committed)
        })
    }

    /// For a delegate that has changed nothing, so that its checks have run on its parent's files.
    pub fn pass_on_failures(&self) {
        self.parent.contents().carry_failures(self.view.contents());
    }

    fn commit_to_parent(
        &self,
        task: TaskId,
        id: CallId,
        review: Option<&Review>,
        paths: Option<&[PathBuf]>,
        commit: impl FnOnce(Work) -> Result<Committed, NotApplied>,
    ) -> Result<Applied, NotApplied> {
        let _alone = self.view.hold_still().ok_or(NotApplied::CommandRunning)?;
        let checked_digest = self.view.contents().digest_if_checked();
        let mut offer = self.offer_to_apply(review, paths)?;
        let diff = self.diff(&mut offer);
        let is_as_checked = paths.is_none() && diff.left_out().is_empty() && offer.not_carried.is_empty();
        let carries_output = !diff.build_output().names.is_empty();
        let shown = diff.changes().to_vec();
        let left_out = diff.left_out().to_vec();
        let all = diff.all_changes();

        let is_whole = paths.is_none();
        self.folder.note_applying(id.clone(), is_whole)?;
        let cause = Cause::Call { task, id };
        let work =
            Work::Fork { cause, diff: Box::new(diff), checks: Default::default(), folder: Some(self.folder.clone()) };
        if let Err(error) = commit(work) {
            // With the mark in place, the next start puts back what could not be put back now.
            if !matches!(error, NotApplied::Partly { .. }) {
                self.folder.give_up_applying();
            }
            return Err(error);
        }
        self.folder.note_applied();
        if carries_output {
            for name in &offer.changed_back {
                build_times::set(self.parent.tree(), name, SystemTime::now());
            }
        }
        self.parent.contents().carry_checks(self.view.contents(), checked_digest.filter(|_| is_as_checked));
        self.finish(is_whole, &all);
        Ok(Applied { changes: shown, not_carried: offer.not_carried, left_out })
    }

    fn offer_to_apply(&self, review: Option<&Review>, paths: Option<&[PathBuf]>) -> Result<Offer, NotApplied> {
        let (offer, unread) = self.with_tracker(|tracker, record| {
            let later = record.steps().iter().skip(review.map_or(usize::MAX, |review| review.version));
            let by_calls = later.filter(|step| matches!(step.cause(), Cause::Call { .. }));
            (tracker.offer(paths), tracker.without_output(by_calls.flat_map(|step| step.changes().to_vec()).collect()))
        });
        if !unread.is_empty() {
            return Err(NotApplied::ChangedSinceReview);
        }
        if !offer.conflicts.is_empty() {
            return Err(NotApplied::Conflict(offer.conflicts.into_iter().map(|change| change.path).collect()));
        }
        // A review names the stash before the key.
        if review.is_none() && paths.is_none() && self.has_stash() {
            return Err(NotApplied::HoldsStash);
        }
        if let Some((from, to)) = paths.and_then(|_| offer.halves_of_moves(self.parent.tree()).pop()) {
            return Err(NotApplied::HalfOfMove { from, to });
        }
        let unknown: Vec<_> =
            paths.into_iter().flatten().filter(|path| !offer.written.touches(path)).cloned().collect();
        if unknown.is_empty() { Ok(offer) } else { Err(NotApplied::NoSuchChange(unknown)) }
    }

    fn finish(&self, is_whole: bool, applied: &[Change]) {
        self.view.contents().with_draft(|tracker, record| {
            self.folder.finish_applying(is_whole);
            if is_whole {
                *record = Record::new(self.folder.path(), Record::NO_QUOTA).of_a_draft(self.folder.session());
                tracker.start_anew();
            } else {
                tracker.note_applied(record, applied);
            }
        });
    }

    /// Stop its background commands first.
    pub fn discard(&self) -> Result<(), NotApplied> {
        let _alone = self.view.hold_still().ok_or(NotApplied::CommandRunning)?;
        // On a full disk the mark cannot be made, and discarding is what makes room.
        let _ = self.folder.note_applying(String::new(), true);
        self.folder.note_applied();
        self.finish(true, &[]);
        Ok(())
    }

    /// Brings the user's side of each conflict into the draft. Returns what the model has to know of each.
    pub fn take_in_conflicts(&self) -> io::Result<Vec<String>> {
        self.with_tracker(|tracker, record| tracker.take_in_conflicts(record))
    }

    /// For when its session closes. Build output alone is not worth its room.
    pub(super) fn remove_unless_pending(&self) {
        if !self.status().is_pending {
            self.folder.remove();
        }
    }
}
