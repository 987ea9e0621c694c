//! Looks at part of the tree: which entries are covered, and what each holds.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{File, FileType, Metadata};
use std::io::Read;
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::copies::Copies;
use super::git::Index;
use super::indexes::Indexes;
use super::watch::Watch;
use crate::change::{Content, ContentId, Node};
use crate::view::files::ignored::{self, Ignores};
use crate::view::files::{Tree, disk};

const MOST_ENTRIES: usize = 400_000;
/// Of files that git does not track, in one scan.
const MOST_COPIED_FILES: usize = 50_000;
const MOST_IGNORED_FILE_BYTES: u64 = 1 << 20;
const SMALL_FOLDER_ENTRIES: usize = 100;
/// More than there are cores, because files that are not cached keep a reader waiting for the disk.
const READERS: usize = 16;
const BATCH: usize = 128;
/// Files up to this size are stored a batch at a time.
const MOST_BATCHED_BYTES: usize = 16 << 10;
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
    /// Of a file, to know it again under another name. They are not stored.
    pub inode: u64,
    pub size: u64,
}

type StoredEntry = (Node<ContentId>, Cover, (u64, bool));

impl From<StoredEntry> for Entry {
    fn from((node, cover, (digest, is_settled)): StoredEntry) -> Self {
        Self { node, cover, stamp: Stamp { digest, is_settled }, inode: 0, size: 0 }
    }
}

impl From<Entry> for StoredEntry {
    fn from(entry: Entry) -> Self {
        (entry.node, entry.cover, (entry.stamp.digest, entry.stamp.is_settled))
    }
}

impl Entry {
    /// Where the content is not captured, only the stamp can show a change.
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
    /// It is a folder that could not be listed.
    pub is_unreadable: bool,
}

pub struct Scanned {
    pub found: Vec<Found>,
    /// The tree has grown so that some new entries were left uncovered.
    pub has_overflowed: bool,
}

#[derive(Debug)]
pub enum Abandoned {
    TooBig,
    Cancelled,
}

pub struct Scan<'a> {
    pub tree: &'a Tree,
    pub known: &'a Entries,
    /// Read for the first new entry.
    pub ignores: Option<Ignores>,
    pub index: Option<&'a Index>,
    /// Only asked where it matters, since it has to look for repositories.
    pub nested: &'a Indexes,
    pub watch: &'a mut Watch,
    pub cancel: &'a CancellationToken,
}

struct Listed {
    name: PathBuf,
    cover: Cover,
    is_file: bool,
    is_unreadable: bool,
}

