//! The processes that may write in a view, and how sure it is that a change is theirs.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::controls::Identity;
use super::peers::PeerChanges;
use super::tracker::Tracker;
use crate::change::{Certainty, Change};
use crate::git::NamedSetting;
use crate::policy::{Assessment, Typing};
use crate::view::files::{Tree, ignored};
use crate::view::store::{Cause, Step};

/// A command that ran this long left a person time to save a file of their own.
const TIME_TO_SAVE: Duration = Duration::from_millis(700);

/// A process that is about to start, and that may write.
pub struct Writer {
    pub cause: Cause,
    pub command: Option<Arc<Assessment>>,
    /// It is no process, but input to one that runs already.
    pub typing: Option<Arc<Typing>>,
    pub is_background: bool,
    /// Without a sandbox it can do all that the user can, so git's controls are not watched.
    pub is_confined: bool,
    pub may_write_git: bool,
    /// The changes to git's settings that were approved by name.
    pub named_settings: Vec<NamedSetting>,
    /// What mounts keep it from changing.
    pub guarded: Vec<PathBuf>,
    /// The user's files that it names for writing, and of which no copy is held.
    pub overwrites: Vec<PathBuf>,
}

impl Writer {
    /// One of which nothing else is known.
    pub fn of(cause: Cause) -> Self {
        Self {
            cause,
            command: None,
            typing: None,
            is_background: false,
            is_confined: false,
            may_write_git: false,
            named_settings: Vec::new(),
            guarded: Vec::new(),
            overwrites: Vec::new(),
        }
    }

    /// What it runs, or types into a shell.
    fn line(&self) -> Option<&Assessment> {
        self.command.as_deref().or_else(|| self.typing.as_ref()?.command.as_ref())
    }

    pub fn runs_programs(&self) -> bool {
        self.line().is_none_or(Assessment::runs_programs)
    }

