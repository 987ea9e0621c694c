//! What the user's repository tracks and holds. Its content is read, never written.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use gix_hash::Kind::Sha1;
use gix_hash::ObjectId;
use gix_object::Find;

use crate::change::{Content, ContentId};
use crate::config::Dirs;
use crate::workspace::repository::Repository;

/// Differs whenever git has written the index, which it does by a rename.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct IndexVersion {
    inode: u64,
    changed: (i64, i64),
}

impl IndexVersion {
    pub fn of(repository: &Repository) -> Option<Self> {
        let found = repository.git_dir.join("index").metadata().ok()?;
        Some(Self { inode: found.ino(), changed: (found.ctime(), found.ctime_nsec()) })
    }
}

pub struct Index {
    file: gix_index::File,
    /// The project's place in the work tree.
    prefix: PathBuf,
    /// The entry after the last one found. A scan asks in nearly the index's order, so that is tried first.
    next: AtomicUsize,
}

impl Index {
    pub fn read(repository: &Repository, project: &Path) -> Option<Self> {
        if !repository.is_readable() {
            return None;
        }
        let path = repository.git_dir.join("index");
        let file = gix_index::File::at(path, Sha1, true, Default::default()).ok()?;
        Some(Self { file, prefix: project.strip_prefix(&repository.top).ok()?.into(), next: AtomicUsize::new(0) })
    }

    /// Whether it is a tracked file, or a folder with one in it.
    pub fn tracks(&self, name: &Path, is_folder: bool) -> bool {
        let mut key = self.prefix.join(name).into_os_string().into_encoded_bytes();
        let next = self.next.load(Ordering::Relaxed);
        let is_next = self.file.entries().get(next).is_some_and(|entry| entry.path(&self.file) == key.as_slice());
        let found = if is_next { Ok(next) } else { self.file.entry_index_by_path(key.as_slice().into()) };
        if let Ok(at) = found {
            self.next.store(at + 1, Ordering::Relaxed);
            return true;
        }
        key.push(b'/');
        is_folder && self.file.prefixed_entries(key.as_slice().into()).is_some()
    }
}

/// The repository's packs, held open. A pack never changes, and one that is open outlasts its name,
/// so what is in them survives whatever is done to the repository. That is not so for a loose
/// object, of which there are too many to hold: such content is copied.
#[derive(Default)]
pub struct Packs {
    /// By the name of each one's index.
    open: BTreeMap<OsString, gix_pack::Bundle>,
}

impl Packs {
    /// Those that are open already stay.
    pub fn open_in(&mut self, folder: &Path) {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            if entry.path().extension().is_some_and(|ending| ending == "idx")
                && !self.open.contains_key(&entry.file_name())
                && let Ok(bundle) = gix_pack::Bundle::at(entry.path(), Sha1)
            {
                self.open.insert(entry.file_name(), bundle);
            }
        }
    }

    pub fn open_those_of(&mut self, repository: &Repository) {
        if repository.is_readable() {
            self.open_in(&repository.common_dir.join("objects/pack"));
        }
    }

    /// The id is that of the bytes on disk, so content that git filtered on its way in never matches.
    pub fn has(&self, id: ContentId) -> bool {
        self.open.values().any(|pack| pack.index.lookup(ObjectId::from(id.0)).is_some())
    }

    pub fn get(&self, id: ContentId) -> Option<Content> {
        self.open.values().find_map(|pack| {
            let mut buffer = Vec::new();
            let mut inflate = gix_zlib::Inflate::default();
            let (object, _) =
                pack.find(&ObjectId::from(id.0), &mut buffer, &mut inflate, &mut gix_pack::cache::Never).ok()??;
            verified(id, object.data)
        })
    }

    /// Gives each a second name in `folder`. That cannot be done across file systems.
    pub fn pin(&self, folder: &Path) {
        for file in self.open.values().flat_map(|pack| [pack.pack.path(), pack.index.path()]) {
            let name = folder.join(file.file_name().unwrap_or_default());
            if !name.exists() {
                let _ = Dirs::create_private(folder).and_then(|()| std::fs::hard_link(file, name));
            }
        }
    }
}

fn verified(id: ContentId, bytes: &[u8]) -> Option<Content> {
    Some(Content::new(bytes.to_vec())).filter(|content| content.id() == id)
}

/// The repository as it is now, loose objects included. It is the last place to look.
pub struct Objects(gix_odb::Handle);

impl Objects {
    pub fn open(repository: &Repository) -> Option<Self> {
        gix_odb::at(repository.common_dir.join("objects"), Sha1).ok().map(Self)
    }

    pub fn get(&self, id: ContentId) -> Option<Content> {
        verified(id, self.0.try_find(&ObjectId::from(id.0), &mut Vec::new()).ok()??.data)
    }
}