impl Scan<'_> {
    /// Everything at and under `tops`. New content is offered to `copies`. Only a first scan is abandoned for its size.
    pub fn run(mut self, tops: &[PathBuf], copies: &Copies) -> Result<Scanned, Abandoned> {
        let (listed, has_overflowed) = self.list(tops)?;
        let Self { tree, known, cancel, .. } = self;
        let now = SystemTime::now();
        let look_at = |batch: &[Listed]| {
            let mut small = Vec::new();
            let mut keep = |content: Content| {
                if content.size() <= MOST_BATCHED_BYTES { small.push(content) } else { copies.keep(&[content]) }
            };
            let wanted = batch.iter().take_while(|_| !cancel.is_cancelled());
            let found: Vec<_> = wanted
                .filter_map(|each| examine(tree, each, known.get(each.name.as_os_str()), now, &mut keep))
                .collect();
            copies.keep(&small);
            found
        };
        let readers = READERS.min(listed.len() / BATCH);
        // Where the system refuses more threads, this one does it all.
        let pool = (readers > 1).then(|| rayon::ThreadPoolBuilder::new().num_threads(readers).build().ok()).flatten();
        let batches: Vec<_> = match pool {
            Some(pool) => pool.install(|| listed.par_chunks(BATCH).map(look_at).collect()),
            None => listed.chunks(BATCH).map(look_at).collect(),
        };
        let found = batches.into_iter().flatten().collect();
        if cancel.is_cancelled() { Err(Abandoned::Cancelled) } else { Ok(Scanned { found, has_overflowed }) }
    }

    /// Also returns whether it had to leave something uncovered for lack of room.
    fn list(&mut self, tops: &[PathBuf]) -> Result<(Vec<Listed>, bool), Abandoned> {
        let is_first = self.known.is_empty();
        let mut listed = Vec::new();
        let mut room = Room { entries: MOST_ENTRIES.saturating_sub(self.known.len()), untracked: MOST_COPIED_FILES };
        let mut has_overflowed = false;
        let top = |name: &PathBuf| {
            let parent = name.parent().and_then(|parent| self.known.get(parent.as_os_str()));
            let kind = self.tree.metadata(name).ok()?.file_type();
            Some((name.clone(), kind, parent.map_or(Cover::Whole, |parent| parent.cover)))
        };
        let mut pending: Vec<_> = tops.iter().filter_map(top).collect();
        while let Some((name, kind, parent)) = pending.pop() {
            if self.cancel.is_cancelled() {
                return Err(Abandoned::Cancelled);
            }
            // A server's socket holds no data, and goes stale with its server.
            if kind.is_socket() {
                continue;
            }
            let absolute = self.tree.path(&name);
            let is_tracked = self.index.is_some_and(|index| index.tracks(&name, kind.is_dir()));
            let mut cover = self.cover(&name, &absolute, kind.is_dir(), parent, is_tracked);
            let is_new = !self.known.contains_key(name.as_os_str());
            if is_new && !room.take(is_tracked) {
                if is_first {
                    return Err(Abandoned::TooBig);
                }
                cover = Cover::Opaque;
                has_overflowed = true;
            }
            let mut is_unreadable = false;
            if kind.is_dir() && cover != Cover::Opaque {
                // The watch comes first, so that nothing falls between it and the listing.
                self.watch.add(&absolute, &name);
                match children(&absolute) {
                    Ok(children) => {
                        pending.extend(children.into_iter().rev().map(|(child, kind)| (name.join(child), kind, cover)))
                    }
                    Err(_) => is_unreadable = true,
                }
            } else if kind.is_dir() && is_new && self.may_hold_sources(&name, &absolute) {
                self.watch.add_uncovered(&absolute, &name);
            }
            listed.push(Listed { name, cover, is_file: kind.is_file(), is_unreadable });
        }
        Ok((listed, has_overflowed))
    }

    /// Of a folder that is not covered: whether a check may depend on what is in it.
    fn may_hold_sources(&self, name: &Path, absolute: &Path) -> bool {
        let is_output = ignored::has_build_name(name) || ignored::is_cache(absolute);
        !is_output && !name.ends_with(".git") && !self.tree.workspace().is_private(absolute)
    }

    fn cover(&mut self, name: &Path, absolute: &Path, is_folder: bool, parent: Cover, is_tracked: bool) -> Cover {
        // A path keeps its cover. Were a folder to lose its ignore rule, all in it would look new.
        if let Some(Entry { node, cover, .. }) = self.known.get(name.as_os_str())
            && (node.is_folder() == is_folder || *cover == Cover::Opaque)
        {
            return *cover;
        }
        let workspace = self.tree.workspace();
        if name.ends_with(".git") || workspace.is_private(absolute) {
            return Cover::Opaque;
        }
        if name.ends_with(".belay")
            || (is_tracked && !is_folder)
            || (is_folder && workspace.tops().any(|top| top == absolute))
        {
            return Cover::Whole;
        }
        let ignores = self.ignores.get_or_insert_with(|| Ignores::new(workspace));
        let is_ignored = parent == Cover::Tracked || ignores.ignores(absolute, is_folder);
        let is_tracked = || is_tracked || self.nested.nested_track(name, is_folder);
        match (is_folder, is_ignored) {
            (true, true) if is_tracked() => Cover::Tracked,
            (false, true) if is_tracked() => Cover::Whole,
            _ if parent == Cover::Tracked => Cover::Opaque,
            (false, true) => Cover::Small,
            (true, _) if ignored::is_cache(absolute) && !is_tracked() => Cover::Opaque,
            (true, true) if self.known.is_empty() && !ignored::has_output_name(absolute) && is_small(absolute) => {
                Cover::Small
            }
            (true, true) => Cover::Opaque,
            (_, false) => parent,
        }
    }
}

/// How many more new entries one scan may cover.
struct Room {
    entries: usize,
    untracked: usize,
}

impl Room {
    /// Returns whether there was room for it.
    fn take(&mut self, is_tracked: bool) -> bool {
        let has_room = self.entries > 0 && (is_tracked || self.untracked > 0);
        self.entries = self.entries.saturating_sub(1);
        self.untracked = self.untracked.saturating_sub(usize::from(!is_tracked));
        has_room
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
    Listed { name, cover, is_file, is_unreadable }: &Listed,
    known: Option<&Entry>,
    now: SystemTime,
    keep: &mut impl FnMut(Content),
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
    let mut kept = |content: Content| {
        let id = content.id();
        if known_id != Some(id) {
            keep(content);
        }
        id
    };
    let node = match known {
        _ if *cover == Cover::Opaque || metadata.is_dir() => {
            stamp = Stamp::default();
            if *cover == Cover::Opaque { Node::NotCaptured } else { Node::Folder { mode } }
        }
        Some(known) if known.stamp.is_settled && known.stamp.digest == stamp.digest => known.node.clone(),
        _ if metadata.is_symlink() => {
            let target = absolute.read_link().ok()?.into_os_string().into_encoded_bytes();
            Node::Link { target: kept(Content::new(target)) }
        }
        _ if metadata.is_file() && metadata.len() <= most => {
            let mut bytes = Vec::with_capacity(metadata.len() as usize);
            let read = opened.or_else(open).and_then(|file| file.take(metadata.len()).read_to_end(&mut bytes).ok());
            read.map_or(Node::NotCaptured, |_| Node::File { mode, content: kept(Content::new(bytes)) })
        }
        _ => Node::NotCaptured,
    };
    let is_shared = metadata.is_file() && metadata.nlink() > 1 && *cover != Cover::Opaque;
    let entry = Entry { node, cover: *cover, stamp, inode: metadata.ino(), size: metadata.len() };
    // A folder that may be listed but not entered gives names, and nothing more.
    let cannot_enter = entry.node.is_folder() && mode & 0o100 == 0 && absolute.join(".").metadata().is_err();
    Some(Found { name: name.clone(), entry, is_shared, is_unreadable: *is_unreadable || cannot_enter })
}
