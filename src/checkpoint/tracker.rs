//! Knows the tree as it stood before a command, in order to say what the command did.
//!
//! That baseline is durable before the command starts, so a crash in the middle loses nothing. It
//! is deleted when the session ends; what changed has been copied into the record by then.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::git::{Index, Objects};
use super::log::{Log, StoredPath};
use super::scan::{Abandoned, Cover, Entries, Entry, Found, Scan};
use super::watch::Watch;
use super::{Cause, Record};
use crate::change::{Change, ContentId, Node};
use crate::workspace::Workspace;
use crate::workspace::ignored::{self, Ignores};
use crate::workspace::repository::Repository;

const BASELINE: &str = "baseline.log";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Is(StoredPath, Entry),
    Gone(StoredPath),
    Began { cause: Cause, record_version: usize, at: SystemTime },
    Ended,
}

enum State {
    Unscanned,
    TooBig,
    Covering(Log),
}

/// An entry that differs from what was known: its name, and what it was.
type Difference = (OsString, Option<Entry>);

pub struct Tracker {
    workspace: Arc<Workspace>,
    repository: Option<Repository>,
    objects: Option<Objects>,
    file: PathBuf,
    quota: u64,
    state: State,
    entries: Entries,
    shared: BTreeSet<PathBuf>,
    /// Entries that the baseline file does not have yet; `None` while it has none.
    unsaved: Option<BTreeSet<OsString>>,
    watch: Watch,
    /// When the running command began.
    began: Option<SystemTime>,
    digest: u64,
    uncaptured: BTreeSet<PathBuf>,
}

impl Tracker {
    /// Nothing is scanned until a command is about to need it.
    pub fn new(workspace: Arc<Workspace>, folder: &Path, quota: u64) -> Self {
        Self {
            repository: None,
            objects: None,
            workspace,
            file: folder.join(BASELINE),
            quota,
            state: State::Unscanned,
            entries: Entries::new(),
            shared: BTreeSet::new(),
            unsaved: None,
            watch: Watch::default(),
            began: None,
            digest: 0,
            uncaptured: BTreeSet::new(),
        }
    }

    /// Records what a command had done when its session crashed.
    pub(super) fn recover(workspace: Arc<Workspace>, folder: &Path, record: &mut Record) -> io::Result<()> {
        let mut tracker = Self::new(workspace, folder, record.quota);
        let Some((log, lines)) = Log::open(&tracker.file, Some(record.quota))? else { return Ok(()) };
        let mut running = None;
        for line in lines {
            match line {
                Line::Is(path, entry) => _ = tracker.entries.insert(PathBuf::from(path).into(), entry),
                Line::Gone(path) => _ = tracker.entries.remove(PathBuf::from(path).as_os_str()),
                Line::Began { cause, record_version, at } => {
                    running = (record_version == record.version()).then_some((cause, at))
                }
                Line::Ended => running = None,
            }
        }
        tracker.state = State::Covering(log);
        tracker.repository = Repository::around(&tracker.workspace.root);
        if let Some((cause, at)) = running {
            tracker.began = Some(at);
            tracker.finish(cause, record, |_| true)?;
        }
        Ok(())
    }

    pub fn is_scanned(&self) -> bool {
        !matches!(self.state, State::Unscanned)
    }

    pub fn is_in_command(&self) -> bool {
        self.began.is_some()
    }

    pub fn is_too_big(&self) -> bool {
        matches!(self.state, State::TooBig)
    }

    /// Differs whenever the covered files do, build output aside. Call `catch_up` first.
    pub fn digest(&self) -> u64 {
        self.digest
    }

    /// Readable whenever something may have changed.
    pub fn alarm(&self) -> Option<std::os::fd::OwnedFd> {
        self.watch.alarm()
    }

    pub fn covers(&self, name: &Path) -> bool {
        self.entries.get(name.as_os_str()).is_some_and(|entry| entry.1 != Cover::Opaque)
    }

    /// Each file or folder of which no copy is held.
    pub fn uncaptured(&self) -> impl Iterator<Item = &PathBuf> {
        self.uncaptured.iter()
    }

    /// Catches up with the disk. Whatever changed since the last command is not a command's doing.
    pub fn catch_up(&mut self, cancel: &CancellationToken) -> io::Result<()> {
        let mut index = None;
        if !self.is_scanned() {
            self.repository = Repository::around(&self.workspace.root);
            index = self.repository.as_ref().and_then(|repository| Index::read(repository, &self.workspace.root));
            self.watch = Watch::start();
            self.state = State::Covering(Log::create(&self.file, self.quota)?);
        }
        match self.refresh(index.as_ref(), cancel) {
            Ok(_) => return Ok(()),
            Err(Abandoned::TooBig) => self.state = State::TooBig,
            Err(Abandoned::Cancelled) => self.state = State::Unscanned,
        }
        (self.entries, self.unsaved, self.watch) = Default::default();
        std::fs::remove_file(&self.file)
    }

