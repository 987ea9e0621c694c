//! Knows the tree as it stood before a command, in order to say what the command did.
//!
//! That baseline is durable before the command starts, so a crash in the middle loses nothing. It
//! is deleted when the session ends; what changed has been copied into the record by then.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::controls::changed_at;
use super::copies::Copies;
use super::scan::{Abandoned, Cover, Entries, Entry};
use super::survey::{Difference, Survey};
use crate::change::{Certainty, Change, ContentId, Node};
use crate::view::files::{Tree, ignored};
use crate::view::store::quota::BASELINE;
use crate::view::store::{Cause, Log, Record, Step, StoredPath, Syncing};

/// The baseline file is rewritten only once it holds this many superseded bytes.
const LEAST_WASTE: u64 = 32 << 20;
/// New content that did not fit in the baseline is read again for the record, up to this much a command.
const MOST_REREAD_BYTES: u64 = 64 << 20;
/// About what a blob's header adds to its size in the log.
const BLOB_OVERHEAD: u64 = 50;
/// On a busy disk, a new file may appear this long after the time that it is given.
const TIME_TO_APPEAR: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    /// All the entries follow. Any before this are from an attempt that failed.
    Start,
    Is(StoredPath, Entry),
    Gone(StoredPath),
    Began(Began),
    Ended,
}

/// From here on, what changes is this call's doing, unless the record has it from that version on.
#[derive(Clone, Serialize, Deserialize)]
struct Began {
    cause: Cause,
    record_version: usize,
    /// By the file system's clock.
    at: SystemTime,
    /// It runs in the background, and the user works beside it.
    #[serde(default)]
    is_detached: bool,
}

pub struct Tracker {
    tree: Tree,
    quota: u64,
    survey: Survey,
    copies: Copies,
    /// Entries that the baseline file does not have yet; `None` while it has none.
    unsaved: Option<BTreeSet<OsString>>,
    began: Option<Began>,
    /// When `changes` last began to look, if a process has run ever since.
    looked_at: Option<SystemTime>,
    /// Each file or folder of which no copy is held.
    uncaptured: BTreeSet<PathBuf>,
    /// A file has found no room since the space was last shared out.
    lacks_room: bool,
    /// The file's size when it held nothing superseded.
    lean_size: u64,
}

impl Tracker {
    /// Reads the whole tree. `None` where that is too big to cover.
    pub fn scan(tree: Tree, folder: &Path, quota: u64, cancel: &CancellationToken) -> io::Result<Option<Self>> {
        let mut tracker = Self::new(tree, folder, quota, Log::create(&folder.join(BASELINE))?, Entries::new());
        match tracker.survey.refresh(&mut tracker.copies, cancel) {
            Ok(_) => {}
            Err(Abandoned::TooBig) => return Ok(None),
            Err(Abandoned::Cancelled) => return Err(io::ErrorKind::Interrupted.into()),
        }
        tracker.list_uncaptured(tracker.copies.has_kept_all());
        tracker.lacks_room = tracker.has_unheld();
        tracker.lean_size = tracker.copies.log().size();
        tracker.share_out_space();
        Ok(Some(tracker))
    }

    fn new(tree: Tree, folder: &Path, quota: u64, log: Log, entries: Entries) -> Self {
        Self {
            survey: Survey::new(tree.clone(), entries),
            copies: Copies::new(folder, log, quota),
            tree,
            quota,
            unsaved: None,
            began: None,
            looked_at: None,
            uncaptured: BTreeSet::new(),
            lacks_room: false,
            lean_size: 0,
        }
    }

