//! What has been staged in a draft. Its index is never applied, so a commit has the same paths staged anew.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix_hash::Kind::Sha1;
use gix_hash::ObjectId;
use gix_index::entry::Flags;
use gix_object::FindExt;
use gix_object::tree::EntryKind;

use crate::workspace::repository::Repository;

/// Only paths, from the top of the work tree: what gets staged is what the user has read and applied.
#[derive(Clone, Default)]
pub struct Staged {
    pub top: PathBuf,
    /// To be staged as they are, or as deleted.
    pub paths: Vec<PathBuf>,
    /// Taken out of the index, though the files stay.
    pub untracked: Vec<PathBuf>,
    /// To be in the index as they were committed.
    pub unstaged: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Version {
    Is(ObjectId, EntryKind),
    Unmerged,
}

impl Staged {
    /// `index` is the draft's own, which has all that the user has staged.
    /// `is_there` says whether the draft has a file.
    pub(super) fn read(index: &Path, real: &Repository, is_there: impl Fn(&Path) -> bool) -> Option<Self> {
        let own = versions_in(&read_index(index)?)?;
        let users = read_index(&real.git_dir.join("index")).as_ref().and_then(versions_in).unwrap_or_default();
        let head = Head::of(real);
        let mut staged = Self { top: real.top.clone(), ..Self::default() };
        for path in own.keys().chain(users.keys()).collect::<BTreeSet<_>>() {
            let version = own.get(path).copied();
            let users_version = users.get(path).copied();
            if version == users_version || version == Some(Version::Unmerged) {
                continue;
            }
            let is_as_committed = version.is_some() && version == head.as_ref().and_then(|head| head.version_of(path));
            if is_as_committed && users_version != Some(Version::Unmerged) {
                staged.unstaged.push(path.clone());
            } else if version.is_none() && is_there(&real.top.join(path)) {
                staged.untracked.push(path.clone());
            } else {
                staged.paths.push(path.clone());
            }
        }
        Some(staged)
    }

    pub fn all(&self) -> impl Iterator<Item = &PathBuf> {
        self.paths.iter().chain(&self.untracked)
    }
}

pub(super) fn read_index(index: &Path) -> Option<gix_index::File> {
    // A command may have put a pipe or a link in its place.
    index.symlink_metadata().ok().filter(|found| found.is_file())?;
    gix_index::File::at(index, Sha1, true, Default::default()).ok()
}

pub(super) fn versions_in(file: &gix_index::File) -> Option<BTreeMap<PathBuf, Version>> {
    let mut versions = BTreeMap::new();
    for entry in file.entries().iter().filter(|entry| !entry.flags.contains(Flags::INTENT_TO_ADD)) {
        let kind = entry.mode.to_tree_entry_mode()?.kind();
        let version = if entry.stage_raw() == 0 { Version::Is(entry.id, kind) } else { Version::Unmerged };
        versions.insert(OsStr::from_bytes(entry.path(file)).into(), version);
    }
    Some(versions)
}

struct Head {
    objects: gix_odb::Handle,
    tree: Vec<u8>,
}

impl Head {
    /// `None` before the first commit.
    fn of(repository: &Repository) -> Option<Self> {
        let objects = gix_odb::at(repository.common_dir.join("objects"), Sha1).ok()?;
        let commit = ObjectId::from_hex(repository.head_commit()?.as_bytes()).ok()?;
        let id = objects.find_commit_iter(&commit, &mut Vec::new()).ok()?.tree_id().ok()?;
        let mut buffer = Vec::new();
        let tree = gix_object::Find::try_find(&objects, &id, &mut buffer).ok()??.data.to_vec();
        Some(Self { objects, tree })
    }

    fn version_of(&self, path: &Path) -> Option<Version> {
        let tree = gix_object::TreeRefIter::from_bytes(&self.tree, Sha1);
        let entry = tree.lookup_entry_by_path(&self.objects, &mut Vec::new(), path).ok()??;
        Some(Version::Is(entry.oid, entry.mode.kind())).filter(|_| !entry.mode.is_tree())
    }
}
