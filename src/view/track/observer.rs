//! Follows the processes that may write in a view, and says what they have changed.
//!
//! While any of them runs, every moment belongs to one: to the foreground command if there is one,
//! and otherwise to the newest in the background. There is no gap in which a change could go unseen.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tokio_util::sync::CancellationToken;

use super::authors::{Running, Writer, WriterId};
use super::controls::{self, Access, Baseline};
use super::peers::Peers;
use super::tracker::Tracker;
use super::unrecorded::Unrecorded;
use super::unseen::{self, Unseen};
use crate::change::{Certainty, Change, Node};
use crate::config::claude;
use crate::policy::Assessment;
use crate::protocol::{Notice, Risk, is_users_command};
use crate::sandbox;
use crate::view::files::{Tree, ignored};
use crate::view::store::{Cause, Record, Step};

/// The most uncaptured paths that are protected or searched for one command.
const MOST_UNCAPTURED: usize = 1000;
/// Where nothing can be watched, the tree is looked at this often, and less often the larger it is.
const LEAST_PAUSE: Duration = Duration::from_secs(2);
const PAUSE_PER_ENTRY: Duration = Duration::from_micros(50);

/// What has changed since the last look.
pub struct Observed {
    pub step: Step,
    /// A change to one of these is that background command's, not the step's.
    pub logs: HashMap<PathBuf, Cause>,
    /// Only background commands ran, so any of it may be the user's own.
    pub is_doubtful: bool,
    /// Changes to git's hooks and settings, and to Belay's.
    pub controls: Vec<Change>,
    pub uncovered_edits: BTreeSet<PathBuf>,
    pub rewritten: BTreeSet<PathBuf>,
}

impl Observed {
    /// For a view in which all is seen as plain changes.
    pub fn of(step: Step, logs: HashMap<PathBuf, Cause>, is_doubtful: bool) -> Self {
        Self {
            step,
            logs,
            is_doubtful,
            controls: Vec::new(),
            uncovered_edits: BTreeSet::new(),
            rewritten: BTreeSet::new(),
        }
    }
}

/// What a command names, but a revert could not bring back.
pub enum Uncovered {
    Everything,
    Paths(Vec<PathBuf>),
}

/// How to learn that the user may have saved a file.
pub enum Alarm {
    WhenReadable(OwnedFd),
    After(Duration),
}

pub struct Observer {
    tree: Tree,
    /// The session's folder.
    folder: PathBuf,
    quota: u64,
    /// `None` before the first scan, and where the tree is too big.
    tracker: Option<Tracker>,
    is_too_big: bool,
    has_told_of_overflow: bool,
    peers: Peers,
    /// What changed while another Belay ran a command too, with nothing to say whose doing it was.
    contested: HashSet<PathBuf>,
    unseen: Unseen,
    running: Vec<Running>,
    last_id: WriterId,
    controls: Baseline,
    /// What Belay itself has written since the last look, which is no process's doing.
    own_writes: HashMap<PathBuf, Node>,
    /// When the model's commands ran in the foreground.
    models_spans: Vec<Range<SystemTime>>,
}

impl Observer {
    pub fn new(tree: Tree, folder: &Path, quota: u64, peers: Peers) -> Self {
        Self {
            tree,
            folder: folder.into(),
            quota,
            tracker: None,
            is_too_big: false,
            has_told_of_overflow: false,
            peers,
            contested: HashSet::new(),
            unseen: Unseen::default(),
            running: Vec::new(),
            last_id: WriterId::default(),
            controls: Baseline::default(),
            own_writes: HashMap::new(),
            models_spans: Vec::new(),
        }
    }

    pub fn tracker(&self) -> Option<&Tracker> {
        self.tracker.as_ref()
    }

    pub fn is_scanned(&self) -> bool {
        self.tracker.is_some() || self.is_too_big
    }

    pub fn is_too_big(&self) -> bool {
        self.is_too_big
    }

    pub fn has_outgrown_cover(&self) -> bool {
        self.tracker().is_some_and(|tracker| tracker.overflows() > 0)
    }

    pub fn contested(&self) -> &HashSet<PathBuf> {
        &self.contested
    }