    /// Records what a command had done when its session crashed, or ended with no room to record it.
    /// Where there is still no room, the baseline stays for the next attempt.
    pub fn recover(tree: Tree, folder: &Path, quota: u64, record: &mut Record) -> io::Result<()> {
        let Some((log, lines)) = Log::open(&folder.join(BASELINE), true)? else { return Ok(()) };
        let mut entries = Entries::new();
        let mut pending = Vec::new();
        let mut began = None;
        for line in lines {
            match line {
                Line::Start => pending.clear(),
                Line::Is(path, entry) => pending.push((PathBuf::from(path), Some(entry))),
                Line::Gone(path) => pending.push((PathBuf::from(path), None)),
                // Entries count only with the line that follows them.
                Line::Began(newest) => {
                    began = Some(newest);
                    for (path, entry) in pending.drain(..) {
                        match entry {
                            Some(entry) => entries.insert(path.into(), entry),
                            None => entries.remove(path.as_os_str()),
                        };
                    }
                }
                Line::Ended => began = None,
            }
        }
        let mut tracker = Self::new(tree, folder, quota, log, entries);
        tracker.began = began.clone();
        let Some(Began { cause, record_version, is_detached, .. }) = began else { return Ok(()) };
        let recorded = record.changes_since(record_version).into_iter().map(|change| (change.path, change.after));
        let mut changes = tracker.changes(&recorded.collect());
        for change in &mut changes {
            change.certainty = if is_detached { Certainty::Unattributed } else { Certainty::Uncertain };
        }
        let _ = record.observe(Step::new(cause, changes).copying_uncaptured(true));
        tracker.end(record);
        Ok(())
    }

    /// When the running command began, by the file system's clock.
    pub fn began(&self) -> Option<SystemTime> {
        self.began.as_ref().map(|began| began.at)
    }

    /// Differs whenever the covered files do, build output aside. Call `catch_up` first.
    pub fn digest(&self) -> u64 {
        self.survey.digest()
    }

    /// Readable whenever something may have changed. `None` where the system watches no more.
    pub fn alarm(&self) -> Option<OwnedFd> {
        self.survey.alarm()
    }

    pub fn entry_count(&self) -> usize {
        self.survey.entries().len()
    }

    pub fn take_uncovered_touches(&mut self) -> BTreeSet<PathBuf> {
        self.survey.take_uncovered_touches()
    }

    /// The files that were written while the command ran, and hold what they held before. Call `changes` first.
    pub fn rewritten(&self) -> BTreeSet<PathBuf> {
        let is_written = |name: &&PathBuf| {
            self.tree.metadata(name).and_then(|found| found.modified()).is_ok_and(|time| Some(time) > self.began())
        };
        self.survey.rewritten().iter().filter(is_written).cloned().collect()
    }

    /// How often the tree has grown past what can be covered.
    pub fn overflows(&self) -> u64 {
        self.survey.overflows()
    }

    pub fn watch_dependencies(&mut self) {
        self.survey.watch_dependencies(self.uncaptured.iter());
    }

    pub fn covers(&self, name: &Path) -> bool {
        self.cover(name).is_some_and(|cover| cover != Cover::Opaque)
    }

    /// Whether git would show it: it is covered, and tracked or not ignored.
    pub fn is_project_file(&self, name: &Path) -> bool {
        self.cover(name) == Some(Cover::Whole)
    }

    pub fn is_tracked(&self, name: &Path) -> bool {
        self.survey.is_tracked(name)
    }

    fn cover(&self, name: &Path) -> Option<Cover> {
        self.survey.entries().get(name.as_os_str()).map(|entry| entry.cover)
    }

    pub fn uncaptured(&self) -> impl Iterator<Item = &PathBuf> {
        self.uncaptured.iter()
    }

    /// What at or under this path could not be brought back.
    pub fn gaps(&self, name: &Path) -> Vec<PathBuf> {
        let is_unlisted = self.survey.unlisted().any(|folder| name != folder && name.starts_with(folder));
        if is_unlisted || name.ancestors().any(|part| self.uncaptured.contains(part)) {
            return vec![name.into()];
        }
        let uncaptured = self.uncaptured.range(name.to_owned()..).take_while(|gap| gap.starts_with(name));
        uncaptured.chain(self.survey.unlisted().filter(|folder| folder.starts_with(name))).cloned().collect()
    }

    /// Catches up with the disk. Whatever changed since the last command is not a command's doing.
    pub fn catch_up(&mut self) {
        self.looked_at = None;
        let differences = self.survey.refresh(&mut self.copies, &CancellationToken::new()).unwrap_or_default();
        self.take_note(&differences);
        self.widen();
        if self.began.is_none() {
            self.share_out_space();
        }
    }

