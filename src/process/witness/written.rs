//! What a command was seen to write.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Real, absolute paths that a command opened for writing, made, moved or deleted, or tried to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Written {
    files: HashSet<PathBuf>,
    /// Folders that it moved, by their old names and their new.
    moved_folders: HashSet<PathBuf>,
}

impl Written {
    pub fn add(&mut self, path: PathBuf, is_moved_folder: bool) {
        // JSON cannot hold other names. What is left out is taken for somebody else's, which is the safe side.
        if path.to_str().is_none() {
            return;
        }
        let paths = if is_moved_folder { &mut self.moved_folders } else { &mut self.files };
        paths.insert(path);
    }

    pub fn count(&self) -> usize {
        self.files.len() + self.moved_folders.len()
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.iter().chain(&self.moved_folders)
    }

    pub fn includes(&self, path: &Path) -> bool {
        self.files.contains(path) || path.ancestors().any(|folder| self.moved_folders.contains(folder))
    }
}