    pub fn unrecorded(&self) -> Unrecorded {
        Unrecorded { spans: self.models_spans.clone(), uncovered: self.uncaptured().cloned().collect() }
    }

    pub fn watch_dependencies(&mut self) {
        if let Some(tracker) = &mut self.tracker {
            tracker.watch_dependencies();
        }
    }

    pub fn covers(&self, name: &Path) -> bool {
        self.tracker().is_some_and(|tracker| tracker.covers(name))
    }

    /// Whether git tracks the file, or one in the folder.
    pub fn is_tracked(&self, name: &Path) -> bool {
        self.tracker().is_some_and(|tracker| tracker.is_tracked(name))
    }

    pub fn has_foreground(&self) -> bool {
        self.running.iter().any(Running::is_in_foreground)
    }

    /// Makes the first scan, or takes in what the user has saved. While a process runs, `look` does that.
    pub fn catch_up(&mut self, cancel: &CancellationToken) -> io::Result<()> {
        if !self.is_scanned() {
            self.tracker = Tracker::scan(self.tree.clone(), &self.folder, self.quota, cancel)?;
            self.is_too_big = self.tracker.is_none();
        } else if let Some(tracker) = self.tracker.as_mut().filter(|_| self.running.is_empty()) {
            tracker.catch_up();
            self.unseen.hear(&self.tree, tracker.take_uncovered_touches());
        }
        Ok(())
    }

    /// Differs whenever the files do, as far as is known. It does not look at them.
    pub fn digest(&self) -> u64 {
        self.tracker().map_or(0, Tracker::digest).wrapping_add(self.unseen.count())
    }

    /// Where the tree is too big to look at, time alone makes a check stale.
    pub fn note_time_has_passed(&mut self) {
        if self.is_too_big {
            self.unseen.suspect();
        }
    }

    pub fn alarm(&self) -> Alarm {
        let entries = self.tracker().map_or(0, Tracker::entry_count);
        let pause = LEAST_PAUSE + PAUSE_PER_ENTRY * entries as u32;
        self.tracker().and_then(Tracker::alarm).map_or(Alarm::After(pause), Alarm::WhenReadable)
    }

    /// What the user has yet to be told.
    pub fn take_notices(&mut self) -> Vec<Notice> {
        let has_overflowed = self.has_outgrown_cover() && !std::mem::replace(&mut self.has_told_of_overflow, true);
        let notices = [(has_overflowed, Notice::GrownTooBig), (self.peers.take_newcomer(), Notice::AnotherBelay)];
        notices.into_iter().filter_map(|(is_due, notice)| is_due.then_some(notice)).collect()
    }

    /// Call `catch_up` first.
    pub fn start(&mut self, writer: Writer, record: &mut Record) -> io::Result<WriterId> {
        if self.is_too_big && self.tree.workspace().limits_writes() {
            return Err(io::Error::other("the folder is too big to hold a command to --writable"));
        }
        if self.running.is_empty() {
            // What the others have done so far is in the baseline.
            self.peers.take_changes();
        }
        self.last_id = self.last_id.next();
        let running = Running::new(self.last_id, writer, &self.tree, self.tracker.as_ref());
        if let Some(tracker) = &mut self.tracker {
            record.reserve().hold();
            if !running.guards_all_of(Path::new(".git")) {
                tracker.pin_packs();
            }
            tracker.begin(&running.writer.cause, false, record)?;
        }
        let is_guarded = |folder: &Path| running.guards_all_of(folder);
        for folder in self.control_folders(&is_guarded).into_iter().filter(|folder| !is_guarded(folder)) {
            self.controls.add(&self.tree, folder);
        }
        if running.is_in_foreground() {
            self.peers.say_busy();
        }
        self.running.push(running);
        Ok(self.last_id)
    }

    /// The calls of the background commands have returned, so the user is free to work beside them.
    pub fn detach(&mut self) {
        self.running.iter_mut().for_each(Running::detach);
    }

    /// It still answers for what it did, until the next look.
    pub fn end(&mut self, id: WriterId) {
        for each in self.running.iter_mut().filter(|each| each.id == id) {
            if each.is_in_foreground() {
                self.peers.say_ran();
            }
            each.has_ended = true;
        }
    }