    fn widen(&mut self) {
        let differences = self.survey.widen(&mut self.copies);
        self.take_note(&differences);
    }

    pub fn pin_packs(&self) {
        self.copies.pin_packs();
    }

    /// Makes the baseline durable. Call it after `catch_up`, or once the record has what `changes` gave.
    pub fn begin(&mut self, cause: &Cause, is_detached: bool, record: &mut Record) -> io::Result<()> {
        self.widen();
        if self.began.is_some() && record.flush().is_err() {
            // The baseline on disk stays where it is, so it accounts for this command as well.
            return Ok(());
        }
        match self.save(cause, is_detached, record.version()) {
            Err(error) if record.reserve().release_for(&error) => self.save(cause, is_detached, record.version()),
            saved => saved,
        }
    }

    fn save(&mut self, cause: &Cause, is_detached: bool, record_version: usize) -> io::Result<()> {
        let is_saved = self.unsaved.as_ref().is_some_and(BTreeSet::is_empty);
        let is_same = |began: &Began| {
            (&began.cause, began.is_detached, began.record_version) == (cause, is_detached, record_version)
        };
        if is_saved && self.began.as_ref().is_some_and(is_same) {
            return Ok(());
        }
        if self.began.is_some() && self.needs_sharing_out() {
            self.close();
            self.share_out_space();
        }
        let entries = self.survey.entries();
        let log = self.copies.log();
        let line = |name: &OsString, entry: Option<&Entry>| match entry {
            Some(entry) => Line::Is(Path::new(name).into(), entry.clone()),
            None => Line::Gone(Path::new(name).into()),
        };
        match &self.unsaved {
            Some(names) => log.append(names.iter().map(|name| line(name, entries.get(name))))?,
            None => {
                let all = entries.iter().map(|(name, entry)| line(name, Some(entry)));
                log.append([Line::Start].into_iter().chain(all))?;
            }
        }
        let began = Began { cause: cause.clone(), record_version, at: log.now()?, is_detached };
        log.append_durably(Line::Began(began.clone()), Syncing::AtOnce, |_| {})?;
        if self.unsaved.replace(BTreeSet::new()).is_none() {
            self.lean_size = log.size();
        }
        self.began = Some(began);
        Ok(())
    }

