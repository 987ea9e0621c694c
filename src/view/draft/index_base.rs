//! The user's index as it was when the draft made its own, by which the two sides' staging is told apart.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use gix_index::write::{Extensions, Options};

use super::staged::{read_index, versions_in};
use crate::change::ContentId;
use crate::config::Dirs;
use crate::view::track::IndexVersion;
use crate::workspace::repository::Repository;

/// A folder out of reach of commands, with a copy of that index and what it went with.
pub struct IndexBase<'a> {
    folder: PathBuf,
    real: &'a Repository,
}

impl<'a> IndexBase<'a> {
    /// `all` holds those of all the draft's repositories.
    pub fn new(all: &Path, real: &'a Repository) -> Self {
        let name = ContentId::of(real.git_dir.as_os_str().as_encoded_bytes()).to_string();
        Self { folder: all.join(name), real }
    }

    pub fn exists(&self) -> bool {
        self.folder.join("head").exists()
    }

    pub fn remove(&self) {
        let _ = fs::remove_dir_all(&self.folder);
    }

    /// Takes the user's present index and HEAD for the base.
    pub fn take(&self) -> io::Result<()> {
        Dirs::create_private(&self.folder)?;
        self.take_index()?;
        fs::write(self.folder.join("head"), self.head())
    }

    fn take_index(&self) -> io::Result<()> {
        let version = self.version();
        fs::write(self.folder.join("index"), fs::read(self.users_index()).unwrap_or_default())?;
        fs::write(self.folder.join("version"), version)
    }

    /// Whether the user has committed or switched since.
    pub fn has_head_moved(&self) -> bool {
        !self.holds("head", &self.head())
    }

    /// Brings into the draft's index what the user has staged or unstaged since.
    pub fn merge_into(&self, own_index: &Path) -> Option<()> {
        if self.holds("version", &self.version()) {
            return Some(());
        }
        let users = read_index(&self.users_index())?;
        let mut own = read_index(own_index)?;
        let now = versions_in(&users)?;
        let before = read_index(&self.folder.join("index")).as_ref().and_then(versions_in).unwrap_or_default();
        let changed = now.keys().chain(before.keys()).filter(|path| now.get(*path) != before.get(*path));
        let changed: BTreeSet<&[u8]> = changed.map(|path| path.as_os_str().as_encoded_bytes()).collect();
        if !changed.is_empty() {
            own.remove_entries(|_, path, _| changed.contains(&**path));
            for entry in users.entries().iter().filter(|entry| changed.contains(&**entry.path(&users))) {
                own.dangerously_push_entry(entry.stat, entry.id, entry.flags, entry.mode, entry.path(&users));
            }
            own.sort_entries();
            let mut bytes = Vec::new();
            // The extensions are caches of the old entries.
            own.write_to(&mut bytes, Options { extensions: Extensions::None, skip_hash: false }).ok()?;
            let merged = self.folder.join("merged");
            fs::write(&merged, bytes).and_then(|()| fs::rename(merged, own_index)).ok()?;
        }
        self.take_index().ok()
    }

    fn holds(&self, name: &str, text: &str) -> bool {
        fs::read_to_string(self.folder.join(name)).is_ok_and(|found| found == text)
    }

    fn users_index(&self) -> PathBuf {
        self.real.git_dir.join("index")
    }

    fn head(&self) -> String {
        format!("{:?} {:?}", self.real.branch(), self.real.head_commit())
    }

    fn version(&self) -> String {
        format!("{:?}", IndexVersion::of(self.real))
    }
}
