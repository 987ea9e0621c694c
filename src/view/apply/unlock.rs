//! Opens, for the time of a revert or of applying a fork, what has been made read-only or unreadable.

use std::collections::{BTreeMap, HashSet};
use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};

use crate::change::{Change, Node};
use crate::view::files::{Tree, disk};

const OWNER_USES_FOLDER: u32 = 0o700;
const OWNER_READS: u32 = 0o400;

pub struct Unlocked<'a> {
    tree: &'a Tree,
    /// How each entry was before it was opened.
    locked: BTreeMap<PathBuf, Metadata>,
}

impl<'a> Unlocked<'a> {
    /// Opens these paths, and the folders on the way to them.
    pub fn new(tree: &'a Tree, changes: &[Change]) -> Self {
        let workspace = tree.workspace();
        let names: HashSet<_> = changes.iter().flat_map(|change| change.path.ancestors()).collect();
        let mut names: Vec<_> =
            names.into_iter().filter(|name| workspace.contains(&workspace.absolute(name))).collect();
        names.sort();
        let mut locked = BTreeMap::new();
        for name in names {
            let Some(found) = tree.metadata(name).ok().filter(|found| found.is_dir() || found.is_file()) else {
                continue;
            };
            let mode = disk::mode_of(&found);
            let open = mode | if found.is_dir() { OWNER_USES_FOLDER } else { OWNER_READS };
            if open != mode && disk::set_mode(&tree.locate(name), open).is_ok() {
                locked.insert(name.to_owned(), found);
            }
        }
        Self { tree, locked }
    }

    /// As it was before it was opened.
    pub fn metadata(&self, name: &Path) -> io::Result<Metadata> {
        self.locked.get(name).cloned().map_or_else(|| self.tree.metadata(name), Ok)
    }

    /// With the mode that it had before it was opened.
    pub fn read(&self, name: &Path) -> io::Result<Node> {
        let mut node = self.tree.read(name)?;
        if let (Node::File { mode, .. } | Node::Folder { mode }, Some(found)) = (&mut node, self.locked.get(name)) {
            *mode = disk::mode_of(found);
        }
        Ok(node)
    }

    /// Locks again all but what has been `rewritten`.
    pub fn lock(self, rewritten: &[Change]) {
        let rewritten: HashSet<_> = rewritten.iter().map(|change| &change.path).collect();
        for (name, found) in self.locked.iter().rev().filter(|(name, _)| !rewritten.contains(name)) {
            let _ = disk::set_mode(&self.tree.locate(name), disk::mode_of(found));
        }
    }
}
