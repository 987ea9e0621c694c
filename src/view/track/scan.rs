//! Looks at part of the tree: which entries are covered, and what each holds.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{File, FileType, Metadata};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::git::Index;
use super::watch::Watch;
use crate::change::{Content, ContentId, Node};
use crate::view::files::ignored::{self, Ignores};
use crate::view::files::{Tree, disk};
use crate::view::store::Log;

const MOST_ENTRIES: usize = 400_000;
/// Of files that git does not hold, in the first scan.
const MOST_COPIED_FILES: usize = 50_000;
const MOST_IGNORED_FILE_BYTES: u64 = 1 << 20;
const SMALL_FOLDER_ENTRIES: usize = 100;
/// More than there are cores, because files that are not cached keep a reader waiting for the disk.
const READERS: usize = 16;
const BATCH: usize = 128;
/// A file changed this recently could change again within one tick of the file system's clock.
const RACY: Duration = Duration::from_secs(2);

/// By the bytes of their names, which keeps a folder's entries in one range.
pub type Entries = BTreeMap<OsString, Entry>;

/// What was last seen at a path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredEntry", into = "StoredEntry")]
pub struct Entry {
    pub node: Node<ContentId>,
    pub cover: Cover,
    pub stamp: Stamp,
}

type StoredEntry = (Node<ContentId>, Cover, (u64, bool));

impl From<StoredEntry> for Entry {
    fn from((node, cover, (digest, is_settled)): StoredEntry) -> Self {
        Self { node, cover, stamp: Stamp { digest, is_settled } }
    }
}

impl From<Entry> for StoredEntry {
    fn from(entry: Entry) -> Self {
        (entry.node, entry.cover, (entry.stamp.digest, entry.stamp.is_settled))
    }
}

impl Entry {
    /// Of what no copy is held, only the stamp can tell.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.node == other.node && (self.node.is_captured() || self.stamp.digest == other.stamp.digest)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cover {
    Whole,
    /// An ignored file, which is covered while it is small.
    Small,
    /// An ignored folder, of which only what git tracks is covered.
    Tracked,
    /// Build output, `.git` or a private path: only its disappearance is noticed.
    Opaque,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stamp {
    /// Of the inode, size and times.
    pub digest: u64,
    /// Whether an equal digest proves equal content.
    is_settled: bool,
}

impl Stamp {
    fn of(metadata: &Metadata, now: SystemTime) -> Self {
        let times = [metadata.mtime(), metadata.mtime_nsec(), metadata.ctime(), metadata.ctime_nsec()];
        let fields = [metadata.ino(), metadata.len()].into_iter().chain(times.map(i64::cast_unsigned));
        let digest = fields.fold(0u64, |sum, field| (sum.rotate_left(23) ^ field).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let changed = SystemTime::UNIX_EPOCH + Duration::from_secs(metadata.ctime().max(0) as u64 + 1);
        Self { digest, is_settled: changed + RACY < now }
    }
}

pub struct Found {
    pub name: PathBuf,
    pub entry: Entry,
    /// It has further names, through which it can change unheard.
    pub is_shared: bool,
}

#[derive(Debug)]
pub enum Abandoned {
    TooBig,
    Cancelled,
}

pub struct Scan<'a> {
    pub tree: &'a Tree,
    pub known: &'a Entries,
    pub ignores: Ignores,
    pub index: Option<&'a Index>,
    pub watch: &'a mut Watch,
    pub cancel: &'a CancellationToken,
}

struct Listed {
    name: PathBuf,
    cover: Cover,
    is_file: bool,
}

impl Scan<'_> {
    /// Everything at and under `tops`. Content that is held nowhere yet goes into `store`.
    pub fn run(mut self, tops: &[PathBuf], store: &Mutex<&mut Log>) -> Result<Vec<Found>, Abandoned> {
        let listed = self.list(tops)?;
        let Self { tree, known, index, cancel, .. } = self;
        let now = SystemTime::now();
        let keep = |content: Content| {
            let is_held = index.is_some_and(|index| index.holds(content.id()));
            (is_held || store.lock().put(&content).is_ok()).then(|| content.id())
        };
        let look_at = |each: &Listed| {
            let earlier = known.get(each.name.as_os_str());
            if cancel.is_cancelled() { None } else { examine(tree, each, earlier, now, keep) }
        };
        let readers = READERS.min(listed.len() / BATCH);
        // Where the system refuses more threads, this one does it all.
        let pool = (readers > 1).then(|| rayon::ThreadPoolBuilder::new().num_threads(readers).build().ok()).flatten();
        let found = match pool {
            Some(pool) => pool.install(|| listed.par_iter().with_min_len(BATCH).filter_map(look_at).collect()),
            None => listed.iter().filter_map(look_at).collect(),
        };
        if cancel.is_cancelled() { Err(Abandoned::Cancelled) } else { Ok(found) }
    }

