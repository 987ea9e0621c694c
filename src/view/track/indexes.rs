//! What git tracks, by the index of the innermost repository, which may be a submodule's.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::git::{Index, IndexVersion};
use crate::workspace::Workspace;
use crate::workspace::repository::Repository;

/// Each index is read when it is first asked.
pub struct Indexes {
    workspace: Arc<Workspace>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    /// For each folder that has been asked about, whether it is a repository's top.
    tops: HashMap<PathBuf, bool>,
    /// By the name of each repository's top. That of the project's own is empty.
    indexes: HashMap<PathBuf, KnownIndex>,
}

#[derive(Default)]
struct KnownIndex {
    index: Option<Index>,
    version: Option<IndexVersion>,
    is_current: bool,
}

impl Indexes {
    pub fn new(workspace: Arc<Workspace>) -> Self {
        Self { workspace, known: Mutex::default() }
    }

    /// For when a repository or an index may have changed.
    pub fn forget(&mut self) {
        let Known { tops, indexes } = self.known.get_mut();
        tops.clear();
        for known in indexes.values_mut() {
            known.is_current = false;
        }
    }

    /// Whether it is a tracked file, or a folder with one in it.
    pub fn track(&self, name: &Path, is_folder: bool) -> bool {
        self.track_in(self.nested_top(name).unwrap_or(Path::new("")), name, is_folder)
    }

    /// The same without the project's own repository.
    pub fn nested_track(&self, name: &Path, is_folder: bool) -> bool {
        self.nested_top(name).is_some_and(|top| self.track_in(top, name, is_folder))
    }

    fn nested_top<'a>(&self, name: &'a Path) -> Option<&'a Path> {
        let tops = &mut self.known.lock().tops;
        let mut folders = name.ancestors().skip(1).take_while(|folder| !self.workspace.is_top(folder));
        folders
            .find(|folder| *tops.entry(folder.into()).or_insert_with(|| self.workspace.has_entry(&folder.join(".git"))))
    }

    fn track_in(&self, top: &Path, name: &Path, is_folder: bool) -> bool {
        let indexes = &mut self.known.lock().indexes;
        let known = indexes.entry(top.into()).or_default();
        if !std::mem::replace(&mut known.is_current, true) {
            let folder = self.workspace.absolute(top);
            let is_nested = !top.as_os_str().is_empty();
            let repository = if is_nested { Repository::around(&folder) } else { self.workspace.repository() };
            let version = repository.as_ref().and_then(IndexVersion::of);
            if std::mem::replace(&mut known.version, version) != version {
                known.index = repository.and_then(|repository| Index::read(&repository, &folder));
            }
        }
        known.index.as_ref().is_some_and(|index| index.tracks(name.strip_prefix(top).unwrap_or(name), is_folder))
    }
}