    /// Makes the baseline durable. Call `catch_up` first.
    pub fn begin(&mut self, cause: &Cause, record: &Record) -> io::Result<()> {
        let State::Covering(log) = &mut self.state else {
            // Unwatched, any command may have changed anything.
            self.digest = self.digest.wrapping_add(1);
            return Ok(());
        };
        let line = |(name, entry): (&OsString, Option<&Entry>)| match entry {
            Some(entry) => Line::Is(Path::new(name).into(), entry.clone()),
            None => Line::Gone(Path::new(name).into()),
        };
        match &self.unsaved {
            Some(names) => log.append(names.iter().map(|name| line((name, self.entries.get(name)))))?,
            None => log.append(self.entries.iter().map(|(name, entry)| line((name, Some(entry)))))?,
        }
        let at = log.written_at()?;
        log.append([Line::Began { cause: cause.clone(), record_version: record.version(), at }])?;
        log.sync()?;
        self.unsaved = Some(BTreeSet::new());
        self.began = Some(at);
        Ok(())
    }

    /// Records what has changed since `begin`, and returns it.
    pub fn finish(
        &mut self,
        cause: Cause,
        record: &mut Record,
        is_uncertain: impl Fn(&Path) -> bool,
    ) -> io::Result<Vec<Change>> {
        let Some(began) = self.began else { return Ok(Vec::new()) };
        let were_shared = self.shared.clone();
        let differences = self.refresh(None, &CancellationToken::new());
        let differences = differences.map_err(|_| io::Error::other("the project has grown too big to cover"))?;
        let moved: HashSet<_> = differences.iter().filter_map(|(_, old)| old.as_ref()?.0.content()).copied().collect();
        let is_lost_data = |(name, old): &Difference| {
            old.as_ref().is_some_and(|old| !old.0.is_captured())
                && !self.entries.contains_key(name)
                && !ignored::has_build_name(name.as_ref())
        };
        // What is new may be all that is left of it.
        let has_lost_data = differences.iter().any(is_lost_data);
        let mut changes = Vec::new();
        for (name, old) in differences {
            let (path, new) = (PathBuf::from(&name), self.entries.get(&name).cloned());
            let before = match (old, &new) {
                (None, Some(Entry(_, Cover::Opaque, _))) => continue,
                // It was moved here from somewhere that is not covered, so deleting it would lose it.
                (None, Some(Entry(Node::File { content, .. }, ..)))
                    if !moved.contains(content) && self.is_older(&path, began) =>
                {
                    Node::NotCaptured
                }
                (old, _) => self.node(old),
            };
            let uncertain = is_uncertain(&path) || (has_lost_data && before.is_absent());
            let apart = self.shared.contains(&path) && !were_shared.contains(&path);
            changes.push(Change { before, after: self.node(new), uncertain, apart, path });
        }
        let recorded = record.observe(cause, &changes)?;
        self.began = None;
        if let State::Covering(log) = &mut self.state {
            let _ = log.append([Line::Ended]);
        }
        Ok(recorded)
    }

    /// Copies what was left to git, before a command that could destroy git's copy as well.
    pub fn stop_relying_on_git(&mut self) {
        let ids: Vec<_> = self.entries.values().filter_map(|entry| entry.0.content()).copied().collect();
        for id in ids {
            if let (Some(content), State::Covering(log)) = (self.content(id), &mut self.state) {
                let _ = log.put(&content);
            }
        }
    }

    /// What at or under this path could not be brought back.
    pub fn gaps(&self, name: &Path) -> Vec<PathBuf> {
        if name.ancestors().any(|part| self.uncaptured.contains(part)) {
            return vec![name.into()];
        }
        self.uncaptured.iter().filter(|gap| gap.starts_with(name)).cloned().collect()
    }

    fn is_older(&self, name: &Path, time: SystemTime) -> bool {
        self.workspace
            .root
            .join(name)
            .symlink_metadata()
            .and_then(|found| found.created())
            .is_ok_and(|born| born < time)
    }

    fn node(&mut self, entry: Option<Entry>) -> Node {
        entry.map_or(Node::Absent, |entry| entry.0.map(|&id| self.content(id)))
    }