    fn list(&mut self, tops: &[PathBuf]) -> Result<Vec<Listed>, Abandoned> {
        let mut listed = Vec::new();
        let mut untracked = 0;
        let top = |name: &PathBuf| {
            let parent = name.parent().and_then(|parent| self.known.get(parent.as_os_str()));
            let kind = self.tree.metadata(name).ok()?.file_type();
            Some((name.clone(), kind, parent.map_or(Cover::Whole, |parent| parent.cover)))
        };
        let mut pending: Vec<_> = tops.iter().filter_map(top).collect();
        while let Some((name, kind, parent)) = pending.pop() {
            let absolute = self.tree.path(&name);
            let is_tracked = self.index.is_some_and(|index| index.tracks(&name, kind.is_dir()));
            let mut cover = self.cover(&name, &absolute, kind.is_dir(), parent, is_tracked);
            if kind.is_dir() && cover != Cover::Opaque {
                // The watch comes first, so that nothing falls between it and the listing.
                self.watch.add(&absolute, &name);
                match children(&absolute) {
                    Ok(children) => {
                        pending.extend(children.into_iter().rev().map(|(child, kind)| (name.join(child), kind, cover)))
                    }
                    Err(_) => cover = Cover::Opaque,
                }
            }
            untracked += usize::from(!is_tracked && self.known.is_empty());
            listed.push(Listed { name, cover, is_file: kind.is_file() });
            if listed.len() + pending.len() > MOST_ENTRIES || untracked > MOST_COPIED_FILES {
                return Err(Abandoned::TooBig);
            }
            if self.cancel.is_cancelled() {
                return Err(Abandoned::Cancelled);
            }
        }
        Ok(listed)
    }

    fn cover(&mut self, name: &Path, absolute: &Path, is_folder: bool, parent: Cover, is_tracked: bool) -> Cover {
        // A path keeps its cover. Were a folder to lose its ignore rule, all in it would look new.
        if let Some(Entry { node, cover, .. }) = self.known.get(name.as_os_str())
            && (node.is_folder() == is_folder || *cover == Cover::Opaque)
        {
            return *cover;
        }
        if name.ends_with(".git") || self.tree.workspace().is_private(absolute) {
            return Cover::Opaque;
        }
        if name.ends_with(".belay")
            || (is_tracked && !is_folder)
            || (is_folder && self.tree.workspace().tops().any(|top| top == absolute))
        {
            return Cover::Whole;
        }
        let is_ignored = parent == Cover::Tracked || self.ignores.ignores(absolute, is_folder);
        match (is_folder, is_ignored) {
            (true, true) if is_tracked => Cover::Tracked,
            _ if parent == Cover::Tracked => Cover::Opaque,
            (false, true) => Cover::Small,
            (true, _) if !is_tracked && ignored::is_cache(absolute) => Cover::Opaque,
            (true, true) if self.known.is_empty() && !ignored::has_output_name(absolute) && is_small(absolute) => {
                Cover::Small
            }
            (true, true) => Cover::Opaque,
            (_, false) => parent,
        }
    }
}

/// Sorted, because git's index is searched and the entries are built far faster in that order.
fn children(folder: &Path) -> std::io::Result<Vec<(OsString, FileType)>> {
    let entries = folder.read_dir()?.flatten();
    let mut children: Vec<_> = entries.filter_map(|each| Some((each.file_name(), each.file_type().ok()?))).collect();
    children.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
    Ok(children)
}

fn is_small(folder: &Path) -> bool {
    ignore::WalkBuilder::new(folder).standard_filters(false).build().nth(SMALL_FOLDER_ENTRIES).is_none()
}

/// A new access time would be a write for every file read. Only a file's owner may ask for none.
fn open_untouched(path: &Path) -> Option<File> {
    let open = |flags| File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK | flags).open(path);
    #[cfg(target_os = "linux")]
    if let Ok(file) = open(libc::O_NOATIME) {
        return Some(file);
    }
    open(0).ok()
}

/// `None` for an entry that has gone since it was listed.
fn examine(
    tree: &Tree,
    Listed { name, cover, is_file }: &Listed,
    known: Option<&Entry>,
    now: SystemTime,
    keep: impl Fn(Content) -> Option<ContentId>,
) -> Option<Found> {
    let absolute = tree.path(name);
    let open = || open_untouched(&absolute);
    // A new file has to be read anyway, and opening it first saves looking its path up twice.
    let opened = (*is_file && known.is_none() && *cover != Cover::Opaque).then(open).flatten();
    let metadata = opened.as_ref().map_or_else(|| absolute.symlink_metadata(), File::metadata).ok()?;
    let mode = disk::mode_of(&metadata);
    let mut stamp = Stamp::of(&metadata, now);
    let most = if *cover == Cover::Small { MOST_IGNORED_FILE_BYTES } else { disk::MOST_FILE_BYTES };
    let known_id = known.and_then(|known| known.node.content()).copied();
    let kept = |content: Content| known_id.filter(|id| *id == content.id()).or_else(|| keep(content));
    let node = match known {
        _ if *cover == Cover::Opaque || metadata.is_dir() => {
            stamp = Stamp::default();
            if *cover == Cover::Opaque { Node::NotCaptured } else { Node::Folder { mode } }
        }
        Some(known) if known.stamp.is_settled && known.stamp.digest == stamp.digest => known.node.clone(),
        _ if metadata.is_symlink() => {
            let target = absolute.read_link().ok()?.into_os_string().into_encoded_bytes();
            kept(Content::new(target)).map_or(Node::NotCaptured, |target| Node::Link { target })
        }
        _ if metadata.is_file() && metadata.len() <= most => {
            let mut bytes = Vec::with_capacity(metadata.len() as usize);
            let read = opened.or_else(open).and_then(|file| file.take(metadata.len()).read_to_end(&mut bytes).ok());
            read.and_then(|_| kept(Content::new(bytes)))
                .map_or(Node::NotCaptured, |content| Node::File { mode, content })
        }
        _ => Node::NotCaptured,
    };
    let is_shared = metadata.is_file() && metadata.nlink() > 1 && *cover != Cover::Opaque;
    Some(Found { name: name.clone(), entry: Entry { node, cover: *cover, stamp }, is_shared })
}
