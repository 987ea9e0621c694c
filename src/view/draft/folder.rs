//! A draft's place on disk, and the marks by which it goes on after a crash.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::attempts::AttemptFolders;
use super::mark::write_mark;
use crate::change::ContentId;
use crate::config::Dirs;
use crate::journal::CHANGES;
use crate::protocol::{AgentId, CallId};
use crate::sandbox::scratch::remove_tree;
use crate::view::files::{Tree, disk, fault, upper};
use crate::view::store::Cause;
use crate::view::track::controls::changed_at;
use crate::workspace::Workspace;

const DRAFT: &str = "draft";
const FORKS: &str = "forks";
const LAYERS: &str = "layers";
/// Says whose doing a change is that the record does not have yet. Its first line is empty while there can be none.
const RUNNING: &str = "running";
const INDEX_BASES: &str = "indexes";
const INSTALLED: &str = "installed";
/// A command that stashes what it has written leaves no change to record.
const STASHED: &str = "stashed";
/// The command lines of its checks, so that a later Belay can run them again.
const CHECKS: &str = "checks";
const APPLYING: &str = "applying";
/// The same mark, once all that is left is to empty the draft.
const APPLIED: &str = "applied";
/// An application that is given up has moved files aside and back, which is no save of the user's.
const GIVEN_UP: &str = "given-up";

#[derive(Clone)]
pub struct DraftFolder(PathBuf);

/// One of the project's top folders, or a git folder outside them.
pub struct KeptLayer {
    pub target: PathBuf,
    pub upper: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Running {
    cause: Cause,
    /// After a power cut, what was not synced cannot be trusted.
    boot: String,
}

/// The draft is being applied or discarded.
#[derive(Serialize, Deserialize)]
pub struct Applying {
    /// That of its step in the session's record.
    pub id: CallId,
    /// Nothing of the draft is to stay.
    pub is_whole: bool,
    #[serde(skip)]
    pub is_done: bool,
}

fn boot() -> String {
    static BOOT: std::sync::OnceLock<String> = std::sync::OnceLock::new();
    BOOT.get_or_init(|| fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default()).clone()
}

impl DraftFolder {
    pub fn in_session(session: &Path) -> Self {
        let attempts = AttemptFolders::in_session(session);
        Self(attempts.chosen().map_or_else(|| session.join(DRAFT), |(task, number)| attempts.path(task, number)))
    }

