//! A view's files, as the reading of a check needs them.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use crate::policy::checks::{Project, is_test_file};
use crate::view::Tree;

/// A larger project is not searched for its tests, so that no check waits for a walk.
const MOST_ENTRIES: usize = 3000;

pub struct ProjectFiles<'a> {
    tree: &'a Tree,
    test_files: OnceCell<Option<Vec<PathBuf>>>,
}

impl<'a> ProjectFiles<'a> {
    pub fn new(tree: &'a Tree) -> Self {
        Self { tree, test_files: OnceCell::new() }
    }

    fn find_test_files(&self) -> Option<Vec<PathBuf>> {
        let workspace = self.tree.workspace();
        let mut files = Vec::new();
        for (seen, entry) in self.tree.walker(Path::new("")).build().flatten().enumerate() {
            if seen > MOST_ENTRIES {
                return None;
            }
            let name = workspace.name_of_found(entry.path());
            if entry.file_type().is_some_and(|kind| kind.is_file()) && is_test_file(&name) {
                files.push(workspace.absolute(&name));
            }
        }
        Some(files)
    }
}

impl Project for ProjectFiles<'_> {
    fn contains(&self, path: &Path) -> bool {
        let workspace = self.tree.workspace();
        // The project may be named through a link, as `/tmp` is on macOS.
        workspace.contains(path) || workspace.follow(path, true).is_some_and(|real| workspace.contains(&real))
    }

    fn text(&self, path: &Path) -> Option<String> {
        self.contains(path).then(|| self.tree.text(path))?
    }

    fn test_files(&self) -> Option<&[PathBuf]> {
        self.test_files.get_or_init(|| self.find_test_files()).as_deref()
    }
}