    /// `None` while nothing runs, and in the middle of a foreground command. Call `resume` afterwards.
    pub fn look(&mut self) -> Option<Observed> {
        if self.has_foreground() {
            return None;
        }
        let author = Running::author(&self.running)?;
        let own_writes = std::mem::take(&mut self.own_writes);
        let mut changes = Vec::new();
        let mut rewritten = BTreeSet::new();
        match &mut self.tracker {
            Some(tracker) => {
                let Writer { cause, command, is_background, .. } = &author.writer;
                let is_models = matches!(cause, Cause::Call { id, .. } if !is_users_command(id));
                if is_models && command.is_some() && !is_background {
                    self.models_spans.extend(tracker.began().map(|began| began..SystemTime::now()));
                }
                changes = tracker.changes(&own_writes);
                let touched = tracker.take_uncovered_touches();
                rewritten = tracker.rewritten();
                let losses = unseen::losses(&self.tree, &touched, &author.writer.overwrites, &changes);
                changes.extend(losses.into_iter().filter(|change| !own_writes.contains_key(&change.path)));
                self.unseen.hear(&self.tree, touched);
                self.unseen.hear_of_named_writes(author, tracker);
            }
            None => self.unseen.suspect(),
        }
        let mut baseline = std::mem::take(&mut self.controls);
        let is_guarded = |name: &Path| self.running.iter().all(|each| each.still_guards(&self.tree, name));
        changes.retain(|change| !is_guarded(&change.path));
        let access = Access {
            is_guarded: &is_guarded,
            may_make_repository: self.running.iter().any(|each| each.writer.may_write_git),
            named_settings: &author.writer.named_settings,
            since: self.tracker().and_then(Tracker::began),
        };
        let mut controls = baseline.advance(&self.tree, self.control_folders_now(), &access);
        if !self.running.iter().any(|each| each.writer.is_confined) {
            let binds_the_agent = |change: &Change| {
                change.path.iter().any(|part| part == ".belay") || change.path.starts_with(claude::FOLDER)
            };
            controls.retain(|change| binds_the_agent(change) && !self.tree.workspace().is_unconfined());
        }
        let others = self.peers.take_changes();
        let step = author.claim(changes, &self.running, &others);
        let logs = author.writer.logs_beside(self.running.iter().map(|each| &each.writer));
        let unattributed = step.changes().iter().filter(|change| change.certainty == Certainty::Unattributed);
        let contested = unattributed.filter(|change| others.may_have_changed(&change.path));
        self.contested.extend(contested.map(|change| change.path.clone()));
        let is_doubtful = author.writer.is_background;
        self.controls = baseline;
        self.running.retain(|each| !each.has_ended);
        Some(Observed { step, logs, is_doubtful, controls, uncovered_edits: self.unseen.take_edits(), rewritten })
    }

    /// Goes on from the present state.
    pub fn resume(&mut self, record: &mut Record) -> io::Result<()> {
        let author = Running::author(&self.running);
        if author.is_none() {
            self.controls = Baseline::default();
            self.own_writes.clear();
        }
        match (&mut self.tracker, author) {
            (Some(tracker), Some(author)) => return tracker.begin(&author.writer.cause, author.is_detached, record),
            (Some(tracker), None) => tracker.end(record),
            (None, _) => {}
        }
        Ok(())
    }

    /// Call `note_own_writes` afterwards.
    pub fn announce_own_writes(&mut self) {
        self.peers.say_busy();
    }

    pub fn note_own_writes(&mut self, changes: &[Change]) {
        self.peers.say_wrote(changes);
        if !self.running.is_empty() {
            self.own_writes.extend(changes.iter().map(|change| (change.path.clone(), change.after.clone())));
        }
    }

    /// For when the user has had a control written, by undoing a revert.
    pub fn accept_controls(&mut self) {
        self.controls.accept(&self.tree);
    }

    /// Cheap enough to ask often.
    pub fn have_controls_changed(&self) -> bool {
        self.controls.has_changed(&self.tree)
    }

