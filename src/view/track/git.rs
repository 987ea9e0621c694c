//! What the user's repository already holds. It is read, never written.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use gix_hash::Kind::Sha1;
use gix_object::Find;

use crate::change::{Content, ContentId};
use crate::workspace::repository::Repository;

/// The index, as it was when the project was first scanned.
pub struct Index {
    file: gix_index::File,
    /// The project's place in the work tree.
    prefix: PathBuf,
    blobs: HashSet<ContentId>,
}

impl Index {
    /// `None` for a repository that cannot be read, such as a SHA-256 one: its files are copied.
    pub fn read(repository: &Repository, root: &Path) -> Option<Self> {
        let config = std::fs::read_to_string(repository.common_dir.join("config")).unwrap_or_default();
        if config.contains("sha256") {
            return None;
        }
        let file = gix_index::File::at(repository.git_dir.join("index"), Sha1, true, Default::default()).ok()?;
        let absent = gix_index::entry::Flags::INTENT_TO_ADD | gix_index::entry::Flags::SKIP_WORKTREE;
        let held = file.entries().iter().filter(|entry| !entry.flags.intersects(absent));
        let blobs = held.filter_map(|entry| entry.id.as_bytes().try_into().ok().map(ContentId)).collect();
        Some(Self { file, prefix: root.strip_prefix(&repository.top).ok()?.into(), blobs })
    }

    /// The id is that of the bytes on disk, so content that git filtered on its way in never matches.
    pub fn holds(&self, id: ContentId) -> bool {
        self.blobs.contains(&id)
    }

    /// Whether it is a tracked file, or a folder with one in it.
    pub fn tracks(&self, name: &Path, is_folder: bool) -> bool {
        let mut key = self.prefix.join(name).into_os_string().into_encoded_bytes();
        if self.file.entry_index_by_path(key.as_slice().into()).is_ok() {
            return true;
        }
        key.push(b'/');
        is_folder && self.file.prefixed_entries(key.as_slice().into()).is_some()
    }
}

pub struct Objects(gix_odb::Handle);

impl Objects {
    pub fn open(repository: &Repository) -> Option<Self> {
        gix_odb::at(repository.common_dir.join("objects"), Sha1).ok().map(Self)
    }

    pub fn get(&self, id: ContentId) -> Option<Content> {
        let mut buffer = Vec::new();
        let content = Content::new(self.0.try_find(&gix_hash::ObjectId::from(id.0), &mut buffer).ok()??.data.to_vec());
        (content.id() == id).then_some(content)
    }
}
