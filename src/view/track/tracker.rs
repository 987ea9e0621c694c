//! Knows the tree as it stood before a command, in order to say what the command did.
//!
//! That baseline is durable before the command starts, so a crash in the middle loses nothing. It
//! is deleted when the session ends; what changed has been copied into the record by then.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::git::{Index, Objects};
use super::scan::{Abandoned, Cover, Entries, Entry, Found, Scan};
use super::watch::Watch;
use crate::change::{Change, Content, ContentId, Node};
use crate::view::files::Tree;
use crate::view::files::ignored::{self, Ignores};
use crate::view::store::{Cause, Log, Record, StoredPath};
use crate::workspace::repository::Repository;

const BASELINE: &str = "baseline.log";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Is(StoredPath, Entry),
    Gone(StoredPath),
    Began(Began),
    Ended,
}

/// From here on, what changes is this call's doing.
#[derive(Clone, Serialize, Deserialize)]
struct Began {
    cause: Cause,
    record_version: usize,
    /// By the file system's clock.
    at: SystemTime,
}

enum State {
    Unscanned,
    TooBig,
    Covering(Log),
}

/// An entry that is not as it was known.
struct Difference {
    name: OsString,
    old: Option<Entry>,
}

pub struct Tracker {
    tree: Tree,
    repository: Option<Repository>,
    objects: Option<Objects>,
    file: PathBuf,
    quota: u64,
    state: State,
    entries: Entries,
    /// Files with further names, through which they can change unheard.
    shared: BTreeSet<PathBuf>,
    /// Entries that the baseline file does not have yet; `None` while it has none.
    unsaved: Option<BTreeSet<OsString>>,
    watch: Watch,
    began: Option<Began>,
    digest: u64,
    uncaptured: BTreeSet<PathBuf>,
}

