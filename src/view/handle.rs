//! A view, as async code uses it. Whatever may wait for the disk runs off the async worker.

pub mod process;

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio_util::sync::CancellationToken;

use super::apply::Reverted;
use super::apply::recovery::{open_draft_record, open_record};
use super::checks::{CheckResults, Checks};
use super::commit::{Base, Contents};
use super::disposable::Disposable;
use super::draft::{DraftFolder, DraftTracker};
use super::files::Tree;
use super::fork_diff::{ForkDiff, ForkPoint};
use super::fork_reader::Written;
use super::secrets::Secrets;
use super::store::{Cause, Record, quota};
use super::track::controls::changed_at;
use super::track::{Alarm, Observer, Peers, Uncovered};
use super::work::{CommitError, Committed, Edit, Work};
use crate::change::Change;
use crate::config::Config;
use crate::policy::Assessment;
use crate::process::{Output, Outputs, Wardens};
use crate::protocol::{Events, Notice, Revert, SandboxLevel, Scope, TakenBack};
use crate::redact::Redactor;
use crate::sandbox::{self, Compartment, Sandbox};
use crate::threads::blocking;
use crate::workspace::{Mount, TmpFolder, Workspace};

/// Clones are the same view.
#[derive(Clone)]
pub struct View {
    contents: Arc<Contents>,
    sandbox: Arc<Sandbox>,
    compartment: Arc<Compartment>,
    wardens: Arc<Wardens>,
    /// The same for all of an agent's views.
    outputs: Arc<Outputs>,
    /// Of the background commands that work in this view.
    own_outputs: Arc<Outputs>,
    /// Held while something writes in the foreground, so that each change has one author.
    write_lock: Arc<Mutex<()>>,
    events: Events,
    quota: u64,
}

impl View {
    /// The user's own files. `folder` is the session's, whose lock the caller holds.
    pub fn direct(
        workspace: Arc<Workspace>,
        sandbox: Arc<Sandbox>,
        folder: &Path,
        config: &Config,
        events: Events,
    ) -> io::Result<Self> {
        let quota = config.store_quota();
        let tree = Tree::new(workspace);
        let record = open_record(&tree, folder, quota)?;
        let peers = Peers::join(&config.dirs.peers(&config.root), config.instance);
        let observer = Observer::new(tree.clone(), folder, quota::baseline_share(quota), peers);
        let secrets = Secrets::new(events.redactor().clone(), tree.clone());
        Ok(Self {
            contents: Arc::new(Contents::new(tree, Base::Direct, secrets, observer, record, events.clone())),
            compartment: Arc::new(Compartment::new(sandbox.clone())),
            sandbox,
            wardens: Arc::default(),
            outputs: Arc::default(),
            own_outputs: Arc::default(),
            write_lock: Arc::default(),
            events,
            quota,
        })
    }

    /// A copy-on-write view of this one, at the same path. It needs the full sandbox.
    pub async fn fork(&self, cancel: &CancellationToken) -> io::Result<Self> {
        let parent = self.clone();
        let cancel = cancel.clone();
        blocking(move || parent.fork_now(&cancel)).await
    }

    fn fork_now(&self, cancel: &CancellationToken) -> io::Result<Self> {
        let digest =
            self.contents.current_digest(cancel).ok_or_else(|| io::Error::other("the files were not scanned"))?;
        let compartment = Arc::new(self.compartment.fork(self.workspace())?);
        let scratch = compartment.scratch().ok_or_else(|| io::Error::other("the fork has no folder of its own"))?;
        let tree = self.tree_in(&compartment);
        let began = changed_at(&scratch.metadata()?);
        let point = ForkPoint { compartment: compartment.clone(), began, digest: Some(digest) };
        let contents = Contents::new(
            tree.clone(),
            Base::Fork { parent: self.contents.clone(), point },
            self.contents.secrets().forked(tree.clone()),
            Observer::new(tree, scratch, 0, Peers::default()),
            Record::new(scratch, self.quota),
            self.events.clone(),
        );
        Ok(Self { contents: Arc::new(contents), compartment, write_lock: Arc::default(), ..self.clone() })
    }

