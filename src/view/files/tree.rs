//! A view's files, by name. It is the same whether they are the user's own or an overlay on them.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::WalkBuilder;

use super::disk;
use crate::change::{Change, Node};
use crate::config::{Unreadable, text_at};
use crate::workspace::{Location, Workspace};

/// It only reads. Writes go through `view::apply`.
#[derive(Clone)]
pub struct Tree {
    workspace: Arc<Workspace>,
}

pub struct FolderEntry {
    pub name: OsString,
    pub is_folder: bool,
}

impl Tree {
    pub fn new(workspace: Arc<Workspace>) -> Self {
        Self { workspace }
    }

    pub fn workspace(&self) -> &Arc<Workspace> {
        &self.workspace
    }

    pub(in crate::view) fn locate(&self, name: &Path) -> Location {
        self.workspace.locate(name)
    }

    /// The path by which Belay itself reaches it.
    pub(in crate::view) fn path(&self, name: &Path) -> PathBuf {
        self.workspace.path_of(name)
    }

    pub fn read(&self, name: &Path) -> io::Result<Node> {
        disk::read(&self.locate(name))
    }

    /// Whether exactly this is there.
    pub fn holds(&self, name: &Path, node: &Node) -> bool {
        self.read(name).is_ok_and(|found| found == *node)
    }

    pub fn open(&self, name: &Path) -> io::Result<File> {
        disk::open(&self.locate(name))
    }

    /// A link is not followed.
    pub fn metadata(&self, name: &Path) -> io::Result<Metadata> {
        self.path(name).symlink_metadata()
    }

    /// A link to one is none.
    pub fn is_folder(&self, name: &Path) -> bool {
        self.metadata(name).is_ok_and(|found| found.is_dir())
    }

    /// The name that its links lead to, if anything is there.
    pub fn follow(&self, name: impl AsRef<Path>) -> Option<PathBuf> {
        let real = self.workspace.follow(&self.workspace.absolute(name), true)?;
        self.workspace.has_entry(&real).then(|| self.workspace.name(&real).into())
    }

    pub fn exists(&self, name: impl AsRef<Path>) -> bool {
        self.follow(name).is_some()
    }

    /// A text file of at most 1 MB, or `None`.
    pub fn text(&self, name: impl AsRef<Path>) -> Option<String> {
        self.read_text(&self.follow(name)?).ok()
    }

    /// Like `text`, with the reason, for a name whose links are followed already.
    pub fn read_text(&self, name: &Path) -> Result<String, Unreadable> {
        text_at(&self.path(name))
    }

    pub fn entries(&self, folder: &Path) -> io::Result<impl Iterator<Item = FolderEntry> + use<>> {
        let entries = self.path(folder).read_dir()?.flatten();
        Ok(entries.map(|entry| FolderEntry {
            is_folder: entry.file_type().is_ok_and(|kind| kind.is_dir()),
            name: entry.file_name(),
        }))
    }

    /// Skips ignored and hidden paths, and follows no link. `Workspace::name_of_found` names what it finds.
    pub fn walker(&self, start: &Path) -> WalkBuilder {
        let workspace = self.workspace.clone();
        // Outside a repository, rules from above the project are somebody else's.
        let in_repository = workspace.repository().is_some();
        let mut walker = WalkBuilder::new(self.path(start));
        walker.hidden(false).require_git(in_repository).parents(in_repository || start != Path::new(""));
        walker.filter_entry(move |entry| {
            // Seen from here, /proc would show Belay's own process.
            let is_passed_over = entry.file_name() == ".git" || entry.path().as_os_str() == "/proc";
            let name = workspace.name_of_found(entry.path());
            !is_passed_over && !workspace.is_hidden(&name) && !workspace.withheld.names(workspace.project(), &name)
        });
        walker
    }

    /// Adds the missing folders that the changes need, so that they are recorded and reverted too.
    pub fn with_parents(&self, mut changes: Vec<Change>) -> Vec<Change> {
        let mut planned: HashSet<_> = changes.iter().map(|change| change.path.clone()).collect();
        let mut parents = Vec::new();
        for change in changes.iter().filter(|change| !change.after.is_absent()) {
            for folder in change.path.ancestors().skip(1) {
                if !planned.insert(folder.into()) || self.workspace.has_entry(folder) {
                    break;
                }
                parents.push(Change::new(folder, Node::Absent, disk::new_folder()));
            }
        }
        changes.append(&mut parents);
        changes
    }
}