    fn content(&mut self, id: ContentId) -> Option<crate::change::Content> {
        let State::Covering(log) = &self.state else { return None };
        log.get(id).or_else(|| {
            if self.objects.is_none() {
                self.objects = Objects::open(self.repository.as_ref()?);
            }
            self.objects.as_ref()?.get(id)
        })
    }

    /// The known entries below a folder.
    fn under(&self, folder: &Path) -> impl Iterator<Item = &OsString> + use<'_> {
        let prefix = folder.join("").into_os_string();
        let names = self.entries.range(prefix.clone()..).map(|(name, _)| name);
        names.take_while(move |name| name.as_encoded_bytes().starts_with(prefix.as_encoded_bytes()))
    }

    /// The fewest paths under which everything that may have changed lies.
    fn suspects(&mut self) -> Vec<PathBuf> {
        let Some(mut touched) = self.watch.touched().filter(|_| !self.entries.is_empty()) else {
            return self.workspace.tops().map(|top| self.workspace.name(top).into()).collect();
        };
        touched.extend(self.shared.iter().cloned());
        let is_covered = |folder: &Path| self.entries.get(folder.as_os_str()).is_some_and(|entry| entry.0.is_folder());
        let is_top = |path: &&PathBuf| {
            path.parent().is_some_and(is_covered) && !path.ancestors().skip(1).any(|above| touched.contains(above))
        };
        touched.iter().filter(is_top).cloned().collect()
    }

    fn refresh(&mut self, index: Option<&Index>, cancel: &CancellationToken) -> Result<Vec<Difference>, Abandoned> {
        let tops = self.suspects();
        let State::Covering(log) = &mut self.state else { return Ok(Vec::new()) };
        let ignores = Ignores::new(&self.workspace.root, self.repository.as_ref());
        let scan =
            Scan { workspace: &self.workspace, known: &self.entries, ignores, index, watch: &mut self.watch, cancel };
        let found = scan.run(&tops, &Mutex::new(log))?;
        self.shared = found.iter().filter(|each| each.is_shared).map(|each| each.name.clone()).collect();
        if self.entries.is_empty() {
            self.entries = found.into_iter().map(|each| (each.name.into(), each.entry)).collect();
            self.unsaved = None;
            self.uncaptured =
                self.entries.iter().filter(|(_, entry)| !entry.0.is_captured()).map(|(name, _)| name.into()).collect();
            return Ok(Vec::new());
        }
        let present: HashSet<_> = found.iter().map(|each| each.name.as_os_str()).collect();
        let known = tops.iter().flat_map(|top| self.under(top).map(OsString::as_os_str).chain([top.as_os_str()]));
        let gone: Vec<OsString> = known.filter(|name| !present.contains(name)).map(Into::into).collect();
        let mut differences: Vec<_> = gone
            .into_iter()
            .filter_map(|name| self.entries.remove_entry(&name))
            .map(|(name, old)| (name, Some(old)))
            .collect();
        for Found { name, entry, .. } in found {
            let old = self.entries.insert(name.clone().into(), entry.clone());
            let is_same = |old: &Entry| old.0 == entry.0 && (entry.0.is_captured() || old.2.0 == entry.2.0);
            if !old.as_ref().is_some_and(is_same) {
                differences.push((name.into(), old));
            }
        }
        for (name, old) in &differences {
            match self.entries.get(name).is_some_and(|entry| !entry.0.is_captured()) {
                true => self.uncaptured.insert(name.into()),
                false => self.uncaptured.remove(Path::new(name)),
            };
            self.digest ^= share_of_digest(name, old.as_ref()) ^ share_of_digest(name, self.entries.get(name));
        }
        if let Some(unsaved) = &mut self.unsaved {
            unsaved.extend(differences.iter().map(|(name, _)| name.clone()));
        }
        Ok(differences)
    }
}

fn share_of_digest(name: &OsString, entry: Option<&Entry>) -> u64 {
    let is_output =
        |cover| cover == Cover::Opaque || (cover == Cover::Small && ignored::has_output_ending(name.as_ref()));
    match entry {
        Some(Entry(node, cover, stamp)) if !is_output(*cover) && !node.is_folder() => {
            BuildHasherDefault::<DefaultHasher>::new().hash_one((name, node, (!node.is_captured()).then_some(stamp.0)))
        }
        _ => 0,
    }
}

impl Drop for Tracker {
    fn drop(&mut self) {
        // While a command's changes are unrecorded, the baseline is all that can bring them back.
        if self.began.is_none() && matches!(self.state, State::Covering(_)) {
            let _ = std::fs::remove_file(&self.file);
        }
    }
}