    /// The draft of this view that lies in `folder`, or a new one there. It blocks.
    pub(super) fn drafted(&self, folder: &DraftFolder) -> io::Result<Self> {
        self.over_layers(folder, self.compartment.layered(self.kept_layers(folder)?)?)
    }

    /// The same for another agent: it shares no `/tmp`, loopback, command or check with this view.
    pub(super) fn drafted_apart(&self, folder: &DraftFolder) -> io::Result<Self> {
        let draft = self.over_layers(folder, self.compartment.layered_apart(self.kept_layers(folder)?)?)?;
        draft.contents.set_apart(true);
        Ok(draft.for_other_agent())
    }

    /// The same files, without the commands that have run.
    pub(super) fn for_other_agent(&self) -> Self {
        Self { outputs: Arc::default(), ..self.clone() }
    }

    /// The same files, for the agent that has `other`.
    pub(super) fn for_agent_of(&self, other: &Self) -> Self {
        Self { outputs: other.outputs.clone(), ..self.clone() }
    }

    /// Each folder that a draft has to cover, with its upper folder.
    fn kept_layers(&self, folder: &DraftFolder) -> io::Result<Vec<(PathBuf, PathBuf)>> {
        let workspace = self.workspace();
        if let Some(missing) = folder.further_folders(workspace).first() {
            return Err(io::Error::other(format!("it also changes {}, so give --add-dir for that", missing.display())));
        }
        let mut targets: Vec<_> = workspace.tops().map(Path::to_owned).collect();
        targets.extend(
            sandbox::git_folders(workspace.repository().as_ref()).into_iter().filter(|git| !workspace.contains(git)),
        );
        targets.sort();
        targets.dedup_by(|later, earlier| later.starts_with(earlier));
        targets.iter().map(|target| folder.layer(target).map(|layer| (layer.target, layer.upper))).collect()
    }

    fn over_layers(&self, folder: &DraftFolder, compartment: Compartment) -> io::Result<Self> {
        let compartment = Arc::new(compartment);
        let tree = self.tree_in(&compartment);
        let record = open_draft_record(&tree, folder)?;
        let layers = compartment.project_layers().to_vec();
        let tracker = DraftTracker::open(folder.clone(), tree.clone(), self.tree().clone(), layers, &record);
        let contents = Contents::new(
            tree.clone(),
            Base::Draft { parent: self.contents.clone(), tracker: Box::new(tracker.into()) },
            Secrets::new(self.redactor().clone(), tree.clone()),
            Observer::new(tree, folder.path(), 0, Peers::default()),
            record,
            self.events.clone(),
        );
        contents.follow_saves();
        let contents = Arc::new(contents);
        Ok(Self { contents, compartment, own_outputs: Arc::default(), write_lock: Arc::default(), ..self.clone() })
    }

    fn tree_in(&self, compartment: &Compartment) -> Tree {
        let layers = compartment.project_layers().iter();
        let mounts = layers.map(|layer| Mount { target: layer.target().into(), access: layer.access().into() });
        Tree::new(Arc::new(self.workspace().mounted(mounts.collect())))
    }

    pub fn is_draft(&self) -> bool {
        self.contents.is_draft()
    }

    /// What this draft has written, as changes to the user's files as they are now. It blocks.
    pub(super) fn diff_of_draft(&self, written: Written, direct: &Self) -> ForkDiff {
        let point = ForkPoint { compartment: self.compartment.clone(), began: SystemTime::now(), digest: None };
        ForkDiff::guarded(point, written, self.tree(), direct.tree(), &[".git".into()])
    }

    /// Keeps all else from writing in the foreground. `None` while a command does.
    pub(super) fn hold_still(&self) -> Option<OwnedMutexGuard<()>> {
        self.write_lock.clone().try_lock_owned().ok()
    }

    /// It blocks. `None` while a command runs.
    pub(super) fn commit_if_idle(&self, work: Work) -> Option<Result<Committed, CommitError>> {
        let _alone = self.hold_still()?;
        Some(self.contents.commit(work, &CancellationToken::new()))
    }