    /// Says of each of its changes whether it is generated.
    pub fn mark_generated<'a>(&self, changes: impl IntoIterator<Item = &'a mut Change>) {
        let filled: HashSet<_> =
            self.line().into_iter().flat_map(Assessment::filled_names).map(PathBuf::as_path).collect();
        let file_names: HashSet<_> = filled.iter().filter_map(|name| name.file_name()).collect();
        let is_copied_in = |name: &Path| {
            name.parent().is_some_and(|folder| filled.contains(folder))
                && name.file_name().is_some_and(|own| file_names.contains(own))
        };
        let runs_programs = self.runs_programs();
        for change in changes {
            let is_named = filled.contains(&*change.path) || is_copied_in(&change.path);
            // Output that is removed and built again is still output.
            change.is_generated = (runs_programs && !is_named) || change.after.is_absent();
        }
    }

    pub fn written_names(&self) -> impl Iterator<Item = &PathBuf> {
        self.line().into_iter().flat_map(Assessment::written_names)
    }

    /// The files to which the other background commands send their output, each with its command's cause.
    pub fn logs_beside<'a>(&self, all: impl Iterator<Item = &'a Self>) -> HashMap<PathBuf, Cause> {
        let mut logs = HashMap::new();
        for other in all.filter(|other| other.is_background && other.cause != self.cause) {
            for name in other.command.iter().flat_map(|command| command.log_names()) {
                logs.insert(name.clone(), other.cause.clone());
            }
        }
        logs.retain(|log, _| self.written_names().all(|own| own != log));
        logs
    }

    /// Whether it is input, and `other` is a background command that does not get it.
    fn types_beside(&self, other: &Self) -> bool {
        let Some(typing) = &self.typing else { return false };
        other.is_background && !other.command.as_ref().is_some_and(|command| Arc::ptr_eq(command, &typing.running))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct WriterId(u64);

impl WriterId {
    pub(in crate::view) fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

pub struct Running {
    pub id: WriterId,
    pub writer: Writer,
    pub has_ended: bool,
    /// Each guarded name with the folder that holds it. A mount does not stop that from being moved.
    guards: Vec<(PathBuf, Option<Identity>)>,
    started: Instant,
    /// It runs in the background, and its call has returned.
    pub is_detached: bool,
    /// It moves something of which no copy is held, so any file that it leaves may be the only one.
    moves_uncaptured: bool,
    may_copy_uncaptured: bool,
}

impl Running {
    pub fn new(id: WriterId, writer: Writer, tree: &Tree, tracker: Option<&Tracker>) -> Self {
        let workspace = tree.workspace();
        let guard = |path: &PathBuf| (workspace.name(path).to_owned(), holder_of(tree, workspace.name(path)));
        let gaps = |name: &PathBuf| tracker.map(|tracker| tracker.gaps(name)).unwrap_or_default();
        let is_data = |name: &PathBuf| ignored::may_be_work(name);
        let command = writer.command.as_deref();
        let may_copy_uncaptured = match command.filter(|command| !command.runs_programs()) {
            Some(plain) => plain.names().flat_map(gaps).any(|gap| is_data(&gap)),
            None => tracker.is_some_and(|tracker| tracker.uncaptured().any(is_data)),
        };
        let moves_uncaptured = command.into_iter().flat_map(Assessment::moved_names).any(|name| !gaps(name).is_empty());
        Self {
            id,
            has_ended: false,
            guards: writer.guarded.iter().map(guard).collect(),
            started: Instant::now(),
            is_detached: false,
            moves_uncaptured,
            may_copy_uncaptured,
            writer,
        }
    }

    /// The one that a change is put down to: the foreground command, or else the newest in the background.
    pub fn author(all: &[Self]) -> Option<&Self> {
        all.iter().find(|each| !each.writer.is_background).or(all.last())
    }

    pub fn is_in_foreground(&self) -> bool {
        !self.writer.is_background && !self.has_ended
    }

    pub fn detach(&mut self) {
        self.is_detached = self.writer.is_background;
    }

    pub fn guards_all_of(&self, folder: &Path) -> bool {
        self.guards.iter().any(|(name, _)| folder.starts_with(name))
    }

    pub fn still_guards(&self, tree: &Tree, name: &Path) -> bool {
        self.guards.iter().any(|(guarded, holder)| name.starts_with(guarded) && holder_of(tree, guarded) == *holder)
    }

    /// Makes a step of what has changed while it ran, less what other Belays have written. `all` run in this one.
    pub fn claim(&self, mut changes: Vec<Change>, all: &[Self], others: &PeerChanges) -> Step {
        changes.retain(|change| others.wrote.get(&change.path) != Some(&change.after.ids()));
        self.writer.mark_generated(&mut changes);
        let written: Vec<_> = self.writer.written_names().collect();
        let logs = self.writer.logs_beside(all.iter().map(|each| &each.writer));
        // Input is mostly waiting, in which another job is as likely to write.
        let shares_its_time = self.is_detached || all.iter().any(|other| self.writer.types_beside(&other.writer));
        let was_slow = self.started.elapsed() > TIME_TO_SAVE;
        for change in &mut changes {
            let is_on_the_way = |name: &Path| change.is_folder_only() && name.starts_with(&change.path);
            // A folder that a server's command once made or filled is not the server's for good.
            let is_meant =
                |name: &Path| if self.is_detached { change.path == name } else { change.path.starts_with(name) };
            let is_manifest = self.writer.line().is_some_and(|line| line.writes_manifest(&change.path));
            let is_named = is_manifest || written.iter().any(|name| is_meant(name) || is_on_the_way(name));
            let is_contested = others.may_have_changed(&change.path);
            let certainty = if logs.contains_key(&change.path) {
                Certainty::Uncertain
            } else if !is_named && (shares_its_time || is_contested) {
                Certainty::Unattributed
            } else if self.writer.is_background || self.moves_uncaptured || is_contested || (was_slow && !is_named) {
                Certainty::Uncertain
            } else {
                Certainty::Sure
            };
            change.certainty = change.certainty.max(certainty);
        }
        Step::new(self.writer.cause.clone(), changes).copying_uncaptured(self.may_copy_uncaptured)
    }
}

/// `None` where the folder that holds it cannot be moved: the project's top, or somewhere outside.
fn holder_of(tree: &Tree, name: &Path) -> Option<Identity> {
    let holder = name.parent().filter(|holder| !holder.as_os_str().is_empty())?;
    let workspace = tree.workspace();
    workspace.contains(&workspace.absolute(holder)).then(|| Identity::of(tree, holder)).flatten()
}
