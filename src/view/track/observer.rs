//! Follows the processes that may write in a view, and says what they have changed.
//!
//! While any of them runs, every moment belongs to one: to the foreground command if there is one,
//! and otherwise to the newest in the background. There is no gap in which a change could go unseen.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::controls::{self, Baseline, Identity, Latitude};
use super::tracker::Tracker;
use crate::change::{Change, Node};
use crate::policy::Assessment;
use crate::protocol::Risk;
use crate::sandbox;
use crate::view::files::{Tree, ignored};
use crate::view::store::Cause;

/// A command that ran this long left a person time to save a file of their own.
const TIME_TO_SAVE: Duration = Duration::from_millis(700);
/// Of the paths that are not captured, so many are protected or searched for one command.
const MOST_UNCAPTURED: usize = 1000;

/// A process that is about to start, and that may write.
pub struct Writer {
    pub cause: Cause,
    pub command: Option<Arc<Assessment>>,
    pub is_background: bool,
    /// Without a sandbox it can do all that the user can, so git's controls are not watched.
    pub is_confined: bool,
    pub may_write_git: bool,
    /// What mounts keep it from changing.
    pub guarded: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WriterId(u64);

struct Running {
    id: WriterId,
    writer: Writer,
    /// Each guarded name with the folder that holds it. A mount does not stop that from being moved.
    guards: Vec<(PathBuf, Option<Identity>)>,
    started: Instant,
    /// It moves something of which no copy is held, so any file that it leaves may be the only one.
    moves_uncaptured: bool,
    has_ended: bool,
}

/// What has changed since the last look.
pub struct Observed {
    pub cause: Cause,
    /// Only background commands ran, so any of it may be the user's own.
    pub is_doubtful: bool,
    pub changes: io::Result<Vec<Change>>,
    /// Changes to git's hooks and settings, and to Belay's.
    pub controls: Vec<Change>,
}

/// What a command names, but a revert could not bring back.
pub enum Uncovered {
    Everything,
    Paths(Vec<PathBuf>),
}

pub struct Observer {
    tree: Tree,
    tracker: Tracker,
    running: Vec<Running>,
    last_id: u64,
    controls: Baseline,
    /// What Belay itself has written since the last look, which is no process's doing.
    own_writes: HashMap<PathBuf, Node>,
}

impl Observer {
    pub fn new(tree: Tree, tracker: Tracker) -> Self {
        Self {
            tree,
            tracker,
            running: Vec::new(),
            last_id: 0,
            controls: Baseline::default(),
            own_writes: HashMap::new(),
        }
    }

    pub fn tracker(&self) -> &Tracker {
        &self.tracker
    }

    /// Whether git tracks the file, or one in the folder.
    pub fn is_tracked(&self, name: &Path) -> bool {
        let workspace = self.tree.workspace();
        let index = workspace.repository().and_then(|found| super::git::Index::read(&found, workspace.project()));
        index.is_some_and(|index| index.tracks(name, true))
    }

    pub fn has_foreground(&self) -> bool {
        self.running.iter().any(|each| !each.writer.is_background && !each.has_ended)
    }

    /// Takes in what the user has saved. While a process runs, `look` does that.
    pub fn catch_up(&mut self, cancel: &CancellationToken) -> io::Result<()> {
        if self.running.is_empty() { self.tracker.catch_up(cancel) } else { Ok(()) }
    }

    /// Call `catch_up` first.
    pub fn start(&mut self, writer: Writer, record_version: usize) -> io::Result<WriterId> {
        let workspace = self.tree.workspace();
        if self.tracker.is_too_big() && workspace.limits_writes() {
            return Err(io::Error::other("the folder is too big to hold a command to --writable"));
        }
        if writer.command.as_deref().is_some_and(may_destroy_git_objects) {
            self.tracker.stop_relying_on_git();
        }
        self.tracker.begin(&writer.cause, record_version)?;
        let guard = |path: &PathBuf| (workspace.name(path).to_owned(), holder_of(&self.tree, workspace.name(path)));
        let guards: Vec<_> = writer.guarded.iter().map(guard).collect();
        let is_guarded = |folder: &Path| guards.iter().any(|(name, _)| folder.starts_with(name));
        let watched = self.control_folders(&is_guarded).into_iter().filter(|folder| !is_guarded(folder));
        for folder in watched {
            self.controls.add(&self.tree, folder);
        }
        let moves_uncaptured = writer
            .command
            .iter()
            .flat_map(|command| command.moved_names())
            .any(|name| !self.tracker.gaps(name).is_empty());
        self.last_id += 1;
        let id = WriterId(self.last_id);
        self.running.push(Running { id, writer, guards, started: Instant::now(), moves_uncaptured, has_ended: false });
        Ok(id)
    }

    /// It still answers for what it did, until the next look.
    pub fn end(&mut self, id: WriterId) {
        for each in self.running.iter_mut().filter(|each| each.id == id) {
            each.has_ended = true;
        }
    }

    fn author(&self) -> Option<&Running> {
        self.running.iter().find(|each| !each.writer.is_background).or(self.running.last())
    }