    /// What has changed since the last look, of which `explained` gives the state that others left.
    pub fn changes(&mut self, explained: &HashMap<PathBuf, Node>) -> Vec<Change> {
        let Some(began) = self.began() else { return Vec::new() };
        // A background command also makes files between one look and the `begin` that follows it.
        let last_look = self.looked_at.replace(SystemTime::now() - TIME_TO_APPEAR);
        let unseen_since = last_look.map_or(began, |time| time.min(began));
        let were_shared = self.survey.shared().clone();
        let were_unlisted: HashSet<_> = self.survey.unlisted().cloned().collect();
        let differences = self.survey.refresh(&mut self.copies, &CancellationToken::new()).unwrap_or_default();
        // After `gzip data.csv` on a file of which no copy is held, the new file is the only copy.
        let has_lost_data = differences.iter().any(|difference| self.is_lost_data(difference));
        self.take_note(&differences);
        let held_before = differences.iter().filter_map(|difference| difference.old.as_ref());
        let mut known =
            KnownBefore::of(held_before.filter(|old| old.node.content().is_some_and(|&id| self.copies.has(id))));
        // A new name for a file that is covered under another is no loss either.
        let added: HashSet<_> =
            differences.iter().filter(|each| each.old.is_none()).map(|each| Path::new(&each.name)).collect();
        let older_names = self.survey.shared().iter().filter(|name| !added.contains(name.as_path()));
        known.inodes.extend(older_names.filter_map(|name| Some(self.survey.entries().get(name.as_os_str())?.inode)));
        let mut reread_room = MOST_REREAD_BYTES;
        let mut changes = Vec::new();
        for Difference { name, old } in differences {
            let new = self.survey.entries().get(&name).cloned();
            let path = PathBuf::from(name);
            let has_new_inode = old.as_ref().map(|old| old.inode) != new.as_ref().map(|new| new.inode);
            let explanation = explained.get(&path);
            let is_as_explained = |node: &Node| new.as_ref().map_or(Node::Absent, |new| new.node.clone()) == node.ids();
            let is_newly_seen = old.is_none() && path.ancestors().any(|folder| were_unlisted.contains(folder));
            let before = match (explanation, old, &new) {
                (Some(node), ..) if is_as_explained(node) => continue,
                (Some(node), ..) => node.clone(),
                (None, None, Some(Entry { cover: Cover::Opaque, .. })) => continue,
                // Nothing is known of what was there, so even a new file may have taken an old one's place.
                (None, ..) if is_newly_seen && self.has_changed_since(&path, began) => Node::NotCaptured,
                (None, ..) if is_newly_seen => continue,
                (None, ..) if were_unlisted.contains(&path) && self.may_have_lost_entries(&path, began) => {
                    Node::NotCaptured
                }
                // It came from somewhere that is not covered, so deleting it would lose it.
                (None, None, Some(new))
                    if !new.node.is_folder() && !known.includes(new) && self.is_older(&path, unseen_since) =>
                {
                    Node::NotCaptured
                }
                (None, old, _) => self.node(old.as_ref()),
            };
            let after = self.current_node(&path, new.as_ref(), &mut reread_room);
            let certainty = if has_lost_data && before.is_absent() { Certainty::Uncertain } else { Certainty::Sure };
            // Its inode tells a file that has become a link to another from one that has only been linked to.
            let apart = self.survey.shared().contains(&path) && !were_shared.contains(&path) && has_new_inode;
            changes.push(Change { certainty, apart, ..Change::new(path, before, after) });
        }
        // Now, so that a check in the same command is held against the wider cover.
        self.widen();
        changes
    }

    /// No command is running any more. The baseline moves on only if the record is on disk.
    pub fn end(&mut self, record: &mut Record) {
        if record.flush().is_ok() {
            self.close();
        }
    }

    fn close(&mut self) {
        if self.began.take().is_some() {
            let _ = self.copies.log().append([Line::Ended]);
        }
    }

    fn take_note(&mut self, differences: &[Difference]) {
        for Difference { name, .. } in differences {
            let node = self.survey.entries().get(name).map(|entry| &entry.node);
            let is_unheld = node.and_then(Node::content).is_some_and(|&id| !self.copies.has(id));
            if is_unheld || node.is_some_and(|node| !node.is_captured()) {
                self.uncaptured.insert(name.into());
            } else {
                self.uncaptured.remove(Path::new(name));
            }
            self.lacks_room |= is_unheld;
            if let Some(unsaved) = &mut self.unsaved {
                unsaved.insert(name.clone());
            }
        }
    }

    /// `is_all_held` spares looking up each file's content.
    fn list_uncaptured(&mut self, is_all_held: bool) {
        let is_unheld = |&id: &ContentId| !is_all_held && !self.copies.has(id);
        let is_uncaptured = |node: &Node<ContentId>| !node.is_captured() || node.content().is_some_and(is_unheld);
        let entries = self.survey.entries().iter();
        self.uncaptured =
            entries.filter(|(_, entry)| is_uncaptured(&entry.node)).map(|(name, _)| name.into()).collect();
    }

    /// Whether some file could be captured, were there room.
    fn has_unheld(&self) -> bool {
        let has_content = |name: &PathBuf| {
            self.survey.entries().get(name.as_os_str()).is_some_and(|entry| entry.node.content().is_some())
        };
        self.uncaptured.iter().any(has_content)
    }

    fn needs_sharing_out(&mut self) -> bool {
        self.lacks_room || self.copies.log().size() > 2 * self.lean_size + LEAST_WASTE
    }