impl Tracker {
    /// Nothing is scanned until a command is about to need it.
    pub fn new(tree: Tree, folder: &Path, quota: u64) -> Self {
        Self {
            tree,
            repository: None,
            objects: None,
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
    pub fn recover(tree: Tree, folder: &Path, quota: u64, record: &mut Record) -> io::Result<()> {
        let mut tracker = Self::new(tree, folder, quota);
        let Some((log, lines)) = Log::open(&tracker.file, Some(quota))? else { return Ok(()) };
        for line in lines {
            match line {
                Line::Is(path, entry) => _ = tracker.entries.insert(PathBuf::from(path).into(), entry),
                Line::Gone(path) => _ = tracker.entries.remove(PathBuf::from(path).as_os_str()),
                Line::Began(began) => tracker.began = (began.record_version == record.version()).then_some(began),
                Line::Ended => tracker.began = None,
            }
        }
        tracker.state = State::Covering(log);
        tracker.repository = tracker.tree.workspace().repository();
        if let Some(Began { cause, .. }) = tracker.began.clone() {
            record.observe(cause, &tracker.changes(|_| true)?)?;
            tracker.end();
        }
        Ok(())
    }

    pub fn is_scanned(&self) -> bool {
        !matches!(self.state, State::Unscanned)
    }

    pub fn is_too_big(&self) -> bool {
        matches!(self.state, State::TooBig)
    }

    /// When the running command began, by the file system's clock.
    pub fn began(&self) -> Option<SystemTime> {
        self.began.as_ref().map(|began| began.at)
    }

    /// Differs whenever the covered files do, build output aside. Call `catch_up` first.
    pub fn digest(&self) -> u64 {
        self.digest
    }

    /// Readable whenever something may have changed.
    pub fn alarm(&self) -> Option<OwnedFd> {
        self.watch.alarm()
    }

    pub fn covers(&self, name: &Path) -> bool {
        self.entries.get(name.as_os_str()).is_some_and(|entry| entry.cover != Cover::Opaque)
    }

    /// Each file or folder of which no copy is held.
    pub fn uncaptured(&self) -> impl Iterator<Item = &PathBuf> {
        self.uncaptured.iter()
    }

    /// What at or under this path could not be brought back.
    pub fn gaps(&self, name: &Path) -> Vec<PathBuf> {
        if name.ancestors().any(|part| self.uncaptured.contains(part)) {
            return vec![name.into()];
        }
        self.uncaptured.iter().filter(|gap| gap.starts_with(name)).cloned().collect()
    }

    /// Catches up with the disk. Whatever changed since the last command is not a command's doing.
    pub fn catch_up(&mut self, cancel: &CancellationToken) -> io::Result<()> {
        let mut index = None;
        if !self.is_scanned() {
            let workspace = self.tree.workspace();
            self.repository = workspace.repository();
            index = self.repository.as_ref().and_then(|repository| Index::read(repository, workspace.project()));
            self.watch = Watch::start();
            self.state = State::Covering(Log::create(&self.file, self.quota)?);
        }
        let Err(abandoned) = self.refresh(index.as_ref(), cancel) else { return Ok(()) };
        self.entries.clear();
        self.unsaved = None;
        self.watch = Watch::default();
        // What changed before the next scan will never be known.
        self.digest = self.digest.wrapping_add(1);
        let removed = std::fs::remove_file(&self.file);
        match abandoned {
            Abandoned::TooBig => {
                self.state = State::TooBig;
                removed
            }
            Abandoned::Cancelled => {
                self.state = State::Unscanned;
                Err(io::ErrorKind::Interrupted.into())
            }
        }
    }

    /// Makes the baseline durable. Call `catch_up` or `changes` first.
    pub fn begin(&mut self, cause: &Cause, record_version: usize) -> io::Result<()> {
        let State::Covering(log) = &mut self.state else {
            // Unwatched, any command may have changed anything.
            self.digest = self.digest.wrapping_add(1);
            return Ok(());
        };
        let is_saved = self.unsaved.as_ref().is_some_and(BTreeSet::is_empty);
        let is_same = |began: &Began| began.cause == *cause && began.record_version == record_version;
        if is_saved && self.began.as_ref().is_some_and(is_same) {
            return Ok(());
        }
        let line = |name: &OsString, entry: Option<&Entry>| match entry {
            Some(entry) => Line::Is(Path::new(name).into(), entry.clone()),
            None => Line::Gone(Path::new(name).into()),
        };
        match &self.unsaved {
            Some(names) => log.append(names.iter().map(|name| line(name, self.entries.get(name))))?,
            None => log.append(self.entries.iter().map(|(name, entry)| line(name, Some(entry))))?,
        }
        let began = Began { cause: cause.clone(), record_version, at: log.written_at()? };
        log.append_durably(Line::Began(began.clone()))?;
        self.unsaved = Some(BTreeSet::new());
        self.began = Some(began);
        Ok(())
    }

    /// What has changed since `begin`. Call `end` or `begin` once it is recorded.
    pub fn changes(&mut self, is_uncertain: impl Fn(&Path) -> bool) -> io::Result<Vec<Change>> {
        let Some(began) = self.began() else { return Ok(Vec::new()) };
        let were_shared = self.shared.clone();
        let differences = self.refresh(None, &CancellationToken::new());
        let differences = differences.map_err(|_| io::Error::other("the project has grown too big to cover"))?;
        let old_contents: HashSet<_> =
            differences.iter().filter_map(|difference| difference.old.as_ref()?.node.content()).copied().collect();
        // After `gzip data.csv` on a file of which no copy is held, the new file is the only copy.
        let has_lost_data = differences.iter().any(|difference| self.is_lost_data(difference));
        let mut changes = Vec::new();
        for Difference { name, old } in differences {
            let new = self.entries.get(&name).cloned();
            let path = PathBuf::from(name);
            let before = match (old, &new) {
                (None, Some(Entry { cover: Cover::Opaque, .. })) => continue,
                // It was moved here from somewhere that is not covered, so deleting it would lose it.
                (None, Some(Entry { node: Node::File { content, .. }, .. }))
                    if !old_contents.contains(content) && self.is_older(&path, began) =>
                {
                    Node::NotCaptured
                }
                (old, _) => self.node(old),
            };
            let uncertain = is_uncertain(&path) || (has_lost_data && before.is_absent());
            let apart = self.shared.contains(&path) && !were_shared.contains(&path);
            changes.push(Change { before, after: self.node(new), uncertain, apart, path });
        }
        Ok(changes)
    }

    /// No command is running any more.
    pub fn end(&mut self) {
        if let (Some(_), State::Covering(log)) = (self.began.take(), &mut self.state) {
            let _ = log.append([Line::Ended]);
        }
    }

    /// Copies what was left to git, before a command that could destroy git's copy as well.
    pub fn stop_relying_on_git(&mut self) {
        let ids: Vec<_> = self.entries.values().filter_map(|entry| entry.node.content()).copied().collect();
        for id in ids {
            if let (Some(content), State::Covering(log)) = (self.content(id), &mut self.state) {
                let _ = log.put(&content);
            }
        }
    }

    fn is_lost_data(&self, Difference { name, old }: &Difference) -> bool {
        let was_uncaptured = old.as_ref().is_some_and(|old| !old.node.is_captured());
        was_uncaptured && !self.entries.contains_key(name) && !ignored::has_build_name(name.as_ref())
    }

    fn is_older(&self, name: &Path, time: SystemTime) -> bool {
        self.tree.metadata(name).and_then(|found| found.created()).is_ok_and(|born| born < time)
    }

    fn node(&mut self, entry: Option<Entry>) -> Node {
        entry.map_or(Node::Absent, |entry| entry.node.map(|&id| self.content(id)))
    }

    fn content(&mut self, id: ContentId) -> Option<Content> {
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
            let workspace = self.tree.workspace();
            return workspace.tops().map(|top| workspace.name(top).into()).collect();
        };
        touched.extend(self.shared.iter().cloned());
        let is_covered =
            |folder: &Path| self.entries.get(folder.as_os_str()).is_some_and(|entry| entry.node.is_folder());
        let is_top = |path: &&PathBuf| {
            path.parent().is_some_and(is_covered) && !path.ancestors().skip(1).any(|above| touched.contains(above))
        };
        touched.iter().filter(is_top).cloned().collect()
    }

    fn refresh(&mut self, index: Option<&Index>, cancel: &CancellationToken) -> Result<Vec<Difference>, Abandoned> {
        let tops = self.suspects();
        let State::Covering(log) = &mut self.state else { return Ok(Vec::new()) };
        if tops.is_empty() {
            return Ok(Vec::new());
        }
        let ignores = Ignores::new(self.tree.workspace());
        let scan = Scan { tree: &self.tree, known: &self.entries, ignores, index, watch: &mut self.watch, cancel };
        let found = scan.run(&tops, &Mutex::new(log))?;
        self.shared = found.iter().filter(|each| each.is_shared).map(|each| each.name.clone()).collect();
        if self.entries.is_empty() {
            self.take_first_scan(found);
            return Ok(Vec::new());
        }
        let differences = self.take_scan(&tops, found);
        for Difference { name, old } in &differences {
            let new = self.entries.get(name);
            if new.is_some_and(|entry| !entry.node.is_captured()) {
                self.uncaptured.insert(name.into());
            } else {
                self.uncaptured.remove(Path::new(name));
            }
            self.digest ^= share_of_digest(name, old.as_ref()) ^ share_of_digest(name, new);
            if let Some(unsaved) = &mut self.unsaved {
                unsaved.insert(name.clone());
            }
        }
        Ok(differences)
    }

    fn take_first_scan(&mut self, found: Vec<Found>) {
        let uncaptured = found.iter().filter(|each| !each.entry.node.is_captured());
        self.uncaptured = uncaptured.map(|each| each.name.clone()).collect();
        self.entries = found.into_iter().map(|each| (each.name.into(), each.entry)).collect();
        self.unsaved = None;
    }

    /// `found` is all that there is at and under `tops`.
    fn take_scan(&mut self, tops: &[PathBuf], found: Vec<Found>) -> Vec<Difference> {
        let present: HashSet<_> = found.iter().map(|each| each.name.as_os_str()).collect();
        let known = tops.iter().flat_map(|top| self.under(top).map(OsString::as_os_str).chain([top.as_os_str()]));
        let gone: Vec<OsString> = known.filter(|name| !present.contains(name)).map(Into::into).collect();
        let mut differences = Vec::new();
        for name in gone {
            if let Some(old) = self.entries.remove(&name) {
                differences.push(Difference { name, old: Some(old) });
            }
        }
        for Found { name, entry, .. } in found {
            let old = self.entries.insert(name.clone().into(), entry.clone());
            if !old.as_ref().is_some_and(|old| old.is_same_as(&entry)) {
                differences.push(Difference { name: name.into(), old });
            }
        }
        differences
    }
}

fn share_of_digest(name: &OsString, entry: Option<&Entry>) -> u64 {
    let Some(Entry { node, cover, stamp }) = entry else { return 0 };
    let is_output = *cover == Cover::Opaque || (*cover == Cover::Small && ignored::has_output_ending(name.as_ref()));
    if is_output || node.is_folder() {
        return 0;
    }
    let stamp = (!node.is_captured()).then_some(stamp.digest);
    BuildHasherDefault::<DefaultHasher>::new().hash_one((name, node, stamp))
}

impl Drop for Tracker {
    fn drop(&mut self) {
        // While a command's changes are unrecorded, the baseline is all that can bring them back.
        if self.began.is_none() && matches!(self.state, State::Covering(_)) {
            let _ = std::fs::remove_file(&self.file);
        }
    }
}