    /// It blocks, also while a command runs.
    pub(super) fn commit_when_idle(&self, work: Work) -> Result<Committed, CommitError> {
        let _alone = self.write_lock.blocking_lock();
        self.contents.commit(work, &CancellationToken::new())
    }

    /// All that this fork has written, less what may not change.
    pub async fn diff(&self) -> io::Result<ForkDiff> {
        self.with_contents(Contents::diff).await
    }

    pub fn tree(&self) -> &Tree {
        self.contents.tree()
    }

    pub fn workspace(&self) -> &Workspace {
        self.tree().workspace()
    }

    /// The temporary folder of its commands, and the files with that in its place.
    pub fn tmp(&self) -> Option<(TmpFolder, Tree)> {
        let tmp = self.compartment.tmp(self.workspace())?;
        let tree = Tree::new(Arc::new(self.workspace().with_tmp(&tmp)));
        Some((tmp, tree))
    }

    /// What can be deleted here without taking anything of the user's. It blocks.
    pub fn disposable(&self) -> Disposable<'_> {
        let tmp = self.compartment.tmp(self.workspace());
        Disposable { tree: self.tree(), tmp, creations: Some(self.contents.creations()) }
    }

    pub fn redactor(&self) -> &Arc<Redactor> {
        self.events.redactor()
    }

    pub fn sandbox_level(&self) -> SandboxLevel {
        self.sandbox.level()
    }

    pub fn outputs(&self) -> &Outputs {
        &self.outputs
    }

    pub fn keep_background(&self, id: &str, output: Arc<Output>) {
        self.own_outputs.keep(id, output.clone());
        self.outputs.keep(id, output);
    }

    /// Whether that background command works in this view.
    pub fn runs_background(&self, id: &str) -> bool {
        self.own_outputs.find(id).is_some()
    }

    /// Learns a file's secrets, if it is one that holds any. It blocks.
    pub fn consider_secrets(&self, name: &Path) {
        self.contents.secrets().consider(name);
    }

    /// Takes in new secrets, and what background commands have done. It blocks. Call it before
    /// anything is read, so that nothing is seen which a safeguard would have masked or taken back.
    pub fn catch_up_now(&self) {
        if self.is_draft() {
            self.contents.follow_saves();
        }
        self.contents.secrets().refresh();
        if !self.own_outputs.running().is_empty() {
            let _ = self.contents.commit(Work::Background, &CancellationToken::new());
        }
    }

    pub async fn catch_up(&self) {
        let view = self.clone();
        blocking(move || view.catch_up_now()).await;
    }

    /// For when a background command's call returns. What changes from then on may be anybody's doing.
    pub async fn detach(&self) {
        self.catch_up().await;
        self.with_contents(Contents::detach).await;
    }

    /// Takes in what background commands have done.
    pub async fn catch_up_background(&self) {
        if !self.outputs.running().is_empty() {
            self.catch_up().await;
        }
    }

    /// For output that is still coming. It looks only at the files that are known to hold secrets, and the top folder.
    pub async fn refresh_secrets(&self) {
        self.with_contents(|contents| contents.secrets().refresh()).await;
    }

    /// Takes back at once a hook or a setting that a background command has planted.
    pub async fn guard_controls(&self) {
        if self.with_contents(Contents::have_controls_changed).await {
            self.catch_up().await;
        }
    }

    pub async fn commit_edit(&self, cause: Cause, edit: Edit) -> Result<Committed, CommitError> {
        let _alone = self.write_lock.lock().await;
        self.commit(Work::Edit { cause, edit }, &CancellationToken::new()).await
    }

    /// `checks` ran in the fork. Their passes count here only if the files end up as they were there.
    pub async fn commit_fork(
        &self,
        cause: Cause,
        diff: ForkDiff,
        checks: CheckResults,
    ) -> Result<Committed, CommitError> {
        let _alone = self.write_lock.lock().await;
        self.commit(Work::Fork { cause, diff: Box::new(diff), checks, folder: None }, &CancellationToken::new()).await
    }

    /// What has been saved here since the fork was made, of all that the diff would replace. It blocks.
    pub fn stale_names(&self, diff: &ForkDiff) -> Vec<PathBuf> {
        diff.stale_names(self.tree())
    }

    /// Without `revert`, it undoes the last one. `None` while a command runs, whose doing it would be taken for.
    pub async fn revert(&self, revert: Option<Revert>) -> Option<Reverted> {
        let _alone = self.write_lock.try_lock().ok()?;
        if self.is_draft() {
            self.catch_up().await;
        }
        let work = revert.map_or(Work::UndoRevert, Work::Revert);
        let committed = self.commit(work, &CancellationToken::new()).await.unwrap_or_default();
        Some(committed.reverted)
    }

    async fn commit(&self, work: Work, cancel: &CancellationToken) -> Result<Committed, CommitError> {
        let cancel = cancel.clone();
        self.with_contents(move |contents| contents.commit(work, &cancel)).await
    }

    pub async fn uncovered(&self, command: Arc<Assessment>, cancel: &CancellationToken) -> Option<Uncovered> {
        let cancel = cancel.clone();
        self.with_contents(move |contents| contents.uncovered(&command, &cancel)).await
    }

    /// What the scope's calls changed and is still changed, without the user's own edits. It blocks.
    pub fn changes(&self, scope: &Scope) -> Vec<Change> {
        self.contents.changes(scope)
    }

    /// The scope's listed changes, each with whether it is advisable to take it back. It blocks.
    pub fn revert_plan(&self, scope: &Scope) -> Vec<(Change, bool)> {
        self.contents.revert_plan(scope)
    }

    /// The checks, held against the files as they are now. It blocks.
    pub fn checks(&self) -> Checks {
        self.contents.checks()
    }

    /// Grows with every recorded change.
    pub fn version(&self) -> usize {
        self.contents.version()
    }

    /// Makes the first scan before a command needs it. It blocks. Outside a repository the scan copies the files, which
    /// a mere question should not cost.
    pub fn scan_ahead(&self, cancel: &CancellationToken) {
        if !self.is_draft() && self.workspace().repository().is_some() {
            self.contents.scan_ahead(cancel);
        }
    }

    /// Whether what commands change goes unrecorded. It blocks.
    pub fn is_too_big(&self) -> bool {
        self.contents.is_too_big()
    }

    /// Whether some new files have found no room in the baseline. It blocks.
    pub fn has_outgrown_cover(&self) -> bool {
        self.contents.has_outgrown_cover()
    }

    /// Of the scope's changes, those that may as well be another Belay's. It blocks.
    pub fn contested(&self, scope: &Scope) -> HashSet<PathBuf> {
        self.contents.contested(scope)
    }

    pub fn start_task(&self) {
        self.contents.start_task();
    }

    /// In order; the list only grows.
    pub fn taken_back_in_background(&self) -> Vec<TakenBack> {
        self.contents.taken_back_in_background()
    }

    /// What the user should know from the start. It blocks.
    pub fn take_notices(&self) -> Vec<Notice> {
        self.contents.take_notices()
    }

    /// For while no task runs. `None` where no save could change the checks' standing.
    pub async fn alarm(&self) -> Option<Alarm> {
        self.with_contents(Contents::alarm).await
    }

    /// Ends the background commands, and waits until what they changed is recorded.
    pub async fn stop_background(&self) {
        let end = if self.workspace().is_unconfined() { Output::let_go } else { Output::stop };
        self.outputs.end_all(end).await;
    }

    /// The same for those that work in this view.
    pub(super) async fn stop_own_background(&self) {
        self.own_outputs.end_all(Output::stop).await;
    }

    pub(super) fn background_count(&self) -> usize {
        self.own_outputs.running().len()
    }

    async fn with_contents<T: Send + 'static>(&self, work: impl FnOnce(&Contents) -> T + Send + 'static) -> T {
        let contents = self.contents.clone();
        blocking(move || work(&contents)).await
    }

    pub(super) fn contents(&self) -> &Contents {
        &self.contents
    }
}