    pub fn at(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn of_fork(session: &Path, delegate: AgentId) -> Self {
        Self(session.join(FORKS).join(delegate.to_string()))
    }

    pub fn of_forks(session: &Path) -> Vec<Self> {
        let entries = session.join(FORKS).read_dir().into_iter().flatten().flatten();
        entries.map(|entry| entry.path()).filter(|path| path.is_dir()).map(Self).collect()
    }

    /// The session's draft or a delegate's fork, if a crash has come while it was being applied.
    pub fn being_applied(session: &Path) -> Option<(Self, Applying)> {
        let mut folders = [Self::in_session(session)].into_iter().chain(Self::of_forks(session));
        folders.find_map(|folder| folder.applying().map(|applying| (folder, applying)))
    }

    /// A kill leaves attempts of which none is the draft. The first that holds work becomes it, so that they are
    /// found. The caller holds the session's lock, and has no draft open.
    pub fn adopt_interrupted_attempts(session: &Path) {
        let attempts = AttemptFolders::in_session(session);
        let Some(task) = attempts.newest_task() else { return };
        if attempts.chosen().is_some_and(|(chosen, _)| chosen >= task) {
            return;
        }
        match attempts.numbers().into_iter().find(|&number| Self(attempts.path(task, number)).may_hold_work()) {
            Some(number) => _ = Self::choose_attempt(session, number),
            None => attempts.remove_unchosen(),
        }
    }

    /// Makes the attempt with this number the session's draft. Its session's own has to hold no work.
    pub fn choose_attempt(session: &Path, number: u32) -> io::Result<()> {
        let attempts = AttemptFolders::in_session(session);
        let task =
            attempts.task_with(number).ok_or_else(|| io::Error::other(format!("there is no attempt {number}")))?;
        let earlier = Self::in_session(session);
        let was_among_them = attempts.chosen().is_some_and(|(chosen, _)| chosen == task);
        attempts.choose(task, number)?;
        if !was_among_them {
            earlier.remove();
        }
        Ok(())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn index_bases(&self) -> PathBuf {
        self.0.join(INDEX_BASES)
    }

    pub fn session(&self) -> &Path {
        let depth = if self.0.ends_with(DRAFT) { 1 } else { 2 };
        self.0.ancestors().nth(depth).unwrap_or(&self.0)
    }

    /// Without opening it. One that holds no work is removed when its session closes.
    pub fn may_hold_work(&self) -> bool {
        let has_bytes = |name| self.0.join(name).metadata().is_ok_and(|found| found.len() > 0);
        self.0.exists() && ([CHANGES, INSTALLED, STASHED].into_iter().any(has_bytes) || self.running().is_some())
    }

    /// Makes the layer's folder, unless it is there.
    pub fn layer(&self, target: &Path) -> io::Result<KeptLayer> {
        let bytes = target.as_os_str().as_encoded_bytes();
        let folder = self.0.join(LAYERS).join(format!("{:.12}", ContentId::of(bytes).to_string()));
        if !folder.join("upper").exists() {
            Dirs::create_private(&folder)?;
            fs::write(folder.join("target"), bytes)?;
        }
        Ok(KeptLayer { target: target.into(), upper: folder.join("upper") })
    }

    /// Those that hold anything.
    pub fn used_layers(&self) -> Vec<KeptLayer> {
        let mut layers = Vec::new();
        for folder in self.0.join(LAYERS).read_dir().into_iter().flatten().flatten() {
            let upper = folder.path().join("upper");
            if let Ok(target) = fs::read(folder.path().join("target"))
                && upper.read_dir().is_ok_and(|mut entries| entries.next().is_some())
            {
                layers.push(KeptLayer { target: OsString::from_vec(target).into(), upper });
            }
        }
        layers
    }

    /// The folders that it changes, and that are no part of this workspace.
    pub fn further_folders(&self, workspace: &Workspace) -> Vec<PathBuf> {
        let git = crate::sandbox::git_folders(workspace.repository().as_ref());
        let targets = self.used_layers().into_iter().map(|layer| layer.target);
        targets.filter(|target| !workspace.tops().any(|top| top == target) && !git.contains(target)).collect()
    }

    /// Returns the time, by the file system's clock.
    pub fn note_running(&self, cause: &Cause) -> io::Result<SystemTime> {
        fault::point()?;
        self.overwrite_running(serde_json::to_string(&Running { cause: cause.clone(), boot: boot() })?)
    }

    pub fn note_idle(&self) {
        let _ = self.overwrite_running(String::new());
    }

    /// Making a file, or cutting one to nothing, takes some file systems a tenth of a short command's time.
    fn overwrite_running(&self, line: String) -> io::Result<SystemTime> {
        let mut file = File::options().write(true).create(true).truncate(false).open(self.0.join(RUNNING))?;
        file.write_all((line + "\n").as_bytes())?;
        Ok(changed_at(&file.metadata()?))
    }

    fn running(&self) -> Option<Running> {
        serde_json::from_str(fs::read_to_string(self.0.join(RUNNING)).ok()?.lines().next()?).ok()
    }

    /// The command that a kill cut short, and since when its changes are unrecorded.
    pub fn interrupted(&self) -> Option<(Cause, SystemTime)> {
        let running = self.running().filter(|running| running.boot == boot())?;
        Some((running.cause, changed_at(&self.0.join(RUNNING).metadata().ok()?)))
    }

    pub fn note_install(&self) -> io::Result<()> {
        fs::write(self.0.join(INSTALLED), "yes\n")
    }

    pub fn note_stash(&self) -> io::Result<()> {
        fs::write(self.0.join(STASHED), "yes\n")
    }

    pub fn has_install(&self) -> bool {
        self.0.join(INSTALLED).exists()
    }

    pub fn keep_checks(&self, lines: &[String]) {
        if let Ok(json) = serde_json::to_vec(lines) {
            let _ = fs::write(self.0.join(CHECKS), json);
        }
    }

    pub fn kept_checks(&self) -> Vec<String> {
        fs::read(self.0.join(CHECKS)).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
    }

    pub fn note_applying(&self, id: CallId, is_whole: bool) -> io::Result<()> {
        fault::point()?;
        write_mark(&self.0, APPLYING, &serde_json::to_vec(&Applying { id, is_whole, is_done: false })?)
    }

    /// By a rename, which needs no room.
    pub fn note_applied(&self) {
        let _ = fs::rename(self.0.join(APPLYING), self.0.join(APPLIED));
        let _ = File::open(&self.0).and_then(|folder| folder.sync_all());
    }

    pub fn applying(&self) -> Option<Applying> {
        let read = |name| serde_json::from_slice::<Applying>(&fs::read(self.0.join(name)).ok()?).ok();
        read(APPLIED).map(|applying| Applying { is_done: true, ..applying }).or_else(|| read(APPLYING))
    }

    /// Call it once all is back in its place.
    pub fn give_up_applying(&self) {
        // A rename needs no room, and notes the time.
        let _ = fs::rename(self.0.join(APPLYING), self.0.join(GIVEN_UP));
    }

    pub fn given_up_at(&self) -> Option<SystemTime> {
        self.0.join(GIVEN_UP).metadata().ok().as_ref().map(changed_at)
    }

    /// Of an application that is given up: takes out of the project what was carried over by a hard link.
    pub fn withdraw_links(&self, real: &Tree) {
        for KeptLayer { target, upper } in self.used_layers() {
            visit_links(&upper, &target, &mut |_, carried, is_folder| {
                let _ = disk::remove(&real.locate(carried), is_folder);
            });
        }
    }

    /// Ends an application that is done. What was carried over by a hard link must not be written through the draft.
    pub fn finish_applying(&self, is_whole: bool) {
        for KeptLayer { target, upper } in self.used_layers() {
            if is_whole {
                for name in upper::names_in(&upper).unwrap_or_default() {
                    remove_entry(&upper.join(name));
                }
            } else {
                visit_links(&upper, &target, &mut |own, _, _| _ = fs::remove_file(own));
            }
        }
        if is_whole {
            for name in [CHANGES, RUNNING, INSTALLED, STASHED] {
                let _ = fs::remove_file(self.0.join(name));
            }
            let _ = fs::remove_dir_all(self.index_bases());
        }
        if fault::point().is_ok() {
            for mark in [APPLYING, APPLIED] {
                let _ = fs::remove_file(self.0.join(mark));
            }
        }
    }

    /// Nothing may have it mounted, but for a moment longer.
    pub fn remove(&self) {
        // First, so that a crash leaves no record of files that are gone.
        let _ = fs::remove_file(self.0.join(CHANGES));
        remove_tree(&self.0);
    }
}

/// The ids of a project's sessions that may have a draft pending.
pub fn sessions_with_drafts(project_state: &Path) -> Vec<String> {
    let sessions = project_state.read_dir().into_iter().flatten().flatten();
    let drafting = sessions.filter(|session| DraftFolder::in_session(&session.path()).may_hold_work());
    drafting.map(|session| session.file_name().to_string_lossy().into()).collect()
}

pub fn remove_entry(path: &Path) {
    if fs::remove_file(path).is_err() {
        remove_tree(path);
    }
}

/// Visits each file that is a hard link of its counterpart, and then each folder that held such a file.
/// Returns whether there was any.
fn visit_links(own: &Path, counterpart: &Path, visit: &mut dyn FnMut(&Path, &Path, bool)) -> bool {
    let (Some(found), Ok(other)) = (upper::entry(own), counterpart.symlink_metadata()) else { return false };
    let mut is_linked = (found.dev(), found.ino()) == (other.dev(), other.ino());
    if found.is_dir() && other.is_dir() {
        for name in upper::names_in(own).unwrap_or_default() {
            is_linked |= visit_links(&own.join(&name), &counterpart.join(&name), visit);
        }
    }
    if is_linked {
        visit(own, counterpart, found.is_dir());
    }
    is_linked
}