    /// `None` while nothing runs, and in the middle of a foreground command. Call `resume` afterwards.
    pub fn look(&mut self) -> Option<Observed> {
        let author = self.author().filter(|_| !self.has_foreground())?;
        let cause = author.writer.cause.clone();
        let is_doubtful = author.writer.is_background;
        let is_all_uncertain = is_doubtful || author.moves_uncaptured;
        let was_slow = author.started.elapsed() > TIME_TO_SAVE;
        let command = author.writer.command.clone();
        let line = command.as_ref().map_or("", |command| &command.line);
        let is_named = |name: &Path| name.iter().any(|part| line.contains(&*part.to_string_lossy()));
        let mut changes = self.tracker.changes(|name| is_all_uncertain || (was_slow && !is_named(name)));
        let mut baseline = std::mem::take(&mut self.controls);
        let own_writes = std::mem::take(&mut self.own_writes);
        let is_guarded = |name: &Path| self.is_guarded(name);
        if let Ok(changes) = &mut changes {
            for change in changes.iter_mut() {
                if let Some(written) = own_writes.get(&change.path) {
                    change.before = written.clone();
                }
            }
            let is_own = |change: &Change| change.before == change.after && own_writes.contains_key(&change.path);
            changes.retain(|change| !is_own(change) && !is_guarded(&change.path));
        }
        let latitude = Latitude {
            is_guarded: &is_guarded,
            may_make_repository: self.running.iter().any(|each| each.writer.may_write_git),
            since: self.tracker.began(),
        };
        let mut controls = baseline.advance(&self.tree, self.control_folders_now(), &latitude);
        if !self.running.iter().any(|each| each.writer.is_confined) {
            controls.retain(|change| change.path.iter().any(|part| part == ".belay"));
        }
        self.controls = baseline;
        self.running.retain(|each| !each.has_ended);
        Some(Observed { cause, is_doubtful, changes, controls })
    }

    /// Goes on from the present state, once all that has changed is recorded.
    pub fn resume(&mut self, record_version: usize) -> io::Result<()> {
        if let Some(cause) = self.author().map(|author| author.writer.cause.clone()) {
            return self.tracker.begin(&cause, record_version);
        }
        self.tracker.end();
        self.controls = Baseline::default();
        self.own_writes.clear();
        Ok(())
    }

    pub fn note_own_writes(&mut self, changes: &[Change]) {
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

    fn is_guarded(&self, name: &Path) -> bool {
        let holds = |(guarded, holder): &(PathBuf, Option<Identity>)| {
            name.starts_with(guarded) && holder_of(&self.tree, guarded) == *holder
        };
        self.running.iter().all(|each| each.guards.iter().any(holds))
    }

    /// The repositories that the project holds.
    pub fn repositories(&self) -> impl Iterator<Item = &PathBuf> {
        self.tracker.uncaptured().filter(|name| name.ends_with(".git")).take(MOST_UNCAPTURED)
    }

    /// Those that are known, and the places where one would bind the project itself.
    fn control_folders(&self, is_guarded: &dyn Fn(&Path) -> bool) -> Vec<PathBuf> {
        let workspace = self.tree.workspace();
        let tops = workspace.tops().map(|top| workspace.name(top));
        let mut folders: Vec<_> = tops.flat_map(|top| [top.join(".git"), top.join(".belay")]).collect();
        folders.extend(self.repositories().cloned());
        if !is_guarded(Path::new(".git"))
            && let Some(repository) = workspace.repository()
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
        let Some(since) = self.tracker.began() else { return folders };
        // Python has one of these beside every package, and only bytecode in it.
        let uncovered =
            self.tracker.uncaptured().filter(|name| !name.ends_with(".git") && !name.ends_with("__pycache__"));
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
        let uncaptured =
            self.tracker.uncaptured().filter(|name| !workspace.is_hidden(name) && *name != Path::new(".git"));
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

    pub fn uncovered(&self, command: &Assessment) -> Option<Uncovered> {
        if self.tracker.is_too_big() {
            return Some(Uncovered::Everything);
        }
        let names = command.steps.iter().filter(|step| step.risk() > Risk::Read).flat_map(|step| &step.inside);
        let gaps: Vec<_> =
            names.filter(|name| !name.as_os_str().is_empty()).flat_map(|name| self.tracker.gaps(name)).collect();
        (!gaps.is_empty()).then_some(Uncovered::Paths(gaps))
    }
}

/// `None` where the folder that holds it cannot be moved: the project's top, or somewhere outside.
fn holder_of(tree: &Tree, name: &Path) -> Option<Identity> {
    let holder = name.parent().filter(|holder| !holder.as_os_str().is_empty())?;
    let workspace = tree.workspace();
    workspace.contains(&workspace.absolute(holder)).then(|| Identity::of(tree, holder)).flatten()
}

fn may_destroy_git_objects(command: &Assessment) -> bool {
    let mut words = command.line.split(|letter: char| !letter.is_alphanumeric() && letter != '.');
    words.any(|word| matches!(word, ".git" | "gc" | "prune"))
}