    /// Gives the room to the smallest files, which are the likeliest to be somebody's work, and drops
    /// what is superseded. A fifth stays free, so that this is not needed again at once.
    fn share_out_space(&mut self) {
        if !self.needs_sharing_out() {
            return;
        }
        let is_wasteful = !std::mem::take(&mut self.lacks_room);
        let mut files: Vec<_> = self
            .survey
            .entries()
            .iter()
            .filter_map(|(name, entry)| Some((entry.size, name, *entry.node.content()?)))
            .collect();
        files.retain(|(_, _, id)| !self.copies.is_in_pack(*id));
        files.sort_by_key(|(size, ..)| *size);
        let mut room = self.quota / 5 * 4;
        let mut fitting = 0;
        for (size, ..) in &files {
            let Some(left) = room.checked_sub(size + BLOB_OVERHEAD) else { break };
            room = left;
            fitting += 1;
        }
        files.truncate(fitting);
        let tree = &self.tree;
        let from_disk = |name: &OsString, id| {
            tree.read(name.as_ref()).ok()?.content().filter(|content| content.id() == id).cloned()
        };
        // A disk that was full may have room again.
        for (_, name, id) in &files {
            if !self.copies.has(*id) {
                self.copies.keep(from_disk(name, *id).as_slice());
            }
        }
        if is_wasteful || files.iter().any(|(_, _, id)| !self.copies.has(*id)) {
            let refill = |old: &Log, new: &mut Log| {
                let mut contents =
                    files.iter().filter_map(|(_, name, id)| old.get(*id).or_else(|| from_disk(name, *id)));
                contents.try_for_each(|content| new.put(&content, u64::MAX).map(drop))
            };
            match self.copies.replace(refill) {
                Ok(()) => self.unsaved = None,
                Err(_) => self.lacks_room = !is_wasteful,
            }
            self.lean_size = self.copies.log().size();
        }
        self.list_uncaptured(false);
    }

    fn is_lost_data(&self, Difference { name, .. }: &Difference) -> bool {
        let is_gone = self.uncaptured.contains(Path::new(name)) && !self.survey.entries().contains_key(name);
        is_gone && ignored::may_be_work(name.as_ref())
    }

    fn is_older(&self, name: &Path, time: SystemTime) -> bool {
        self.tree.metadata(name).and_then(|found| found.created()).is_ok_and(|born| born < time)
    }

    fn has_changed_since(&self, name: &Path, time: SystemTime) -> bool {
        self.tree.metadata(name).ok().is_none_or(|found| changed_at(&found) >= time)
    }

    fn may_have_lost_entries(&self, folder: &Path, since: SystemTime) -> bool {
        self.tree.metadata(folder).and_then(|found| found.modified()).ok().is_none_or(|modified| modified >= since)
    }

    fn node(&mut self, entry: Option<&Entry>) -> Node {
        entry.map_or(Node::Absent, |entry| entry.node.map(|&id| self.copies.get(id, self.survey.repository())))
    }

    /// The record may have room for what the baseline had not.
    fn current_node(&mut self, name: &Path, entry: Option<&Entry>, room: &mut u64) -> Node {
        let node = self.node(entry);
        let Some(entry) = entry.filter(|entry| !node.is_captured() && entry.node.is_captured() && entry.size <= *room)
        else {
            return node;
        };
        *room -= entry.size;
        self.tree.read(name).ok().filter(|found| found.ids() == entry.node).unwrap_or(node)
    }
}

/// The held files that have changed or gone, to know them again under other names.
struct KnownBefore {
    contents: HashSet<ContentId>,
    inodes: HashSet<u64>,
}

impl KnownBefore {
    fn of<'a>(entries: impl Iterator<Item = &'a Entry>) -> Self {
        let (contents, inodes) = entries.filter_map(|entry| Some((*entry.node.content()?, entry.inode))).unzip();
        Self { contents, inodes }
    }

    fn includes(&self, entry: &Entry) -> bool {
        self.inodes.contains(&entry.inode) || entry.node.content().is_some_and(|id| self.contents.contains(id))
    }
}

impl Drop for Tracker {
    fn drop(&mut self) {
        // While a command's changes are unrecorded, the baseline is all that can bring them back.
        if self.began.is_none() {
            self.copies.delete();
        }
    }
}