    fn uncaptured(&self) -> impl Iterator<Item = &PathBuf> {
        self.tracker.iter().flat_map(Tracker::uncaptured)
    }

    /// The repositories that the project holds.
    pub fn repositories(&self) -> impl Iterator<Item = &PathBuf> {
        self.uncaptured().filter(|name| name.ends_with(".git")).take(MOST_UNCAPTURED)
    }

    /// Those that are known, and the places where one would bind the project itself.
    fn control_folders(&self, is_guarded: &dyn Fn(&Path) -> bool) -> Vec<PathBuf> {
        let workspace = self.tree.workspace();
        let tops = workspace.tops().map(|top| workspace.name(top));
        let mut folders: Vec<_> = tops.flat_map(|top| [top.join(".git"), top.join(".belay")]).collect();
        folders.extend(workspace.claude_settings().iter().filter(|name| controls::is_claude_folder(name)).cloned());
        folders.extend(self.repositories().cloned());
        // In a linked work tree, `.git` is a file, and guarding that leaves the repository open.
        if let Some(repository) = workspace.repository()
            && !is_guarded(workspace.name(&repository.common_dir))
        {
            let modules = repository.common_dir.join("modules").read_dir().into_iter().flatten().flatten();
            let all = modules.map(|entry| entry.path()).chain([repository.git_dir, repository.common_dir]);
            folders.extend(all.map(|folder| workspace.name(&folder).to_owned()));
        }
        folders
    }

    /// The known ones, and any that has come to be in a folder that is not covered.
    fn control_folders_now(&self) -> Vec<PathBuf> {
        let mut folders: Vec<_> = self.repositories().cloned().collect();
        let Some(since) = self.tracker().and_then(Tracker::began) else { return folders };
        // Python has one of these beside every package, and only bytecode in it.
        let uncovered = self.uncaptured().filter(|name| !name.ends_with(".git") && !name.ends_with("__pycache__"));
        for name in uncovered.take(MOST_UNCAPTURED).filter(|name| !self.tree.workspace().is_hidden(name)) {
            folders.extend(controls::find(&self.tree.path(name), name, Some(since)));
        }
        folders
    }

    /// What must not change, and could not be taken back if it did: nested repositories, and what
    /// lies outside `--writable` with no copy held.
    pub fn paths_to_protect(&self, may_write_git: bool) -> Vec<PathBuf> {
        let workspace = self.tree.workspace();
        let mut paths = Vec::new();
        let uncaptured = self.uncaptured().filter(|name| !workspace.is_hidden(name) && *name != Path::new(".git"));
        for name in uncaptured.take(MOST_UNCAPTURED) {
            let is_repository = name.ends_with(".git");
            let may_change = || {
                workspace.may_hold_writable(name)
                    || ignored::has_build_name(name)
                    || ignored::is_cache(&self.tree.path(name))
            };
            if is_repository && may_write_git {
                paths.extend(sandbox::git_controls(workspace.absolute(name)));
            } else if is_repository || !may_change() {
                paths.push(workspace.absolute(name));
            }
        }
        paths
    }

    /// The files that it may fill anew, and of which no copy is held.
    pub fn unheld_targets(&self, command: &Assessment) -> Vec<PathBuf> {
        let is_unheld = |name: &&PathBuf| self.tracker().is_some_and(|tracker| !tracker.gaps(name).is_empty());
        let is_file = |name: &&PathBuf| self.tree.metadata(name).is_ok_and(|found| found.is_file());
        command.filled_names().filter(is_unheld).filter(is_file).cloned().collect()
    }

    pub fn uncovered(&self, command: &Assessment) -> Option<Uncovered> {
        let Some(tracker) = &self.tracker else { return Some(Uncovered::Everything) };
        let names = command.steps.iter().filter(|step| step.risk() > Risk::Read).flat_map(|step| &step.inside);
        let gaps: Vec<_> =
            names.filter(|name| !name.as_os_str().is_empty()).flat_map(|name| tracker.gaps(name)).collect();
        (!gaps.is_empty()).then_some(Uncovered::Paths(gaps))
    }
}
